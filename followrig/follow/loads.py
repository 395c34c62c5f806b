"""Finds which followers touch or are joined, and what each of them carries."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from panda3d.bullet import (
    BulletConstraint,
    BulletManifoldPoint,
    BulletRigidBodyNode,
    BulletSphericalConstraint,
)
from panda3d.core import LPoint3f, LVector3f, NodePath, PandaNode

from followrig.base.saved import saved
from followrig.bullet.contact_graph import ContactGraph, contact_graph
from followrig.bullet.queries import is_dynamic, is_solid
from followrig.world.simulation import Simulation

RESTING = 0.3
"""The least upward part of a contact's normal for a body to rest on another: a 72 degree slope."""

_TOP = NodePath()
T = TypeVar("T")


@saved
class Tie(NamedTuple):
    """From one body to another, or to the world."""

    other: PandaNode | None
    joined: bool
    borne: bool
    """Whether the first may have to hold the other up."""
    pivot: LVector3f | None = None
    """Of a joint, in the first body's frame."""


class Load(NamedTuple):
    """What one follower carries: see `Loads`."""

    mass: float
    inertia: float
    weight: LVector3f
    moment: LVector3f
    most_moment: float
    """If all of it hung on one side."""


class LoadGraph:
    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._noted: list[tuple[PandaNode, Tie]] = []
        self._restored = False
        """Whether `_noted` stands in for Bullet's contacts."""
        self.drop_caches()

    def drop_caches(self) -> None:
        self._constraints: Sequence[BulletConstraint] = ()
        self._joints: dict[PandaNode, list[tuple[BulletConstraint, Tie]]] = {}
        self._told: dict[PandaNode, list[Tie]] = {}
        self._trusts_bullet = True
        self._contacts: ContactGraph = {}
        self._ties: dict[PandaNode, list[Tie]] = {}

    def save(self, nodes: Iterable[PandaNode]) -> list[tuple[PandaNode, Tie]]:
        """The contacts that matter to these bodies in the next step. Bullet cannot save its own."""
        contacts = {} if self._restored else contact_graph(self._sim.manifolds.pairs())
        noted, found = _by_node(self._noted), list[tuple[PandaNode, Tie]]()
        reached = dict.fromkeys(node for node in nodes if node in contacts or node in noted)
        for node in (waiting := list(reached)):  # grows as it goes
            for tie in dict.fromkeys([*noted.get(node, ()), *self._resting(node, contacts)]):
                found.append((node, tie))
                if tie.other is not None and tie.other not in reached:
                    reached[tie.other] = None
                    waiting.append(tie.other)
        return found

    def load(self, ties: list[tuple[PandaNode, Tie]]) -> None:
        self._noted, self._restored = [(node, tie) for node, tie in ties if node is not None], True

    def note(self, node: PandaNode, other: PandaNode | None, *, joined: bool = False) -> None:
        """Count `other` as on, or joined to, `node` in the next step, as legs and ropes need."""
        self._noted.append((node, Tie(other, joined, True)))
        if joined and other is not None:
            self._noted.append((other, Tie(node, joined, True)))

    def update(self) -> None:
        """Before each step."""
        self._told, self._noted = _by_node(self._noted), []
        self._trusts_bullet, self._restored = not self._restored, False
        self._contacts, self._ties = {}, {}

    def tied(self, places: Mapping[PandaNode, int]) -> list[int]:
        """The places of those that touch or are joined. Ask this first in a step."""
        if self._trusts_bullet:
            self._contacts = contact_graph(self._sim.manifolds.pairs())
        constraints = self._sim.bullet.get_constraints()
        if constraints != self._constraints:
            self._constraints = constraints
            self._joints = _by_node((n, (c, tie)) for c in constraints for n, tie in _ends(c))
        near = places.keys() & {*self._contacts, *self._joints, *self._told}
        return sorted(places[node] for node in near if self._ties_of(node))

    def carried(self, node: PandaNode, stops: Container[PandaNode]) -> dict[PandaNode, bool]:
        """The bodies that a body may hold up, and whether each is joined to it, not only resting.

        The search does not go on from `stops`, which hold up their own loads.
        """
        found, waiting = {node: True}, [node]
        for near in waiting:  # grows as it goes
            for other, joined, borne, _ in self._ties_of(near):
                if borne and other is not None and other not in found and is_dynamic(other):
                    found[other] = joined and found[near]
                    waiting += [] if other in stops else [other]
        del found[node]
        return found

    def measure(
        self, node: BulletRigidBodyNode, carried: dict[PandaNode, bool], point: LPoint3f, h: float
    ) -> Load:
        """For a body whose control point is at a world point."""
        # On a joint, the body's own mass swings round the pivot.
        pivots = (tie.pivot for tie in self._ties_of(node) if tie.pivot is not None)
        inertia = node.get_mass() * max(map(LVector3f.length_squared, pivots), default=0.0)
        mass, most, weight, moment = 0.0, 0.0, LVector3f(), LVector3f()
        for other in filter(is_dynamic, carried):
            own, lever = other.get_mass(), NodePath.any_path(other).get_pos(_TOP) - point
            fall = other.get_gravity() * (own * h)
            mass, weight, moment = mass + own, weight + fall, moment + lever.cross(fall)
            inertia += own * lever.length_squared() + max(other.get_inertia())
            most += lever.length() * fall.length()
        return Load(mass, inertia, weight, moment, most)

    def _ties_of(self, node: PandaNode) -> list[Tie]:
        if node not in self._ties:
            joints = (tie for joint, tie in self._joints.get(node, ()) if joint.is_enabled())
            resting = self._resting(node, self._contacts)
            self._ties[node] = [*self._told.get(node, ()), *joints, *resting]
        return self._ties[node]

    def _resting(self, node: PandaNode, contacts: ContactGraph) -> Iterator[Tie]:
        for other, sign, manifold in contacts.get(node, ()):
            if not (is_solid(node) and is_solid(other)):
                continue
            borne = is_dynamic(other)
            if borne:
                down = self._sim.up * -sign
                normals = map(
                    BulletManifoldPoint.get_normal_world_on_b, manifold.get_manifold_points()
                )
                borne = max(map(down.dot, normals)) > RESTING
            yield Tie(other if borne else None, False, borne)


def _by_node(items: Iterable[tuple[PandaNode, T]]) -> dict[PandaNode, list[T]]:
    grouped: dict[PandaNode, list[T]] = {}
    for node, item in items:
        grouped.setdefault(node, []).append(item)
    return grouped


def _ends(constraint: BulletConstraint) -> Iterator[tuple[PandaNode, Tie]]:
    a, b = constraint.get_rigid_body_a(), constraint.get_rigid_body_b()
    for side, node, other in (("a", a, b), ("b", b, a)):
        if node is not None:
            if isinstance(constraint, BulletSphericalConstraint):
                pivot = getattr(constraint, f"get_pivot_in_{side}")()
            else:
                pivot = getattr(constraint, f"get_frame_{side}")().get_pos()
            yield node, Tie(other, True, True, LVector3f(pivot))
