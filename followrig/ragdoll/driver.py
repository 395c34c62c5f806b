"""The Actor that a ragdoll follows, and the body that carries that Actor, if any does.

A carrier moves with each step, and a clip perhaps only with each frame. So joints are read in the
carrier's frame, and its own motion is added for each step.
"""

from collections.abc import Callable, Sequence

import numpy as np
from panda3d.bullet import BulletCharacterControllerNode, BulletConvexHullShape, BulletRigidBodyNode
from panda3d.core import LPoint3f, NodePath, PandaNode

from followrig.base.spatial import (
    Array,
    rigid,
)
from followrig.bullet.bodies import Body
from followrig.bullet.pictures import is_finite, unsmoothed
from followrig.bullet.reading import is_dynamic
from followrig.bullet.transfer import net_matrix, read_poses
from followrig.character.character import Character, Characters
from followrig.ragdoll import tracking
from followrig.ragdoll.state import CarrierState
from followrig.skeleton.joint_target import JointInFrame, JointSource
from followrig.skeleton.skeleton import Skeleton
from followrig.targets.system import Targets
from followrig.targets.target import Binding, Target
from followrig.world.belonging.system import Belonging
from followrig.world.simulation import Simulation

ANKLE, FOOTING = 0.1, 0.5
"""Sizes above and below the soles, between which a body is what the Actor stands on."""
_CARRIERS = (BulletRigidBodyNode, BulletCharacterControllerNode)


class Driver:
    """`gone` is called when the Actor no longer exists."""

    def __init__(
        self, sim: Simulation, skeleton: Skeleton, state: CarrierState, gone: Callable[[], object]
    ) -> None:
        self._sim, self._skeleton, self._state, self.gone = sim, skeleton, state, gone
        self.bindings: list[Binding] = []
        self.carrier: NodePath | None = None
        """The nearest thing above the Actor that physics moves."""
        self.character: Character | None = None
        """The walker whose model the Actor is."""
        self._ancestors: tuple[PandaNode, ...] = ()
        self._absent: Sequence[PandaNode] = ()
        self._exclusions: list[Callable[[], None]] = []

    @property
    def rehomed(self) -> bool:
        """Whether the Actor has other ancestors since `settle_in`, or one has joined the world."""
        moved = self._skeleton.alive and self._skeleton.actor.get_nodes() != self._ancestors
        return moved or (self._skeleton.alive and any(map(self._is_attached, self._absent)))

    @property
    def carrier_node(self) -> PandaNode | None:
        """The carrier's body, or character controller."""
        if self.character:
            return self.character.capsule.node
        return self.carrier.node() if self.carrier else None

    def settle_in(self, bodies: Sequence[Body], hips: Array, soles: float, size: float) -> None:
        """Find the carrier, and let `bodies` through all that the Actor hangs under, unless it
        stands on it. `soles` is a height."""
        self.move_out()
        sim, actor, up = self._sim, self._skeleton.actor, np.array(self._sim.up)
        self._ancestors = actor.get_nodes()
        ankle, below = (
            hips + up * (soles + share * size - hips @ up) for share in (ANKLE, -FOOTING)
        )
        bodies_above = [node for node in self._ancestors if isinstance(node, _CARRIERS)]
        self._absent = [node for node in bodies_above if not self._is_attached(node)]
        for path in reversed(list(actor.get_ancestors())):
            node = path.node()
            if node not in bodies_above or node in self._absent:
                continue
            controller = isinstance(node, BulletCharacterControllerNode)
            body = sim.bodies.find(node)
            character = sim.shared(Characters).of.get(body) if body else None
            if controller or is_dynamic(node):
                self.carrier, self.character = character.pivot if character else path, character
            inside = controller or character or self._crosses(node, hips, ankle, size)
            if inside or not self._crosses(node, ankle, below, size):
                self._exclusions += [sim.filters.exclude(own, node) for own in bodies if own.alive]
        sim.shared(Belonging).note_change()

    def move_out(self) -> None:
        while self._exclusions:
            self._exclusions.pop()()
        self.leave_carrier()

    def leave_carrier(self) -> None:
        """The bodies go on passing through it."""
        self.return_control()
        self.carrier = self.character = None

    def return_control(self) -> None:
        if (character := self.character) and character.capsule.body.alive:
            if character.down and not character.take_control(character.capsule.velocity):
                character.stand_at(character.capsule.feet)
            character.state.rising = False

    def bind(self, joints: Sequence[str], *, in_world: bool = False) -> None:
        """Follow these joints from where they are now: no move before now counts as speed.

        With `in_world` they are ordinary targets, which need no `carry`.
        """
        while self.bindings:
            self.bindings.pop().release()
        skeleton, carrier = self._skeleton, None if in_world else self.carrier
        for joint in joints if skeleton.alive else ():
            source = (
                JointInFrame(skeleton, joint, carrier) if carrier else JointSource(skeleton, joint)
            )
            target = Target(source)
            self.bindings.append(self._sim.shared(Targets).bind("the driver", target, self.gone))
        if carrier:
            self._state.pose = self._carrier_pose(carrier)

    def carry(self, carrier: NodePath, motion: Array, surge: Array) -> None:
        """See `tracking.carry`."""
        h, known = self._sim.step_size, None
        if self.character:  # Its next move is known already.
            capsule = self.character.capsule
            known = capsule.velocity + capsule.gravity * h
        tracking.carry(self._state, self._carrier_pose(carrier), known, motion, surge, h)

    def drawn_offset(self, steps: float) -> Array:
        """(3, 1) from where the carrier takes the Actor in so many steps, to where it is drawn."""
        if not self._skeleton.alive:
            return np.zeros((3, 1))
        actor = self._skeleton.actor
        lag = net_matrix(actor).get_row3(3) - unsmoothed(actor).get_row3(3)
        offset: Array = self._state.velocity[0] * (-steps * self._sim.step_size)
        return offset if lag.is_nan() else offset + np.array([[lag.x], [lag.y], [lag.z]])

    def _is_attached(self, node: PandaNode) -> bool:
        return node in self._sim.bodies.attached or node in self._sim.bullet.get_characters()

    def _carrier_pose(self, carrier: NodePath) -> Array:
        matrix = unsmoothed(carrier)
        return rigid(read_poses([matrix])) if is_finite(matrix) else self._state.pose

    def _crosses(self, node: PandaNode, start: Array, end: Array, size: float) -> bool:
        """Whether a segment meets a body. A ray would miss one that was only just placed."""
        shape, probe = BulletConvexHullShape(), BulletRigidBodyNode("probe")
        shape.set_margin(0.01 * size)
        shape.add_point(LPoint3f(*start))
        shape.add_point(LPoint3f(*end))
        probe.add_shape(shape)
        return self._sim.bullet.contact_test_pair(probe, node).get_num_contacts() > 0
