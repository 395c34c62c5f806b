"""Brings fallen bodies to rest. Rigid parts lose too little energy, and the solver's noise would
rock them for ever."""

from collections.abc import Mapping

import numpy as np

from followrig.base.spatial import TINY, Array, Flags, Indices, dot, length
from followrig.ragdoll.state import PartState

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
HANGING_DRAG, STEADY = 6.0, 0.1
"""A body that hangs or slumps from a steady hand stops swinging at this rate per second, which is
about critical. The hand is steady while it is slower than STEADY * sqrt(gravity * size)."""
STILL, STILL_TIME = 0.025, 0.4
"""A body may sleep after so many seconds with an rms speed under STILL * sqrt(gravity * size)."""


class Settling:
    """`weights` sum to 1 over each ragdoll's parts, which begin at `starts`."""

    def __init__(self, size: Array, parts: PartState, weights: Array, starts: Indices) -> None:
        self._size, self._parts, self._weights, self._starts = size, parts, weights, starts
        self._ragdolls = np.searchsorted(starts, np.arange(len(weights)), "right") - 1

    def step(
        self, places: Array, velocity: Array, gravity: Array, hands: Mapping[int, float], h: float
    ) -> Flags:
        """Changes the `velocity` of limp bodies in place. Says whose ragdolls lie still.

        `hands` has the speed of the target of each part that a follower holds.
        """
        parts, each, g = self._parts, self._ragdolls, float(length(gravity)[0, 0])
        limp: Flags = (np.maximum.reduceat(parts.power.max(0), self._starts) == 0)[each] & (g > 0)
        was_limp, parts.limp[:] = parts.limp > 0, limp
        parts.lying *= limp
        parts.standing *= limp
        if not limp.any():
            return limp

        drift = self._mean(velocity[0])
        support = length((drift - parts.drift) / h - gravity)[0]
        parts.drift[:] = drift
        borne = limp & was_limp & (support > SUPPORTED * g)
        offsets = (places - self._mean(places)) / self._size
        heights = dot(offsets, -gravity / g)[0]
        top, bottom = (end.reduceat(heights, self._starts) for end in (np.maximum, np.minimum))
        upright = (top - bottom > UPRIGHT)[each]

        pace = length(drift - parts.ground)[0] / np.sqrt(g * self._size)
        tipping = borne & upright & (pace < TOPPLING) & (parts.standing < TIP_TIME)
        if hands:
            speeds = np.full(len(self._starts), -1.0)
            np.maximum.at(speeds, each[list(hands)], list(hands.values()))
            held = speeds[each] >= 0
            tipping &= ~held
            hung = held & borne & (speeds[each] < STEADY * np.sqrt(g * self._size))
            fall = gravity * (dot(drift, gravity) / g**2)  # is kept, so that it never floats
            lost = -np.expm1(-HANGING_DRAG * h) * hung
            velocity[0] -= (velocity[0] - fall) * lost
            velocity[1] *= 1 - lost
            # One that is being dragged does not lie. Damped, it would hold its own hand back.
            parts.lying *= speeds[each] < STEADY * np.sqrt(g * self._size)
        parts.standing += h * tipping
        if tipping.any():
            lean = self._mean((offsets + gravity / g * heights) * heights)
            push = TIP * np.sqrt(g * self._size) * (heights - bottom[each]) * tipping
            velocity[0] += lean / (length(lean) + TINY) * push * h

        parts.lying += h * (borne & ~upright)
        parts.lying *= pace < TUMBLING
        lost = 1 - np.exp(-DRAG * h * np.clip((parts.lying - GRACE) / RAMP, 0, 1) * borne)
        velocity[0] -= (velocity[0] - drift) * lost  # which keeps the momentum
        velocity[1] *= 1 - lost

        slow = self._mean(dot(velocity[0], velocity[0])[0] / self._size) < STILL**2 * g
        parts.still[:] = (parts.still + h) * slow * (parts.lying > 0)
        still: Flags = parts.still > STILL_TIME
        parts.still[still] = 0.8 * STILL_TIME
        return still

    def _mean(self, values: Array) -> Array:
        return np.add.reduceat(values * self._weights, self._starts, -1)[..., self._ragdolls]
