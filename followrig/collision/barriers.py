"""How a chain of jointed parts stands to the floors and walls, and how to free one that is sunk.

A triangle mesh has no inside: its contacts push a body out on whichever side its centre is. So a
limb is taken to be beyond a barrier if one lies between its centre and its parent's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
from panda3d.bullet import BulletRigidBodyNode, BulletWorld
from panda3d.core import LPoint3f, NodePath, PandaNode

from followrig.base.spatial import Array
from followrig.bullet.bodies import Body
from followrig.bullet.queries import Accept, Hit, blocks, last_contact, ray
from followrig.bullet.reading import is_solid
from followrig.bullet.transfer import to_matrix

MAX_FACES = 3
"""That a chain is shifted out of: as many as meet in a corner."""


@dataclass(frozen=True, slots=True)
class Hull:
    """A part's shape: all within `radius` of the hull of `points`, in its body's frame."""

    points: Array
    radius: float


def is_barrier(node: PandaNode) -> TypeGuard[BulletRigidBodyNode]:
    """Whether it is a body that no push can move."""
    return isinstance(node, BulletRigidBodyNode) and (node.is_static() or node.is_kinematic())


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


def escape_shift(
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
