"""Brings fallen bodies to rest. Rigid parts lose too little energy, and the solver's noise would
rock them for ever."""

import numpy as np

from followrig.base.spatial import TINY, Array, Flags, Indices, dot, length
from followrig.ragdoll.state import PartColumns

GRACE, RAMP, DRAG = 0.4, 1.0, 60.0
"""So many seconds after it comes to lie, or is hit, rolling and wobbling begin to be damped. So
many seconds later they fade at this rate per second."""
UPRIGHT = 0.5
"""Sizes from its lowest part to its highest. Such a body has yet to topple."""
TIP, TIP_TIME = 1.2, 0.8
"""Tight limits let a limp body balance on its feet like a statue. So it is tipped the way that it
leans: by TIP * sqrt(gravity * size) m/s^2 for each size of height, for at most so many seconds."""
TOPPLING = 0.35
"""Of sqrt(gravity * size). A body that travels this fast needs no tipping."""
TUMBLING = 0.4
"""Of sqrt(gravity * size). A body that travels faster, as down a slope, is not yet lying."""
SUPPORTED = 0.3
"""Of its weight, what must bear on a body for it to count as lying on something."""
STILL, STILL_TIME = 0.025, 0.4
"""A body may sleep after so many seconds with an rms speed under STILL * sqrt(gravity * size)."""


class Settling:
    """`weights` sum to 1 over each ragdoll's parts, which begin at `starts`."""

    def __init__(self, parts: PartColumns, weights: Array, starts: Indices) -> None:
        self._parts, self._weights, self._starts = parts, weights, starts
        self._ragdolls = np.searchsorted(starts, np.arange(len(weights)), "right") - 1
        self._drift: Array | None = None
        """Each centre of mass's velocity at the last step."""
        self._still_for = np.zeros(len(starts))

    def step(self, places: Array, velocity: Array, gravity: Array, h: float) -> Flags:
        """Changes the `velocity` of limp bodies in place. Says which ragdolls lie still."""
        parts, each, g = self._parts, self._ragdolls, float(length(gravity)[0, 0])
        limp = (np.maximum.reduceat(parts.power.max(0), self._starts) == 0)[each] & (g > 0)
        parts.lying *= limp
        parts.standing *= limp
        if not limp.any():
            self._drift = None
            return np.zeros(len(self._starts), bool)

        drift, last = self._mean(velocity[0]), self._drift
        self._drift = drift
        support = 0 * drift if last is None else (drift - last) / h - gravity
        borne = limp & (length(support)[0] > SUPPORTED * g)[each]
        offsets = (places - self._mean(places)[:, each]) / parts.size
        heights = dot(offsets, -gravity / g)[0]
        top, bottom = (end.reduceat(heights, self._starts) for end in (np.maximum, np.minimum))
        upright = (top - bottom > UPRIGHT)[each]

        pace = length(drift)[0, each] / np.sqrt(g * parts.size)
        tipping = borne & upright & (pace < TOPPLING) & (parts.standing < TIP_TIME)
        parts.standing += h * tipping
        if tipping.any():
            lean = self._mean((offsets + gravity / g * heights) * heights)[:, each]
            push = TIP * np.sqrt(g * parts.size) * (heights - bottom[each]) * tipping
            velocity[0] += lean / (length(lean) + TINY) * push * h

        parts.lying += h * (borne & ~upright)
        parts.lying *= pace < TUMBLING
        lost = 1 - np.exp(-DRAG * h * np.clip((parts.lying - GRACE) / RAMP, 0, 1) * borne)
        velocity[0] -= (velocity[0] - drift[:, each]) * lost  # which keeps the momentum
        velocity[1] *= 1 - lost

        slow = self._mean(dot(velocity[0], velocity[0])[0] / parts.size) < STILL**2 * g
        self._still_for = (self._still_for + h) * slow * (parts.lying[self._starts] > 0)
        still: Flags = self._still_for > STILL_TIME
        self._still_for[still] = 0.8 * STILL_TIME
        return still

    def _mean(self, values: Array) -> Array:
        return np.add.reduceat(values * self._weights, self._starts, -1)
