"""A ragdoll's part of a snapshot."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
from panda3d.core import PandaNode, TransformState

from followrig.base.saved import saved
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.state import RagdollState
from followrig.targets.system import BindingStates, Targets

_IN_PLACE = ("parts", "joints", "carrier")


@saved
@dataclass(slots=True)
class RagdollRecord:
    state: RagdollState
    place: TransformState | None
    """Of the driver's node, which getting up moves. None if the Actor had gone."""
    carrier: PandaNode | None
    bindings: BindingStates
    """Of the driver's joints, in the carrier's frame."""


class SavedRagdoll:
    def __init__(self, ragdoll: Articulation) -> None:
        self._ragdoll = ragdoll
        parts, joints = len(ragdoll.names), len(ragdoll.owners)
        self.label = f"the ragdoll of {parts} parts and {joints} joints from {ragdoll.names[0]!r}"

    def save(self) -> RagdollRecord:
        ragdoll, driver, skeleton = self._ragdoll, self._ragdoll.driver, self._ragdoll.skeleton
        return RagdollRecord(
            ragdoll.state,
            skeleton.actor.get_transform() if skeleton.alive else None,
            driver.carrier_node,
            ragdoll.sim.shared(Targets).save_bindings(driver.bindings),
        )

    def differences(self, record: RagdollRecord) -> list[str]:
        alive = self._ragdoll.skeleton.alive
        changed = alive == (record.place is None)
        return [f"the Actor of {self.label} is {'new' if alive else 'gone'}"] * changed

    def load(self, record: RagdollRecord) -> None:
        ragdoll = self._ragdoll
        if record.place is not None and ragdoll.skeleton.alive:
            ragdoll.skeleton.actor.set_transform(record.place)
        ragdoll.sim.saved.afterwards.append(partial(self._load, record))

    def _load(self, record: RagdollRecord) -> None:
        """Once the driver is posed, and whatever carries it is in place."""
        ragdoll, driver, state = self._ragdoll, self._ragdoll.driver, self._ragdoll.state
        switched, state.enabled = state.enabled != record.state.enabled, record.state.enabled
        if switched or driver.rehomed:
            ragdoll.bind()
        if switched or state.escape or record.state.escape:
            ragdoll.set_simulated()
        self._tell_bullet(record.state)
        may_sleep = state.may_sleep
        for field in fields(state):
            value = getattr(record.state, field.name)
            if field.name in _IN_PLACE:
                _fill(getattr(state, field.name), value)
            else:
                setattr(state, field.name, value)
        if may_sleep != state.may_sleep:
            ragdoll.set_sleep_speeds()
        state.driven = ragdoll.skeleton.alive
        state.parts.strength *= state.driven
        if record.carrier == driver.carrier_node and record.place is not None and state.driven:
            ragdoll.sim.shared(Targets).load_bindings(driver.bindings, record.bindings)
        else:
            ragdoll.bind()

    def _tell_bullet(self, new: RagdollState) -> None:
        ragdoll, old = self._ragdoll, self._ragdoll.state.parts
        for part in np.flatnonzero(new.parts.grip != old.grip).tolist():
            ragdoll.nodes[part].set_friction(float(new.parts.grip[part]))
        for part in np.flatnonzero((new.parts.pivot_set != old.pivot_set).any(0)).tolist():
            centre = ragdoll.settings.centre[:, ragdoll.parents[part]]
            if (joint := ragdoll.joints.get(part)) and joint.alive:
                joint.move_pivot(new.parts.pivot_set[:, part] - centre)
        if new.escape and new.escape.passing:
            new.escape.passing = list(filter(None, new.escape.passing))
            for body in new.escape.passing:
                body.node.set_collision_response(False)


def _fill(own: Any, saved: Any) -> None:
    """In place, since a batch shares the arrays."""
    for field in fields(own):
        now, value = getattr(own, field.name), getattr(saved, field.name)
        if not isinstance(now, np.ndarray):
            setattr(own, field.name, value)
        elif now.shape == value.shape:
            now[:] = value
        else:
            raise ValueError(f"a ragdoll's {field.name} has the shape {value.shape}")
