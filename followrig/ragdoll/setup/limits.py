"""Joint limits: three ranges of angle, between a frame on the parent and one on the child."""

import numpy as np

from followrig.base.spatial import IDENTITY, Array, turn_between

MOST = np.array([180.0, 80.0, 180.0])
"""Degrees. At 90 about Y the other two axes fall together, and Bullet's joint flies apart."""


def angles(relative: Array) -> Array:
    """(..., 3) degrees about X, Y and Z, for the child frame's axes (..., 3, 3) in the parent's.

    These are the angles that Bullet limits, with the sign of a right-handed turn.
    """
    x = np.arctan2(relative[..., 1, 2], relative[..., 2, 2])
    y = -np.arcsin(np.clip(relative[..., 0, 2], -1, 1))
    z = np.arctan2(relative[..., 0, 1], relative[..., 0, 0])
    return np.asarray(np.degrees(np.stack([x, y, z], -1)))


def fit_limits(relative: Array, margin: float) -> tuple[Array, Array, Array]:
    """For a child's axes (samples, 3, 3) in its parent's frame: the limits' frame on the parent,
    their frame on the child, and (3, 2) ranges that hold every sample with `margin` to spare."""
    left, _, right = np.linalg.svd(relative.mean(0) + 1e-6 * relative[0])
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    middle = left @ right
    turns = turn_between(IDENTITY, np.moveaxis(relative @ middle.T, 0, -1))
    # The main bend goes on X and the least on Y. The last term orders axes that are never used.
    least, _, most = np.linalg.eigh(turns @ turns.T + 1e-6 * np.diag([3, 1, 2]))[1].T
    most, least = (axis * np.sign(axis[np.abs(axis).argmax()]) for axis in (most, least))
    on_child = np.array([most, least, np.cross(most, least)])
    on_parent = on_child @ middle
    seen = angles(on_child @ relative @ on_parent.T)
    ranges = np.column_stack([seen.min(0) - margin, seen.max(0) + margin])
    return on_parent, on_child, np.clip(ranges, -MOST[:, None], MOST[:, None])
