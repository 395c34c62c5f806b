"""An array of joints' poses, read and changed one joint at a time, as plain numbers.

What runs for every bone in every step is spelled out by axis: without a compiler, making a
`Vector` costs as much as twenty multiplications.
"""

from __future__ import annotations

from math import sqrt
from typing import Any, cast

from followrig.base.indices import Index
from followrig.base.turns import Quaternion
from followrig.base.vectors import Vector, along, cross, dot, xyz


class JointArray:
    """A view of (4, 3, joints) poses in world space. Changes are made in the array itself."""

    __slots__ = ("values",)

    def __init__(self, poses: Any) -> None:
        self.values = cast(Any, memoryview(poses))

    def row(self, joint: Index, row: Index) -> Vector:
        """One of a joint's three axes, or with 3 its place."""
        return xyz(
            self.values[row, 0, joint], self.values[row, 1, joint], self.values[row, 2, joint]
        )

    def set_row(self, joint: Index, row: Index, v: Vector) -> None:
        self.values[row, 0, joint] = v.x
        self.values[row, 1, joint] = v.y
        self.values[row, 2, joint] = v.z

    def place(self, joint: Index) -> Vector:
        return xyz(self.values[3, 0, joint], self.values[3, 1, joint], self.values[3, 2, joint])

    def direction(self, joint: Index, local: Vector) -> Vector:
        """A vector in a joint's frame, in world space."""
        m, x, y, z = self.values, local.x, local.y, local.z
        return xyz(
            m[0, 0, joint] * x + m[1, 0, joint] * y + m[2, 0, joint] * z,
            m[0, 1, joint] * x + m[1, 1, joint] * y + m[2, 1, joint] * z,
            m[0, 2, joint] * x + m[1, 2, joint] * y + m[2, 2, joint] * z,
        )

    def point(self, joint: Index, local: Vector) -> Vector:
        m, x, y, z = self.values, local.x, local.y, local.z
        return xyz(
            m[3, 0, joint] + (m[0, 0, joint] * x + m[1, 0, joint] * y + m[2, 0, joint] * z),
            m[3, 1, joint] + (m[0, 1, joint] * x + m[1, 1, joint] * y + m[2, 1, joint] * z),
            m[3, 2, joint] + (m[0, 2, joint] * x + m[1, 2, joint] * y + m[2, 2, joint] * z),
        )

    def change(self, before: JointArray, joint: Index, row: Index) -> float:
        """How far one of a joint's rows is from what it was."""
        x = self.values[row, 0, joint] - before.values[row, 0, joint]
        y = self.values[row, 1, joint] - before.values[row, 1, joint]
        z = self.values[row, 2, joint] - before.values[row, 2, joint]
        return sqrt(x * x + y * y + z * z)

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
        m, total = self.values, 0.0
        for row in range(3):
            x, y, z = m[row, 0, joint], m[row, 1, joint], m[row, 2, joint]
            total += x * x + y * y + z * z
        return sqrt(total / 3) + 1e-30

    def shift(self, joints: list[Index], move: Vector) -> None:
        for joint in joints:
            self.set_row(joint, 3, along(self.row(joint, 3), move, 1.0))

    def turn(self, joints: list[Index], pivot: Vector, turn: Quaternion) -> None:
        self.carry(joints, pivot, turn, pivot)

    def carry(self, joints: list[Index], start: Vector, turn: Quaternion, end: Vector) -> None:
        """Turn some joints about the point `start`, and take that point to `end`."""
        m, w, i, j, k = self.values, turn.w, turn.x, turn.y, turn.z
        for joint in joints:
            for row in range(4):
                x, y, z = m[row, 0, joint], m[row, 1, joint], m[row, 2, joint]
                if row == 3:
                    x, y, z = x - start.x, y - start.y, z - start.z
                a, b, c = 2 * (j * z - k * y), 2 * (k * x - i * z), 2 * (i * y - j * x)
                m[row, 0, joint] = x + w * a + j * c - k * b
                m[row, 1, joint] = y + w * b + k * a - i * c
                m[row, 2, joint] = z + w * c + i * b - j * a
            m[3, 0, joint] += end.x
            m[3, 1, joint] += end.y
            m[3, 2, joint] += end.z
