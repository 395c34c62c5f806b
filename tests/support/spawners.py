"""A game in which every kind of thing is spawned, tied together and destroyed, by dice."""

import contextlib
from types import SimpleNamespace

import numpy as np
from panda3d.bullet import BulletSphereShape
from panda3d.core import NodePath
from support.belongings import Person
from support.khr import PhysicsScene
from support.ragdolls import astronaut
from support.scenes import box, floor, marker

import followrig
from followrig import FloatingFollow, FollowRigError, Joint, JointTarget, Tether, Trigger, Walker


def crate(world, at, size=0.5):
    return box(world, at, (size,) * 3, mass=8 * size)


def coin(world, at):
    model = marker(world, at)
    return SimpleNamespace(zone=Trigger(world, model, shape=BulletSphereShape(0.8)))


def walker(world, at):
    return Walker(world, at)


def player(world, at):
    actor = world.sync(astronaut())
    actor.loop("Walk")
    return followrig.GrapplePlayer(world, at, model=actor)


def ragdoll(world, at):
    actor = world.sync(astronaut())
    actor.reparent_to(world.root)
    actor.set_pos(at[0], at[1], 0)
    actor.loop("Idle")
    made = followrig.Ragdoll(world, actor)
    followrig.SpringBones(world, made, "Antenna")
    return made


def person(world, at):
    """A walker with a ragdoll and limbs, who holds one thing and wears another."""
    made = Person(world, "both", (at[0], at[1], 0))
    made.limbs = followrig.Limbs(world, made.actor)
    made.hold(through_level=True), made.wear()
    return made


def lamp(world, at):
    """A nested spawn, on a drawn tether from a hook that an interval moves."""
    hook, weight = marker(world, np.add(at, (0, 0, 2))), world.spawn("crate", at=at, size=0.3)
    world.sync(hook.posInterval(3, (at[0] + 1, at[1], at[2] + 2))).loop()
    followrig.DrawnRope(world, Tether(world, weight, hook))
    return hook


def vine(world, at, mode="scripted"):
    return followrig.PendulumRope(world, (at[0], at[1], 5), 4.5, mode=mode)


def machine_file(folder):
    """A keyed follower, a hinged flap, and a weight on a tether."""
    file = PhysicsScene()
    deck = file.box("Deck", (0, 0, 0), mass=20, follow_target="self")
    file.key(deck, "translation", [0, 1, 2], [(0, 0, 0), (0, 1, 0), (0, 0, 0)])
    post = file.solid("Post", (2, 0, 0), (0.2, 0.2, 0.2))
    flap = file.solid("Flap", (2.6, 0, 0), (0.6, 0.2, 0.2), motion={"mass": 2})
    file.joint("Hinge", post, (0, 0, 0), flap, (-0.6, 0, 0), [{"linearAxes": [0, 1, 2], "max": 0}])
    file.box("Weight", (0, 3, 0), mass=2, follow_tether="Post")
    return file.save(folder / "machine.glb")


