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
    """A tube of triangles. A line runs along it too, so that it is always a pixel wide."""

    def __init__(self, name: str) -> None:
        self.node = GeomNode(name)
        self.node.set_final(True)
        self._rings, self._ring = 0, _RING * (1, game_axes().handedness)
        self._data = GeomVertexData(name, GeomVertexFormat.get_v3n3(), Geom.UH_dynamic)

    def shape(self, points: Array, radius: float) -> None:
        """Lay the tube along two or more (n, 3) points, with both of its ends closed."""
        rows = vertices(points, self._ring, radius).astype(np.float32)
        self._data.modify_array(0).modify_handle().copy_data_from(rows)
        if len(rows) != self._rings:
            self._build(len(rows))
        corners = points.tolist()
        middle = corners[len(corners) // 2]
        extent = max(map(math.dist, corners, repeat(middle))) + radius
        bounds = BoundingSphere(LPoint3f(*middle), extent)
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
    """The positions and normals of a tube's vertices, as (n + 2, sides, 6).

    There is a ring at each point, and one for each end cap. `ring` has the cosine and sine of the
    angle of each side.
    """
    corners = list(map(as_vector, points.tolist()))
    segments = [ZERO, *(unit(end - start, 0.0) for start, end in pairwise(corners)), ZERO]
    tangents = [unit(before + after, 0.0) for before, after in pairwise(segments)]
    side, frames = perpendicular(tangents[0]), []
    for tangent in tangents:  # Parallel transport of `side` keeps the tube from twisting.
        side = unit(across(side, tangent))
        side = side if side.any() else perpendicular(tangent)
        frames.append([[*side], [*cross(tangent, side)]])
    normals = ring @ np.array(frames)
    rows = np.empty((len(points) + 2, len(ring), 6))
    rows[1:-1, :, :3], rows[1:-1, :, 3:] = points[:, None] + normals * radius, normals
    for end, cap in ((0, -tangents[0]), (-1, tangents[-1])):
        rows[end] = [*corners[end] + cap * (radius / 2), *cap]
    return rows


if COMPILED:
    from followrig.rope._tube import vertices
