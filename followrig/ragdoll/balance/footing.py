"""What balance senses of the world: the body's motion, the ground, and the feet's contacts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from panda3d.bullet import BulletManifoldPoint, BulletRigidBodyNode
from panda3d.core import LPoint3f, LVector3f, PandaNode

from followrig.base.spatial import Array
from followrig.base.vectors import ZERO, Vector, as_vector, dot
from followrig.bullet.dynamics import lever_arm, point_velocity
from followrig.bullet.queries import blocks, ray
from followrig.bullet.reading import is_dynamic
from followrig.bullet.transfer import read_velocities
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.balance.physique import Physique
from followrig.ragdoll.balance.state import Stumble

LEVEL = 0.6
"""The least cosine between up and the normal of what a foot can stand on."""
NEAR = 0.008
"""Legs. A foot that is this near to the ground can press on it."""
STEP_UP, STEP_DOWN = 0.65, 0.75
"""Legs above and below a foot, within which it finds ground to step on."""
HEAVY = 2.0
"""Times its own mass. A loose body that is heavier counts as ground."""
SOLE_FRICTION, MAX_FRICTION = 1.8, 1.0
"""Bullet multiplies the frictions of two bodies. On ground with its default of 0.5, a sole then
grips as rubber does."""


@dataclass(slots=True)
class Floor:
    point: Vector
    normal: Vector
    node: PandaNode

    @property
    def velocity(self) -> Vector:
        return _velocity(self.node, self.point)


def sense(ragdoll: Articulation, body: Physique, poses: Array, velocities: Array) -> None:
    rows = np.concatenate([poses, velocities]).reshape(18, -1).T.tolist()
    body.read(rows, as_vector(ragdoll.sim.bullet.get_gravity()), ragdoll.sim.step_size)


def sense_bodies(ragdoll: Articulation, body: Physique) -> None:
    sense(ragdoll, body, ragdoll.poses(), read_velocities(ragdoll.nodes))


def sense_driver(ragdoll: Articulation, body: Physique) -> None:
    """Have `body` take the driver's pose."""
    sense(ragdoll, body, ragdoll.acted(), np.zeros((2, 3, len(ragdoll.nodes))))


def floor_below(ragdoll: Articulation, start: Vector, reach: float) -> Floor | None:
    """The first thing within `reach` below a point that would bear the ragdoll."""
    bullet, nodes, point = ragdoll.sim.bullet, ragdoll.nodes, LPoint3f(start.x, start.y, start.z)
    stops = blocks(bullet, nodes[0])

    def bears(node: PandaNode) -> bool:
        return _bears(node, ragdoll.mass) and stops(node)

    hit = ray(bullet, point, point - ragdoll.sim.up * reach, ignore=nodes, accept=bears)
    if hit is None:
        return None
    normal = hit.normal if hit.normal.dot(up := ragdoll.sim.up) > LEVEL else up
    return Floor(as_vector(hit.point), as_vector(normal), hit.node)


def step_floor(ragdoll: Articulation, body: Physique, sole: Vector) -> Floor | None:
    above = sole + body.up * (STEP_UP * body.leg)
    return floor_below(ragdoll, above, (STEP_UP + STEP_DOWN) * body.leg)


def note_contact(
    ragdoll: Articulation,
    stumble: Stumble,
    part: int,
    other: PandaNode,
    sign: int,
    points: Sequence[BulletManifoldPoint],
) -> None:
    """Of a part with anything but the ragdoll itself. `sign` turns the normals toward the part."""
    body = ragdoll.physique
    if body is None or not isinstance(other, BulletRigidBodyNode):
        return
    if (leg := body.segments[part].leg) < 0:
        if stumble.falling and _bears(other, body.mass) and _lies_on(body, sign, points):
            stumble.ground = _velocity(other, body.centre)
            stumble.landed = stumble.landed or body.step
        return
    foot, near = stumble.feet[leg], NEAR * body.leg
    for point in points:
        if point.get_distance() < near or point.get_applied_impulse() > 0:
            normal = as_vector(point.get_normal_world_on_b()) * sign
            if dot(normal, body.up) > LEVEL:
                place = point.get_local_point_a() if sign > 0 else point.get_local_point_b()
                if not foot.parts:
                    if is_dynamic(other):
                        shear = LVector3f(*body.legs[leg].shear) * -body.step
                        other.apply_impulse(shear, lever_arm(other, point.position_world_on_a))
                    foot.normal = normal
                    foot.friction = min(SOLE_FRICTION * other.get_friction(), MAX_FRICTION)
                    if _bears(other, body.mass):
                        stumble.ground = _velocity(other, body.centre)
                foot.load += point.get_applied_impulse() / body.step
                foot.parts.append(part)
                foot.points.append(as_vector(place))


def _lies_on(body: Physique, sign: int, points: Sequence[BulletManifoldPoint]) -> bool:
    pressed = (point for point in points if point.get_applied_impulse() > 0)
    return any(dot(as_vector(p.get_normal_world_on_b()), body.up) * sign > LEVEL for p in pressed)


def _bears(node: PandaNode, mass: float) -> bool:
    """Whether something is ground to a body of this mass, rather than litter or someone else."""
    return not is_dynamic(node) or node.get_mass() > HEAVY * mass


def _velocity(node: PandaNode, point: Vector) -> Vector:
    if not isinstance(node, BulletRigidBodyNode):
        return ZERO
    if node.get_angular_velocity() == LVector3f.zero():
        return as_vector(node.get_linear_velocity())
    return as_vector(point_velocity(node, lever_arm(node, point)))
