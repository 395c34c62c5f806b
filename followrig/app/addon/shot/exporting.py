"""Writes the file that a button gives to `followrig`. formats/shots.py reads what is added here."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np

from followrig.app.addon import export, keys, program, report, settings
from followrig.app.addon.bake import showing
from followrig.app.addon.jobs import Headway, Work
from followrig.app.addon.settings import AddonError
from followrig.app.addon.shot import cast
from followrig.app.addon.shot.glb import Glb
from followrig.app.addon.shot.layout import NodeLayout
from followrig.app.addon.shot.matrices import parts, turned
from followrig.app.addon.shot.sampling import Numbers, Samples, borrowed, sample

SHOT = "followrig_shot"
_EARTH = 9.81
_SURGE = 4
"""How many times faster than in the frame before a body may arrive."""


class ShotFile(NamedTuple):
    path: Path
    layout: NodeLayout
    fps: float
    notes: list[report.Line]


def export_shot(
    scene: Any, purpose: str, frames: range, pre_roll: float, only: Collection[Any] | None = None
) -> Work[ShotFile]:
    """Kept takes, and all but `only`, are obstacles that move as they are now shown."""
    program.command()  # It fails sooner than an export ends.
    name = Path(bpy.data.filepath).stem or "untitled"
    path = Path(bpy.app.tempdir, f"followrig-{purpose}", f"{name}.glb")
    path.parent.mkdir(exist_ok=True)
    draft, unit = path.with_suffix(".draft.glb"), settings.unit_of(scene)
    fps = scene.render.fps / scene.render.fps_base
    own = [obj for obj in scene.objects if not showing.is_ours(obj)]
    held = {obj for obj in own if showing.is_kept(obj) or not (only is None or obj in only)}
    with borrowed(scene), showing.lifted([obj for obj in own if obj not in held]):
        objects = list(dict.fromkeys(cast.with_instanced(own)))
        keyed = {
            (obj.name_full, owner.name if owner != obj else ""): list(keys.find(obj, owner, paths))
            for obj in objects
            if (paths := keys.keyed_paths(obj))
            for owner in (obj, *(obj.pose.bones if obj.pose else ()))
        }
        samples = yield from sample(scene, objects, frames, "Reading the keys", keyed)
        before = yield from sample(
            scene, objects, [frames[0] - 2, frames[0] - 1], "Reading the keys"
        )
        _refuse_infinite(samples)
        scene.frame_set(frames[0])
        yield Headway("Exporting", 0)
        layout = NodeLayout(samples, len(frames), unit)
        _run_exporter(draft, layout, materials=purpose == "preview")
    glb, notes = Glb(draft), report.lines()
    layout.add_clip(glb, scene.name, fps)
    for obj in (obj for obj in own if obj.followrig.role == "FREE" and cast.moves(obj)):
        if (node := layout.nodes.get((obj.name_full, ""))) is not None:
            way = np.concatenate([before.worlds[obj.name_full], samples.worlds[obj.name_full][:1]])
            extras = glb.json["nodes"][node].setdefault("extras", {})
            extras |= _arrival(way, fps, unit) | extras
    obstacles = {obj.name_full for obj in held if cast.is_simulated(obj)}
    glb.json["asset"]["extras"] = {
        SHOT: {
            "version": 1,
            "timing": [frames[0], fps, pre_roll],
            "gravity": _gravity(scene, unit),
            "obstacles": layout.nodes_of(obstacles, instanced=only is not None),
        }
    }
    glb.save(draft)
    draft.replace(path)  # An open viewer must not see half a file.
    if any(path in ("gravity", "use_gravity") for path, _ in keys.keyed_paths(scene)):
        notes.append(report.problem("keys on the scene's gravity are ignored: clear them"))
    if unit < 1 and 0 < (pull := np.linalg.norm(_gravity(scene, unit))) < _EARTH * unit:
        text = f"at this Unit Scale gravity is only {pull:.2g} m/s^2: see Scene > Gravity"
        notes.append(report.problem(text))
    return ShotFile(path, layout, fps, notes)


def _run_exporter(path: Path, layout: NodeLayout, *, materials: bool) -> None:
    try:
        with export.laid_out(layout):
            bpy.ops.export_scene.gltf(
                filepath=str(path),
                export_format="GLB",
                export_extras=True,
                export_apply=True,
                export_cameras=True,
                export_animations=False,
                export_materials="EXPORT" if materials else "NONE",
                # Before 3.6 this also makes the present pose the bones' rest pose.
                export_current_frame=bpy.app.version >= (3, 6),
                use_active_scene=True,
            )
    except RuntimeError as error:
        cause = [line for line in str(error).splitlines() if "Error: " in line][-1:] or [str(error)]
        raise AddonError(f"the export failed: {cause[0].partition('Error: ')[2]}") from None


def _refuse_infinite(samples: Samples) -> None:
    poses = ((name, matrices) for (name, _), matrices in samples.poses.items())
    for name, matrices in (*samples.worlds.items(), *poses):
        if not np.isfinite(matrices).all():
            raise AddonError(f"{name!r} is not at a finite place: check its drivers")


def _arrival(way: Numbers, fps: float, unit: float) -> dict[str, Any]:
    """The starting velocities of a free body, from its matrices on three frames up to the first."""
    places, turns, _ = parts(way)
    steps = turned(turns[:-1] * (-1, -1, -1, 1), turns[1:])
    sines = np.linalg.norm(steps[:, :3], axis=1, keepdims=True)
    rates = {
        "follow_start_velocity": np.diff(places, axis=0) * unit * fps,
        "follow_start_spin": steps[:, :3]
        * 2
        * np.arctan2(sines, steps[:, 3:])
        / (sines + 1e-30)
        * fps,
    }
    return {
        key: rate.tolist()
        for key, (earlier, rate) in rates.items()
        # What sets off only in the last frame has jumped, as at a cut.
        if 1e-3 < abs(rate).max() <= min(_SURGE * abs(earlier).max(), settings.ROWS[key]["high"])
    }


def _gravity(scene: Any, unit: float) -> list[float]:
    """In m/s^2. To Blender's panel and its rigid bodies the number is in scene units. But Blender
    leaves its default of 9.81 as it is when Unit Scale changes, so that one number is Earth's."""
    gravity, world = np.array(scene.gravity) * scene.use_gravity, scene.rigidbody_world
    if not math.isclose(np.linalg.norm(gravity), _EARTH, rel_tol=1e-3):
        gravity *= unit
    if world:
        gravity *= world.effector_weights.gravity * world.effector_weights.all
    return [float(part) for part in gravity]
