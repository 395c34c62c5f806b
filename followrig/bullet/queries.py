"""Rays, sweeps and contacts that see only solid things, and give plain values.

Bullet's own queries hit ghosts, come unsorted, and point at bodies that they do not keep alive.
A ray or sweep misses a body that was teleported since the last step, and a convex shape that it
starts inside.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from math import inf
from typing import Any

from panda3d.bullet import (
    BulletBodyNode,
    BulletRigidBodyNode,
    BulletShape,
    BulletWorld,
)
from panda3d.core import (
    CollideMask,
    LPoint3f,
    LVecBase3f,
    LVector3f,
    NodePath,
    PandaNode,
    TransformState,
)

from followrig.bullet.reading import is_solid

ALL, _NONE = CollideMask.all_on(), CollideMask.all_off()
SHORTEST = 1e-5
"""Metres. Bullet divides by a cast's length, so a shorter one hits nothing."""

Accept = Callable[[PandaNode], bool]


@dataclass(slots=True)
class Hit:
    """Where a query met a surface, in world space. Safe to keep after the body is removed."""

    point: LPoint3f
    normal: LVector3f
    """Unit, out of the surface."""
    distance: float
    """Metres that the ray or shape went. For a contact, the gap: negative in an overlap."""
    node: PandaNode

    @property
    def body(self) -> NodePath:
        return NodePath.any_path(self.node)


def is_static(node: PandaNode) -> bool:
    return isinstance(node, BulletRigidBodyNode) and not (node.get_mass() or node.is_kinematic())


def is_rigid(node: PandaNode) -> bool:
    return isinstance(node, BulletRigidBodyNode)


def blocks(bullet: BulletWorld, node: BulletBodyNode) -> Accept:
    """A test, for `accept`, of whether something would stop `node`: masks, groups and joints."""
    return lambda other: (
        other != node and bullet.filter_test(node, other) and node.check_collision_with(other)
    )


def ray_all(
    bullet: BulletWorld,
    start: LVecBase3f,
    end: LVecBase3f,
    *,
    mask: CollideMask = ALL,
    ignore: Collection[PandaNode] = (),
    accept: Accept | None = None,
) -> list[Hit]:
    """Every hit along a segment, nearest first. A mesh may be hit more than once."""
    length = (end - start).length()
    if not SHORTEST < length < inf:
        return []
    found = bullet.ray_test_all(LPoint3f(start), LPoint3f(end), mask)
    hits = [_hit(h, length) for h in found.get_hits() if _counts(h.get_node(), ignore, accept)]
    return sorted(hits, key=lambda hit: hit.distance)


def ray(
    bullet: BulletWorld,
    start: LVecBase3f,
    end: LVecBase3f,
    *,
    mask: CollideMask = ALL,
    ignore: Collection[PandaNode] = (),
    accept: Accept | None = None,
) -> Hit | None:
    """The nearest hit along a segment."""
    hits = ray_all(bullet, start, end, mask=mask, ignore=ignore, accept=accept)
    return hits[0] if hits else None


def sweep(
    bullet: BulletWorld,
    shape: BulletShape,
    start: LVecBase3f,
    end: LVecBase3f,
    *,
    ignore: Collection[PandaNode] = (),
    accept: Accept | None = None,
) -> Hit | None:
    """The first thing that an unturned convex shape meets, as its centre goes along a segment."""
    length = (end - start).length()
    if not SHORTEST < length < inf:
        return None
    poses, hidden = (TransformState.make_pos(start), TransformState.make_pos(end)), list(ignore)
    # Bullet reports only the nearest hit, so one that does not count is hidden for a retry.
    while True:
        masks = []
        try:
            for node in hidden:
                masks.append(node.get_into_collide_mask())
                node.set_into_collide_mask(_NONE)
            found = bullet.sweep_test_closest(shape, poses[0], poses[1], ALL, 0.0)
        finally:
            while masks:
                hidden[len(masks) - 1].set_into_collide_mask(masks.pop())
        if not found.has_hit():
            return None
        if is_solid(node := found.get_node()) and (accept is None or accept(node)):
            normal = found.get_hit_normal().normalized()
            return Hit(found.get_hit_pos(), normal, found.get_hit_fraction() * length, node)
        hidden.append(node)


def contacts(bullet: BulletWorld, node: BulletBodyNode, *, within: float = 0.0) -> list[Hit]:
    """Where solid things touch a body now, or come `within` some metres (up to about 0.01).

    One hit for each thing: of a mesh's triangles, or a compound's shapes, any that is near.
    """
    found = bullet.contact_test(node, True).get_contacts()
    if not found:
        return []
    others = dict.fromkeys(c.get_node1() if c.get_node0() == node else c.get_node0() for c in found)
    solid = (other for other in others if is_solid(other) and node.check_collision_with(other))
    hits = (last_contact(bullet, node, other)[0] for other in solid)
    return [hit for hit in hits if hit is not None and hit.distance <= within]


def last_contact(bullet: BulletWorld, node: PandaNode, other: PandaNode) -> tuple[Hit | None, int]:
    """The last contact that a test of a pair finds, on `other`, and how many it finds.

    Panda3D 1.10 keeps one point for all the contacts of all tests, so the rest cannot be read.
    """
    found = bullet.contact_test_pair(node, other).get_contacts()
    if not found:
        return None, 0
    point, first = found[-1].get_manifold_point(), found[-1].get_node0() == node
    place = point.get_position_world_on_b() if first else point.get_position_world_on_a()
    normal = point.get_normal_world_on_b() * (1 if first else -1)
    return Hit(LPoint3f(place), LVector3f(normal), point.get_distance(), other), len(found)


def _counts(node: PandaNode, ignore: Collection[PandaNode], accept: Accept | None) -> bool:
    return node not in ignore and is_solid(node) and (accept is None or accept(node))


def _hit(found: Any, length: float) -> Hit:
    normal, travel = found.get_hit_normal().normalized(), found.get_hit_fraction() * length
    return Hit(found.get_hit_pos(), normal, travel, found.get_node())
