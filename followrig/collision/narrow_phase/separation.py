"""The gap between the core of a convex shape and a segment, by the GJK algorithm.

GJK looks for the point nearest to the origin among all differences between a point of the one and
a point of the other. It keeps a *simplex* of up to three such differences, and improves on it.
"""

from __future__ import annotations

from followrig.base.vectors import Vector, along, cross, dot, height_over, norm, unit, xyz
from followrig.collision.narrow_phase.convex import Convex
from followrig.collision.tolerances import SLOP

MAX_ITERATIONS = 32
PRECISION = 1e-7
"""GJK stops when it can shorten the distance by no more than this share."""

APART = 1e-6
"""Metres. Nearer than this, the direction between two points is mostly rounding."""

MAX_RETREATS = 4


class _Vertex:
    """A point of the core, less one end of the segment."""

    __slots__ = ("difference", "on_core", "share", "weight")

    def __init__(self, on_core: Vector, on_segment: Vector, share: float) -> None:
        self.on_core, self.share, self.weight = on_core, share, 1.0
        self.difference = along(on_core, on_segment, -1.0)


class Separation:
    """Call `measure`, and then read the attributes."""

    __slots__ = ("gap", "normal", "on_core", "share")

    def __init__(self) -> None:
        self.gap = 0.0
        """Metres. Below 0, how deep the segment is in the core."""
        self.normal = xyz(0.0, 0.0, 1.0)
        """Unit, from the segment toward the core."""
        self.on_core = xyz(0.0, 0.0, 0.0)
        self.share = 0.0
        """Where the nearest point lies on the segment, from 0 at its start to 1 at its end."""

    def measure(self, shape: Convex, start: Vector, end: Vector, guesses: list[Vector]) -> None:
        """`guesses` are unit directions in which the shape might come free, if the two overlap."""
        if self._find_nearest(shape, start, end):
            return
        # GJK cannot measure an overlap. So the segment is drawn back along the best direction known
        # until it is just clear, and the direction between the two there is a better one.
        self.gap = -1e300
        for guess in guesses:
            self._try_axis(shape, start, end, guess)
            facet = shape.facet(-guess)
            if facet is not None:
                self._try_axis(shape, start, end, facet.back)
        for _ in range(MAX_RETREATS):
            normal, gap = self.normal, self.gap
            retreat = gap - SLOP
            self._find_nearest(shape, along(start, normal, retreat), along(end, normal, retreat))
            self.gap = _gap_along(shape, start, end, self.normal)
            if self.gap < gap + APART:
                break

    def _try_axis(self, shape: Convex, start: Vector, end: Vector, axis: Vector) -> None:
        # The shortest way out is square to the segment, unless it leads past one of its ends.
        run = unit(along(end, start, -1.0), 0.0)
        normal: Vector
        for normal in (axis, unit(along(axis, run, -dot(axis, run)), APART)):
            gap = _gap_along(shape, start, end, normal)
            if gap > self.gap and dot(normal, normal) > 0.5:
                self.gap, self.normal = gap, normal

    def _find_nearest(self, shape: Convex, start: Vector, end: Vector) -> bool:
        """Returns False, and changes nothing, if the two overlap."""
        nearest = along(shape.centre, start, -1.0)
        simplex: list[_Vertex] = []
        for _ in range(MAX_ITERATIONS):
            on_core = shape.support(xyz(-nearest.x, -nearest.y, -nearest.z))
            if height_over(end, start, nearest) > 0:
                added = _Vertex(on_core, end, 1.0)
            else:
                added = _Vertex(on_core, start, 0.0)
            squared = dot(nearest, nearest)
            if simplex and squared - dot(nearest, added.difference) <= PRECISION * squared:
                break
            if len(simplex) == 3 and _holds_origin(simplex, added):
                return False
            simplex = _nearest_simplex(simplex, added)
            nearest = _weighted(simplex)
            if norm(nearest) < APART:
                return False
        self.gap, self.normal = norm(nearest), unit(nearest, 0.0)
        self.on_core, self.share = xyz(0.0, 0.0, 0.0), 0.0
        for vertex in simplex:
            self.on_core = along(self.on_core, vertex.on_core, vertex.weight)
            self.share += vertex.share * vertex.weight
        return True


def _gap_along(shape: Convex, start: Vector, end: Vector, normal: Vector) -> float:
    lowest = shape.support(xyz(-normal.x, -normal.y, -normal.z))
    return dot(lowest, normal) - max(dot(start, normal), dot(end, normal))


def _weighted(simplex: list[_Vertex]) -> Vector:
    total = xyz(0.0, 0.0, 0.0)
    for vertex in simplex:
        total = along(total, vertex.difference, vertex.weight)
    return total


def _holds_origin(triangle: list[_Vertex], apex: _Vertex) -> bool:
    """Whether a tetrahedron does. The origin is known to be on the apex's side of the triangle."""
    a, b, c = triangle[0].difference, triangle[1].difference, triangle[2].difference
    d = apex.difference
    # The origin cuts it into four, whose signed volumes agree if it is inside.
    base = -dot(cross(a, b), c)
    return (
        base * dot(cross(a, b), d) > 0
        and base * dot(cross(b, c), d) > 0
        and base * dot(cross(c, a), d) > 0
    )


def _nearest_simplex(simplex: list[_Vertex], added: _Vertex) -> list[_Vertex]:
    """The new vertex, with those of the old that span the point nearest to the origin.

    That point is `added + s * u + t * v`, where u and v lead to old vertices. Sets their weights.
    """
    start, count = added.difference, len(simplex)
    least, best_s, best_t, best_first, best_second = dot(start, start), 0.0, 0.0, 0, 0
    for first in range(count):
        u = along(simplex[first].difference, start, -1.0)
        uu, toward_u = dot(u, u), -dot(start, u)
        s = min(toward_u / uu, 1.0) if toward_u > 0 else 0.0
        point = along(start, u, s)
        if dot(point, point) < least:
            least, best_s, best_t, best_first = dot(point, point), s, 0.0, first
        for second in range(first):
            v = along(simplex[second].difference, start, -1.0)
            uv, vv, toward_v = dot(u, v), dot(v, v), -dot(start, v)
            determinant = uu * vv - uv * uv
            if determinant <= 1e-14 * uu * vv:
                continue
            s = (toward_u * vv - toward_v * uv) / determinant
            t = (toward_v * uu - toward_u * uv) / determinant
            point = along(along(start, u, s), v, t)
            if s > 0 and t > 0 and s + t <= 1 and dot(point, point) < least:
                least, best_s, best_t = dot(point, point), s, t
                best_first, best_second = first, second
    added.weight = 1 - best_s - best_t
    kept: list[_Vertex] = [added]
    if best_s:
        simplex[best_first].weight = best_s
        kept.append(simplex[best_first])
    if best_t:
        simplex[best_second].weight = best_t
        kept.append(simplex[best_second])
    return kept
