"""A lit tube along a line of points, reshaped in place."""

import math

import numpy as np
from panda3d.core import (
    BoundingSphere,
    Geom,
    GeomNode,
    GeomTriangles,
    GeomVertexData,
    GeomVertexFormat,
    LPoint3f,
)

from followrig.base.spatial import Array
from followrig.base.vectors import perpendicular
from followrig.bullet.coordinates import game_axes

SIDES = 6
_ANGLES = np.arange(SIDES) * math.tau / SIDES
_RING = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1)
_NEXT, _LAST = [1, 2, 0], [2, 0, 1]


class Tube:
    def __init__(self, name: str) -> None:
        self.node = GeomNode(name)
        self.node.set_final(True)
        self._rings, self._ring = 0, _RING * (1, game_axes().handedness)

    def shape(self, points: Array, radius: float) -> None:
        """Lay it along two or more points, (n, 3), with both ends closed."""
        steps = np.diff(points, axis=0)
        steps /= np.sqrt((steps * steps).sum(1, keepdims=True)) + 1e-12
        ways = np.concatenate([steps[:1], steps[:-1] + steps[1:], steps[-1:]])
        ways /= np.sqrt((ways * ways).sum(1, keepdims=True)) + 1e-12
        sides = _carry(perpendicular(ways[0]), ways)
        others = ways[:, _NEXT] * sides[:, _LAST] - ways[:, _LAST] * sides[:, _NEXT]
        normals = self._ring @ np.stack([sides, others], 1)

        rows = np.empty((len(points) + 2, SIDES, 6), np.float32)
        rows[1:-1, :, :3], rows[1:-1, :, 3:] = points[:, None] + normals * radius, normals
        for end, sign in ((0, -1), (-1, 1)):
            rows[end, :, 3:] = ways[end] * sign
            rows[end, :, :3] = points[end] + ways[end] * (sign * radius / 2)
        if len(rows) != self._rings:
            self._build(len(rows))
        table = self.node.modify_geom(0).modify_vertex_data().modify_array(0)
        table.modify_handle().copy_data_from(rows)
        low, high = points.min(0), points.max(0)
        bounds = BoundingSphere(LPoint3f(*(low + high) / 2), math.dist(low, high) / 2 + radius)
        self.node.modify_geom(0).set_bounds(bounds)

    def clear(self) -> None:
        self.node.remove_all_geoms()
        self._rings = 0

    def _build(self, rings: int) -> None:
        here = np.arange((rings - 1) * SIDES)
        beside = here - here % SIDES + (here + 1) % SIDES
        corners = [here, beside, beside + SIDES, here, beside + SIDES, here + SIDES]
        faces = GeomTriangles(Geom.UH_static)
        faces.set_index_type(Geom.NT_uint32)
        indices = np.stack(corners, 1).astype(np.uint32)
        faces.modify_vertices().modify_handle().copy_data_from(indices)
        data = GeomVertexData("tube", GeomVertexFormat.get_v3n3(), Geom.UH_dynamic)
        data.set_num_rows(rings * SIDES)
        geom = Geom(data)
        geom.add_primitive(faces)
        self.node.remove_all_geoms()
        self.node.add_geom(geom)
        self._rings = rings


def _carry(side: Array, ways: Array) -> Array:
    """`side` carried along the line, always across it, so that the tube does not twist."""
    x, y, z = side.tolist()
    sides = []
    for a, b, c in ways.tolist():
        along = x * a + y * b + z * c
        x, y, z = x - along * a, y - along * b, z - along * c
        size = math.hypot(x, y, z)
        if size > 1e-6:
            x, y, z = x / size, y / size, z / size
        else:
            x, y, z = perpendicular(np.array((a, b, c))).tolist()
        sides.append((x, y, z))
    return np.array(sides)
