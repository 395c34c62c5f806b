"""Makes the Bullet shapes of a rig's body from its pieces, and finds how its mass is spread.

Matrices are 4x4 arrays in Panda3D's layout. `placement` takes the rig's space to the world's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from panda3d import bullet
from panda3d.bullet import BulletShape, BulletWorld
from panda3d.core import LMatrix4f, LPoint3f, LVector3f, NodePath, TransformState

from followrig.base.spatial import Array
from followrig.bullet.bodies import Body
from followrig.bullet.coordinates import game_axes
from followrig.bullet.geometry import Geometry
from followrig.bullet.shapes import DEFAULT_MARGIN, make_body
from followrig.bullet.transfer import rigid_matrix
from followrig.formats.physics import Filter, Material
from followrig.meshes import solids


@dataclass(frozen=True, eq=False)
class Piece:
    """One collider of a body, or one volume of a trigger."""

    node: int
    kind: str
    """A `shape` of `World.add_body`, or "cylinder" or "plane", whose axis is the frame's up."""
    solid: Geometry
    """What it is fitted to, in the rig's space."""
    matrix: Array
    """Its frame, in the rig's space."""
    exact: bool = False
    """Whether `solid` is the shape itself, so that a stretched sphere is no longer a sphere."""
    material: Material | None = None
    filter: Filter = field(default_factory=Filter)

    @property
    def volume(self) -> float:
        """An open surface counts as its bounding box, at least a centimetre thick."""
        return self.solid.solid()[0] or np.maximum(np.ptp(self.solid.points, axis=0), 0.01).prod()


@dataclass(frozen=True)
class MassSpread:
    """What a file says of a body's mass. What is None comes from its pieces."""

    centre: Array | None = None
    """In the rig's space."""
    moments: Array | None = None
    """For each kilogram, along `axes`. Infinite stops a turn."""
    axes: Array | None = None
    """The body's frame in the node's, as a 3x3, if it is turned."""

    @property
    def computed(self) -> bool:
        return self.centre is None and self.moments is None


@dataclass(frozen=True)
class Fit:
    shapes: list[tuple[BulletShape, TransformState]]
    offset: Array
    """The body's frame in the node's."""
    moments: Array
    """For each kilogram."""


def rigid(matrix: Array) -> Array:
    return np.array(rigid_matrix(to_panda(matrix)), np.float64)


def to_panda(matrix: Array) -> LMatrix4f:
    return LMatrix4f(*matrix.ravel().tolist())


def stand_in(piece: Piece, placement: Array, name: str) -> tuple[NodePath, str | BulletShape]:
    """A model of a piece, placed in the world with no scale, and the shape to fit to it."""
    frame = rigid(piece.matrix @ placement)
    solid = solids.moved(piece.solid, placement @ np.linalg.inv(frame))
    model = NodePath(name)
    model.attach_new_node(solids.to_geom_node(solid))
    model.set_mat(to_panda(frame))
    up = int(np.argmax(game_axes().up))
    if piece.kind == "plane":
        mirror = np.sign((piece.matrix @ placement)[up, :3] @ frame[up, :3])
        return model, bullet.BulletPlaneShape(LVector3f(*game_axes().up) * mirror, 0)
    if piece.exact and not _keeps_its_form(piece.kind, piece.matrix @ placement, up):
        return model, "hull"
    if piece.kind != "cylinder":
        return model, piece.kind
    half = np.ptp(solid.points, axis=0) / 2
    shape = bullet.BulletCylinderShape(half[0], 2 * half[up], (bullet.Y_up, bullet.Z_up)[up - 1])
    shape.set_margin(min(DEFAULT_MARGIN, 0.1 * half.min()))
    return model, shape


def _keeps_its_form(kind: str, matrix: Array, up: int) -> bool:
    products = matrix[:3, :3] @ matrix[:3, :3].T
    squares = np.diag(products)
    sheared = (
        np.abs(products - np.diag(squares)) > 1e-3 * np.sqrt(np.outer(squares, squares))
    ).any()
    alike = {"box": squares[:1], "cylinder": np.delete(squares, up)}.get(kind, squares)
    return not sheared and bool(np.ptp(alike) <= 2e-3 * alike.max())


def fit(
    pieces: Sequence[Piece],
    colliding: Sequence[Piece],
    spread: MassSpread,
    matrix: Array,
    placement: Array,
    static: bool,
) -> Fit:
    """For the node at `matrix`. All `pieces` share in the mass, `colliding` or not."""
    into_node, root = np.linalg.inv(rigid(matrix @ placement)), NodePath("scratch")
    donors = {}
    for piece in pieces:
        model, shape = stand_in(piece, placement, "piece")
        donors[piece] = make_body(root, model, float(not static), shape)[0]
    frames = {p: np.array(donor.get_mat(), np.float64) @ into_node for p, donor in donors.items()}
    shares = np.array([piece.volume for piece in pieces])
    shares /= shares.sum()

    offset = np.eye(4)
    offset[:3, :3] = np.eye(3) if spread.axes is None else spread.axes
    offset[3, :3] = shares @ np.array([frame[3, :3] for frame in frames.values()])
    if spread.centre is not None:
        offset[3] = np.append(spread.centre, 1) @ placement @ into_node
    shapes, tensor, solid = [], np.zeros((3, 3)), set(colliding)
    for share, (piece, donor) in zip(shares, donors.items(), strict=True):
        frame, node = frames[piece] @ np.linalg.inv(offset), donor.node()
        axes, arm = frame[:3, :3], frame[3, :3]
        # The parallel axis theorem.
        own = axes.T @ np.diag(tuple(node.get_inertia())) @ axes
        tensor += share * (own + arm @ arm * np.eye(3) - np.outer(arm, arm))
        for index, shape in enumerate(node.get_shapes() if piece in solid else ()):
            place = np.array(node.get_shape_mat(index), np.float64) @ frame
            shapes.append((shape, _transform(place)))
    if spread.moments is None:
        return Fit(shapes, offset, np.diag(tensor))
    return Fit(shapes, offset, spread.moments * scale_of(placement) ** 2)


def wear(world: BulletWorld, body: Body, fitted: Fit, frame: Array) -> None:
    """Give a body these shapes, and put it where its node has the world matrix `frame`."""
    node = body.node
    world.remove(node)  # Bullet keeps a routine for each pair, made for the old shape's type.
    for shape in node.get_shapes():
        node.remove_shape(shape)
    for shape, place in fitted.shapes:
        node.add_shape(shape, place)
    # To Panda3D a moment of 0 is an infinite one.
    node.set_inertia(tuple(np.nan_to_num(fitted.moments, posinf=0) * node.get_mass()))
    body.path.set_transform(NodePath(), _transform(fitted.offset @ frame))
    body.origin = LPoint3f(*np.linalg.inv(fitted.offset)[3, :3])
    world.attach(node)


def scale_of(matrix: Array) -> float:
    return float(abs(np.linalg.det(matrix[:3, :3])) ** (1 / 3))


def _transform(matrix: Array) -> TransformState:
    """With no rounding noise: Panda3D makes a compound, or a scaled shape, for the least of it."""
    if np.abs(matrix - np.eye(4)).max() < 1e-5:
        return TransformState.make_identity()
    state = TransformState.make_mat(to_panda(matrix))
    return TransformState.make_pos_quat_scale(state.get_pos(), state.get_norm_quat(), (1, 1, 1))
