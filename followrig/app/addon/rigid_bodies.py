"""Blender's own Rigid Body settings, written as KHR_physics_rigid_bodies."""

from collections.abc import Iterator
from typing import Any

from mathutils import Matrix, Vector

from followrig.app.addon.settings import IN_RIGID_BODY, plain
from followrig.app.addon.tree import Y_UP, File, Scene, is_even

KEYED = {
    "rigid_body.kinematic": "follow_strength",
    **{f"rigid_body.{name}": name for name in IN_RIGID_BODY},
}
"""The property of ours that carries the keys of each of Blender's."""

_THINNEST = 0.001
"""Metres. The draft forbids flat shapes, and a floor is often a plane."""


def moves(obj: Any) -> bool:
    body = obj.rigid_body
    if body is None or _is_piece(obj):
        return False
    return bool(body.type == "ACTIVE" or body.kinematic or obj.followrig.role == "FOLLOWER")


def properties(obj: Any, keyed: set[str]) -> dict[str, Any]:
    """What the draft has no word for, as custom properties. `keyed` holds data paths."""
    if not moves(obj):
        return {}
    body = obj.rigid_body
    found = {name: plain(getattr(body, name)) for name in ("linear_damping", "angular_damping")}
    # Keying Animated off is how one lets go of a thing in Blender.
    return found | ({"follow_target": "self"} if "rigid_body.kinematic" in keyed else {})


def notes(obj: Any) -> Iterator[str]:
    if obj.rigid_body.use_deactivation and obj.rigid_body.use_start_deactivated:
        yield "Start Deactivated is not exported: the body starts awake"
    if obj.rigid_body.collision_shape == "MESH" and obj.rigid_body.use_deform:
        yield "Deforming is not exported: the collider keeps its shape"


def write(file: File, scene: Scene, bodies: dict[int, Any]) -> None:
    """`bodies` are the objects that have a Rigid Body, by node."""
    layers = {_layers(_whole(obj)) for obj in bodies.values()}
    for index, obj in bodies.items():
        if moves(obj):
            file.physics(index)["motion"] = _motion(obj, file.node(index).extras or {})
        if obj.rigid_body.collision_shape == "COMPOUND":
            continue
        body = _whole(obj).rigid_body
        friction = plain(body.friction)
        material = {
            "staticFriction": friction,
            "dynamicFriction": friction,
            "restitution": plain(body.restitution),
            "frictionCombine": "multiply",
            "restitutionCombine": "multiply",
        }
        holder, geometry = _geometry(file, scene, index, obj)
        collider = {
            "geometry": geometry,
            "physicsMaterial": file.share("physicsMaterials", material),
        }
        # Bodies collide if they share a collision collection. Each set of those is one system.
        own = _layers(_whole(obj))
        apart = sorted(_system(other) for other in layers if not set(other) & set(own))
        if apart:
            rule = {"collisionSystems": [_system(own)], "notCollideWithSystems": apart}
            collider["collisionFilter"] = file.share("collisionFilters", rule)
        file.physics(holder)["collider"] = collider


def _is_piece(obj: Any) -> bool:
    parent = obj.parent and obj.parent.rigid_body
    return bool(parent and parent.collision_shape == "COMPOUND")


def _whole(obj: Any) -> Any:
    return _whole(obj.parent) if _is_piece(obj) else obj


def _layers(obj: Any) -> tuple[int, ...]:
    return tuple(i + 1 for i, on in enumerate(obj.rigid_body.collision_collections) if on)


def _system(layers: tuple[int, ...]) -> str:
    return " ".join(["collections", *map(str, layers)])


def _motion(obj: Any, extras: dict[str, Any]) -> dict[str, Any]:
    body = obj.rigid_body
    held = body.kinematic or not body.enabled
    if held and "follow_target" not in extras:
        return {"isKinematic": True}
    return {"mass": plain(body.mass)}


def _geometry(file: File, scene: Scene, index: int, obj: Any) -> tuple[int, dict[str, Any]]:
    """With the node that is to hold it: a shape that is off the origin needs one of its own."""
    kind, node = obj.rigid_body.collision_shape, file.node(index)
    if kind in ("CONVEX_HULL", "MESH") and node.mesh is not None:
        # In the draft a node stands for its children's meshes too, and in Blender it does not.
        alone = file.add(name=f"{obj.name} shape", mesh=node.mesh) if node.children else index
        return index, {"node": alone, "convexHull": kind == "CONVEX_HULL"}

    corners = [Vector(corner) for corner in obj.bound_box]
    low, high = (Vector([pick(part) for part in zip(*corners, strict=True)]) for pick in (min, max))
    world, middle = file.world(index), (low + high) / 2
    scale = file.axes.inverted() @ world.to_scale()
    size = [max(abs(part * by), _THINNEST) for part, by in zip(high - low, scale, strict=True)]
    if middle.length < 1e-5 and file.axes == Y_UP and (kind == "BOX" or is_even(world.to_scale())):
        size = [part / abs(by) for part, by in zip(size, scale, strict=True)]
    else:
        frame = world @ file.axes @ Matrix.Translation(middle) @ Y_UP.inverted()
        index = file.add_frame(scene, index, f"{obj.name} collider", frame)
    shape = _shape(kind, *map(plain, size))
    return index, {"shape": file.share("shapes", shape, "KHR_implicit_shapes")}


def _shape(kind: str, x: float, y: float, z: float) -> dict[str, Any]:
    """As Blender fits them to a bounding box. Its Z is the shape's Y."""
    radius = max(x, y) / 2
    if kind == "SPHERE" or (kind == "CAPSULE" and z <= 2 * radius):
        return {"type": "sphere", "sphere": {"radius": max(x, y, z) / 2}}
    radii = {"radiusBottom": radius, "radiusTop": 0.0 if kind == "CONE" else radius}
    if kind == "CAPSULE":
        return {"type": "capsule", "capsule": radii | {"height": z - 2 * radius}}
    if kind in ("CYLINDER", "CONE"):
        return {"type": "cylinder", "cylinder": radii | {"height": z}}
    return {"type": "box", "box": {"size": [x, z, y]}}
