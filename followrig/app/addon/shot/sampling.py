"""Reads what Blender shows on each frame, be it by keys, NLA, drivers or constraints."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from followrig.app.addon import keys, settings
from followrig.app.addon.jobs import Headway, Work

Numbers = NDArray[np.float64]
Name = tuple[str, str]
"""An object's `name_full`, and a bone's name or else ""."""


@dataclass
class Samples:
    """Arrays have a row for each frame."""

    worlds: dict[str, Numbers] = field(default_factory=dict)
    poses: dict[Name, Numbers] = field(default_factory=dict)
    """Of bones, in their armature's space."""
    settings: dict[Name, dict[str, NDArray[Any]]] = field(default_factory=dict)

    def world(self, name: Name) -> Numbers:
        return self.worlds[name[0]] @ self.poses[name] if name[1] else self.worlds[name[0]]


def sample(
    scene: Any,
    objects: Sequence[Any],
    frames: Sequence[int],
    doing: str,
    keyed: Mapping[Name, list[keys.Keyed]] | None = None,
) -> Work[Samples]:
    """It leaves the scene on another frame."""
    unit, count = settings.unit_of(scene), len(frames)
    worlds = np.empty((len(objects), count, 4, 4))
    values: dict[tuple[Name, keys.Keyed], list[Any]] = {
        (name, one): [] for name, found in (keyed or {}).items() for one in found
    }
    with _all_evaluated(scene, objects):
        poses = {o: np.empty((count, len(o.pose.bones) * 16), "f") for o in objects if o.pose}
        for row, frame in enumerate(frames):
            scene.frame_set(frame)
            graph = bpy.context.evaluated_depsgraph_get()
            for obj, world in zip(objects, worlds, strict=True):
                evaluated = obj.evaluated_get(graph)
                world[row] = evaluated.matrix_world
                if obj in poses:
                    evaluated.pose.bones.foreach_get("matrix", poses[obj][row])
            for (_, one), column in values.items():
                column.append(one.read(unit))
            yield Headway(doing, row / count)
    samples = Samples({obj.name_full: world for obj, world in zip(objects, worlds, strict=True)})
    for obj, flat in poses.items():
        matrices = flat.reshape(count, -1, 4, 4).transpose(1, 0, 3, 2).astype(float)
        for bone, pose in zip(obj.pose.bones, matrices, strict=True):
            samples.poses[obj.name_full, bone.name] = pose
    for (name, one), column in values.items():
        samples.settings.setdefault(name, {})[one.key] = np.array(
            column, bool if one.flag else float
        )
    return samples


@contextlib.contextmanager
def borrowed(scene: Any) -> Iterator[None]:
    """Afterwards the frame and the mode are as they were. Meanwhile Blender's own simulation is
    off, as its motion would be taken for keys, and so is Time Stretching."""
    active, world = bpy.context.view_layer.objects.active, scene.rigidbody_world
    mode = active.mode if active else "OBJECT"
    with contextlib.ExitStack() as undo:
        undo.callback(scene.frame_set, scene.frame_current, subframe=scene.frame_subframe)
        if mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
            undo.callback(bpy.ops.object.mode_set, mode=mode)
        if world and world.enabled:
            world.enabled = False
            undo.callback(setattr, world, "enabled", True)
        if (render := scene.render).frame_map_new != render.frame_map_old:
            undo.callback(setattr, render, "frame_map_new", render.frame_map_new)
            render.frame_map_new = render.frame_map_old
        yield


@contextlib.contextmanager
def _all_evaluated(scene: Any, objects: Sequence[Any]) -> Iterator[None]:
    """Blender moves what is disabled or excluded only if something visible depends on it."""
    unseen = [
        obj
        for obj in objects
        if not obj.visible_get() or ("hide_viewport", 0) in keys.keyed_paths(obj)
    ]
    if not unseen:
        yield
        return
    watcher = bpy.data.objects.new("followrig", None)
    try:
        scene.collection.objects.link(watcher)
        for obj in unseen:
            for bone in ("", *(obj.data.bones.keys() if obj.type == "ARMATURE" else ())):
                constraint = watcher.constraints.new("COPY_LOCATION")
                constraint.target, constraint.subtarget = obj, bone
        yield
    finally:
        bpy.data.objects.remove(watcher)
