"""Fits Bullet shapes to a model, and builds the body that carries them."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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
from followrig.base.errors import FollowRigError, FollowRigWarning
from followrig.base.spatial import Array
from followrig.bullet.pictures import attach_picture
from followrig.bullet.shapes.decomposition import convex_pieces
from followrig.bullet.shapes.geometry import Geometry, mesh_paths, moved, read_geometry, read_mesh
from followrig.bullet.shapes.hulls import is_convex, outermost
from followrig.bullet.shapes.islands import islands
from followrig.bullet.shapes.mass import MassProperties, combined, mass_of_mesh, mass_of_moments
from followrig.bullet.transfer import rigid_matrix, write_vectors

DEFAULT_MARGIN = 0.04
HULL_MARGIN = 0.002
"""Metres. Bullet grows a hull by its margin, so ours is small, and the hull is shrunk to match."""

MIN_BOUNDING_RADIUS = 0.2
"""Metres from the middle of a hull's bounding box to a corner. A smaller hull gets its box padded.

Bullet finds one contact point in each step, and drops an old one once it has parted by a fiftieth
of this radius. With less, a small hull would lose its points and rock for ever."""

MAX_ISLANDS = 1000
"""The most separate parts of one mesh that each get a shape in a compound. With more, a static
mesh keeps its triangles, and a dynamic one gets a single hull."""

_CENTRED = (
    bullet.BulletBoxShape,
    bullet.BulletSphereShape,
    bullet.BulletCapsuleShape,
    bullet.BulletCylinderShape,
    bullet.BulletConeShape,
)
_AXES: Final = (bullet.X_up, bullet.Y_up, bullet.Z_up)
_STATIC_ONLY = (bullet.BulletPlaneShape, bullet.BulletHeightfieldShape)

FittedShape = tuple[BulletShape, Array]
"""A shape, and where its origin (the centre of mass) lies in the model."""

PlacedShape = tuple[BulletShape, Array]
"""A shape, and its frame as a rigid 4x4."""


@dataclass(frozen=True)
class FittedCollider:
    """The shapes of a body, and how its mass is spread among them."""

    shapes: list[PlacedShape]
    mass_properties: MassProperties

    def moved(self, frame: Array) -> "FittedCollider":
        return FittedCollider(
            [(shape, own @ frame) for shape, own in self.shapes], self.mass_properties.moved(frame)
        )


@dataclass(frozen=True)
class BodyShapes:
    """Shapes that are ready for a body: in its own frame, whose origin is its centre of mass."""

    shapes: list[PlacedShape]
    offset: Array
    """The body's frame in its model's, as a rigid 4x4."""
    moments: Array
    """Of inertia, for each kilogram. They may be infinite."""

    @property
    def origin(self) -> LPoint3f:
        """The model's origin in the body's frame."""
        return LPoint3f(*-self.offset[:3, :3] @ self.offset[3, :3])


def make_body(
    root: NodePath, model: NodePath, mass: object, shape: str | BulletShape | BodyShapes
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
    if isinstance(shape, BodyShapes):
        fitted = shape
    else:
        collider = _fit_model(model, frame, shape, kilograms)
        centre, moments = collider.mass_properties.centre, collider.mass_properties.moments
        centred = collider.moved(_translation(-centre)).shapes
        fitted = BodyShapes(centred, _translation(centre), moments)

    node = BulletRigidBodyNode(model.get_name())
    set_shapes(node, fitted, kilograms)
    # Bullet cannot keep a body rigid under a parent that is stretched along one axis.
    parent = root if root.get_net_transform().has_uniform_scale() else root.get_top()
    body = parent.attach_new_node(node)
    rotation = LQuaternionf()
    rotation.set_from_matrix((LMatrix4f(*fitted.offset.ravel().tolist()) * frame).get_upper_3())
    position = frame.xform_point(LPoint3f(*fitted.offset[3, :3]))
    body.set_transform(
        NodePath(), TransformState.make_pos_quat_scale(position, rotation, (1, 1, 1))
    )
    picture = attach_picture(body)
    model.wrt_reparent_to(picture)
    return body, picture, fitted.origin


def _fit_model(
    model: NodePath, frame: LMatrix4f, shape: str | BulletShape, mass: float
) -> FittedCollider:
    """Fit shapes to a model. They are placed in `frame`, which is rigid and in world space."""
    geometry = read_geometry(model, frame)
    if not np.isfinite(geometry.points).all():
        raise FollowRigError(f"the model {model} has vertices that are not finite")
    if isinstance(shape, BulletShape):
        static_mesh = isinstance(shape, bullet.BulletTriangleMeshShape) and not shape.dynamic
        if mass and (static_mesh or isinstance(shape, _STATIC_ONLY)):
            raise FollowRigError(f"a {shape.get_type()} can only be static, but mass is {mass:g}")
        centred = isinstance(shape, _CENTRED) and len(geometry.points)
        return single_shape(shape, geometry.bounds()[0] if centred else np.zeros(3))
    kind = choice("shape, if not a BulletShape,", shape, ("auto", *_FITS, "compound", "concave"))
    if not len(geometry.points):
        raise FollowRigError(f"the model {model} has no geometry to fit: pass a BulletShape")
    if kind == "mesh" and mass:
        raise FollowRigError(f"shape 'mesh' can only be static, but mass is {mass:g}: use 'hull'")
    if kind in ("mesh", "concave") and not len(geometry.triangles):
        raise FollowRigError(f"the model {model} has no triangles for shape {kind!r}")
    if kind != "compound":
        return fit_solid(geometry, kind, mass, model.get_name())
    parts, into_frame = [], np.linalg.inv(np.array(frame, np.float64))
    for path in mesh_paths(model):
        own = rigid_matrix(path.get_mat(NodePath()))
        if len((mesh := read_mesh(path, own)).points):
            part = _fit_islands(mesh, geometry, mass, model.get_name())
            parts.append(part.moved(np.array(own, np.float64) @ into_frame))
    return _together(parts)


def fit_solid(solid: Geometry, kind: str, mass: float, name: str) -> FittedCollider:
    """Fit one of `add_body`'s kinds of shape to some triangles, in their own frame."""
    if kind == "compound":
        return _fit_islands(solid, solid, mass, name)
    if kind == "concave":
        return fit_convex_parts(convex_pieces(solid, name), solid)
    kind = _simplest_kind(solid, mass) if kind == "auto" else kind
    moves_as_solid = kind == "hull" or (kind == "mesh" and mass)
    return single_shape(*_FITS[kind](solid), mass_of_mesh(solid) if moves_as_solid else None)


