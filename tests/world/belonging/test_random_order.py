"""Joining, roping, holding, teleporting, switching and removing, across all features at once."""

import contextlib
import math
import random
import warnings

import pytest
from panda3d.bullet import BulletBoxShape
from panda3d.core import Vec3
from support.belongings import Person, top_speed
from support.cycles import cycles_left_by
from support.ragdolls import ground
from support.scenes import box, marker

from followrig import (
    Drive,
    FloatingFollow,
    FollowRigError,
    FollowRigWarning,
    GrapplePlayer,
    Joint,
    JointTarget,
    Snapshot,
    Tether,
    Trigger,
    World,
)

FASTEST = 30
"""m/s. No call here explains more: followers keep under 8, and a player that walks at 3 swings a
crate round at up to 25 as it turns. What a teleport leaves behind would be flung at hundreds."""


class Game:
    def __init__(self, seed):
        self.dice, self.world = random.Random(seed), World(rate=(120, 60)[seed % 4 == 3])
        ground(self.world, ("box", "mesh")[seed % 2])
        self.world.spawner(self.crate)
        places = {"both": (0, 0, 0), "ragdoll": (2, 0, 0), "off": (0, 2, 0)}
        self.heroes = [self.newcomer(kind, place) for kind, place in places.items()]
        self.saved, self.inside, self.log = None, set(), []
        self.zone = Trigger(
            self.world, marker(self.world), shape=BulletBoxShape((9, 9, 9)), by_owner=True
        )

    def newcomer(self, kind, place):
        return Person(self.world, kind, place, player=GrapplePlayer)

    def crate(self, world, place):
        return box(world, place, (0.2, 0.2, 0.2), mass=3)

    def hero(self):
        return self.dice.choice(self.heroes)

    def part(self, hero=None):
        hero = hero or self.hero()
        bodies = [*hero.ragdoll.bodies.values(), *([hero.player.body] * 4 if hero.player else ())]
        return self.dice.choice(bodies or [self.world.root])

    def near(self, body):
        """A body that is within reach of this one, or a new crate. Half are looked for on its own
        character, so that ties make loops."""
        owner, place = self.world.owner(body), body.get_pos()
        own = (
            [hero for hero in self.heroes if hero.owner is owner]
            if self.dice.random() < 0.5
            else []
        )
        bodies = [*(self.part(*own) for _ in range(2)), *self.world.spawned()]
        if close := [b for b in bodies if b != body and (b.get_pos() - place).length() < 1]:
            return self.dice.choice(close)
        x, y = self.dice.choice([(0.7, 0), (-0.7, 0), (0, 0.7), (0, -0.7)])
        return self.world.spawn("crate", place=[place.x + x, place.y + y, max(place.z, 0.15)])

    def any_body(self):
        return self.dice.choice([self.part(), self.part(), *self.world.spawned()[-2:]])

    def join(self):
        body = self.any_body()
        other = self.near(body) if self.dice.random() < 0.85 else None
        if self.dice.random() < 0.5:
            Joint.fixed(self.world, body, other)
        else:
            Joint.ball(self.world, body, other, pivot=body.get_pos())

    def rope(self):
        body, hand = self.any_body(), JointTarget(self.hero().seen, "Hand.L")
        anchors = [self.near(body), self.any_body(), body.get_pos() + Vec3(0, 0, 3), hand]
        tether = Tether(self.world, body, self.dice.choice(anchors))
        tether.reset_length(tether.span + 0.5)

    def hold(self):
        hero = self.hero()
        body, hand = self.near(self.part(hero)), JointTarget(hero.seen, "Hand.R")
        holder = hero.player.body if hero.player and self.dice.random() < 0.3 else None
        drive = Drive(max_speed=8, max_force=self.dice.choice([100, 500, math.inf]))
        FloatingFollow(self.world, body, hand, drive, holder=holder, keep_offset=True)

    def strap(self):
        """Join a thing to a character, and have it follow that character's hand too."""
        hero = self.hero()
        body = self.near(part := self.part(hero))
        Joint.fixed(self.world, body, part)
        FloatingFollow(self.world, body, JointTarget(hero.seen, "Hand.R"))

    def teleport(self):
        self.hero().teleport((self.dice.uniform(-30, 30), self.dice.uniform(-30, 30), 0))

    def meet(self):
        self.hero().teleport((*(self.part().get_pos() + Vec3(1.2, 0, 0)).xy, 0))

    def switch(self):
        ragdoll = self.hero().ragdoll
        ragdoll.enabled = not ragdoll.enabled

    def weaken(self):
        self.hero().ragdoll.strength = self.dice.choice([0, 1])

    def walk(self):
        if player := self.hero().player:
            player.move((self.dice.uniform(-0.3, 0.3), self.dice.uniform(-0.3, 0.3), 0))

    def hook(self):
        if player := self.hero().player:
            player.fire(self.any_body().get_pos())

    def untie(self):
        if ties := (*self.world.joints, *self.world.tethers, *self.world.followers):
            self.dice.choice(ties).remove()

    def despawn(self):
        if crates := self.world.spawned():
            self.world.despawn(self.dice.choice(crates))

    def remove(self):
        hero, self.saved = self.hero(), None
        kinds = [lambda: self.world.remove_body(self.part(hero))] * 3
        self.dice.choice([*kinds, hero.ragdoll.remove, hero.owner.remove])()
        if not hero.ragdoll.bodies:
            self.heroes[self.heroes.index(hero)] = self.newcomer("both", (-40, len(self.log), 0))
        elif hero.player and not hero.player.body.has_parent():
            hero.player, hero.owner = None, hero.ragdoll

    def save(self):
        self.saved = Snapshot.from_bytes(self.world.snapshot().to_bytes()), self.owners()

    def restore(self):
        if self.saved:
            self.world.restore(self.saved[0])
            assert self.owners() == self.saved[1]

    def owners(self):
        """By each body's place, since a restore may spawn it anew."""
        crates = self.world.spawned()
        return {tuple(crate.get_pos()): self.world.owner(crate) for crate in crates}

    def play(self, turns):
        calls = [self.join, self.rope, self.hold, self.teleport, self.switch] * 3
        calls += [self.meet, self.weaken, self.walk, self.walk, self.hook, self.untie]
        calls += [self.despawn, self.remove, self.save, self.restore, self.strap]
        for _ in range(turns):
            call = self.dice.choice(calls)
            self.log.append(call.__name__)
            with contextlib.suppress(FollowRigError) if call != self.restore else self.strictly():
                call()
            for _ in range(self.dice.choice([0, 1, 4])):
                self.world.advance(self.dice.choice([1 / 144, 1 / 60, 1 / 30]))
                assert top_speed(self.world) < FASTEST, self.log
                assert len(set(self.zone.bodies)) == len(self.zone.bodies)

    strictly = contextlib.nullcontext


def play(seed, turns):
    game = Game(seed)
    with game.world, warnings.catch_warnings():
        warnings.simplefilter("ignore", FollowRigWarning)
        warnings.simplefilter("error", RuntimeWarning)
        game.play(turns)
    assert game.world.bullet.get_num_rigid_bodies() == game.world.bullet.get_num_constraints() == 0


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 16))]
)
def test_no_body_goes_faster_than_the_calls_explain(seed):
    play(seed, 50)


def test_it_leaves_no_cycle():
    assert cycles_left_by(lambda: play(4, 25)) == {}
