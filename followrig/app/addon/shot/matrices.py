"""Stacks of 4x4 matrices, one for each frame."""

import numpy as np

from followrig.app.addon import tree
from followrig.app.addon.shot.sampling import Numbers
from followrig.base.transforms import Track, compose, decompose, unflipped

Y_UP = np.array(tree.Y_UP, float)
"""From Blender's axes to glTF's. Its transpose goes back."""
STILL: Track = np.zeros((1, 3)), np.array([[0.0, 0.0, 0.0, 1.0]]), np.ones((1, 3))

ROUNDING = 2e-5
"""Of a matrix's size. Blender's single precision leaves differences below this."""


def inverse(matrices: Numbers) -> Numbers:
    """An axis that is scaled to nothing stays so."""
    result = np.tile(np.eye(4), (len(matrices), 1, 1))
    result[:, :3, :3] = np.linalg.pinv(matrices[:, :3, :3], 1e-12)
    result[:, :3, 3:] = -result[:, :3, :3] @ matrices[:, :3, 3:]
    return result


def parts(matrices: Numbers) -> Track:
    places, turns, scales = decompose(matrices)
    return places, unflipped(turns), scales


def sizes(matrices: Numbers) -> Numbers:
    """(frames, 3): the lengths of the axes."""
    lengths: Numbers = np.linalg.norm(matrices[:, :3, :3], axis=1)
    return lengths


def same_axes(one: Numbers, other: Numbers) -> bool:
    return bool((abs(one - other)[:, :3, :3] <= ROUNDING * sizes(one)[:, None] + 1e-12).all())


def is_sheared(matrices: Numbers) -> bool:
    return not same_axes(matrices, compose(*decompose(matrices)))


def unsheared_pair(matrices: Numbers) -> tuple[Numbers, Numbers]:
    """A parent and a child with no shear, whose product has the axes of `matrices`."""
    left, scales, right = np.linalg.svd(matrices[:, :3, :3])
    outer, inner = np.tile(np.eye(4), (2, len(matrices), 1, 1))
    outer[:, :3, :3], inner[:, :3, :3] = left * scales[:, None], right
    return outer, inner


def turned(first: Numbers, then: Numbers) -> Numbers:
    """The product of xyzw quaternions: `then` @ `first`."""
    v, w, u, s = then[:, :3], then[:, 3:], first[:, :3], first[:, 3:]
    return np.hstack([w * u + s * v + np.cross(v, u), w * s - (v * u).sum(1, keepdims=True)])


def blended(start: Track, end: Track, shares: Numbers) -> Track:
    """Rotations go the short way."""
    share, sign = shares[:, None], np.copysign(1, (start[1] * end[1]).sum(1, keepdims=True))
    places, turns, scales = (
        a + share * (b - a) for a, b in zip(start, (end[0], sign * end[1], end[2]), strict=True)
    )
    return places, unflipped(turns), scales
