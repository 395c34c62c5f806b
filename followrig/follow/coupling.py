"""One step's motors: for the followers that touch, are joined, or have a holder."""

import math
from collections.abc import Iterator
from operator import add, mul

import numpy as np
from panda3d.bullet import BulletWorld
from panda3d.core import LPoint3f

from followrig.base.spatial import Array, to_world
from followrig.bullet.dynamics import lever_arm, point_velocity
from followrig.follow.loads import Load, LoadGraph
from followrig.follow.motor import Motor
from followrig.follow.table import Table
from followrig.kernel.drive_law import Solution
from followrig.kernel.drive_motor import Half, efforts
from followrig.kernel.drive_table import BEHIND, UNLIMITED, Loads

INERTIA_RATIO = 8.0
"""Bullet's iterations cannot hold a body that turns far more easily than its load, as a hand on a
stick does, or about one axis than another, as a blade does. So the solver sees no greater ratio."""


class Coupling:
    def __init__(self, table: Table, graph: LoadGraph, poses: Array, h: float) -> None:
        self._table, self._poses, self._h = table, poses, h
        self.touching = graph.tied(table.by_node)
        """Places in the table."""
        self.loads: Loads | None = None
        self.ridden: list[int] = []
        rows = table.rows
        self._held = [place for place in table.held if table.followers[place].motor.holder]
        resisting = (place for place in self.touching if rows.load_share[0, 0, place])
        self._places = places = sorted({*resisting, *self._held, *table.uses.yielding})
        if not places:
            return
        self._arms = to_world(rows.offset[0], poses).take(places, -1).T.tolist()
        self._axes = poses.take(places, -1).transpose(2, 0, 1).tolist()
        self._points = [
            LPoint3f(*map(add, pose[3], arm))
            for pose, arm in zip(self._axes, self._arms, strict=True)
        ]
        self._stood_on: set[int] = set()
        self._loads: list[Load] = []
        for place, point in zip(places, self._points, strict=True):
            node, holder = table.nodes[place], table.followers[place].holder
            carried = graph.carried(node, table.by_node)
            if holder and carried.pop(holder.node, True) is False:
                self._stood_on.add(place)
            self._loads.append(graph.measure(node, carried, point, h))
            self.ridden += [] if all(carried.values()) else [place]
        if any(load.inertia for load in self._loads):
            columns = np.zeros((9, len(table.nodes)))
            columns[:8, places] = np.transpose(
                [(load.mass, load.inertia, *load.weight, *load.moment) for load in self._loads]
            )
            columns[8, self.ridden] = 1
            self.loads = Loads(columns[:2, None], columns[2:8].reshape(2, 3, -1), columns[8:])
        for place in self._held:
            self._follow_holder(place)

    def attach_motors(self, bullet: BulletWorld, out: Solution, velocity: Array) -> list[Motor]:
        """Once the law is solved. Where a motor makes the whole change, `out` loses it."""
        table, rows, motors, trims = self._table, self._table.rows, [], []
        touching = set(self.touching)
        for index, (place, move, turn) in enumerate(self._halves(out)):
            *axes, _ = self._axes[index]
            load, touches = self._loads[index], place in touching
            alone = place in self._held or (touches and move.yields > 0)
            both = efforts(
                move,
                turn,
                axes,
                self._arms[index],
                load.most_moment,
                self._h,
                touching=touches,
                alone=alone,
            )
            trims.append([effort.trim for effort in both])
            if alone:
                out.velocity[..., place] = velocity[..., place]
            for side, (half, effort) in enumerate(zip((move, turn), both, strict=True)):
                if effort.within < 1 and _resisted(half):
                    out.scales["force"][side, 0, place] *= effort.within
            # Legs do not push back as a contact does, so nothing lifts what its holder stands on.
            if place not in self._stood_on:
                held_fast = turn.max_impulse >= UNLIMITED and not rows.free[1, :, place].any()
                motors.append(table.followers[place].motor)
                motors[-1].aim(self._points[index], *both)
                motors[-1].attach(
                    bullet, max(load.inertia, *turn.moments) / INERTIA_RATIO * held_fast
                )
        rows.trim[:] = 0
        if trims:
            rows.trim[..., self._places] = np.transpose(trims, (1, 2, 0))
        return motors

    def _halves(self, out: Solution) -> Iterator[tuple[int, Half, Half]]:
        if not (places := self._places):
            return
        rows = self._table.rows
        solved = out.change, out.chase, out.kick, out.error, out.outside, out.gained
        vectors = *solved, rows.last, rows.expected, rows.trim, rows.gain, rows.inertia, rows.fall
        numbers = rows.load_share, rows.max_impulse, rows.kept, rows.catch_up_change, rows.yields
        triples = np.array(vectors).take(places, -1).transpose(3, 1, 0, 2).tolist()
        singles = np.array(numbers)[:, :, 0].take(places, -1).T.tolist()
        for place, load, (move, turn), (linear, angular) in zip(
            places, self._loads, triples, singles, strict=True
        ):
            yield (
                place,
                Half._make([*move, *linear, list(load.weight), load.mass]),
                Half._make([*turn, *angular, list(load.moment), load.inertia]),
            )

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


def _resisted(half: Half) -> bool:
    return math.hypot(*half.error) > BEHIND / 5 and sum(map(mul, half.outside, half.error)) < 0
