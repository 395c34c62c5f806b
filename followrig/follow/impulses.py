"""Treats impulses that the game gives a follower again and again as the force that they add up to.

An impulse shows only as a change of velocity between two steps. Reading every body after every step
would be slow, so only followers that something has pushed off their targets are watched.
"""

import math
from collections.abc import Container
from typing import NamedTuple

import numpy as np
from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import PandaNode

from followrig.base.saved import saved
from followrig.base.spatial import TINY, Array, dot
from followrig.bullet.transfer import read_velocities
from followrig.follow.law.drive_law import Solution, impulse_of
from followrig.follow.law.drive_status import disturbed
from followrig.follow.table import Table

MEMORY = 0.05
"""Seconds in which the memory of an impulse fades by 63%. One a frame is steady from 30 frames a
second, while ten shots a second are separate blows."""

FORGOTTEN = 1e-5
"""m/s or rad/s. A memory that has faded to this is dropped."""


@saved("followers.watched")
class WatchedBody(NamedTuple):
    node: BulletRigidBodyNode
    velocity: Array
    recent: Array | None
    time_left: float


class SteadyImpulses:
    def __init__(self, h: float) -> None:
        self._h, self._fade = h, math.exp(-h / MEMORY)
        self.load([], {})

    def save(self) -> list[WatchedBody]:
        return [
            WatchedBody(node, self._velocities[..., index], self._recent.get(node), time)
            for index, (node, time) in enumerate(self._nodes.items())
        ]

    def load(self, watched: list[WatchedBody], present: Container[PandaNode]) -> None:
        watched = [body for body in watched if body.node in present]
        self._nodes = {body.node: body.time_left for body in watched}
        """The watched bodies, each with the seconds for which it still is."""
        self._velocities = np.dstack([np.empty((2, 3, 0)), *(body.velocity for body in watched)])
        """Of the watched bodies, as the last step left them."""
        self._recent = {body.node: body.recent for body in watched if body.recent is not None}
        """The faded sum of each body's changes of velocity between steps, (2, 3, 1)."""
        self._steady: Array | None = None

    def forget(self, node: BulletRigidBodyNode) -> None:
        if node in self._nodes:
            self._velocities = np.delete(self._velocities, [*self._nodes].index(node), -1)
            del self._nodes[node]
            self._recent.pop(node, None)

    def before_law(
        self, table: Table, poses: Array, velocity: Array, forces: Array | None
    ) -> tuple[Array, Array | None]:
        """The velocities without the steady impulses, and the forces with them."""
        self._steady = self._find(table, velocity) if self._nodes else None
        if self._steady is None:
            return velocity, forces
        force = impulse_of(table.rows, poses, self._steady) / self._h
        table.rows.pushed += force  # The law cancels only a force that was there a step ago.
        return velocity - self._steady, force if forces is None else forces + force

    def after_law(self, table: Table, out: Solution) -> None:
        """Put back what Bullet will not apply as a force, and choose the bodies to watch."""
        if self._steady is not None:
            out.velocity[:] += self._steady / table.rows.kept
        places = disturbed(out)
        if places or self._nodes:
            pushed = (table.nodes[p] for p in places if p not in table.uses.unresisting)
            self._nodes = {node: t - self._h for node, t in self._nodes.items() if t > 0}
            self._nodes |= dict.fromkeys([*self._recent, *pushed], MEMORY)
            self._velocities = np.zeros((2, 3, len(self._nodes)))

    def after_step(self) -> None:
        if self._nodes:
            self._velocities = read_velocities([*self._nodes])

    def _find(self, table: Table, velocity: Array) -> Array | None:
        """Each follower's change of velocity since the last step, as far as it is a repeat."""
        places = [table.by_node.get(node, -1) for node in self._nodes]
        changes = velocity.take(places, -1) - self._velocities
        if not (self._recent or np.count_nonzero(changes)):
            return None
        steady, remembered, self._recent = np.zeros_like(velocity), self._recent, {}
        for index, (node, place) in enumerate(zip(self._nodes, places, strict=True)):
            change = changes[..., index, None]
            if place < 0 or not (node in remembered or change.any()):
                continue
            recent = remembered.get(node, 0 * change) * self._fade
            share = np.clip(dot(change, recent) / (dot(change, change) + TINY), 0, 1)
            steady[..., place, None] = change * share
            if np.abs(recent := recent + change).max() > FORGOTTEN:
                self._recent[node] = recent
        return steady
