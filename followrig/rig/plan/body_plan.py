"""All that is needed to build one node's body or trigger."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from followrig.base.spatial import Array
from followrig.bullet.geometry import Geometry, joined, moved
from followrig.formats.physics import Filter, Material
from followrig.meshes import solids
from followrig.rig.plan.pieces import MassSpread, Piece
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.survey import FileSurvey

DENSITY = 250.0
"""kg/m^3, for a body that has no mass given."""

AUTOMATIC_MASS = (1.0, 10_000.0)
EMPTY_RADIUS = 0.1
"""Metres. A node with no mesh and no collider named gets a ball this big."""

MAX_PAIRS = 50_000
"""Of bodies that touch at rest, or that ignore each other. Bullet's work grows with both."""


@dataclass
class BodyPlan:
    node: int
    properties: Properties
    pieces: list[Piece]
    """All that shares in its mass."""
    colliders: list[Piece]
    """Those of them that collide as this body."""
    matrix: Array
    """The node's 4x4 at rest, in the rig's space."""
    automatic: bool = False
    """Whether nobody asked for a follower here, so that it ignores what it starts inside."""
    resized: bool = False
    """Whether a clip changes its scale."""
    spread: MassSpread = field(default_factory=MassSpread)
    launch: Array | None = None
    """(2, 3): its first velocity and spin, in the rig's space."""
    gravity_factor: float = 1.0
    kinematic: bool = False
    """Whether nothing can push it. With a `launch` it has a mass all the same."""
    welded_to: int | None = None
    """The body that this is a part of, where colliders differ in filter or material."""

    @cached_property
    def solid(self) -> Geometry:
        """In the rig's space."""
        return joined(piece.solid for piece in self.colliders or self.pieces)

    @cached_property
    def reach(self) -> Array:
        """How far it extends from its node along each axis, before the node's scale."""
        points = moved(self.solid, np.linalg.pinv(self.matrix).astype(float)).points
        reach: Array = np.abs(points).max(0)
        return reach

    @property
    def target(self) -> int:
        """The node that a follower chases."""
        assert self.properties.target is not None
        return self.properties.target

    @property
    def static(self) -> bool:
        return not self.properties.settings["mass"] and "mass" not in self.properties.keyed

    @property
    def material(self) -> Material | None:
        return self.colliders[0].material if self.colliders else None

    @property
    def filter(self) -> Filter:
        return self.colliders[0].filter if self.colliders else Filter()


@dataclass
class TriggerPlan:
    pieces: list[Piece]
    hidden: list[int]
    """The nodes whose meshes only mark out its volume."""


def whole_bodies(survey: FileSurvey, plans: list[BodyPlan]) -> dict[int, int]:
    """For each node, the nearest of these bodies at or above it. A part stands for its whole."""
    wholes = {p.node: p.node if p.welded_to is None else p.welded_to for p in plans}
    return {node: wholes[body] for node, body in survey.owners(wholes).items()}


def ball(node: int, matrix: Array) -> Piece:
    """For a node that has nothing to fit a shape to."""
    return Piece(node, "sphere", solids.box(EMPTY_RADIUS, matrix[3, :3]), matrix)


def automatic_mass(solid: Geometry) -> float:
    return float(np.clip(DENSITY * np.ptp(solid.points, axis=0).prod(), *AUTOMATIC_MASS))
