"""Spheres, capsules and planes that the tips of bones keep out of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from followrig.base.spatial import TINY, Array, Flags, Indices, cross, dot, length, to_world
from followrig.skeleton.springs.bones import in_frames, in_world, scales

OUTSIDE, INSIDE, PLANE = 1, -1, 0
MAX_FITTED = 16
SMALLEST = 0.015
"""Of a character's size: the least radius of a body part that gets a collider."""


@dataclass
class Colliders:
    """Each is fixed in a frame, and measured in that frame's units. A sphere is a short capsule."""

    frame: Indices
    start: Array
    end: Array
    """(3, n). Of a plane: its normal."""
    radius: Array
    shape: Indices
    fitted: Flags
    """A guess at the body. Bones may go as deep into it as they are keyed to."""

    @classmethod
    def one(
        cls, frame: int, shape: int, start: Sequence[float], end: Sequence[float], radius: float
    ) -> "Colliders":
        ends = np.array([start, end], float)[..., None]
        return cls(
            np.array([frame]),
            ends[0],
            ends[1],
            np.array([radius]),
            np.array([shape]),
            np.array([False]),
        )


def fit(poses: Array, clouds: Sequence[Array], size: float) -> list[Colliders]:
    """A capsule along each of the largest clouds of skin."""
    found: list[tuple[float, Colliders]] = []
    for joint, cloud in enumerate(clouds):
        if len(cloud) < 4:
            continue
        axes = np.linalg.eigh(np.cov(cloud.T))[1].T
        low, high = (cloud @ axes.T).min(0), (cloud @ axes.T).max(0)
        halves, centre = (high - low) / 2, (high + low) / 2 @ axes
        longest, radius = axes[halves.argmax()], np.sort(halves)[:2].mean()
        if radius > SMALLEST * size:
            frame, half = poses[..., [joint, joint]], longest * (halves.max() - radius)
            ends = in_frames(np.transpose([centre - half, centre + half]), frame).T
            capsule = Colliders.one(joint, OUTSIDE, ends[0], ends[1], radius / scales(frame)[0])
            capsule.fitted[:] = True
            found.append((radius**2 * halves.max(), capsule))
    return [capsule for _, capsule in sorted(found, key=lambda each: -each[0])[:MAX_FITTED]]


class Placed:
    """Colliders in world space, for one step. `table` is (groups, k): each group's colliders."""

    def __init__(self, colliders: Colliders, frames: Array, table: Indices) -> None:
        self._shape, self._table, plane = colliders.shape, table, colliders.shape == PLANE
        self._start = start = in_world(colliders.start, frames)
        line = to_world(colliders.end - colliders.start, frames)
        own = frames[..., plane]  # Under uneven scale, a normal goes by the axes' cross products.
        duals = cross(own[[1, 2, 0]], own[[2, 0, 1]])
        line[:, plane] = to_world(colliders.end[:, plane], duals) * dot(own[0], duals[0])
        self._length = length(line)[0]
        self._axis = axis = line / (self._length + TINY)
        # Linear in (p, |p|^2, 1): p's place along each axis, and its squared distance from start.
        ones = np.ones((1, len(plane)))
        along, squared = [axis, 0 * ones, -dot(start, axis)], [-2 * start, ones, dot(start, start)]
        self._along, self._squared = (np.vstack(rows).T[table] for rows in (along, squared))
        each = table[..., None]
        self._lengths, self._radii = self._length[each], (colliders.radius * scales(frames))[each]
        self._planes, self._inside = plane[table], colliders.shape[table] == INSIDE

    def gaps(self, points: Array) -> Array:
        """(groups, k, b) from (groups, 3, b) points: how far each is on the right side of each."""
        terms = np.concatenate([points, dot(points, points), np.ones_like(points[:, :1])], 1)
        along = self._along @ terms
        nearest = np.minimum(np.maximum(along, 0), self._lengths)
        gaps: Array = self._squared @ terms - nearest * (2 * along - nearest)
        np.sqrt(np.abs(gaps, out=gaps), out=gaps)
        gaps -= self._radii
        gaps[self._planes] = along[self._planes]
        gaps[self._inside] *= -1
        return gaps

    def normals(self, points: Array, groups: Indices, places: Indices) -> Array:
        """(3, n): for each of (3, n) points, the way to the right side of one collider."""
        which = self._table[groups, places]
        axis, offset = self._axis.take(which, -1), points - self._start.take(which, -1)
        away = offset - axis * np.minimum(np.maximum(dot(offset, axis), 0), self._length[which])
        shape = self._shape[which]
        result: Array = np.where(shape == PLANE, axis, away * (shape / (length(away) + TINY)))
        return result
