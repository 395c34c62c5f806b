"""The scenes of the stored snapshots. None may change, since its samples cannot be made again.

Each builds itself in a world, and returns two functions: one plays up to the moment of the sample,
and one reads what a player would notice. `python tests/support/stored_scenes.py NAME FOLDER`
writes a scene's sample for the format that the installed followrig saves.
"""

import json
import sys
import tempfile
from pathlib import Path

from panda3d.bullet import (
    BulletCapsuleShape,
    BulletCharacterControllerNode,
    BulletSphereShape,
    BulletVehicle,
)
from support.khr import PhysicsScene
from support.ragdolls import astronaut
from support.scenes import box, floor, keyed_file, marker, position, run
from support.walkers import block, hooked, until

from followrig import (
    ClassicDrive,
    Course,
    DrawnRope,
    Drive,
    FloatingFollow,
    GrapplePlayer,
    Joint,
    JointTarget,
    Limbs,
    PendulumRope,
    Ragdoll,
    SpringBones,
    Tether,
    Trigger,
    Walker,
    WalkerSettings,
    World,
    load_rig,
)


def places(*bodies):
    return [x for body in bodies for x in position(body).tolist()]


def one_of_each(world, folder):
    floor(world)
    rig = load_rig(world, keyed_file(folder / "lift.glb", [0, 4], [(0, 0, 1), (0, 0, 3)]))
    rig.play(loop=True)
    lift, crate = box(world, (0, 0, 1), (2, 2, 0.2), 20), box(world, (0.3, 0, 1.35))
    FloatingFollow(world, lift, rig.target("Target"))
    chaser, target = box(world, (0, 5, 2)), marker(world, (0, 5, 2))
    FloatingFollow(world, chaser, target)
    world.sync(target.posInterval(4, (4, 5, 2))).start()
    rod, weight = box(world, (6, 0, 3)), box(world, (12, 0, 3))
    Joint.hinge(world, rod, pivot=(5, 0, 3), axis=(0, 1, 0))
    Tether(world, weight, (10, 0, 4))
    Trigger(world, marker(world, (5, 0, 2)), shape=BulletSphereShape(1))
    world.on_contact.connect(lambda *details: None)
    box(world, (-7, 0, 12), mass=0)
    player, rider = GrapplePlayer(world, (-10, 0, 5)), Walker(world, (20, 0, 3))
    player.fire((-7, 0, 11.8))
    Course(rider, [(20, 0, 3), (40, 0, 0)])
    PendulumRope(world, (20, 0, 9), 6).add_rider(rider)
    actor = world.sync(astronaut())
    actor.reparent_to(world.root)
    actor.set_pos(0, -9, 0.3)
    actor.loop("Walk")
    ragdoll = Ragdoll(world, actor)
    SpringBones(world, ragdoll, "Antenna")
    bodies = lift, crate, chaser, rod, weight, player.body, rider.body, ragdoll.bodies["Head"]
    return lambda: run(world, 0.5), lambda: places(*bodies)


