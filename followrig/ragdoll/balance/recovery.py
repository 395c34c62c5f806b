"""The way back to the pins: the driver is brought to the body, and the body eased onto its pose."""

from collections.abc import Sequence

import numpy as np

from followrig.base.spatial import IDENTITY, Array, to_world, turned
from followrig.base.turns import Quaternion
from followrig.base.vectors import Vector, angle_about, dot, norm
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.balance import footing, postures, rising
from followrig.ragdoll.balance.physique import FORWARD, Physique
from followrig.ragdoll.getting_up import SAME_HEIGHT, line_up, move_actor, move_driver, play_clip
from followrig.ragdoll.player import stand_up
from followrig.ragdoll.state import PIN, WEAK

UPRIGHT, STANDING = 0.7, 0.6
"""A body stands if the cosine of its trunk's tilt is more than this, and if its hips are this
share of their usual height above its feet."""
SETTLE, STAND = 1.2, 1.5
"""The times from a stumble's end, and from a squat, to the driver's pose, in sqrt(height / g)."""
SORE = 0.2
"""The most weakness that is left when the pins take over."""
ROLL = 1.5
"""The time from lying on its side to a clip's first pose, in the same unit."""
COME_ROUND, AT_REST = 0.5, 0.25
"""A fallen body gets up once its mean weakness is under this, and its speed under so many paces."""
LIFTING = 0.3
"""Pins that are weaker than this cannot drag a fallen body, so they need not be held off."""
LONGEST_DROP = 30.0
"""Sizes. A body that falls with no ground this near below is fetched back by its pins."""
ROOM_STEPS = 12
"""Between looks for the room to get up."""
HOVER = 0.1
"""Sizes by which a driver's feet may be off its ground, as in a run."""


def stands(body: Physique) -> bool:
    hips = max(dot(leg.ball() - leg.tip_place(), body.up) for leg in body.legs)
    return dot(body.trunk_up, body.up) > UPRIGHT and hips > STANDING * body.leg


def steady(ragdoll: Articulation, body: Physique) -> bool:
    """After a stumble. False if its walker has no room to stand here."""
    footing.sense_bodies(ragdoll, body)
    if not _bring_driver(ragdoll, body, body.heading):
        return False
    ragdoll.state.rise = rising.begin(ragdoll, body, body.up, (), SETTLE)
    return True


def tend(ragdoll: Articulation) -> None:
    """Before a step of a ragdoll that is down or rising: take it on to its next stage."""
    state, body = ragdoll.state, ragdoll.physique
    looks, weights = ragdoll.sim.steps % ROOM_STEPS == 0, ragdoll.weights
    pinned = state.parts.power[PIN] @ weights > WEAK
    if rise := state.rise:
        if not pinned or rise.time >= sum(rise.durations):
            state.rise = None
            if pinned and rise.clip:
                play_clip(ragdoll, rise.clip)
    elif state.waiting_clips is not None:
        if looks:
            get_up(ragdoll, state.waiting_clips)
    elif (strength := state.parts.strength[PIN] @ weights) < LIFTING:
        state.resting = False
    elif not state.resting:
        if not (pinned or state.clip):
            state.resting = _lies(ragdoll, body) if body else bool(state.get_up_clips)
    elif looks and strength > WEAK and _is_ready(ragdoll, body):
        come_round(ragdoll)


def come_round(ragdoll: Articulation) -> None:
    """Get up by its own clips, and then go back to the one that is playing."""
    state = ragdoll.state
    if state.get_up_clips:
        state.resume = state.resume or ragdoll.skeleton.actor.getCurrentAnim()
    get_up(ragdoll, state.get_up_clips)


def get_up(ragdoll: Articulation, clips: Sequence[str]) -> None:
    """By the first of the clips that begins as the body lies, or else by any, or with none. A
    walker with no room to stand in goes on waiting."""
    state, body = ragdoll.state, ragdoll.physique if ragdoll.can_rise else None
    ragdoll.set_down(True)
    state.stumble = state.rise = state.clip = None
    clip = line_up(ragdoll, clips) if clips else None
    if clip is None and (clips or not (_rise(ragdoll, body) if body else _lift(ragdoll))):
        state.waiting_clips, state.resting = tuple(clips), True
        return
    state.waiting_clips, state.resting = None, False
    if clip and not (body and _roll_over(ragdoll, body, clip)):
        play_clip(ragdoll, clip)


