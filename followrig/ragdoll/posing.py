"""The joints' poses that the bodies call for, for all ragdolls in one pass."""

from collections.abc import Sequence

import numpy as np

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
from followrig.skeleton.hierarchy import hops, summed


class PhysicalPose:
    """`parents` has each part's parent, or -1 if no joint holds it to one."""

    def __init__(
        self, ragdolls: Sequence[Articulation], centre: Array, parts: PartState, parents: Indices
    ) -> None:
        self._parts, self._parents, self._loose = parts, parents, np.flatnonzero(parents < 0)
        self._centre, self._stacks = centre, [each.stack for each in ragdolls]
        self._joints = shared([each.state.joints for each in ragdolls])
        part_counts = [len(each.bodies) for each in ragdolls]
        joint_counts = [len(each.owners) for each in ragdolls]
        self._owners = renumber([each.owners for each in ragdolls], part_counts)
        self._part_joints = renumber([each.joint_numbers for each in ragdolls], joint_counts)
        self._hops = hops(parents)
        spans = map(slice, np.cumsum([0, *part_counts]), np.cumsum(part_counts))
        drivers = zip((each.driver for each in ragdolls), spans, strict=True)
        self._drivers = [(driver, own) for driver, own in drivers if driver.carrier]

    def hold(self) -> None:
        """A joint with no body keeps the pose that it was last shown in, as its part goes limp."""
        driver = np.concatenate([stack.driver for stack in self._stacks], -1)
        self._joints.held[:] = self._carried(driver)[2]

    def joints(self, driver: Array, after: Array, behind: float) -> Array:
        """`after` is the bodies' poses now; they are shown `behind` (0 to 1) of a step earlier."""
        parts = self._parts
        shown = self._between_steps(after, behind) if behind else after.copy()
        shown[3] -= to_world(self._centre, shown)
        (acted, carried, held), pivot = self._carried(driver), parts.pivot
        if parts.blend.min() < 1:
            share = 1 - parts.blend
            shown = _mix(shown, acted, share)
            held = held + (carried - held) * share[self._owners]
            pivot = pivot + (within(acted, acted.take(self._parents, -1))[3] - pivot) * share

        # Only the root's place is taken from physics, so bones keep their lengths under any load.
        place = to_world(pivot, shown.take(self._parents, -1))
        place[:, self._loose] = shown[3].take(self._loose, -1)
        shown[3] = summed(place, self._hops)
        return compose(held, shown.take(self._owners, -1))

    def _between_steps(self, after: Array, behind: float) -> Array:
        """A driver's clip is drawn a step ahead of smoothed bodies, so what is pinned to it is too.
        Only its carrier's travel is not."""
        lead = self._parts.power[PIN] ** 3
        shown = _mix(after, self._parts.before, behind - lead)
        for driver, own in self._drivers:
            shown[3, :, own] += driver.drawn_offset(1 - behind) * lead[own]
        return shown

    def _carried(self, driver: Array) -> tuple[Array, Array, Array]:
        """The driver's parts; its joints in those; and the joints as far as they still move."""
        acted = rigid(driver.take(self._part_joints, -1))
        carried, held = within(driver, acted.take(self._owners, -1)), self._joints.held
        return acted, carried, held + (carried - held) * liveliness(self._parts)[self._owners]


def _mix(start: Array, end: Array, share: Array | float) -> Array:
    return moved(start, displacement(start, end) * share)
