"""The laws of a swing and a dash. `outward` is always the unit vector from pivot to player."""

import math

from followrig.base.vectors import TIE, Vector, across, capped, cross, dot, norm, turn_toward, unit

LEAST_SWING = 0.25
"""m/s across the rope. Anything slower is no swing, and gives no plane."""

LEAST_INPUT = 0.05
"""Of full input, across the rope."""

BRAKE_TIME = 0.04
"""Seconds in which 63% of too fast a circling is lost, while reeling in."""

PULL_BRAKE = 3.0
"""The gentle pull brakes only this many times faster than it spins up, to spare a quick swing."""

ARRIVAL = 40.0
"""m/s^2 at which a reeled player slows before the end of the rope."""

HEADING_WEIGHT = 0.6
"""An anchor that is square to the heading is as bad as one missed by this share of the reach."""


def swing_plane(outward: Vector, travel: Vector, least: float = LEAST_SWING) -> Vector:
    """The unit normal of the plane through player, pivot and `travel`; zero if there is none."""
    return unit(cross(outward, travel), least)


def tangent(plane: Vector, outward: Vector) -> Vector:
    """The unit vector across the rope, in a plane, the way of the travel that made the plane."""
    return unit(cross(plane, outward), 0.1)


def turn_into_plane(velocity: Vector, outward: Vector, plane: Vector, share: float) -> Vector:
    """Turn the across-rope velocity a share of its way into a plane. Its speed is kept."""
    swing, direction = across(velocity, outward), tangent(plane, outward)
    goal = direction * math.copysign(1.0, dot(swing, direction) + TIE * norm(swing))
    return velocity - swing + turn_toward(swing, goal, outward, share)


def caught(velocity: Vector, outward: Vector, direction: Vector, share: float) -> Vector:
    """Turn a share of the energy away from the hook into a swing along the unit `direction`."""
    swing, away = across(velocity, outward), max(dot(velocity, outward), 0.0)
    gain = math.sqrt(dot(swing, swing) + share * away * away) - norm(swing)
    return velocity + direction * gain - outward * (away * (1 - math.sqrt(1 - share)))


def arcade(velocity: Vector, outward: Vector, return_speed: float) -> Vector:
    """Replace any speed away from the hook by `return_speed` toward it, and leave the rest."""
    if dot(velocity, outward) <= 0:
        return velocity
    return across(velocity, outward) - outward * return_speed


def at_most_outward(velocity: Vector, outward: Vector, speed: float) -> Vector:
    """`velocity`, with no more than `speed` away from the hook. Below 0, that is a pull."""
    return velocity - outward * max(dot(velocity, outward) - speed, 0.0)


def arrival_speed(distance: float, h: float) -> float:
    """The fastest approach that can still stop within `distance`."""
    distance = max(distance, 0.0)
    return min(math.sqrt(2 * ARRIVAL * distance), distance / h)


def brake_orbit(velocity: Vector, outward: Vector, fastest: float, share: float) -> Vector:
    """Take away a share of the across-rope speed beyond `fastest`.

    A shortening rope keeps angular momentum, so without this the player would circle ever faster.
    """
    swing = across(velocity, outward)
    return velocity + (capped(swing, max(fastest, 0.0)) - swing) * share


def dash(velocity: Vector, push: Vector, up: Vector) -> Vector:
    """Add `push`, having first cancelled what opposes its level part, and its vertical one."""
    rounding = 1e-4 * norm(push)
    for axis in (unit(across(push, up)), up):
        pushed, moving = dot(push, axis), dot(velocity, axis)
        if abs(pushed) > rounding and pushed * moving < 0:
            velocity = velocity - axis * moving
    return velocity + push


def anchor_cost(miss: float, offset: Vector, heading: Vector, up: Vector) -> float:
    """How badly an anchor at `offset` suits, if it is missed by a share `miss` of the reach.

    Dead ahead and dead on is 0. With a zero heading, every way is as good as another.
    """
    ahead = dot(unit(across(offset, up)), heading) if heading.any() else 1.0
    return miss + HEADING_WEIGHT * (1 - ahead)
