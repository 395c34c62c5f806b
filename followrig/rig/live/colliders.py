"""Makes the Bullet shapes of a rig's body from its pieces, and finds how its mass is spread.

Matrices are 4x4 arrays in Panda3D's layout. `placement` takes the rig's space to the world's.
"""

from dataclasses import replace

import numpy as np
from panda3d import bullet
from panda3d.core import LMatrix4f, LVector3f

from followrig.base.spatial import Array
from followrig.bullet.coordinates import game_axes
from followrig.bullet.shapes.fitting import (
    DEFAULT_MARGIN,
    BodyShapes,
    FittedCollider,
    fit_convex_parts,
    fit_solid,
    single_shape,
)
from followrig.bullet.shapes.geometry import moved
from followrig.bullet.shapes.mass import combined
from followrig.bullet.transfer import rigid_matrix
from followrig.rig.plan.body_plan import BodyPlan
from followrig.rig.plan.pieces import Piece


def rigid(matrix: Array) -> Array:
    """The matrix with its scale, shear and mirror taken out."""
    return np.array(rigid_matrix(to_panda(matrix)), np.float64)


def to_panda(matrix: Array) -> LMatrix4f:
    return LMatrix4f(*matrix.ravel().tolist())


def scale_of(matrix: Array) -> float:
    return float(abs(np.linalg.det(matrix[:3, :3])) ** (1 / 3))


def body_shapes(plan: BodyPlan, placement: Array, name: str) -> BodyShapes:
    """All of the plan's pieces share in the mass, whether they collide as this body or not."""
    into_node, parts = np.linalg.inv(rigid(plan.matrix @ placement)), {}
    for piece in plan.pieces:
        frame = rigid(piece.matrix @ placement)
        part = _fit_piece(piece, placement, frame, plan.static, name).moved(frame @ into_node)
        parts[piece] = FittedCollider(
            part.shapes, replace(part.mass_properties, volume=piece.volume)
        )
    mass_properties = combined([part.mass_properties for part in parts.values()])

    spread, offset = plan.spread, np.eye(4)
    offset[:3, :3] = np.eye(3) if spread.axes is None else spread.axes
    offset[3, :3] = mass_properties.centre
    if spread.centre is not None:
        offset[3] = np.append(spread.centre, 1) @ placement @ into_node
    shapes = [one for piece in plan.colliders for one in parts[piece].shapes]
    whole = FittedCollider(shapes, mass_properties).moved(np.linalg.inv(offset).astype(float))
    # This is the parallel axis theorem, for a centre of mass that the file has moved.
    arm = whole.mass_properties.centre
    moments = whole.mass_properties.moments + arm @ arm - arm**2
    if spread.moments is not None:
        given = spread.moments * scale_of(placement) ** 2
        moments = np.where(np.isnan(given), moments, given)
    return BodyShapes(whole.shapes, offset, moments)


def placed_kind(piece: Piece, placement: Array) -> str:
    """Its kind, or "hull" for an exact shape that is sheared or stretched out of round."""
    if not piece.exact:
        return piece.kind
    axes = (piece.matrix @ placement)[:3, :3]
    products = axes @ axes.T
    squares = np.diag(products)
    sheared = np.abs(products - np.diag(squares)) > 1e-3 * np.sqrt(np.outer(squares, squares))
    # A sphere or a capsule needs one scale on all axes, and a cylinder on the two across it.
    across = np.delete(squares, np.argmax(game_axes().up))
    alike = {"box": squares[:1], "cylinder": across}.get(piece.kind, squares)
    return "hull" if sheared.any() or np.ptp(alike) > 2e-3 * alike.max() else piece.kind


def _fit_piece(
    piece: Piece, placement: Array, frame: Array, static: bool, name: str
) -> FittedCollider:
    """In `frame`, which is the piece's own in the world, with no scale."""
    into_frame, kind = placement @ np.linalg.inv(frame), placed_kind(piece, placement)
    solid, up = moved(piece.solid, into_frame), int(np.argmax(game_axes().up))
    # As a Panda3D model would hold them, so that a file and `add_body` give the same shape.
    solid = replace(solid, points=solid.points.astype(np.float32).astype(np.float64))
    if piece.cuts:
        return fit_convex_parts([moved(cut, into_frame) for cut in piece.cuts], solid)
    if kind == "plane":
        mirror = np.sign((piece.matrix @ placement)[up, :3] @ frame[up, :3])
        plane = bullet.BulletPlaneShape(LVector3f(*game_axes().up) * mirror, 0)
        return single_shape(plane, np.zeros(3))
    if kind == "cylinder":
        half = np.ptp(solid.points, axis=0) / 2
        cylinder = bullet.BulletCylinderShape(
            half[0], 2 * half[up], bullet.Y_up if up == 1 else bullet.Z_up
        )
        cylinder.set_margin(min(DEFAULT_MARGIN, 0.1 * half.min()))
        return single_shape(cylinder, solid.bounds()[0])
    return fit_solid(solid, kind, float(not static), name)
