"""Triangle meshes and heightfields, as branches of a level's tree."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from followrig.base.spatial import Array
from followrig.base.vectors import Vector, height_over
from followrig.collision.level.static_body import Polygon
from followrig.collision.level.tree import Cluster, Node
from followrig.collision.narrow_phase.face import polygon_normal
from followrig.collision.narrow_phase.space import Box, box_of
from followrig.collision.tolerances import FLAT

LEAF = 32
"""Triangles. So few are quicker to take one at a time than to divide with numpy."""

TRUNK = 16_384
"""A patch of more triangles is divided as it loads, since that would be felt in a frame."""

TERRAIN_CELLS = 16
"""Along the side of a piece of heightfield that is made into triangles."""

_ANGLES = (np.arange(16) + 0.3) * math.pi / 8
_COMPASS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1)
"""(n, 2) directions in a plane. None is along an axis, where a rectangle's corners would tie."""


class Triangles:
    """`points` are (n, 3), and `corners` is (m, 3) indices of them."""

    def __init__(self, points: Array, corners: NDArray[np.intp], margin: float) -> None:
        self.points, self.corners, self.margin = points, corners, margin
        a, b, c = (points.T.take(column, 1) for column in corners.T)
        self.lows, self.highs = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)

    def tree(self) -> list[Node]:
        finite = np.flatnonzero(np.isfinite(self.lows + self.highs).all(0))
        return [Patch(self, finite.astype(np.int32))] if len(finite) else []


