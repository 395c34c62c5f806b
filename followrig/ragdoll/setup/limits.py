"""Joint limits: three ranges of angle, between a frame on the parent and one on the child."""

from dataclasses import dataclass

import numpy as np

from followrig.base.spatial import IDENTITY, Array, turn_between
from followrig.skeleton.limbs.ranges import NaturalRange

MAX_ANGLES = np.array([180.0, 80.0, 180.0])
"""Degrees. At 90 about Y the other two axes fall together, and Bullet's joint flies apart."""
HINGE_SLACK = 1.0
"""Degrees. The most margin that a knee or an elbow gets beyond straight."""


def angles(relative: Array) -> Array:
    """(..., 3) degrees about X, Y and Z, for the child frame's axes (..., 3, 3) in the parent's.

    These are the angles that Bullet limits, with the sign of a right-handed turn.
    """
    x = np.arctan2(relative[..., 1, 2], relative[..., 2, 2])
    y = -np.arcsin(np.clip(relative[..., 0, 2], -1, 1))
    z = np.arctan2(relative[..., 0, 1], relative[..., 0, 0])
    return np.asarray(np.degrees(np.stack([x, y, z], -1)))


@dataclass(frozen=True)
class Range:
    """Of one joint. The frames are rows in the parent's and the child's; angles are (3, 2)."""

    on_parent: Array
    on_child: Array
    acted: Array
    """The angles that its poses take."""
    natural: Array | None = None
    straight: int | None = None
    """For a knee or an elbow: at which end of the range about X it is straight."""

    def limits(self, present: Array, margin: float) -> Array:
        """That hold all its poses, and the `present` one, with `margin` to spare."""
        spare = np.tile([-margin, margin], (3, 1))
        if self.straight is not None:
            spare[0, self.straight] = np.clip(spare[0, self.straight], -HINGE_SLACK, HINGE_SLACK)
        now = angles(self.on_child @ present @ self.on_parent.T)
        limits = _span(np.vstack([self.acted.T, now])) + spare
        if self.natural is not None:
            limits = _span(np.vstack([limits.T, self.natural.T]))
        return np.asarray(np.clip(limits, -MAX_ANGLES[:, None], MAX_ANGLES[:, None]))


def fit_range(relative: Array, natural: NaturalRange | None, parent: Array) -> Range:
    """For a child's axes (samples, 3, 3) in the frame of its parent, which rests at `parent`."""

    def spanned(frames: tuple[Array, Array], samples: Array) -> Array:
        return _span(angles(frames[1] @ samples @ frames[0].T))

    frames = _frames(relative)
    if natural is None:
        return Range(*frames, spanned(frames, relative))
    extremes = natural.extremes @ parent.T
    both = _frames(np.concatenate([relative, *[extremes] * len(relative)]))
    if np.abs(spanned(both, relative)[1]).max() < MAX_ANGLES[1]:  # The clips come first.
        frames = both
    bends = angles(frames[1] @ extremes @ frames[0].T)[:, 0]
    straight = int(bends[0] > bends[-1]) if natural.hinge else None
    return Range(*frames, spanned(frames, relative), spanned(frames, extremes), straight)


def _span(samples: Array) -> Array:
    return np.column_stack([samples.min(0), samples.max(0)])


def _frames(relative: Array) -> tuple[Array, Array]:
    """On the parent and on the child, such that the samples lie around angles of 0."""
    left, _, right = np.linalg.svd(relative.mean(0) + 1e-6 * relative[0])
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    middle = left @ right
    turns = turn_between(IDENTITY, np.moveaxis(relative @ middle.T, 0, -1))
    # The main bend goes on X and the least on Y. The last term orders axes that are never used.
    minor, _, major = np.linalg.eigh(turns @ turns.T + 1e-6 * np.diag([3, 1, 2]))[1].T
    major, minor = (axis * np.sign(axis[np.abs(axis).argmax()]) for axis in (major, minor))
    on_child = np.array([major, minor, np.cross(major, minor)])
    return on_child @ middle, on_child
