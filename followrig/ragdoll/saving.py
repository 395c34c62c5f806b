"""A ragdoll's part of a snapshot."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
from panda3d.core import NodePath, PandaNode, TransformState

from followrig.base.saved import saved
from followrig.base.spatial import Array
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.refitting import fits, refit
from followrig.ragdoll.standby import Standby
from followrig.ragdoll.state import RagdollState
from followrig.targets.system import BindingStates, Targets

_IN_PLACE = ("parts", "joints", "carrier")


@saved("ragdoll")
@dataclass(slots=True)
class RagdollRecord:
    state: RagdollState
    place: TransformState | None
    """Of the driver's node, which getting up moves. None if the Actor had gone."""
    carrier: PandaNode | None
    bindings: BindingStates
    """Of the driver's joints, in the carrier's frame."""
    names: list[str | None] | None
    """The joint of each part. None stands for a name, or all of them, that is not known."""
    centres: Array | None = None
    """Of each part's mass, in its joint's frame."""
    tied: tuple[str, ...] = ()
    """The parts that keep to the driver's pose while it is switched off."""


class SavedRagdoll:
    kind = "ragdoll"

    def __init__(
        self, ragdoll: Articulation, standby: Standby, discard: Callable[[Articulation], None]
    ) -> None:
        self._ragdoll, self._standby, self._discard = ragdoll, standby, discard
        self.label = f"the ragdoll of {len(ragdoll.owners)} joints"

    def remove(self) -> None:
        self._discard(self._ragdoll)

    def save(self) -> RagdollRecord:
        ragdoll, driver, skeleton = self._ragdoll, self._ragdoll.driver, self._ragdoll.skeleton
        return RagdollRecord(
            ragdoll.state,
            skeleton.actor.get_transform() if skeleton.alive else None,
            driver.carrier_node,
            ragdoll.sim.shared(Targets).save_bindings(driver.bindings),
            list(ragdoll.names),
            ragdoll.settings.centre,
            tuple(ragdoll.names[part] for part in ragdoll.tied),
        )

    def differences(self, record: RagdollRecord) -> list[str]:
        alive = self._ragdoll.skeleton.alive
        if not self._same_skeleton(record):
            return [f"{self.label} has another skeleton"]
        changed = alive == (record.place is None)
        return [f"the Actor of {self.label} is {'new' if alive else 'gone'}"] * changed

    def arrange(self, record: RagdollRecord) -> None:
        ragdoll, names = self._ragdoll, record.names
        if names and self._same_skeleton(record) and not fits(ragdoll, names, record.centres):
            refit(ragdoll, names, record.state)
            record.names = None

    def load(self, record: RagdollRecord) -> None:
        ragdoll = self._ragdoll
        if not self._same_skeleton(record):
            return
        if record.place is not None and ragdoll.skeleton.alive:
            ragdoll.skeleton.actor.set_transform(record.place)
        ragdoll.sim.saved.afterwards.append(partial(self._load, record))

    def _same_skeleton(self, record: RagdollRecord) -> bool:
        return record.state.joints.held.shape == self._ragdoll.state.joints.held.shape

    def _load(self, record: RagdollRecord) -> None:
        """Once the driver is posed, and whatever carries it is in place."""
        ragdoll, driver, state = self._ragdoll, self._ragdoll.driver, self._ragdoll.state
        switched, state.enabled = state.enabled != record.state.enabled, record.state.enabled
        tied = ragdoll.tied
        if switched or state.escape or record.state.escape:
            self._standby.apply()
        self._standby.load(record.tied)
        if switched or driver.rehomed or tied != ragdoll.tied:
            ragdoll.bind()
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
        driven = record.place is not None and state.driven
        if record.carrier == driver.carrier_node and driven and record.names:
            ragdoll.sim.shared(Targets).load_bindings(driver.bindings, record.bindings)
        else:
            ragdoll.bind()
        if driven and not record.names:
            ragdoll.acted()  # Reads the driver.
            state.parts.target[:4] = ragdoll.driver_poses()
        ragdoll.belonging.note_change()
        # In older saves, a ragdoll that was saved just after its player's teleport is yet to go.
        if (character := driver.character) and state.enabled:
            place = state.carrier.pose[3, :, 0]
            if math.dist(place, character.pivot.get_pos(NodePath())) > ragdoll.size:
                ragdoll.go_to_driver()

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
