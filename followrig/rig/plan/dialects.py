"""What each of a file's dialects says about its bodies, and which one wins.

A body can be asked for by custom properties, by KHR or OMI physics, by blend2bam's extension, or by
`load_rig(physical=True)`. Each dialect gives a `BodyDescription` for a node, and leaves out what it
does not know. Each field is then taken from the first dialect, in that order, that gives it.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from followrig.base.axes import BLENDER
from followrig.bullet.body_edits import MIN_MASS
from followrig.bullet.coordinates import game_axes
from followrig.bullet.shapes.geometry import Geometry, joined
from followrig.formats.fields import JsonObject, errors_in
from followrig.formats.physics import BodyMotion, Physics
from followrig.meshes import solids
from followrig.rig.plan.body_plan import BodyPlan
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.schema import NUMBERS
from followrig.rig.plan.survey import FileSurvey

DENSITY = 250.0
"""kg/m^3, for a body that has no mass given."""

IMMOVABLE = 1e6
"""Kilograms, for a body that nothing may push. Locks hold it, and this tells the solver so."""

MAX_AUTOMATIC_MASS = 10_000.0
"""Kilograms, for a follower that nobody gave a mass. A heavier one would crush what it pushes."""

_BLEND2BAM = "BLENDER_physics"
_BLENDER_SHAPES = {"BOX": "box", "SPHERE": "sphere", "CAPSULE": "capsule", "MESH": "auto"}


@dataclass(frozen=True)
class MassEstimate:
    """A mass that comes from a body's size, at `DENSITY`."""

    measure: Literal["volume", "bounding box"]
    low: float
    high: float

    def of(self, plan: BodyPlan) -> float:
        if self.measure == "volume":
            volume = sum(piece.volume for piece in plan.pieces)
        elif plan.colliders:
            volume = np.ptp(joined(one.solid for one in plan.colliders).points, axis=0).prod()
        else:
            return self.high  # It only carries the keyed end of a joint, which must not yield.
        return float(np.clip(DENSITY * volume, self.low, self.high))


@dataclass(frozen=True)
class FittedTo:
    """A collider that is fitted to the meshes at and under a node."""

    kind: str | None = None
    """A choice of the `collider` property."""
    box: Geometry | None = None
    """If given, it is fitted to this in place of the meshes. It is in the node's frame."""


@dataclass(frozen=True)
class BodyDescription:
    """A field is None where a dialect has nothing to say. A node is a body if it gets a `kind`."""

    kind: Literal["static", "kinematic", "dynamic"] | None = None
    mass: float | MassEstimate | None = None
    shape: FittedTo | tuple[int, ...] | None = None
    """A tuple has the nodes whose KHR or OMI colliders are this body's."""
    target: int | None = None
    """The node that it follows."""
    automatic: bool | None = None
    """See `BodyPlan.automatic`."""
    motion: BodyMotion | None = None
    """For its centre of mass, inertia, first velocity and gravity."""

    @property
    def static(self) -> bool:
        """A kinematic body is static to Bullet, unless the file gives it a velocity."""
        drifts = self.motion is not None and any((*self.motion.velocity, *self.motion.spin))
        return self.kind == "static" or (self.kind == "kinematic" and not drifts)


Descriptions = dict[int, BodyDescription]


def merged(*dialects: Descriptions) -> Descriptions:
    """The rule of precedence: each field comes from the first dialect that gives it."""
    nodes = sorted({node for dialect in dialects for node in dialect})
    return {node: _merged_at(node, dialects) for node in nodes}


def _merged_at(node: int, dialects: Iterable[Descriptions]) -> BodyDescription:
    given = [dialect[node] for dialect in dialects if node in dialect]
    pairs = ((f.name, getattr(one, f.name)) for one in given[::-1] for f in fields(one))
    return BodyDescription(**{name: value for name, value in pairs if value is not None})


def from_properties(found: Mapping[int, Properties]) -> Descriptions:
    described = {}
    for node, own in found.items():
        mass, collider = own.settings.get("mass"), own.settings.get("collider", "none")
        static = mass == 0 and "mass" not in own.keyed
        described[node] = BodyDescription(
            kind=("static" if static else "dynamic") if own.wired else None,
            mass=mass,
            shape=None if collider == "none" else FittedTo(collider),
            target=own.target,
        )
    return described


