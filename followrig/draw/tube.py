"""A lit tube along a line of points, reshaped in place."""

import math
from itertools import pairwise, repeat

import numpy as np
from panda3d.core import (
    BoundingSphere,
    Geom,
    GeomLines,
    GeomNode,
    GeomTriangles,
    GeomVertexData,
    GeomVertexFormat,
    LPoint3f,
)

from followrig.base.compiled import COMPILED
from followrig.base.spatial import Array
from followrig.base.vectors import ZERO, across, as_vector, cross, perpendicular, unit
from followrig.bullet.coordinates import game_axes

SIDES = 6
_ANGLES = np.arange(SIDES) * math.tau / SIDES
_RING = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1)


class Tube:
    """A line runs along it too, so that it is a pixel wide from any distance."""

    def __init__(self, name: str) -> None:
        self.node = GeomNode(name)
        self.node.set_final(True)
        self._rings, self._ring = 0, _RING * (1, game_axes().handedness)
        self._data = GeomVertexData(name, GeomVertexFormat.get_v3n3(), Geom.UH_dynamic)

    def shape(self, points: Array, radius: float) -> None:
        """Lay it along two or more points, (n, 3), with both ends closed."""
        rows = vertices(points, self._ring, radius).astype(np.float32)
        self._data.modify_array(0).modify_handle().copy_data_from(rows)
        if len(rows) != self._rings:
            self._build(len(rows))
        corners = points.tolist()
        middle = corners[len(corners) // 2]
        reach = max(map(math.dist, corners, repeat(middle))) + radius
        bounds = BoundingSphere(LPoint3f(*middle), reach)
        for geom in map(self.node.modify_geom, (0, 1)):
            geom.set_vertex_data(self._data)
            geom.set_bounds(bounds)

    def clear(self) -> None:
        self.node.remove_all_geoms()
        self._rings = 0

    def _build(self, rings: int) -> None:
        here = np.arange((rings - 1) * SIDES)
        beside = here - here % SIDES + (here + 1) % SIDES
        faces = [here, beside, beside + SIDES, here, beside + SIDES, here + SIDES]
        seam = [here[::SIDES], here[::SIDES] + SIDES]
        self.node.remove_all_geoms()
        for kind, corners in ((GeomTriangles, faces), (GeomLines, seam)):
            primitive, geom = kind(Geom.UH_static), Geom(self._data)
            primitive.set_index_type(Geom.NT_uint32)
            indices = np.stack(corners, 1).astype(np.uint32)
            primitive.modify_vertices().modify_handle().copy_data_from(indices)
            geom.add_primitive(primitive)
            self.node.add_geom(geom)
        self._rings = rings


def vertices(points: Array, ring: Array, radius: float) -> Array:
    """(n + 2, sides, 6) places and normals. `ring` has each side's cosine and sine."""
    corners = list(map(as_vector, points.tolist()))
    steps = [ZERO, *(unit(end - start, 0.0) for start, end in pairwise(corners)), ZERO]
    ways = [unit(before + after, 0.0) for before, after in pairwise(steps)]
    side, frames = perpendicular(ways[0]), []
    for way in ways:  # One side is carried along the line, so that the tube does not twist.
        side = unit(across(side, way))
        side = side if side.any() else perpendicular(way)
        frames.append([[*side], [*cross(way, side)]])
    normals = ring @ np.array(frames)
    rows = np.empty((len(points) + 2, len(ring), 6))
    rows[1:-1, :, :3], rows[1:-1, :, 3:] = points[:, None] + normals * radius, normals
    for end, cap in ((0, -ways[0]), (-1, ways[-1])):
        rows[end] = [*corners[end] + cap * (radius / 2), *cap]
    return rows


if COMPILED:
    from followrig.draw._tube import vertices
