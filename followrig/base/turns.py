"""Single rotations, as unit quaternions of plain numbers."""

from __future__ import annotations

from math import atan2, cos, sin, sqrt

from followrig.base.vectors import Vector, cross, dot, norm, perpendicular, scaled, unit, xyz


class Quaternion:
    """A value, never changed in place."""

    __slots__ = ("w", "x", "y", "z")

    def __init__(self, w: float, x: float, y: float, z: float) -> None:
        self.w, self.x, self.y, self.z = w, x, y, z

    def of(self, v: Vector) -> Vector:
        """The vector, turned."""
        w, x, y, z = self.w, self.x, self.y, self.z
        a, b, c = 2 * (y * v.z - z * v.y), 2 * (z * v.x - x * v.z), 2 * (x * v.y - y * v.x)
        return xyz(
            v.x + w * a + y * c - z * b, v.y + w * b + z * a - x * c, v.z + w * c + x * b - y * a
        )

    def then(self, next_turn: Quaternion) -> Quaternion:
        a, b = next_turn, self
        return normalised(
            a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z,
            a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y,
            a.w * b.y - a.x * b.z + a.y * b.w + a.z * b.x,
            a.w * b.z + a.x * b.y - a.y * b.x + a.z * b.w,
        )

    def undone(self) -> Quaternion:
        return normalised(self.w, -self.x, -self.y, -self.z)

    def part(self, share: float) -> Quaternion:
        """A share of the short way round."""
        sine = sqrt(self.x * self.x + self.y * self.y + self.z * self.z)
        if sine == 0 or share == 1:
            return self
        half = share * atan2(sine, abs(self.w))
        factor = sin(half) / (sine if self.w >= 0 else -sine)
        return normalised(cos(half), self.x * factor, self.y * factor, self.z * factor)


UNTURNED = Quaternion(1.0, 0.0, 0.0, 0.0)


def normalised(w: float, x: float, y: float, z: float) -> Quaternion:
    """The turn of a quaternion of any size. One of no size is no turn."""
    turn: Quaternion = Quaternion.__new__(Quaternion)
    size = sqrt(w * w + x * x + y * y + z * z)
    if size == 0:
        w = size = 1.0
    turn.w, turn.x, turn.y, turn.z = w / size, x / size, y / size, z / size
    return turn


def about(axis: Vector, angle: float) -> Quaternion:
    """So many radians about a unit axis."""
    sine = sin(angle / 2)
    return normalised(cos(angle / 2), axis.x * sine, axis.y * sine, axis.z * sine)


def arc(start: Vector, end: Vector) -> Quaternion:
    """The shortest turn from one direction to another. They may have any length."""
    sizes = sqrt(dot(start, start) * dot(end, end))
    w = sizes + dot(start, end)
    axis = perpendicular(start) if w < 1e-14 * sizes else cross(start, end)
    return normalised(w, axis.x, axis.y, axis.z)


def turn_by(rotation: Vector) -> Quaternion:
    """From a rotation vector: an axis times radians."""
    return about(unit(rotation, 0.0), norm(rotation))


def rotation_between(start: Quaternion, goal: Quaternion) -> Vector:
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