def fit_convex_parts(parts: Sequence[Geometry], whole: Geometry) -> FittedCollider:
    """A shape for each of the parts that a solid was cut into. The mass is that of the whole."""
    shapes = [one for part in parts for one in _part(part, whole, 1).shapes]
    return FittedCollider(shapes, mass_of_mesh(whole))


def set_shapes(node: BulletRigidBodyNode, fitted: BodyShapes, mass: float) -> None:
    """Give shapes, a mass and an inertia to a body that has no shapes."""
    for shape, frame in fitted.shapes:
        node.add_shape(shape, rigid_transform(frame))
    node.set_mass(mass)
    # Inertia is set last, because adding a shape or setting the mass discards it. Panda3D takes a
    # moment of zero for an infinite one.
    node.set_inertia(tuple(np.nan_to_num(fitted.moments, posinf=0) * mass))


def rigid_transform(matrix: Array) -> TransformState:
    """A rigid 4x4 as a transform, with its rounding errors removed.

    Panda3D makes a compound for the smallest offset, and scales a shape for the smallest scale.
    """
    if np.abs(matrix - np.eye(4)).max() < 1e-5:
        return TransformState.make_identity()
    state = TransformState.make_mat(LMatrix4f(*matrix.ravel().tolist()))
    return TransformState.make_pos_quat_scale(state.get_pos(), state.get_norm_quat(), (1, 1, 1))


def single_shape(
    shape: BulletShape, centre: Array, mass_properties: MassProperties | None = None
) -> FittedCollider:
    """A collider of one shape. By default it has the inertia that Bullet gives that shape."""
    if mass_properties is None:
        probe = BulletRigidBodyNode("probe")
        moves = not isinstance(shape, _STATIC_ONLY) and getattr(shape, "dynamic", True)
        probe.add_shape(shape)
        probe.set_mass(float(moves))
        mass_properties = mass_of_moments(1.0, centre, np.array(probe.get_inertia(), np.float64))
    return FittedCollider([(shape, _translation(centre))], mass_properties)


def _fit_islands(mesh: Geometry, whole: Geometry, mass: float, name: str) -> FittedCollider:
    found = islands(mesh, MAX_ISLANDS)
    if found is None and mass:
        warnings.warn(
            f"a mesh of the model {name} has more than {MAX_ISLANDS:,} separate parts, so it gets"
            " one hull round them all",
            FollowRigWarning,
            stacklevel=2,
        )
    return _together([_part(island, whole, mass) for island in found or [mesh]])


def _together(parts: Sequence[FittedCollider]) -> FittedCollider:
    shapes = [one for part in parts for one in part.shapes]
    return FittedCollider(shapes, combined([part.mass_properties for part in parts]))