def machines(world, folder):
    """Rigs, joints, sleepers, and the game's own Bullet objects, saved between two steps."""
    block(world, (0, 0, -0.5), (80, 80, 1), shape="mesh")
    file = PhysicsScene()
    file.dial("Switch", [0, 9], [1, 0])
    file.box("Held", (3, 9, 2), follow_target="self", follow_strength="Switch")
    grown = file.box("Grown", (9, 9, 3), mass=5, follow_target="self")
    file.key(grown, "scale", [0, 5], [(1, 1, 1), (1, 2, 1)])
    keyed = load_rig(world, file.save(folder / "keyed.glb"))
    keyed.play()
    roaming = load_rig(world, keyed_file(folder / "roam.glb", [0, 1], [(0, -9, 1), (1, -9, 1)]))
    roaming.play(loop=True, root_motion=True)
    roamer, sleeper, classic = box(world, (0, -9, 1)), box(world, (0, 4, 2)), box(world, (3, 4, 2))
    FloatingFollow(world, roamer, roaming.target("Target"), Drive(max_force=400))
    asleep = FloatingFollow(world, sleeper, marker(world, (0, 4, 2)))
    idle = FloatingFollow(world, classic, marker(world, (3, 4, 2)), ClassicDrive())
    blocked = FloatingFollow(
        world, box(world, (6, 4, 0.25)), marker(world, (6, 4, -1)), Drive(max_force=20)
    )
    wheel, ram, loose = box(world, (5, 0, 2)), box(world, (9, 0, 3)), box(world, (12, 0, 0.25))
    joints = [
        Joint.hinge(world, wheel, pivot=(5, 0, 2), axis=(0, 1, 0)),
        Joint.slider(world, ram, axis=(0, 0, 1), limits=(-2, 2)),
        Joint.fixed(world, box(world, (15, 0, 0.6))),
    ]
    deck = box(world, (-6, 0, 1), (2, 2, 0.2), mass=0)
    deck.node().set_kinematic(True)
    sinker = box(world, (-12, 0, 0.25))
    trigger = Trigger(world, marker(world, (12, 0, 0)), shape=BulletSphereShape(1))
    world.on_contact.connect(lambda *details: None)
    chassis = box(world, (20, 0, 0.6), (1.2, 2.8, 0.4), mass=800)
    car = BulletVehicle(world.bullet, chassis.node())
    world.bullet.attach(car)
    for x, y in ((-0.7, 1), (0.7, 1), (-0.7, -1), (0.7, -1)):
        tyre = car.create_wheel()
        tyre.set_chassis_connection_point_cs((x, y, 0))
        tyre.set_wheel_direction_cs((0, 0, -1))
        tyre.set_wheel_axle_cs((1, 0, 0))
        tyre.set_suspension_stiffness(40)
    stroller = world.root.attach_new_node(
        BulletCharacterControllerNode(BulletCapsuleShape(0.4, 1), 0.4, "stroller")
    )
    stroller.set_pos(-20, 0, 0.9)
    world.bullet.attach(stroller.node())

    def play():
        joints[0].set_motor(2, max_force=50)
        joints[1].set_spring(30, damping=1)
        joints[2].break_force = 1
        car.set_steering_value(10, 0)
        stroller.set_y(3)
        world.set_colliding(sinker, deck, False)
        for frame in range(120):
            deck.set_y(frame / 100)
            if frame == 110:
                roaming.play(loop=True, speed=0.5, fade=1, root_motion=True)
            world.advance(1 / 47)
        idle.strength = 0.5
        loose.node().apply_central_force((0, 0, 1))

    def read():
        bodies = keyed.body("Held"), keyed.body("Grown"), roamer, sleeper, classic, wheel, ram
        states = asleep.body.node().is_active(), blocked.blocked, joints[2].broken
        values = idle.strength, joints[0].position / 360, roaming.time, len(trigger.bodies)
        steering = car.get_steering_value(0)
        return [
            *places(*bodies, loose, deck, chassis),
            stroller.get_y(),
            *states,
            *values,
            steering,
        ]

    return play, read


def ropes(world, folder):
    """Each way to hang on a rope, a wrapped tether, and a walker on its way up a ledge."""
    floor(world, -9)
    block(world, (0, 30, 10.5), (1, 1, 1))
    player = hooked(world, (-5, 30, 6), (0, 30, 10))
    hook, weight = marker(world, (0, 0, 10)), box(world, (-4, 0, 9), mass=10)
    block(world, (0.3, 0, 8), (0.4, 4, 0.4))
    tether = Tether(world, weight, hook, wrap=True)
    DrawnRope(world, tether, tail=1)
    crates = [box(world, (x + 0.2, 9, 4)) for x in (0, 10, 20)]
    FloatingFollow(world, crates[1], marker(world, (10.2, 9, 4)), Drive(max_force=70))
    hung = [
        PendulumRope(world, (0, 9, 8), 5),
        PendulumRope(world, (10, 9, 8), 5),
        PendulumRope(world, marker(world, (20, 9, 8)), 5, mode="physical"),
    ]
    for rope, crate in zip(hung, crates, strict=True):
        rope.add_rider(crate)
    block(world, (2, -20, -8), (2, 6, 2))
    climber = Walker(world, (0, -20, -9), WalkerSettings(ledge_reach=1.5, jump_height=0.8))

    def play():
        until(world, lambda: len(tether.points) > 2)
        climber.move((1, 0, 0))
        climber.jump()
        until(world, lambda: climber._impl.state.ledge)

    def read():
        riding = [rope.rider is not None for rope in hung]
        holds = player.hook_state == "attached", len(tether.points), tether.paid_out
        return [*places(player.body, weight, climber.body, *crates), *riding, *holds]

    return play, read


