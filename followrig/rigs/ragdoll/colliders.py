"""Colliders as rounded hulls: all that lies within `radius` of the hull of some points."""

import itertools

import numpy as np

from followrig.spatial import Array, Flags


def _spiral(count: int) -> Array:
    """Directions spread evenly over half of a sphere."""
    z = (np.arange(count) + 0.5) / count
    around = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([*(np.sqrt(1 - z**2) * [np.cos(around), np.sin(around)]), z])


_TOWARDS = np.vstack([list(itertools.product((-1, 0, 1), repeat=3)), _spiral(14), -_spiral(14)])
_TOWARDS = _TOWARDS[_TOWARDS.any(1)]
_AXES = np.vstack([np.eye(3), _spiral(125)])


def principal(points: Array) -> tuple[Array, Array, Array]:
    """The centre, the axes (as rows) and the half sides of a box along the points' spread."""
    spread = points - points.mean(0)
    axes = np.linalg.eigh(spread.T @ spread)[1].T
    along = points @ axes.T
    return (along.max(0) + along.min(0)) / 2 @ axes, axes, np.ptp(along, axis=0) / 2


def hull_points(cloud: Array, radius: float) -> Array:
    """A few of the outermost points, drawn in so that `radius` brings them back out."""
    centre, axes, half = principal(cloud)
    unit = (cloud - centre) @ axes.T / np.maximum(half, 1e-3 * radius)
    outermost = unit[np.unique((unit @ _TOWARDS.T).argmax(0))]
    points: Array = outermost * np.maximum(half - radius, 0) @ axes + centre
    return np.unique(points.round(6), axis=0)


def bulk(points: Array, radius: float) -> tuple[Array, float, float]:
    """The centre, the volume, and the mean moment of inertia per kilogram, as if it were a box."""
    centre, _, half = principal(points)
    half = half + radius
    return centre, float(8 * half.prod()), float(2 / 9 * (half**2).sum())


def overlaps(colliders: list[tuple[Array, float]], poses: Array, gap: float) -> Flags:
    """(parts, parts): which come within `gap` of each other in any of (samples, 4, 3, parts).

    Two hulls are apart if some axis separates them. Only so many are tried, which errs to overlap.
    """
    low, high = np.empty((2, len(poses), len(colliders), len(_AXES)))
    for part, (points, radius) in enumerate(colliders):
        along = (points @ poses[:, :3, :, part] + poses[:, None, 3, :, part]) @ _AXES.T
        low[:, part], high[:, part] = along.min(1) - radius, along.max(1) + radius + gap
    rows = [
        ((low[:, [part]] < high) & (low < high[:, [part]])).all(2).any(0)
        for part in range(len(colliders))
    ]
    return np.array(rows)
