"""Flat convex polygons in world space: the faces of a level, and the facets of a moving shape."""

from __future__ import annotations

from followrig.base.vectors import Vector, along, cross, dot, height_over, unit, xyz
from followrig.collision.narrow_phase.space import Box, box_of
from followrig.collision.tolerances import LEAN

SHEER = -1.0
"""The rise of a side beyond which there is nothing, or a face that folds back underneath."""


class Edge:
    """What the faces that share both ends of a side have in common."""

    __slots__ = ("last_visit", "wings")

    def __init__(self) -> None:
        self.wings: tuple[Vector, ...] = ()
        """For each of those faces, the unit vector that points from the edge into the face."""
        self.last_visit: object = None
        """The last search that looked at it, so that no search does so twice."""


class Side:
    """One side of a face. Points of the face have `dot(point, inward) >= offset`."""

    __slots__ = ("back_rise", "edge", "end", "inward", "normal", "offset", "rise", "start", "twin")

    def __init__(self, start: Vector, end: Vector, normal: Vector) -> None:
        self.start, self.end, self.normal = start, end, normal
        self.inward = unit(cross(normal, along(end, start, -1.0)), 0.0)
        self.offset = dot(start, self.inward)
        self.edge: Edge | None = None
        self.twin: Side | None = None
        """An earlier face's side that has the same ends."""
        self.rise = self.back_rise = SHEER
        """The sine of the angle at which the mesh goes on beyond it, seen from the face's front and
        from its back. That is 0 at a flat seam, above 0 in a hollow, and below 0 on a ridge."""

    def adjoin(self, other: Side) -> None:
        """Take note of another face's side that has the same ends."""
        height, leads_on = dot(other.inward, self.normal), dot(other.inward, self.inward) < 0
        if leads_on or height > LEAN:
            self.rise = max(self.rise, height)
        if leads_on or height < -LEAN:
            self.back_rise = max(self.back_rise, -height)


class Solid:
    """What the faces of one convex solid share."""

    __slots__ = ("rounding",)

    def __init__(self, rounding: float) -> None:
        self.rounding = rounding
        """The radius of a box's edges. Bullet's queries see that, and so does all but a box."""


class Face(Box):
    """`corners` run anticlockwise about the unit `normal`. As a box, it is its own bounds."""

    __slots__ = ("back", "corners", "margin", "normal", "origin", "sides", "solid")

    def __init__(self, corners: list[Vector], normal: Vector) -> None:
        # Python's collector stops looking at tuples of plain things, but never at lists.
        self.corners, self.normal = tuple(corners), normal
        self.back = xyz(-normal.x, -normal.y, -normal.z)
        self.become(box_of(corners))
        sides: list[Side] = []
        origin, previous = xyz(0.0, 0.0, 0.0), corners[-1]
        for corner in corners:
            sides.append(Side(previous, corner, normal))
            origin, previous = along(origin, corner, 1 / len(corners)), corner
        self.origin, self.sides = origin, tuple(sides)
        self.margin = 0.0
        """Metres by which the surface stands out from the polygon, as Bullet's margin does."""
        self.solid: Solid | None = None
        """A face with None has no inside or outside."""

    def normal_toward(self, point: Vector) -> Vector:
        return self.normal if height_over(point, self.origin, self.normal) >= 0 else self.back

    def inset(self, point: Vector) -> float:
        """How far a point is within the nearest side, seen along the normal. Below 0 is outside."""
        x, y, z, least = point.x, point.y, point.z, 1e300
        for side in self.sides:
            inward = side.inward
            depth = x * inward.x + y * inward.y + z * inward.z - side.offset
            if depth < least:
                least = depth
        return least

    def touches(self, point: Vector, slack: float) -> bool:
        # The box is needed as well as the sides, which meet far beyond the tip of a sliver.
        return (
            self.holds(point, slack)
            and abs(height_over(point, self.origin, self.normal)) <= slack
            and self.inset(point) >= -slack
        )


class Span:
    """A stretch of the segment from `start` to `end`, as shares of its length."""

    __slots__ = ("end", "first", "first_side", "last", "last_side", "start")

    def __init__(self) -> None:
        self.start = self.end = xyz(0.0, 0.0, 0.0)
        self.first, self.last = 0.0, 1.0
        self.first_side: Side | None = None
        self.last_side: Side | None = None
        """The sides of a face that cut it off. None where it reaches the segment's own end."""

    def point(self, share: float) -> Vector:
        a, b = self.start, self.end
        return xyz(a.x + (b.x - a.x) * share, a.y + (b.y - a.y) * share, a.z + (b.z - a.z) * share)

    def clip_to_face(self, start: Vector, end: Vector, face: Face) -> bool:
        """Become the part of a segment that is over a face. Returns whether there is any."""
        self.start, self.end, self.first, self.last = start, end, 0.0, 1.0
        self.first_side = self.last_side = None
        for side in face.sides:
            from_depth = dot(start, side.inward) - side.offset
            to_depth = dot(end, side.inward) - side.offset
            if from_depth < 0 and to_depth < 0:
                return False
            if from_depth < 0 or to_depth < 0:
                share = from_depth / (from_depth - to_depth)
                if from_depth < 0 and share > self.first:
                    self.first, self.first_side = share, side
                elif to_depth < 0 and share < self.last:
                    self.last, self.last_side = share, side
        return self.first <= self.last

    def clip_to_box(self, start: Vector, end: Vector, box: Box) -> bool:
        """Become the part of a segment that is in a box. Returns whether there is any."""
        self.start, self.end, self.first, self.last = start, end, 0.0, 1.0
        return (
            self._clip_to_slab(start.x, end.x, box.low_x, box.high_x)
            and self._clip_to_slab(start.y, end.y, box.low_y, box.high_y)
            and self._clip_to_slab(start.z, end.z, box.low_z, box.high_z)
        )

    def _clip_to_slab(self, start: float, end: float, low: float, high: float) -> bool:
        if start == end:
            return low <= start <= high
        enters, leaves = (low - start) / (end - start), (high - start) / (end - start)
        if enters > leaves:
            enters, leaves = leaves, enters
        if enters > self.first:
            self.first = enters
        if leaves < self.last:
            self.last = leaves
        return self.first <= self.last


def polygon_normal(corners: list[Vector]) -> Vector:
    """The unit normal about which corners run anticlockwise, or zero if they enclose nothing."""
    total, first, previous = xyz(0.0, 0.0, 0.0), corners[0], corners[-1]
    for corner in corners:
        total = along(total, cross(along(previous, first, -1.0), along(corner, first, -1.0)), 1.0)
        previous = corner
    return unit(total, 1e-12)


def nearest_share(point: Vector, start: Vector, end: Vector) -> float:
    """How far along a segment its nearest point to `point` is, from 0 to 1."""
    run = along(end, start, -1.0)
    return min(max(height_over(point, start, run) / (dot(run, run) + 1e-300), 0.0), 1.0)
