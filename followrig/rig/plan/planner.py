"""Turns the descriptions of a file's bodies and triggers into plans that can be built.

Everything that can be wrong with them is found here, before the world is touched.
"""

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from followrig.base.errors import FollowRigError
from followrig.bullet.contacts import near_pairs
from followrig.bullet.shapes.geometry import Geometry, joined, moved
from followrig.formats.fields import JsonObject
from followrig.formats.physics import BodyMotion, Coefficient, Physics
from followrig.meshes import solids
from followrig.rig.plan import dialects, motions
from followrig.rig.plan.body_plan import MAX_PAIRS, BodyPlan, TriggerPlan, split_by_surface
from followrig.rig.plan.dialects import IMMOVABLE, BodyDescription, FittedTo, MassEstimate
from followrig.rig.plan.file_shapes import FileShapes
from followrig.rig.plan.pieces import FARTHEST, Piece, convex_cuts
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.schema import AXES, KEYS, START_SPIN, START_VELOCITY, SURFACE_VELOCITY
from followrig.rig.plan.survey import FileSurvey

EMPTY_RADIUS = 0.1
"""Metres. A node with no mesh and no collider named gets a ball this big."""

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
        self._survey, self._physics, self._found = survey, physics, found
        self._nodes = JsonObject(survey.document.json).children("nodes")
        self._shapes = FileShapes(survey)
        self._triggers = [node for node, own in found.items() if own.flag("follow_trigger")]
        ours, blender = dialects.from_properties(found), {}
        if physical or any(own.wired for own in found.values()):
            blender = dialects.from_blend2bam(survey, found, physical)
        theirs = dialects.from_physics(survey, physics, found, dialects.merged(ours, blender))
        described = dialects.merged(ours, theirs, blender)
        self._asked = {node: body for node, body in described.items() if body.kind}
        """The bodies that the file itself asks for."""
        self._meshes = self._gather_meshes(physical, taken)
        loose = self._meshes.keys() - self._asked.keys() - {*self._triggers}
        self._described = dialects.merged(described, dialects.from_loose_meshes(survey, loose))

    def bodies(self) -> list[BodyPlan]:
        """In the order of the file's nodes."""
        plans = []
        for node, body in self._described.items():
            if body.kind:
                plans += split_by_surface(self._survey, self._plan(node, body))
        self._check_crowding(plans)
        self._warn_of_idle_properties({plan.node: plan for plan in plans})
        return plans

    def triggers(self) -> dict[int, TriggerPlan]:
        plans = {}
        for node, parts in self._physics.triggers.items():
            volumes = (self._shapes.piece(n, self._physics.volumes[n], "dynamic") for n in parts)
            if (pieces := [*filter(None, volumes)]) and self._settings(node).get(
                "follow_trigger", 1
            ):
                plans[node] = TriggerPlan(pieces, [])
        for node in self._triggers:
            kind = self._settings(node).get("collider")
            if kind in ("mesh", "none"):
                raise self._survey.error(node, "is a trigger, so its collider needs an inside")
            if node not in plans or kind:
                pieces = self._fitted(node, FittedTo(kind), empty="box")
                markers = [] if node in self._asked else [*self._meshes.get(node, ())]
                plans[node] = TriggerPlan(pieces, markers)
        for node, plan in plans.items():
            self._check_reach(node, plan.pieces)
        return plans

    def _plan(self, node: int, body: BodyDescription) -> BodyPlan:
        survey, motion = self._survey, body.motion or BodyMotion()
        if isinstance(body.shape, tuple):
            pieces = self._file_pieces(node, body, body.shape)
        else:
            pieces = self._fitted(node, body.shape or FittedTo())
        settings = dict(self._settings(node))
        plan = BodyPlan(
            node,
            replace(self._found.get(node, Properties()), target=body.target, settings=settings),
            pieces or [self._ball(node)],
            pieces,
            survey.matrices[node],
            automatic=bool(body.automatic),
            resized=node in survey.resized,
            gravity_factor=motion.gravity_factor,
            kinematic=body.kind == "kinematic",
        )
        settings["mass"] = _mass(plan, body)
        if not body.static:
            plan.spread = motions.mass_spread(survey, plan, motion)
            plan.launch = motions.first_velocities(motion, plan.matrix, settings)
            # An infinite mass cannot be pushed along, and a kinematic body cannot be turned either.
            locks = ["position"] if body.mass == math.inf and body.target is None else []
            for lock in ("position", "rotation") if plan.kinematic else locks:
                for axis in AXES:
                    settings.setdefault(f"follow_lock_{lock}{axis}", 1.0)
        self._check(plan, fitted=not isinstance(body.shape, tuple))
        return plan

    def _settings(self, node: int) -> dict[str, Any]:
        return self._found[node].settings if node in self._found else {}

    def _gather_meshes(
        self, physical: bool, taken: Collection[int]
    ) -> dict[int, dict[int, Geometry]]:
        """By body or trigger, the meshes that it is fitted to, in the rig's space.

        With `physical`, a mesh that belongs to neither is listed under its own node.
        """
        survey, tops = self._survey, {*self._asked, *self._triggers}
        owners = survey.owners(tops, survey.changing)
        # The meshes of targets, dials and KHR triggers are only there to be seen.
        unseen = {p.target for node, p in self._found.items() if p.target != node}
        unseen |= {d for node, p in self._found.items() for d in p.dials.values() if d != node}
        unseen |= {n for n, p in self._found.items() if p.settings.get("collider") == "none"}
        unseen |= survey.owners(self._physics.volumes).keys()
        unfitted = {node for node, body in self._asked.items() if isinstance(body.shape, tuple)}
        used = {}
        for node in sorted(survey.top_down):
            data = self._nodes[node]
            if "mesh" in data and (node in tops or not ("skin" in data or node in unseen)):
                owner = owners.get(node, node if physical and node not in taken else None)
                if owner is not None and owner not in unfitted:
                    used[node] = owner
        meshes: dict[int, dict[int, Geometry]] = {}
        for node, solid in solids.read_solids(survey.document, [*used]).items():
            if "skin" in self._nodes[node] and node in self._triggers:
                placed = solids.read_skinned_solid(survey.document, node, survey.matrices)
            else:
                placed = moved(solid, survey.matrices[node])
            meshes.setdefault(used[node], {})[node] = placed
        return meshes

    def _fitted(self, node: int, shape: FittedTo, empty: str = "auto") -> list[Piece]:
        """`empty` is the kind of collider for a node with no meshes, if none is named."""
        matrices, meshes = self._survey.matrices, self._meshes.get(node)
        kind = shape.kind or ("auto" if meshes else empty)
        if shape.box:
            solid = moved(shape.box, matrices[node])
        elif meshes and kind == "compound":
            return [Piece(part, kind, solid, matrices[part]) for part, solid in meshes.items()]
        elif meshes:
            solid = joined(meshes.values())
        elif kind in ("box", "sphere", "capsule"):
            solid = moved(solids.box(1), matrices[node])  # Blender draws an Empty this large.
        else:
            self._survey.warn(
                node, f"has no mesh, so its collider is a ball of radius {EMPTY_RADIUS} m"
            )
            return [self._ball(node)]
        cuts = convex_cuts(self._survey, node, solid) if kind == "concave" else []
        return [Piece(node, kind, solid, matrices[node], cuts=cuts)]

    def _file_pieces(self, node: int, body: BodyDescription, parts: tuple[int, ...]) -> list[Piece]:
        """The KHR or OMI colliders of these nodes, with what our properties change in them."""
        pieces = []
        for part in parts:
            collider, settings = self._physics.colliders[part], self._settings(part)
            material = collider.material
            if abs(material.static_friction - material.friction.value) > 1e-6:
                self._survey.warn(part, "has two frictions, and only the dynamic one is used")
            ours: dict[str, Any] = {
                key: Coefficient(value, "multiply")
                for key, value in (settings | self._settings(node)).items()
                if key in ("friction", "restitution")
            }
            collider = replace(collider, material=replace(material, **ours))
            mobility = "static" if body.static else body.kind
            pieces.append(self._shapes.piece(part, collider, mobility, settings.get("collider")))
        return [*filter(None, pieces)]

    def _ball(self, node: int) -> Piece:
        """For a node that has nothing to fit a shape to."""
        matrix = self._survey.matrices[node]
        return Piece(node, "sphere", solids.box(EMPTY_RADIUS, matrix[3, :3]), matrix)

    def _check_reach(self, node: int, pieces: list[Piece]) -> None:
        if not all(np.abs(piece.solid.points).max() < FARTHEST for piece in pieces):
            raise self._survey.error(node, f"reaches farther than {FARTHEST:g} m from the origin")

    def _check(self, plan: BodyPlan, fitted: bool) -> None:
        node, properties = plan.node, plan.properties
        collider, mass = properties.settings.get("collider"), properties.settings["mass"]
        self._check_reach(node, plan.pieces)
        fault, pushable = "", not (plan.static or plan.kinematic)
        if "skin" in self._nodes[node] and fitted:
            fault = "is a skinned mesh, which cannot be one rigid body: use a Ragdoll"
        elif plan.static and properties.target is not None:
            fault = "has mass = 0, which is static, and a follow_target: give it a mass above 0"
        elif pushable and any(piece.kind == "mesh" for piece in plan.pieces):
            fault = f"has collider = 'mesh', which is static only, and mass = {mass:g}: use 'hull'"
        elif collider == "none" and node in self._meshes:
            fault = f"has collider = 'none', but a body (mass = {mass:g}) needs a collider"
        if fault:
            raise self._survey.error(node, fault)
        if plan.static and node in self._survey.moved and not plan.automatic:
            self._survey.warn(
                node, "is animated, but mass = 0 holds it still: set follow_target = self"
            )

    def _check_crowding(self, plans: list[BodyPlan]) -> None:
        corners = [(plan.solid.points.min(0), plan.solid.points.max(0)) for plan in plans]
        low, high = np.reshape(corners, (-1, 2, 3)).swapaxes(0, 1)
        nearby = near_pairs(low, high, np.array([not plan.static for plan in plans], bool))
        if any(count > MAX_PAIRS for count in accumulate(len(others) for _, others in nearby)):
            raise FollowRigError(
                f"{self._survey.document.path.name}: more than {MAX_PAIRS:,} pairs of bodies start"
                " on top of each other, which is the limit"
            )

    def _warn_of_idle_properties(self, bodies: dict[int, BodyPlan]) -> None:
        for node, properties in self._found.items():
            settings, body = properties.settings, bodies.get(node)
            lacking = {
                "follower": not (body and (body.automatic or body.properties.target is not None)),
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
            starts = [key for key in settings if key.startswith((START_VELOCITY, START_SPIN))]
            if starts and (body is None or body.static):
                self._survey.warn(node, f"has {starts[0][:-2]}, which does nothing without a mass")
            shaped = body or node in self._triggers or node in self._physics.colliders
            if self._asked and not shaped and settings.get("collider", "none") != "none":
                self._survey.warn(node, "has a collider but no body: add mass = 0 for a static one")


def _mass(plan: BodyPlan, body: BodyDescription) -> float:
    if body.static:
        return 0.0
    if plan.kinematic or body.mass == math.inf:
        return IMMOVABLE
    if isinstance(body.mass, MassEstimate):
        return body.mass.of(plan)
    return 1.0 if body.mass is None else body.mass
