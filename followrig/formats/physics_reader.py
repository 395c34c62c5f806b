"""Reads KHR_physics_rigid_bodies with KHR_implicit_shapes, and OMI_physics_body, _shape and _joint.

The two families share most of their words. A node that has both is read as KHR.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from followrig.base.errors import FollowRigError
from followrig.formats.document import Document
from followrig.formats.fields import JsonObject, errors_in
from followrig.formats.physics import (
    COMBINE_RULES,
    BodyMotion,
    Coefficient,
    Collider,
    FileJoint,
    Filter,
    Material,
    Physics,
    Shape,
)
from followrig.formats.physics_joints import JointSettings, early_omi_joint, khr_joint, omi_joint
from followrig.formats.physics_numbers import number, positive, vector

T = TypeVar("T")

KHR, KHR_SHAPES = "KHR_physics_rigid_bodies", "KHR_implicit_shapes"
OMI, OMI_SHAPES, OMI_JOINT = "OMI_physics_body", "OMI_physics_shape", "OMI_physics_joint"


def read_physics(document: Document) -> Physics:
    physics = Physics()
    with errors_in(document.path.name):
        root = JsonObject(document.json)
        khr, omi = _Reader(root, physics), _OmiReader(root, physics)
        for index in np.flatnonzero(document.in_scene).tolist():
            if document.json["nodes"][index].get("extensions"):
                found = JsonObject(document.json["nodes"][index], f"nodes[{index}]").child(
                    "extensions"
                )
                (khr if KHR in found else omi).read(index, found)
        _group_triggers(document, physics)
    return physics


class _Reader:
    """Reads KHR's spelling."""

    BODIES, SHAPES, JOINTS = KHR, KHR_SHAPES, KHR
    KINDS: tuple[Any, ...] = ("box", "sphere", "capsule", "cylinder", "plane")
    RULE: str | None = None

    def __init__(self, root: JsonObject, physics: Physics) -> None:
        self._root, self._physics = root, physics
        self._shared: dict[tuple[str, int], Any] = {}

    def read(self, node: int, extensions: JsonObject) -> None:
        body, physics = extensions.child(self.BODIES), self._physics
        if "motion" in body:
            physics.motions[node] = self._motion(body.child("motion"))
        if "collider" in body:
            if collider := self._collider(body.child("collider")):
                physics.colliders[node] = collider
            elif self.BODIES == KHR:
                raise body.child("collider").wrong("geometry", "an object")
        if "trigger" in body:
            trigger = body.child("trigger")
            physics.triggers[node] = trigger.indices("nodes", self._count("nodes"), "nodes")
            if volume := self._collider(trigger):
                physics.volumes[node] = volume
        if joint := self._joint(node, extensions):
            physics.joints[node] = joint

    def _joint(self, node: int, extensions: JsonObject) -> FileJoint | None:
        body = extensions.child(KHR)
        return self._connect(node, body.child("joint"), khr_joint) if "joint" in body else None

    def _connect(
        self, node: int, joint: JsonObject, read: Callable[[JsonObject], JointSettings]
    ) -> FileJoint:
        settings = self._pick(joint, "joint", self.JOINTS, "physicsJoints", read)
        ends = node, joint.index("connectedNode", self._count("nodes"), "nodes")
        return FileJoint(ends, ends, *settings, joint.flag("enableCollision"))

    def _count(self, key: str) -> int:
        return len(self._root.array(key))

    def _pick(
        self, user: JsonObject, key: str, home: str, table: str, read: Callable[[JsonObject], T]
    ) -> T:
        """What `user[key]` points to in one of the file's tables. Each is read once."""
        owner = self._root.child("extensions").child(home)
        index = user.index(key, len(owner.array(table)), f"{table} of {home}")
        if (table, index) not in self._shared:
            item = JsonObject(owner.array(table)[index], f"{owner.at(table)}[{index}]")
            self._shared[table, index] = read(item)
        found: T = self._shared[table, index]
        return found

    def _motion(self, data: JsonObject) -> BodyMotion:
        """As JSON has no infinity, a mass or a moment of 0 stands for it."""
        moments = vector(data, "inertiaDiagonal", low=0)
        turn = vector(data, "inertiaOrientation", size=4) or (0.0, 0.0, 0.0, 1.0)
        if (length := math.hypot(*turn)) < 1e-6:
            raise data.wrong("inertiaOrientation", "a unit quaternion")
        return BodyMotion(
            kind="kinematic" if data.flag("isKinematic") else "dynamic",
            mass=number(data, "mass", 0, low=0) or math.inf if "mass" in data else None,
            centre=vector(data, "centerOfMass"),
            moments=moments and tuple(moment or math.inf for moment in moments),
            principal_axes=tuple(part / length for part in turn),
            velocity=vector(data, "linearVelocity") or (0.0, 0.0, 0.0),
            spin=vector(data, "angularVelocity") or (0.0, 0.0, 0.0),
            gravity_factor=number(data, "gravityFactor", 1),
        )

    def _collider(self, data: JsonObject) -> Collider | None:
        shape = self._geometry(data)
        if shape is None:
            return None
        parts: dict[str, Any] = {}
        for name, key, read in (
            ("material", "physicsMaterial", self._material),
            ("filter", "collisionFilter", _filter),
        ):
            if data.data.get(key) not in (None, -1):
                parts[name] = self._pick(data, key, self.BODIES, f"{key}s", read)
        return Collider(shape, **parts)

    def _geometry(self, collider: JsonObject) -> Shape | None:
        """OMI, and the KHR draft's own example, name a shape with no `geometry` around it."""
        data = collider.child("geometry") if "geometry" in collider else collider
        kind: Any = "hull" if data.flag("convexHull") else "mesh"
        if data.data.get("shape") not in (None, -1):
            return self._pick(data, "shape", self.SHAPES, "shapes", self._shape)
        if "mesh" in data:
            return Shape(kind, mesh=data.index("mesh", self._count("meshes"), "meshes"))
        if "node" in data:
            return Shape(kind, node=data.index("node", self._count("nodes"), "nodes"))
        if data is not collider:
            raise FollowRigError(f"{data.place} must have a shape, a mesh or a node")
        return None

    def _shape(self, shape: JsonObject) -> Shape:
        kind = shape.choice("type", self.KINDS)
        data = shape.child(kind)
        if kind in ("convex", "trimesh"):
            mesh = data.index("mesh", self._count("meshes"), "meshes")
            return Shape("hull" if kind == "convex" else "mesh", mesh=mesh)
        if kind == "box":
            return Shape(kind, vector(data, "size", low=0) or (1.0, 1.0, 1.0))
        if kind == "sphere":
            return Shape(kind, (positive(data, "radius", 0.5),))
        if kind == "plane":
            edges = (positive(data, "sizeX", math.inf), positive(data, "sizeZ", math.inf))
            return Shape(kind, edges, double_sided=data.flag("doubleSided"))
        height, radius = self._rod(kind, data)
        radii = [number(data, key, radius, low=0) for key in ("radiusBottom", "radiusTop")]
        if not max(radii):
            raise data.wrong("radiusTop", "above 0 where radiusBottom is 0")
        return Shape(kind, (height, *radii))

    def _rod(self, kind: str, data: JsonObject) -> tuple[float, float]:
        """A capsule's or cylinder's height, and the radius of an end that is not given."""
        return number(data, "height", 0.5, low=0), 0.25

    def _material(self, data: JsonObject) -> Material:
        def coefficient(key: str, default: float, rule: str) -> Coefficient:
            chosen = data.choice(rule, COMBINE_RULES) if rule in data else self.RULE
            return Coefficient(number(data, key, default, low=0), chosen)

        friction = coefficient("dynamicFriction", 0.6, "frictionCombine")
        static = number(data, "staticFriction", friction.value, low=0)
        return Material(friction, coefficient("restitution", 0, "restitutionCombine"), static)


