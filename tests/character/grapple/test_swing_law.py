import math

import numpy as np
import pytest

from followrig import FollowRigError, SpinDirection, spin_angle, spin_direction
from followrig.base.vectors import ZERO, Vector, across, as_vector, dot, norm, unit
from followrig.character.grapple import swing_law

UP = Vector(0, 0, 1)


@pytest.mark.parametrize(
    ("r", "angle"),
    [((0, 2), 0), ((2, 0), -math.pi / 2), ((0, -2), -math.pi), ((-2, 0), math.pi / 2)],
)
def test_spin_angle(r, angle):
    assert spin_angle((3 + r[0], 5 + r[1]), (3, 5)) == pytest.approx(angle)


def test_spin_direction():
    below, anchor = (3, 4), (3, 5)
    assert spin_direction(below, anchor, (-1, 0)) is SpinDirection.CLOCKWISE
    assert spin_direction(below, anchor, (1e-9, 0)) is SpinDirection.COUNTERCLOCKWISE
    assert spin_direction(below, anchor, (0, 3)) is SpinDirection.NONE
    assert spin_direction(anchor, anchor, (1, 1)) is SpinDirection.NONE


def test_the_direction_is_the_sign_of_the_angle_s_change():
    for player, anchor, velocity in np.random.default_rng(1).normal(size=(200, 3, 2)):
        change = spin_angle(player + 1e-7 * velocity, anchor) - spin_angle(player, anchor)
        assert spin_direction(player, anchor, velocity).value == np.sign(change)


@pytest.mark.parametrize("bad", [(1,), (1, 2, 3), (math.nan, 0), "xy", None])
def test_spin_maths_refuses_what_is_no_2d_point(bad):
    with pytest.raises(FollowRigError, match="player"):
        spin_angle(bad, (0, 0))
    with pytest.raises(FollowRigError, match="velocity"):
        spin_direction((0, 1), (0, 0), bad)


def test_the_arcade_law():
    assert list(swing_law.arcade(Vector(3, 1, -7), -UP, 2)) == [3, 1, 2]
    assert list(swing_law.arcade(Vector(3, 1, 0.5), -UP, 2)) == [3, 1, 0.5]


@pytest.mark.parametrize(
    ("velocity", "push", "result"),
    [
        ((1, 0, 0), (-1, 0, 0), (-1, 0, 0)),
        ((1, 0, 0), (1, 0, 0), (2, 0, 0)),
        ((1, 2, -5), (1, -1, 1), (2.5, 0.5, 1)),
        ((0, 0, -5), (1, 0, 1e-7), (1, 0, -5)),
    ],
)
def test_the_dash_law(velocity, push, result):
    dashed = swing_law.dash(Vector(*velocity), Vector(*push), UP)
    assert tuple(dashed) == pytest.approx(result, abs=1e-6)


def test_the_plane_holds_rope_and_velocity_and_turning_keeps_speed():
    for three in np.random.default_rng(2).normal(size=(200, 3, 3)) * 9:
        outward, velocity, wish = map(as_vector, three)
        outward = unit(outward)
        plane = swing_law.swing_plane(outward, velocity)
        assert (dot(plane, outward), dot(plane, velocity)) == pytest.approx((0, 0), abs=1e-9)
        assert norm(swing_law.tangent(plane, outward) - unit(across(velocity, outward))) < 1e-9
        steering = swing_law.swing_plane(outward, wish)
        turned = swing_law.turn_into_plane(velocity, outward, steering, 1)
        assert (norm(turned), dot(turned, steering)) == pytest.approx((norm(velocity), 0), abs=1e-9)


@pytest.mark.parametrize("velocity", [ZERO, UP * 5])
@pytest.mark.parametrize("outward", [ZERO, UP])
def test_no_swing_gives_no_plane_and_no_change(velocity, outward):
    plane = swing_law.swing_plane(outward, velocity)
    assert not plane.any() and not swing_law.tangent(plane, outward).any()
    assert norm(swing_law.turn_into_plane(velocity, outward, plane, 0.5) - velocity) < 1e-9
