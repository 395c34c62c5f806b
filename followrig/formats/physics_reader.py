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
from followrig.formats.fields import FLOAT32_MAX, Fields, errors_in
from followrig.formats.physics import (
    COMBINE_RULES,
    BodyMotion,
    Coefficient,
    Collider,
    FileJoint,
    Filter,
    JointDrive,
    JointLimit,
    Material,
    Physics,
    Shape,
    Vector,
)

T = TypeVar("T")

KHR, KHR_SHAPES = "KHR_physics_rigid_bodies", "KHR_implicit_shapes"
OMI, OMI_SHAPES, OMI_JOINT = "OMI_physics_body", "OMI_physics_shape", "OMI_physics_joint"

LARGEST = 1e12
"""Of any amount. Bullet's single precision overflows when it multiplies larger ones."""


def read_physics(document: Document) -> Physics:
    physics = Physics()
    with errors_in(document.path.name):
        root = Fields(document.json)
        khr, omi = _Reader(root, physics), _OmiReader(root, physics)
        for index in np.flatnonzero(document.in_scene).tolist():
            if document.json["nodes"][index].get("extensions"):
                found = Fields(document.json["nodes"][index], f"nodes[{index}]").child("extensions")
                (khr if KHR in found else omi).read(index, found)
        _group_triggers(document, physics)
    return physics


class _Reader:
    """Reads KHR's spelling."""

    BODIES, SHAPES, JOINTS = KHR, KHR_SHAPES, KHR
    KINDS: tuple[Any, ...] = ("box", "sphere", "capsule", "cylinder", "plane")
    RULE: str | None = None

    def __init__(self, root: Fields, physics: Physics) -> None:
        self._root, self._physics = root, physics
        self._shared: dict[tuple[str, int], Any] = {}

    def read(self, node: int, extensions: Fields) -> None:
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
        owner, key = (body, "joint") if self.JOINTS == KHR else (extensions, self.JOINTS)
        if key in owner:
            joint = owner.child(key)
            limits, drives = self._pick(joint, "joint", self.JOINTS, "physicsJoints", self._joint)
            connected = joint.index("connectedNode", self._count("nodes"), "nodes")
            physics.joints[node] = FileJoint(
                connected, limits, drives, joint.flag("enableCollision")
            )

    def _count(self, key: str) -> int:
        return len(self._root.array(key))

    def _pick(
        self, user: Fields, key: str, home: str, table: str, read: Callable[[Fields], T]
    ) -> T:
        """What `user[key]` points to in one of the file's tables. Each is read once."""
        owner = self._root.child("extensions").child(home)
        index = user.index(key, len(owner.array(table)), f"{table} of {home}")
        if (table, index) not in self._shared:
            item = Fields(owner.array(table)[index], f"{owner.at(table)}[{index}]")
            self._shared[table, index] = read(item)
        found: T = self._shared[table, index]
        return found

    def _motion(self, data: Fields) -> BodyMotion:
        """As JSON has no infinity, a mass or a moment of 0 stands for it."""
        moments = _vector(data, "inertiaDiagonal", low=0)
        turn = _vector(data, "inertiaOrientation", size=4) or (0.0, 0.0, 0.0, 1.0)
        if (length := math.hypot(*turn)) < 1e-6:
            raise data.wrong("inertiaOrientation", "a unit quaternion")
        return BodyMotion(
            kind="kinematic" if data.flag("isKinematic") else "dynamic",
            mass=_number(data, "mass", 0, low=0) or math.inf if "mass" in data else None,
            centre=_vector(data, "centerOfMass"),
            moments=moments and tuple(moment or math.inf for moment in moments),
            principal_axes=tuple(part / length for part in turn),
            velocity=_vector(data, "linearVelocity") or (0.0, 0.0, 0.0),
            spin=_vector(data, "angularVelocity") or (0.0, 0.0, 0.0),
            gravity_factor=_number(data, "gravityFactor", 1),
        )

    def _collider(self, data: Fields) -> Collider | None:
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

    def _geometry(self, collider: Fields) -> Shape | None:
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

    def _shape(self, shape: Fields) -> Shape:
        kind = shape.choice("type", self.KINDS)
        data = shape.child(kind)
        if kind in ("convex", "trimesh"):
            mesh = data.index("mesh", self._count("meshes"), "meshes")
            return Shape("hull" if kind == "convex" else "mesh", mesh=mesh)
        if kind == "box":
            return Shape(kind, _vector(data, "size", low=0) or (1.0, 1.0, 1.0))
        if kind == "sphere":
            return Shape(kind, (_size(data, "radius", 0.5),))
        if kind == "plane":
            edges = (_size(data, "sizeX", math.inf), _size(data, "sizeZ", math.inf))
            return Shape(kind, edges, double_sided=data.flag("doubleSided"))
        height, radius = self._rod(kind, data)
        radii = [_number(data, key, radius, low=0) for key in ("radiusBottom", "radiusTop")]
        if not max(radii):
            raise data.wrong("radiusTop", "above 0 where radiusBottom is 0")
        return Shape(kind, (height, *radii))

    def _rod(self, kind: str, data: Fields) -> tuple[float, float]:
        """A capsule's or cylinder's height, and the radius of an end that is not given."""
        return _number(data, "height", 0.5, low=0), 0.25

    def _material(self, data: Fields) -> Material:
        def coefficient(key: str, default: float, rule: str) -> Coefficient:
            chosen = data.choice(rule, COMBINE_RULES) if rule in data else self.RULE
            return Coefficient(_number(data, key, default, low=0), chosen)

        friction = coefficient("dynamicFriction", 0.6, "frictionCombine")
        static = _number(data, "staticFriction", friction.value, low=0)
        return Material(friction, coefficient("restitution", 0, "restitutionCombine"), static)

    def _joint(self, data: Fields) -> tuple[tuple[JointLimit, ...], tuple[JointDrive, ...]]:
        for key in ("limits", "drives"):
            if len(data.array(key)) > 32:
                raise data.wrong(key, "a list of at most 32")
        limits = tuple(limit for item in data.children("limits") for limit in _limits(item))
        return limits, tuple(map(_drive, data.children("drives")))


