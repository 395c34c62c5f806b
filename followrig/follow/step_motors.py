"""One step's motors: for the followers that touch, are joined, or have a holder."""

from panda3d.bullet import BulletWorld

from followrig.base.spatial import Array
from followrig.follow.law.drive_law import Solution
from followrig.follow.law.motor_batch import efforts
from followrig.follow.loads import LoadGraph
from followrig.follow.motor import DriveMotor
from followrig.follow.table import Table


class StepMotors:
    def __init__(self, bullet: BulletWorld, graph: LoadGraph, h: float) -> None:
        self._bullet, self._graph, self._h = bullet, graph, h
        self.touching: list[int] = []
        self.places: list[int] = []
        """In the table: of those that touch or are joined, and of those that need a motor."""
        self._held: list[int] = []
        self.attached: list[DriveMotor] = []

    def choose(self, table: Table, poses: Array) -> None:
        """Call before the law. It has the graph weigh their loads."""
        uses = table.uses
        self.places = self.touching = self._graph.connected(table.by_node)
        self._held = table.held and [p for p in table.held if table.followers[p].motor.holder]
        if self._held or uses.yielding or uses.unresisting:
            resisting = set(self.touching) - uses.unresisting
            self.places = sorted({*resisting, *self._held, *uses.yielding})
        if self.places:
            self._graph.weigh(table, self.places, poses)

    def attach(self, table: Table, out: Solution, poses: Array, velocity: Array) -> None:
        """Call after the law. Where a motor makes the whole change, it is taken out of `out`."""
        graph, rows, followers = self._graph, table.rows, table.followers
        groups = self.places, set(self.touching), self._held
        asked = efforts(rows.table, out, poses, velocity, graph.loads, *groups, self._h)
        for place, effort in zip(self.places, asked, strict=True):
            # A follower that its holder stands on gets no motor. A walker's legs are no contact in
            # the solver, so the motor would lift them both.
            if place not in graph.stood_on:
                self.attached.append(motor := followers[place].motor)
                motor.attach(self._bullet, effort, rows.base, place)

    def detach(self) -> None:
        while self.attached:
            self.attached.pop().detach(self._bullet)
