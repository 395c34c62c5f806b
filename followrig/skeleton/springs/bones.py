"""Which joints of a skeleton swing, and where each one's bone points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from followrig.base.errors import FollowRigError
from followrig.base.spatial import (
    IDENTITY,
    TINY,
    Array,
    Indices,
    length,
    relative,
    to_world,
)
from followrig.skeleton.hierarchy import hops, summed
from followrig.skeleton.skeleton import Skeleton

SHORTEST = 1e-4
"""Of a skeleton's size. A shorter bone has no direction, and goes with its parent."""


@dataclass
class Bones:
    """Parents first. Lengths are in each joint's own units, so they scale with the Actor."""

    joint: Indices
    parent: Indices
    """The nearest bone above, or -1."""
    tip: Array
    """(3, n) in the joint's frame."""
    reach: Array
    """Along the longest branch that it is part of, from root to tip, over its own length."""
    along: Array
    """How far along that its tip is, up to 1."""
    radius: Array

    @classmethod
    def of(cls, skeleton: Skeleton, poses: Array, tips: Mapping[int, Array]) -> "Bones":
        """`poses` are all joints', and `tips` those of the joints that swing, in world space."""
        order = sorted(tips, key=lambda joint: len(skeleton.ancestors(joint)))
        joint, carrier = np.array(order, np.intp), carriers(skeleton, order)
        above = np.array(skeleton.parents)[joint]
        parent = np.where(above < 0, -1, carrier[above])
        ends = np.transpose([tips[own] for own in order])
        lengths = length(ends - poses[3][:, joint])[0]
        travelled = summed(lengths, hops(parent))
        reach = travelled.copy()
        for bone in reversed(np.flatnonzero(parent >= 0).tolist()):
            reach[parent[bone]] = max(reach[parent[bone]], reach[bone])
        tip = in_frames(ends, poses[..., joint])
        return cls(joint, parent, tip, reach / lengths, travelled / reach, np.zeros(len(order)))


def carriers(skeleton: Skeleton, bones: Sequence[int]) -> Indices:
    """For each joint of the skeleton, the place among `bones` of the one that turns it, or -1."""
    places = {joint: place for place, joint in enumerate(bones)}
    chains = (skeleton.ancestors(joint) for joint in range(len(skeleton.joints)))
    return np.array([next((places[j] for j in chain if j in places), -1) for chain in chains])


def find_tips(
    skeleton: Skeleton, poses: Array, roots: Sequence[int], clouds: Sequence[Array]
) -> dict[int, Array]:
    """A bone ends amid its children, or else across the skin that it moves.

    A last joint with no skin only marks its parent's end, unless it is the whole chain.
    """
    origins, parents, tips = poses[3].T, np.array(skeleton.parents), dict[int, Array]()
    shortest = SHORTEST * extent(np.vstack([origins, *clouds]).T)
    under = carriers(skeleton, roots)
    for joint in np.flatnonzero(under >= 0).tolist():
        start, parent = origins[joint], parents[joint]
        offsets = origins[parents == joint] - start
        offsets = offsets[np.linalg.norm(offsets, axis=1) > shortest]
        choices = [offsets.mean(0), *offsets] if len(offsets) else []
        choices += [2 * (clouds[joint].mean(0) - start)] if len(clouds[joint]) else []
        choices += (
            [start - origins[parent]]
            if joint in roots and parent >= 0 and joint not in parents
            else []
        )
        if found := [bone for bone in choices if np.linalg.norm(bone) > shortest]:
            tips[joint] = start + found[0]
    for root in roots:
        if not any(root in skeleton.ancestors(joint) for joint in tips):
            raise FollowRigError(
                f"the joint {skeleton.names[root]!r} has no length to swing:"
                " give it a child, or a mesh, that is not at its own origin"
            )
    return tips


def extent(points: Array) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=1)))


def scales(frames: Array) -> Array:
    """(n,) metres for each of a frame's own units."""
    result: Array = np.sqrt(np.einsum("ijn,ijn->n", frames[:3], frames[:3]) / 3) + TINY
    return result


def in_frames(points: Array, frames: Array) -> Array:
    """(3, n) points of the world, each in its frame."""
    poses = np.concatenate([np.broadcast_to(IDENTITY[:3], (3, *points.shape)), points[None]])
    result: Array = relative(poses, frames)[3]
    return result


def in_world(points: Array, frames: Array) -> Array:
    result: Array = to_world(points, frames) + frames[3]
    return result


def unit(vectors: Array) -> Array:
    return vectors / (length(vectors) + TINY)
