"""Works out the joints' impulses exactly, as a first guess for Bullet's solver.

Bullet starts each joint from no impulse, and passes a load on by about one light link an iteration.
Left to it, a loaded arm sags and bobs, and a motor on a long lever falls short. So before each step
the rows of an island are solved as one linear system, as if nothing touched its bodies, and the
result is applied. Bullet's rows then have only the rest to find: what contacts, ropes and followers
add. Their bounds are shifted by the guess, so Bullet converges on the answer that it would have.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from operator import is_

import numpy as np

from followrig.base.spatial import Array, Indices
from followrig.joints.bounded import inverse_masses, solve_bounded
from followrig.joints.coupling import IDLE, Coupling
from followrig.joints.islands import closing_loops, find_islands
from followrig.joints.jacobians import Jacobians, sum_into

MAX_ROWS = 99
"""In one system. A larger island is solved in parts. From 100 rows numpy's OpenBLAS uses threads,
and on a busy machine one solve then takes 20 ms instead of 0.1."""

SLACK, LOOP_SLACK = 1e-10, 1e-3
"""The compliance of a rigid row, as a share of its inverse mass. The rows that close a loop have
more, or a linkage whose hinges are not quite parallel would jam."""

CHAIN_SLACK = 1e-4
"""The same for a chain's limp joints. If they were rigid, they would pump energy into a flailing
load."""

MAX_CFM = 0.8
"""Bullet's iterations diverge from a CFM of 1. A softer spring is applied as a plain impulse."""

IMMOVABLE = 1.2e-7
"""Bullet leaves out a row whose inverse mass is under this."""


