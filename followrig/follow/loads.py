"""Finds which followers touch or are joined, and what each of them carries."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from panda3d.bullet import (
    BulletConstraint,
    BulletRigidBodyNode,
    BulletSphericalConstraint,
)
from panda3d.core import LVector3f, PandaNode

from followrig.base.saved import saved
from followrig.base.vectors import Vector
from followrig.bullet.contacts import ContactGraph
from followrig.bullet.queries import is_dynamic
from followrig.follow.law.drive_table import LOAD_INERTIA, LOAD_RIDES, LOAD_TENSOR
from followrig.follow.stacks import riders, weigh
from followrig.world.simulation import Simulation

T = TypeVar("T")


@saved("followers.tie")
class Connection(NamedTuple):
    """A contact, joint or rope from one body to another, or to the world."""

    other: PandaNode | None
    joined: bool
    borne: bool
    """Whether the first may have to hold the other up."""


_BLOCKED = Connection(None, False, False)


class LoadGraph:
    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._noted: list[tuple[PandaNode, Connection]] = []
        self._restored = False
        """Whether `_noted` stands in for Bullet's contacts."""
        self.drop_caches()

    def drop_caches(self) -> None:
        self._constraints: Sequence[BulletConstraint] = ()
        self._joints: dict[PandaNode, list[tuple[BulletConstraint, Connection]]] = {}
        self._current_notes: dict[PandaNode, list[Connection]] = {}
        self._trusts_bullet, self._up = True, self._sim.up
        self._contacts: ContactGraph = {}
        self._connections: dict[PandaNode, list[Connection]] = {}

    def save(self, nodes: Iterable[PandaNode]) -> list[tuple[PandaNode, Connection]]:
        """The contacts that matter to these bodies in the next step. Bullet cannot save its own."""
        contacts = {} if self._restored else self._sim.manifolds.graph()
        self._up = self._sim.up
        noted, found = _by_node(self._noted), list[tuple[PandaNode, Connection]]()
        reached = dict.fromkeys(node for node in nodes if node in contacts or node in noted)
        for node in (waiting := list(reached)):  # grows as it goes
            for connection in dict.fromkeys([*noted.get(node, ()), *self._resting(node, contacts)]):
                found.append((node, connection))
                if connection.other is not None and connection.other not in reached:
                    reached[connection.other] = None
                    waiting.append(connection.other)
        return found

    def load(self, connections: list[tuple[PandaNode, Connection]]) -> None:
        self._noted, self._restored = (
            [(node, connection) for node, connection in connections if node is not None],
            True,
        )

    def note(self, node: PandaNode, other: PandaNode | None, *, joined: bool = False) -> None:
        """In the next step, count `other` as resting on `node` or joined to it.

        Legs and ropes need this, as they leave no contact or constraint to be found.
        """
        self._noted.append((node, Connection(other, joined, True)))
        if joined and other is not None:
            self._noted.append((other, Connection(node, joined, True)))

    def update(self) -> None:
        """Before each step."""
        self._current_notes, self._noted = _by_node(self._noted) if self._noted else {}, []
        self._trusts_bullet, self._restored = not self._restored, False
        self._contacts, self._connections = {}, {}

    def connected(self, places: Mapping[PandaNode, int]) -> list[int]:
        """The places of those that touch or are joined. Ask this first in a step."""
        if self._trusts_bullet:
            self._contacts = self._sim.manifolds.graph()
        constraints = self._sim.bullet.get_constraints()
        if constraints != self._constraints:
            self._constraints = constraints
            self._joints = _by_node(
                (n, (c, connection)) for c in constraints for n, connection in _ends(c)
            )
        known = places.keys()
        near = known & self._contacts.keys()
        if self._joints or self._current_notes:
            near |= known & self._joints.keys() | known & self._current_notes.keys()
        if not near:
            return []
        self._up = self._sim.up
        return sorted(map(places.__getitem__, filter(self._connections_of, near)))

    def carried(self, node: PandaNode, stops: Container[PandaNode]) -> dict[PandaNode, bool]:
        """The bodies that a body may hold up: True for each that is joined, False if it rests.

        The search does not go on from `stops`, which hold up their own loads.
        """
        found, waiting = {node: True}, [node]
        for near in waiting:  # grows as it goes
            for other, joined, borne in self._connections_of(near):
                if borne and other is not None and other not in found and is_dynamic(other):
                    found[other] = joined and found[near]
                    waiting += [] if other in stops else [other]
        del found[node]
        return found

    def measure(
        self,
        node: BulletRigidBodyNode,
        carried: dict[PandaNode, bool],
        point: list[float],
        h: float,
    ) -> list[float] | None:
        """A column of the loads, if it has any, for a body whose control point is at `point`."""
        # On a joint to what it does not carry, the body's own mass swings round the pivot.
        inertia = 0.0
        for joint, connection in self._joints.get(node, ()):
            if joint.is_enabled() and connection.other not in carried:
                inertia = max(inertia, node.get_mass() * _pivot(joint, node).length_squared())
        if not (carried or inertia):
            return None
        load = weigh(carried, Vector(*point), h)
        for row in (LOAD_INERTIA, LOAD_TENSOR, LOAD_TENSOR + 4, LOAD_TENSOR + 8):
            load[row] += inertia
        load[LOAD_RIDES] = float(not all(carried.values()))
        return load

    def _connections_of(self, node: PandaNode) -> list[Connection]:
        if (connections := self._connections.get(node)) is None:
            connections = self._connections[node] = self._resting(node, self._contacts)
            if node in self._joints:
                connections[:0] = [
                    connection for joint, connection in self._joints[node] if joint.is_enabled()
                ]
            if node in self._current_notes:
                connections[:0] = self._current_notes[node]
        return connections

    def _resting(self, node: PandaNode, contacts: ContactGraph) -> list[Connection]:
        connections = []
        for other in riders(node, contacts, self._up):
            connections.append(_BLOCKED if other is None else Connection(other, False, True))
        return connections


def _by_node(items: Iterable[tuple[PandaNode, T]]) -> dict[PandaNode, list[T]]:
    grouped: dict[PandaNode, list[T]] = {}
    for node, item in items:
        grouped.setdefault(node, []).append(item)
    return grouped


def _ends(constraint: BulletConstraint) -> Iterator[tuple[PandaNode, Connection]]:
    a, b = constraint.get_rigid_body_a(), constraint.get_rigid_body_b()
    for node, other in ((a, b), (b, a)):
        if node is not None:
            yield node, Connection(other, True, True)


def _pivot(constraint: BulletConstraint, node: PandaNode) -> LVector3f:
    """In the body's frame. It is never kept, since a joint's frames may move."""
    side = "a" if constraint.get_rigid_body_a() == node else "b"
    if isinstance(constraint, BulletSphericalConstraint):
        return LVector3f(getattr(constraint, f"get_pivot_in_{side}")())
    return LVector3f(getattr(constraint, f"get_frame_{side}")().get_pos())
