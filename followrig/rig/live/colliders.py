"""Makes the Bullet shapes of a rig's body from its pieces, and finds how its mass is spread.

Matrices are 4x4 arrays in Panda3D's layout. `placement` takes the rig's space to the world's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from panda3d import bullet
from panda3d.bullet import BulletShape, BulletWorld
from panda3d.core import LMatrix4f, LPoint3f, LVector3f, NodePath

from followrig.base.spatial import Array
from followrig.bullet.bodies import Body
from followrig.bullet.coordinates import game_axes
from followrig.bullet.geometry import moved
from followrig.bullet.mass import combined, mass_of_mesh
from followrig.bullet.shapes import (
    DEFAULT_MARGIN,
    FittedCollider,
    PlacedShape,
    fit_model,
    rigid_transform,
    set_shapes,
)
from followrig.bullet.transfer import rigid_matrix
from followrig.meshes import solids
from followrig.rig.plan.pieces import MassSpread, Piece


@dataclass(frozen=True)
class Fit:
    shapes: list[PlacedShape]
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
    model = NodePath(name)
    for part in piece.cuts or [piece.solid]:
        solid = moved(part, placement @ np.linalg.inv(frame))
        model.attach_new_node(solids.to_geom_node(solid))
    model.set_mat(to_panda(frame))
    if piece.cuts:
        return model, "compound"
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
    into_node, parts = np.linalg.inv(rigid(matrix @ placement)), {}
    for piece in pieces:
        model, shape = stand_in(piece, placement, "piece")
        part = fit_model(model, model.get_mat(), shape, float(not static))
        part = part.moved(np.array(model.get_mat(), np.float64) @ into_node)
        mass_properties = (
            mass_of_mesh(moved(piece.solid, placement @ into_node))
            if piece.cuts
            else part.mass_properties
        )
        parts[piece] = FittedCollider(part.shapes, replace(mass_properties, volume=piece.volume))
    mass_properties = combined([part.mass_properties for part in parts.values()])

    offset = np.eye(4)
    offset[:3, :3] = np.eye(3) if spread.axes is None else spread.axes
    offset[3, :3] = mass_properties.centre
    if spread.centre is not None:
        offset[3] = np.append(spread.centre, 1) @ placement @ into_node
    shapes = [one for piece in colliding for one in parts[piece].shapes]
    whole = FittedCollider(shapes, mass_properties).moved(np.linalg.inv(offset).astype(float))
    # This is the parallel axis theorem, for a centre of mass that the file has moved.
    arm = whole.mass_properties.centre
    moments = whole.mass_properties.moments + arm @ arm - arm**2
    if spread.moments is not None:
        given = spread.moments * scale_of(placement) ** 2
        moments = np.where(np.isnan(given), moments, given)
    return Fit(whole.shapes, offset, moments)


def wear(world: BulletWorld, body: Body, fitted: Fit, frame: Array) -> None:
    """Give a body these shapes, and put it where its node has the world matrix `frame`."""
    node = body.node
    world.remove(node)  # Bullet keeps a routine for each pair, made for the old shape's type.
    for shape in node.get_shapes():
        node.remove_shape(shape)
    set_shapes(node, fitted.shapes, node.get_mass(), fitted.moments)
    body.path.set_transform(NodePath(), rigid_transform(fitted.offset @ frame))
    body.origin = LPoint3f(*np.linalg.inv(fitted.offset)[3, :3])
    world.attach(node)


def scale_of(matrix: Array) -> float:
    return float(abs(np.linalg.det(matrix[:3, :3])) ** (1 / 3))
