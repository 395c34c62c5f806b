"""Keeps fast followers from passing through things.

Bullet's own continuous collision does nothing for compound or offset shapes, ignores masks and
slows jointed neighbours. So a follower that is about to move farther than is safe sweeps each of
its shapes along the way, and gives up the speed that would carry it into what it hits. One
that presses on something sweeps its core, or it could slowly grind through a triangle mesh.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from panda3d.bullet import (
    BulletConvexHullShape,
    BulletRigidBodyNode,
    BulletShape,
    BulletSphereShape,
    BulletWorld,
)
from panda3d.core import CollideMask, LVector3f, NodePath, PandaNode, TransformState

from followrig.bullet.queries import ALL, blocks, is_dynamic, is_solid

SAFE_SHARE = 0.4
"""Of a shape's thickness, the distance that it may move unswept. At 0.5 its centre could cross."""

OVERLAP_SHARE = 0.05
"""Of its thickness, how deep a sweep lets a shape in, so that Bullet sees the contact."""

CORE_SHARE = 0.3
"""Of its thickness, the radius of a shape's core."""

MIN_THICKNESS = 0.005
MAX_HITS = 8
"""Of one shape in one step. Each hit is dealt with, then hidden from the next sweep."""


@dataclass(frozen=True, slots=True)
class Probe:
    """A convex shape to sweep, and its place on the body."""

    shape: BulletShape
    placement: TransformState
    thickness: float


@dataclass(frozen=True, slots=True)
class Outline:
    """What to sweep for a body."""

    fast: tuple[Probe, ...]
    cores: tuple[Probe, ...]
    """A small ball in the middle of each shape."""
    thickness: float
    radius: float
    """Metres from the centre of mass to the farthest point that turning moves."""

    @property
    def convex(self) -> list[Probe]:
        return [probe for probe in self.fast if probe not in self.cores]


def measure_outline(node: BulletRigidBodyNode) -> Outline:
    probes, cores, radius = [], [], 0.0
    for index, shape in enumerate(node.get_shapes()):
        thickness, length = _extents(shape)
        placement = node.get_shape_transform(index)
        cores.append(Probe(_ball(CORE_SHARE * thickness), placement, thickness))
        ball = isinstance(shape, BulletSphereShape)
        radius = max(
            radius, placement.get_pos().length() + math.hypot(length, thickness) / 2 * (not ball)
        )
        if shape.is_convex():
            probes.append(Probe(shape, placement, thickness))
        if not shape.is_convex() or length > 2 * thickness:
            # A sweep ignores turning, so a rod's end can get into a wall. Its middle never does.
            probes.append(cores[-1])
    thinnest = min((core.thickness for core in cores), default=math.inf)
    return Outline(tuple(probes), tuple(cores), thinnest, radius)


@lru_cache(maxsize=256)
def _ball(radius: float) -> BulletShape:
    return BulletSphereShape(radius)


def _extents(shape: BulletShape) -> tuple[float, float]:
    """The least and the greatest. Bullet tells neither, but for a box Iy + Iz - Ix = m x^2 / 6."""
    if isinstance(shape, BulletSphereShape):
        return 2 * shape.get_radius(), 2 * shape.get_radius()
    probe = BulletRigidBodyNode("probe")
    probe.add_shape(shape)
    probe.set_mass(1)
    low, middle, high = sorted(probe.get_inertia())
    # A hull's box counts its margin three times on each side.
    padding = 4 * shape.get_margin() if isinstance(shape, BulletConvexHullShape) else 0
    least, most = (math.sqrt(6 * max(middle + sign * (high - low), 0)) for sign in (-1, 1))
    return max(least - padding, MIN_THICKNESS), most - padding


def stop_short(
    bullet: BulletWorld, body: "NodePath[Any]", probes: tuple[Probe, ...], h: float
) -> None:
    """Trim the velocity that was just set on a body, so that this step ends in contact."""
    node = body.node()
    pose = body.get_net_transform()
    if not pose.has_identity_scale():
        pose = TransformState.make_pos_quat_scale(pose.get_pos(), pose.get_norm_quat(), (1, 1, 1))
    for probe in probes:
        start = pose.compose(probe.placement)
        spin = node.get_angular_velocity().cross(start.get_pos() - pose.get_pos())
        hidden: list[tuple[PandaNode, CollideMask]] = []
        try:
            for _ in range(MAX_HITS):
                if not _sweep(bullet, node, probe, start, spin, h, hidden):
                    break
        finally:
            for other, mask in hidden:
                other.set_into_collide_mask(mask)


def _sweep(
    bullet: BulletWorld,
    node: BulletRigidBodyNode,
    probe: Probe,
    start: TransformState,
    spin: LVector3f,
    h: float,
    hidden: list[tuple[PandaNode, CollideMask]],
) -> bool:
    """Deal with the first thing in one shape's way, if there is any."""
    velocity = node.get_linear_velocity() + spin
    if velocity.length() * h < 1e-6:
        return False
    overlap = OVERLAP_SHARE * probe.thickness
    end = start.set_pos(start.get_pos() + velocity * h)
    own_mask = CollideMask(node.get_into_collide_mask())
    node.set_into_collide_mask(CollideMask.all_off())
    hit = bullet.sweep_test_closest(probe.shape, start, end, ALL, overlap)
    node.set_into_collide_mask(own_mask)
    if not hit.has_hit():
        return False
    other, inward = hit.get_node(), -hit.get_hit_normal()
    excess = velocity.dot(inward) * (1 - hit.get_hit_fraction())
    if is_solid(node) and is_solid(other) and blocks(bullet, node)(other):
        if isinstance(other, BulletRigidBodyNode):
            excess -= other.get_linear_velocity().dot(inward)
        if excess > 0:
            _share_out(node, other, inward * excess)
            if isinstance(other, BulletRigidBodyNode) and other.is_static():
                return True  # A level may be one mesh, with another face in the way.
    hidden.append((other, CollideMask(other.get_into_collide_mask())))
    other.set_into_collide_mask(CollideMask.all_off())
    return True


def _share_out(node: BulletRigidBodyNode, other: PandaNode, excess: LVector3f) -> None:
    """Remove a relative velocity as an inelastic hit does, keeping momentum."""
    own_share = 1.0
    if is_dynamic(other):
        own_share = other.get_mass() / (other.get_mass() + node.get_mass())
        other.set_active(True)
        other.apply_central_impulse(excess * (own_share * node.get_mass()))
    node.apply_central_impulse(excess * (-own_share * node.get_mass()))
