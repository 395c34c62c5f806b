"""Reads Bullet's shapes into the narrow phase's own, in their body's frame and at its scale."""

import numpy as np
from panda3d import bullet
from panda3d.bullet import BulletRigidBodyNode, BulletShape
from panda3d.core import LVecBase3f

from followrig.base.spatial import Array
from followrig.base.vectors import Vector, as_vector, cross, perpendicular, unit
from followrig.bullet.shapes.readback import (
    has_diamonds,
    heightfield,
    hull_points,
    mesh_geometry,
    outline,
    up_axis,
)
from followrig.bullet.versions import BULLET_VERSION
from followrig.collision.level.meshes import Terrain, Triangles
from followrig.collision.level.polytopes import Polytope, cuboid, polytope
from followrig.collision.level.static_body import Polygon
from followrig.collision.level.tree import Cluster, Node
from followrig.collision.narrow_phase.convex import Convex, Frustum
from followrig.collision.narrow_phase.face import Face, Solid, polygon_normal
from followrig.collision.narrow_phase.space import box_of

SURFACES = bullet.BulletTriangleMeshShape, bullet.BulletHeightfieldShape, bullet.BulletPlaneShape
SOLIDS = bullet.BulletBoxShape, bullet.BulletConvexHullShape

PLANE_SIZE = 1e5
"""Metres from the middle of a plane to the side of the square that stands for it."""


def moving_parts(body: BulletRigidBodyNode, scale: LVecBase3f) -> list[Convex]:
    """None at all if any of its shapes is not convex."""
    if not all(shape.is_convex() for shape in body.get_shapes()):
        return []
    return [_convex(*placed, np.array(scale, np.float64)) for placed in _placed_shapes(body)]


def level_parts(body: BulletRigidBodyNode, scale: LVecBase3f) -> list[Node]:
    stretch, shapes = np.array(scale, np.float64), _placed_shapes(body)
    return [part for placed in shapes for part in _level_parts(body, *placed, stretch)]


class _ConvexSolid(Node):
    """A convex solid, whose sides are worked out when something first comes near."""

    def __init__(
        self, points: Array, sides: list[list[int]] | None, margin: float, solid: Solid
    ) -> None:
        corners = [as_vector(points.min(0) - margin), as_vector(points.max(0) + margin)]
        super().__init__(box_of(corners), False)
        self._points, self._sides, self._margin, self._solid = points, sides, margin, solid

    def divide(self) -> list[Node]:
        points, sides = (self._points, self._sides) if self._sides else polytope(self._points)
        if not sides:  # It is a point or a segment, with a margin.
            points, sides = polytope((points[:, None] + cuboid(np.full(3, 1e-3))[0]).reshape(-1, 3))
        corners, solid = _vectors(points), self._solid
        return [
            Cluster([Polygon([corners[i] for i in side], self._margin, solid) for side in sides])
        ]


def _placed_shapes(body: BulletRigidBodyNode) -> list[tuple[BulletShape, Array]]:
    """Each with its (4, 3) frame. Bullet has already scaled the frames' origins."""
    frames = (body.get_shape_transform(index) for index in range(body.get_num_shapes()))
    return [
        (shape, np.eye(4, 3) if frame.is_identity() else np.array(frame.get_mat(), float)[:, :3])
        for shape, frame in zip(body.get_shapes(), frames, strict=True)
    ]


def _convex(shape: BulletShape, frame: Array, scale: Array) -> Convex:
    if isinstance(shape, bullet.BulletCylinderShape | bullet.BulletConeShape):
        return _frustum(shape, frame, np.abs(scale))
    (points, sides), radius = _core(shape, scale)
    corners = _vectors(points @ frame[:3] + frame[3])
    outlines = ([corners[index] for index in side] for side in sides)
    convex = Convex(corners, [Face(side, polygon_normal(side)) for side in outlines], radius)
    convex.is_box = isinstance(shape, bullet.BulletBoxShape)
    return convex


