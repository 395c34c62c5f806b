"""One step of a fall that no step can stop: the muscles shield the head, and then let go."""

from __future__ import annotations

from typing import Any

from followrig.base.turns import UNTURNED, turn_by
from followrig.base.vectors import ZERO, Vector, along, capped, cross, dot, norm, unit
from followrig.ragdoll.balance.bearing import Bearing
from followrig.ragdoll.balance.physique import FORWARD, SIDE, UP, Member, Physique, Segment
from followrig.ragdoll.balance.state import Stumble
from followrig.ragdoll.balance.stumbling import HELP_LEVER

RATE = 6.0
"""Of all muscles, as `Physique.bend` takes it."""
ARM, LEG, BACK, NECK = 0.1, 0.1, 0.3, 0.15
"""Their greatest torques, in weights times legs."""
CURL, TUCK = 0.5, 0.7
"""Radians by which the back and the neck bend away from the ground."""
BRACE, RELAX = 1.0, 3.2
"""Beats for which it holds on after it has landed, and in which it then goes limp."""
STOPPED = 0.2
"""Paces. A body that is slower than this has landed, even if only its feet touch the ground."""
SINKING = 0.6
"""Weights with which the legs resist as they give way."""
RIGHTING = 3.0
"""The rate, for each beat, at which it tries to stop its trunk from turning over."""
FOLD, KNEES = 2.0, 0.35
"""While the trunk is upright: the tangent of the hips' fold in a backward fall, and the share by
which the legs shorten."""


def break_fall(
    body: Physique, stumble: Stumble, nodes: list[Any], grips: Any, assist: float
) -> bool:
    """False once it has relaxed."""
    velocity: Vector = body.velocity - stumble.ground
    if stumble.landed or (stumble.time > 2 * body.beat and norm(velocity) < STOPPED * body.pace):
        stumble.landed += body.step
    tone: float = min(1 - (stumble.landed / body.beat - BRACE) / RELAX, 1.0)
    if tone <= 0:
        return False
    direction = unit(body.level(along(body.trunk_up, velocity, 0.5 / body.pace)))
    if tone == 1:
        _resist(body, stumble, nodes, grips, assist)
    ground_side = body.trunk[-1].turn.undone().of(along(direction, body.up, -1.0))
    backward = min(max(-1.5 * ground_side.y, 0.0), 1.0) if body.biped else 0.0
    away = capped(cross(ground_side, UP), 1.0)
    if body.biped:
        _curl(body, body.trunk[1:], away * CURL, BACK * tone)
    _curl(body, body.neck, away * TUCK, NECK * tone)
    for leg in body.legs:
        _give_way(body, leg, backward, min(tone * tone, 0.2 + stumble.time / body.beat))
    for arm in body.arms:
        _reach(body, arm, direction, tone * tone)
    return True


def _resist(body: Physique, stumble: Stumble, nodes: list[Any], grips: Any, assist: float) -> None:
    """Feet that are still down, and the help, work against going head over heels."""
    torque = body.level(body.trunk_spin) * (-RIGHTING / body.beat * body.inertia)
    torque = capped(torque, 0.5 * body.weight * body.height)
    help_torque = capped(torque, assist * body.weight * HELP_LEVER * body.height)
    bearing = Bearing(body, stumble)
    if dot(body.trunk_up, body.up) > 0.3:
        bearing.offer(body.up * (SINKING * body.weight), torque - help_torque)
    bearing.press(nodes, grips, ZERO, help_torque)


def _curl(body: Physique, bones: list[Segment], turn: Vector, strength: float) -> None:
    for segment in bones:
        body.bend(segment, turn_by(turn / len(bones)), UNTURNED, RATE, strength)


def _give_way(body: Physique, leg: Member, backward: float, tone: float) -> None:
    """The knees soften and the legs stay low. Going backwards the hips fold, which sits it down."""
    pelvis = leg.uppers[0].parent
    if pelvis is not None:
        upright = max(dot(body.trunk_up, body.up), 0.0)
        aim = pelvis.turn.of(
            along(along(-UP, FORWARD, FOLD * backward * upright), SIDE, 0.15 * leg.side)
        )
        if body.biped:
            aim = along(aim, body.up, 0.5 * (upright - 1))
        leg.solve(unit(aim) * ((0.95 - KNEES * upright) * leg.length), pelvis.turn)
        body.extend(leg, None, RATE, LEG * tone)


def _reach(body: Physique, arm: Member, direction: Vector, tone: float) -> None:
    """For the ground, on the side that it is falling to."""
    chest = arm.uppers[0].parent
    if chest is not None:
        upright = max(dot(body.trunk_up, body.up), 0.0)
        out = body.level(chest.turn.of(SIDE)) * (0.3 * arm.side)
        aim = unit(direction * (0.2 + upright) + out - body.up)
        arm.solve(aim * (0.9 * arm.length), chest.turn)
        body.extend(arm, None, RATE, ARM * tone)