def _part(mesh: Geometry, whole: Geometry, mass: float) -> FittedCollider:
    """Fit one part of a compound as `auto` would, except that a static convex part stays solid."""
    kind, mass_properties = _simplest_kind(mesh, mass), mass_of_mesh(mesh)
    if kind in ("box", "sphere"):
        fitted = single_shape(*_FITS[kind](mesh))
        return FittedCollider(
            fitted.shapes, replace(fitted.mass_properties, volume=mass_properties.volume)
        )
    if kind == "mesh" and not is_convex(mesh):
        return single_shape(*_mesh(mesh), mass_properties)
    # The hull is made along its principal axes, because sweeps read its thickness from its
    # bounding box.
    frame, axes = np.eye(4), np.linalg.eigh(mass_properties.covariance)[1].T
    frame[:3, :3] = axes * np.linalg.det(axes)
    shape, centre = _hull(moved(mesh, frame.T), whole)
    return FittedCollider([(shape, _translation(centre) @ frame)], mass_properties)


def _translation(by: Array) -> Array:
    matrix = np.eye(4)
    matrix[3, :3] = by
    return matrix


def _simplest_kind(geometry: Geometry, mass: float) -> str:
    """The simplest shape that the model fills: primitives are faster, and roll and stack better."""
    middle, half = geometry.bounds()
    volume = geometry.solid()[0]
    radii = np.linalg.norm(geometry.points - middle, axis=1)
    if volume > 0.95 * 8 * half.prod():
        return "box"
    if radii.min() > 0.97 * radii.max() and volume > 0.85 * 4 / 3 * math.pi * radii.max() ** 3:
        return "sphere"
    return "hull" if mass or not len(geometry.triangles) else "mesh"


def _box(geometry: Geometry) -> FittedShape:
    middle, half = geometry.bounds()
    shape = bullet.BulletBoxShape(tuple(half))
    # A box's margin lies inside it, and rounds its edges. Under 4 mm, it rests badly on a mesh.
    shape.set_margin(min(DEFAULT_MARGIN, max(0.1 * half.min(), 0.004), 0.5 * half.min()))
    return shape, middle


def _sphere(geometry: Geometry) -> FittedShape:
    middle, half = geometry.bounds()
    return bullet.BulletSphereShape(half.max()), middle


def _capsule(geometry: Geometry) -> FittedShape:
    middle, half = geometry.bounds()
    axis = 2 - int(half[::-1].argmax())
    radius = float(np.delete(half, axis).max())
    half_length = max(half[axis] - radius, 1e-6)
    if radius < DEFAULT_MARGIN:
        # Bullet's capsule is never thinner than its margin, but a padded line is a capsule too.
        return _padded_hull(np.outer((-half_length, half_length), np.eye(3)[axis]), radius), middle
    return bullet.BulletCapsuleShape(radius, 2 * half_length, _AXES[axis]), middle


def _hull(geometry: Geometry, whole: Geometry | None = None) -> FittedShape:
    """`whole` is the model that `geometry` is a part of, if it is only a part."""
    middle, half = geometry.bounds()
    centre = geometry.solid()[1]
    points = outermost(geometry.points) - middle
    margin = min(HULL_MARGIN, float(half.min()))
    shortfall = MIN_BOUNDING_RADIUS - float(np.linalg.norm((whole or geometry).bounds()[1]))
    points = points * (1 - margin / half) + (middle - centre)
    return _padded_hull(points, margin, shortfall / math.sqrt(3)), centre


def _padded_hull(points: Array, margin: float, padding: float = 0.0) -> BulletShape:
    """A hull whose bounding box is larger by `padding` on each side. The shape itself is not."""
    shape = bullet.BulletConvexHullShape()
    # Bullet works out the bounding box as each point is added, and pads it by twice the margin.
    shape.set_margin(max(margin, padding / 2))
    for point in points.tolist():
        shape.add_point(LPoint3f(*point))  # add_array would reset the margin.
    shape.set_margin(margin)
    return shape


def _mesh(geometry: Geometry) -> FittedShape:
    corners = PTA_int()
    corners.set_data(geometry.triangles.astype(np.intc).tobytes())
    mesh = bullet.BulletTriangleMesh()
    mesh.add_array(write_vectors(geometry.points.T), corners)
    shape = bullet.BulletTriangleMeshShape(mesh, dynamic=False)
    shape.set_margin(0)
    return shape, np.zeros(3)


_FITS: dict[str, Callable[[Geometry], FittedShape]] = {
    "box": _box,
    "sphere": _sphere,
    "capsule": _capsule,
    "hull": _hull,
    "mesh": _mesh,
}
