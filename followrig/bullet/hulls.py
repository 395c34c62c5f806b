"""Convex hulls of points. Bullet keeps only the points, and takes the inertia of their bounds."""

import math

import numpy as np

from followrig.base.spatial import Array, Indices
from followrig.bullet.geometry import Geometry

HULL_POINTS = 256
"""A hull of more points than this keeps only the outermost one in as many directions."""

DENT = 0.01
"""Of a mesh's size. With no dent deeper than this, it counts as convex."""

FLAT = 1e-6
"""Of a hull's size. A point this near to a face is on it."""


def outermost(points: Array) -> Array:
    """At most HULL_POINTS of these, with nearly the same hull."""
    points = np.unique(points, axis=0)
    if len(points) <= HULL_POINTS:
        return points
    low, high = points.min(0), points.max(0)
    unit = (points - (low + high) / 2) / np.maximum(high - low, FLAT)
    return points[sorted({int((unit @ way).argmax()) for way in _directions()})]


def convex_hull(points: Array) -> Geometry | None:
    """By adding the point that is farthest out until none is. None if they lie in one plane."""
    near = FLAT * float(np.ptp(points, axis=0).max())
    corners = [int(points[:, 0].argmin())]
    offsets = points - points[corners[0]]
    for _ in range(3):
        lengths = np.linalg.norm(offsets, axis=1)
        if lengths.max() <= near:
            return None
        corners.append(int(lengths.argmax()))
        way = offsets[corners[-1]] / lengths.max()
        offsets = offsets - np.outer(offsets @ way, way)
    a, b, c, d = corners
    if np.linalg.det(points[[b, c, d]] - points[a]) > 0:
        b, c = c, b
    faces = np.array([(a, b, c), (a, d, b), (b, d, c), (c, d, a)])
    heights = _heights(points, faces)
    for _ in points:
        apex = int(heights.max(0).argmax())
        seen = heights[:, apex] > near
        if not seen.any():
            break
        edges = {(p, q) for i, j, k in faces[seen].tolist() for p, q in ((i, j), (j, k), (k, i))}
        new = np.array([(p, q, apex) for p, q in sorted(edges) if (q, p) not in edges])
        faces = np.concatenate([faces[~seen], new])
        heights = np.concatenate([heights[~seen], _heights(points, new)])
    return Geometry(points, faces)


def is_convex(geometry: Geometry) -> bool:
    """Whether its triangles all lie on its hull, and cover it."""
    points, corners = outermost(geometry.points), geometry.points[geometry.triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas, size = np.linalg.norm(normals, axis=1) / 2, np.ptp(points, axis=0).max()
    if not areas.any():
        return True
    if (hull := convex_hull(points)) is None:
        # The area of a flat one's outline follows from the volume of a pyramid on it.
        apex = points[0] + normals[areas.argmax()] / (2 * areas.max()) * size
        pyramid = convex_hull(np.vstack([points, apex]))
        return not pyramid or bool(areas.sum() >= (1 - DENT) * 3 * pyramid.solid()[0] / size)
    sample = corners[:: 1 + len(corners) // 4096].mean(1)
    depth = -_heights(hull.points, hull.triangles, sample).max(0).min()
    return bool(depth <= DENT * size and geometry.solid()[0] >= (1 - 3 * DENT) * hull.solid()[0])


def _heights(points: Array, faces: Indices, of: Array | None = None) -> Array:
    """(faces, points): how far each of the points, or of some others, is outside each face."""
    a, b, c = points[faces.T]
    normals = np.cross(b - a, c - a)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
    heights: Array = normals @ (points if of is None else of).T - (normals * a).sum(1)[:, None]
    return heights


def _directions() -> Array:
    """HULL_POINTS directions spread over the sphere: the six axes, and a golden spiral."""
    count = HULL_POINTS - 6
    z, angle = np.linspace(-1, 1, count + 2)[1:-1], np.arange(count) * math.pi * (3 - 5**0.5)
    ring = np.sqrt(1 - z**2)
    spiral = np.stack([ring * np.cos(angle), ring * np.sin(angle), z], 1)
    return np.concatenate([np.eye(3), -np.eye(3), spiral])
