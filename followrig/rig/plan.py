"""Decides which nodes of a file become bodies. All that can be wrong is found here, before the
world is touched."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from followrig.animation.motion import Motion, levels
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, compose, to_matrices
from followrig.bullet.geometry import Geometry
from followrig.formats.document import Document
from followrig.formats.fields import Fields
from followrig.kernel.keys import SCALE
from followrig.meshes import solids
from followrig.rig.properties import Properties, label, warn
from followrig.rig.schema import NUMBERS, PREFIX

DENSITY = 250.0
"""kg/m^3 of the bounding box, for a mesh that is made physical with no mass given."""

AUTOMATIC_MASS = (1.0, 10_000.0)
EMPTY_RADIUS = 0.1
"""Metres. A node with no mesh and no collider named gets a ball this big."""

FARTHEST = 1e9
"""Metres. Bullet's single precision overflows not far beyond."""

_PHYSICS = "BLENDER_physics"
_BLENDER_SHAPES = {"BOX": "box", "SPHERE": "sphere", "CAPSULE": "capsule", "MESH": "auto"}


@dataclass
class BodyPlan:
    """All that is needed to build one node's body."""

    node: int
    properties: Properties
    solid: Geometry
    """What its collider is fitted to, in the rig's space."""
    matrix: Array
    """The node's 4x4 at rest, in the rig's space."""
    automatic: bool
    """Whether it is a body only because the whole file is made physical."""
    resized: bool
    """Whether it follows its own animation, and that changes its scale."""

    @property
    def target(self) -> int:
        """The node that a follower chases."""
        assert self.properties.target is not None
        return self.properties.target

    @property
    def static(self) -> bool:
        return not self.properties.settings["mass"] and "mass" not in self.properties.keyed


def moving_nodes(motion: Motion, first_row: int = 0) -> set[int]:
    """Those that any clip takes from their rest pose, and all under them."""
    moving = [np.empty(0, np.intp)]
    for keys in motion.clips:
        first = keys.values[keys.start + keys.cubic]
        rows = np.minimum(keys.row[:, None] + np.arange(4), len(motion.rest) - 1)
        used = np.arange(4) < np.where(keys.row == 3, 4, 3)[:, None]
        rest = motion.rest[rows, keys.node[:, None]] * used
        off = np.abs(first - rest).max(1, initial=0)
        off = np.where(keys.row == 3, np.minimum(off, np.abs(first + rest).max(1, initial=0)), off)
        moving.append(keys.node[(keys.moves | (off > 1e-5)) & (keys.row >= first_row)])
    return set(motion.with_descendants(np.concatenate(moving)).tolist())