class _OmiReader(_Reader):
    BODIES, SHAPES, JOINTS = OMI, OMI_SHAPES, OMI_JOINT
    KINDS = ("box", "sphere", "capsule", "cylinder", "convex", "trimesh")
    RULE = "average"

    def _joint(self, node: int, extensions: JsonObject) -> FileJoint | None:
        if OMI_JOINT not in extensions:
            return None
        joint = extensions.child(OMI_JOINT)
        if "constraints" not in joint:
            return self._connect(node, joint, omi_joint)
        # An earlier draft names the two bodies, and has one frame for both. The world is -1.
        a, b = (
            None if joint.data.get(key) == -1 else joint.index(key, self._count("nodes"), "nodes")
            for key in ("nodeA", "nodeB")
        )
        settings = early_omi_joint(joint, self._root.child("extensions").child(OMI_JOINT))
        return FileJoint((a, b), (node, node), *settings, collide=False)

    def _motion(self, data: JsonObject) -> BodyMotion:
        """Here a 0 is not infinite, but stands for the default: a mass of 1 kg, or a moment that
        is worked out from the colliders. The default centre is the origin."""
        motion = super()._motion(data)
        moments = vector(data, "inertiaDiagonal") or ()
        kinds: Any = ("static", "kinematic", "dynamic")
        return replace(
            motion,
            kind=data.choice("type", kinds, "dynamic"),
            mass=number(data, "mass", 0) or 1.0,
            centre=motion.centre or (0.0, 0.0, 0.0),
            moments=tuple(moment or math.nan for moment in moments) if any(moments) else None,
            local=False,
        )

    def _rod(self, kind: str, data: JsonObject) -> tuple[float, float]:
        radius = positive(data, "radius", 0.5)
        if kind == "capsule" and "radius" not in data:
            return number(data, "height", 1, low=0), radius
        # An older draft had one `radius`, and counted a capsule's caps in its height.
        height = number(data, "height", 2, low=0)
        return max(height - 2 * radius * (kind == "capsule"), 0), radius


def _filter(data: JsonObject) -> Filter:
    keys = "collideWithSystems", "collisionSystems", "notCollideWithSystems"
    only, systems, never = (frozenset(data.names(key)) for key in keys)
    return Filter(systems, only or None, never)


def _group_triggers(document: Document, physics: Physics) -> None:
    """Gives each trigger its volumes, and leaves out the triggers that are part of another.

    One that lists none and has no shape, as Godot writes an area, takes those under it.
    """
    listed, above = physics.triggers, dict[int, int | None]()
    for node in np.argsort(document.depths, kind="stable").tolist() if listed else ():
        parent = int(document.parents[node])
        above[node] = parent if parent in listed else above.get(parent)
    owners = {part: node for node, parts in listed.items() for part in parts}
    for part, node in owners.items():
        if part not in listed or document.depths[part] <= document.depths[node]:
            raise FollowRigError(
                f"the trigger of nodes[{node}] lists nodes[{part}], which is no trigger under it"
            )
    physics.triggers = {}
    for volume in physics.volumes:
        top, outer = volume, above[volume]
        if outer is not None and not listed[outer] and outer not in physics.volumes:
            top = outer
        while top in owners:
            top = owners[top]
        physics.triggers.setdefault(top, []).append(volume)
