"""Motions and bounding boxes, as plain numbers."""

from __future__ import annotations

from math import cos, inf, sin

from followrig.base.poses import Pose
from followrig.base.vectors import Vector, along, cross, norm, xyz


class RigidMotion:
    """A steady rigid motion: the velocity of `centre`, and a spin about it in rad/s."""

    __slots__ = ("centre", "spin", "velocity")

    def __init__(self, centre: Vector, velocity: Vector, spin: Vector) -> None:
        self.centre, self.velocity, self.spin = centre, velocity, spin

    def velocity_at(self, point: Vector) -> Vector:
        centre, v, w = self.centre, self.velocity, self.spin
        x, y, z = point.x - centre.x, point.y - centre.y, point.z - centre.z
        return xyz(v.x + w.y * z - w.z * y, v.y + w.z * x - w.x * z, v.z + w.x * y - w.y * x)

    def relative_to(self, other: RigidMotion) -> RigidMotion:
        velocity = along(self.velocity, other.velocity_at(self.centre), -1.0)
        return RigidMotion(self.centre, velocity, along(self.spin, other.spin, -1.0))

    def turned(self, direction: Vector, time: float) -> Vector:
        """A direction after `time` seconds of the spin, by Rodrigues' formula."""
        rate = norm(self.spin)
        if abs(rate * time) < 1e-9:
            return direction
        sideways = cross(self.spin, direction)
        swung = along(direction, sideways, sin(rate * time) / rate)
        return along(swung, cross(self.spin, sideways), (1 - cos(rate * time)) / (rate * rate))

    def undone(self, point: Vector, time: float) -> Vector:
        """Where the part of the body starts that is at `point` after `time` seconds."""
        arm = along(along(point, self.centre, -1.0), self.velocity, -time)
        return along(self.centre, self.turned(arm, -time), 1.0)


class Box:
    """An axis-aligned bounding box. A new one is empty."""

    __slots__ = ("high_x", "high_y", "high_z", "low_x", "low_y", "low_z")

    def __init__(self) -> None:
        self.low_x = self.low_y = self.low_z = inf
        self.high_x = self.high_y = self.high_z = -inf

    def become(self, other: Box) -> None:
        self.low_x, self.low_y, self.low_z = other.low_x, other.low_y, other.low_z
        self.high_x, self.high_y, self.high_z = other.high_x, other.high_y, other.high_z

    def add(self, point: Vector) -> None:
        x, y, z = point.x, point.y, point.z
        if x < self.low_x:
            self.low_x = x
        if x > self.high_x:
            self.high_x = x
        if y < self.low_y:
            self.low_y = y
        if y > self.high_y:
            self.high_y = y
        if z < self.low_z:
            self.low_z = z
        if z > self.high_z:
            self.high_z = z

    def add_box(self, other: Box) -> None:
        self.add(xyz(other.low_x, other.low_y, other.low_z))
        self.add(xyz(other.high_x, other.high_y, other.high_z))

    def centre(self) -> Vector:
        x, y, z = self.low_x + self.high_x, self.low_y + self.high_y, self.low_z + self.high_z
        return xyz(x / 2, y / 2, z / 2)

    def half_size(self) -> Vector:
        x, y, z = self.high_x - self.low_x, self.high_y - self.low_y, self.high_z - self.low_z
        return xyz(x / 2, y / 2, z / 2)

    def reach_along(self, direction: Vector) -> float:
        """How far it extends from its centre along a unit direction."""
        x, y, z = self.high_x - self.low_x, self.high_y - self.low_y, self.high_z - self.low_z
        return (x * abs(direction.x) + y * abs(direction.y) + z * abs(direction.z)) / 2

    def overlaps(self, other: Box) -> bool:
        return (
            self.low_x <= other.high_x
            and other.low_x <= self.high_x
            and self.low_y <= other.high_y
            and other.low_y <= self.high_y
            and self.low_z <= other.high_z
            and other.low_z <= self.high_z
        )

    def contains(self, other: Box) -> bool:
        return (
            self.low_x <= other.low_x
            and self.low_y <= other.low_y
            and self.low_z <= other.low_z
            and other.high_x <= self.high_x
            and other.high_y <= self.high_y
            and other.high_z <= self.high_z
        )

    def holds(self, point: Vector, slack: float) -> bool:
        """Whether a point is in it, when it is grown by `slack` on each side."""
        return (
            self.low_x - slack <= point.x <= self.high_x + slack
            and self.low_y - slack <= point.y <= self.high_y + slack
            and self.low_z - slack <= point.z <= self.high_z + slack
        )

    def swept(self, move: Vector, padding: float) -> Box:
        """All that it covers during a move, grown by `padding` on each side."""
        box: Box = Box.__new__(Box)
        x, y, z = move.x, move.y, move.z
        box.low_x = self.low_x - padding + (x if x < 0 else 0.0)
        box.low_y = self.low_y - padding + (y if y < 0 else 0.0)
        box.low_z = self.low_z - padding + (z if z < 0 else 0.0)
        box.high_x = self.high_x + padding + (x if x > 0 else 0.0)
        box.high_y = self.high_y + padding + (y if y > 0 else 0.0)
        box.high_z = self.high_z + padding + (z if z > 0 else 0.0)
        return box

    def grown(self, padding: float) -> Box:
        return self.swept(xyz(0.0, 0.0, 0.0), padding)

    def placed(self, pose: Pose) -> Box:
        """The bounds of this box, taken as lying in a frame."""
        x, y, z, half = pose.x, pose.y, pose.z, self.half_size()
        return box_about(
            pose.point(self.centre()),
            abs(x.x) * half.x + abs(y.x) * half.y + abs(z.x) * half.z,
            abs(x.y) * half.x + abs(y.y) * half.y + abs(z.y) * half.z,
            abs(x.z) * half.x + abs(y.z) * half.y + abs(z.z) * half.z,
        )


def box_about(centre: Vector, half_x: float, half_y: float, half_z: float) -> Box:
    box: Box = Box.__new__(Box)
    box.low_x, box.low_y, box.low_z = centre.x - half_x, centre.y - half_y, centre.z - half_z
    box.high_x, box.high_y, box.high_z = centre.x + half_x, centre.y + half_y, centre.z + half_z
    return box


def box_of(points: list[Vector]) -> Box:
    box = Box()
    for point in points:
        box.add(point)
    return box
