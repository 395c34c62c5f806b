"""Tells blows from the ground: which of a step's contacts count as hits, and which as bumps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from panda3d.bullet import BulletManifoldPoint, BulletRigidBodyNode
from panda3d.core import LVector3f

from followrig.base.vectors import ZERO, Vector, across, as_vector, dot, norm, unit
from followrig.bullet.contacts import applied_impulse
from followrig.bullet.dynamics import lever_arm, point_velocity, spin_response
from followrig.bullet.reading import is_dynamic
from followrig.character.character import Character, Characters
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.balance.physique import Physique
from followrig.ragdoll.balance.shoves import BUMP
from followrig.ragdoll.player import velocity_of

IMPACT_STEPS = 3
"""A contact is an impact for this many steps, and after that a push."""
LEVEL = 0.5
"""The least cosine between up and the normal of something that bears a body."""
UNDERFOOT = 0.12
"""Sizes above the centre of the lowest part. What bears a body from below this is its ground."""
THROWN, BRUSH = 1.0, 0.3
"""m/s. A thing that came on no faster was bumped into, and a character only brushed past."""
BENT = 0.3
"""The sine of the lean at which one who is walked into stops the walker, to get its feet back."""
STILL = 0.1
"""m/s. A heavy thing that comes on no faster is a wall."""


@dataclass(frozen=True, slots=True)
class Touch:
    """Of a ragdoll, with a body that can move."""

    part: int | None
    """None for the capsule of the walker that carries it."""
    other: BulletRigidBodyNode
    sign: int
    """Turns the points' normals toward the ragdoll."""
    points: Sequence[BulletManifoldPoint]
    someone: Articulation | None
    """The ragdoll that `other` is a part of."""

    @property
    def normal(self) -> LVector3f:
        return self.points[0].get_normal_world_on_b() * self.sign

    @property
    def place(self) -> LVector3f:
        return LVector3f(self.points[0].get_position_world_on_a())

    @property
    def velocity(self) -> LVector3f:
        """Of the other body, there."""
        return point_velocity(self.other, lever_arm(self.other, self.place))


def take_touches(ragdoll: Articulation, touches: list[Touch]) -> None:
    """Note how its ground moves, and pass the blows on to it."""
    up, parts = ragdoll.sim.up, ragdoll.state.parts
    low = (tuple(up) @ parts.before[3]).min() + UNDERFOOT * ragdoll.size
    borne = [t for t in touches if t.normal.dot(up) > LEVEL and t.place.dot(up) < low]
    if borne:
        parts.ground[:] = np.array(max(borne, key=_heft).velocity)[:, None]
    ground = {touch.other for touch in borne}
    if (character := ragdoll.driver.character) and character.state.ground:
        ground.add(character.state.ground.node)
    for touch in touches:
        new = [point for point in touch.points if point.get_life_time() <= IMPACT_STEPS]
        impulse = sum(point.get_applied_impulse() for point in new)
        presses = any(map(BulletManifoldPoint.get_applied_impulse, touch.points))
        if not presses or touch.other in ground:
            continue
        blow = touch.part, np.array(touch.place), np.array(touch.normal) * impulse
        if (push := _push_of_someone(ragdoll, touch)) is not None:
            ragdoll.bumped(*blow, push)
        elif impulse > 0 and not _is_wall(ragdoll, touch):
            if _speed_before(ragdoll, touch) < THROWN and ragdoll.physique:
                ragdoll.bumped(*blow, ZERO)
            else:
                ragdoll.struck(*blow)


def _is_wall(ragdoll: Articulation, touch: Touch) -> bool:
    return _heft(touch) > ragdoll.mass and touch.velocity.dot(touch.normal) < STILL


def _push_of_someone(ragdoll: Articulation, touch: Touch) -> Vector | None:
    """If the touch is a meeting with another character: the velocity at which that one comes on,
    or zero if this one is the faster. A punch is no meeting, nor is a body that is thrown."""
    sim, someone, body = ragdoll.sim, touch.someone, ragdoll.physique
    if body is None:
        return None
    found = sim.bodies.find(touch.other)
    walker = someone.driver.character if someone else found and sim.shared(Characters).of.get(found)
    direction = unit(across(as_vector(touch.normal), as_vector(sim.up)))
    if walker and walker.in_control:
        speed = max(dot(walker.state.wish, direction) * walker.settings.run_speed, 0.0)
        if speed > BRUSH:
            _check(walker, direction, _giving_speed(ragdoll, body, direction))
    elif someone and not someone.state.parts.down[0]:
        speed = dot(_travel(someone), direction)
    else:
        return None
    if speed > max(BRUSH, _own_speed(ragdoll)):
        return direction * speed
    if someone and not (someone.state.stumble or ragdoll.state.stumble):
        return ZERO if norm(_travel(ragdoll) - _travel(someone)) > BRUSH else None
    return ZERO


def _giving_speed(ragdoll: Articulation, body: Physique, direction: Vector) -> float:
    """At which it can step away: the slower, the more that its feet have been left behind."""
    lean = max(dot(body.trunk_up, direction), 0.0) if ragdoll.state.stumble else 0.0
    return BUMP * math.sqrt(body.leg * ragdoll.sim.gravity.length()) * max(1 - lean / BENT, 0.0)


def _check(walker: Character, direction: Vector, speed: float) -> None:
    """Hold one who walks into someone to a speed at which the other can step away."""
    own = walker.capsule.velocity - walker.state.locomotion.ground_velocity
    walker.shove(direction * min(speed - dot(own, direction), 0.0))


def _travel(ragdoll: Articulation) -> Vector:
    """The velocity over its ground at which it means to go, or at which it stumbles."""
    if stumble := ragdoll.state.stumble:
        return velocity_of(ragdoll) - stumble.ground
    parts = ragdoll.state.parts
    return as_vector(parts.target[4, :, 0] - parts.ground[:, 0])


def _own_speed(ragdoll: Articulation) -> float:
    """At which it means to go. One that is catching itself means to go nowhere."""
    walker, state = ragdoll.driver.character, ragdoll.state
    if walker and walker.in_control:
        return norm(walker.state.wish) * walker.settings.run_speed
    return 0.0 if state.stumble or state.rise else norm(_travel(ragdoll))


def _speed_before(ragdoll: Articulation, touch: Touch) -> float:
    """At which the other body came on, before this step's contacts changed that."""
    other, lever = touch.other, lever_arm(touch.other, touch.place)
    velocity = touch.velocity - LVector3f(*ragdoll.state.parts.ground[:, 0])
    for _, sign, manifold in ragdoll.sim.manifolds.graph()[other] if is_dynamic(other) else ():
        for point in manifold.get_manifold_points():
            arm = lever_arm(other, point.get_position_world_on_a())
            impulse = applied_impulse(point) * sign
            spin = spin_response(other, arm.cross(impulse))
            velocity -= impulse / other.get_mass() + spin.cross(lever)
    return velocity.dot(touch.normal)


def _heft(touch: Touch) -> float:
    return touch.other.get_mass() if is_dynamic(touch.other) else np.inf
