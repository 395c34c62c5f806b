"""Frees a pinned body that is caught on the level, or left on the wrong side of a wall."""

import math

import numpy as np

from followrig.base.spatial import Array
from followrig.bullet.barriers import Passage, overlap, overshoot
from followrig.ragdoll.bodies import Doll

FAR, NEAR = 0.03, 0.015
"""Sizes. A part this far from the driver's may be caught; with all this near, the body is free."""
PATIENCE, RETRY = 1.0, 0.25
"""Seconds with no headway before a body is let through, and between looks at its driver."""
HEADWAY = 0.9
"""A gap must shrink to this share for the body to count as getting there."""
CLEAR = 0.25
"""Of the gap. A driver that reaches farther than this into a wall is rightly not followed."""


class Escape:
    """Lasts while some pinned part of a ragdoll is far from the driver's."""

    def __init__(self, doll: Doll) -> None:
        self._doll = doll
        self._least, self._waited = math.inf, 0.0
        self._passage: Passage | None = None

    def step(self, gaps: Array, depths: Array, target: Array, h: float) -> bool:
        """Whether it goes on. `gaps` are in sizes, and 0 for parts that are not pinned."""
        doll, gap = self._doll, float(gaps.max())
        self._waited += h
        if gap < HEADWAY * self._least:
            self._least, self._waited = gap, 0.0
        if self._passage:
            # The root part carries the rest: with no pin on it, they would sink through the floor.
            return gap > NEAR and gaps[0] > 0 and self._waited < PATIENCE
        held = float(np.max(gaps, where=depths > 0, initial=0))  # of the parts that touch a barrier
        if self._waited > PATIENCE and held > FAR and gaps[0] > 0:
            self._waited = PATIENCE - RETRY
            if self._caught(target, CLEAR * held * doll.size):
                self._passage, self._least = Passage(doll.bodies), math.inf
        return gap > FAR

    def end(self) -> None:
        if self._passage:
            self._passage.end()

    def _caught(self, target: Array, within: float) -> bool:
        """Whether the body would be better off where its driver is."""
        doll = self._doll
        chain = doll.world.bullet, doll.bodies, doll.parents
        if overshoot(*chain, target) > within:
            return False
        threaded = overshoot(*chain, doll.poses()) > within
        return threaded or overlap(doll.world.bullet, doll.bodies, target) < within
