"""Finds which followers touch or are joined, and what each of them carries."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from panda3d.bullet import BulletSphericalConstraint
from panda3d.core import PandaNode

from followrig.base.indices import Index
from followrig.base.poses import Pose
from followrig.base.saved import saved
from followrig.base.spatial import Array, to_world
from followrig.base.vectors import Vector, along, as_vector, cross, dot, norm, scaled, xyz
from followrig.bullet.reading import (
    body_pose,
    gravity_of,
    inertia_of,
    is_dynamic,
    is_solid,
    mass_of,
    most_along,
    position_of,
)
from followrig.follow.law import drive_table
from followrig.world.simulation import Simulation

RESTING = 0.3
"""A body rests on another if the upward part of their normal is above this: a 72 degree slope."""

_MASS, _INERTIA, _WEIGHT = drive_table.LOAD_MASS, drive_table.LOAD_INERTIA, drive_table.LOAD_WEIGHT
_RIDES, _MAX_MOMENT = drive_table.LOAD_RIDES, drive_table.LOAD_MAX_MOMENT
_TENSOR, _HEIGHT = drive_table.LOAD_TENSOR, drive_table.LOAD_HEIGHT


@saved("followers.tie")
class Connection(NamedTuple):
    """A contact, joint or rope from one body to another, or to the world."""

    other: PandaNode | None
    joined: bool
    borne: bool
    """Whether the first may have to hold the other up."""


_BLOCKED = Connection(None, False, False)
_NONE: list[Any] = []
_NO_JOINTS: dict[Any, Any] = {}


class LoadGraph:
    def __init__(self, sim: Simulation) -> None:
        self._sim, self._bullet, self._h = sim, sim.bullet, sim.step_size
        self._noted: dict[Any, list[Connection]] = {}
        self._restored = False
        """Whether `_noted` stands in for Bullet's contacts."""
        self.drop_caches()

    def drop_caches(self) -> None:
        self.loads: Any = None
        """This step's, with a column for each place in the table, or None if there are none."""
        self.ridden: list[int] = []
        self.stood_on: list[int] = []
        """The places of those on which anything rests, and of those on which their holder does."""
        self._constraints: Any = ()
        self._listed_at: object = None
        self._joints: dict[Any, dict[Any, list[Any]]] = {}
        """By the bodies at their two ends: the constraints, enabled or not."""
        self._table = self._cells = np.zeros((_HEIGHT, 0))
        self._filled: list[int] = []
        """What `loads` is when there are any, and the places of its columns that are not zero."""
        self._notes: dict[Any, list[Connection]] = {}
        self._contacts: dict[Any, Any] = {}
        """These two are for this step."""
        self._trusts_bullet, self._down = True, xyz(0.0, 0.0, 0.0)

    def save(self, nodes: Iterable[PandaNode]) -> list[tuple[PandaNode, Connection]]:
        """The contacts that matter to these bodies in the next step. Bullet cannot save its own."""
        self._contacts = contacts = {} if self._restored else self._sim.manifolds.graph()
        self._down, noted, found = as_vector(-self._sim.up), self._noted, []
        reached = {node: None for node in nodes if node in contacts or node in noted}
        waiting = list(reached)
        for node in waiting:  # grows as it goes
            resting = [Connection(other, False, True) for other in self._riders(node)]
            resting = resting or [_BLOCKED] * self._touches_solid(node)
            for connection in dict.fromkeys([*noted.get(node, ()), *resting]):
                found.append((node, connection))
                if connection.other is not None and connection.other not in reached:
                    reached[connection.other] = None
                    waiting.append(connection.other)
        self._contacts = {}
        return found

    def load(self, connections: list[tuple[PandaNode, Connection]]) -> None:
        self._noted, self._restored = {}, True
        for node, connection in connections:
            if node is not None:
                self._noted.setdefault(node, []).append(connection)

    def note(self, node: Any, other: Any, joined: bool = False) -> None:
        """In the next step, count `other` as resting on `node` or joined to it.

        Legs and ropes need this, as they leave no contact or constraint to be found.
        """
        self._noted.setdefault(node, []).append(Connection(other, joined, True))
        if joined and other is not None:
            self._noted.setdefault(other, []).append(Connection(node, joined, True))

    def update(self) -> None:
        """Before each step."""
        self._notes, self._noted = self._noted, {}
        self._trusts_bullet, self._restored = not self._restored, False
        self._contacts, self.loads, self.ridden, self.stood_on = {}, None, [], []

    def connected(self, places: dict[Any, int]) -> list[int]:
        """The places of those that touch or are joined. Ask this first in a step."""
        if self._trusts_bullet:
            self._contacts = self._sim.manifolds.graph()
        self._find_joints()
        near = {node for node in self._notes if node in places}
        for node in _in_both(places, self._contacts):
            if self._touches_solid(node):
                near.add(node)
        for node in _in_both(places, self._joints):
            for joints in self._joints[node].values():
                if _any_enabled(joints):
                    near.add(node)
                    break
        return sorted([places[node] for node in near])

    def weigh(self, table: Any, places: Sequence[int], poses: Array) -> None:
        """Find the loads of the followers at some places."""
        nodes, followers, stops = table.nodes, table.followers, table.by_node
        self._down, points = as_vector(self._sim.step_down), None
        self._clear_table(len(nodes))
        if table.uses.offsets:
            points = poses[3] + to_world(table.rows.offset[0], poses)
        for place in places:
            node, holder = nodes[place], followers[place].holder
            carried = self._carried(node, stops)
            if holder is not None and carried.pop(holder.node, True) is False:
                self.stood_on.append(place)
            swinging = self._swinging_inertia(node, carried)
            if not (carried or swinging):
                continue
            load = _Load()
            point = position_of(node) if points is None else as_vector(points[:, place])
            for other in carried:
                load.add_body(other, point, self._h)
                load.rides = load.rides or not carried[other]
            load.add_inertia(swinging)
            load.write(self._cells, place)
            self._filled.append(place)
            self.loads = self._table
            if load.rides:
                self.ridden.append(place)

    def _clear_table(self, width: Index) -> None:
        if self._cells.shape[1] != width:
            self._table = self._cells = np.zeros((_HEIGHT, width))
        else:
            for place in self._filled:
                self._cells[:, place] = 0
        self._filled = []

    def _carried(self, node: Any, stops: dict[Any, int]) -> dict[Any, bool]:
        """The bodies that a body may hold up: True for each that is joined, False if it rests.

        The search does not go on from `stops`, which hold up their own loads.
        """
        found, waiting = {node: True}, [node]
        for near in waiting:  # grows as it goes
            if near in stops and near is not node:
                continue
            notes: list[Any] = self._notes.get(near, _NONE)
            for other, joined, borne in notes:
                if borne and other not in found and is_dynamic(other):
                    found[other] = joined and found[near]
                    waiting.append(other)
            ends: dict[Any, Any] = self._joints.get(near, _NO_JOINTS)
            for other, joints in ends.items():
                if other not in found and is_dynamic(other) and _any_enabled(joints):
                    found[other] = found[near]
                    waiting.append(other)
            for other in self._riders(near) if near in self._contacts else _NONE:
                if other not in found:
                    found[other] = False
                    waiting.append(other)
        del found[node]
        return found

    def _swinging_inertia(self, node: Any, carried: dict[Any, bool]) -> float:
        """On a joint to what it does not carry, a body's own mass swings round the pivot."""
        inertia = 0.0
        for other, joints in self._joints.get(node, _NO_JOINTS).items():
            for joint in joints if other not in carried else ():
                if joint.is_enabled():
                    inertia = max(inertia, mass_of(node) * _pivot(joint, node).length_squared())
        return inertia

    def _touches_solid(self, node: Any) -> bool:
        for touch in self._contacts.get(node, ()):
            if is_solid(touch[0]):
                return is_solid(node)
        return False

    def _riders(self, node: Any) -> list[Any]:
        """The dynamic bodies that rest on a body."""
        found: list[Any] = []
        for other, sign, manifold in self._contacts.get(node, ()):
            solid = is_dynamic(other) and is_solid(other) and is_solid(node)
            if solid and most_along(manifold, scaled(self._down, sign)) > RESTING:
                found.append(other)
        return found

    def _find_joints(self) -> None:
        # New constraints go last, so between two runs of the game's code that one tells any change.
        count = self._bullet.get_num_constraints()
        last = self._bullet.get_constraint(count - 1) if count else None
        mark = self._sim.disturbances, count, last
        if mark == self._listed_at:
            return
        self._listed_at, constraints = mark, self._bullet.get_constraints()
        if constraints != self._constraints:
            self._constraints, self._joints = constraints, {}
            for joint in constraints:
                a, b = joint.get_rigid_body_a(), joint.get_rigid_body_b()
                self._joints.setdefault(a, {}).setdefault(b, []).append(joint)
                self._joints.setdefault(b, {}).setdefault(a, []).append(joint)