class Patch(Node):
    """Some of a mesh's triangles."""

    def __init__(self, mesh: Triangles, members: NDArray[np.int32]) -> None:
        low, high = mesh.lows.take(members, 1).min(1), mesh.highs.take(members, 1).max(1)
        super().__init__(_box(low - mesh.margin, high + mesh.margin), False)
        self._mesh, self._members, self._axes = mesh, members, np.argsort(low - high, stable=True)
        if len(members) > TRUNK:
            self.children = self.divide()

    def divide(self) -> list[Node]:
        mesh, members = self._mesh, self._members
        if (outline := self._flat_outline()) is not None:
            return [Polygon(_vectors(outline), mesh.margin, None)]
        for axis in self._axes if len(members) > LEAF else ():
            # The two halves of a rectangle have the same bounds, and so they stay together.
            centres = mesh.lows[axis].take(members) + mesh.highs[axis].take(members)
            below = centres < (centres.min() + centres.max()) / 2
            if below.any():
                return [Patch(mesh, members[below]), Patch(mesh, members[~below])]
        points = _vectors(mesh.points[mesh.corners[members].ravel()])
        starts = range(0, len(points), 3)
        return [Cluster([Polygon(points[at : at + 3], mesh.margin, None) for at in starts])]

    def prune(self) -> None:
        if len(self._members) <= TRUNK:
            self.children = None
        for child in self.children or ():
            child.prune()

    def _flat_outline(self) -> Array | None:
        """The corners of the one convex polygon that its triangles make up, if they do."""
        mesh, members = self._mesh, self._members
        sample = _vectors(mesh.points[mesh.corners[members[[0, len(members) // 2, -1]]].ravel()])
        normal = polygon_normal(sample[:3])
        if any(abs(height_over(point, sample[0], normal)) > 8 * FLAT for point in sample[3:]):
            return None
        return (
            flat_outline(mesh.points.take(mesh.corners.take(members, 0), 0))
            if len(members) > 1
            else None
        )


class Terrain(Node):
    """A rectangle of a heightfield.

    `frame` is (4, 3): the steps from one row to the next, from one column to the next and up a unit
    of height, and the place of the first sample at height 0. With `diamonds`, the diagonals of its
    cells alternate.
    """

    def __init__(
        self, heights: NDArray[np.floating], frame: Array, margin: float, diamonds: bool
    ) -> None:
        self._heights, self._frame, self._margin, self._diamonds = heights, frame, margin, diamonds
        rows, columns = heights.shape
        spans = (0, rows - 1), (0, columns - 1), (heights.min(), heights.max())
        ends = np.array(spans, np.float64)[..., None] * frame[:3, None]
        low, high = frame[3] + ends.min(1).sum(0), frame[3] + ends.max(1).sum(0)
        super().__init__(_box(low - margin, high + margin), False)

    def divide(self) -> list[Node]:
        heights, frame = self._heights, self._frame
        if max(heights.shape) <= TERRAIN_CELLS + 1:
            return self._triangles().tree()
        axis = int(np.argmax(heights.shape))
        middle, shifted = heights.shape[axis] // 4 * 2, frame.copy()  # Even, for the diamonds.
        shifted[3] += frame[axis] * middle
        first = heights[:, : middle + 1] if axis else heights[: middle + 1]
        second = heights[:, middle:] if axis else heights[middle:]
        halves = (first, frame), (second, shifted)
        return [Terrain(*half, self._margin, self._diamonds) for half in halves]

    def _triangles(self) -> Triangles:
        heights, frame = self._heights, self._frame
        samples = np.stack([*np.indices(heights.shape), heights], -1).reshape(-1, 3)
        width = heights.shape[1]
        rows, columns = np.indices(heights.shape)[:, :-1, :-1].reshape(2, -1, 1, 1)
        usual, flipped = (
            [(0, width, 1), (1, width, width + 1)],
            [(0, width, width + 1), (0, width + 1, 1)],
        )
        cuts = np.where(self._diamonds & ((rows + columns) % 2 == 0), flipped, usual)
        corners = (rows * width + columns + cuts).reshape(-1, 3)
        upward = corners if np.linalg.det(frame[:3]) > 0 else corners[:, ::-1]
        return Triangles(samples @ frame[:3] + frame[3], upward, self._margin)


def flat_outline(triangles: Array) -> Array | None:
    """The corners of the flat convex polygon that (n, 3, 3) triangles cover just once, or None."""
    offsets = triangles.T.copy()  # (axis, corner, n), which numpy is quickest with
    offsets -= offsets[:, 0].mean(1)[:, None, None]
    (a, b, c), (d, e, f) = offsets[:, 1] - offsets[:, 0], offsets[:, 2] - offsets[:, 0]
    total, offsets = np.array([b @ f - c @ e, c @ d - a @ f, a @ e - b @ d]), offsets.reshape(3, -1)
    if not (length := math.hypot(*total)) or np.ptp(total @ offsets) > 2 * FLAT * length:
        return None
    across = np.eye(3)[np.abs(total).argmin()]
    across = across - total * (across @ total) / length**2
    flat = np.stack([across, np.cross(total / length, across)]) / math.hypot(*across) @ offsets
    farthest = (int((direction @ flat).argmax()) for direction in _COMPASS)
    corners = _turning([*dict.fromkeys(farthest)], flat.T)
    if len(corners) < 3:
        return None
    fan = [(corners[0], b, c) for b, c in pairwise(corners[1:])]
    # With the area alone, a hole could be made up for by triangles that lie on each other.
    own, whole = _moments(flat.reshape(2, 3, -1)), _moments(flat[:, np.transpose(fan)])
    size = float(np.abs(flat).max())
    slack = FLAT / 2 * min(size, 1) * np.array([1, size**2, size**2])
    outline: Array = triangles.swapaxes(0, 1)[np.divmod(corners, len(triangles))]
    return outline if (np.abs(own - whole) <= slack).all() else None


def _turning(corners: list[int], flat: Array) -> list[int]:
    """Those corners of a convex outline that do not lie on the line between their neighbours."""
    for corner in list(corners):
        at = corners.index(corner)
        ends = corners[at - 1], corners[(at + 1) % len(corners)]
        (x, y), (next_x, next_y) = (flat[list(ends)] - flat[corner]).tolist()
        if abs(x * next_y - y * next_x) <= FLAT / 10 * math.hypot(next_x - x, next_y - y):
            corners.remove(corner)
    return corners


def _moments(triangles: Array) -> Array:
    """The area of (2, 3, n) triangles, and its second moment along each axis."""
    a, b, c = triangles.swapaxes(0, 1)
    u, v = b - a, c - a
    areas = np.abs(u[0] * v[1] - u[1] * v[0]) / 2
    squares = (a * a + b * b + c * c + np.square(a + b + c)) / 12
    return np.array([areas.sum(), *(squares @ areas)])


def _vectors(points: Array) -> list[Vector]:
    return [Vector(x, y, z) for x, y, z in points.tolist()]


def _box(low: Array, high: Array) -> Box:
    return box_of([Vector(*low.tolist()), Vector(*high.tolist())])
