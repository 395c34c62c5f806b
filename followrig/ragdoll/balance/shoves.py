"""When a shove hands a ragdoll over to balance, its steps while it is, and the way back."""

import math
from functools import partial

import numpy as np
from panda3d.bullet import BulletRigidBodyNode

from followrig.base.spatial import Array
from followrig.base.vectors import ZERO, Vector, capped, cross, dot, norm, unit
from followrig.bullet.queries import blocks
from followrig.bullet.transfer import read_velocities, write_velocities
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.balance import footing, recovery, stumbling
from followrig.ragdoll.balance.falling import break_fall
from followrig.ragdoll.balance.gait import Gait
from followrig.ragdoll.balance.grip import Grips
from followrig.ragdoll.balance.physique import Physique
from followrig.ragdoll.balance.state import FootState, Stumble
from followrig.ragdoll.state import MUSCLE, PIN, WEAK
from followrig.ragdoll.tracking import PINNED_GRIP

OFF_FEET = 0.11
"""Of sqrt(gravity * height). A shove that adds this much speed takes the capture point off the
soles."""
LOOSENING, FELLING = 0.7, 7.0
"""Times its toughness. The pins hold against a lighter shove, and no step answers a heavier."""
TONE = 0.7
"""The least strength of the muscles that go on with the clip in a stumble, whatever the hit."""
STEERED = 0.3
"""Paces at which a player's input has it walk."""
CALM_TIME, LONGEST = 0.4, 20.0
"""Beats for which it must be calm, and after which the pins take over even if it is not."""
LANDING = 2.0
"""Beats from the start of a fall for which the hands slide."""
BUMP = 0.35
"""Paces. No bump drives it faster."""
BUMP_MARGIN = 0.35
"""One that was only bumped is saved if it comes within this share of falling: it is turned
upright while the push goes on, and its pins take over after that."""
RIGHTING = 3.0
"""The natural frequency with which it is turned, in radians per beat. Faster, its spine whips."""
PUSH_GAP = 1.5
"""Beats after the last touch for which a push still goes on, since each step breaks the contact."""
JOG = 0.45
"""Paces. Of its own speed, it takes no more than this into a stumble."""
IN_STRIDE = 0.03
"""Legs by which one foot is above the other, to be in mid stride."""
HIGHEST = 0.35
"""Legs by which its feet may be off the ground, as in a run, for it to count as standing."""


def take_shove(ragdoll: Articulation, body: Physique) -> None:
    """Before a step: answer the hits since the last one."""
    state = ragdoll.state
    shove, bumped, state.shove, state.bumped = state.shove, state.bumped, ZERO, False
    if not ragdoll.can_balance or state.parts.down[0]:
        return
    footing.sense_bodies(ragdoll, body)
    speed = norm(body.level(shove))
    if state.stumble is None:
        min_speed = max(
            OFF_FEET * math.sqrt(body.gravity * body.height), LOOSENING * state.toughness
        )
        sagging = state.parts.power[PIN] @ ragdoll.weights < WEAK < 1 - state.parts.weakness.min()
        if speed > min_speed or sagging:
            _begin(ragdoll, body, shove, bumped=bumped)
    if stumble := state.stumble:
        stumble.time, stumble.calm, stumble.bumped = 0.0, 0.0, stumble.bumped and bumped
        if not bumped and norm(shove) > FELLING * state.toughness:
            _fall(ragdoll, stumble)
        elif bumped:
            stumble.push = capped(shove, BUMP * body.pace)
            _soften_bump(ragdoll, body, unit(shove), stumble.ground)


def step(
    ragdoll: Articulation,
    grips: Grips,
    poses: Array,
    velocities: Array,
    speeds: Array,
    impulses: Array,
) -> None:
    """Changes the parts' `velocities` in place, and the `speeds` and greatest `impulses` that the
    clip asks of the joints' motors."""
    body, stumble = ragdoll.physique, ragdoll.state.stumble
    if body is None or stumble is None:
        return
    footing.sense(ragdoll, body, poses, velocities)
    stumble.time += body.step
    if stumble.falling:
        stumble.over = not break_fall(body, stumble, ragdoll.nodes, grips, ragdoll.state.assist)
    else:
        _keep_balance(ragdoll, body, stumble, grips)
    velocities[:] = np.array(body.velocities()).reshape(-1, 2, 3).transpose(1, 2, 0)
    _loosen(ragdoll, body, stumble)
    for foot in stumble.feet:
        foot.parts, foot.points, foot.load = [], [], 0.0
    orders = np.array(body.muscles()[4:]).reshape(-1, 4).T
    told = (orders[3] >= 0) & (ragdoll.state.parts.strength[MUSCLE, 1:] > WEAK)
    np.copyto(speeds, orders[:3], where=told)
    np.copyto(impulses, orders[3], where=told)


def review(ragdoll: Articulation, body: Physique, stumble: Stumble) -> None:
    """Before a step: end a stumble that is over, unless a push would only begin another."""
    state = ragdoll.state
    if (stumble.over and stumble.falling) or not ragdoll.can_rise:
        ragdoll.stun(0.0)
    elif stumble.over and not stumble.push.any() and recovery.steady(ragdoll, body):
        state.stumble = None
        ragdoll.post("on_steadied")


