"""Fits a Bullet shape to a model, and builds the body that carries it."""

import math
from collections.abc import Callable
from typing import Final

import numpy as np
from panda3d import bullet
from panda3d.bullet import BulletRigidBodyNode, BulletShape
from panda3d.core import (
    LMatrix4f,
    LPoint3f,
    LQuaternionf,
    NodePath,
    PTA_int,
    TransformState,
)

from followrig.base.checks import choice, number
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array
from followrig.bullet.geometry import Geometry, read_geometry
from followrig.bullet.transfer import rigid_matrix, write_vectors

MIN_HALF_SIZE = 0.001
"""Metres. A flat model gets this much thickness on each side."""

DEFAULT_MARGIN = 0.04
HULL_MARGIN = 0.002
"""Metres. Bullet grows a hull by its margin, so ours is small, and the hull is shrunk to match."""

HULL_POINTS = 256
"""A hull of more points than this keeps only the outermost one in as many directions."""

_CENTRED = (
    bullet.BulletBoxShape,
    bullet.BulletSphereShape,
    bullet.BulletCapsuleShape,
    bullet.BulletCylinderShape,
    bullet.BulletConeShape,
)
_AXES: Final = (bullet.X_up, bullet.Y_up, bullet.Z_up)
_STATIC_ONLY = (bullet.BulletPlaneShape, bullet.BulletHeightfieldShape)

Fit = tuple[BulletShape, Array]
"""A shape, and where its origin (the centre of mass) lies in the model."""


def make_body(
    root: NodePath, model: NodePath, mass: object, shape: str | BulletShape
) -> tuple["NodePath[BulletRigidBodyNode]", NodePath, LPoint3f]:
    """A body under `root`, its child that now holds `model`, and the model's origin within it."""
    kilograms = number("mass", mass, 0, 1e12)
    if model.is_ancestor_of(root):
        raise FollowRigError(f"the model {model} holds the world's root, so no body can carry it")
    for path in (model, *model.find_all_matches("**/+BulletRigidBodyNode")):
        if isinstance(path.node(), BulletRigidBodyNode):
            raise FollowRigError(f"the model {model} already has a body, {path}")
    placement = LMatrix4f(model.get_mat(NodePath()))
    if not np.isfinite(np.array(placement)).all():
        raise FollowRigError(f"the transform of the model {model} is not finite: {placement}")
    frame = rigid_matrix(placement)
    collider, centre = _fit(read_geometry(model, frame), shape, kilograms, model)

    node = BulletRigidBodyNode(model.get_name())
    node.add_shape(collider)
    node.set_mass(kilograms)
    # Bullet cannot keep a body rigid under a parent that is stretched along one axis.
    parent = root if root.get_net_transform().has_uniform_scale() else root.get_top()
    body = parent.attach_new_node(node)
    rotation = LQuaternionf()
    rotation.set_from_matrix(frame.get_upper_3())
    position = frame.xform_point(LPoint3f(*centre))
    body.set_transform(
        NodePath(), TransformState.make_pos_quat_scale(position, rotation, (1, 1, 1))
    )
    picture = body.attach_new_node("smoothed")
    model.wrt_reparent_to(picture)
    return body, picture, LPoint3f(*-centre)


def _fit(geometry: Geometry, shape: str | BulletShape, mass: float, model: NodePath) -> Fit:
    if not np.isfinite(geometry.points).all():
        raise FollowRigError(f"the model {model} has vertices that are not finite")
    if isinstance(shape, BulletShape):
        still_mesh = isinstance(shape, bullet.BulletTriangleMeshShape) and not shape.dynamic
        if mass and (still_mesh or isinstance(shape, _STATIC_ONLY)):
            raise FollowRigError(f"a {shape.get_type()} can only be static, but mass is {mass:g}")
        centred = isinstance(shape, _CENTRED) and len(geometry.points)
        return shape, _bounds(geometry)[0] if centred else np.zeros(3)
    kind = choice("shape, if not a BulletShape,", shape, ("auto", *_FITS))
    if not len(geometry.points):
        raise FollowRigError(f"the model {model} has no geometry to fit: pass a BulletShape")
    if kind == "mesh" and mass:
        raise FollowRigError(f"shape 'mesh' can only be static, but mass is {mass:g}: use 'hull'")
    if kind == "mesh" and not len(geometry.triangles):
        raise FollowRigError(f"the model {model} has no triangles for shape 'mesh'")
    return _FITS[_choose(geometry, mass) if kind == "auto" else kind](geometry)