def _core(shape: BulletShape, scale: Array) -> tuple[Polytope, float]:
    """With the radius by which it is grown. Only a box's getters tell its scaled size."""
    if isinstance(shape, bullet.BulletBoxShape):
        # Bullet gives a box sharp corners against another box, whatever its margin.
        return cuboid(np.array(shape.get_half_extents_with_margin(), np.float64)), 0.0
    if isinstance(shape, bullet.BulletSphereShape):
        return (np.zeros((1, 3)), []), shape.get_radius() * abs(scale[0])
    if isinstance(shape, bullet.BulletCapsuleShape):
        axis = up_axis(shape)
        # Bullet 2 adds the margin to both sizes before it scales them, and takes it off after.
        extra = (np.abs(scale) - 1) * shape.get_margin() * (BULLET_VERSION[0] < 3)
        end = np.eye(3)[axis] * (shape.get_half_height() * np.abs(scale) + extra)
        radius = shape.get_radius() * abs(scale[axis - 1]) + extra[axis - 1]
        radius = max(radius, shape.get_margin())
        return (np.array([-end, end]), []), radius
    if isinstance(shape, bullet.BulletConvexHullShape):
        return polytope(hull_points(shape) * scale), shape.get_margin()
    if isinstance(shape, bullet.BulletMultiSphereShape):
        balls = range(shape.get_sphere_count())
        if len(radii := set(map(shape.get_sphere_radius, balls))) == 1 and (scale == 1).all():
            return polytope(np.array([shape.get_sphere_pos(ball) for ball in balls])), radii.pop()
    return polytope(outline(shape, LVecBase3f(*scale))), 0.0


def _frustum(
    shape: bullet.BulletCylinderShape | bullet.BulletConeShape, frame: Array, scale: Array
) -> Frustum:
    axis, margin = up_axis(shape), shape.get_margin()
    if isinstance(shape, bullet.BulletCylinderShape):  # Its margin lies inside it.
        half = shape.get_half_extents_with_margin()
        length, radius = half[axis], half[0 if axis else 1]
        margin = min(margin, length / 2, radius / 2)
        length, base, top = length - margin, radius - margin, radius - margin
    else:
        length = shape.get_height() / 2 * scale[axis]
        base, top = shape.get_radius() * (scale.sum() - scale[axis]) / 2, 0.0
    ends = _vectors(frame[3] + np.outer((-length, length), frame[axis]))
    return Frustum(ends[0], ends[1], base, top, margin)


def _level_parts(
    body: BulletRigidBodyNode, shape: BulletShape, frame: Array, scale: Array
) -> list[Node]:
    axes, origin = frame[:3] * scale[:, None], frame[3]
    if isinstance(shape, bullet.BulletTriangleMeshShape):
        mesh = mesh_geometry(shape)
        corners = mesh.triangles if scale.prod() > 0 else mesh.triangles[:, ::-1]
        return Triangles(mesh.points @ axes + origin, corners, shape.get_margin()).tree()
    if isinstance(shape, bullet.BulletHeightfieldShape):
        heights, own = heightfield(shape)
        own = own @ axes
        own[3] += origin
        if min(heights.shape) < 2:
            return []
        return [Terrain(heights, own, shape.get_margin(), has_diamonds(body, heights, own))]
    if isinstance(shape, bullet.BulletPlaneShape):  # Bullet does not scale a plane.
        normal = unit(as_vector(np.array(shape.get_plane_normal()) @ frame[:3]))
        middle = as_vector(origin) + normal * shape.get_plane_constant()
        right = perpendicular(normal) * PLANE_SIZE
        ahead = cross(normal, right)
        return [
            Polygon([middle + right, middle + ahead, middle - right, middle - ahead], 0, Solid(0))
        ]
    if isinstance(shape, bullet.BulletBoxShape):
        half = np.array(shape.get_half_extents_with_margin(), np.float64)
        (points, sides), rounding = cuboid(half), min(shape.get_margin(), half.min())
        return [_ConvexSolid(points @ frame[:3] + origin, sides, 0.0, Solid(rounding))]
    if isinstance(shape, bullet.BulletConvexHullShape):
        return [
            _ConvexSolid(hull_points(shape) @ axes + origin, None, shape.get_margin(), Solid(0))
        ]
    return [
        _ConvexSolid(outline(shape, LVecBase3f(*scale)) @ frame[:3] + origin, None, 0.0, Solid(0))
    ]


def _vectors(points: Array) -> list[Vector]:
    return [Vector(x, y, z) for x, y, z in points.tolist()]