class Planner:
    def __init__(
        self, document: Document, motion: Motion, found: dict[int, Properties], physical: bool
    ) -> None:
        self._document, self._motion, self._physical = document, motion, physical
        self._found, self._warn = found, partial(warn, document)
        self._nodes = Fields(document.json).children("nodes")
        self._moving = moving_nodes(motion)
        self._helpers = {p.target for node, p in found.items() if p.target != node}
        """Targets and dials. Their meshes are only there to be seen in Blender."""
        self._helpers |= {d for node, p in found.items() for d in p.dials.values() if d != node}
        self._stand_ins: dict[int, Geometry] = {}
        """For a node whose collider is not fitted to meshes: a box, in its own frame."""

    def plan(self) -> list[BodyPlan]:
        """In the order of the file's nodes."""
        document = self._document
        wired = {node: p for node, p in self._found.items() if p.wired}
        in_scene = np.flatnonzero(document.in_scene).tolist()
        if wired or self._physical:
            for node in in_scene:
                if _PHYSICS in self._nodes[node].child("extensions"):
                    wired[node] = self._from_blender_physics(node)
        owners = self._owners(wired)
        meshed = [node for node in in_scene if self._is_solid(node, node in wired)]
        automatic = {n for n in meshed if n not in owners and self._physical}
        for node, properties in self._found.items():
            if node not in wired and node not in automatic:
                self._warn_if_idle(node, properties)
                if wired and properties.settings.get("collider", "none") != "none":
                    self._warn(node, "has a collider but no body: add mass = 0 for a static one")

        owners |= {node: node for node in automatic}
        own = solids.read_solids(document, [node for node in meshed if node in owners])
        matrices = self._rest_matrices()
        pieces: dict[int, list[Geometry]] = {node: [] for node in wired}
        for node, solid in own.items():
            pieces.setdefault(owners[node], []).append(solids.moved(solid, matrices[node]))
        resized = moving_nodes(self._motion, SCALE.start)
        plans = []
        for node in sorted(pieces):
            properties = wired.get(node) or self._found.get(node) or Properties()
            solid = self._solid(node, properties, pieces[node], matrices[node])
            if node in automatic:
                self._automate(node, properties, solid)
            properties.settings.setdefault("mass", 1.0)
            scales = properties.target == node and node in resized
            plans.append(
                BodyPlan(node, properties, solid, matrices[node], node in automatic, scales)
            )
            self._check(plans[-1])
        return plans

    def _owners(self, wired: dict[int, Properties]) -> dict[int, int]:
        """The wired node whose collider each node's mesh is part of."""
        owners = {}
        keyed = {node for keys in self._motion.clips for node in keys.node[keys.moves].tolist()}
        for node in np.argsort(self._document.depths, kind="stable").tolist():
            parent = int(self._document.parents[node])
            if node in wired:
                owners[node] = node
            elif parent in owners and node not in keyed:
                owners[node] = owners[parent]
        return owners

    def _is_solid(self, node: int, wired: bool) -> bool:
        data, properties = self._nodes[node], self._found.get(node)
        if "mesh" not in data or ("skin" in data and not wired):
            return False
        if wired:
            return True
        opted_out = properties is not None and properties.settings.get("collider") == "none"
        return not opted_out and node not in self._helpers

    def _rest_matrices(self) -> Array:
        motion, poses = self._motion, self._motion.rest_poses.copy()
        with np.errstate(all="ignore"):
            for level in levels(motion.depths)[1:]:
                poses[..., level] = compose(poses[..., level], poses[..., motion.parents[level]])
        return to_matrices(poses)

    def _solid(
        self, node: int, properties: Properties, pieces: list[Geometry], matrix: Array
    ) -> Geometry:
        if node in self._stand_ins:
            return solids.moved(self._stand_ins[node], matrix)
        if pieces:
            return solids.joined(pieces)
        if properties.settings.get("collider") in ("box", "sphere", "capsule"):
            return solids.moved(solids.box(1), matrix)  # as Blender draws an Empty of size 1
        self._warn(node, f"has no mesh, so its collider is a ball of radius {EMPTY_RADIUS} m")
        properties.settings["collider"] = "sphere"
        return solids.box(EMPTY_RADIUS, matrix[3, :3])

    def _automate(self, node: int, properties: Properties, solid: Geometry) -> None:
        properties.settings["mass"] = 0.0
        if node in self._moving:
            properties.target = node
            mass = DENSITY * np.ptp(solid.points, axis=0).prod()
            properties.settings["mass"] = float(np.clip(mass, *AUTOMATIC_MASS))

    def _from_blender_physics(self, node: int) -> Properties:
        """Blender's rigid body settings, as blend2bam writes them. Custom properties win."""
        properties = self._found.get(node) or Properties()
        given: dict[str, Any] = {}
        try:
            physics = self._nodes[node].child("extensions").child(_PHYSICS)
            mass = physics.data.get("mass", 1.0)
            if type(mass) not in (int, float) or not 0 <= mass <= NUMBERS["mass"].high:
                raise physics.wrong("mass", "a number of at least 0")
            given["mass"] = 0.0 if physics.flag("static") else float(mass)
            for shape in physics.children("collisionShapes")[:1]:
                given["collider"] = _BLENDER_SHAPES.get(shape.text("shapeType"), "hull")
                sized = given["collider"] not in ("auto", "hull") or "mesh" not in self._nodes[node]
                if sized and "collider" not in properties.settings:
                    half = np.abs(np.array(shape.numbers("boundingBox", 3), float)) / 2
                    self._stand_ins[node] = solids.box(half)
        except FollowRigError as error:
            raise FollowRigError(f"{self._document.path.name}: {error}") from None
        properties.settings = given | properties.settings
        if self._physical and not self._found.get(node) and node in self._moving:
            properties.target = node
            properties.settings["mass"] = float(mass) or 1.0
        return properties

    def _check(self, plan: BodyPlan) -> None:
        node, properties = plan.node, plan.properties
        collider, mass = properties.settings.get("collider"), properties.settings["mass"]
        fault = ""
        if not np.abs(plan.solid.points).max() < FARTHEST:
            fault = f"reaches farther than {FARTHEST:g} m from the origin"
        elif "skin" in self._nodes[node]:
            fault = "is a skinned mesh, which cannot be one rigid body: use a Ragdoll"
        elif plan.static and properties.target is not None:
            fault = "has mass = 0, which is static, and a follow_target: give it a mass above 0"
        elif collider == "mesh" and not plan.static:
            fault = f"has collider = 'mesh', which is static only, and mass = {mass:g}: use 'hull'"
        elif collider == "none":
            fault = f"has collider = 'none', but a body (mass = {mass:g}) needs a collider"
        if fault:
            raise FollowRigError(f"{label(self._document, node)} {fault}")
        if properties.target is None and not plan.automatic:
            if plan.static and node in self._moving:
                self._warn(
                    node, "is animated, but mass = 0 holds it still: set follow_target = self"
                )
            self._warn_if_idle(node, properties)

    def _warn_if_idle(self, node: int, properties: Properties) -> None:
        idle = [k for k in properties.settings if k.startswith(PREFIX) and "_lock_" not in k]
        if idle:
            self._warn(node, f"has {idle[0]}, which does nothing without follow_target")
