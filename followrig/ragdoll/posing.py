"""The joints' poses that the bodies call for, for all ragdolls in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from followrig.base.compiled import COMPILED
from followrig.base.spatial import (
    Array,
    Indices,
    compose,
    displacement,
    moved,
    rigid,
    to_world,
    within,
)
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.muscles import liveliness
from followrig.ragdoll.state import PIN, PartState
from followrig.skeleton.columns import renumber, shared
from followrig.skeleton.hierarchy import Hops, hops, summed


@dataclass(frozen=True, slots=True)
class PartTree:
    centre: Array
    parents: Indices
    """Each part's parent, or -1 if no joint holds it to one."""
    hops: Hops
    owners: Indices
    """For each joint, the part that carries it."""


class PhysicalPose:
    def __init__(
        self, ragdolls: Sequence[Articulation], centre: Array, parts: PartState, parents: Indices
    ) -> None:
        self._parts, self.stacks = parts, [each.stack for each in ragdolls]
        self._joints = shared([each.state.joints for each in ragdolls])
        part_counts = [len(each.bodies) for each in ragdolls]
        joint_counts = [len(each.owners) for each in ragdolls]
        owners = renumber([each.owners for each in ragdolls], part_counts)
        self._part_joints = renumber([each.joint_numbers for each in ragdolls], joint_counts)
        self._tree = PartTree(centre, parents, hops(parents), owners)
        spans = map(slice, np.cumsum([0, *part_counts]), np.cumsum(part_counts))
        drivers = zip((each.driver for each in ragdolls), spans, strict=True)
        self._drivers = [(driver, own) for driver, own in drivers if driver.carrier]

    def hold(self) -> None:
        """A joint with no body keeps the pose that it was last shown in, as its part goes limp."""
        driver = np.concatenate([stack.driver for stack in self.stacks], -1)
        acted, held = rigid(driver.take(self._part_joints, -1)), self._joints.held
        held[:] = held_joints(self._tree, self._parts, held, driver, acted)

    def joints(self, driver: Array, bodies: Array, behind: float) -> Array:
        """`bodies` is their poses now; they are shown `behind` (0 to 1) of a step earlier."""
        if behind:
            offsets = np.zeros(bodies.shape[1:])
            for carried, own in self._drivers:
                offsets[:, own] = carried.drawn_offset(1 - behind)
            bodies = between_steps(self._parts, bodies, offsets, behind)
        acted = rigid(driver.take(self._part_joints, -1))
        return shown_joints(self._tree, self._parts, self._joints.held, driver, acted, bodies)


def held_joints(
    tree: PartTree, parts: PartState, held: Array, driver: Array, acted: Array
) -> Array:
    """The joints in their parts, as far as they still move. `acted` is the driver's parts."""
    carried = within(driver, acted.take(tree.owners, -1))
    return held + (carried - held) * liveliness(parts)[tree.owners]


def between_steps(parts: PartState, after: Array, offsets: Array, behind: float) -> Array:
    """A driver's clip is drawn a step ahead of smoothed bodies, so what is pinned to it is too.
    Only its carrier's travel is not, which `offsets` takes back."""
    lead = parts.power[PIN] ** 3
    shown = _mix(after, parts.before, behind - lead)
    shown[3] += offsets * lead
    return shown


def shown_joints(
    tree: PartTree, parts: PartState, held: Array, driver: Array, acted: Array, bodies: Array
) -> Array:
    held, shown, pivot = held_joints(tree, parts, held, driver, acted), bodies.copy(), parts.pivot
    shown[3] -= to_world(tree.centre, shown)
    if parts.blend.min() < 1:
        share = 1 - parts.blend
        shown = _mix(shown, acted, share)
        held += (within(driver, acted.take(tree.owners, -1)) - held) * share[tree.owners]
        pivot = pivot + (within(acted, acted.take(tree.parents, -1))[3] - pivot) * share

    # Only the root's place is taken from physics, so bones keep their lengths under any load.
    places = np.where(tree.parents < 0, shown[3], to_world(pivot, shown.take(tree.parents, -1)))
    shown[3] = summed(places, tree.hops)
    return compose(held, shown.take(tree.owners, -1))


def _mix(start: Array, end: Array, share: Array | float) -> Array:
    return moved(start, displacement(start, end) * share)


if COMPILED:
    from followrig.ragdoll._posing import between_steps, held_joints, shown_joints
