"""Finds which followers touch or are joined, and what each of them carries."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import compress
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
from followrig.follow.law.drive_table import LOAD_INERTIA, LOAD_RIDES, LOAD_TENSOR
from followrig.follow.stacks import carried, riders, touches_solid, weigh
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
        self._enabled: list[bool] = []
        self._joints: dict[PandaNode, list[tuple[BulletConstraint, Connection]]] = {}
        self._joined: dict[PandaNode, list[Connection]] = {}
        """These two hold the constraints that are enabled."""
        self._current_notes: dict[PandaNode, list[Connection]] = {}
        self._links: dict[PandaNode, list[Connection]] = {}
        """This step's notes and joints together."""
        self._trusts_bullet, self._up = True, self._sim.up
        self._contacts: ContactGraph = {}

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
        self._contacts = {}

    def connected(self, places: Mapping[PandaNode, int]) -> list[int]:
        """The places of those that touch or are joined. Ask this first in a step."""
        if self._trusts_bullet:
            self._contacts = self._sim.manifolds.graph()
        self._links = self._find_joints()
        if notes := self._current_notes:
            self._links = self._links | {n: notes[n] + self._links.get(n, []) for n in notes}
        known, contacts = places.keys(), self._contacts
        near = known & self._links.keys()
        near.update(node for node in known & contacts.keys() if touches_solid(node, contacts))
        if near:
            self._up = self._sim.up
        return sorted(map(places.__getitem__, near))

    def carried(self, node: PandaNode, stops: Container[PandaNode]) -> dict[PandaNode, bool]:
        """See `stacks.carried`."""
        return carried(node, self._links, self._contacts, self._up, stops)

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
            if connection.other not in carried:
                inertia = max(inertia, node.get_mass() * _pivot(joint, node).length_squared())
        if not (carried or inertia):
            return None
        load = weigh(carried, Vector(*point), h)
        for row in (LOAD_INERTIA, LOAD_TENSOR, LOAD_TENSOR + 4, LOAD_TENSOR + 8):
            load[row] += inertia
        load[LOAD_RIDES] = float(not all(carried.values()))
        return load

    def _find_joints(self) -> dict[PandaNode, list[Connection]]:
        constraints = self._sim.bullet.get_constraints()
        enabled = list(map(BulletConstraint.is_enabled, constraints))
        if constraints != self._constraints or enabled != self._enabled:
            self._constraints, self._enabled = constraints, enabled
            holding = compress(constraints, enabled)
            self._joints = _by_node((n, (c, end)) for c in holding for n, end in _ends(c))
            self._joined = {n: [end for _, end in ends] for n, ends in self._joints.items()}
        return self._joined

    def _resting(self, node: PandaNode, contacts: ContactGraph) -> list[Connection]:
        borne = [Connection(other, False, True) for other in riders(node, contacts, self._up)]
        return borne or [_BLOCKED] * touches_solid(node, contacts)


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
