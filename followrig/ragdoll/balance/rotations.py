"""Quaternions to and from rotation vectors (an axis times radians), and from axes."""

from __future__ import annotations

from math import atan2

from followrig.base.turns import Quaternion, about, normalised
from followrig.base.vectors import Vector, norm, scaled, unit, xyz

UNTURNED = Quaternion(1.0, 0.0, 0.0, 0.0)


def turn_by(rotation: Vector) -> Quaternion:
    return about(unit(rotation, 0.0), norm(rotation))


def way_to(start: Quaternion, goal: Quaternion) -> Vector:
    """The rotation vector that takes one to the other, by the short arc."""
    gap = start.undone().then(goal)
    axis = xyz(gap.x, gap.y, gap.z)
    angle = 2 * atan2(norm(axis), abs(gap.w))
    return scaled(unit(axis, 0.0), angle if gap.w >= 0 else -angle)


def onto_axes(x: Vector, y: Vector, z: Vector) -> Quaternion:
    """The rotation that takes the X, Y and Z axes to these."""
    if x.x + y.y + z.z > 0:
        return normalised(1 + x.x + y.y + z.z, y.z - z.y, z.x - x.z, x.y - y.x)
    if x.x >= y.y and x.x >= z.z:
        return normalised(y.z - z.y, 1 + x.x - y.y - z.z, x.y + y.x, z.x + x.z)
    if y.y >= z.z:
        return normalised(z.x - x.z, x.y + y.x, 1 - x.x + y.y - z.z, y.z + z.y)
    return normalised(x.y - y.x, z.x + x.z, y.z + z.y, 1 - x.x - y.y + z.z)
