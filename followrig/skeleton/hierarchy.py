"""Maths on trees of joints, all at once. `parents` gives each joint's parent, or -1."""

import numpy as np

from followrig.base.spatial import TINY, Array, Indices, compose, cross, dot, to_local

Hops = list[tuple[Indices, Indices]]


def hops(parents: Indices) -> Hops:
    """Sums along every chain of parents take one pass for each doubling of the chain's length."""
    passes, ancestors = [], parents.copy()
    while len(own := np.flatnonzero(ancestors >= 0)):
        passes.append((own, ancestors[own]))
        ancestors[own] = ancestors[ancestors[own]]
    return passes


def summed(values: Array, passes: Hops) -> Array:
    """Each joint's value plus those of all its ancestors."""
    sums = values.copy()
    for own, ancestors in passes:
        sums[..., own] += sums.take(ancestors, -1)
    return sums


def composed(local: Array, passes: Hops) -> Array:
    """Poses that are each in its parent, in the frame that holds the tree."""
    poses = local.copy()
    for own, ancestors in passes:
        poses[..., own] = compose(poses.take(own, -1), poses.take(ancestors, -1))
    return poses


def relative(poses: Array, frames: Array) -> Array:
    """The inverse of `compose`: `poses` in `frames`, which may have any scale, or none."""
    duals = cross(frames[[1, 2, 0]], frames[[2, 0, 1]])
    volume = dot(frames[0], duals[0])
    duals /= np.where(np.abs(volume) < TINY, np.inf, volume)
    return to_local(np.concatenate([poses[:3], poses[3:] - frames[3]]), duals)
