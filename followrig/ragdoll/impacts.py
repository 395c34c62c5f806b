"""Tells blows from the ground: which of a step's contacts count as hits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from panda3d.bullet import BulletManifoldPoint, BulletRigidBodyNode
from panda3d.core import LVector3f

from followrig.bullet.dynamics import lever_arm, point_velocity
from followrig.bullet.queries import is_dynamic
from followrig.ragdoll.articulation import Articulation

IMPACT_STEPS = 3
"""A contact is an impact for this many steps, and after that a push."""
LEVEL = 0.5
"""The least cosine between up and the normal of something that bears a body."""
UNDERFOOT = 0.12
"""Sizes above the centre of the lowest part. What bears a body from below this is its ground."""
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
        if impulse > 0 and touch.other not in ground:
            wall = _heft(touch) > ragdoll.mass and touch.velocity.dot(touch.normal) < STILL
            if not wall:
                ragdoll.struck(touch.part, np.array(touch.place), np.array(touch.normal) * impulse)


def _heft(touch: Touch) -> float:
    return touch.other.get_mass() if is_dynamic(touch.other) else np.inf
