"""Keeps jointed parts on their own side of floors and walls, however thin.

A triangle mesh has no inside: Bullet pushes a body out on whichever side its middle is. A sweep
before the step cannot prevent a crossing, since the joints then drag the part on. So a part whose
centre went too deep is put back after the step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
from panda3d.bullet import BulletRigidBodyNode, BulletSphereShape, BulletWorld
from panda3d.core import LPoint3f, NodePath, PandaNode

from followrig.base.spatial import Array
from followrig.bullet.bodies import Body
from followrig.bullet.queries import Accept, Hit, blocks, is_solid, last_contact, ray, sweep
from followrig.bullet.transfer import to_matrix

CLEARANCE = 0.5
"""Of a part's core, how near its centre may come to a barrier that it is heading into."""
OVERLAP = 0.1
"""Of its core, how deep a part is left in a barrier, so that Bullet sees the contact."""
MAX_FACES = 3
"""That one part is put back from in a step: as many as meet in a corner."""
RAY_BLIND = 0.01
"""Metres. Bullet's ray misses a convex shape that it starts this near to, but a sweep does not."""
_DOT = BulletSphereShape(0.001)


@dataclass(frozen=True, slots=True)
class Hull:
    """A part's shape: all within `radius` of the hull of `points`, in its body's frame."""

    points: Array
    radius: float
    core: float
    """The radius of the largest ball about the centre that fits inside."""


def is_barrier(node: PandaNode) -> TypeGuard[BulletRigidBodyNode]:
    """Whether it is a body that no push can move."""
    return isinstance(node, BulletRigidBodyNode) and (node.is_static() or node.is_kinematic())


def put_back(bullet: BulletWorld, body: Body, start: Array, hull: Hull) -> None:
    """Undo any crossing that the body made on its way from `start`."""
    if not body.node.get_collision_response():
        return
    core, top, origin = hull.core, NodePath(), LPoint3f(*start)
    place = now = body.path.get_pos(top)
    for faces in range(MAX_FACES + 1):
        end = place + (place - origin).normalized() * CLEARANCE * core
        hit = _first(bullet, body, origin, end)
        if hit is None and core < 2 * RAY_BLIND:
            hit = sweep(bullet, _DOT, origin, end, ignore=[body.node], accept=_stops(bullet, body))
        if hit is None:
            break
        normal = hit.normal
        down = tuple(body.path.get_relative_vector(top, -normal))
        touching = float((hull.points @ down).max()) + hull.radius - OVERLAP * core
        height = min(max((origin - hit.point).dot(normal), core), touching)
        lift = height - (place - hit.point).dot(normal)
        if lift <= 0:
            break
        place = place + normal * lift if faces < MAX_FACES else origin
        velocity = body.node.get_linear_velocity()
        body.node.set_linear_velocity(velocity - normal * min(velocity.dot(normal), 0))
    if place != now:
        body.path.set_pos(top, place)


def overshoot(
    bullet: BulletWorld, bodies: Sequence[Body], parents: Sequence[int], poses: Array
) -> float:
    """How far any limb would stick out beyond a barrier, at `poses`. Parents come first."""
    centres = [LPoint3f(*centre) for centre in poses[3].T.tolist()]
    beyond = [0.0] * len(bodies)
    for index, (body, parent) in enumerate(zip(bodies, parents, strict=True)):
        if parent >= 0 and body.alive and bodies[parent].alive:
            start, end = centres[parent], centres[index]
            if beyond[parent]:
                beyond[index] = beyond[parent] + (end - start).length()
            elif hit := _first(bullet, body, start, end):
                beyond[index] = (hit.point - end).dot(hit.normal)
    return max(beyond)


def way_out(
    bullet: BulletWorld,
    bodies: Sequence[Body],
    parents: Sequence[int],
    hulls: Sequence[Hull],
    poses: Array,
) -> Array:
    """The shift that brings limbs which are sunk beyond a barrier back to the root part's side."""
    shift = np.zeros(3)
    for _ in range(MAX_FACES if np.isfinite(poses).all() else 0):
        centres = [LPoint3f(*centre + shift) for centre in poses[3].T]
        crossed: list[Hit | None] = [None] * len(bodies)
        deepest, normal = 0.0, np.zeros(3)
        for index, (body, parent) in enumerate(zip(bodies, parents, strict=True)):
            if parent < 0 or not body.alive:
                continue
            hit = crossed[parent] or _first(bullet, body, centres[parent], centres[index])
            if hit:
                crossed[index], hull = hit, hulls[index]
                low = (hull.points @ poses[:3, :, index] @ tuple(hit.normal)).min() - hull.radius
                if (depth := (hit.point - centres[index]).dot(hit.normal) - low) > deepest:
                    deepest, normal = depth, np.array(hit.normal)
        if not deepest:
            break
        shift += normal * deepest
    return shift


def overlap(bullet: BulletWorld, bodies: Sequence[Body], poses: Array) -> float:
    """How deep any of the bodies would be in a barrier, at `poses`."""
    depths = (_depth(bullet, body, poses[..., i]) for i, body in enumerate(bodies) if body.alive)
    return max(depths, default=0.0)


def _depth(bullet: BulletWorld, body: Body, pose: Array) -> float:
    probe = BulletRigidBodyNode("probe")
    for index, shape in enumerate(body.node.get_shapes()):
        probe.add_shape(shape, body.node.get_shape_transform(index))
    NodePath(probe).set_mat(to_matrix(pose))
    stops, found = _stops(bullet, body), bullet.contact_test(probe).get_contacts()
    others = dict.fromkeys(node for each in found for node in (each.get_node0(), each.get_node1()))
    solid = (other for other in others if other != probe and is_solid(other) and stops(other))
    hits = (last_contact(bullet, probe, other)[0] for other in solid)
    return -min((hit.distance for hit in hits if hit), default=0.0)


def _stops(bullet: BulletWorld, body: Body) -> Accept:
    blocked = blocks(bullet, body.node)
    return lambda other: is_barrier(other) and blocked(other)


def _first(bullet: BulletWorld, body: Body, start: LPoint3f, end: LPoint3f) -> Hit | None:
    return ray(bullet, start, end, accept=_stops(bullet, body))
