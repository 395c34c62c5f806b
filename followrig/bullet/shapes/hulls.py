"""Convex hulls of points. Bullet keeps only the points, and takes the inertia of their bounds."""

import math

import numpy as np

from followrig.base.spatial import Array, Indices
from followrig.bullet.shapes.geometry import Geometry

HULL_POINTS = 256
"""The most points that a hull keeps. Of more, it keeps the outermost in this many directions."""

DENT_TOLERANCE = 0.01
"""A mesh counts as convex if no dent in it is deeper than this share of its size."""

PLANE_TOLERANCE = 1e-6
"""A point lies on a face if it is within this share of the hull's size from it."""


def outermost(points: Array) -> Array:
    """At most HULL_POINTS of the points, chosen to have nearly the same hull."""
    points = np.unique(points, axis=0)
    if len(points) <= HULL_POINTS:
        return points
    low, high = points.min(0), points.max(0)
    unit = (points - (low + high) / 2) / np.maximum(high - low, PLANE_TOLERANCE)
    return points[sorted({int((unit @ direction).argmax()) for direction in sphere_directions()})]


def convex_hull(points: Array) -> Geometry | None:
    """The hull of some points, or None if they lie in one plane.

    It starts from a tetrahedron, and adds the point that is farthest outside until none is left.
    """
    tolerance = PLANE_TOLERANCE * float(np.ptp(points, axis=0).max())
    corners = [int(points[:, 0].argmin())]
    offsets = points - points[corners[0]]
    for _ in range(3):
        lengths = np.linalg.norm(offsets, axis=1)
        if lengths.max() <= tolerance:
            return None
        corners.append(int(lengths.argmax()))
        direction = offsets[corners[-1]] / lengths.max()
        offsets = offsets - np.outer(offsets @ direction, direction)
    a, b, c, d = corners
    if np.linalg.det(points[[b, c, d]] - points[a]) > 0:
        b, c = c, b
    faces = np.array([(a, b, c), (a, d, b), (b, d, c), (c, d, a)])
    heights = _heights(points, faces)
    for _ in points:
        apex = int(heights.max(0).argmax())
        visible = heights[:, apex] > tolerance
        if not visible.any():
            break
        edges = {(p, q) for i, j, k in faces[visible].tolist() for p, q in ((i, j), (j, k), (k, i))}
        # Edges that only one visible face has make the horizon. Each is joined to the apex.
        new = np.array([(p, q, apex) for p, q in sorted(edges) if (q, p) not in edges])
        faces = np.concatenate([faces[~visible], new])
        heights = np.concatenate([heights[~visible], _heights(points, new)])
    return Geometry(points, faces)


def is_convex(geometry: Geometry) -> bool:
    """Whether a mesh's triangles all lie on its convex hull, and cover that hull."""
    points, corners = outermost(geometry.points), geometry.points[geometry.triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas, size = np.linalg.norm(normals, axis=1) / 2, np.ptp(points, axis=0).max()
    if not areas.any():
        return True
    if (hull := convex_hull(points)) is None:
        # The mesh is flat. The area of its outline follows from the volume of a pyramid on it.
        apex = points[0] + normals[areas.argmax()] / (2 * areas.max()) * size
        pyramid = convex_hull(np.vstack([points, apex]))
        return not pyramid or bool(
            areas.sum() >= (1 - DENT_TOLERANCE) * 3 * pyramid.solid()[0] / size
        )
    sample = corners[:: 1 + len(corners) // 4096].mean(1)
    depth = -_heights(hull.points, hull.triangles, sample).max(0).min()
    return bool(
        depth <= DENT_TOLERANCE * size
        and geometry.solid()[0] >= (1 - 3 * DENT_TOLERANCE) * hull.solid()[0]
    )


def _heights(points: Array, faces: Indices, probes: Array | None = None) -> Array:
    """(faces, probes): how far each probe is outside each face. The default probes are `points`."""
    a, b, c = points[faces.T]
    normals = np.cross(b - a, c - a)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
    probes = points if probes is None else probes
    heights: Array = normals @ probes.T - (normals * a).sum(1)[:, None]
    return heights


def sphere_directions() -> Array:
    """HULL_POINTS directions spread over the sphere: the six axes, and a golden spiral."""
    count = HULL_POINTS - 6
    z, angle = np.linspace(-1, 1, count + 2)[1:-1], np.arange(count) * math.pi * (3 - 5**0.5)
    ring = np.sqrt(1 - z**2)
    spiral = np.stack([ring * np.cos(angle), ring * np.sin(angle), z], 1)
    return np.concatenate([np.eye(3), -np.eye(3), spiral])
