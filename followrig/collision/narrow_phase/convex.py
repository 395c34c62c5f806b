"""The convex shapes of a moving body. Each is a *core*, grown all round by a radius.

A ball's core is a point, a capsule's is a segment, and a box is all core.
"""

from __future__ import annotations

from math import cos, pi, sin

from followrig.base.poses import Pose
from followrig.base.vectors import (
    Vector,
    across,
    along,
    cross,
    distance,
    dot,
    norm,
    perpendicular,
    unit,
    xyz,
)
from followrig.collision.narrow_phase.face import Face
from followrig.collision.narrow_phase.space import Box, box_about, box_of
from followrig.collision.tolerances import FLAT

CAP_CORNERS = 12
"""Of the polygon that stands for a cylinder's end where it lies across an edge."""


class Convex:
    """A core that is the hull of some points, which are given in the body's frame.

    `facets` are its faces in that frame, and there are none for a point or a segment. The methods
    answer in world space, for the pose that was last given to `place`.
    """

    def __init__(self, points: list[Vector], facets: list[Face], radius: float) -> None:
        self.radius = radius
        self.is_box = False
        self._local_points = points
        self._facets_at: list[list[Face]] = [[] for _ in points]
        places = {id(point): place for place, point in enumerate(points)}
        for facet in facets:
            for corner in facet.corners:
                self._facets_at[places[id(corner)]].append(facet)
        centre = xyz(0.0, 0.0, 0.0)
        for point in points:
            centre = along(centre, point, 1 / len(points))
        self.local_centre = self.centre = centre
        self.local_box: Box = box_of(points)
        self.extent = max([distance(point, centre) for point in points])
        """The radius of a ball about `centre` that holds the core."""
        self.arm = max([norm(point) for point in points])
        """How far from the body's origin the core reaches."""
        self.points = points
        self.box: Box = self.local_box
        """The bounds of the core."""
        self._pose = Pose(xyz(1.0, 0.0, 0.0), xyz(0.0, 1.0, 0.0), xyz(0.0, 0.0, 1.0), centre)
        self._placed_facets: dict[Face, Face] = {}

    def place(self, pose: Pose) -> None:
        self._pose, self._placed_facets = pose, {}
        self.centre = pose.point(self.local_centre)
        self.points = [pose.point(point) for point in self._local_points]
        self.box = box_of(self.points)

    def corners(self, normal: Vector) -> list[Vector]:
        """The points with which the core could rest on a plane that has this normal."""
        return self.points

    def support(self, direction: Vector) -> Vector:
        """The point of the core that lies farthest along a direction."""
        return self.points[self._farthest(direction)]

    def facet(self, direction: Vector) -> Face | None:
        """The flat side that faces most along a direction, at the farthest point."""
        local, nearest = self._pose.local_direction(direction), -2.0
        best: Face | None = None
        facets: list[Face] = self._facets_at[self._farthest(direction)]
        for facet in facets:
            if dot(facet.normal, local) > nearest:
                best, nearest = facet, dot(facet.normal, local)
        if best is None:
            return None
        placed: Face | None = self._placed_facets.get(best)
        if placed is None:
            corners = [self._pose.point(corner) for corner in best.corners]
            placed = self._placed_facets[best] = Face(corners, self._pose.direction(best.normal))
        return placed

    def spine(self, direction: Vector) -> list[Vector]:
        """The ends of the straight line that faces along a direction, if it has no facet there."""
        return self.points

    def _farthest(self, direction: Vector) -> int:
        x, y, z = direction.x, direction.y, direction.z
        best, farthest = 0, -1e300
        for place in range(len(self.points)):
            point: Vector = self.points[place]
            reach = point.x * x + point.y * y + point.z * z
            if reach > farthest:
                best, farthest = place, reach
        return best


class Frustum(Convex):
    """A core that joins two discs: a cylinder, or a cone if the second has no radius."""

    def __init__(
        self, base: Vector, top: Vector, base_radius: float, top_radius: float, radius: float
    ) -> None:
        Convex.__init__(self, [base, top], [], radius)
        self._base_radius, self._top_radius = base_radius, top_radius
        self._local_axis = self._axis = unit(along(top, base, -1.0), 0.0)
        self._local_spoke = self._spoke = perpendicular(self._axis)
        self.local_box = self._bounds(base, top)
        self.extent = norm(xyz(self.extent, base_radius, 0.0))
        self.arm = norm(self.local_centre) + self.extent

    def place(self, pose: Pose) -> None:
        Convex.place(self, pose)
        self._axis = pose.direction(self._local_axis)
        self._spoke = pose.direction(self._local_spoke)
        self.box = self._bounds(self.points[0], self.points[1])

    def corners(self, normal: Vector) -> list[Vector]:
        """The lowest point of each rim, and a square on the end that it may stand on."""
        upright = dot(self._axis, normal)
        if abs(upright) < 0.7:
            return self.spine(-normal)
        end, size = self._end(upright < 0), self._top_radius if upright < 0 else self._base_radius
        # When it stands flat, rounding alone would choose the lowest point.
        tilted = norm(across(normal, self._axis)) * size > FLAT
        corners: list[Vector] = self.spine(-normal) if tilted or not size else []
        if size:
            for spoke in (self._spoke, cross(self._axis, self._spoke)):
                corners += [along(end, spoke, size), along(end, spoke, -size)]
        return corners

    def support(self, direction: Vector) -> Vector:
        outward = unit(across(direction, self._axis), 1e-12)
        base = along(self.points[0], outward, self._base_radius)
        top = along(self.points[1], outward, self._top_radius)
        return top if dot(top, direction) > dot(base, direction) else base

    def facet(self, direction: Vector) -> Face | None:
        upright = dot(self._axis, direction)
        size = self._top_radius if upright > 0 else self._base_radius
        if abs(upright) < 0.7 or not size:
            return None
        normal: Vector = self._axis if upright > 0 else -self._axis
        end, other_spoke, corners = self._end(upright > 0), cross(normal, self._spoke), []
        for corner in range(CAP_CORNERS):
            angle: float = 2 * pi * corner / CAP_CORNERS
            rim = along(end, self._spoke, size * cos(angle))
            corners.append(along(rim, other_spoke, size * sin(angle)))
        return Face(corners, normal)

    def spine(self, direction: Vector) -> list[Vector]:
        outward = unit(across(direction, self._axis), 1e-12)
        return [
            along(self.points[0], outward, self._base_radius),
            along(self.points[1], outward, self._top_radius),
        ]

    def _end(self, top: bool) -> Vector:
        return self.points[1] if top else self.points[0]

    def _bounds(self, base: Vector, top: Vector) -> Box:
        # Along each of the world's axes, a disc reaches its radius times the sine of its tilt.
        a = self._axis
        x, y, z = norm(xyz(a.y, a.z, 0.0)), norm(xyz(a.x, a.z, 0.0)), norm(xyz(a.x, a.y, 0.0))
        wide, narrow = self._base_radius, self._top_radius
        box = box_about(base, x * wide, y * wide, z * wide)
        box.add_box(box_about(top, x * narrow, y * narrow, z * narrow))
        return box
