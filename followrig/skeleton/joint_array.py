"""An array of joints' poses, read and changed one joint at a time, as plain numbers."""

from __future__ import annotations

from math import sqrt
from typing import Any, cast

from followrig.base.turns import Quaternion
from followrig.base.vectors import Vector, along, cross, dot, scaled, xyz

Index = int
"""Cython takes `int` to mean a Python object, but leaves this to the .pxd file."""


class JointArray:
    """A view of (4, 3, joints) poses in world space. Changes are made in the array itself."""

    __slots__ = ("_values",)

    def __init__(self, poses: Any) -> None:
        self._values = cast(Any, memoryview(poses))

    def row(self, joint: Index, row: Index) -> Vector:
        """One of a joint's three axes, or with 3 its place."""
        return xyz(
            self._values[row, 0, joint], self._values[row, 1, joint], self._values[row, 2, joint]
        )

    def set_row(self, joint: Index, row: Index, v: Vector) -> None:
        self._values[row, 0, joint] = v.x
        self._values[row, 1, joint] = v.y
        self._values[row, 2, joint] = v.z

    def place(self, joint: Index) -> Vector:
        return self.row(joint, 3)

    def direction(self, joint: Index, local: Vector) -> Vector:
        """A vector in a joint's frame, in world space."""
        partial = along(scaled(self.row(joint, 0), local.x), self.row(joint, 1), local.y)
        return along(partial, self.row(joint, 2), local.z)

    def point(self, joint: Index, local: Vector) -> Vector:
        return along(self.row(joint, 3), self.direction(joint, local), 1.0)

    def local_direction(self, joint: Index, v: Vector) -> Vector:
        """The inverse of `direction`. Zero for a joint that is scaled to nothing."""
        x, y, z = self.row(joint, 0), self.row(joint, 1), self.row(joint, 2)
        square = cross(y, z)
        volume = dot(x, square)
        if volume == 0:
            return xyz(0.0, 0.0, 0.0)
        return xyz(
            dot(v, square) / volume, dot(v, cross(z, x)) / volume, dot(v, cross(x, y)) / volume
        )

    def local_point(self, joint: Index, point: Vector) -> Vector:
        return self.local_direction(joint, along(point, self.row(joint, 3), -1.0))

    def scale(self, joint: Index) -> float:
        """Metres for each of a joint's own units."""
        x, y, z = self.row(joint, 0), self.row(joint, 1), self.row(joint, 2)
        return sqrt((dot(x, x) + dot(y, y) + dot(z, z)) / 3) + 1e-30

    def shift(self, joints: list[Index], move: Vector) -> None:
        for joint in joints:
            self.set_row(joint, 3, along(self.row(joint, 3), move, 1.0))

    def turn(self, joints: list[Index], pivot: Vector, turn: Quaternion) -> None:
        self.carry(joints, pivot, turn, pivot)

    def carry(self, joints: list[Index], start: Vector, turn: Quaternion, end: Vector) -> None:
        """Turn some joints about the point `start`, and take that point to `end`."""
        for joint in joints:
            for axis in range(3):
                self.set_row(joint, axis, turn.of(self.row(joint, axis)))
            arm = along(self.row(joint, 3), start, -1.0)
            self.set_row(joint, 3, along(end, turn.of(arm), 1.0))