def from_physics(
    survey: FileSurvey, physics: Physics, found: Mapping[int, Properties], others: Descriptions
) -> Descriptions:
    """KHR and OMI. A collider belongs to the body above it, which may be one of the `others`."""
    masses = [motion.mass for motion in physics.motions.values()]
    masses += [own.settings.get("mass") for own in found.values()]
    heaviest = max(filter(None, masses), default=0.0)
    joint_ends = {end for joint in physics.joints.values() for end in joint.ends}
    bodies: Descriptions = {}
    owners: dict[int, int] = {}
    colliders: dict[int, list[int]] = {}
    for node in survey.top_down if physics else ():
        owner, other = owners.get(survey.parents[node]), others.get(node, BodyDescription())
        if owner is not None and node in survey.keyed:
            above = _merged_at(owner, (others, bodies))
            if above.static or above.target == owner:
                owner = None  # Physics does not move the body above, so this node's keys hold.
        collides = node in physics.colliders and not (
            node in found and found[node].settings.get("collider") == "none"
        )
        # A keyed end of a joint needs a body to carry it.
        needs_body = collides or (node in joint_ends and node in survey.moved)
        if node in physics.motions or (needs_body and owner is None and not other.kind):
            motion = physics.motions.get(node) or BodyMotion()
            bodies[node] = _from_motion(survey, node, motion, other, heaviest)
        if node in bodies or other.kind:
            owner = node
        if owner is not None:
            owners[node] = owner
            if collides:
                colliders.setdefault(owner, []).append(node)
                if node != owner and node in survey.keyed:
                    survey.warn(node, "is keyed, but its collider stays fixed to its body")
    # A body with no colliders collides with nothing, unless another dialect asks for it too.
    bare = [node for node in bodies if node not in others or not others[node].kind]
    shapes = {n: BodyDescription(shape=tuple(colliders.get(n, ()))) for n in (*colliders, *bare)}
    return merged(bodies, shapes)


def _from_motion(
    survey: FileSurvey, node: int, motion: BodyMotion, other: BodyDescription, heaviest: float
) -> BodyDescription:
    """Keys win over physics, so a body that they move becomes their follower."""
    mass: float | MassEstimate | None = None
    if motion.kind != "static":
        mass = motion.mass or MassEstimate("volume", MIN_MASS, IMMOVABLE)
    keyed = node in (survey.keyed if motion.kind == "dynamic" else survey.animated)
    if not keyed or other.target is not None or other.kind == "static":
        return BodyDescription(motion.kind, mass, motion=motion)
    if motion.kind != "dynamic" and mass != math.inf:
        # It was meant to be unstoppable, so it is made at least as heavy as what it may push.
        low = min(max(heaviest, 1.0), MAX_AUTOMATIC_MASS)
        mass = MassEstimate("bounding box", low, MAX_AUTOMATIC_MASS)
    return BodyDescription("dynamic", mass, target=node, automatic=True, motion=motion)


def from_blend2bam(
    survey: FileSurvey, found: Mapping[int, Properties], physical: bool
) -> Descriptions:
    """Blender's rigid body settings. With `physical`, an animated body follows its own keys."""
    described, nodes = {}, JsonObject(survey.document.json).children("nodes")
    for node in sorted(survey.top_down):
        if _BLEND2BAM not in (extensions := nodes[node].child("extensions")):
            continue
        with errors_in(survey.document.path.name):
            data = extensions.child(_BLEND2BAM)
            mass, shape = data.data.get("mass", 1.0), None
            if type(mass) not in (int, float) or not 0 <= mass <= NUMBERS["mass"].high:
                raise data.wrong("mass", "a number of at least 0")
            for first in data.children("collisionShapes")[:1]:
                shape = FittedTo(_BLENDER_SHAPES.get(first.text("shapeType"), "hull"))
                if shape.kind not in ("auto", "hull") or "mesh" not in nodes[node]:
                    size = BLENDER.to(game_axes()).size(first.numbers("boundingBox", 3))
                    shape = replace(shape, box=solids.box(np.abs(size) / 2))
            follows = physical and node not in found and node in survey.animated
            static = (data.flag("static") or not mass) and not follows
        described[node] = BodyDescription(
            "static" if static else "dynamic", float(mass) or None, shape, node if follows else None
        )
    return described


def from_loose_meshes(survey: FileSurvey, nodes: Iterable[int]) -> Descriptions:
    """For `physical`: an animated mesh follows its own keys, and a still one is static."""
    mass = MassEstimate("bounding box", 1.0, MAX_AUTOMATIC_MASS)
    return {
        node: BodyDescription("dynamic", mass, target=node, automatic=True)
        if node in survey.animated
        else BodyDescription("static", automatic=True)
        for node in nodes
    }
