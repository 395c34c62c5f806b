"""The vertices and triangles of a loaded model, and their measures."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from panda3d.core import Geom, GeomNode, GeomVertexFormat, LMatrix4f, NodePath, Thread

from followrig.base.spatial import Array, Indices
from followrig.bullet.coordinates import game_axes

MIN_HALF_SIZE = 0.001
"""Metres. A flat model gets this much thickness on each side."""

_INDEX_TYPES = {Geom.NT_uint8: np.uint8, Geom.NT_uint16: np.uint16, Geom.NT_uint32: np.uint32}


@dataclass(frozen=True)
class Geometry:
    points: Array
    """(n, 3) positions."""
    triangles: Indices
    """(m, 3) indices. The cross product of a triangle's first two sides points out of its front."""

    def bounds(self) -> tuple[Array, Array]:
        """The middle of its bounding box, and half of its size."""
        low, high = self.points.min(0), self.points.max(0)
        return (low + high) / 2, np.maximum((high - low) / 2, MIN_HALF_SIZE)

    def solid(self) -> tuple[float, Array]:
        """The enclosed volume and its centroid. An open mesh gives 0 and its surface's centroid."""
        middle = (self.points.min(0) + self.points.max(0)) / 2
        a, b, c = (self.points - middle)[self.triangles.T]
        normals = np.cross(b - a, c - a)
        areas = np.linalg.norm(normals, axis=1)
        if not areas.any():
            return 0.0, middle
        # Each triangle makes a signed tetrahedron with the middle. The mesh is closed if its
        # normals, weighted by area, add up to zero.
        volumes = (a * normals).sum(1) / 6
        closed = np.linalg.norm(normals.sum(0)) < 1e-4 * areas.sum()
        if closed and abs(volumes.sum()) > 1e-5 * areas.sum() ** 1.5:
            return abs(volumes.sum()), middle + volumes @ (a + b + c) / (4 * volumes.sum())
        return 0.0, middle + areas @ (a + b + c) / (3 * areas.sum())


def joined(solids: Iterable[Geometry]) -> Geometry:
    points, triangles, count = [np.empty((0, 3))], [np.empty((0, 3), np.intp)], 0
    for solid in solids:
        points.append(solid.points)
        triangles.append(solid.triangles + count)
        count += len(solid.points)
    return Geometry(np.concatenate(points), np.concatenate(triangles))


def moved(solid: Geometry, matrix: Array) -> Geometry:
    """Transform by a 4x4 for row vectors. Under a mirror, the triangles still face outward."""
    triangles = solid.triangles[:, ::-1] if np.linalg.det(matrix) < 0 else solid.triangles
    return Geometry(solid.points @ matrix[:3, :3] + matrix[3, :3], triangles)


def read_geometry(model: NodePath, frame: LMatrix4f) -> Geometry:
    """All that is drawn at or under `model`, as seen from `frame`, which is in world space."""
    return joined(read_mesh(path, frame) for path in mesh_paths(model))


def mesh_paths(model: NodePath) -> list["NodePath[GeomNode]"]:
    paths: list[NodePath[Any]] = [model] if isinstance(model.node(), GeomNode) else []
    return paths + [path for path in model.find_all_matches("**/+GeomNode") if path != model]


def read_mesh(path: "NodePath[GeomNode]", frame: LMatrix4f) -> Geometry:
    """What one node draws, as seen from `frame`, which is in world space."""
    into_frame = np.linalg.inv(np.array(frame, np.float64))
    solid = joined(Geometry(*_read_geom(geom)) for geom in path.node().get_geoms())
    outward = Geometry(solid.points, solid.triangles[:, :: int(game_axes().handedness)])
    return moved(outward, np.array(path.get_mat(NodePath()), np.float64) @ into_frame)


def _read_geom(geom: Geom) -> tuple[Array, Indices]:
    """The vertices that a Geom uses (it may share a table with others), and its triangles."""
    posed = geom.get_animated_vertex_data(True, Thread.get_current_thread())
    table = posed.convert_to(GeomVertexFormat.get_v3()).get_array(0).get_handle().get_data()
    indices = [np.empty(0, np.intp)]
    for primitive in geom.decompose().get_primitives():
        if primitive.is_indexed():
            data = primitive.get_vertices().get_handle().get_data()
            indices.append(np.frombuffer(data, _INDEX_TYPES[primitive.get_index_type()]))
        else:
            indices.append(np.arange(primitive.get_num_vertices()) + primitive.get_first_vertex())
    used, corners = np.unique(np.concatenate(indices), return_inverse=True)
    points = np.frombuffer(table, np.float32).reshape(-1, 3)[used].astype(np.float64)
    has_faces = geom.get_primitive_type() == Geom.PT_polygons
    return points, corners.reshape(-1, 3) if has_faces else np.empty((0, 3), np.intp)
