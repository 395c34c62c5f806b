"""Keeps fast followers from passing through things.

Bullet's own continuous collision does nothing for compound or offset shapes, ignores masks and
slows jointed neighbours. So a follower that is about to move farther than is safe sweeps each of
its shapes along the way, and gives up the speed that would carry it into what it hits.
"""

import math
from dataclasses import dataclass

from panda3d.bullet import (
    BulletBodyNode,
    BulletConvexHullShape,
    BulletGhostNode,
    BulletRigidBodyNode,
    BulletShape,
    BulletSphereShape,
    BulletWorld,
)
from panda3d.core import CollideMask, LVector3f, NodePath, PandaNode, TransformState

SAFE_SHARE = 0.4
"""Of a shape's thickness, the distance that it may move unswept. At 0.5 its centre could cross."""

OVERLAP_SHARE = 0.05
"""Of its thickness, how deep a sweep lets a shape in, so that Bullet sees the contact."""

MIN_THICKNESS = 0.005
MAX_HITS = 8
"""Of one shape in one step. Each hit is dealt with, then hidden from the next sweep."""


@dataclass(frozen=True, slots=True)
class Part:
    shape: BulletShape
    placement: TransformState
    thickness: float


def measure_parts(node: BulletRigidBodyNode) -> tuple[Part, ...]:
    parts = []
    for index, shape in enumerate(node.get_shapes()):
        thickness = _thickness(shape)
        swept = shape if shape.is_convex() else BulletSphereShape(thickness / 2)
        parts.append(Part(swept, node.get_shape_transform(index), thickness))
    return tuple(parts)


def _thickness(shape: BulletShape) -> float:
    """Bullet tells no shape's size, but its inertia is a box's: Iy + Iz - Ix = m x^2 / 6."""
    probe = BulletRigidBodyNode("probe")
    probe.add_shape(shape)
    probe.set_mass(1)
    low, middle, high = sorted(probe.get_inertia())
    size = math.sqrt(6 * max(low + middle - high, 0))
    if isinstance(shape, BulletConvexHullShape):
        size -= 4 * shape.get_margin()  # Its box counts the margin three times on each side.
    return max(size, MIN_THICKNESS)


def stop_short(bullet: BulletWorld, body: NodePath, parts: tuple[Part, ...], h: float) -> None:
    """Trim the velocity that was just set on a body, so that this step ends in contact."""
    node = body.node()
    pose = body.get_net_transform()
    pose = TransformState.make_pos_quat_scale(pose.get_pos(), pose.get_norm_quat(), 1)
    for part in parts:
        start = pose.compose(part.placement)
        spin = node.get_angular_velocity().cross(start.get_pos() - pose.get_pos())
        hidden: list[tuple[PandaNode, CollideMask]] = []
        try:
            for _ in range(MAX_HITS):
                if not _sweep(bullet, node, part, start, spin, h, hidden):
                    break
        finally:
            for other, mask in hidden:
                other.set_into_collide_mask(mask)


def _sweep(
    bullet: BulletWorld,
    node: BulletRigidBodyNode,
    part: Part,
    start: TransformState,
    spin: LVector3f,
    h: float,
    hidden: list[tuple[PandaNode, CollideMask]],
) -> bool:
    """Deal with the first thing in one shape's way, if there is any."""
    velocity = node.get_linear_velocity() + spin
    if velocity.length() * h < 1e-6:
        return False
    overlap = OVERLAP_SHARE * part.thickness
    end = start.set_pos(start.get_pos() + velocity * h)
    own_mask = CollideMask(node.get_into_collide_mask())
    node.set_into_collide_mask(CollideMask.all_off())
    hit = bullet.sweep_test_closest(part.shape, start, end, CollideMask.all_on(), overlap)
    node.set_into_collide_mask(own_mask)
    if not hit.has_hit():
        return False
    other, inward = hit.get_node(), -hit.get_hit_normal()
    excess = velocity.dot(inward) * (1 - hit.get_hit_fraction())
    if _collides(bullet, node, other):
        if isinstance(other, BulletRigidBodyNode):
            excess -= other.get_linear_velocity().dot(inward)
        if excess > 0:
            _share_out(node, other, inward * excess)
            if isinstance(other, BulletRigidBodyNode) and other.is_static():
                return True  # A level may be one mesh, with another face in the way.
    hidden.append((other, CollideMask(other.get_into_collide_mask())))
    other.set_into_collide_mask(CollideMask.all_off())
    return True


def _collides(bullet: BulletWorld, node: BulletRigidBodyNode, other: PandaNode) -> bool:
    if isinstance(other, BulletGhostNode) or not node.get_collision_response():
        return False
    if isinstance(other, BulletBodyNode) and not other.get_collision_response():
        return False
    return bullet.filter_test(node, other) and node.check_collision_with(other)


def _share_out(node: BulletRigidBodyNode, other: PandaNode, excess: LVector3f) -> None:
    """Remove a relative velocity as an inelastic hit does, keeping momentum."""
    own_share = 1.0
    if isinstance(other, BulletRigidBodyNode) and other.get_mass() and not other.is_kinematic():
        own_share = other.get_mass() / (other.get_mass() + node.get_mass())
        other.set_active(True)
        other.apply_central_impulse(excess * (own_share * node.get_mass()))
    node.apply_central_impulse(excess * (-own_share * node.get_mass()))
