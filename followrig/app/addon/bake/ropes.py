"""Tethers, shown in the baked scene as curves."""

from collections.abc import Collection, Mapping
from typing import Any

import bpy
import numpy as np

from followrig.app.addon import settings
from followrig.app.addon.bake import curves, showing
from followrig.app.addon.bake.result import Outcome
from followrig.app.addon.shot.matrices import STILL
from followrig.base.thinning import Lever, thin

HOLDER, _TIED = "followrig_tether", "followrig_tied"
"""A rope's custom properties: the object that has the tether, and the bodies at its ends."""
WHEN = "followrig_when"
"""Another: the frames of its bake."""


def ropes_of(scene: Any) -> list[Any]:
    return [obj for obj in scene.objects if showing.is_ours(obj) and _TIED in obj]


def tied(rope: Any) -> set[Any]:
    return {body for body in rope[_TIED].values() if body and body.users_scene}


def add_ropes(
    scene: Any,
    outcome: Outcome,
    objects: Mapping[str, Any],
    baked: Collection[Any],
    tolerance: float,
    timeline: range,
) -> None:
    """For each tether with an end among `baked`. `objects` are by name."""
    older = {rope.get(HOLDER): rope for rope in ropes_of(scene)}
    row = settings.ROWS["follow_tether_radius"]
    for name, ends, points in outcome.ropes():
        holder, bodies = objects.get(name), [objects[end] for end in ends if end in objects]
        if holder is None or not any(body in baked for body in bodies):
            continue
        radius = settings.properties(holder, outcome.unit).get(row["key"], row["default"])
        if not isinstance(radius, int | float):  # It was typed as text.
            radius = row["default"]
        if radius:
            data = bpy.data.curves.new(f"{holder.name} rope", "CURVE")
            rope = showing.add(scene, data.name, data)
            rope[HOLDER], rope[_TIED] = holder, {str(i): body for i, body in enumerate(bodies)}
            rope[WHEN] = outcome.when
            data.dimensions, data.bevel_depth = "3D", radius / outcome.unit
            for material in older[holder].data.materials if holder in older else ():
                data.materials.append(material)
            _key(data, outcome, points, tolerance, timeline)


def _key(data: Any, outcome: Outcome, points: Any, tolerance: float, timeline: range) -> None:
    spline, frames = data.splines.new("POLY"), outcome.frames[: len(points)]
    spline.points.add(points.shape[1] - 1)
    for point, places in zip(spline.points, points.swapaxes(0, 1), strict=True):
        point.co = (*places[0], 1)
        track = places, STILL[1].repeat(len(places), 0), STILL[2].repeat(len(places), 0)
        levers = {0: Lever(outcome.unit, 0)}
        kept = thin(frames, {0: track}, {0: None}, levers, tolerance, slerp=False)[0]
        for axis in range(3):
            curves.add_curve(data, point.path_from_id("co"), axis, frames[kept], places[kept, axis])
    # It is drawn only while it is known: within the range, and until it breaks.
    ends = frames[0] - 1, frames[0], frames[-1] + 1
    whole = frames[0] <= timeline[0], True, frames[-1] >= timeline[-1]
    curves.add_curve(data, "bevel_factor_end", 0, ends, np.array(whole, float), curves.CONSTANT)
    curves.seal(data)
