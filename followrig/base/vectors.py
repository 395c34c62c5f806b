"""Single 3-vectors, in double precision. Each function gives a finite answer for a zero vector."""

from __future__ import annotations

from collections.abc import Iterator
from math import atan2, cos, expm1, pi, sin, sqrt
from typing import Any


class Vector:
    """A value, never changed in place. numpy takes five times as long over three numbers."""

    __slots__ = ("x", "y", "z")
    __array_ufunc__ = None  # so that a numpy number times a Vector is a Vector

    def __init__(self, x: float, y: float, z: float) -> None:
        self.x, self.y, self.z = x, y, z

    def __add__(self, other: Vector) -> Vector:
        return xyz(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: Vector) -> Vector:
        return xyz(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor: float) -> Vector:
        return xyz(self.x * factor, self.y * factor, self.z * factor)

    def __truediv__(self, divisor: float) -> Vector:
        return xyz(self.x / divisor, self.y / divisor, self.z / divisor)

    def __neg__(self) -> Vector:
        return xyz(-self.x, -self.y, -self.z)

    def __iter__(self) -> Iterator[float]:
        return iter((self.x, self.y, self.z))

    def __len__(self) -> int:
        return 3

    def __getitem__(self, axis: int) -> float:
        return (self.x, self.y, self.z)[axis]

    def __repr__(self) -> str:
        return f"Vector({self.x}, {self.y}, {self.z})"

    def any(self) -> bool:
        return self.x != 0 or self.y != 0 or self.z != 0


def xyz(x: float, y: float, z: float) -> Vector:
    """The same as `Vector(x, y, z)`. Compiled code calls this without making Python numbers."""
    v: Vector = Vector.__new__(Vector)
    v.x, v.y, v.z = x, y, z
    return v


ZERO = Vector(0.0, 0.0, 0.0)

NOTHING = 1e-6
"""A vector shorter than this has no direction."""

TIE = 1e-3
"""Radians. Directions this near to a tie are decided by rule, the same way at any heading."""


def as_vector(values: Any) -> Vector:
    """From any sequence of three numbers."""
    return xyz(float(values[0]), float(values[1]), float(values[2]))


def dot(a: Vector, b: Vector) -> float:
    return a.x * b.x + a.y * b.y + a.z * b.z


def norm(v: Vector) -> float:
    return sqrt(v.x * v.x + v.y * v.y + v.z * v.z)


def cross(a: Vector, b: Vector) -> Vector:
    return xyz(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)


def along(start: Vector, direction: Vector, length: float) -> Vector:
    """`start + direction * length`, in one step."""
    return xyz(
        start.x + direction.x * length,
        start.y + direction.y * length,
        start.z + direction.z * length,
    )


def scaled(v: Vector, factor: float) -> Vector:
    """`v * factor`, which compiled code can call directly."""
    return xyz(v.x * factor, v.y * factor, v.z * factor)


def height_over(point: Vector, origin: Vector, normal: Vector) -> float:
    """`dot(point - origin, normal)`: how far a point is above the plane through `origin`."""
    x, y, z = point.x - origin.x, point.y - origin.y, point.z - origin.z
    return x * normal.x + y * normal.y + z * normal.z


def distance(a: Vector, b: Vector) -> float:
    x, y, z = a.x - b.x, a.y - b.y, a.z - b.z
    return sqrt(x * x + y * y + z * z)


def unit(v: Vector, least: float = NOTHING) -> Vector:
    """The direction of `v`, or zero if it is no longer than `least`."""
    size = norm(v)
    return xyz(v.x / size, v.y / size, v.z / size) if size > least else ZERO


def across(v: Vector, axis: Vector) -> Vector:
    """`v` without its part along a unit axis. A zero axis takes nothing away."""
    return along(v, axis, -dot(v, axis))


def capped(v: Vector, limit: float) -> Vector:
    size = norm(v)
    return scaled(v, limit / size) if size > limit else v


def angle_about(start: Vector, end: Vector, axis: Vector) -> float:
    """Radians about a unit axis, from a vector that is square to it to another."""
    return atan2(dot(end, cross(axis, start)), dot(end, start))


def turned_about(v: Vector, axis: Vector, angle: float) -> Vector:
    """A vector that is square to a unit axis, turned about it by so many radians."""
    return along(scaled(v, cos(angle)), cross(axis, v), sin(angle))


def level_axes(up: Vector) -> tuple[Vector, Vector]:
    """Two axes square to `up`, whose cross product it is: +X and +Y when up is +Z."""
    right = unit(across(Vector(1.0, 0.0, 0.0), up), 0.1)
    right = right if right.any() else unit(across(Vector(0.0, 1.0, 0.0), up))
    return right, cross(up, right)


def turn_toward(v: Vector, goal: Vector, axis: Vector, share: float) -> Vector:
    """A vector that is square to a unit axis, turned about it by a share of its angle to `goal`."""
    # Rounding must not choose the way round to a goal that is dead behind.
    angle = (angle_about(v, goal, axis) + pi - TIE) % (2 * pi) - pi + TIE
    return turned_about(v, axis, share * angle)


def perpendicular(v: Vector) -> Vector:
    """Some unit vector at right angles to `v`."""
    side = Vector(-v.z, 0.0, v.x) if abs(v.z) > abs(v.y) else Vector(v.y, -v.x, 0.0)
    return first_direction(unit(side, 0.0), Vector(1.0, 0.0, 0.0))


def first_direction(*choices: Vector) -> Vector:
    """The first of these that is not zero."""
    for choice in choices:
        if choice.any():
            return choice
    return ZERO


def easing(dt: float, time: float) -> float:
    """The share of a gap that closes in `dt`, if 63% closes in `time`."""
    return -expm1(-dt / time) if time else 1.0
