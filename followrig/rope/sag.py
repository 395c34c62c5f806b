"""The line that a drawn rope takes. Points are (n, 3)."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from followrig.base.saved import saved
from followrig.base.spatial import Array
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    along,
    distance,
    dot,
    norm,
    perpendicular,
    scaled,
    unit,
)

WAVES = 2.5
WAVE_RATE = 22.0
"""Waves along a whipping rope, and how fast they run, in rad/s."""


@cache
def _shares(count: int) -> Array:
    return np.linspace(0, 1, count)[:, None]


@cache
def _parabola(count: int) -> Array:
    """(count, 3): each point's shares of the start, the chord and the sag."""
    share = _shares(count)
    return np.hstack([np.ones_like(share), share, 4 * share * (1 - share)])


def sag(start: Vector, end: Vector, slack: float, down: Vector, count: int) -> Array:
    """`count` points of a parabola that is `slack` metres longer than the straight line."""
    chord, span, droop = end - start, distance(start, end), ZERO
    if slack > 1e-4 * span:
        # Slack along a rope that hangs straight down has no side to fall to, so it is given one.
        steep = abs(dot(chord, down)) / max(span, 1e-9)
        way = unit(along(down, perpendicular(down), 0.4 * steep**8 if span > 1e-9 else 0.2))
        droop = scaled(way, _depth(dot(chord, way), norm(across(chord, way)), slack))
    rows = [(v.x, v.y, v.z) for v in (start, chord, droop)]
    points: Array = _parabola(count) @ rows
    return points


def _depth(drop: float, run: float, slack: float) -> float:
    """Of a parabola whose chord goes `drop` metres along its axis, and `run` across it."""

    def integral(x: float) -> float:
        """Of hypot(x, run)."""
        return (x * math.hypot(x, run) + run * run * math.asinh(x / max(run, 1e-9))) / 2

    span = math.hypot(drop, run)
    low, depth = (0.0, 0.0), math.sqrt(3 * span * slack / 8) + slack / 2
    for _ in range(8):
        # A secant search on the root of the extra length, which is nearly linear in the depth.
        arc = (integral(drop + 4 * depth) - integral(drop - 4 * depth)) / (8 * depth)
        extra = math.sqrt(max(arc - span, 0.0))
        if abs(extra * extra - slack) < 0.01 * slack or extra == low[1]:
            break
        step = (math.sqrt(slack) - extra) * (depth - low[0]) / (extra - low[1])
        low, depth = (depth, extra), min(max(depth + step, depth / 4), depth * 4)
    return depth


def wave(count: int, time: float) -> Array:
    """(count, 1): a wave of height 1 that runs toward the first point, and is 0 at both ends."""
    share = _shares(count)
    result: Array = np.sin(np.pi * share) * np.sin(math.tau * WAVES * share + WAVE_RATE * time)
    return result


@saved("drawn_rope.tail")
@dataclass(slots=True)
class Tail:
    """A loose end: a chain that trails behind its top, and comes to hang straight down."""

    LINKS = 10
    DRAG = 0.8
    """1/s, against the air."""
    CALM = 9.0
    """1/s, against the top's own motion: a real rope's stiffness keeps it from flailing."""
    STEP = 1 / 120

    points: Array
    velocity: Array

    @classmethod
    def straight(cls, top: Array, direction: Array, length: float) -> Self:
        points = top + np.linspace(0, length, cls.LINKS + 1)[:, None] * direction
        return cls(points, np.zeros_like(points))

    def advance(self, top: Array, length: float, gravity: Array, dt: float) -> None:
        """Pull each link to its length from the one above, which takes most of the reaction."""
        steps = min(math.ceil(dt / self.STEP - 1e-6), 6)
        if not steps:
            self.points += top - self.points[0]
            self.points[0] = top
            return
        h, link, start = min(dt / steps, 2 * self.STEP), length / self.LINKS, self.points[0]
        carried = (top - start) / dt
        for step in range(1, steps + 1):
            self.velocity = carried + (self.velocity - carried) * math.exp(-self.CALM * h)
            self.velocity = self.velocity * math.exp(-self.DRAG * h) + gravity * h
            free = self.points + self.velocity * h
            x, y, z = (top + (start - top) * (1 - step / steps)).tolist()
            chain = [(x, y, z)]
            for a, b, c in free[1:].tolist():
                scale = link / (math.hypot(a - x, b - y, c - z) or 1.0)
                x, y, z = x + (a - x) * scale, y + (b - y) * scale, z + (c - z) * scale
                chain.append((x, y, z))
            points = np.array(chain)
            self.velocity = (points - self.points) / h
            self.velocity[:-1] -= 0.9 * (points - free)[1:] / h
            self.points = points
