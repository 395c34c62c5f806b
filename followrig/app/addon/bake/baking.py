"""What Bake and Back to Keys do. Each either finishes or changes nothing."""

import contextlib
from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from followrig.app.addon import program, report
from followrig.app.addon.bake import keeping, muting, ropes, showing, version_1
from followrig.app.addon.bake.bones import BakedBones
from followrig.app.addon.bake.curves import is_baked
from followrig.app.addon.bake.result import Outcome
from followrig.app.addon.bake.stand_ins import corners, object_override
from followrig.app.addon.jobs import Headway, Work
from followrig.app.addon.settings import AddonError
from followrig.app.addon.shot import cast
from followrig.app.addon.shot.exporting import export_shot
from followrig.app.addon.shot.options import BakeOptions, first_frame, last_frame
from followrig.app.addon.shot.sampling import Numbers, Samples, borrowed, sample

_OFF = 0.001
"""Metres from the simulation, beyond which an object is named."""
_ROUNDING = 0.0002
"""Metres that are allowed over a tolerance."""
_TRIES = 4
"""Each pins what was off, which may move other things that depend on it."""


def bake(scene: Any, options: BakeOptions) -> Work[str]:
    frames = options.frames(scene)
    only = cast.selection(bpy.context.view_layer) if options.selected else None
    chosen = _chosen(scene, only)
    weights, when = _easing(scene, frames, options.ease)
    scene_name, timeline = scene.name, range(first_frame(scene), last_frame(scene) + 1)
    shot = yield from export_shot(scene, "bake", frames, options.pre_roll, only)
    baked = shot.path.with_suffix(".baked.glb")
    _, warnings = yield from program.run("bake", shot.path, "-o", baked, "--fps", shot.fps)

    scene = bpy.context.scene  # The animator may have worked on meanwhile.
    if scene.name != scene_name:
        raise AddonError(f"the bake was dropped, as the scene {scene_name!r} is no longer shown")
    outcome = Outcome(baked, shot.layout, frames, weights, when)
    objects = {obj.name_full: obj for obj in scene.objects if (obj.name_full, "") in outcome}
    own = [obj for name, obj in objects.items() if name in chosen and not showing.is_kept(obj)]
    lines = [*shot.notes, *map(report.problem, warnings), *_unbakeable(scene, only)]
    lines += [
        report.Line(name, "it was renamed or deleted during the bake: bake again", problem=True)
        for name in chosen - {obj.name_full for obj in scene.objects}
    ]
    old_ropes, replaced = ropes.ropes_of(scene), when if options.use_range else muting.ALWAYS
    lines += _displaced(own)
    with borrowed(scene), contextlib.ExitStack() as undo:
        undo.callback(lambda: showing.sweep(scene, {*ropes.ropes_of(scene)} - {*old_ropes}))
        undo.enter_context(showing.lifted(own, replaced))
        undo.callback(lambda: [showing.take_off(obj, showing.during(when)) for obj in own])
        lines += yield from _show(scene, outcome, [*objects.values()], own, options.tolerance)
        moved = [obj for obj in own if showing.is_showing(obj)]
        ropes.add_ropes(scene, outcome, objects, moved, options.tolerance, timeline)
        undo.pop_all()
    report.show(lines + _tidy(scene, own, old_ropes, replaced))
    problems = sum(line.problem for line in lines)
    said = f"Baked {len(moved)} object{'s' * (len(moved) != 1)}"
    return said + f", with {problems} warning{'s' * (problems != 1)}" * bool(problems)


def back_to_keys(scene: Any, only: set[Any] | None) -> str:
    objects = [obj for obj in scene.objects if only is None or obj in only]
    own = [obj for obj in objects if not showing.is_kept(obj)]
    lines = _displaced(own)
    showing.lifted(own)
    report.show(lines + _tidy(scene, own, ropes.ropes_of(scene), muting.ALWAYS))
    if kept := len(objects) - len(own):
        return f"Your own keys play again, except in {kept} kept take{'s' * (kept != 1)}"
    return "Your own keys play again"


def _chosen(scene: Any, only: set[Any] | None) -> set[str]:
    """The names of the objects whose bakes are to be replaced."""
    own = [obj for obj in scene.objects if not (obj.library or showing.is_ours(obj))]
    own = [obj for obj in own if only is None or obj in only]
    if not (simulated := list(filter(cast.is_simulated, own))):
        advice = "make something" if only is None else "select"
        raise AddonError(f"there is nothing to bake: {advice} a Free body, a Follower or a ragdoll")
    if all(map(showing.is_kept, simulated)):
        raise AddonError("there is nothing to bake, as every take is kept: release one")
    for obj in simulated:
        if not showing.is_kept(obj):
            keeping.refuse_rest_position(obj)
    return {obj.name_full for obj in own if not showing.is_kept(obj)}


def _easing(scene: Any, frames: range, ease: int) -> tuple[Numbers, str]:
    """See `Outcome.weights` and `when`. An end of the scene needs no easing."""
    # Motion blur looks a part of a frame before the first.
    inside, when = np.full(len(frames), np.inf), f"frame > {frames[0] - 1}"
    if frames[0] > first_frame(scene):
        inside, when = np.arange(len(frames), dtype=float), f"frame >= {frames[0]}"
    if frames[-1] < last_frame(scene):
        inside = np.minimum(inside, np.arange(len(frames))[::-1])
        when += f" and frame <= {frames[-1]}"
    share = np.minimum(inside / ease, 1) if ease else np.ones(len(frames))
    return share**2 * (3 - 2 * share), when


