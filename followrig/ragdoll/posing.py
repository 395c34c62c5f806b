"""Poses the visible Actors from the bodies, all in one pass."""

from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np
from panda3d.core import NodePath, PandaNode, PartBundle, TransformState

from followrig.base.spatial import (
    TINY,
    Array,
    Indices,
    compose,
    cross,
    dot,
    rigid,
    to_world,
    turn_between,
    turned,
)
from followrig.bullet.transfer import read_poses, run, write_poses
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.muscles import liveliness
from followrig.ragdoll.setup.survey import within
from followrig.ragdoll.state import PartState, renumber, shared


class Posing:
    """`parents` has each part's parent, or -1 if no joint holds it to one."""

    def __init__(
        self, ragdolls: Sequence[Articulation], centre: Array, parts: PartState, parents: Indices
    ) -> None:
        self._parts, self._parents, self._loose = parts, parents, np.flatnonzero(parents < 0)
        self._centre, self._skeletons = centre, [each.skeleton for each in ragdolls]
        self._joints = shared([each.state.joints for each in ragdolls])
        part_counts = [len(each.bodies) for each in ragdolls]
        joint_counts = [len(each.owners) for each in ragdolls]
        self._owners = renumber([each.owners for each in ragdolls], part_counts)
        self._roots = renumber([[0]] * len(ragdolls), part_counts)
        self._part_joints = renumber([each.joint_numbers for each in ragdolls], joint_counts)
        self._above = renumber([s.parents for s in self._skeletons], joint_counts)
        self._tops = renumber([list(s.tops) for s in self._skeletons], joint_counts)
        self._top_actors = np.repeat(range(len(ragdolls)), [len(s.tops) for s in self._skeletons])
        self._hops = _hops(parents)

        actors = [each.visible for each in ragdolls]
        self._paths = [actor.path for actor in actors]
        self._handles = [handle for actor in actors for handle in actor.handles]
        self._sliders = [pair for actor in actors for pair in actor.sliders]
        self._bundles = [bundle for actor in actors for bundle in actor.bundles]
        self._bases = np.concatenate([actor.bases for actor in actors], -1)
        self._anchors = np.array([tuple(actor.anchor) for actor in actors]).T
        self._frames = read_poses(actor.matrix for actor in actors)

    def show(self, after: Array, behind: float) -> None:
        """`after` is the bodies' poses now; they are shown `behind` (0 to 1) of a step earlier."""
        parts = self._parts
        shown = _mix(after, parts.before, behind) if behind else after.copy()
        shown[3] -= to_world(self._centre, shown)

        driver = read_poses(chain.from_iterable(s.latest for s in self._skeletons))
        if not np.isfinite(driver.sum()):
            driver = np.where(np.isfinite(driver).all((0, 1)), driver, self._joints.driver)
        self._joints.driver[:] = driver
        acted = rigid(driver.take(self._part_joints, -1))
        carried = within(driver, acted.take(self._owners, -1))
        held, pivot = self._joints.held, parts.pivot
        held += (carried - held) * liveliness(parts.power)[self._owners]
        if parts.blend.min() < 1:
            share = 1 - parts.blend
            shown = _mix(shown, acted, share)
            held = held + (carried - held) * share[self._owners]
            pivot = pivot + (within(acted, acted.take(self._parents, -1))[3] - pivot) * share

        # Only the root's place is taken from physics, so bones keep their lengths under any load.
        place = to_world(pivot, shown.take(self._parents, -1))
        place[:, self._loose] = shown[3].take(self._loose, -1)
        for own, ancestors in self._hops:
            place[:, own] += place.take(ancestors, -1)
        shown[3] = place
        joints = compose(held, shown.take(self._owners, -1))

        # Each Actor's own node goes with its root part, and takes its bounds along.
        frames = self._frames
        frames[3] = place.take(self._roots, -1) - to_world(self._anchors, frames)
        above = joints.take(self._above, -1)
        above[..., self._tops] = compose(self._bases, frames.take(self._top_actors, -1))
        states = map(TransformState.make_mat, write_poses(_local(joints, above)))
        run(map(PandaNode.set_transform, self._handles, states))
        run(map(NodePath.set_mat, self._paths, repeat(NodePath()), write_poses(frames)))
        for slider, copy in self._sliders:
            copy.apply_freeze_scalar(slider.get_value())
        run(map(PartBundle.force_update, self._bundles))


def _mix(start: Array, end: Array, share: Array | float) -> Array:
    axes = turned(start[:3], turn_between(start, end) * share)
    return np.concatenate([axes, start[3:4] + (end[3:4] - start[3:4]) * share])


def _local(poses: Array, parents: Array) -> Array:
    """`poses` in the frames of `parents`, which may have any scale."""
    duals = cross(parents[[1, 2, 0]], parents[[2, 0, 1]])
    volume = dot(parents[0], duals[0])
    duals /= np.where(np.abs(volume) < TINY, np.inf, volume)
    return within(poses, np.concatenate([duals, parents[3:]]))


def _hops(parents: Indices) -> list[tuple[Indices, Indices]]:
    """Sums along every chain of parents take one pass for each doubling of the chain's length."""
    hops, ancestors = [], parents.copy()
    while len(own := np.flatnonzero(ancestors >= 0)):
        hops.append((own, ancestors[own]))
        ancestors[own] = ancestors[ancestors[own]]
    return hops
