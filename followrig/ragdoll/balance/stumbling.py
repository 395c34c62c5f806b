"""One step of a stumble: what the body needs to stay up, and where it gets that from."""

from __future__ import annotations

from math import cos
from typing import Any

from followrig.base.turns import turn_by
from followrig.base.vectors import ZERO, Vector, along, capped, cross, dot, norm, unit
from followrig.ragdoll.balance.bearing import Bearing
from followrig.ragdoll.balance.gait import Gait
from followrig.ragdoll.balance.physique import FORWARD, SIDE, UP, Physique

RETURN = 1.5
"""The capture point returns to the base so many times as fast as it would run away."""
HEIGHT_RATE, TRUNK_RATE, YAW_RATE = 2.7, 2.4, 1.3
"""The natural frequencies of the hips' height and of the trunk's tilt, in radians per beat."""
MIN_LIFT, MAX_LIFT = 0.7, 2.0
"""Weights with which the legs push."""
DROP, PAST = 2.0, 0.3
"""For each pace of descent the least push is so much less, once the body is so many legs past its
foot. A push from there would only throw it on, over the ground that the next foot needs."""
LEAN, MAX_LEAN = 0.6, 0.45
"""A body that is driven backwards bows forward: radians for each pace of speed, and at most."""
HELP_LEVER = 0.5
"""Of the height of the centre of mass. The help may also turn the body, as if by this lever."""
BRAKING = 4.0
"""Gravities. Games run their characters faster than legs can, and stop them about this hard."""
ARM_RATE, ARM_STRENGTH = 3.0, 0.04
"""Of the arms' muscles, as `Physique.bend` takes them. They are loose."""
FALLEN_TILT, FALLEN_DROP = 1.0, 0.45
"""Radians of the trunk, and legs by which the hips have sunk, past which no step helps."""
DROPPING = 1.1
"""Paces. A body that goes down faster has lost the ground."""
CALM_SPEED, CALM_TILT = 0.08, 0.25
"""Paces, and radians."""
PROPPED = 6.0
"""Beats after a shove from which any body that is slow is calm, as one that leans on a wall."""


def keep_up(gait: Gait, nodes: list[Any], grips: Any, wish: Vector, assist: float) -> None:
    body: Physique = gait.body
    gait.advance()
    force, torque = _force(gait, wish), _torque(gait)
    bearing = Bearing(body, gait.stumble)
    bearing.offer(force, torque)
    max_help = assist * body.weight
    # The help first makes up the force. Whatever still lacks, a torque lets the feet make up.
    lacking = force - bearing.force
    help_force = capped(lacking, max_help)
    lacking = cross(lacking - help_force, body.up) * body.height + torque - bearing.torque
    help_torque = capped(lacking, max_help * HELP_LEVER * body.height)
    if assist > 0:
        bearing.offer(force - help_force, torque - help_torque)
    bearing.press(nodes, grips, help_force, help_torque)
    _throw_arms(body, gait.velocity)
    _shed_surplus(body, gait.stumble)


def is_lost(gait: Gait, margin: float) -> bool:
    """Whether it is within a share, `margin`, of the point where no step helps."""
    body: Physique = gait.body
    toppled = dot(body.trunk_up, _upright(gait)) < cos(FALLEN_TILT * (1 - margin))
    dropping = dot(gait.velocity, body.up) < -DROPPING * body.pace
    return toppled or dropping or gait.sunk > FALLEN_DROP * body.leg * (1 - margin)


def is_calm(gait: Gait, wish: Vector) -> bool:
    """One that is steered need only be going its way."""
    body: Physique = gait.body
    slow = norm(gait.velocity) < CALM_SPEED * body.pace
    if slow and gait.stumble.time > PROPPED * body.beat:
        return True
    if dot(body.trunk_up, _upright(gait)) < cos(CALM_TILT):
        return False
    if norm(wish):
        return norm(body.level(gait.velocity) - wish) < norm(wish) + CALM_SPEED * body.pace
    return slow and not (gait.stepping or gait.astride())


def _shed_surplus(body: Physique, stumble: Any) -> None:
    surplus: Vector = stumble.surplus
    if norm(surplus):
        change = capped(surplus, BRAKING * body.gravity * body.step)
        stumble.surplus = surplus - change
        body.push(change * (-body.mass / body.step), ZERO)


def _force(gait: Gait, wish: Vector) -> Vector:
    body: Physique = gait.body
    capture = along(gait.capture, wish, -gait.fall_time)
    pressure = along(capture, capture - gait.base, RETURN)
    sway = capped((body.level(body.centre) - pressure) / body.height, 0.8)
    rate = HEIGHT_RATE / body.beat
    rising = rate * (rate * gait.hips - 1.6 * (dot(gait.velocity, body.up) - gait.climb))
    past = dot(body.centre - gait.base, unit(body.level(gait.velocity))) / body.leg
    descent = min(gait.climb / body.pace, 0.0) * min(max(past / PAST, 0.0), 1.0)
    min_lift = max(MIN_LIFT + DROP * descent, 0.1)
    lift = min(max(1 + rising / body.gravity, min_lift), MAX_LIFT)
    return along(sway, body.up, lift) * body.weight


def _torque(gait: Gait) -> Vector:
    body: Physique = gait.body
    upright, rate = _upright(gait), TRUNK_RATE / body.beat
    if body.biped:
        forward = body.heading.of(FORWARD)
        backing = max(-dot(gait.velocity, forward), 0.0) / body.pace
        upright = unit(along(upright, forward, min(LEAN * backing, MAX_LEAN)))
    tilting = body.level(body.trunk_spin)
    spin_up = (cross(body.trunk_up, upright) * rate - tilting * 1.8) * rate
    spin_up = along(spin_up, body.trunk_spin - tilting, -YAW_RATE / body.beat)
    return capped(spin_up * body.inertia, 0.5 * body.weight * body.height)


def _upright(gait: Gait) -> Vector:
    """The direction that the trunk's own up should have: an animal's back follows the slope."""
    body: Physique = gait.body
    if body.biped:
        return body.up
    rise = run = 0.0
    for number, leg in enumerate(body.legs):
        ahead = leg.home.y - (body.legs[0].home.y + body.legs[-1].home.y) / 2
        rise, run = rise + ahead * dot(gait.feet[number].goal, body.up), run + ahead * ahead
    return unit(along(body.up, body.heading.of(FORWARD), -rise / run if run else 0.0))


def _throw_arms(body: Physique, velocity: Vector) -> None:
    """The arms rise with the loss of balance, and swing against the trunk's toppling."""
    alarm = min(2.5 * norm(body.level(velocity)) / body.pace, 1.0)
    for arm in body.arms:
        chest = arm.uppers[0].parent
        if chest is not None:
            direction = along(
                along(FORWARD * (0.1 + 0.6 * alarm), SIDE, arm.side * (0.3 + 0.8 * alarm)),
                UP,
                0.8 * alarm - 1,
            )
            direction = turn_by(capped(body.trunk_spin * body.beat, 0.8)).of(
                chest.turn.of(unit(direction))
            )
            arm.solve(direction * (arm.length * (0.97 - 0.1 * alarm)), chest.turn)
            body.extend(arm, None, ARM_RATE, ARM_STRENGTH)
