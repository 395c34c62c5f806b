"""Baked motion as new actions, which stand in for the animator's own until they are put away."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import bpy
from mathutils import Matrix

from followrig.app.addon import keys, rigid_bodies, settings
from followrig.app.addon.baked_file import BakedFile

_MARK = "followrig_bake"
_LINEAR = 1
"""Blender's number for that interpolation."""


def is_bake(action: Any) -> bool:
    return action is not None and _MARK in action


def showing(scene: Any) -> list[Any]:
    """The objects that play a bake."""
    return [
        obj
        for obj in scene.objects
        if obj.animation_data and is_bake(obj.animation_data.action) and obj.followrig_bake.before
    ]


def bring_back(scene: Any, file: BakedFile, frames: range) -> list[Any]:
    """Gives a new action to each object that physics moved, and returns them."""
    back_to_keys(scene)
    times = [frame / keys.frame_rate(scene) for frame in frames]
    moved = []
    for obj in scene.objects:
        node = None if obj.library else file.find(obj.name)
        motion = {} if node is None else _motion(obj, file, node, times)
        if motion:
            own = obj.animation_data and obj.animation_data.action
            action = own.copy() if own else bpy.data.actions.new("")  # A copy keeps other keys.
            action.name, action.use_fake_user, action[_MARK] = f"{obj.name} baked", False, True
            _show(scene, obj, action, ["" if o == obj else o.name for o in motion])
            for owner, bases in motion.items():
                _key(obj, owner, frames, bases)
            moved.append(obj)
    scene.frame_set(scene.frame_current)
    return moved


def back_to_keys(scene: Any) -> None:
    for obj in showing(scene):
        record = obj.followrig_bake
        before = json.loads(record.before)
        _assign(obj, record.action, before["slot"])
        for name, (basis, constraints) in before["owners"].items():
            owner = obj.pose.bones.get(name) if name else obj
            if owner is not None:
                for path, value in basis.items():
                    setattr(owner, path, value)
                for constraint in owner.constraints:
                    constraint.mute &= constraint.name not in constraints
        if before["simulating"] and scene.rigidbody_world:
            scene.rigidbody_world.enabled = True
        record.action, record.before = None, ""
    scene.frame_set(scene.frame_current)


@contextlib.contextmanager
def lifted(scene: Any) -> Iterator[None]:
    """The animator's own keys play meanwhile."""
    shown = [
        (obj, obj.animation_data.action, list(json.loads(obj.followrig_bake.before)["owners"]))
        for obj in showing(scene)
    ]
    if shown:
        back_to_keys(scene)
    try:
        yield
    finally:
        for obj, action, names in shown:
            _show(scene, obj, action, names)


def _show(scene: Any, obj: Any, action: Any, names: list[str]) -> None:
    """`names` are of the bones that the bake moves, with "" for the object itself."""
    data, world = obj.animation_data or obj.animation_data_create(), scene.rigidbody_world
    slot = getattr(getattr(data, "action_slot", None), "identifier", "")
    before: dict[str, Any] = {
        "slot": slot,
        "simulating": bool(world and world.enabled),
        "owners": {},
    }
    for name in names:
        owner = obj.pose.bones[name] if name else obj
        working = [constraint for constraint in owner.constraints if not constraint.mute]
        basis = {path: list(getattr(owner, path)) for path in _paths(owner)}
        before["owners"][name] = basis, [constraint.name for constraint in working]
        for constraint in working:  # Their work is in the bake.
            constraint.mute = True
    if world:
        world.enabled = False
    # The record is a user of the action, so the action is saved with the file.
    obj.followrig_bake.action, obj.followrig_bake.before = data.action, json.dumps(before)
    _assign(obj, action, slot)


def _assign(obj: Any, action: Any, slot: str) -> None:
    data = obj.animation_data
    data.action = action
    slots = getattr(action, "slots", ())
    if slots:
        data.action_slot = slots.get(slot) or slots[0]


def _paths(owner: Any) -> tuple[str, str, str]:
    modes = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
    return "location", modes.get(owner.rotation_mode, "rotation_euler"), "scale"


def _is_simulated(owner: Any) -> bool:
    found = settings.properties(owner)
    if any(found.get(key) for key in ("mass", "follow_target", "follow_spring")):
        return True
    return not settings.is_bone(owner) and rigid_bodies.moves(owner)


