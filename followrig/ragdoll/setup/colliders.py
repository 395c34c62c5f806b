"""Colliders as rounded hulls: all that lies within `radius` of the hull of some points."""

import numpy as np

from followrig.base.spatial import Array, Flags

HULL_POINTS = 40
HULL_ERROR = 0.5
"""Of the radius: a hull needs no more points once it misses by less."""


def _spiral(count: int) -> Array:
    """Directions spread evenly over half of a sphere."""
    z = (np.arange(count) + 0.5) / count
    around = np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([*(np.sqrt(1 - z**2) * [np.cos(around), np.sin(around)]), z])


_AXES = np.vstack([np.eye(3), _spiral(125)])


def principal(points: Array) -> tuple[Array, Array, Array]:
    """The centre, the axes (as rows) and the half sides of a box along the points' spread."""
    spread = points - points.mean(0)
    axes = np.linalg.eigh(spread.T @ spread)[1].T
    along = points @ axes.T
    return (along.max(0) + along.min(0)) / 2 @ axes, axes, np.ptp(along, axis=0) / 2


def hull_points(cloud: Array, radius: float, *, inset: bool) -> Array:
    """The few points whose hull misses the cloud's by least. `inset` leaves room for `radius`."""
    centre, axes, half = principal(cloud)
    along = (cloud - centre) @ np.vstack([_AXES, -_AXES]).T
    farthest, reach = along.argmax(0), along.max(0)
    chosen = [farthest[reach.argmax()]]
    while len(chosen) < HULL_POINTS:
        missed = reach - along[chosen].max(0)
        if missed.max() < HULL_ERROR * radius:
            break
        chosen.append(farthest[missed.argmax()])
    # Half of the radius, since rounding cuts corners but only swells faces.
    shrink = np.maximum(1 - radius / 2 / np.maximum(half, radius / 2), 0) if inset else 1.0
    points: Array = (cloud[chosen] - centre) @ axes.T * shrink @ axes + centre
    return points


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