def _choose(geometry: Geometry, mass: float) -> str:
    """The simplest shape that the model fills: primitives are faster, and roll and stack better."""
    middle, half = _bounds(geometry)
    volume = geometry.solid()[0]
    radii = np.linalg.norm(geometry.points - middle, axis=1)
    if volume > 0.95 * 8 * half.prod():
        return "box"
    if radii.min() > 0.97 * radii.max() and volume > 0.85 * 4 / 3 * math.pi * radii.max() ** 3:
        return "sphere"
    return "hull" if mass or not len(geometry.triangles) else "mesh"


def _bounds(geometry: Geometry) -> tuple[Array, Array]:
    low, high = geometry.points.min(0), geometry.points.max(0)
    return (low + high) / 2, np.maximum((high - low) / 2, MIN_HALF_SIZE)


def _box(geometry: Geometry) -> Fit:
    middle, half = _bounds(geometry)
    shape = bullet.BulletBoxShape(tuple(half))
    # A box's margin lies inside it, and rounds its edges. Under 4 mm, it rests badly on a mesh.
    shape.set_margin(min(DEFAULT_MARGIN, max(0.1 * half.min(), 0.004), 0.5 * half.min()))
    return shape, middle


def _sphere(geometry: Geometry) -> Fit:
    middle, half = _bounds(geometry)
    return bullet.BulletSphereShape(half.max()), middle


def _capsule(geometry: Geometry) -> Fit:
    middle, half = _bounds(geometry)
    axis = 2 - int(half[::-1].argmax())
    radius = float(np.delete(half, axis).max())
    reach = max(half[axis] - radius, 1e-6)
    if radius < DEFAULT_MARGIN:
        # Bullet's capsule is never thinner than its margin, but a padded line is a capsule too.
        return _padded_hull(np.outer((-reach, reach), np.eye(3)[axis]), radius), middle
    return bullet.BulletCapsuleShape(radius, 2 * reach, _AXES[axis]), middle


def _hull(geometry: Geometry) -> Fit:
    middle, half = _bounds(geometry)
    centre = geometry.solid()[1]
    points = np.unique(geometry.points, axis=0) - middle
    if len(points) > HULL_POINTS:
        unit = points / half
        points = points[sorted({int((unit @ way).argmax()) for way in _directions()})]
    margin = min(HULL_MARGIN, float(half.min()))
    return _padded_hull(points * (1 - margin / half) + (middle - centre), margin), centre


def _padded_hull(points: Array, margin: float) -> BulletShape:
    shape = bullet.BulletConvexHullShape()
    shape.set_margin(margin)  # Before the points: they fix the bounds that inertia comes from.
    for point in points.tolist():
        shape.add_point(LPoint3f(*point))  # add_array would reset the margin.
    return shape


def _directions() -> Array:
    """HULL_POINTS directions spread over the sphere: the six axes, and a golden spiral."""
    count = HULL_POINTS - 6
    z, angle = np.linspace(-1, 1, count + 2)[1:-1], np.arange(count) * math.pi * (3 - 5**0.5)
    ring = np.sqrt(1 - z**2)
    spiral = np.stack([ring * np.cos(angle), ring * np.sin(angle), z], 1)
    return np.concatenate([np.eye(3), -np.eye(3), spiral])


def _mesh(geometry: Geometry) -> Fit:
    corners = PTA_int()
    corners.set_data(geometry.triangles.astype(np.intc).tobytes())
    mesh = bullet.BulletTriangleMesh()
    mesh.add_array(write_vectors(geometry.points.T), corners)
    shape = bullet.BulletTriangleMeshShape(mesh, dynamic=False)
    shape.set_margin(0)
    return shape, np.zeros(3)


_FITS: dict[str, Callable[[Geometry], Fit]] = {
    "box": _box,
    "sphere": _sphere,
    "capsule": _capsule,
    "hull": _hull,
    "mesh": _mesh,
}
