"""Wakes what has lost its support. Bullet wakes a body only when a moving one comes near it."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import chain, compress, filterfalse
from operator import ne

from panda3d.bullet import BulletConstraint, BulletRigidBodyNode, BulletWorld
from panda3d.core import LVector3f, PandaNode

from followrig.base.saved import saved
from followrig.bullet.bodies import Bodies
from followrig.bullet.contacts import Manifolds
from followrig.bullet.reading import asleep_among, awake_among, is_dynamic, is_solid, pose_marks
from followrig.world.supports import Supports

LEAST_SLOPE = 0.02
"""A contact can hold a body up if this much of its normal points against gravity."""


@saved("waking")
@dataclass(slots=True)
class WakingState:
    gravity: LVector3f
    """That all bodies have been told of."""
    moved: set[PandaNode] = field(default_factory=set)
    """By user code, since the last step."""
    stirred: set[BulletRigidBodyNode] = field(default_factory=set)
    """To be woken before the next step."""
    arrived: set[PandaNode] = field(default_factory=set)
    """Moved before the last step, which found what they are now against."""


class Waking:
    """`held` says whether a body may sleep in the air. Removal wakes through `Bodies.wake_near`."""

    def __init__(
        self,
        bullet: BulletWorld,
        bodies: Bodies,
        manifolds: Manifolds,
        held: Callable[[PandaNode], bool],
    ) -> None:
        self._bullet, self._bodies, self._manifolds, self._held = bullet, bodies, manifolds, held
        self.state = WakingState(LVector3f(bullet.get_gravity()))
        self.awake: list[BulletRigidBodyNode] = []
        """As of the last step's end, or of the last user code."""
        self._pose_marks: tuple[list[BulletRigidBodyNode], list[object]] | None = None
        """Of those that the last step left awake. None if nothing rested on anything."""
        self._stepped = False
        """Whether those are yet to be noted."""
        self._supports: Supports | None = None
        """A cache. None when it is due to be made anew."""

    def set_gravity(self, gravity: LVector3f) -> None:
        for node in self._bodies.attached if gravity != self._bullet.get_gravity() else ():
            node.set_active(True)  # Bullet passes sleeping bodies over.
        self._bullet.set_gravity(gravity)
        self.state.gravity = gravity

    def after_step(self) -> None:
        self.awake, self._pose_marks, self._stepped = self._list_awake(), None, True
        if self._supports is None:
            self._supports = Supports(self._bodies, self._neighbours())

    def note_poses(self) -> None:
        """Before user code runs."""
        if self._stepped and self._manifolds.count:
            self._pose_marks = self.awake, pose_marks(self.awake)
        self._stepped = False

    def note_restored(self) -> None:
        self._supports = None
        self.after_step()
        self.note_poses()

    def drop_supports(self) -> None:
        """Call this when bodies have fallen asleep, so that `after_step` notes their supports."""
        if self._supports is not None:
            self.state.stirred.update(self._supports.abandoned())
        self._supports = None

    def note_move(self, node: PandaNode) -> None:
        """Call this before a system moves or reshapes a body, within a step."""
        for other in self._around({node}):
            other.set_active(True)
        self.state.arrived.add(node)

    def look_for_changes(self, *, disturbed: bool) -> None:
        """Before a step. If user code has run, it may have moved bodies or changed gravity."""
        if disturbed:
            self._spread_gravity()
            self.awake = self._list_awake()
        state = self.state
        if self._supports is not None:
            state.stirred.update(self._supports.abandoned(forget=True))
        moved = self._moved(self.awake) if disturbed else None
        if moved or state.arrived or state.moved or state.stirred:
            state = self._with_moves(moved or set())
            self.state = WakingState(state.gravity, arrived=state.moved)
            for node in state.stirred:
                node.set_active(True)
            if state.stirred:
                self.awake = self._list_awake()

    def save(self) -> WakingState:
        state = self._with_moves(self._moved(self._list_awake()))
        if self._supports is not None:
            state.stirred.update(self._supports.abandoned())
        return state

    def drop_caches(self) -> None:
        self.state = self.save()
        self.note_restored()

    def fallen_asleep(self) -> list[BulletRigidBodyNode]:
        asleep = filter(is_dynamic, asleep_among(self.awake))
        return [node for node in asleep if node in self._bodies.attached]

    def wake_unsupported(self, sleepers: Collection[BulletRigidBodyNode]) -> None:
        """A body that was calm for long sleeps as soon as its support is out of reach."""
        loose = {node for node in sleepers if not (node.is_active() or self._floats(node))}
        if not loose:
            return
        bears: defaultdict[PandaNode | None, list[PandaNode | None]] = defaultdict(list)
        for node, other, sign, points in self._manifolds.of(loose):
            up = _weight(node).normalized() * -sign
            if is_solid(other) and any(p.normal_world_on_b.dot(up) > LEAST_SLOPE for p in points):
                bears[other].append(node)
        for constraint in self._bullet.get_constraints():
            if constraint.is_enabled():
                a, b = constraint.get_rigid_body_a(), constraint.get_rigid_body_b()
                bears[a].append(b)
                bears[b].append(a)
        bears[None] += [vehicle.get_chassis() for vehicle in self._bullet.get_vehicles()]
        firm = [support for support in bears if support not in loose]
        while firm:
            borne = loose.intersection(bears[firm.pop()])
            loose -= borne
            firm += borne
        for node in loose:
            node.set_active(True)

    def close(self) -> None:
        self.awake, self._pose_marks, self.state = [], None, WakingState(self.state.gravity)
        self._supports, self._held = None, lambda node: False

    def _list_awake(self) -> list[BulletRigidBodyNode]:
        return awake_among(self._bodies.attached)

    def _moved(self, awake: list[BulletRigidBodyNode]) -> set[PandaNode]:
        """By user code. Panda3D wakes those, even if static."""
        if self._pose_marks is None:
            return set()
        now = pose_marks(awake)
        if (awake, now) == self._pose_marks:
            return set()
        differ = map(ne, now, map(dict(zip(*self._pose_marks, strict=True)).get, awake))
        # Bullet itself keeps awake all that touches a kinematic body.
        return {node for node in compress(awake, differ) if not node.is_kinematic()}

    def _with_moves(self, moved: set[PandaNode]) -> WakingState:
        state = self.state
        stirred = self._around(moved | state.arrived)
        return WakingState(state.gravity, state.moved | moved, state.stirred | stirred)

    def _around(self, nodes: set[PandaNode]) -> set[BulletRigidBodyNode]:
        """The dynamic bodies that are among some bodies, or near them."""
        pairs = filterfalse(nodes.isdisjoint, self._manifolds.near() if nodes else ())
        return set(filter(is_dynamic, chain.from_iterable(pairs)))

    def _neighbours(self) -> list[tuple[PandaNode, PandaNode]]:
        """The pairs of bodies that are near each other, or joined."""
        joints = filter(BulletConstraint.is_enabled, self._bullet.get_constraints())
        joined = [(joint.get_rigid_body_a(), joint.get_rigid_body_b()) for joint in joints]
        return [*self._manifolds.near(), *joined]

    def _floats(self, node: BulletRigidBodyNode) -> bool:
        return self._held(node) or not _weight(node).length_squared()

    def _spread_gravity(self) -> None:
        """The game may have set it on the BulletWorld, which tells only bodies that are awake."""
        old, new = self.state.gravity, LVector3f(self._bullet.get_gravity())
        if new != old:
            self.state.gravity = new
            for node in filter(is_dynamic, self._bodies.attached):
                if node.get_gravity() == old:
                    node.set_gravity(new)
                    node.set_active(True)
                elif node.is_active():
                    node.set_active(True)  # It may be about to sleep.


def _weight(node: PandaNode) -> LVector3f:
    """The pull of gravity, along the axes that are not locked."""
    assert isinstance(node, BulletRigidBodyNode)
    pull = LVector3f(node.get_gravity())
    pull.componentwise_mult(node.get_linear_factor())
    return pull
