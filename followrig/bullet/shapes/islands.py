"""Finds the separate parts of one mesh, such as the two rails that a mirror modifier makes."""

import numpy as np

from followrig.base.spatial import Indices
from followrig.bullet.shapes.geometry import Geometry, joined

GRID = 2**16
"""Points are snapped to this many steps of the model's size, so its place makes no difference."""


def welded(mesh: Geometry) -> tuple[Indices, Indices]:
    """Its points on the grid, each once, and its triangles. Exporters give each face its own."""
    low, size = mesh.points.min(0), np.ptp(mesh.points, axis=0).max()
    # The offset is not a half, as the points of a regular model often lie just there.
    snapped = np.floor((mesh.points - low) / size * GRID + 0.382).astype(np.intp)
    points, places = np.unique(snapped, axis=0, return_inverse=True)
    return points, places.ravel()[mesh.triangles]


def islands(mesh: Geometry, limit: int) -> list[Geometry] | None:
    """The parts that share no point with each other, or None if there are more than `limit`.

    Loose points and edges are left out. The lining of a cavity stays with the part round it.
    """
    a, b, c = mesh.points[mesh.triangles.T]
    faces = np.cross(b - a, c - a).any(1)
    if not faces.any():
        return [mesh]
    points, triangles = welded(mesh)
    # Each point takes the least label among its neighbours, until every triangle agrees.
    labels, triangles = np.arange(len(points)), triangles[faces]
    while np.ptp(corners := labels[triangles], axis=1).any():
        np.minimum.at(labels, corners, corners.min(1, keepdims=True))
        while not np.array_equal(labels, labels[labels]):
            labels = labels[labels]
    if len(found := np.unique(corners)) > limit:
        return None
    if len(found) == 1:
        return [mesh]
    parts, triangles = [], mesh.triangles[faces]
    for label in found:
        used, own = np.unique(triangles[corners[:, 0] == label], return_inverse=True)
        parts.append(Geometry(mesh.points[used], own.reshape(-1, 3)))
    return _with_linings(parts)


def facing(part: Geometry) -> int:
    """1 if its faces point out of it, -1 if they point in, and 0 if it is not closed."""
    volume, centre = part.solid()
    return int(np.sign(volume * np.linalg.det((part.points - centre)[part.triangles]).sum()))


def _with_linings(parts: list[Geometry]) -> list[Geometry]:
    """A lining lies within another part's bounds, and faces the opposite way."""
    facings = np.array([facing(part) for part in parts])
    low = np.array([part.points.min(0) for part in parts])
    high = np.array([part.points.max(0) for part in parts])
    groups: dict[int, list[Geometry]] = {}
    for index, part in enumerate(parts):
        around = ((low < low[index]) & (high > high[index])).all(1) & (facings * facings[index] < 0)
        groups.setdefault(int(around.argmax()) if around.any() else index, []).append(part)
    return [joined(group) for group in groups.values()]
