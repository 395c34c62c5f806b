"""Spheres, capsules and planes that bones keep out of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from followrig.base.spatial import Array, Flags, Indices
from followrig.skeleton.springs.bones import in_frames, scales
from followrig.skeleton.springs.obstacle import OUTSIDE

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
    authored: Flags
    """From a VRM file."""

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
