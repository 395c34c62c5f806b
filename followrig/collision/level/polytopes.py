"""The corners and flat sides of the convex hull of some points."""

import itertools
from functools import lru_cache

import numpy as np

from followrig.base.spatial import Array, Indices
from followrig.bullet.shapes.hulls import convex_hull, outermost

Polytope = tuple[Array, list[list[int]]]
"""(n, 3) corners, and each side as those of them that run anticlockwise round it, seen from out."""

COPLANAR = 2e-5
"""Of a hull's size. A corner that is this close to the plane of a side belongs to that side."""

_CUBE = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_CUBE_SIDES = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]


def cuboid(half: Array) -> Polytope:
    return _CUBE * np.abs(half), _CUBE_SIDES


def polytope(points: Array) -> Polytope:
    """A point or a segment has no sides. Points in one plane are given a hair's thickness."""
    return _polytope(np.ascontiguousarray(points, np.float64).tobytes())


@lru_cache(maxsize=256)
def _polytope(data: bytes) -> Polytope:
    points = outermost(np.frombuffer(data).reshape(-1, 3))
    offsets = points - points.mean(0)
    axes = np.linalg.eigh(offsets.T @ offsets)[1].T
    spread = offsets @ axes.T
    thickness, width, length = np.ptp(spread, axis=0)
    near = COPLANAR * length
    if width <= 10 * near:
        return points[sorted({spread[:, 2].argmin(), spread[:, 2].argmax()})], []
    if thickness <= 10 * near:
        points = np.concatenate([points - axes[0] * 10 * near, points + axes[0] * 10 * near])
    hull = convex_hull(points)
    assert hull is not None
    used, triangles = np.unique(hull.triangles, return_inverse=True)
    return points[used], _sides(points[used], triangles.reshape(-1, 3), near)


def _sides(points: Array, triangles: Indices, near: float) -> list[list[int]]:
    """Joins the triangles of a hull that lie in one plane. The largest have the truest planes."""
    a, b, c = points[triangles.T]
    normals = np.cross(b - a, c - a)
    areas = np.linalg.norm(normals, axis=1)
    sides: list[list[int]] = []
    joined = np.zeros(len(triangles), np.bool_)
    for index in np.argsort(-areas, stable=True).tolist():
        if joined[index] or not areas[index]:
            continue
        normal = normals[index] / areas[index]
        on_plane = np.abs((points - a[index]) @ normal) <= near
        joined |= on_plane[triangles].all(1)
        corners = np.flatnonzero(on_plane)
        if len(corners) == 3:
            sides.append(triangles[index].tolist())
            continue
        spokes = points[corners] - points[corners].mean(0)
        angles = np.arctan2(np.cross(spokes[0], spokes) @ normal, spokes @ spokes[0])
        sides.append(corners[np.argsort(angles)].tolist())
    return sides
