"""One step's motors: for the followers that touch, are joined, or have a holder."""

import numpy as np
from panda3d.bullet import BulletWorld

from followrig.base.spatial import Array, to_world
from followrig.follow.law.drive_law import Solution
from followrig.follow.law.drive_table import LOAD_HEIGHT, LOAD_RIDES
from followrig.follow.law.motor_batch import efforts
from followrig.follow.loads import LoadGraph
from followrig.follow.motor import DriveMotor
from followrig.follow.table import Table


class StepMotors:
    def __init__(self, table: Table, graph: LoadGraph, poses: Array, h: float) -> None:
        self._table, self._poses, self._h = table, poses, h
        self.touching = graph.connected(table.by_node)
        """The places in the table of those that touch or are joined."""
        self.loads: Array | None = None
        self.ridden: list[int] = []
        self._stood_on: list[int] = []
        self._held = table.held and [p for p in table.held if table.followers[p].motor.holder]
        self._places = self.touching
        if self._held or table.uses.yielding or table.uses.unresisting:
            resisting = set(self.touching) - table.uses.unresisting
            self._places = sorted({*resisting, *self._held, *table.uses.yielding})
        if self._places:
            self._weigh(graph)

    def attach(self, bullet: BulletWorld, out: Solution, velocity: Array) -> list[DriveMotor]:
        """Call after the law. Where a motor makes the whole change, it is taken out of `out`."""
        table, places, motors = self._table, self._places, []
        groups = places, set(self.touching), set(self._held)
        asked = efforts(table.rows.table, out, self._poses, velocity, self.loads, *groups, self._h)
        for index, place in enumerate(places):
            # A follower that its holder stands on gets no motor. A walker's legs are no contact in
            # the solver, so the motor would lift them both.
            if place not in self._stood_on:
                motors.append(motor := table.followers[place].motor)
                motor.attach(bullet, asked[index], table.rows.base[..., place])
        return motors

    def _weigh(self, graph: LoadGraph) -> None:
        table, points = self._table, self._poses[3]
        if table.uses.offsets:
            points = points + to_world(table.rows.offset[0], self._poses)
        for place in self._places:
            node, holder = table.nodes[place], table.followers[place].holder
            carried = graph.carried(node, table.by_node)
            if holder and carried.pop(holder.node, True) is False:
                self._stood_on.append(place)
            if load := graph.measure(node, carried, points[:, place].tolist(), self._h):
                if self.loads is None:
                    self.loads = np.zeros((LOAD_HEIGHT, len(table.nodes)))
                self.loads[:, place] = load
                if load[LOAD_RIDES]:
                    self.ridden.append(place)