class Game:
    """Its level has a player, a rope and some crates that were made by hand."""

    def __init__(self, world, folder):
        self.world, path = world, machine_file(folder)
        floor(world)
        self.crates = [crate(world, (x, -3, 0.25)) for x in range(3)]
        self.hand, self.walker = marker(world, (0, 0, 2)), Walker(world, (0, 3, 0))
        self.vine = vine(world, (3, 3))

        @world.spawner
        def machine(world, at):
            rig = followrig.load_rig(world, path)
            rig.root.set_pos(*at)
            rig.play(loop=True)
            return rig

        for function in (crate, coin, walker, player, ragdoll, person, lamp, vine):
            world.spawner(function)

    def all(self, *names):
        return [thing for name in names for thing in self.world.spawned(name)]

    def bodies(self):
        nodes = self.world.bullet.get_rigid_bodies()
        return [NodePath.any_path(node) for node in nodes if node.get_mass()]

    def read(self):
        """What a player would notice, in no order that a restore may change."""
        world = self.world

        def place(path):
            return tuple(np.round(path.get_pos(world.root), 3).tolist()) if path else None

        def rider(rope):
            return rope.rider and place(getattr(rope.rider, "body", rope.rider))

        def inside(zone):  # It lists a removed body until the next step.
            return [place(path) for path in zone.bodies if path.has_parent()]

        def body(node):
            return node.name, place(NodePath.any_path(node)), *node.get_linear_velocity()

        found = {
            "bodies": map(body, world.bullet.get_rigid_bodies()),
            "followers": [(place(f.body), f.target is None, f.strength) for f in world.followers],
            "joints": [joint.broken for joint in world.joints],
            "tethers": [(place(t.body), t.attached, t.length) for t in world.tethers],
            "coins": [inside(coin.zone) for coin in self.all("coin")],
            "hooks": map(place, self.all("lamp")),
            "machines": [rig.time for rig in self.all("machine")],
            "players": [(one.hook_state, one.action) for one in self.all("player")],
            "ragdolls": [(one.down, one.strength) for one in self.all("ragdoll") if one.bodies],
            "people": [(one.ragdoll.stumbling, one.player.crouching) for one in self.all("person")],
            "vines": [(round(v.angle, 3), rider(v)) for v in (self.vine, *self.all("vine"))],
            "scene": [path.name for path in world.root.get_children()],
        }
        return {"time": world.time} | {key: sorted(map(repr, x)) for key, x in found.items()}

    def play(self, dice, turns):
        """Act and let time pass. Returns some snapshots, each with what was read at the time."""
        saves = []
        for _ in range(turns):
            self.act(dice)
            if dice.random() < 0.6:
                self.world.advance(dice.uniform(0, 0.04))
            if (roll := dice.random()) < 0.15 or not saves:
                saves.append((self.world.snapshot(), self.read()))
            elif roll < 0.25:
                snapshot, then = dice.choice(saves[-3:])
                self.world.restore(snapshot)
                assert self.read() == then
        return saves

    def act(self, dice):
        """Do one thing. Some are refused, such as a second follower for a body."""
        world, pick = self.world, _picker(dice)

        def spot():
            return dice.uniform(-3, 3), dice.uniform(-3, 3), dice.uniform(0.5, 2)

        def target():
            actors = [one.actor for one in self.all("ragdoll")]
            actors += [one.seen for one in self.all("person")]
            hands = [JointTarget(actor, "Hand.R") for actor in actors]
            decks = [rig.target("Deck") for rig in self.all("machine")]
            return pick([self.hand, *hands, *decks, *self.all("lamp"), *self.bodies()[-1:]])

        def own_followers():
            return [one for one in world.followers if not one._impl.internal]

        def board():
            rope = pick([self.vine, *self.all("vine")])
            rider = pick([self.walker, *self.all("walker", "player", "crate")])
            rope.add_rider(rider)
            where = rope.pivot + (rope.tip - rope.pivot) * 0.7
            rider.teleport(where) if isinstance(rider, Walker) else rider.set_pos(where)

        def tie():
            tether = Tether(world, pick(self.bodies()), pick([spot(), target()]))
            if dice.random() < 0.5:
                followrig.DrawnRope(world, tether)

        names = "crate", "crate", "coin", "walker", "player", "ragdoll", "lamp", "vine", "machine"
        actions = [
            *[lambda: world.spawn(pick(names), at=spot())] * 6,
            *[lambda: world.spawn("person", at=spot())] * 2,
            lambda: pick(self.all("person")).teleport(spot()),
            lambda: pick(self.all("person")).limbs.reach("Hand.L", target()),
            lambda: pick(self.all("person")).ragdoll.hit("Chest", (0, 110, 0)),
            lambda: pick(self.all("person")).player.crouch(dice.random() < 0.7),
            lambda: setattr(pick(self.all("person")).ragdoll, "enabled", dice.random() < 0.5),
            lambda: world.spawn("vine", at=spot(), mode="physical"),
            *[lambda: world.despawn(pick(world.spawned()))] * 4,
            lambda: world.remove_body(pick(self.all("crate"))),
            lambda: NodePath(pick(self.all("crate"))).remove_node(),
            lambda: pick(self.all("walker", "player", "ragdoll", "vine")).remove(),
            lambda: pick(self.all("machine")).close(),
            *[lambda: FloatingFollow(world, pick(self.bodies()), target())] * 2,
            lambda: FloatingFollow(world, pick(self.bodies()), target(), keep_offset=True),
            lambda: Joint.ball(world, pick(self.bodies()), pick(self.bodies()), pivot=spot()),
            tie,
            board,
            board,
            lambda: pick([*own_followers(), *world.joints, *world.tethers]).remove(),
            lambda: pick([self.vine, *self.all("vine")]).remove_rider(self.walker),
            lambda: setattr(pick(world.joints), "break_force", 0.1),
            lambda: pick(self.all("player")).fire(pick(self.bodies()).get_pos()),
            lambda: pick([self.walker, *self.all("walker", "player")]).move((1, 0, 0)),
            lambda: pick(self.all("ragdoll")).knock_down(),
            lambda: world.set_colliding(pick(self.bodies()), pick(self.bodies()), False),
        ]
        with contextlib.suppress(FollowRigError, _NothingToPick):
            dice.choice(actions)()


class _NothingToPick(Exception):
    pass


def _picker(dice):
    def pick(things):
        if not things:
            raise _NothingToPick
        return dice.choice(things)

    return pick
