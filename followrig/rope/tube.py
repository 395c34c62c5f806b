"""A lit tube along a line of points, reshaped in place."""

import math
from collections.abc import Sequence
from itertools import repeat

import numpy as np
from panda3d.core import (
    BoundingSphere,
    Geom,
    GeomLines,
    GeomNode,
    GeomTriangles,
    GeomVertexData,
    GeomVertexFormat,
    OmniBoundingVolume,
)

from followrig.base.compiled import COMPILED
from followrig.base.spatial import Array
from followrig.base.vectors import Vector, perpendicular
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

    def shape(self, points: Sequence[Sequence[float]], radius: float) -> None:
        """Lay the tube along two or more points, with both of its ends closed."""
        rows = vertices(points, self._ring, radius).astype(np.float32)
        self._data.modify_array(0).modify_handle().copy_data_from(rows)
        if len(rows) != self._rings:
            self._build(len(rows))
        middle = points[len(points) // 2]
        extent = max(map(math.dist, points, repeat(middle))) + radius
        self.node.set_bounds(BoundingSphere((middle[0], middle[1], middle[2]), extent))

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
            geom.set_bounds(OmniBoundingVolume())  # Only the node's own are kept up to date.
            self.node.add_geom(geom)
        self._rings = rings


def vertices(points: Sequence[Sequence[float]], ring: Array, radius: float) -> Array:
    """The positions and normals of a tube's vertices, as (n + 2, sides, 6).

    There is a ring at each point, and one for each end cap. `ring` has the cosine and sine of the
    angle of each side.
    """
    frames: list[tuple[float, ...]] = []
    before, sx, sy, sz = (0.0, 0.0, 0.0), 0.0, 0.0, 0.0
    for (x, y, z), (a, b, c) in zip(points, [*points[1:], points[-1]], strict=True):
        after = _unit(a - x, b - y, c - z)
        tx, ty, tz = _unit(before[0] + after[0], before[1] + after[1], before[2] + after[2])
        # Parallel transport of the side keeps the tube from twisting.
        lean = sx * tx + sy * ty + sz * tz
        sx, sy, sz = sx - tx * lean, sy - ty * lean, sz - tz * lean
        lost = math.hypot(sx, sy, sz) <= 1e-6
        sx, sy, sz = perpendicular(Vector(tx, ty, tz)) if lost else _unit(sx, sy, sz)
        if not frames:
            frames.append(_cap(x, y, z, -tx, -ty, -tz, radius))
        ux, uy, uz, r = ty * sz - tz * sy, tz * sx - tx * sz, tx * sy - ty * sx, radius
        side, other = (sx * r, sy * r, sz * r, sx, sy, sz), (ux * r, uy * r, uz * r, ux, uy, uz)
        frames.append((*side, *other, x, y, z, 0.0, 0.0, 0.0))
        before = after
    frames.append(_cap(x, y, z, tx, ty, tz, radius))
    table = np.array(frames).reshape(-1, 3, 6)
    rows: Array = ring @ table[:, :2] + table[:, 2:]
    return rows


def _cap(x: float, y: float, z: float, a: float, b: float, c: float, r: float) -> tuple[float, ...]:
    """The frame of a ring with no size, half a radius beyond a point along a unit vector."""
    return *(0.0,) * 12, x + a * r / 2, y + b * r / 2, z + c * r / 2, a, b, c


def _unit(x: float, y: float, z: float) -> tuple[float, float, float]:
    size = math.hypot(x, y, z) or 1.0
    return x / size, y / size, z / size


if COMPILED:
    from followrig.rope._tube import vertices
