"""One collider in world space, as it moves through a step."""

from __future__ import annotations

from math import sqrt

from followrig.base.indices import Index
from followrig.base.vectors import ZERO, Vector, along, cross, dot, scaled, unit
from followrig.skeleton.joint_array import JointArray

OUTSIDE, INSIDE, PLANE = 1, -1, 0
"""The shapes: a capsule that bones keep out of, one that they keep in, and a plane."""


class Obstacle:
    """A sphere is a capsule of no length. A plane has its normal for a `line`."""

    __slots__ = (
        "_ends",
        "_frame",
        "_line_move",
        "_local",
        "_local_radius",
        "_move",
        "aloof",
        "fitted",
        "line",
        "radius",
        "shape",
        "start",
    )

    def __init__(
        self, frame: Index, shape: Index, start: Vector, end: Vector, radius: float, fitted: object
    ) -> None:
        self._frame, self.shape, self.fitted = frame, shape, bool(fitted)
        """Whether it stands for the character's own body, and was not added by the game."""
        self._local, self._local_radius = (start, end if shape == PLANE else end - start), radius
        self.start = self.line = self._move = self._line_move = ZERO
        self._ends, self.radius = (ZERO, ZERO), 0.0
        self.aloof = False
        """Whether no chain of its group can reach it in this step."""

    def lay(self, point: Vector, normal: Vector) -> None:
        """Be this plane."""
        self.start, self.line = point, normal

    def place(self, before: JointArray, after: JointArray) -> None:
        """Go to the end of a step."""
        frame, (start, line) = self._frame, self._local
        self.start = after.point(frame, start)
        if self.shape == PLANE:  # Under uneven scale, a normal goes by the axes' cross products.
            x, y, z = after.row(frame, 0), after.row(frame, 1), after.row(frame, 2)
            normal = along(along(cross(y, z) * line.x, cross(z, x), line.y), cross(x, y), line.z)
            self.line = unit(scaled(normal, dot(x, cross(y, z))), 0.0)
            return
        self.line, self.radius = (
            after.direction(frame, line),
            self._local_radius * after.scale(frame),
        )
        self._ends = self.start, self.line
        if before.scale(frame) < 1e-20:  # It is new, and comes from nowhere.
            before = after
        self._move = along(self.start, before.point(frame, start), -1.0)
        self._line_move = along(self.line, before.direction(frame, line), -1.0)

    def rewind(self, share: float) -> None:
        """Go to where it was, a share of the step before the end."""
        if self.shape != PLANE:
            self.start = along(self._ends[0], self._move, -share)
            self.line = along(self._ends[1], self._line_move, -share)

    def closing(self, move: Vector) -> float:
        """Metres that it goes in the step, as seen from a point that makes this move."""
        own, line = self._move, self._line_move
        x, y, z = own.x - move.x, own.y - move.y, own.z - move.z
        start = x * x + y * y + z * z
        x, y, z = x + line.x, y + line.y, z + line.z
        end = x * x + y * y + z * z
        return sqrt(start if start > end else end)

    def core(self, point: Vector) -> Vector:
        """The point of a capsule's axis that is nearest to a point."""
        ahead = dot(along(point, self.start, -1.0), self.line) / (dot(self.line, self.line) + 1e-30)
        return along(self.start, self.line, min(max(ahead, 0.0), 1.0))

    def gap(self, point: Vector) -> float:
        """How far a point is on the right side."""
        start, a, b, c = self.start, self.line.x, self.line.y, self.line.z
        x, y, z = point.x - start.x, point.y - start.y, point.z - start.z
        ahead = x * a + y * b + z * c
        if self.shape == PLANE:
            return ahead
        if ahead > 0:
            size = a * a + b * b + c * c
            share = ahead / size if ahead < size else 1.0
            x, y, z = x - a * share, y - b * share, z - c * share
        return (sqrt(x * x + y * y + z * z) - self.radius) * self.shape

    def normal(self, point: Vector) -> Vector:
        """The way from a point to the right side."""
        if self.shape == PLANE:
            return self.line
        return scaled(unit(along(point, self.core(point), -1.0), 0.0), self.shape)

    def nearest_along(self, head: Vector, bone: Vector) -> float:
        """The share of the way along a bone at which it is nearest to a capsule's axis."""
        line, offset = self.line, along(self.start, head, -1.0)
        size, both, own = dot(bone, bone) + 1e-30, dot(bone, line), dot(line, line)
        skew = size * own - both * both
        share = 0.5
        if skew > 1e-9 * size * own:
            share = min(max((dot(offset, bone) * own - dot(offset, line) * both) / skew, 0.0), 1.0)
        core = self.core(along(head, bone, share))
        return min(max(dot(along(core, head, -1.0), bone) / size, 0.0), 1.0)
