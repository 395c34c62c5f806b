"""All that is needed to build one node's body or trigger."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from followrig.base.spatial import Array
from followrig.bullet.shapes.geometry import Geometry, joined, moved
from followrig.formats.physics import Filter, Material
from followrig.rig.plan.pieces import MassSpread, Piece
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.survey import FileSurvey

MAX_PARTS = 16
"""The most welded bodies that may stand for one whose colliders differ."""

MAX_PAIRS = 50_000
"""The most pairs of bodies that touch at rest, or ignore each other. Each costs Bullet time."""


@dataclass
class BodyPlan:
    node: int
    properties: Properties
    pieces: list[Piece]
    """The colliders that give it its centre of mass and inertia."""
    colliders: list[Piece]
    """Those of the pieces that collide as this body. The rest belong to its welded parts."""
    matrix: Array
    """The node's 4x4 at rest, in the rig's space."""
    automatic: bool = False
    """Whether followrig made this static body or follower unasked. Such a body passes through what
    it starts inside."""
    resized: bool = False
    """Whether a clip changes its scale."""
    spread: MassSpread = field(default_factory=MassSpread)
    launch: Array | None = None
    """(2, 3): its first velocity and spin, in the rig's space."""
    gravity_factor: float = 1.0
    kinematic: bool = False
    """Whether nothing can push it. With a `launch`, it is a very heavy body with locked axes."""
    welded_to: int | None = None
    """The body that this is a part of, where colliders differ in filter or material."""

    @cached_property
    def solid(self) -> Geometry:
        """The triangles of its colliders, in the rig's space."""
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
    """For each node, the nearest of these bodies at or above it. A welded part gives its whole."""
    wholes = {p.node: p.node if p.welded_to is None else p.welded_to for p in plans}
    return {node: wholes[body] for node, body in survey.owners(wholes).items()}


def split_by_surface(survey: FileSurvey, plan: BodyPlan) -> list[BodyPlan]:
    """The body, and then any parts that are to be welded to it.

    A Bullet body has one filter and one material, so colliders that differ in either get bodies of
    their own. Each has an equal share of the whole's mass, at the whole's centre.
    """
    groups: dict[tuple[Filter, Material | None], list[Piece]] = {}
    for piece in plan.colliders:
        groups.setdefault((piece.filter, piece.material), []).append(piece)
    if len(groups) < 2:
        return [plan]
    properties = plan.properties
    driven = properties.target is not None or properties.keyed or plan.kinematic
    if driven or plan.spread.axes is not None or len(groups) > MAX_PARTS:
        survey.warn(plan.node, "has unlike materials or filters, and takes the first's")
        return [plan]
    properties.settings["mass"] /= len(groups)
    plan.colliders, *others = groups.values()
    parts = [
        replace(
            plan,
            node=group[0].node,
            properties=Properties(settings=properties.group("body")),
            colliders=group,
            matrix=survey.matrices[group[0].node],
            resized=group[0].node in survey.resized,
            welded_to=plan.node,
        )
        for group in others
    ]
    return [plan, *parts]