class _OmiReader(_Reader):
    BODIES, SHAPES, JOINTS = OMI, OMI_SHAPES, OMI_JOINT
    KINDS = ("box", "sphere", "capsule", "cylinder", "convex", "trimesh")
    RULE = "average"

    def _motion(self, data: Fields) -> BodyMotion:
        """Here a mass is 1 kg, and its centre the origin, unless given. Moments of 0 are not."""
        motion = super()._motion(data)
        kinds: Any = ("static", "kinematic", "dynamic")
        return replace(
            motion,
            kind=data.choice("type", kinds, "dynamic"),
            mass=motion.mass or 1.0,
            centre=motion.centre or (0.0, 0.0, 0.0),
            moments=None if motion.moments == (math.inf,) * 3 else motion.moments,
            local=False,
        )

    def _rod(self, kind: str, data: Fields) -> tuple[float, float]:
        radius = _size(data, "radius", 0.5)
        if kind == "capsule" and "radius" not in data:
            return _number(data, "height", 1, low=0), radius
        # An older draft had one `radius`, and counted a capsule's caps in its height.
        height = _number(data, "height", 2, low=0)
        return max(height - 2 * radius * (kind == "capsule"), 0), radius


def _filter(data: Fields) -> Filter:
    keys = "collideWithSystems", "collisionSystems", "notCollideWithSystems"
    only, systems, never = (frozenset(data.names(key)) for key in keys)
    return Filter(systems, only or None, never)


def _limits(data: Fields) -> list[JointLimit]:
    low, high = _number(data, "min", -math.inf), _number(data, "max", math.inf)
    if low > high:
        raise data.wrong("max", f"at least its min, {low:g}")
    spring = _unlimited(data, "stiffness"), _number(data, "damping", 0, low=0)
    limits = [
        JointLimit(tuple(first + axis for axis in sorted(set(axes))), low, high, *spring)
        for first, key in ((0, "linearAxes"), (3, "angularAxes"))
        if (axes := data.indices(key, 3, "axes"))
    ]
    if not limits:
        raise FollowRigError(f"{data.place} must have linearAxes or angularAxes")
    return limits


def _drive(data: Fields) -> JointDrive:
    angular = data.choice("type", ("linear", "angular")) == "angular"
    return JointDrive(
        axis=data.index("axis", 3, "axes") + 3 * angular,
        position=_number(data, "positionTarget", 0),
        speed=_number(data, "velocityTarget", 0),
        stiffness=_number(data, "stiffness", 0, low=0) if "positionTarget" in data else 0.0,
        damping=_number(data, "damping", 0, low=0),
        max_force=_unlimited(data, "maxForce"),
        per_mass=data.choice("mode", ("force", "acceleration")) == "acceleration",
    )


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


def _number(data: Fields, key: str, default: float, low: float = -LARGEST) -> float:
    """Exporters write the largest float for "no limit", so what is larger than we take is cut."""
    if key not in data:
        return float(default)
    value = data.data[key]
    if type(value) not in (int, float) or not abs(value) <= 1.01 * FLOAT32_MAX or value < 0 <= low:
        raise data.wrong(key, "a number of at least 0" if low == 0 else "a finite number")
    return float(min(max(value, low), LARGEST))


def _size(data: Fields, key: str, default: float) -> float:
    if (value := _number(data, key, default)) <= 0:
        raise data.wrong(key, "a number above 0")
    return value


def _unlimited(data: Fields, key: str) -> float:
    """Infinite if it is absent or, in OMI's spelling, negative."""
    value = _number(data, key, math.inf)
    return math.inf if not 0 <= value < LARGEST else value


def _vector(data: Fields, key: str, size: int = 3, low: float = -LARGEST) -> Vector | None:
    if key not in data:
        return None
    values = tuple(map(float, data.numbers(key, size)))
    if not low <= min(values) <= max(values) <= LARGEST:
        raise data.wrong(key, f"{size} numbers from {low:g} to {LARGEST:g}")
    return values
