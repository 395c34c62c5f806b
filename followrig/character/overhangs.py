"""Keeps a walker's head out of ceilings.

Left to Bullet, a frictionless overhang turns a run downward and a jump sideways.
"""

from __future__ import annotations

from followrig.base.vectors import Vector, across, dot, norm, unit
from followrig.bullet.feeler import Impact
from followrig.character.capsule import OVERHANGS, Capsule
from followrig.character.ground import GroundProbe
from followrig.character.locomotion import Locomotion, StepInput

NUDGE = 0.5
"""The level part of an overhang's normal, from which it turns a jump aside and does not end it."""

BACK_OUT, HEAD_SLOP = 1.0, 0.003
"""m/s at which it backs out from under a ceiling that its head is more than so many metres into."""


def duck(
    capsule: Capsule,
    probe: GroundProbe,
    motion: Locomotion,
    near: list[Impact],
    velocity: Vector,
    now: StepInput,
) -> Vector:
    """`velocity`, less what would take the head into what is `near`."""
    for hit in near:
        normal = unit(across(hit.normal, capsule.plane))
        if dot(normal, now.up) < OVERHANGS and probe.is_firm(hit.node):
            velocity = _keep_out(motion, velocity, normal, hit.distance, now)
    return velocity


def _keep_out(
    motion: Locomotion, velocity: Vector, normal: Vector, gap: float, now: StepInput
) -> Vector:
    """Of one face that is `gap` metres off. A move aside goes into `motion.nudge`."""
    own = velocity + now.gravity * now.h - motion.ground_velocity - now.up * motion.lift
    down = -dot(normal, now.up)
    if now.ground and motion.grounded:
        gap, outward = gap - motion.sunk * down, unit(across(normal, now.ground.normal), 0.02)
        if not outward.any():
            return velocity
        slant, approach = dot(outward, normal), -dot(own, normal)
        back = min(max(-gap - HEAD_SLOP, 0.0) / slant / now.h, BACK_OUT)
        motion.nudge = motion.nudge + across(outward, now.up) * back
        return velocity + outward * (max(approach - max(gap, 0.0) / now.h, 0.0) / slant)
    excess = -dot(own + motion.nudge, normal) - max(gap, 0.0) / now.h
    excess, aside = max(min(excess, dot(own, now.up) * down), 0.0), across(normal, now.up)
    if norm(aside) < NUDGE:
        return velocity - now.up * (excess / down)
    motion.nudge = motion.nudge + aside * (excess / dot(aside, aside))
    return velocity
