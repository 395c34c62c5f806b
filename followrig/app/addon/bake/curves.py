"""The actions that a bake makes."""

import zlib
from collections.abc import Iterable
from typing import Any

import bpy
import numpy as np

from followrig.app.addon import keys

MARK = "followrig_bake"
"""A custom property of a bake's actions: a checksum of their keys."""
CONSTANT, LINEAR = 0, 1
"""Blender's numbers for these interpolations."""


def is_baked(action: Any) -> bool:
    return action is not None and MARK in action


def add_curve(
    holder: Any, path: str, index: int, frames: Any, values: Any, interpolation: int = LINEAR
) -> None:
    """`holder` is an object or a curve of ours. A value that never changes needs no keys."""
    if np.ptp(values) < 1e-7:
        return
    data = holder.animation_data or holder.animation_data_create()
    if data.action is None:
        data.action = bpy.data.actions.new(holder.name)
    if hasattr(data.action, "slots"):
        curve = data.action.fcurve_ensure_for_datablock(holder, path, index=index)
    else:
        curve = data.action.fcurves.new(path, index=index)
    points = curve.keyframe_points
    points.add(len(frames))
    points.foreach_set("co", np.column_stack([frames, values]).astype("f").ravel())
    points.foreach_set("interpolation", [interpolation] * len(frames))
    curve.update()


def seal(holder: Any) -> None:
    """Note the keys as they are made, to tell later whether the animator has worked on them."""
    if holder.animation_data:
        holder.animation_data.action[MARK] = _checksum(holder.animation_data.action)


def discard_actions(holders: Iterable[Any]) -> list[str]:
    """Any action with the animator's work in it is saved with the file instead. Names those."""
    saved = []
    for data in filter(None, (holder.animation_data for holder in holders)):
        strips = (strip for track in data.nla_tracks for strip in track.strips)
        for action in {data.action, *(strip.action for strip in strips)} - {None}:
            if action.get(MARK) != _checksum(action):
                action.use_fake_user = True
                saved.append(action.name)
            elif action.users == 1:
                bpy.data.actions.remove(action)
    return saved


def _checksum(action: Any) -> str:
    total = 0
    for curve in keys.curves(action, None):
        points = curve.keyframe_points
        places, kinds = np.empty(2 * len(points), "f"), np.empty(len(points), "i")
        points.foreach_get("co", places)
        points.foreach_get("interpolation", kinds)
        label = f"{curve.data_path} {curve.array_index} {len(curve.modifiers)}".encode()
        total = zlib.crc32(label + places.tobytes() + kinds.tobytes(), total)
    return f"{total:08x}"
