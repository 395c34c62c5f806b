"""The colliders that a body or a trigger is made of, and how a body's mass is spread."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from followrig.base.spatial import Array
from followrig.bullet.shapes.decomposition import convex_pieces
from followrig.bullet.shapes.geometry import Geometry
from followrig.bullet.shapes.hulls import convex_hull, outermost
from followrig.bullet.shapes.mass import shell_volume
from followrig.formats.physics import Filter, Material
from followrig.rig.plan.survey import FileSurvey

FARTHEST = 1e9
"""Metres. Bullet's single precision overflows not far beyond."""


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
    cuts: Sequence[Geometry] = ()
    """A concave piece's convex parts, in the rig's space. They are kept, as cutting is slow."""

    @property
    def volume(self) -> float:
        return self.solid.solid()[0] or shell_volume(self.solid)


@dataclass(frozen=True)
class MassSpread:
    """What a file says of a body's mass. What is None comes from its pieces."""

    centre: Array | None = None
    """In the rig's space."""
    moments: Array | None = None
    """For each kilogram, along `axes`. Infinite stops a turn, and NaN comes from its pieces."""
    axes: Array | None = None
    """The body's frame in the node's, as a 3x3, if it is turned."""


def convex_cuts(survey: FileSurvey, node: int, solid: Geometry) -> list[Geometry]:
    """Cut a concave solid into convex ones, for `Piece.cuts`."""
    if not np.abs(solid.points).max() < FARTHEST:
        return []  # The planner is about to refuse it.
    pieces = convex_pieces(solid, repr(survey.document.names[node] or node))
    return [convex_hull(outermost(piece.points)) or piece for piece in pieces]
