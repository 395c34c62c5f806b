"""A saved ragdoll, for one that is now cut into other parts. Parts are matched by joint.

A body has its joint's axes in any fit, so the saved rotations hold. Its origin is its centre of
mass, which depends on the fit, so the places are worked out again from joint to joint.
"""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from followrig.base.spatial import Array, length, to_world
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.state import RagdollState

SAME_CENTRE = 1e-3
"""Sizes. Centres of mass that differ by less belong to the same fit."""
WIDEST_GAP = 0.02
"""Sizes. Where the saved centres are not known, a joint that is open by more shows another fit."""

_OF_THE_FIT = ("pivot", "pivot_set", "target", "before")
"""The fields of `PartState` that mean nothing in another fit."""


def fits(ragdoll: Articulation, names: Sequence[str | None], centres: Array | None) -> bool:
    """Whether the saved parts are the present ones. The bodies have their saved poses."""
    if len(names) != len(ragdoll.names):
        return False
    if any(saved not in (None, own) for saved, own in zip(names, ragdoll.names, strict=True)):
        return False
    if centres is not None:
        return bool(np.abs(centres - ragdoll.settings.centre).max() < SAME_CENTRE * ragdoll.size)
    poses = ragdoll.poses()
    slips = _joined_places(ragdoll, poses) - poses[3]
    whole = [p for p, parent in enumerate(ragdoll.parents) if p and names[p] and names[parent]]
    gaps = length(slips - slips[:, ragdoll.parents])[0, whole]
    return bool(gaps.max(initial=0) < WIDEST_GAP * ragdoll.size)


def refit(ragdoll: Articulation, names: Sequence[str | None], state: RagdollState) -> None:
    """Put all of the present bodies in place, and give a saved state the present parts."""
    saved = [part for part, name in enumerate(ragdoll.names) if name in names]
    # A new part takes after the nearest saved one above it.
    donors: list[int] = []
    for part, parent in enumerate(ragdoll.parents):
        donors.append(part if part in saved else donors[parent] if part else [*saved, 0][0])

    poses, acted = ragdoll.poses(), ragdoll.driver_poses()
    for part, donor in enumerate(donors):
        if part != donor:
            poses[:3, :, part] = acted[:3, :, part] @ acted[:3, :, donor].T @ poses[:3, :, donor]
            node, other = ragdoll.nodes[part], ragdoll.nodes[donor]
            node.set_linear_velocity(other.get_linear_velocity())
            node.set_angular_velocity(other.get_angular_velocity())
    places, known = _joined_places(ragdoll, poses), saved or [0]
    poses[3] = places + (poses[3] - places)[:, known].mean(1, keepdims=True)
    ragdoll.place(poses)

    columns = [names.index(ragdoll.names[donor]) if saved else 0 for donor in donors]
    for field in fields(state.parts):
        own, old = getattr(ragdoll.state.parts, field.name), getattr(state.parts, field.name)
        setattr(
            state.parts, field.name, own.copy() if field.name in _OF_THE_FIT else old[..., columns]
        )
    state.stumble = state.rise = None
    state.joints.held = ragdoll.state.joints.held.copy()


def _joined_places(ragdoll: Articulation, poses: Array) -> Array:
    """(3, parts) where bodies with these rotations are, from the root, if every joint is closed."""
    joints = to_world(ragdoll.state.parts.pivot, poses[..., ragdoll.parents])
    joints[:, 0] = 0
    for part, parent in enumerate(ragdoll.parents[1:], 1):
        joints[:, part] += joints[:, parent]
    return joints + to_world(ragdoll.settings.centre, poses)