def _lies(ragdoll: Articulation, body: Physique) -> bool:
    """Whether it is on the ground or bound for it, while its driver stands."""
    if not ragdoll.can_rise:
        return False
    footing.sense_bodies(ragdoll, body)
    reach = 1.5 * body.height if ragdoll.driver.character else LONGEST_DROP * ragdoll.size
    if stands(body) or footing.floor_below(ragdoll, body.centre, reach) is None:
        return False
    footing.sense_driver(ragdoll, body)
    return stands(body)


def _is_ready(ragdoll: Articulation, body: Physique | None) -> bool:
    """Whether its hits have worn off, and it has come to rest."""
    if ragdoll.state.parts.weakness @ ragdoll.weights >= COME_ROUND:
        return False
    if body is None or not ragdoll.can_rise:
        return True
    footing.sense_bodies(ragdoll, body)
    if floor := footing.floor_below(ragdoll, body.centre, 1.2 * body.height):
        return norm(body.velocity - floor.velocity) < AT_REST * body.pace
    return bool(ragdoll.state.parts.depth.any()) and norm(body.velocity) < AT_REST * body.pace


def _roll_over(ragdoll: Articulation, body: Physique, clip: str) -> bool:
    """To the first pose of a clip, if that has the other side up."""
    footing.sense_driver(ragdoll, body)
    goal = body.trunk[0].turn
    footing.sense_bodies(ragdoll, body)
    normal = _ground_normal(ragdoll, body)
    if not postures.roll(body, goal):
        return False
    rise = ragdoll.state.rise = rising.begin(ragdoll, body, normal, [(ROLL, False)], ROLL)
    rise.clip = clip
    return True


def _lift(ragdoll: Articulation) -> bool:
    """What has no legs is left to its pins."""
    move_driver(ragdoll)
    return True


def _rise(ragdoll: Articulation, body: Physique) -> bool:
    """From the ground, with no clip. False if its walker has no room to stand here."""
    footing.sense_bodies(ragdoll, body)
    if not _bring_driver(ragdoll, body, postures.facing(body, body.up)):
        return False
    normal = _ground_normal(ragdoll, body)
    keys = postures.getting_up(body, postures.facing(body, normal))
    ragdoll.state.rise = rising.begin(ragdoll, body, normal, keys, STAND)
    return True


def _ground_normal(ragdoll: Articulation, body: Physique) -> Vector:
    floor = footing.floor_below(ragdoll, body.centre, 2 * body.height)
    return floor.normal if floor else body.up


def _bring_driver(ragdoll: Articulation, body: Physique, heading: Quaternion) -> bool:
    """Stand the driver on the ground under the body, facing as `heading` does."""
    centre, up, character = body.centre, body.up, ragdoll.driver.character
    floor = footing.floor_below(ragdoll, centre, 1.5 * body.height)
    ground = dot(floor.point, up) if floor else ragdoll.lowest(ragdoll.poses())
    if character:
        character.face(character.state.facing.forward)  # which ends any lean
    footing.sense_driver(ragdoll, body)
    angle = angle_about(body.heading.of(FORWARD), heading.of(FORWARD), up)
    move = turned(IDENTITY, np.array(up)[:, None] * angle)
    slide = np.array(centre) - to_world(np.array(body.centre)[:, None], move)[:, 0]
    climb = 0.0 if character else ground - _driver_ground(ragdoll, body)
    climb *= abs(climb) > SAME_HEIGHT * ragdoll.size / 4
    move[3, :, 0] = slide + np.array(up) * (climb - slide @ np.array(up))
    placed = _place(ragdoll, move)
    footing.sense_bodies(ragdoll, body)
    return placed


def _driver_ground(ragdoll: Articulation, body: Physique) -> float:
    """The height of the ground that the driver stands on, or else of its soles."""
    soles = ragdoll.lowest(ragdoll.acted())
    floor = footing.floor_below(ragdoll, body.centre, 1.5 * body.height)
    ground = dot(floor.point, body.up) if floor else soles
    return ground if abs(ground - soles) < HOVER * ragdoll.size else soles


def _place(ragdoll: Articulation, move: Array) -> bool:
    character, parts = ragdoll.driver.character, ragdoll.state.parts
    if character is None:
        move_actor(ragdoll, move)
    elif not stand_up(ragdoll, character, move[..., 0]):
        return False
    ragdoll.bind()
    np.minimum(parts.weakness, SORE, out=parts.weakness)
    parts.flinch[:] = 0
    return True
