"""Single rigid poses, in double precision."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from followrig.base import spatial
from followrig.base.turns import onto_axes, rotation_between, turn_by
from followrig.base.vectors import Vector, along, cross, dot, unit, xyz


class Pose:
    """A rigid frame: three unit axes and an origin."""

    __slots__ = ("origin", "x", "y", "z")

    def __init__(self, x: Vector, y: Vector, z: Vector, origin: Vector) -> None:
        self.x, self.y, self.z, self.origin = x, y, z, origin

    def direction(self, local: Vector) -> Vector:
        x, y, z = self.x, self.y, self.z
        a, b, c = local.x, local.y, local.z
        return xyz(
            x.x * a + y.x * b + z.x * c, x.y * a + y.y * b + z.y * c, x.z * a + y.z * b + z.z * c
        )

    def point(self, local: Vector) -> Vector:
        x, y, z, origin = self.x, self.y, self.z, self.origin
        a, b, c = local.x, local.y, local.z
        return xyz(
            origin.x + x.x * a + y.x * b + z.x * c,
            origin.y + x.y * a + y.y * b + z.y * c,
            origin.z + x.z * a + y.z * b + z.z * c,
        )

    def local_direction(self, direction: Vector) -> Vector:
        return xyz(dot(direction, self.x), dot(direction, self.y), dot(direction, self.z))

    def local_point(self, point: Vector) -> Vector:
        x, y, z, origin = self.x, self.y, self.z, self.origin
        a, b, c = point.x - origin.x, point.y - origin.y, point.z - origin.z
        return xyz(
            x.x * a + x.y * b + x.z * c, y.x * a + y.y * b + y.z * c, z.x * a + z.y * b + z.z * c
        )

    def inverse(self) -> Pose:
        x, y, z = self.x, self.y, self.z
        origin = self.local_point(xyz(0.0, 0.0, 0.0))
        return frame(xyz(x.x, y.x, z.x), xyz(x.y, y.y, z.y), xyz(x.z, y.z, z.z), origin)

    def then(self, parent: Pose) -> Pose:
        """This pose, which is in a parent's frame, in the frame that holds the parent."""
        x, y, z = parent.direction(self.x), parent.direction(self.y), parent.direction(self.z)
        return frame(x, y, z, parent.point(self.origin))

    def within(self, parent: Pose) -> Pose:
        """The inverse of `then`."""
        x, y = parent.local_direction(self.x), parent.local_direction(self.y)
        return frame(x, y, parent.local_direction(self.z), parent.local_point(self.origin))

    def moved(self, move: Vector, rotation: Vector) -> Pose:
        """Turned about its origin by a rotation vector, and shifted."""
        turn, origin = turn_by(rotation), along(self.origin, move, 1.0)
        return frame(turn.of(self.x), turn.of(self.y), turn.of(self.z), origin)

    def rotation_to(self, end: Pose) -> Vector:
        """The rotation vector that takes its axes to another's, by the short arc."""
        return rotation_between(onto_axes(self.x, self.y, self.z), onto_axes(end.x, end.y, end.z))

    def rows(self) -> tuple[Vector, Vector, Vector, Vector]:
        return self.x, self.y, self.z, self.origin


def frame(x: Vector, y: Vector, z: Vector, origin: Vector) -> Pose:
    """The same as `Pose(x, y, z, origin)`. Compiled code calls this directly."""
    pose: Pose = Pose.__new__(Pose)
    pose.x, pose.y, pose.z, pose.origin = x, y, z, origin
    return pose


def pose_of(state: Any) -> Pose:
    """Of one of Panda3D's `TransformState`s, leaving out its scale."""
    place, rotation = state.get_pos(), state.get_quat()
    w: float = rotation[0]
    i: float = rotation[1]
    j: float = rotation[2]
    k: float = rotation[3]
    s = 2 / (w * w + i * i + j * j + k * k)
    return frame(
        xyz(1 - s * (j * j + k * k), s * (i * j + k * w), s * (i * k - j * w)),
        xyz(s * (i * j - k * w), 1 - s * (i * i + k * k), s * (j * k + i * w)),
        xyz(s * (i * k + j * w), s * (j * k - i * w), 1 - s * (i * i + j * j)),
        xyz(place[0], place[1], place[2]),
    )


def rigid_frame(rows: spatial.Array) -> Pose:
    """A finite matrix's (4, 3) rows, without scale, shear or mirroring: see `spatial.rigid`."""
    x, y, z, origin = vectors_of(rows)
    x, y, z = unit(x, 0.0), unit(y, 0.0), unit(z, 0.0)
    if dot(x, cross(y, z)) < 1 - 1e-8:
        x, y, z, origin = vectors_of(spatial.rigid(rows[..., None])[..., 0])
    return frame(x, y, z, origin)


def vectors_of(rows: spatial.Array) -> list[Vector]:
    """From an (n, 3) array."""
    return [xyz(x, y, z) for x, y, z in rows.tolist()]


def rows_of(vectors: Iterable[Vector]) -> spatial.Array:
    """The inverse of `vectors_of`."""
    numbers: list[float] = []
    v: Vector
    for v in vectors:
        numbers += (v.x, v.y, v.z)
    return np.array(numbers).reshape(-1, 3)
