"""Finds which followers touch or are joined, and what each of them carries."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from panda3d.bullet import (
    BulletConstraint,
    BulletRigidBodyNode,
    BulletSphericalConstraint,
)
from panda3d.core import LPoint3f, LVector3f, NodePath, PandaNode

from followrig.base.saved import saved
from followrig.base.spatial import Array
from followrig.bullet.dynamics import DYNAMIC
from followrig.bullet.queries import is_dynamic, is_solid
from followrig.kernel.drive_table import Loads
from followrig.world.simulation import Simulation

RESTING = 0.3
"""The least upward part of a contact's normal for a body to rest on another: a 72 degree slope."""

_TOP = NodePath()


@saved
class Tie(NamedTuple):
    """From one body to another, or to the world."""

    other: PandaNode | None
    joined: bool
    borne: bool
    """Whether the first may have to hold the other up."""
    pivot: LVector3f | None = None
    """Of a joint, in the first body's frame."""


class LoadGraph:
    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._noted: list[tuple[PandaNode, Tie]] = []
        self._restored = False
        """Whether `_noted` stands in for Bullet's contacts."""
        self.ties: dict[PandaNode, list[Tie]] = {}
        """Of each dynamic body that touches or is joined, as the last step left them."""
        self.drop_caches()

    def drop_caches(self) -> None:
        self._constraints: Sequence[BulletConstraint] = ()
        self._joints: list[tuple[BulletConstraint, PandaNode, Tie]] = []

    def save(self, nodes: Iterable[PandaNode]) -> list[tuple[PandaNode, Tie]]:
        """The contacts that matter to these bodies in the next step. Bullet cannot save its own."""
        ties = defaultdict(list)
        for node, tie in [*self._noted, *self._contacts()]:
            ties[node].append(tie)
        reached = dict.fromkeys(node for node in nodes if node in ties)
        for node in (waiting := list(reached)):  # grows as it goes
            new = [t.other for t in ties[node] if t.borne and t.other and t.other not in reached]
            reached |= dict.fromkeys(new)
            waiting += new
        return [(node, tie) for node in reached for tie in dict.fromkeys(ties[node])]

    def load(self, ties: list[tuple[PandaNode, Tie]]) -> None:
        self._noted, self._restored = [(node, tie) for node, tie in ties if node is not None], True

    def note(self, node: PandaNode, other: PandaNode | None, *, joined: bool = False) -> None:
        """Count `other` as on, or joined to, `node` in the next step, as legs and ropes need."""
        self._noted.append((node, Tie(other, joined, True)))
        if joined and other is not None:
            self._noted.append((other, Tie(node, joined, True)))

    def update(self, *, wanted: bool) -> None:
        """Before a step. Unless `wanted`, it only forgets."""
        noted = [*self._noted, *self._contacts()] if wanted else []
        self._noted, self._restored, self.ties = [], False, defaultdict(list)
        for node, tie in noted:
            self.ties[node].append(tie)
        for constraint, node, tie in self._list_joints() if wanted else ():
            if constraint.is_enabled():
                self.ties[node].append(tie)

    def carried(self, node: PandaNode, stops: Container[PandaNode]) -> dict[PandaNode, bool]:
        """The bodies that a body may hold up, and whether each is joined to it, not only resting.

        The search does not go on from `stops`, which hold up their own loads.
        """
        found, waiting = {node: True}, [node]
        for near in waiting:  # grows as it goes
            for other, joined, borne, _ in self.ties.get(near, ()):
                if borne and other is not None and other not in found and is_dynamic(other):
                    found[other] = joined and found[near]
                    waiting += [] if other in stops else [other]
        del found[node]
        return found

    def measure(
        self, node: BulletRigidBodyNode, carried: dict[PandaNode, bool], point: LPoint3f, h: float
    ) -> list[float]:
        """One column of `Loads`, flat, for a body whose control point is at a world point."""
        # On a joint, the body's own mass swings round the pivot.
        pivots = (tie.pivot for tie in self.ties.get(node, ()) if tie.pivot is not None)
        inertia = node.get_mass() * max(map(LVector3f.length_squared, pivots), default=0.0)
        mass, most, weight, moment = 0.0, 0.0, LVector3f(), LVector3f()
        for other in filter(is_dynamic, carried):
            own, lever = other.get_mass(), NodePath.any_path(other).get_pos(_TOP) - point
            fall = other.get_gravity() * (own * h)
            mass, weight, moment = mass + own, weight + fall, moment + lever.cross(fall)
            inertia += own * lever.length_squared() + max(other.get_inertia())
            most += lever.length() * fall.length()
        return [mass, inertia, *weight, *moment, most, float(not all(carried.values()))]

    def _contacts(self) -> Iterator[tuple[PandaNode, Tie]]:
        up = self._sim.up
        for node, other, sign, points in () if self._restored else self._sim.manifolds.of(DYNAMIC):
            if is_solid(node) and is_solid(other):
                rise = min(point.get_normal_world_on_b().dot(up) * sign for point in points)
                borne = rise < -RESTING
                yield node, Tie(other if borne else None, False, borne)

    def _list_joints(self) -> list[tuple[BulletConstraint, PandaNode, Tie]]:
        constraints = self._sim.bullet.get_constraints()
        if constraints != self._constraints:
            self._constraints = constraints
            self._joints = [(c, *end) for c in constraints for end in _ends(c)]
        return self._joints


def _ends(constraint: BulletConstraint) -> Iterator[tuple[PandaNode, Tie]]:
    a, b = constraint.get_rigid_body_a(), constraint.get_rigid_body_b()
    for side, node, other in (("a", a, b), ("b", b, a)):
        if node is not None:
            if isinstance(constraint, BulletSphericalConstraint):
                pivot = getattr(constraint, f"get_pivot_in_{side}")()
            else:
                pivot = getattr(constraint, f"get_frame_{side}")().get_pos()
            yield node, Tie(other, True, True, LVector3f(pivot))


def as_loads(columns: Array) -> Loads:
    """From (10, n), as `measure` gives each."""
    return Loads(columns[:2, None], columns[2:8].reshape(2, 3, -1), columns[8:9], columns[9:])


def no_loads(count: int) -> Array:
    return np.zeros((10, count))