def characters(world, folder):
    """A player that holds a prop and was hit, a ragdoll that is caught, and one that is off."""
    floor(world)
    actors = [world.sync(astronaut()) for _ in range(3)]
    for x, actor in enumerate(actors):
        actor.reparent_to(world.root)
        actor.set_x(4 * x)
        actor.loop("Idle")
    walker = Walker(world, model=actors[0])
    ragdolls = [Ragdoll(world, actor) for actor in actors]
    springs = SpringBones(world, ragdolls[0], "Antenna")
    prop = box(world, (0.4, 0, 1), (0.1, 0.1, 0.1), 0.3)
    FloatingFollow(world, prop, JointTarget(actors[0], "Hand.R"))
    box(world, (4, 0.6, 1), (3, 0.2, 2), mass=0)
    crate = box(world, (0, -5, 0.25))

    def play():
        ragdolls[2].enabled, ragdolls[0].toughness, springs.frequency = False, 0.7, 4
        for step in range(60):
            actors[1].set_y(step / 40)
            world.step()
        ragdolls[0].hit("Chest", (5, 0, 0))
        run(world, 0.1)

    def read():
        strengths = *ragdolls[0].strength_at("Chest"), ragdolls[0].toughness, springs.frequency
        bodies = walker.body, prop, crate, *(ragdolls[0].bodies[n] for n in ("Hips", "Head"))
        return [*places(*bodies), actors[1].get_y(), *strengths, ragdolls[2].enabled]

    return play, read


def spawns(world, folder):
    """Things that came and went, and ties that were made in play. All new since version 1."""
    floor(world)
    doomed, hook = box(world, (9, 9, 0.25)), marker(world, (0, 9, 4))
    rope = PendulumRope(world, (9, 0, 5), 4.5)

    @world.spawner
    def crate(world, at):
        return box(world, at, (0.2, 0.2, 0.2))

    @world.spawner
    def person(world, x):
        actor = world.sync(astronaut())
        actor.loop("Idle")
        return Walker(world, (x, 0, 0), model=actor), Ragdoll(world, actor), Limbs(world, actor)

    def play():
        world.remove_body(doomed)
        world.despawn(world.spawn("crate", at=(0, 0, 9)))
        people = [world.spawn("person", x=x) for x in (0, 4, -4)]
        (walker, ragdoll, limbs), (_, shoved, _), (_, fallen, _) = people
        fallen.knock_down(9)
        spots = (0.5, -0.4, 1), (0, 0.5, 1.2), (1, 9, 3), (9, 0, 1)
        prop, pack, lamp, rider = (world.spawn("crate", at=at) for at in spots)
        hand = JointTarget(ragdoll.visible, "Hand.R")
        FloatingFollow(world, prop, hand, keep_offset=True, through_level=True)
        Joint.fixed(world, pack, ragdoll.bodies["Chest"])
        DrawnRope(world, Tether(world, lamp, hook))
        rope.add_rider(rider)
        limbs.reach("Hand.L", hook)
        limbs.look_at((0, -3, 1))
        limbs.strength = 0.75
        walker.crouch()
        walker.face((1, 0, 0))
        run(world, 0.6)
        fallen.get_up()
        shoved.hit("Chest", (0, 110, 0))
        run(world, 0.1)

    def read():
        (walker, _, limbs), (_, shoved, _), _ = world.spawned("person")
        prop, pack, lamp, rider = world.spawned("crate")
        (grip,) = (follower for follower in world.followers if follower.body == prop)
        ties = len(world.joints), len(world.tethers), rope.rider == rider, doomed.has_parent()
        held = grip.keep_offset, grip.through_level, world.owner(pack) is not None
        postures = walker.crouching, limbs.strength, shoved.stumbling
        return [*places(lamp, rider), *ties, *held, *postures]

    return play, read


SCENES = {scene.__name__: scene for scene in (one_of_each, machines, ropes, characters, spawns)}
LATER = 0.1
"""Seconds after the sample at which a scene is read again."""


def write_sample(name, folder):
    with World() as world, tempfile.TemporaryDirectory() as scratch:
        play, read = SCENES[name](world, Path(scratch))
        play()
        data, then = world.snapshot().to_bytes(), read()
        run(world, LATER)
        path = Path(folder, f"{name}_{data[19]}.snapshot")
        path.write_bytes(data)
        path.with_suffix(".json").write_text(json.dumps([then, read()]) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_sample(*sys.argv[1:])