def _unbakeable(scene: Any, only: set[Any] | None) -> Iterator[report.Line]:
    for obj in scene.objects if only is None else ():
        if obj.library and cast.is_simulated(obj):
            text = "it is linked, so its bake cannot be shown: make a library override"
            yield report.Line(obj.name, text, problem=True)
        if any(map(cast.is_simulated, [*cast.with_instanced([obj])][1:])):
            text = "the bodies in an instance cannot show a bake: Apply > Make Instances Real"
            yield report.Line(obj.name, text, problem=True)


def _show(
    scene: Any, outcome: Outcome, objects: list[Any], own: list[Any], tolerance: float
) -> Work[list[report.Line]]:
    """Puts a take on each of `own` that needs one, and names all that is then off."""
    checked = list(filter(cast.takes_part, objects))
    whole = {obj for obj in own if cast.moves(obj)}
    skeletons = {obj: BakedBones(obj, outcome) for obj in own if cast.is_character(obj)}
    for skeleton in skeletons.values():
        yield from skeleton.solve()
    frames, stale = outcome.frames.astype(int).tolist(), whole | skeletons.keys()
    limit = max(_OFF, tolerance + _ROUNDING)
    for _ in range(_TRIES):
        for done, obj in enumerate(one for one in own if one in stale):
            showing.take_off(obj, showing.during(outcome.when))
            share = tolerance / 2 if obj in whole and obj in skeletons else tolerance
            take = skeletons[obj].take(scene, share) if obj in skeletons else showing.Take([], [])
            if obj in whole:
                take.overrides.append(object_override(scene, obj, outcome, share))
            showing.put_on(obj, take)
            yield Headway("Keying", done / len(stale))
        shown = yield from sample(scene, checked, frames, "Comparing")
        lines, stale = [], set()
        for obj in checked:
            bones = skeletons[obj].points() if obj in skeletons else {}
            errors = _errors(obj, bones, outcome, shown)
            if astray := [name for name, error in errors.items() if error.max() > limit]:
                lines.append(_named(obj, errors, frames, obj in own))
                if "" in astray and obj in own and obj not in whole:
                    whole.add(obj)  # It rides on a baked object, but did not in the simulation.
                    stale.add(obj)
                if obj in skeletons and skeletons[obj].pin(
                    [*filter(None, astray)], shown, tolerance
                ):
                    stale.add(obj)
        if not stale:
            break
    return lines


def _errors(
    obj: Any, bones: dict[str, Numbers], outcome: Outcome, shown: Samples
) -> dict[str, Numbers]:
    """By bone, or "" for the object: metres off on each frame, but for those that are eased."""
    points = {"": corners(obj)[:, : 1 if obj.pose else None]} | bones
    errors = {}
    for bone, own in points.items():
        name = obj.name_full, bone
        gaps = np.linalg.norm((shown.world(name) - outcome.world(name)) @ own, axis=1)
        errors[bone] = gaps.max(1) * outcome.unit * (outcome.weights == 1)
    return errors


def _named(obj: Any, errors: dict[str, Numbers], frames: list[int], baked: bool) -> report.Line:
    bone = max(errors, key=lambda name: errors[name].max())
    if not baked:
        advice = "it depends on something that was baked, so bake it too"
    elif not bone:
        advice = "clear any keys on its bake's constraint, and bake again"
    elif muting.has_driven_ik(obj):
        advice = "drive its IK's Influence instead of its on/off switch, which a bake needs"
    else:
        advice = "untick Connected on it, or turn off the stretching of the bones above it"
    text = (
        f"{bone or 'it'} is shown up to {errors[bone].max() * 1000:,.1f} mm from the simulation,"
        f" at frame {frames[errors[bone].argmax()]}: {advice}"
    )
    return report.Line(obj.name, text, problem=True)


def _displaced(replaced: list[Any]) -> list[report.Line]:
    text = "this bake of an older add-on is saved with the file, with any keys that you set in it"
    shown = (obj.animation_data.action for obj in replaced if version_1.is_showing(obj))
    return [report.Line(action.name, text) for action in shown if is_baked(action)]


def _tidy(scene: Any, replaced: list[Any], old_ropes: list[Any], when: str) -> list[report.Line]:
    """Clears away what the earlier bakes of `replaced` have left in these frames."""
    for obj in replaced:
        if obj.followrig_bake.kept:
            obj.followrig_bake.kept = False
    new = {rope.get(ropes.HOLDER) for rope in ropes.ropes_of(scene) if rope not in old_ropes}
    stale = [
        rope
        for rope in old_ropes
        if muting.overlap(rope.get(ropes.WHEN, ""), when)
        if rope.get(ropes.HOLDER) in new
        or not any(showing.is_showing(body) and body not in replaced for body in ropes.tied(rope))
    ]
    spared = showing.sweep(scene, stale)
    for obj in filter(showing.is_ours, scene.objects):  # Blender numbered them beside the old ones.
        for thing in (obj, obj.animation_data and obj.animation_data.action):
            stem, _, number = thing.name.rpartition(".") if thing else ("", "", "")
            if number.isdigit() and stem not in (
                bpy.data.objects if thing == obj else bpy.data.actions
            ):
                thing.name = stem
    showing.settle_simulation(scene)
    scene.frame_set(scene.frame_current, subframe=scene.frame_subframe)
    text = "you had worked on this action of the last bake, so it is saved with the file"
    return [report.Line(name, text) for name in spared]
