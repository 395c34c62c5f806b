"""The sidebar's buttons. Preview, Check and Bake export the timeline, and run `followrig` on it."""

import json
import subprocess
from pathlib import Path
from typing import Any, ClassVar

import bpy

from followrig.app.addon import baking, keys, program, report
from followrig.app.addon.baked_file import BakedFile
from followrig.app.addon.settings import AddonError
from followrig.base.text import printable

_JOINTS = (
    ("HINGE", "Hinge", "Turns about the new Empty's Z"),
    ("POINT", "Point", "Turns any way"),
    ("SLIDER", "Slider", "Moves along the new Empty's X"),
    ("FIXED", "Fixed", "Holds them as they are"),
)


def _export(scene: Any, purpose: str) -> Path:
    program.command()  # It fails sooner than an export ends.
    name = Path(bpy.data.filepath).stem or "untitled"
    path = Path(bpy.app.tempdir, f"followrig-{purpose}", f"{name}.glb")
    path.parent.mkdir(exist_ok=True)
    users = [obj.animation_data for obj in scene.objects if obj.animation_data]
    known = bpy.ops.export_scene.gltf.get_rna_type().properties
    if "export_animation_mode" in known:
        timeline = {"export_animation_mode": "SCENE", "export_anim_scene_split_object": False}
    else:
        strips = any(not track.mute for data in users for track in data.nla_tracks)
        timeline = {"export_nla_strips": strips, "export_anim_single_armature": False}
    mode = bpy.context.object.mode if bpy.context.object else "OBJECT"
    try:
        bpy.ops.export_scene.gltf(
            filepath=str(path),
            export_format="GLB",
            export_extras=True,
            export_apply=True,
            export_cameras=True,
            export_force_sampling=True,
            use_active_scene=True,
            **timeline,
        )
    except RuntimeError as error:
        cause = [line for line in str(error).splitlines() if "Error: " in line][-1:] or [str(error)]
        raise AddonError(f"the export failed: {cause[0].partition('Error: ')[2]}") from None
    if mode != "OBJECT":  # The exporter leaves it.
        bpy.ops.object.mode_set(mode=mode)
    return path


def _seconds(scene: Any) -> float:
    return float(max(scene.frame_end, 1) / keys.frame_rate(scene))


class _Button:
    """`press` returns the line for the status bar."""

    report: Any

    def press(self, scene: Any) -> str:
        raise NotImplementedError

    def execute(self, context: Any) -> set[str]:
        try:
            self.report({"INFO"}, self.press(context.scene))
        except AddonError as error:
            report.show([report.Line("", str(error), problem=True)])
            self.report({"ERROR"}, printable(str(error)))
            return {"CANCELLED"}
        return {"FINISHED"}


class FOLLOWRIG_OT_preview(_Button, bpy.types.Operator):
    """Play the scene with its physics in followrig's viewer, which reloads if it is open"""

    bl_idname, bl_label = "followrig.preview", "Preview"

    def press(self, scene: Any) -> str:
        path = _export(scene, "preview")
        viewers = bpy.app.driver_namespace.setdefault("followrig_viewers", {})
        if path in viewers and viewers[path].poll() is None:
            return "The viewer is reloading"
        log = path.with_suffix(".log")
        with log.open("w") as said:
            viewer = program.start(
                "view", path, stdout=subprocess.DEVNULL, stderr=said, cwd=path.parent
            )
        viewers[path] = viewer

        def watch() -> float | None:
            if viewer.poll():
                failure = program.failure(log.read_text(encoding="utf-8"))
                report.show([report.Line("", str(failure), problem=True)])
            return 0.5 if viewer.returncode is None else None

        bpy.app.timers.register(watch)
        return "The viewer is opening"


class FOLLOWRIG_OT_check(_Button, bpy.types.Operator):
    """Simulate the scene, and report what goes wrong, by object"""

    bl_idname, bl_label = "followrig.check", "Check"

    def press(self, scene: Any) -> str:
        path = _export(scene, "check")
        printed, _ = program.run("check", path, "--json", "--seconds", _seconds(scene))
        lines = report.lines() + report.from_check(json.loads(printed))
        problems = sum(line.problem for line in lines)
        report.show(lines or [report.Line("", "Nothing went wrong")])
        return f"followrig found {problems or 'no'} problem{'s' * (problems != 1)}"


