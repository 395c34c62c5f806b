"""One step's motors: for the followers that touch, are joined, or have a holder."""

import numpy as np
from panda3d.bullet import BulletWorld
from panda3d.core import LPoint3f

from followrig.base.spatial import Array, to_world
from followrig.bullet.dynamics import lever_arm, point_velocity
from followrig.follow.loads import LoadGraph
from followrig.follow.motor import Motor
from followrig.follow.table import Table
from followrig.kernel.drive_law import Solution
from followrig.kernel.drive_motor import effort
from followrig.kernel.drive_table import LOAD_HEIGHT, STARTS, UNLIMITED

_TRIM = slice(STARTS["trim"], STARTS["trim"] + 6)
_MOMENTS, _FREE = (slice(STARTS[name] + 3, STARTS[name] + 6) for name in ("inertia", "free"))
_OFFSET = slice(STARTS["offset"], STARTS["offset"] + 3)
_MAX_TORQUE, _YIELDS = STARTS["max_impulse"] + 1, STARTS["yields"]

INERTIA_RATIO = 8.0
"""Bullet's iterations cannot hold a body that turns far more easily than its load, as a hand on a
stick does, or about one axis than another, as a blade does. So the solver sees no greater ratio."""


class Coupling:
    def __init__(self, table: Table, graph: LoadGraph, poses: Array, h: float) -> None:
        self._table, self._poses, self._h = table, poses, h
        self.touching = graph.tied(table.by_node)
        """Places in the table."""
        self.loads: Array | None = None
        self.ridden: list[int] = []
        rows = table.rows
        self._held = [place for place in table.held if table.followers[place].motor.holder]
        resisting = [place for place in self.touching if rows.load_share[0, 0, place]]
        self._places = places = sorted({*resisting, *self._held, *table.uses.yielding})
        if not places:
            return
        self._indices = np.array(places)
        points = (to_world(rows.offset[0], poses) + poses[3]) if table.uses.offsets else poses[3]
        self._points = [LPoint3f(*point) for point in points.take(self._indices, -1).T.tolist()]
        self._stood_on: set[int] = set()
        self._loads: list[list[float]] = []
        for place, point in zip(places, self._points, strict=True):
            node, holder = table.nodes[place], table.followers[place].holder
            carried = graph.carried(node, table.by_node)
            if holder and carried.pop(holder.node, True) is False:
                self._stood_on.add(place)
            self._loads.append(load := graph.measure(node, carried, point, h))
            if load[1]:
                if self.loads is None:
                    self.loads = np.zeros((LOAD_HEIGHT, len(table.nodes)))
                self.loads[:, place] = load
            if load[8]:
                self.ridden.append(place)
        for place in self._held:
            self._follow_holder(place)

    def attach_motors(self, bullet: BulletWorld, out: Solution, velocity: Array) -> list[Motor]:
        """Once the law is solved. Where a motor makes the whole change, `out` loses it."""
        followers, table, places = self._table.followers, self._table.rows.table, self._places
        columns = table.take(self._indices, 1).T.tolist() if places else []
        table[_TRIM] = 0
        if not places:
            return []
        solved = out.solved.reshape(36, -1).take(self._indices, 1).T.tolist()
        poses = self._poses.reshape(12, -1).take(self._indices, 1).T.tolist()
        touching, motors, trims = set(self.touching), [], list[float]()
        for index, place in enumerate(places):
            column, load, touches = columns[index], self._loads[index], place in touching
            alone = place in self._held or (touches and column[_YIELDS] > 0)
            asked = effort(column, solved[index], poses[index], load, self._h, touches, alone)
            trims += asked.trim
            if alone:
                out.velocity[..., place] = velocity[..., place]
            if min(asked.within) < 1:
                out.scales[2, :, place] *= asked.within
            # Legs do not push back as a contact does, so nothing lifts what its holder stands on.
            if place not in self._stood_on:
                held_fast = column[_MAX_TORQUE] >= UNLIMITED and not any(column[_FREE])
                least = max(load[1], *column[_MOMENTS]) / INERTIA_RATIO * held_fast
                motors.append(motor := followers[place].motor)
                motor.aim(self._points[index], column[_OFFSET], asked)
                motor.attach(bullet, least if least > min(column[_MOMENTS]) else 0.0)
        table[_TRIM, self._indices] = np.array(trims).reshape(-1, 6).T
        return motors

    def _follow_holder(self, place: int) -> None:
        """The motor took the body along with its holder, so that motion is no error."""
        follower, rows = self._table.followers[place], self._table.rows
        assert follower.holder is not None
        node = follower.holder.node
        move = point_velocity(node, lever_arm(node, self._poses[3, :, place]))
        now = np.array([move, node.get_angular_velocity()])
        change = now - rows.base[..., place]
        rows.base[..., place] = now
        rows.fed[..., place] += change * rows.driven[..., place]
        rows.expected[..., place] += change
