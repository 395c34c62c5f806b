"""The surfaces on which two bodies touch, and the hits with which those touches begin.

One pair may touch on several surfaces, as a ball does on the floor and the wall of one level.
Surfaces are told apart by their normals, since seams and triangles mean nothing to a player.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from panda3d.bullet import BulletManifoldPoint, BulletPersistentManifold
from panda3d.core import LPoint3f, LVector3f

from followrig.base.vectors import as_vector, scaled
from followrig.bullet.contacts import TOUCH
from followrig.bullet.reading import most_along

APART, APART_TIME = 0.01, 0.03
"""A touch is over when its surfaces have been this many metres apart for this many seconds. Bullet
drops a resting contact for a step now and then."""

SAME_SURFACE = math.cos(math.radians(5))
"""A point belongs to a touch if the cosine between their normals is above this."""

GENTLE_BEND = math.cos(math.radians(35))
"""Meeting a surface is no hit if its cosine with one that is already touched is above this."""

MIN_HIT_SPEED = 0.03
"""Metres a second. Bodies that already touch shift by less than this as they settle."""

Points = list[tuple[LVector3f, BulletManifoldPoint]]
"""Each with its normal, which points toward the first body of the pair."""


@dataclass(slots=True)
class TouchState:
    """Of one pair of bodies, on one surface."""

    point: LPoint3f
    normal: LVector3f
    speed: float = 0.0
    impulse: LVector3f = field(default_factory=LVector3f)
    hit_steps: int | None = None
    """How long the hit has lasted, or None if it was reported or there was none."""
    apart_steps: int = 0


def rests(touches: list[TouchState] | None, manifold: BulletPersistentManifold, sign: int) -> bool:
    """Whether all of a manifold's points are of a pair's one old touch, so that any tells all."""
    if not touches or len(touches) > 1 or touches[0].hit_steps is not None:
        return False
    return -most_along(manifold, scaled(as_vector(touches[0].normal), -sign)) > SAME_SURFACE


def renew(touches: list[TouchState], points: Points) -> Points:
    """Bring a pair's touches up to this step. Returns the points that belong to none of them."""
    for touch in touches:
        touch.apart_steps += 1
    unknown = []
    for normal, point in points:
        for touch in touches:
            if normal.dot(touch.normal) > SAME_SURFACE:
                if touch.apart_steps and touch.hit_steps is None:
                    touch.point, touch.normal = LPoint3f(point.get_position_world_on_b()), normal
                touch.apart_steps = 0
                break
        else:
            unknown.append((normal, point))
    return unknown


def begin(
    touches: list[TouchState], points: Points, closing_speed: Callable[[TouchState, float], float]
) -> None:
    """Add a touch for each new surface among some points, and mark those that are hits.

    `closing_speed` gives the speed that a touch's bodies have once they have closed a given gap.
    """
    # Any first touch is reported. After that, a surface counts only once it pushes.
    while points := pushing(points) if touches else touching(points):
        hardest, point = max(points, key=lambda entry: entry[1].get_applied_impulse())
        touch = TouchState(centre(around(hardest, points)), hardest)
        sharp = all(hardest.dot(other.normal) <= GENTLE_BEND for other in touches)
        if not touches or (sharp and closing_speed(touch, 0.0) > MIN_HIT_SPEED):
            touch.speed, touch.hit_steps = closing_speed(touch, max(point.get_distance(), 0.0)), 0
        touches.append(touch)
        points = [(n, p) for n, p in points if n is not hardest and n.dot(hardest) <= GENTLE_BEND]


def around(normal: LVector3f, points: Points) -> Points:
    """The points that take part in a hit along this normal."""
    return [entry for entry in points if entry[0].dot(normal) > GENTLE_BEND]


def pushing(points: Points) -> Points:
    return [entry for entry in points if entry[1].get_applied_impulse()]


def touching(points: Points) -> Points:
    return [(n, p) for n, p in points if p.get_distance() < TOUCH or p.get_applied_impulse()]


def centre(points: Points) -> LPoint3f:
    """The mean of some points, weighted by impulse."""
    weights = [point.get_applied_impulse() + 1e-9 for _, point in points]
    total, mean = sum(weights), LPoint3f()
    for weight, (_, point) in zip(weights, points, strict=True):
        mean += (point.position_world_on_a + point.position_world_on_b) * (weight / total / 2)
    return mean