class FOLLOWRIG_OT_bake(_Button, bpy.types.Operator):
    """Simulate the scene, and play the motion here as new actions. Your own keys are kept"""

    bl_idname, bl_label = "followrig.bake", "Bake"
    bl_options: ClassVar = {"REGISTER", "UNDO"}
    __annotations__ = {
        "pre_roll": bpy.props.FloatProperty(
            name="Pre-roll",
            description="How long things may settle before the first frame",
            min=0,
            max=600,
            unit="TIME_ABSOLUTE",
        )
    }

    def press(self, scene: Any) -> str:
        path = _export(scene, "bake")
        baked = path.with_suffix(".baked.glb")
        options = ["--fps", keys.frame_rate(scene), "--seconds", _seconds(scene)]
        options += ["--pre-roll", self.pre_roll] if self.pre_roll else []
        _, warnings = program.run("bake", path, "-o", baked, *options)
        report.show(report.lines() + [report.Line("", text, problem=True) for text in warnings])
        moved = baking.bring_back(
            scene, BakedFile(baked), range(scene.frame_start, scene.frame_end + 1)
        )
        if not moved:
            raise AddonError("there is nothing to bake: make something a Free body or a Follower")
        return f"Baked {len(moved)} object{'s' * (len(moved) != 1)}"


class FOLLOWRIG_OT_back_to_keys(_Button, bpy.types.Operator):
    """Put the bake away, and play your own actions again"""

    bl_idname, bl_label = "followrig.back_to_keys", "Back to Keys"
    bl_options: ClassVar = {"REGISTER", "UNDO"}

    def press(self, scene: Any) -> str:
        baking.back_to_keys(scene)
        return "Your own keys play again"


class FOLLOWRIG_OT_add_joint(bpy.types.Operator):
    """Join two selected bodies, or one to the world, by a Rigid Body Constraint at the 3D cursor"""

    bl_idname, bl_label = "followrig.add_joint", "Add Joint"
    bl_options: ClassVar = {"REGISTER", "UNDO"}
    __annotations__ = {"type": bpy.props.EnumProperty(name="Type", items=_JOINTS)}

    @classmethod
    def poll(cls, context: Any) -> bool:
        cls.poll_message_set("Select one or two objects, in Object Mode")
        return context.mode == "OBJECT" and len(context.selected_objects) in (1, 2)

    def execute(self, context: Any) -> set[str]:
        ends = sorted(context.selected_objects, key=lambda obj: obj == context.object)
        if context.scene.rigidbody_world is None:
            bpy.ops.rigidbody.world_add()
        bpy.ops.object.empty_add(type="ARROWS", radius=0.25, location=context.scene.cursor.location)
        context.object.name = self.type.title()
        bpy.ops.rigidbody.constraint_add(type=self.type)
        constraint = context.object.rigid_body_constraint
        constraint.object1, constraint.object2 = [None, *ends][-2:]
        return {"FINISHED"}


class FOLLOWRIG_OT_select(bpy.types.Operator):
    """Select this object"""

    bl_idname, bl_label = "followrig.select", "Select"
    bl_options: ClassVar = {"INTERNAL", "UNDO"}
    __annotations__ = {"name": bpy.props.StringProperty()}

    def execute(self, context: Any) -> set[str]:
        objects = context.view_layer.objects
        for obj in objects:
            obj.select_set(obj.name == self.name)
        objects.active = objects.get(self.name)
        return {"FINISHED"}


register, unregister = bpy.utils.register_classes_factory(
    (
        FOLLOWRIG_OT_preview,
        FOLLOWRIG_OT_check,
        FOLLOWRIG_OT_bake,
        FOLLOWRIG_OT_back_to_keys,
        FOLLOWRIG_OT_add_joint,
        FOLLOWRIG_OT_select,
    )
)
