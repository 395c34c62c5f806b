"""Plans the bodies of KHR and OMI physics. Custom properties win wherever both speak."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from followrig.base.axes import GLTF
from followrig.base.spatial import quaternion_axes
from followrig.bullet.body_edits import MIN_MASS
from followrig.bullet.coordinates import game_axes
from followrig.formats.physics import BodyMotion, Coefficient, Filter, Material, Physics
from followrig.rig.plan.body_plan import AUTOMATIC_MASS, DENSITY, BodyPlan, automatic_mass, ball
from followrig.rig.plan.file_shapes import FileShapes
from followrig.rig.plan.pieces import MassSpread, Piece
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.schema import AXES
from followrig.rig.plan.survey import FileSurvey

IMMOVABLE = 1e6
"""Kilograms, for a kinematic body that drifts. Its locks hold it, and this tells the solver so."""

MOST_PARTS = 16


class FileBodies:
    def __init__(self, survey: FileSurvey, physics: Physics, found: dict[int, Properties]) -> None:
        self._survey, self._physics, self._found = survey, physics, found
        self.shapes = FileShapes(survey)
        self.colliders: dict[int, list[int]] = {}
        """For each body that the file has a say in, the nodes whose colliders are its own."""
        self._automatic: set[int] = set()
        masses = [motion.mass for motion in physics.motions.values()]
        masses += [properties.settings.get("mass") for properties in found.values()]
        self._heaviest = max(filter(None, masses), default=0.0)

    def claim(self, wired: dict[int, Properties]) -> None:
        """Add the file's bodies to those that properties ask for."""
        survey, physics, owners = self._survey, self._physics, dict[int, int]()
        anchors = {end for joint in physics.joints.values() for end in joint.ends}
        for node in survey.top_down if physics else ():
            owner = owners.get(survey.parents[node])
            if owner is not None and node in survey.keyed and not self._is_free(owner, wired):
                owner = None  # It moves by itself, and its owner by keys alone.
            solid = node in physics.colliders and self._setting(node, "collider") != "none"
            # A joint's frame that is keyed needs a body to carry it.
            needed = solid or (node in anchors and node in survey.moved)
            if node in wired or node in physics.motions or (needed and owner is None):
                owner = node
            if owner is None:
                continue
            owners[node] = owner
            if owner == node and (node in physics.motions or node not in wired):
                self._add(node, wired)
            if solid:
                self.colliders.setdefault(owner, []).append(node)
                if node != owner and node in survey.keyed:
                    survey.warn(node, "is keyed, but its collider stays fixed to its body")

    def pieces(self, node: int, properties: Properties) -> list[Piece]:
        static = self._is_static(node, properties)
        pieces = []
        for part in self.colliders.get(node, ()):
            collider = self._physics.colliders[part]
            material = collider.material
            if abs(material.static_friction - material.friction.value) > 1e-6:
                self._survey.warn(part, "has two frictions, and only the dynamic one is used")
            keys = ("friction", "restitution")
            given = {key: properties.settings.get(key, self._setting(part, key)) for key in keys}
            ours: Any = {k: Coefficient(v, "multiply") for k, v in given.items() if v is not None}
            material = replace(material, **ours)
            if piece := self.shapes.piece(
                part, replace(collider, material=material), static=static
            ):
                kind = self._setting(part, "collider")
                pieces.append(replace(piece, kind=kind, exact=False) if kind else piece)
        return pieces

    def plans(self, node: int, properties: Properties, pieces: list[Piece]) -> list[BodyPlan]:
        """The body, and then any parts that are welded to it."""
        motion, matrix = self._motion(node), self._survey.matrices[node]
        plan = BodyPlan(node, properties, pieces or [ball(node, matrix)], pieces, matrix)
        plan.automatic, plan.gravity_factor = node in self._automatic, motion.gravity_factor
        ours = "mass" in properties.settings
        plan.kinematic = motion.kind == "kinematic" and not ours and properties.target is None
        if self._is_static(node, properties):
            properties.settings["mass"] = 0.0
            return self._split(plan)
        if not ours:
            properties.settings["mass"] = self._mass(plan, motion)
        plan.spread = self._spread(plan, motion)
        if any(motion.velocity) or any(motion.spin):
            convert = GLTF.to(game_axes())
            launch = np.array([convert.vector(motion.velocity), convert.spin(motion.spin)])
            axes = matrix[:3, :3] / (np.linalg.norm(matrix[:3, :3], axis=1, keepdims=True) + 1e-30)
            plan.launch = launch @ axes if motion.local else launch
        locks = ["position"] * (motion.mass == math.inf and not ours and properties.target is None)
        for kind in ("position", "rotation") if plan.kinematic else locks:
            for axis in AXES:
                properties.settings.setdefault(f"follow_lock_{kind}{axis}", 1.0)
        return self._split(plan)

    def _add(self, node: int, wired: dict[int, Properties]) -> None:
        """Keys win over physics, so a body that they move becomes their follower."""
        properties = wired.setdefault(node, self._found.get(node) or Properties())
        self.colliders[node] = []
        dynamic = self._motion(node).kind == "dynamic"
        keyed = node in (self._survey.keyed if dynamic else self._survey.animated)
        if keyed and properties.target is None and properties.settings.get("mass") != 0:
            properties.target = node
            self._automatic.add(node)

    def _motion(self, node: int) -> BodyMotion:
        return self._physics.motions.get(node) or BodyMotion()

    def _setting(self, node: int, key: str) -> Any:
        return self._found[node].settings.get(key) if node in self._found else None

    def _is_static(self, node: int, properties: Properties) -> bool:
        if "mass" in properties.settings:
            return not properties.settings["mass"] and "mass" not in properties.keyed
        motion = self._motion(node)
        drifts = motion.kind == "kinematic" and any((*motion.velocity, *motion.spin))
        return properties.target is None and motion.kind != "dynamic" and not drifts

    def _is_free(self, node: int, wired: dict[int, Properties]) -> bool:
        return wired[node].target != node and not self._is_static(node, wired[node])

    def _mass(self, plan: BodyPlan, motion: BodyMotion) -> float:
        if plan.kinematic or motion.mass == math.inf:
            return IMMOVABLE
        if plan.automatic and motion.kind != "dynamic":
            # It was meant to be unstoppable, but too great a mass would crush what it pushes.
            most = AUTOMATIC_MASS[1]
            return (
                max(automatic_mass(plan.solid), min(self._heaviest, most))
                if plan.colliders
                else most
            )
        if motion.kind == "static":
            return 1.0  # as for any other follower
        return motion.mass or float(
            np.clip(DENSITY * sum(piece.volume for piece in plan.pieces), MIN_MASS, IMMOVABLE)
        )

    def _spread(self, plan: BodyPlan, motion: BodyMotion) -> MassSpread:
        convert, centre = GLTF.to(game_axes()), None
        if motion.centre is not None:
            centre = (np.append(convert.vector(motion.centre), 1) @ plan.matrix)[:3]
        if plan.kinematic:
            return MassSpread(centre, np.ones(3))  # Equal moments keep a spin as it is.
        if motion.moments is None:
            return MassSpread(centre)
        mass = motion.mass if motion.mass and motion.mass < math.inf else None
        order = np.abs(convert.matrix).argmax(0)
        moments = np.array(motion.moments)[order] / (mass or plan.properties.settings["mass"] or 1)
        turn = convert.quaternion(np.roll(motion.principal_axes, 1))
        axes = quaternion_axes(turn[:, None])[..., 0]
        if plan.properties.target is None and abs(axes).max(1).min() < 0.9999:
            return MassSpread(centre, moments, axes)
        # A follower's body has to stand as its node does.
        if abs(axes).max(1).min() < 0.99:
            self._survey.warn(plan.node, "is a follower, so its inertia lies along its own axes")
        shares = axes.round(6) ** 2
        # Infinite and unknown moments must not spread to the axes that have no share in them.
        return MassSpread(centre, (np.where(shares > 0, moments[:, None], 0) * shares).sum(0))

    def _split(self, plan: BodyPlan) -> list[BodyPlan]:
        """A Bullet body has one filter and one material, so unlike colliders get bodies of their
        own. Each has an equal share of the whole's mass, at the whole's centre."""
        groups: dict[tuple[Filter, Material | None], list[Piece]] = {}
        for piece in plan.colliders:
            groups.setdefault((piece.filter, piece.material), []).append(piece)
        if len(groups) < 2:
            return [plan]
        properties = plan.properties
        whole = properties.target is not None or properties.keyed or plan.kinematic
        if whole or plan.spread.axes is not None or len(groups) > MOST_PARTS:
            self._survey.warn(plan.node, "has unlike materials or filters, and takes the first's")
            return [plan]
        properties.settings["mass"] /= len(groups)
        settings = properties.group("body")
        plan.colliders, *others = groups.values()
        parts = [
            replace(
                plan,
                node=group[0].node,
                properties=Properties(settings=settings),
                colliders=group,
                matrix=self._survey.matrices[group[0].node],
                welded_to=plan.node,
            )
            for group in others
        ]
        return [plan, *parts]
