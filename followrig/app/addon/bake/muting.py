"""The drivers that mute a constraint on some frames. A key would go in the animator's action.

A *when* is a driver's expression for one span of frames, such as "frame >= 10 and frame <= 30".
So simple a driver runs even with scripts off.
"""

import contextlib
import json
import math
import re
from typing import Any

import bpy

from followrig.app.addon.bake.curves import MARK
from followrig.app.addon.settings import AddonError

ALWAYS = "True"
_LONGEST = 255
"""Blender cuts off a longer expression."""


def span(when: str) -> tuple[float, float]:
    """Its first and last frames. An end that it leaves open is infinite."""
    ends = {sign: int(frame) for sign, frame in re.findall(r"([<>]=?) (-?\d+)", when)}
    return ends.get(">=", ends.get(">", -math.inf) + 1), ends.get("<=", math.inf)


def overlap(when: str, other: str) -> bool:
    """One may begin on the frame on which the other ends."""
    firsts, lasts = zip(span(when), span(other), strict=True)
    return max(firsts) < min(lasts)


def drive(obj: Any, expressions: dict[str, str]) -> None:
    """`expressions` are by data path. Each joins any driver of ours that is already there."""
    drivers = _drivers(obj) if expressions else {}
    for path, expression in expressions.items():
        if path in drivers:
            expression = f"{drivers[path].driver.expression} or {expression}"
        if len(expression) > _LONGEST:
            raise AddonError(f"{obj.name!r} has too many baked ranges: bake one over several")
        if path in drivers:
            drivers[path].driver.expression = expression
        else:
            _add(obj, path, expression)
    if expressions and obj.override_library:
        found = {path: curve.driver.expression for path, curve in _drivers(obj).items()}
        obj.followrig_bake.drivers = json.dumps(found)


def remove(obj: Any) -> dict[str, str]:
    """Gives the expressions that it had, by data path."""
    data, found = obj.animation_data, {}
    if obj.followrig_bake.drivers:
        found, obj.followrig_bake.drivers = json.loads(obj.followrig_bake.drivers), ""
    for path, curve in _drivers(obj).items():
        found[path] = curve.driver.expression
        data.drivers.remove(curve)
    if found and data and not (data.action or data.drivers or data.nla_tracks):
        layering = data.action_influence, data.action_blend_type, data.action_extrapolation
        if layering == (1, "REPLACE", "HOLD"):
            obj.animation_data_clear()
    return found


def is_driven(obj: Any) -> bool:
    return bool(obj.followrig_bake.drivers or _drivers(obj))


def has_driven_ik(obj: Any) -> bool:
    """Whether a driver of the animator's switches an IK constraint, which so cannot be paused."""
    every = obj.animation_data.drivers if obj.animation_data else ()
    theirs = {curve.data_path for curve in every if not is_ours(curve)}
    constraints = (one for bone in obj.pose.bones for one in bone.constraints)
    return any(
        one.type.endswith("IK") and one.path_from_id("mute") in theirs for one in constraints
    )


def is_ours(curve: Any) -> bool:
    return MARK in curve.driver.variables


def restore(obj: Any) -> None:
    """A file does not save the drivers that are added to a library override."""
    present = _drivers(obj)
    for path, expression in json.loads(obj.followrig_bake.drivers or "{}").items():
        if path not in present:
            with contextlib.suppress(TypeError):  # Its bone has left the library.
                _add(obj, path, expression)


def _drivers(obj: Any) -> dict[str, Any]:
    every = obj.animation_data.drivers if obj.animation_data else ()
    return {curve.data_path: curve for curve in every if is_ours(curve)}


def _add(obj: Any, path: str, expression: str) -> None:
    driver = obj.driver_add(path).driver
    mark = driver.variables.new()
    mark.name, mark.targets[0].id_type = MARK, "SCENE"
    mark.targets[0].id, mark.targets[0].data_path = bpy.context.scene, "frame_start"
    driver.expression = expression