def _motion(obj: Any, file: BakedFile, node: int, times: list[float]) -> dict[Any, list[Matrix]]:
    """At each time, the `matrix_basis` of the object and its bones, if physics moves them."""
    motion = {}
    if _is_simulated(obj):
        worlds = [file.world(node, time) for time in times]
        frames = _parent_frames(obj, file, times)
        motion[obj] = [f.inverted_safe() @ w for f, w in zip(frames, worlds, strict=True)]
    bones = list(obj.pose.bones) if obj.pose else []
    if bones and (settings.properties(obj).get("follow_ragdoll") or any(map(_is_simulated, bones))):
        inward = [file.world(node, time).inverted_safe() for time in times]
        poses = {}
        for bone in bones:
            joint = file.find(bone.name, node)
            if joint is not None:
                worlds = [file.world(joint, time, bone=True) for time in times]
                poses[bone] = [into @ world for into, world in zip(inward, worlds, strict=True)]
        for bone, matrices in poses.items():
            motion[bone] = [
                _basis(bone, pose, poses[bone.parent][i] if bone.parent else None)
                for i, pose in enumerate(matrices)
            ]
    return motion


def _basis(bone: Any, pose: Matrix, parent_pose: Matrix) -> Matrix:
    parent = {}
    if bone.parent:
        parent = {
            "parent_matrix": parent_pose,
            "parent_matrix_local": bone.parent.bone.matrix_local,
        }
    return bone.bone.convert_local_to_pose(pose, bone.bone.matrix_local, invert=True, **parent)


def _parent_frames(obj: Any, file: BakedFile, times: list[float]) -> list[Matrix]:
    """What Blender multiplies the object's `matrix_basis` by."""
    if obj.parent is None:
        return [Matrix()] * len(times)
    node, offset, bone = file.find(obj.parent.name), obj.matrix_parent_inverse, None
    if obj.parent_type == "BONE":
        bone = obj.parent.data.bones[obj.parent_bone]
        node = file.find(bone.name, node)
        tail = Matrix.Translation((0, bone.length, 0))
        offset = (bone.matrix_local.inverted() if bone.use_relative_parent else tail) @ offset
    if node is None:
        raise settings.AddonError(f"the parent of {obj.name} is not in the scene")
    return [file.world(node, time, bone=bone is not None) @ offset for time in times]


def _key(obj: Any, owner: Any, frames: range, bases: list[Matrix]) -> None:
    paths = _paths(owner)
    rows: list[list[Any]] = []
    for basis in bases:
        owner.matrix_basis = basis
        row = [getattr(owner, path) for path in paths]
        if rows and hasattr(row[1], "make_compatible"):  # The short way round from the last key.
            row[1].make_compatible(rows[-1][1])
        rows.append([value.copy() if hasattr(value, "copy") else list(value) for value in row])
    data = obj.animation_data
    for place, path in enumerate(paths):
        owner.keyframe_insert(path, frame=frames[0], group=owner.name)
        for curve in keys.curves(data.action, getattr(data, "action_slot", None)):
            if curve.data_path == owner.path_from_id(path):
                _fill(curve, frames, [row[place][curve.array_index] for row in rows])


def _fill(curve: Any, frames: range, values: list[float]) -> None:
    for modifier in list(curve.modifiers):
        curve.modifiers.remove(modifier)
    points = curve.keyframe_points
    points.clear()
    points.add(len(frames))
    points.foreach_set("co", [part for pair in zip(frames, values, strict=True) for part in pair])
    points.foreach_set("interpolation", [_LINEAR] * len(frames))
    curve.mute, curve.extrapolation = False, "CONSTANT"
    curve.update()


class FollowrigBake(bpy.types.PropertyGroup):
    """What a bake has displaced."""

    __annotations__ = {
        "action": bpy.props.PointerProperty(type=bpy.types.Action),
        "before": bpy.props.StringProperty(),
    }


def register() -> None:
    bpy.utils.register_class(FollowrigBake)
    bpy.types.Object.followrig_bake = bpy.props.PointerProperty(type=FollowrigBake)


def unregister() -> None:
    del bpy.types.Object.followrig_bake
    bpy.utils.unregister_class(FollowrigBake)