class _Load:
    """What some bodies weigh on a point. `drive_table.LOAD_HEIGHT` describes the fields."""

    def __init__(self) -> None:
        self.mass = self.inertia = self.max_moment = 0.0
        self.weight = self.moment = xyz(0.0, 0.0, 0.0)
        self.xx = self.yy = self.zz = self.xy = self.xz = self.yz = 0.0
        self.rides = False

    def add_body(self, node: Any, point: Vector, h: float) -> None:
        pose: Pose = body_pose(node)
        mass, moments, lever = mass_of(node), inertia_of(node), along(pose.origin, point, -1.0)
        impulse = scaled(gravity_of(node), mass * h)
        self.mass += mass
        self.weight = along(self.weight, impulse, 1.0)
        self.moment = along(self.moment, cross(lever, impulse), 1.0)
        self.max_moment += norm(lever) * norm(impulse)
        self.inertia += max(moments.x, moments.y, moments.z)
        self._add_dyad(pose.x, moments.x)
        self._add_dyad(pose.y, moments.y)
        self._add_dyad(pose.z, moments.z)
        # By the parallel axis theorem, its mass adds m (|r|^2 I - r r^T).
        self.add_inertia(mass * dot(lever, lever))
        self._add_dyad(lever, -mass)

    def add_inertia(self, moment: float) -> None:
        """The same about every axis."""
        self.inertia += moment
        self.xx, self.yy, self.zz = self.xx + moment, self.yy + moment, self.zz + moment

    def write(self, loads: Array, place: Index) -> None:
        loads[_MASS, place], loads[_INERTIA, place] = self.mass, self.inertia
        loads[_RIDES, place], loads[_MAX_MOMENT, place] = self.rides, self.max_moment
        _put(loads, _WEIGHT, place, self.weight.x, self.weight.y, self.weight.z)
        _put(loads, _WEIGHT + 3, place, self.moment.x, self.moment.y, self.moment.z)
        _put(loads, _TENSOR, place, self.xx, self.xy, self.xz)
        _put(loads, _TENSOR + 3, place, self.xy, self.yy, self.yz)
        _put(loads, _TENSOR + 6, place, self.xz, self.yz, self.zz)

    def _add_dyad(self, v: Vector, factor: float) -> None:
        """Add `factor v v^T` to the tensor."""
        x, y, z = v.x * factor, v.y * factor, v.z * factor
        self.xx, self.yy, self.zz = self.xx + x * v.x, self.yy + y * v.y, self.zz + z * v.z
        self.xy, self.xz, self.yz = self.xy + x * v.y, self.xz + x * v.z, self.yz + y * v.z


def _put(loads: Array, row: Index, place: Index, x: float, y: float, z: float) -> None:
    loads[row, place], loads[row + 1, place], loads[row + 2, place] = x, y, z


def _any_enabled(joints: list[Any]) -> bool:
    for joint in joints:  # noqa: SIM110, since Cython compiles a loop far better
        if joint.is_enabled():
            return True
    return False


def _in_both(first: dict[Any, Any], second: dict[Any, Any]) -> list[Any]:
    fewer, more = (first, second) if len(first) < len(second) else (second, first)
    return [key for key in fewer if key in more]


def _pivot(joint: Any, node: Any) -> Any:
    """In the body's frame. It is never kept, since a joint's frames may move."""
    is_first = joint.get_rigid_body_a() == node
    if isinstance(joint, BulletSphericalConstraint):
        return joint.get_pivot_in_a() if is_first else joint.get_pivot_in_b()
    frame = joint.get_frame_a() if is_first else joint.get_frame_b()
    return frame.get_pos() * 1  # a copy, since the position lies within the frame
