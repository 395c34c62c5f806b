"""A limp ragdoll that a follower pulls by one hand."""

import numpy as np
import pytest
from panda3d.core import Point3, Vec3
from support.belongings import Person, top_speed
from support.ragdolls import centre_of_mass, ground, play
from support.scenes import box, marker

from followrig import Drive, FloatingFollow, JointTarget, World

ARM = "Chest", "UpperArm.R", "Forearm.R", "Hand.R"
FREE = Drive.preset("hand", rotation_weights=(0, 0, 0))
OBSTACLES = {
    "wall": ((1.7, 0, 2), (0.4, 18, 4), (3, 0, 1.2)),
    "ceiling": ((0, 0, 2.7), (18, 18, 0.4), (0, 0, 3.3)),
}
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("obstacle", "drive", "rate"),
    [
        ("ceiling", FREE, 60),
        pytest.param("ceiling", None, 120, marks=slow),
        pytest.param("wall", FREE, 60, marks=slow),
        pytest.param("wall", Drive.preset("hand"), 120, marks=slow),
    ],
)
def test_against_an_obstacle_it_stays_joined_and_comes_to_rest(obstacle, drive, rate):
    with World(rate=rate) as world:
        ground(world, "mesh")
        ragdoll = Person(world, "ragdoll").ragdoll
        bodies, pivots = [ragdoll.bodies[name] for name in ARM], []
        for name, *pair in zip(ARM[1:], bodies, bodies[1:], strict=False):
            at = Point3(JointTarget(ragdoll.actor, name).matrix.get_row3(3))
            pivots.append([(body, body.get_relative_point(world.root, at)) for body in pair])

        def opening():
            return sum((a.get_relative_point(b, q) - p).length() for (a, p), (b, q) in pivots)

        ragdoll.strength = 0
        play(world, 1.5, fps=30)
        (place, size, pull), start = OBSTACLES[obstacle], bodies[-1].get_pos()
        box(world, Vec3(start.x, 0, 0) + place, size, mass=0)
        grip = FloatingFollow(world, bodies[-1], target := marker(world, start), drive)
        world.sync(target.posInterval(2, start + pull, blendType="easeInOut")).start()
        gaps = play(world, 6, opening, 30)
        assert gaps.max() < 0.05 * 120 / rate and gaps[-1] < 0.02  # A jolt opens them for a step.
        speeds = play(world, 0.5 if drive else 3.5, lambda: top_speed(world), 30)
        if drive:
            assert speeds.max() < 0.1
        else:  # It holds the hand flat on the ceiling, where friction lets it slip now and then.
            assert np.median(speeds) < 0.1
        assert grip.error > 0.9


def test_a_grip_too_weak_to_hold_it_does_not_slow_its_fall(world):
    ragdoll = Person(world, "ragdoll").ragdoll
    hand, ragdoll.strength = ragdoll.bodies["Hand.R"], 0
    drive = Drive(max_force=0.4 * 70 * 9.81, rotation_weights=(0, 0, 0))
    FloatingFollow(world, hand, marker(world, hand.get_pos()), drive)
    heights = play(world, 0.9, lambda: centre_of_mass(ragdoll)[2], 10)
    assert np.diff(heights)[-1] * 10 < -0.55 * 9.81 * 0.85
