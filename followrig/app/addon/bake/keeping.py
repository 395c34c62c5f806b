"""Keep and Release.

A take may rest on the animator's keys: a bone's is added to them, and they play outside a range.
So Keep lays over it a *hold*, a second take that replays what is now shown.
"""

import contextlib
import math
from typing import Any

import numpy as np

from followrig.app.addon import settings
from followrig.app.addon.bake import muting, showing
from followrig.app.addon.bake.bones import ik_chains, local_track
from followrig.app.addon.bake.stand_ins import LEAST_REACH, keys_of, stand_in, world_stand_in
from followrig.app.addon.jobs import Headway, Work
from followrig.app.addon.settings import AddonError
from followrig.app.addon.shot.matrices import sizes
from followrig.app.addon.shot.options import first_frame, last_frame
from followrig.app.addon.shot.sampling import Numbers, Samples, borrowed, sample
from followrig.base.thinning import Lever, thin

_HOLD = "followrig_hold"
"""A custom property of a hold's stand-ins."""
_ROUNDING = 1e-5
"""Metres by which a hold's keys are thinned."""


def keep(scene: Any, objects: list[Any]) -> Work[None]:
    objects = [obj for obj in objects if not showing.is_kept(obj)]
    for obj in objects:
        refuse_rest_position(obj)
    first, last = first_frame(scene), last_frame(scene)
    with borrowed(scene), contextlib.ExitStack() as undo:
        undo.callback(showing.sweep, scene)
        spans = {obj: _spans(obj) for obj in objects}
        held = [
            o for o in objects if o.pose or not any(a <= first and b >= last for a, b in spans[o])
        ]
        ends = [int(end) for o in held for span in spans[o] for end in span if math.isfinite(end)]
        frames = range(min([first, *ends]), max([last, *ends]) + 1)
        shown = yield from sample(scene, held, frames if held else (), "Reading the take")
        for obj in held:
            hold = yield from _hold(scene, obj, np.array(frames, float), shown)
            undo.callback(showing.take_off, obj, _is_hold)
            showing.put_on(obj, hold)
        undo.pop_all()
    for obj in objects:
        obj.followrig_bake.kept = True


def release(scene: Any, objects: list[Any]) -> None:
    for obj in objects:
        showing.take_off(obj, _is_hold)
        obj.followrig_bake.kept = False
    showing.sweep(scene)
    scene.frame_set(scene.frame_current, subframe=scene.frame_subframe)


def refuse_rest_position(obj: Any) -> None:
    if obj.pose and obj.data.pose_position == "REST":
        raise AddonError(f"{obj.name!r} is in its Rest Position: set it to Pose Position")


def _spans(obj: Any) -> list[tuple[float, float]]:
    take = showing.take_off(obj)
    showing.put_on(obj, take)
    return [muting.span(override.when) for override in take.overrides]


def _hold(scene: Any, obj: Any, frames: Numbers, shown: Samples) -> Work[showing.Take]:
    unit, name, world = settings.unit_of(scene), f"{obj.name} kept", shown.worlds[obj.name_full]
    holders = {"": world_stand_in(scene, name, frames, world, Lever(unit, LEAST_REACH), _ROUNDING)}
    bones = obj.pose.bones if obj.pose else ()
    levers = {0: Lever(float(sizes(world).max()) * unit, LEAST_REACH)}
    for done, bone in enumerate(bones):
        track = local_track(bone, shown)
        rows = thin(frames, {0: track}, {0: None}, levers, _ROUNDING, slerp=False)[0]
        keys = keys_of(track, rows)
        holders[bone.name] = stand_in(scene, f"{name} {bone.name}", frames[rows], keys)
        yield Headway("Keying", done / len(bones))
    for holder in holders.values():
        holder[_HOLD] = True
    chains = ik_chains(obj) if obj.pose else ()
    return showing.Take(
        [showing.Override(bone, holder, "") for bone, holder in holders.items()],
        [showing.Pause(bone.name, ik.name, muting.ALWAYS) for (bone, ik), _ in chains],
    )


def _is_hold(part: showing.Override | showing.Pause) -> bool:
    if isinstance(part, showing.Pause):
        return part.when == muting.ALWAYS
    return part.stand_in is not None and _HOLD in part.stand_in
