"""Maths on trees of joints, all at once. `parents` gives each joint's parent, or -1."""

import numpy as np

from followrig.base.spatial import Array, Indices, compose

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
