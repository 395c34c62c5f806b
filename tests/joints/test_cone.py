import math

import numpy as np
import pytest
from support.axes import every_system, using
from support.scenes import G, box, position, run, spin

from followrig import FollowRigError, Joint, Snapshot, World

ORIGIN = (0, 0, 0)


def swing(body, start):
    """Degrees by which a direction that was `start` has turned with the body."""
    now = np.array(body.get_quat().xform(tuple(start)))
    return math.degrees(math.atan2(np.linalg.norm(np.cross(now, start)), now @ start))


@pytest.mark.sweep(1)
@every_system
@pytest.mark.parametrize(("rate", "cone"), [(60, 10), (120, 45), (240, 100)])
def test_a_weight_falls_as_far_as_its_cone_and_rests_there(axes, rate, cone):
    up = np.array(axes.up)
    start = 0.8 * up + 0.6 * np.array(axes.forward)
    with using(axes), World(rate=rate, gravity=-G * up) as world:
        body = box(world, start, (0.1, 0.1, 0.1), 30)
        joint = Joint.ball(world, body, pivot=ORIGIN, cone=cone)
        angles = run(world, 1.5, lambda: swing(body, start))
        assert angles.max() < cone + 0.2 and angles[-1] == pytest.approx(cone, abs=0.05)
        lever = np.linalg.norm(np.cross(position(body), up))
        assert joint.torque == pytest.approx(30 * G * lever, rel=0.01)


def test_it_twists_freely_about_its_axis_and_a_motor_keeps_the_worlds_axes(world):
    axis, body = np.array([0.6, 0, 0.8]), box(world)
    Joint.ball(world, body, pivot=ORIGIN, cone=5, axis=axis).set_motor(4 * axis)
    assert run(world, 2, lambda: swing(body, axis)).max() < 0.1
    assert spin(body) == pytest.approx(4 * axis, abs=0.01)


def test_with_no_axis_to_go_by_it_limits_every_turn(world):
    joint = Joint.ball(world, box(world), pivot=ORIGIN, cone=20)
    joint.set_motor((1, 2, 3))
    assert run(world, 0.5, lambda: joint.position).max() == pytest.approx(20, abs=0.1)


def test_it_turns_with_the_other_body_and_is_saved():
    def scene(world):
        post, body = box(world, mass=0), box(world, (1, 0, 0))
        Joint.ball(world, body, post, pivot=ORIGIN, cone=30)
        return post, body

    with World() as first, World() as second:
        scene(first)
        run(first, 0.1)
        post, body = scene(second)
        second.restore(Snapshot.from_bytes(first.snapshot().to_bytes()))
        run(second, 1, lambda: post.set_r(min(post.get_r() + 0.5, 20)))
        assert swing(body, np.eye(3)[0]) == pytest.approx(50, abs=0.1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cone": 0}, "cone must be"),
        ({"cone": 181}, "cone must be"),
        ({"cone": "wide"}, "cone must be"),
        ({"cone": 10, "axis": ORIGIN}, "must have a direction"),
        ({"axis": (0, 0, 1)}, "needs a cone"),
    ],
)
def test_bad_cones_are_refused(world, options, words):
    with pytest.raises(FollowRigError, match=words):
        Joint.ball(world, box(world), pivot=(0, 0, 1), **options)
    assert world.bullet.get_num_constraints() == 0
