"""One step's motors: for the followers that touch, are joined, or have a holder."""

from dataclasses import fields

import numpy as np
from panda3d.bullet import BulletWorld
from panda3d.core import LPoint3f

from followrig.base.spatial import Array, dot, to_world
from followrig.bullet.dynamics import lever_arm, point_velocity
from followrig.follow.loads import LoadGraph, as_loads, no_loads
from followrig.follow.motor import Motor
from followrig.follow.table import Table
from followrig.kernel import drive_motor
from followrig.kernel.drive_law import Solution
from followrig.kernel.drive_table import BEHIND, UNLIMITED, Loads, Rows

INERTIA_RATIO = 8.0
"""Bullet's iterations cannot hold a body that turns far more easily than its load, as a hand on a
stick does, or about one axis than another, as a blade does. So the solver sees no greater ratio."""


class Coupling:
    def __init__(
        self, table: Table, graph: LoadGraph, poses: Array, velocity: Array, h: float
    ) -> None:
        self._table, self._poses, self._velocity, self._h = table, poses, velocity, h
        self.touching = sorted(table.by_node[node] for node in graph.ties if node in table.by_node)
        """Places in the table."""
        self.loads: Loads | None = None
        self.ridden: list[int] = []
        rows = table.rows
        held = [place for place in table.held if table.followers[place].motor.holder]
        resists = rows.load_share[0, 0].take(self.touching) > 0
        self._places = sorted(
            {*np.compress(resists, self.touching).tolist(), *held, *table.uses.yielding}
        )
        self._held, self._stood_on = held, list[int]()
        if not self._places:
            rows.trim[:] = 0
            return
        self._points = (poses[3] + to_world(rows.offset[0], poses)).T
        self._columns = no_loads(len(table.nodes))
        for place in self._places:
            node, holder = table.nodes[place], table.followers[place].holder
            carried = graph.carried(node, table.by_node)
            if holder and carried.pop(holder.node, True) is False:
                self._stood_on.append(place)
            point = LPoint3f(*self._points[place].tolist())
            self._columns[:, place] = graph.measure(node, carried, point, h)
        self.loads = as_loads(self._columns)
        self.ridden = np.flatnonzero(self.loads.ridden).tolist()
        for place in held:
            self._follow_holder(place)

    def attach_motors(self, bullet: BulletWorld, out: Solution) -> list[Motor]:
        """Once the law is solved. Where a motor makes the whole change, `out` loses it."""
        if not self._places:
            return []
        table, places = self._table, self._places
        rows = Rows(table.rows.table[:, places])
        touching = np.isin(places, self.touching)
        alone = np.maximum(rows.yields[0] * touching, np.isin(places, self._held))
        arrays = (getattr(out, field.name) for field in fields(out) if field.name != "scales")
        some = Solution(*(array.take(places, -1) for array in arrays))
        loads = as_loads(self._columns[:, places])
        aims = drive_motor.motors(
            rows, self._poses.take(places, -1), some, loads, touching, alone, self._h
        )
        table.rows.trim[:] = 0
        table.rows.trim[..., places] = rows.trim
        out.velocity[..., places] = np.where(alone, self._velocity[..., places], some.velocity)
        if "force" in out.scales:
            resisted = (dot(some.outside, some.error) < 0) & (some.distance > BEHIND / 5)
            out.scales["force"][..., places] *= np.where(resisted, aims.within, 1.0)

        held_fast = (rows.max_impulse[1, 0] >= UNLIMITED) & ~rows.free[1].any(0)
        hardest = np.maximum(loads.inertia[1, 0], rows.inertia[1].max(0))
        least = (hardest / INERTIA_RATIO * held_fast).tolist()
        motors = []
        values = (np.moveaxis(a, -1, 0).tolist() for a in (aims.speed, aims.most, aims.softness))
        points = self._points[places].tolist()
        for place, point, inertia, *aim in zip(places, points, least, *values, strict=True):
            # Legs do not push back as a contact does, so nothing lifts what its holder stands on.
            if place not in self._stood_on:
                motors.append(table.followers[place].motor)
                motors[-1].aim(LPoint3f(*point), *aim)
                motors[-1].attach(bullet, inertia)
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
