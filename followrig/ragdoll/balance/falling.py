"""One step of a fall that no step can stop: the muscles shield the head, and then let go."""

from __future__ import annotations

from followrig.base.vectors import Vector, along, capped, cross, dot, norm, unit
from followrig.ragdoll.balance.physique import FORWARD, SIDE, UP, Member, Physique
from followrig.ragdoll.balance.state import Stumble
from followrig.ragdoll.balance.turns import about

RATE = 6.0
"""Of all muscles, as `Physique.bend` takes it."""
ARM, LEG, BACK, NECK = 0.15, 0.1, 0.3, 0.15
"""Their greatest torques, in weights times legs."""
CURL, TUCK = 0.5, 0.7
"""Radians by which the back and the neck bend away from the ground."""
BRACE, RELAX = 0.6, 2.5
"""Beats for which it holds on after it has landed, and in which it then goes limp."""
STOPPED = 0.25
"""Paces. A body on the ground that is slower than this has landed."""


def break_fall(body: Physique, stumble: Stumble) -> bool:
    """False once it has relaxed."""
    velocity = body.velocity - stumble.ground
    if stumble.landed or (stumble.time > 2 * body.beat and norm(velocity) < STOPPED * body.pace):
        stumble.landed += body.step
    tone = min(1 - (stumble.landed / body.beat - BRACE) / RELAX, 1.0)
    if tone <= 0:
        return False
    # The way that the trunk is going over, in the world and in its own axes.
    toppling = cross(body.trunk_spin, body.up) * (0.5 * body.beat)
    way = unit(body.level(body.trunk_up + toppling + velocity * (0.5 / body.pace)))
    chest = body.trunk[-1].turn
    ground_side = chest.inverse().of(along(way, body.up, -1.0))
    backward = min(max(-2 * ground_side.y, 0.0), 1.0) if body.biped else 0.0
    away = (
        cross(unit(ground_side - UP * ground_side.z), UP) if body.biped else cross(ground_side, UP)
    )
    for bones, angle, strength in (
        (body.trunk[1:], CURL * backward, BACK),
        (body.neck, TUCK, NECK),
    ):
        for segment in bones:
            bent = about(capped(away, 1.0) * (angle / len(bones)))
            body.bend(segment, bent, about(away * 0.0), RATE, strength * tone)
    for leg in body.legs:
        _fold(body, leg, backward, tone * tone)
    for arm in body.arms:
        _reach(body, arm, way, tone * tone)
    return True


def _fold(body: Physique, leg: Member, backward: float, tone: float) -> None:
    """The knees give. Going backwards, the hips fold too, so that it sits down."""
    pelvis = leg.uppers[0].parent
    if pelvis is not None:
        way = unit(along(along(-UP, FORWARD, 2.0 * backward), SIDE, 0.15 * leg.side))
        leg.solve(pelvis.turn.of(way) * (0.8 * leg.length), pelvis.turn)
        body.extend(leg, None, RATE, LEG * tone)


def _reach(body: Physique, arm: Member, way: Vector, tone: float) -> None:
    """For the ground, on the side that it is falling to."""
    chest = arm.uppers[0].parent
    if chest is not None:
        upright = max(dot(body.trunk_up, body.up), 0.0)
        out = body.level(chest.turn.of(SIDE)) * (0.3 * arm.side)
        aim = unit(way * (0.2 + upright) + out - body.up)
        arm.solve(aim * (0.92 * arm.length), chest.turn)
        body.extend(arm, None, RATE, ARM * tone)
