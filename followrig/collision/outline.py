"""The shapes that are swept for a body, to keep it from passing through things."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from panda3d.bullet import (
    BulletConvexHullShape,
    BulletRigidBodyNode,
    BulletShape,
    BulletSphereShape,
)
from panda3d.core import LVecBase3f, TransformState

from followrig.bullet.scene_graph import net_transform
from followrig.bullet.shapes.readback import hull_points, probe_with

SAFE_SHARE = 0.4
"""Of a shape's thickness, the distance that it may move unswept. At 0.5 its centre could cross."""

CORE_SHARE = 0.3
"""Of its thickness, the radius of a shape's core."""

MIN_THICKNESS = 0.005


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
    probes, cores, radius, scale = [], [], 0.0, net_transform(node).get_scale()
    for index, shape in enumerate(node.get_shapes()):
        thickness, length = _extents(shape, scale)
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


def _extents(shape: BulletShape, scale: LVecBase3f) -> tuple[float, float]:
    """The least and the greatest. Bullet tells neither, but for a box Iy + Iz - Ix = m x^2 / 6."""
    if isinstance(shape, BulletSphereShape):
        return (size := 2 * shape.get_radius() * abs(scale[0])), size
    if isinstance(shape, BulletConvexHullShape):
        points = hull_points(shape) * tuple(scale)
        sizes = (np.ptp(points, axis=0) if len(points) else np.zeros(3)) + 2 * shape.get_margin()
        return max(float(sizes.min()), MIN_THICKNESS), float(sizes.max())
    probe = probe_with(shape, scale)
    probe.set_mass(1)
    low, middle, high = sorted(probe.get_inertia())
    least, greatest = (math.sqrt(6 * max(middle + sign * (high - low), 0)) for sign in (-1, 1))
    return max(least, MIN_THICKNESS), greatest
