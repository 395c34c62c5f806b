"""Swinging in a plane, where x points right and y points up."""

import enum
import math
from collections.abc import Iterable

from followrig.base.checks import vector


class SpinDirection(enum.Enum):
    """The way round an anchor. The value is the sign of the angular velocity.

    spin = spin_direction(player=(0, -5), anchor=(0, 0), velocity=(3, 0))
    assert spin is SpinDirection.COUNTERCLOCKWISE
    assert spin.value == 1
    """

    CLOCKWISE = -1
    NONE = 0
    COUNTERCLOCKWISE = 1


def spin_angle(player: Iterable[float], anchor: Iterable[float]) -> float:
    """atan2(r.y, r.x) - pi/2 for r = player - anchor, in radians: the exception to our degrees.

    It is 0 straight above the anchor, -pi/2 to its right, and -pi straight below it.
    """
    x, y = _offset(player, anchor)
    return math.atan2(y, x) - math.pi / 2


def spin_direction(
    player: Iterable[float], anchor: Iterable[float], velocity: Iterable[float]
) -> SpinDirection:
    """By the sign of r . (-v.y, v.x): positive is clockwise, and negative counterclockwise."""
    x, y = _offset(player, anchor)
    vx, vy = vector("velocity", velocity, 2)
    turn = y * vx - x * vy
    return SpinDirection((turn < 0) - (turn > 0))


def _offset(player: Iterable[float], anchor: Iterable[float]) -> tuple[float, float]:
    (px, py), (ax, ay) = vector("player", player, 2), vector("anchor", anchor, 2)
    return px - ax, py - ay
