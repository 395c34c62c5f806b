"""Single 3-vectors, as numpy arrays. Each function gives a finite answer for a zero vector."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

ZERO: Vector = np.zeros(3)
ZERO.flags.writeable = False

NOTHING = 1e-6
"""A vector shorter than this has no direction."""

TIE = 1e-3
"""Radians. Directions this near to a tie are decided by rule, the same way at any heading."""


def as_vector(values: Iterable[float]) -> Vector:
    return np.array(tuple(values), float)


def dot(a: Vector, b: Vector) -> float:
    return float(a @ b)


def norm(v: Vector) -> float:
    return math.hypot(*v.tolist())


def cross(a: Vector, b: Vector) -> Vector:
    (ax, ay, az), (bx, by, bz) = a.tolist(), b.tolist()
    return np.array((ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx))


def unit(v: Vector, least: float = NOTHING) -> Vector:
    """The direction of `v`, or zero if it is no longer than `least`."""
    size = norm(v)
    return v / size if size > least else ZERO


def across(v: Vector, axis: Vector) -> Vector:
    """`v` without its part along a unit axis. A zero axis takes nothing away."""
    return v - dot(v, axis) * axis


def capped(v: Vector, limit: float) -> Vector:
    size = norm(v)
    return v * (limit / size) if size > limit else v


def angle_about(start: Vector, end: Vector, axis: Vector) -> float:
    """Radians about a unit axis, from a vector that is square to it to another."""
    return math.atan2(dot(end, cross(axis, start)), dot(end, start))


def turned_about(v: Vector, axis: Vector, angle: float) -> Vector:
    """A vector that is square to a unit axis, turned about it by so many radians."""
    return v * math.cos(angle) + cross(axis, v) * math.sin(angle)


def level_axes(up: Vector) -> tuple[Vector, Vector]:
    """Two axes square to `up`, whose cross product it is: +X and +Y when up is +Z."""
    right = unit(across(np.array((1.0, 0, 0)), up), 0.1)
    right = right if right.any() else unit(across(np.array((0, 1.0, 0)), up))
    return right, cross(up, right)


def turn_toward(v: Vector, goal: Vector, axis: Vector, share: float) -> Vector:
    """A vector that is square to a unit axis, turned about it by a share of its angle to `goal`."""
    # Rounding must not choose the way round to a goal that is dead behind.
    angle = (angle_about(v, goal, axis) + math.pi - TIE) % math.tau - math.pi + TIE
    return turned_about(v, axis, share * angle)


def perpendicular(v: Vector) -> Vector:
    """Some unit vector at right angles to `v`."""
    x, y, z = v.tolist()
    side = np.array((-z, 0.0, x) if abs(z) > abs(y) else (y, -x, 0.0))
    return side / norm(side) if side.any() else np.array((1.0, 0.0, 0.0))


def first_direction(*choices: Vector) -> Vector:
    """The first of these that is not zero."""
    return next((v for v in choices if v.any()), ZERO)


def easing(dt: float, time: float) -> float:
    """The share of a gap that closes in `dt`, if 63% closes in `time`."""
    return -math.expm1(-dt / time) if time else 1.0