class WarmStarter:
    """A cache: how the rows of some joints make up linear systems."""

    def __init__(self, joints: Sequence[Coupling], h: float) -> None:
        self._joints, self._h = joints, h
        self._row_lists = [joint.rows for joint in joints]
        self._aimed_rows = list(chain.from_iterable(self._row_lists))
        self._lock_starts = list(accumulate((len(joint.locks) for joint in joints), initial=0))
        self._rows = rows = Jacobians(joints)
        self._lock_caps = (rows.owners * 2 + rows.angular)[rows.is_lock]
        """Where each lock's breaking load is among those of all the joints."""
        self._lock_rates = np.array([-one.erp / h for one in joints])[rows.owners[rows.is_lock]]
        self._restrained = b""

    def serves(self, joints: Sequence[Coupling]) -> bool:
        lists = (joint.rows for joint in joints)
        return joints == self._joints and all(map(is_, lists, self._row_lists))

    def start_step(self) -> None:
        """Aim the joints' rows, apply the guess, and leave the rest to Bullet."""
        rows, h, locks = self._rows, self._h, self._lock_starts[-1]
        rows.read_bodies(h)
        if rows.restrained.tobytes() != self._restrained:
            self._plan()
        target, resistance, damping, low, high, per_mass = self._aim()
        movable = rows.inverse_masses > IMMOVABLE
        inverse_mass = np.where(movable, rows.inverse_masses, 1.0)
        low, high = np.where(movable, (low, high), 0.0)
        slack, systems = self._slack * inverse_mass, list(self._systems())

        if per_mass.any():
            inverse = inverse_mass.copy()
            for members, matrices, _ in systems:
                if per_mass[members].any():
                    locked = rows.is_lock[members]
                    inverse[members] = inverse_masses(matrices, slack[members], locked)
            mass = np.where(per_mass, 1 / np.maximum(inverse, slack), 1.0)
            resistance, damping = resistance * mass, damping * mass
        compliance = 1 / (resistance * h)
        if (soft := compliance > MAX_CFM * inverse_mass).any():
            force = resistance[soft] * target[soft] - damping[soft] * rows.speeds()[soft]
            low[soft] = high[soft] = (force * h).clip(low[soft], high[soft])
            compliance[soft] = 0

        change, impulses = target - rows.free_speeds(), np.minimum(np.maximum(low, 0), high)
        problem = np.array([compliance, slack, change, low, high])
        for members, matrices, looped in systems:
            impulses[members] = solve_bounded(matrices, *problem[:, members], redundant=looped)
        impulses[~np.isfinite(impulses)] = 0  # A faulty body is set aside after the step.

        travel, cfm = (target - compliance * impulses) * h, compliance / inverse_mass
        rests = np.array([travel, high - impulses, impulses - low, cfm, impulses])
        for row, rest in zip(self._aimed_rows, rests[:, locks:].T.tolist(), strict=True):
            row.hold(*rest)
        rows.apply(impulses, h)
        listed = impulses.tolist()
        for joint, start in zip(self._joints, self._lock_starts, strict=False):
            joint.start_locks(listed[start : start + len(joint.locks)])

    def _aim(self) -> Array:
        """Place all the rows. Gives the fields of each one's `Task`."""
        values = list(chain.from_iterable(aim for joint in self._joints for aim in joint.aim()))
        aims = np.array(values, np.float64).reshape(-1, 6 + len(IDLE)).T
        errors = self._rows.place_rows(aims[:3], aims[3:6])
        caps = np.array([joint.breaking for joint in self._joints]).take(self._lock_caps) * self._h
        locks = np.zeros((len(IDLE), len(errors)))
        locks[0], locks[1], locks[3], locks[4] = errors * self._lock_rates, math.inf, -caps, caps
        return np.concatenate([locks, aims[6:]], 1)

    def _systems(self) -> Iterator[tuple[Indices, Array, bool]]:
        """Each stack's rows, its matrices J M^-1 J^T, and whether its islands have loops."""
        first, second, entry = self._pairs
        impulses, responses = self._rows.impulses, self._rows.responses
        products = (impulses.take(first, -1) * responses.take(second, -1)).reshape(6, -1).sum(0)
        entries = sum_into(entry, products, self._entry_count)
        for members, span, looped in self._stacks:
            yield members, entries[span].reshape(*members.shape, -1), looped

    def _plan(self) -> None:
        """Islands of one size make a stack, which numpy solves in one call."""
        rows, joints = self._rows, self._joints
        self._restrained = rows.restrained.tobytes()
        closing = closing_loops(joints, {rows.bodies[i] for i in rows.restrained.nonzero()[0]})
        slack = [CHAIN_SLACK if joint.tie and joint.limp else SLACK for joint in joints]
        slack = [LOOP_SLACK if j in closing else s for j, s in zip(joints, slack, strict=True)]
        self._slack = np.array(slack)[rows.owners]
        rows_of: dict[Coupling, list[int]] = defaultdict(list)
        for row, owner in enumerate(rows.owners.tolist()):
            rows_of[joints[owner]].append(row)
        stacks: dict[tuple[int, bool], list[list[int]]] = defaultdict(list)
        for island in find_islands(joints, MAX_ROWS):
            if own := [row for joint in island.joints for row in rows_of[joint]]:
                stacks[len(own), not closing.isdisjoint(island.joints)].append(own)

        self._stacks: list[tuple[Indices, slice, bool]] = []
        self._entry_count, pairs = 0, [np.empty((3, 0), np.intp)]
        for (size, looped), lists in stacks.items():
            members, start = np.array(lists), self._entry_count
            self._entry_count += members.size * size
            self._stacks.append((members, slice(start, self._entry_count), looped))
            ends = np.concatenate([members, members + len(rows.owners)], 1)
            body = rows.ends[ends]
            system, i, j = (
                (body[..., None] == body[:, None]) & rows.dynamic[body][:, None]
            ).nonzero()
            entry = start + (system * size + i % size) * size + j % size
            pairs.append(np.array([ends[system, i], ends[system, j], entry]))
        self._pairs = np.concatenate(pairs, 1)
        """Two ends that are on one dynamic body, and the entry of the matrices that they add to."""
