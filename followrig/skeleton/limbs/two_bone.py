"""Inverse kinematics of two bones and a hinge, by the law of cosines."""

from __future__ import annotations

from math import sqrt

from followrig.base.vectors import Vector, across, along, dot, norm, perpendicular, scaled, unit


def hinge_place(start: Vector, goal: Vector, upper: float, lower: float, outward: Vector) -> Vector:
    """Where the knee goes, for bones of these lengths to reach from `start` to `goal`.

    It sticks out toward `outward`. If the goal is out of reach, the limb points at it.
    """
    line = along(goal, start, -1.0)
    span = min(max(norm(line), abs(upper - lower), 1e-9 * upper), upper + lower)
    way = unit(line, 0.0)
    if not norm(way):
        way = perpendicular(outward)
    side = unit(across(outward, way), 0.0)
    if not norm(side) or abs(dot(side, way)) > 1e-6:
        side = perpendicular(way)
    ahead = (span * span + upper * upper - lower * lower) / (2 * span)
    out = sqrt(max(upper * upper - ahead * ahead, 0.0))
    return along(along(start, way, ahead), side, out)


def end_place(hinge: Vector, goal: Vector, lower: float) -> Vector:
    """Where the lower bone ends: on the goal, or as near to it as it gets."""
    return along(hinge, scaled(unit(along(goal, hinge, -1.0), 0.0), lower), 1.0)