def _keep_balance(ragdoll: Articulation, body: Physique, stumble: Stumble, grips: Grips) -> None:
    """One step on its feet. It walks along with a push, since to resist would bend it over."""
    if stumble.time > PUSH_GAP * body.beat:
        stumble.push = ZERO
    pushed = stumble.push.any()
    wish = capped(stumble.push + _wish(ragdoll, body), BUMP * body.pace)
    assist = ragdoll.state.assist
    gait = Gait(body, stumble, partial(footing.step_floor, ragdoll, body), wish, assist)
    stumbling.keep_up(gait, ragdoll.nodes, grips, wish, assist)
    if pushed and stumble.over:
        _right(body)
    calm = not pushed and stumbling.is_calm(gait, wish)
    stumble.calm = stumble.calm + body.step if calm else 0.0
    stumble.over = stumble.calm > CALM_TIME * body.beat or stumble.time > LONGEST * body.beat
    at_risk = stumble.bumped and stumbling.is_lost(gait, BUMP_MARGIN)
    held = pushed and dot(gait.velocity, body.up) > -stumbling.DROPPING * body.pace
    if at_risk and (held or footing.floor_below(ragdoll, body.centre, 1.5 * body.height)):
        stumble.over = True
    elif stumbling.is_lost(gait, 0.0):
        _fall(ragdoll, stumble)


def _right(body: Physique) -> None:
    """Turn it upright as firmly as pins would, but leave it free to be pushed along."""
    rate = 1 / body.lag(RIGHTING)
    spin_up = (cross(body.trunk_up, body.up) * rate - body.level(body.trunk_spin)) * rate
    body.push(ZERO, spin_up * body.inertia)


def _begin(ragdoll: Articulation, body: Physique, shove: Vector, *, bumped: bool) -> None:
    """Only a body that stands on something can step."""
    state, driver = ragdoll.state, ragdoll.driver
    character, carrier = driver.character, driver.carrier_node
    if character and not (character.in_control and character.grounded and not character.ride):
        return
    rides_in = isinstance(carrier, BulletRigidBodyNode) and not character
    if carrier and rides_in and not blocks(ragdoll.sim.bullet, ragdoll.nodes[0])(carrier):
        return  # Its steps would take it out of the game's own body.
    soles = [leg.tip_place() for leg in body.legs]
    floors = [footing.step_floor(ragdoll, body, sole) for sole in soles]
    pairs = list(zip(soles, floors, strict=True))
    below = [(dot(s - f.point, body.up), f) for s, f in pairs if f]
    if not below or not recovery.stands(body):
        return
    gap, floor = min(below, key=lambda pair: pair[0])
    if gap > HIGHEST * body.leg:
        return
    feet = [FootState(goal=sole, normal=floor.normal) for sole in soles]
    own = body.level(body.velocity - floor.velocity - (ZERO if bumped else shove))
    stumble = Stumble(feet, floor.velocity, own - capped(own, JOG * body.pace), bumped=bumped)
    if norm(own) > OFF_FEET * body.pace:
        _keep_stride(body, stumble, [dot(s - (f or floor).point, body.up) for s, f in pairs])
    state.stumble, state.rise = stumble, None
    if character:
        character.give_way()
    ragdoll.post("on_stumbled")


def _keep_stride(body: Physique, stumble: Stumble, gaps: list[float]) -> None:
    """Legs that the clip has in the air go on as the first step. `gaps` are under the soles."""
    legs = list(zip(body.legs, stumble.feet, gaps, strict=True))
    lowest = [min(gap for leg, _, gap in legs if leg.group == group) for group in (0, 1)]
    if abs(lowest[0] - lowest[1]) > IN_STRIDE * body.leg:
        stumble.last_group = int(lowest[1] > lowest[0])
        for leg, foot, gap in legs:
            foot.start = foot.goal = foot.goal - body.up * gap
            if leg.group == stumble.last_group:
                foot.swing = 0.15 * body.beat


def _soften_bump(ragdoll: Articulation, body: Physique, direction: Vector, ground: Vector) -> None:
    """A walker's capsule is as hard as a wall, and pushes as no legs could."""
    velocities, along = read_velocities(ragdoll.nodes), np.array(direction)
    excess = np.maximum(along @ velocities[0] - dot(direction, ground) - BUMP * body.pace, 0)
    velocities[0] -= along[:, None] * excess
    write_velocities(ragdoll.nodes, velocities)


def _fall(ragdoll: Articulation, stumble: Stumble) -> None:
    stumble.falling, stumble.time, stumble.over = True, 0.0, False
    for foot in stumble.feet:
        foot.swing = -1.0
    ragdoll.set_down(True)


def _wish(ragdoll: Articulation, body: Physique) -> Vector:
    character = ragdoll.driver.character
    return character.state.wish * (STEERED * body.pace) if character else ZERO


def _loosen(ragdoll: Articulation, body: Physique, stumble: Stumble) -> None:
    """A foot that scuffs must slide, and a planted one is held by its grip. Hands that stuck to the
    ground would vault a falling body over them."""
    landing = stumble.falling and stumble.time < LANDING * body.beat
    for part, segment in enumerate(body.segments):
        if (segment.arm and landing) or (segment.leg >= 0 and not stumble.falling):
            ragdoll.state.parts.grip[part] = PINNED_GRIP
            ragdoll.nodes[part].set_friction(PINNED_GRIP)
