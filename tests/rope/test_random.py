"""Random sequences on tethers and ropes, between steps and from callbacks: no crash, and no NaN."""

import contextlib
import math
import random

import numpy as np
import pytest
from support.scenes import box, figure_eight, floor, marker, position, velocity
from support.swings import ball, rope_line

from followrig import (
    DrawnRope,
    FloatingFollow,
    FollowRigError,
    GrapplePlayer,
    PendulumRope,
    Tether,
    Walker,
    World,
    load_rig,
)

SEEDS = [*range(10), 22, 31, 105, 243]


class Chaos:
    def __init__(self, seed, path):
        self.dice = dice = random.Random(seed)
        gravity = dice.choice([None, None, (0, 0, 0), (3, 0, -20)])
        self.world = world = World(rate=dice.choice([30, 60, 120]), gravity=gravity)
        floor(world, -4)
        self.rig = load_rig(world, path)
        self.rig.play(loop=True)
        self.bodies, self.nodes, self.tethers, self.ropes, self.walkers = [], [], [], [], []
        self.others, self.grabs, self.pulls = [], 0, 0
        for event in (world.before_step, world.on_step, world.on_frame):
            event.connect(lambda world: dice.random() < 0.1 and self.act())

    def point(self, size=3):
        if self.dice.random() < 0.15:
            return (0, 0, 0)
        return tuple(self.dice.uniform(-size, size) for _ in range(3))

    def pick(self, things):
        if not things:
            raise FollowRigError("there is none yet")
        return self.dice.choice(things[-5:])

    def anchor(self):
        kinds = [self.point(), *self.bodies[-2:], *self.nodes[-1:]]
        return self.rig.target("Target") if self.dice.random() < 0.2 else self.dice.choice(kinds)

    def act(self, *_):
        actions = [getattr(self, name) for name in dir(self) if name.startswith("do_")]
        with contextlib.suppress(FollowRigError):
            self.dice.choice(actions)()

    def do_add_body(self):
        make, mass = self.dice.choice([ball, box]), self.dice.choice([0, 0.1, 5, 80])
        self.bodies.append(make(self.world, self.point(), mass=mass))
        self.nodes.append(marker(self.world, self.point()))

    def do_add_tether(self):
        choose = self.dice.choice
        tether = Tether(
            self.world,
            self.pick(self.bodies),
            self.anchor(),
            choose([None, None, 0, 1, 6]),
            point=choose([(0, 0, 0), self.point(0.3)]),
            frequency=choose([None, None, 0, 2, 500]),
            break_tension=choose([math.inf, 50, 5000]),
            wrap=choose([False, True]),
        )
        tether.on_broken.connect(self.act)
        tether.on_released.connect(self.act)
        self.tethers.append(tether)
        self.others.append(DrawnRope(self.world, tether, tail=choose([0, 1])))

    def do_reel(self):
        tether, choose = self.pick(self.tethers), self.dice.choice
        tether.winch_speed, tether.winch_force = choose([0, 5, math.inf]), choose([None, 0, 900])
        tether.length = choose([0, 0.5, 8])
        if self.dice.random() < 0.2:
            tether.reset_length(choose([None, 0, 2]))

    def do_add_rope(self):
        mode = self.dice.choice(["scripted", "physical"])
        rope = PendulumRope(self.world, self.anchor(), 4, mode=mode, cooldown=0.05, radius=0.5)
        rope.on_grabbed.connect(self.act)
        rope.on_grabbed.connect(lambda *_: setattr(self, "grabs", self.grabs + 1))
        rope.on_released.connect(self.act)
        self.ropes.append(rope)

    def do_add_rider(self):
        rope = self.pick(self.ropes)
        if self.dice.random() < 0.3:
            self.walkers.append(self.dice.choice([Walker, GrapplePlayer])(self.world, rope.tip))
            rope.add_rider(self.walkers[-1])
        else:
            body = self.pick(self.bodies)
            rope.add_rider(body)
            body.set_pos(rope.tip)

    def do_ride(self):
        rope = self.pick(self.ropes)
        rope.pump(self.point())
        rope.climb(self.dice.uniform(-2, 2))
        self.dice.choice([rope.jump, rope.release, lambda: rope.remove_rider(rope.rider), dict])()

    def do_walk(self):
        walker = self.pick(self.walkers)
        walker.move(self.point())
        fire = getattr(walker, "fire", walker.teleport)
        self.dice.choice([walker.jump, walker.remove, lambda: fire(self.point())])()

    def do_meddle(self):
        body, kind = self.pick(self.bodies), self.dice.randrange(5)
        if body.is_empty():
            return
        if kind == 0:
            body.node().set_linear_velocity(self.point(25))
        elif kind == 1:
            body.node().set_kinematic(not body.node().is_kinematic())
        elif kind == 2:
            self.others.append(FloatingFollow(self.world, body, self.pick(self.nodes)))
        elif node := self.pick([body, *self.nodes[-2:]]):
            node.set_pos(self.point(6))

    def do_remove(self):
        kind = self.dice.randrange(8)
        if kind < 3:
            self.pick([self.tethers, self.ropes, self.others][kind]).remove()
        elif kind == 3:
            self.world.remove_body(self.pick(self.bodies))
        elif kind < 6:
            self.pick([self.bodies, self.nodes][kind - 4]).remove_node()
        elif kind == 6 and (body := self.pick(self.bodies)):
            if body.node() in self.world.bullet.get_rigid_bodies():
                self.world.bullet.remove(body.node())
        elif self.dice.random() < 0.1:
            self.dice.choice([self.rig, self.world]).close()

    def check(self):
        for body in filter(None, self.bodies):
            assert np.abs([*position(body), *velocity(body)]).max() < 3000
        for tether in self.tethers:
            assert 0 <= tether.tension < math.inf
            assert np.isfinite([tether.paid_out, tether.span, *np.ravel(tether.points)]).all()
            self.pulls += tether.taut
        for rope in self.ropes:
            assert np.isfinite([rope.angle, *rope.tip]).all()
            assert rope.path.is_empty() or np.isfinite(rope_line(rope.path)).all()
        for walker in self.walkers:
            assert walker.riding is None or walker.riding.rider is walker


@pytest.mark.filterwarnings("ignore::followrig.FollowRigWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seeds", [SEEDS[:3], pytest.param(SEEDS[3:], marks=pytest.mark.slow)])
def test_random_sequences(tmp_path, seeds):
    path, grabs, pulls = figure_eight(tmp_path / "crane.glb"), 0, 0
    for seed in seeds:
        print("seed", seed)
        chaos = Chaos(seed, path)
        world, closed = chaos.world, False
        for _ in range(120):
            chaos.act()
            try:
                world.advance(chaos.dice.choice([0, 0.004, 1 / 60, 0.05]))
            except FollowRigError as error:
                closed = "world is closed" in str(error)
                assert closed, error
                break
            chaos.check()
        world.close()
        assert not world.bullet.get_num_constraints()
        assert not any(tether.attached for tether in chaos.tethers)
        assert not any(rope.rider for rope in chaos.ropes)
        grabs, pulls = grabs + chaos.grabs, pulls + chaos.pulls
    assert grabs > len(seeds)
    assert pulls > 20 * len(seeds)
