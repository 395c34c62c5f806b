"""Followers that Bullet has put to sleep. They cost next to nothing until something stirs."""

from itertools import compress
from operator import or_
from typing import NamedTuple

import numpy as np
from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LVector3f, PandaNode

from followrig.base.saved import join_rows, saved, split_rows
from followrig.base.spatial import Array
from followrig.follow.follower import Follower
from followrig.follow.law.drive_table import RUNNING_ROWS
from followrig.targets.system import Targets

STIR = 1e-5
"""Metres or radians that a target must move to wake its follower."""


_ROWS = {"goal": 12} | RUNNING_ROWS


@saved("followers.asleep")
class SavedSleepers(NamedTuple):
    nodes: list[PandaNode]
    rows: dict[str, Array]


class Sleepers:
    def __init__(self, targets: Targets) -> None:
        self._targets = targets
        self._kept: dict[Follower, Array] = {}
        """The target's pose as it fell asleep, then its running state."""
        self.drop_caches()

    def drop_caches(self) -> None:
        self._layout: int | None = None
        self._followers: list[Follower] = []
        self._nodes: list[BulletRigidBodyNode] = []
        self._at_rest: list[LVector3f] = []
        self._columns = np.empty(0, np.intp)
        self._poses = np.empty((4, 3, 0))
        self._checked: Array | None = None

    def save(self) -> SavedSleepers:
        table = np.array([*self._kept.values()]).reshape(-1, sum(_ROWS.values())).T
        return SavedSleepers(
            [follower.body.node for follower in self._kept], split_rows(table, _ROWS)
        )

    def load(self, state: SavedSleepers, present: dict[PandaNode, Follower]) -> None:
        columns = zip(state.nodes, join_rows(state.rows, _ROWS).T.copy(), strict=True)
        self._kept = {f: kept for f, kept in self._kept.items() if f.body.node not in present}
        self._kept |= {present[node]: kept for node, kept in columns if node in present}
        self._layout = None

    def add(self, follower: Follower, state: Array, goal: Array) -> None:
        self._kept[follower] = np.append(goal, state)
        self._layout = None

    def take(self, follower: Follower) -> Array | None:
        """Take a follower out, and return its running state, if it was asleep."""
        if follower not in self._kept:
            return None
        self._layout = None
        return self._kept.pop(follower)[12:]

    def stirred(self) -> list[Follower]:
        """Those that were touched or pushed, or whose target has moved."""
        if not self._kept:
            self._followers, self._nodes = [], []
            return []
        if self._layout != self._targets.layout:
            self._arrange()
        stirred = list(map(BulletRigidBodyNode.is_active, self._nodes))
        # An impulse does not wake a body: Bullet would just discard it.
        velocities = list(map(BulletRigidBodyNode.get_linear_velocity, self._nodes))
        if velocities != self._at_rest:
            stirred = list(map(or_, stirred, (v.length_squared() > 0 for v in velocities)))
        if self._targets.motion is not self._checked:
            self._checked = self._targets.motion
            poses = self._checked[:4].take(self._columns, -1)
            if np.count_nonzero(poses != self._poses):
                drift = np.abs(poses - self._poses).max((0, 1))
                stirred = list(map(or_, stirred, (drift > STIR).tolist()))
        return list(compress(self._followers, stirred))

    def _arrange(self) -> None:
        self._followers = list(self._kept)
        self._nodes = [follower.body.node for follower in self._followers]
        self._at_rest = [LVector3f()] * len(self._nodes)
        self._columns = self._targets.columns([f.binding for f in self._followers if f.binding])
        self._poses = np.array(list(self._kept.values())).T[:12].reshape(4, 3, -1).copy()
        self._layout, self._checked = self._targets.layout, None
