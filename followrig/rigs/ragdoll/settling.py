"""Brings fallen bodies to rest. Rigid parts lose too little energy, and the solver's noise would
rock them for ever."""

import numpy as np

from followrig.rigs.ragdoll.columns import PartColumns
from followrig.spatial import Array, Flags, Indices, dot, length

GRACE, RAMP, DRAG = 1.2, 1.5, 60.0
"""So many seconds after a fall or a hit, rolling and wobbling begin to be damped. So many seconds
later they fade at this rate per second."""
SUPPORTED = 0.3
"""Of its weight, what must bear on a body for it to count as lying on something."""
STILL, STILL_TIME = 0.025, 0.4
"""A body may sleep after so many seconds with an rms speed under STILL * sqrt(gravity * size)."""


class Settling:
    """`weights` sum to 1 over each ragdoll's parts, which begin at `starts`."""

    def __init__(self, parts: PartColumns, weights: Array, starts: Indices) -> None:
        self._parts, self._weights, self._starts = parts, weights, starts
        self._ragdolls = np.searchsorted(starts, np.arange(len(weights)), "right") - 1
        self._drift = np.zeros((3, len(starts)))
        self._still_for = np.zeros(len(starts))

    def step(self, velocity: Array, gravity: Array, h: float) -> Flags:
        """Damps `velocity` in place, keeping each body's momentum. Says which lie still."""
        parts, g = self._parts, float(length(gravity)[0, 0])
        limp = (np.maximum.reduceat(parts.power.max(0), self._starts) == 0)[self._ragdolls]
        parts.lying[:] = (parts.lying + h) * limp * parts.down

        drift = self._mean(velocity[0])
        borne = length((drift - self._drift) / h - gravity)[0] > SUPPORTED * g
        self._drift = drift
        drag = np.clip((parts.lying - GRACE) / RAMP, 0, 1) * (borne * (g > 0))[self._ragdolls]
        lost = 1 - np.exp(-DRAG * h * drag)
        velocity[0] -= (velocity[0] - drift[:, self._ragdolls]) * lost
        velocity[1] *= 1 - lost

        slow = self._mean(dot(velocity[0], velocity[0])[0] / parts.size) < STILL**2 * g
        self._still_for = (self._still_for + h) * slow * (parts.lying[self._starts] > 0)
        still: Flags = self._still_for > STILL_TIME
        self._still_for[still] = 0.8 * STILL_TIME
        return still

    def _mean(self, values: Array) -> Array:
        return np.add.reduceat(values * self._weights, self._starts, -1)
