"""Random input over random heaps of boxes and meshes."""

import math
import random

import pytest
from support.scenes import G, mesh
from support.walkers import block, heard, until, wait

from followrig import Walker, WalkerSettings, World

SIZE = 6.0
"""Metres from the middle to the walls."""


def build_level(world, dice):
    """All stands on the floor at z = 0, or cuts into it."""
    block(world, (0, 0, -0.5), (40, 40, 1), shape=dice.choice(("box", "mesh")))
    for heading in range(0, 360, 90):
        x, y = (f(math.radians(heading)) * (SIZE + 1) for f in (math.cos, math.sin))
        block(world, (x, y, 20), (2, 20, 40), (heading, 0, 0))
    for _ in range(12):
        x, y = (dice.uniform(-SIZE, SIZE) for _ in range(2))
        size, hpr = ([dice.uniform(*span) for _ in range(3)] for span in ((0.5, 3.5), (0, 90)))
        shape = dice.choice(("box", "hull", "mesh"))
        block(world, (x, y, dice.uniform(0, 1.5)), size, tuple(hpr), shape)
    ground = [(x, y, dice.uniform(0, 3)) for x in range(1, 8, 2) for y in range(1, 8, 2)]
    ground = [(x, y, z * (x > 1 and y > 1)) for x, y, z in ground]
    cells = [i for i in range(11) if i % 4 < 3]
    crags = mesh(ground, [t for i in cells for t in ((i, i + 4, i + 5), (i, i + 5, i + 1))])
    crags.reparent_to(world.root)
    world.add_body(crags, mass=0, shape="mesh")


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(6))
def test_it_is_never_trapped_sunk_or_thrown(seed):
    dice = random.Random(seed)
    with World(rate=dice.choice((60, 120))) as world:
        build_level(world, dice)
        settings = WalkerSettings(ledge_reach=dice.choice((0, 1.5)), air_brake=dice.choice((0, 8)))
        walker = Walker(world, settings=settings)
        jumps = heard(walker.on_jumped)
        # A jump up the steepest slope adds half its own speed to the climb.
        jump, run = math.sqrt(2 * G * settings.jump_height), settings.run_speed
        launch = math.hypot(run, max(jump, run * math.sin(math.radians(50)) + jump / 2))
        for _ in range(3):
            walker.teleport((dice.uniform(-5, 5), dice.uniform(-5, 5), 5))
            highest = 5.0
            for _ in range(round(2.5 * world.rate)):
                if dice.random() < 3 / world.rate:
                    walker.move((dice.uniform(-2, 2), dice.uniform(-2, 2), 0))
                if dice.random() < 2 / world.rate:
                    dice.choice((walker.jump, walker.jump, walker.end_jump))()
                world.step()
                feet, velocity = walker.position, walker.velocity
                highest = feet.z if walker.grounded else max(highest, feet.z)
                assert feet.z > -0.02
                assert velocity.length_squared() < launch**2 + 2 * G * (highest - feet.z) + 1
                assert velocity.z < launch
            walker.move((0, 0, 0))
            until(world, lambda: walker.velocity.length() < 0.05, 8)
            wait(world, 0.2)
            if walker.velocity.length() < 0.05:  # It was not just the top of a flight.
                before = len(jumps)
                walker.jump()
                wait(world, 0.1)
                assert len(jumps) > before
