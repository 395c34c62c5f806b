"""The maths of a rope that only pulls. Speeds are along the rope, and positive outward."""

from __future__ import annotations

import math
from math import sqrt
from typing import Any

from followrig.base.vectors import Vector, along, distance, dot, height_over

MAX_STRETCH = 0.003
"""A rigid rope that is stretched by more than this share of its length pays out. The winch takes
that back with limited speed and force, so a teleported anchor does not launch the body."""

RECOIL = 100.0
"""m/s. An elastic rope pays out too, rather than store the energy to throw its body faster."""

STIFFEST = 1.0
"""The largest phase, in radians, that an elastic rope's bounce may cover in one step. A stiffer
rope would be unstable, and is treated as rigid."""

ROUNDING = 3e-7
"""A stretch of less than this share of the body's coordinates is only rounding."""

EXACT_SPEED = 0.05
"""m/s. Stretch that this speed removes in one step is removed at once."""

RECOVERY = 0.2
"""The share of any further stretch that one step removes."""

TIGHTEST = 0.95
"""The sine of the largest angle that a body may swing through in one step."""

TIGHTEST_WOUND = 0.85
"""The winch waits while the sine of that angle is above this."""

HOME = 0.1
"""Metres. A winch that is set shorter than this does not wait, so the body comes all the way in."""

WINCH_ACCELERATION = 100.0
"""m/s^2. By default a winch pulls with the tension of a free swing, plus this times the body's
mass."""

GENTLE = 2.0
"""m/s^2. The same, for a winch that has eased off. It keeps the body against the obstacle."""

MAX_PRESS = 0.007
"""Metres. Against an obstacle, that acceleration is held to what moves the body this far in a step,
since Bullet loses a contact now and then."""

WINCH_SAFETY = 0.9
"""By default a winch uses at most this share of the tension that breaks the rope."""

MIN_BRAKING = 2.0
"""m/s^2. How the winch slows down when nothing pulls the body outward."""

SLIDE_ROUNDS = 6


def outward_speed(distance: float, reach: float, across: float, h: float) -> float:
    """The speed along the present rope that ends a step of `h` seconds at `reach` from the pivot.

    (distance + speed h)^2 + (across h)^2 = reach^2. Pulling along the *present* direction makes
    the step symplectic, so a swing keeps its energy; pulling along the next one drains it.
    With reach = distance this tends to -across^2 h / (2 distance): half a step's turn inward.
    """
    return (sqrt(max(reach * reach - across * h * across * h, 0.0)) - distance) / h


def least_paid_out(span: float, frequency: Any) -> float:
    """Metres. With less rope out than this, it pays out. `frequency` is None for a rigid rope."""
    if frequency is None:
        return span / (1 + MAX_STRETCH)
    return span - RECOIL / (math.tau * frequency) if frequency else 0.0


def allowed_stretch(stretch: float, h: float) -> float:
    """The stretch that may be left after this step. 0 for a slack rope."""
    return max(stretch - EXACT_SPEED * h, 0.0) * (1 - RECOVERY)


def winch_travel(remaining: float, speed: float, outward_acceleration: float, h: float) -> float:
    """The rope to take in during this step.

    A rope cannot push, so only the outward acceleration can stop the body: v^2 <= 2 a remaining.
    """
    braking = max(0.8 * outward_acceleration, MIN_BRAKING) * h
    stoppable = sqrt(braking * braking / 4 + 2 * braking * remaining / h) - braking / 2
    return min(remaining, speed * h, stoppable * h)


def tightest_orbit(distance: float, across: float, h: float) -> float:
    """The smallest radius at which a step can follow a body that is reeled in as it circles.

    It keeps its angular momentum, so at radius r its speed is across * distance / r, and a step
    turns it by asin(speed * h / r).
    """
    return sqrt(across * distance * h / TIGHTEST_WOUND)


def spring_pull(stretch: float, rate: float, frequency: float, ratio: float, h: float) -> float:
    """The speed that an elastic rope takes away in one step, if it would else stretch at `rate`.

    The spring is explicit, which keeps its energy. Damping is implicit, so any ratio is stable.
    """
    if stretch <= 0:
        return 0.0
    turn = math.tau * frequency * h
    drag = 2 * ratio * turn
    return max((turn * turn * stretch / h + drag * rate) / (1 + drag), 0.0)


def spring_yield(
    stretch: float,
    rate: float,
    travel: float,
    max_speed_change: float,
    frequency: float,
    ratio: float,
    h: float,
) -> float:
    """The share of a winch's `travel` that keeps `spring_pull` within `max_speed_change`."""
    idle = spring_pull(stretch, rate, frequency, ratio, h)
    wound = spring_pull(stretch + travel, rate + travel / h, frequency, ratio, h)
    if wound <= max_speed_change:
        return 1.0
    return (max_speed_change - idle) / (wound - idle) if idle < max_speed_change else 0.0


def length(corners: list[Vector]) -> float:
    total = 0.0
    for i in range(1, len(corners)):
        total += distance(corners[i - 1], corners[i])
    return total


def slides(corners: list[Vector], edges: list[Vector]) -> list[float]:
    """How far to move each inner corner of a path along its unit edge, to make the path shortest.

    Each round minimises the sum of length^2 / last length, which is linear and never lengthens it.
    """
    points, count = corners.copy(), len(edges)
    total, moves, ratios = [0.0] * count, [0.0] * count, [0.0] * count
    for _ in range(SLIDE_ROUNDS):
        # The system is tridiagonal: eliminate forward, and substitute back.
        below = ratio = move = 0.0
        for i in range(count):
            edge, before, point, after = edges[i], points[i], points[i + 1], points[i + 2]
            back, on = 1 / (distance(before, point) + 1e-6), 1 / (distance(point, after) + 1e-6)
            pull = height_over(after, point, edge) * on - height_over(point, before, edge) * back
            above = -on * dot(edge, edges[i + 1]) if i + 1 < count else 0.0
            pivot = back + on - below * ratio
            move, ratio, below = (pull - below * move) / pivot, above / pivot, above
            moves[i], ratios[i] = move, ratio
        farthest = move = 0.0
        for i in reversed(range(count)):
            move = moves[i] - ratios[i] * move
            total[i], points[i + 1] = total[i] + move, along(points[i + 1], edges[i], move)
            farthest = max(farthest, abs(move))
        if farthest < 1e-4:
            break
    return total
