"""Decides which nodes of a file become bodies and triggers. All that can be wrong is found before
the world is touched."""

from collections.abc import Collection
from typing import Any

import numpy as np

from followrig.base.axes import BLENDER
from followrig.bullet.coordinates import game_axes
from followrig.bullet.geometry import Geometry, joined, moved
from followrig.formats.fields import Fields, errors_in
from followrig.formats.physics import Physics
from followrig.meshes import solids
from followrig.rig.plan.body_plan import (
    EMPTY_RADIUS,
    BodyPlan,
    TriggerPlan,
    automatic_mass,
    ball,
)
from followrig.rig.plan.file_bodies import FileBodies
from followrig.rig.plan.pieces import FARTHEST, Piece, cut
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.schema import KEYS, NUMBERS, SURFACE_VELOCITY
from followrig.rig.plan.survey import FileSurvey

_BLEND2BAM = "BLENDER_physics"
_BLENDER_SHAPES = {"BOX": "box", "SPHERE": "sphere", "CAPSULE": "capsule", "MESH": "auto"}
_NEEDS = {"follower": "follow_target", "tether": "follow_tether", "joint": "a joint"}


class Planner:
    def __init__(
        self,
        survey: FileSurvey,
        physics: Physics,
        found: dict[int, Properties],
        physical: bool,
        taken: Collection[int],
    ) -> None:
        """`taken` are the nodes that ragdolls and spring bones move."""
        self._survey, self._physics, self._found, self._physical = survey, physics, found, physical
        self._nodes = Fields(survey.document.json).children("nodes")
        self._file = FileBodies(survey, physics, found)
        self._stand_ins: dict[int, Geometry] = {}
        """For a node whose collider is not fitted to meshes: a box, in its own frame."""
        self._wired = {node: p for node, p in found.items() if p.wired}
        self._asked = set(self._wired)
        if self._wired or physical:
            for node in sorted(survey.top_down):
                if _BLEND2BAM in self._nodes[node].child("extensions"):
                    self._wired[node] = self._from_blend2bam(node)
        self._file.claim(self._wired)
        self._triggers = [n for n, p in found.items() if p.flag("follow_trigger")]
        self._meshes = self._gather_meshes(taken)

    def bodies(self) -> list[BodyPlan]:
        """In the order of the file's nodes."""
        plans, survey = [], self._survey
        for node in sorted({*self._wired, *(self._meshes.keys() - self._triggers)}):
            properties = self._wired.get(node) or self._found.get(node) or Properties()
            if self._fits_meshes(node):
                pieces = self._fitted(node, properties)
            else:
                pieces = self._file.pieces(node, properties)
            if node in self._file.colliders:
                plans += self._file.plans(node, properties, pieces)
                continue
            plans.append(BodyPlan(node, properties, pieces, pieces, survey.matrices[node]))
            if node not in self._wired:
                self._automate(plans[-1])
            properties.settings.setdefault("mass", 1.0)
        for plan in plans:
            plan.resized = plan.node in survey.resized
            self._check(plan)
        self._warn_of_idle_properties({plan.node: plan for plan in plans})
        return plans

    def triggers(self) -> dict[int, TriggerPlan]:
        plans = {}
        for node, volumes in self._physics.triggers.items():
            shapes, given = self._file.shapes, self._physics.volumes
            pieces = [p for part in volumes if (p := shapes.piece(part, given[part], static=False))]
            if pieces and self._found.get(node, Properties()).settings.get("follow_trigger", 1):
                plans[node] = TriggerPlan(pieces, [])
        for node in self._triggers:
            properties, marks = self._found[node], [*self._meshes.get(node, ())]
            if properties.settings.get("collider") in ("mesh", "none"):
                raise self._survey.error(node, "is a trigger, so its collider needs an inside")
            if node not in plans or "collider" in properties.settings:
                pieces = self._fitted(node, properties, empty="box")
                plans[node] = TriggerPlan(pieces, [] if node in self._wired else marks)
        for node, plan in plans.items():
            self._check_reach(node, plan.pieces)
        return plans

    def _fits_meshes(self, node: int) -> bool:
        """Whether a body's shape comes from its meshes, and not from the file's colliders."""
        given = self._found.get(node) or Properties()
        if node not in self._file.colliders or given.settings.get("collider", "none") != "none":
            return True
        return node in self._asked and not self._file.colliders[node]

    def _gather_meshes(self, taken: Collection[int]) -> dict[int, dict[int, Geometry]]:
        """By body or trigger, the meshes that it is fitted to, in the rig's space."""
        survey, tops = self._survey, {*self._wired, *self._triggers}
        owners = survey.owners(tops, survey.changing)
        # The meshes of targets, dials and KHR triggers are only there to be seen.
        unseen = {p.target for node, p in self._found.items() if p.target != node}
        unseen |= {d for node, p in self._found.items() for d in p.dials.values() if d != node}
        unseen |= {n for n, p in self._found.items() if p.settings.get("collider") == "none"}
        unseen |= survey.owners(self._physics.volumes).keys()
        used = {}
        for node in sorted(survey.top_down):
            data = self._nodes[node]
            if "mesh" in data and (node in tops or not ("skin" in data or node in unseen)):
                owner = owners.get(node, node if self._physical and node not in taken else None)
                if owner is not None and self._fits_meshes(owner):
                    used[node] = owner
        meshes: dict[int, dict[int, Geometry]] = {}
        for node, solid in solids.read_solids(survey.document, [*used]).items():
            if "skin" in self._nodes[node] and node in self._triggers:
                placed = solids.read_skinned_solid(survey.document, node, survey.matrices)
            else:
                placed = moved(solid, survey.matrices[node])
            meshes.setdefault(used[node], {})[node] = placed
        return meshes

    def _fitted(self, node: int, properties: Properties, empty: str = "auto") -> list[Piece]:
        matrices, meshes = self._survey.matrices, self._meshes.get(node)
        kind = properties.settings.get("collider", "auto" if meshes else empty)
        if node in self._stand_ins:
            solid = moved(self._stand_ins[node], matrices[node])
        elif meshes and kind == "compound":
            return [Piece(part, kind, solid, matrices[part]) for part, solid in meshes.items()]
        elif meshes:
            solid = joined(meshes.values())
        elif kind in ("box", "sphere", "capsule"):
            solid = moved(solids.box(1), matrices[node])  # as Blender draws an Empty
        else:
            self._survey.warn(
                node, f"has no mesh, so its collider is a ball of radius {EMPTY_RADIUS} m"
            )
            properties.settings["collider"] = "sphere"
            return [ball(node, matrices[node])]
        cuts = cut(self._survey, node, solid) if kind == "concave" else []
        return [Piece(node, kind, solid, matrices[node], cuts=cuts)]

    def _automate(self, plan: BodyPlan) -> None:
        plan.automatic, plan.properties.settings["mass"] = True, 0.0
        if plan.node in self._survey.animated:
            plan.properties.target = plan.node
            plan.properties.settings["mass"] = automatic_mass(plan.solid)

    def _from_blend2bam(self, node: int) -> Properties:
        """Blender's rigid body settings, as blend2bam writes them. Custom properties win."""
        properties = self._found.get(node) or Properties()
        given: dict[str, Any] = {}
        with errors_in(self._survey.document.path.name):
            physics = self._nodes[node].child("extensions").child(_BLEND2BAM)
            mass = physics.data.get("mass", 1.0)
            if type(mass) not in (int, float) or not 0 <= mass <= NUMBERS["mass"].high:
                raise physics.wrong("mass", "a number of at least 0")
            given["mass"] = 0.0 if physics.flag("static") else float(mass)
            for shape in physics.children("collisionShapes")[:1]:
                given["collider"] = _BLENDER_SHAPES.get(shape.text("shapeType"), "hull")
                sized = given["collider"] not in ("auto", "hull") or "mesh" not in self._nodes[node]
                if sized and "collider" not in properties.settings:
                    size = BLENDER.to(game_axes()).size(shape.numbers("boundingBox", 3))
                    self._stand_ins[node] = solids.box(np.abs(size) / 2)
        properties.settings = given | properties.settings
        if self._physical and not self._found.get(node) and node in self._survey.animated:
            properties.target = node
            properties.settings["mass"] = float(mass) or 1.0
        return properties

    def _check_reach(self, node: int, pieces: list[Piece]) -> None:
        if not all(np.abs(piece.solid.points).max() < FARTHEST for piece in pieces):
            raise self._survey.error(node, f"reaches farther than {FARTHEST:g} m from the origin")

    def _check(self, plan: BodyPlan) -> None:
        node, properties = plan.node, plan.properties
        collider, mass = properties.settings.get("collider"), properties.settings["mass"]
        self._check_reach(node, plan.pieces)
        fault = ""
        if "skin" in self._nodes[node] and self._fits_meshes(node):
            fault = "is a skinned mesh, which cannot be one rigid body: use a Ragdoll"
        elif plan.static and properties.target is not None:
            fault = "has mass = 0, which is static, and a follow_target: give it a mass above 0"
        elif not plan.static and any(piece.kind == "mesh" for piece in plan.pieces):
            fault = f"has collider = 'mesh', which is static only, and mass = {mass:g}: use 'hull'"
        elif collider == "none" and node not in self._file.colliders:
            fault = f"has collider = 'none', but a body (mass = {mass:g}) needs a collider"
        if fault:
            raise self._survey.error(node, fault)
        if plan.static and node in self._survey.moved and not plan.automatic:
            self._survey.warn(
                node, "is animated, but mass = 0 holds it still: set follow_target = self"
            )

    def _warn_of_idle_properties(self, bodies: dict[int, BodyPlan]) -> None:
        for node, properties in self._found.items():
            settings, body = properties.settings, bodies.get(node)
            lacking = {
                "follower": properties.target is None and not (body and body.automatic),
                "tether": "follow_tether" not in settings,
                "joint": node not in self._physics.joints,
            }
            for key in settings:
                if lacking.pop(group := KEYS[key].group, False):
                    self._survey.warn(
                        node, f"has {key}, which does nothing without {_NEEDS[group]}"
                    )
            conveys = any(key.startswith(SURFACE_VELOCITY) for key in settings)
            if conveys and not (body and body.static):
                self._survey.warn(
                    node, f"has {SURFACE_VELOCITY}, which does nothing without mass = 0"
                )
            shaped = body or node in self._triggers or node in self._physics.colliders
            if self._wired and not shaped and settings.get("collider", "none") != "none":
                self._survey.warn(node, "has a collider but no body: add mass = 0 for a static one")
