"""Single rotations, as unit quaternions of plain numbers."""

from __future__ import annotations

from math import atan2, cos, sin, sqrt

from followrig.base.vectors import Vector, cross, dot, norm, perpendicular, scaled, xyz


class Turn:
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

    def after(self, first: Turn) -> Turn:
        """The rotation `first`, and then this one."""
        w, x, y, z = self.w, self.x, self.y, self.z
        return wxyz(
            w * first.w - x * first.x - y * first.y - z * first.z,
            w * first.x + x * first.w + y * first.z - z * first.y,
            w * first.y - x * first.z + y * first.w + z * first.x,
            w * first.z + x * first.y - y * first.x + z * first.w,
        )

    def inverse(self) -> Turn:
        return wxyz(self.w, -self.x, -self.y, -self.z)

    def way_to(self, goal: Turn) -> Vector:
        """The axis times the radians that take this rotation to another, by the short arc."""
        gap = goal.after(self.inverse())
        axis = xyz(gap.x, gap.y, gap.z)
        sine = norm(axis)
        if sine < 1e-12:
            return axis
        angle = 2 * atan2(sine, abs(gap.w))
        return scaled(axis, (angle if gap.w >= 0 else -angle) / sine)

    def toward(self, goal: Turn, share: float) -> Turn:
        return about(scaled(self.way_to(goal), share)).after(self)


def wxyz(w: float, x: float, y: float, z: float) -> Turn:
    """The same as `Turn(w, x, y, z)`. Compiled code calls this without making Python numbers."""
    turn: Turn = Turn.__new__(Turn)
    turn.w, turn.x, turn.y, turn.z = w, x, y, z
    return turn


UNTURNED = Turn(1.0, 0.0, 0.0, 0.0)


def about(axis: Vector) -> Turn:
    """By as many radians as the axis is long."""
    angle = norm(axis)
    factor = sin(angle / 2) / angle if angle > 1e-12 else 0.5
    return wxyz(cos(angle / 2), axis.x * factor, axis.y * factor, axis.z * factor)


def aiming(start: Vector, end: Vector) -> Turn:
    """The least rotation that points one vector along another."""
    axis, lengths = cross(start, end), norm(start) * norm(end)
    w = lengths + dot(start, end)
    if w <= 1e-9 * lengths:
        axis, w = perpendicular(start), 0.0
    return _normalised(w, axis.x, axis.y, axis.z)


def onto_axes(x: Vector, y: Vector, z: Vector) -> Turn:
    """The rotation that takes the X, Y and Z axes to these."""
    if x.x + y.y + z.z > 0:
        return _normalised(1 + x.x + y.y + z.z, y.z - z.y, z.x - x.z, x.y - y.x)
    if x.x >= y.y and x.x >= z.z:
        return _normalised(y.z - z.y, 1 + x.x - y.y - z.z, x.y + y.x, z.x + x.z)
    if y.y >= z.z:
        return _normalised(z.x - x.z, x.y + y.x, 1 - x.x + y.y - z.z, y.z + z.y)
    return _normalised(x.y - y.x, z.x + x.z, y.z + z.y, 1 - x.x - y.y + z.z)


def _normalised(w: float, x: float, y: float, z: float) -> Turn:
    size = sqrt(w * w + x * x + y * y + z * z)
    return wxyz(w / size, x / size, y / size, z / size)
