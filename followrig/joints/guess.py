"""The arithmetic of the warm start, for all awake joints at once."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from followrig.base.compiled import COMPILED
from followrig.base.spatial import Array, Indices
from followrig.joints.aiming import IDLE
from followrig.joints.bounded import inverse_masses, solve_bounded
from followrig.joints.jacobians import Jacobians, sum_into
from followrig.joints.layout import RowLayout

MAX_CFM = 0.8
"""Bullet's iterations diverge from a CFM of 1. A softer spring is applied as a plain impulse."""

IMMOVABLE = 1.2e-7
"""Bullet leaves out a row whose inverse mass is under this."""


class Guess:
    """Finds the impulses of a layout's rows in steps of `h` seconds."""

    def __init__(self, layout: RowLayout, h: float) -> None:
        self._layout, self._h, self._rows = layout, h, Jacobians(layout)
        self._lock_caps = (layout.owners * 2 + layout.axes // 3)[layout.is_lock]
        """Where each lock's breaking load is among those of all the joints."""
        self._restrained = b""

    def apply(
        self, aims: Sequence[Sequence[float]], breaking: Sequence[tuple[float, float]]
    ) -> tuple[list[float], list[Sequence[float]], list[float]]:
        """Read the bodies, and give them the impulses. `aims` are from `aiming.aim`.

        Gives each lock's impulse, the arguments of each aimed row's `hold`, and each hinge's angle.
        """
        rows, h, locks = self._rows, self._h, len(self._lock_caps)
        rows.read_bodies(h)
        if rows.restrained.tobytes() != self._restrained:
            self._plan()
        target, resistance, damping, low, high, per_mass = self._tasks(aims, breaking)
        movable = rows.inverse_masses > IMMOVABLE
        inverse_mass = np.where(movable, rows.inverse_masses, 1.0)
        low, high = np.where(movable, (low, high), 0.0)
        slack, systems = self._slack * inverse_mass, list(self._systems())

        if per_mass.any():
            inverse = inverse_mass.copy()
            for members, matrices, _ in systems:
                if per_mass[members].any():
                    locked = self._layout.is_lock[members]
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
        rows.apply(impulses, h)

        travel, cfm = (target - compliance * impulses) * h, compliance / inverse_mass
        rests = np.array([travel, high - impulses, impulses - low, cfm, impulses])
        return impulses[:locks].tolist(), rests[:, locks:].T.tolist(), rows.angles().tolist()

    def _tasks(
        self, aims: Sequence[Sequence[float]], breaking: Sequence[tuple[float, float]]
    ) -> Array:
        """Place all the rows. Gives the fields of each one's `Task`."""
        aimed = np.array(aims, np.float64).reshape(-1, 6 + len(IDLE)).T
        speeds = self._rows.place_rows(aimed[:3], aimed[3:6]) * self._layout.erps / -self._h
        caps = np.array(breaking).take(self._lock_caps) * self._h
        locks = np.zeros((len(IDLE), len(speeds)))
        locks[0], locks[1], locks[3], locks[4] = speeds, math.inf, -caps, caps
        return np.concatenate([locks, aimed[6:]], 1)

    def _systems(self) -> Iterator[tuple[Indices, Array, bool]]:
        """Each stack's rows, its matrices J M^-1 J^T, and whether its islands have loops."""
        first, second, entry = self._pairs
        impulses, responses = self._rows.impulses, self._rows.responses
        products = (impulses.take(first, -1) * responses.take(second, -1)).reshape(6, -1).sum(0)
        entries = sum_into(entry, products, self._entry_count)
        for members, span, looped in self._stacks:
            yield members, entries[span].reshape(*members.shape, -1), looped

    def _plan(self) -> None:
        """Systems of one size make a stack, which numpy solves in one call."""
        rows, layout = self._rows, self._layout
        self._restrained = rows.restrained.tobytes()
        self._slack, systems = layout.systems(rows.restrained.nonzero()[0].tolist())
        stacks: dict[tuple[int, bool], list[list[int]]] = defaultdict(list)
        for own, looped in systems:
            stacks[len(own), looped].append(own)

        self._stacks: list[tuple[Indices, slice, bool]] = []
        self._entry_count, pairs = 0, [np.empty((3, 0), np.intp)]
        for (size, looped), lists in stacks.items():
            members, start = np.array(lists), self._entry_count
            self._entry_count += members.size * size
            self._stacks.append((members, slice(start, self._entry_count), looped))
            ends = np.concatenate([members, members + len(layout.owners)], 1)
            body = layout.ends[ends]
            system, i, j = (
                (body[..., None] == body[:, None]) & rows.dynamic[body][:, None]
            ).nonzero()
            entry = start + (system * size + i % size) * size + j % size
            pairs.append(np.array([ends[system, i], ends[system, j], entry]))
        self._pairs = np.concatenate(pairs, 1)
        """Two ends that are on one dynamic body, and the entry of the matrices that they add to."""


if COMPILED:
    from followrig.joints._guess import Guess  # noqa: F401
