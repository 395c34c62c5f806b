"""Single rigid poses, in double precision."""

from __future__ import annotations

from typing import Any

from followrig.base.vectors import Vector, dot, xyz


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
