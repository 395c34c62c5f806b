"""The sidebar's buttons. Preview, Check and Bake export the timeline, and run `followrig` on it."""

import json
import subprocess
from dataclasses import replace
from typing import Any, ClassVar

import bpy

from followrig.app.addon import program, report
from followrig.app.addon.bake import baking, keeping, showing
from followrig.app.addon.jobs import Job, Work
from followrig.app.addon.settings import AddonError
from followrig.app.addon.shot import cast
from followrig.app.addon.shot.exporting import ShotFile, export_shot
from followrig.app.addon.shot.options import fields, first_frame, options_of

_JOINTS = (
    ("HINGE", "Hinge", "Turns about the new Empty's Z"),
    ("POINT", "Point", "Turns any way"),
    ("SLIDER", "Slider", "Moves along the new Empty's X"),
    ("FIXED", "Fixed", "Holds them as they are"),
)


def _whole_shot(scene: Any, purpose: str) -> Work[ShotFile]:
    frames = replace(options_of(scene), use_range=False).frames(scene)
    return export_shot(scene, purpose, frames, scene.followrig.pre_roll)


def _leave_edit_mode() -> None:
    """In Edit Mode, Undo takes back only changes to the data that is being edited."""
    if bpy.context.mode not in ("OBJECT", "POSE"):
        bpy.ops.object.mode_set(mode="OBJECT")


class FOLLOWRIG_OT_preview(Job, bpy.types.Operator):
    """Play the scene with its physics in followrig's viewer, which reloads if it is open"""

    bl_idname, bl_label = "followrig.preview", "Preview"

    def work(self, scene: Any) -> Work[str]:
        path = (yield from _whole_shot(scene, "preview")).path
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
                report.show([report.problem(str(failure))])
            return 0.5 if viewer.returncode is None else None

        bpy.app.timers.register(watch)
        return "The viewer is opening"


class FOLLOWRIG_OT_check(Job, bpy.types.Operator):
    """Simulate the scene, and report what goes wrong, by object"""

    bl_idname, bl_label = "followrig.check", "Check"

    def work(self, scene: Any) -> Work[str]:
        first = first_frame(scene)
        shot = yield from _whole_shot(scene, "check")
        printed, _ = yield from program.run("check", shot.path, "--json")
        lines = shot.notes + report.from_check(json.loads(printed), first, shot.fps)
        problems = sum(line.problem for line in lines)
        report.show(lines or [report.Line("", "Nothing went wrong")])
        return f"followrig found {problems or 'no'} problem{'s' * (problems != 1)}"


class FOLLOWRIG_OT_bake(Job, bpy.types.Operator):
    """Simulate the scene, and show the motion here. Your own keys are left as they are"""

    bl_idname, bl_label = "followrig.bake", "Bake"
    bl_options: ClassVar = {"UNDO"}
    __annotations__ = fields("SKIP_SAVE")

    def work(self, scene: Any) -> Work[str]:
        said = yield from baking.bake(scene, options_of(scene, self.properties))
        _leave_edit_mode()
        return said


class FOLLOWRIG_OT_back_to_keys(bpy.types.Operator):
    """Put the bake away, except for kept takes, and play your own keys again"""

    bl_idname, bl_label = "followrig.back_to_keys", "Back to Keys"
    bl_options: ClassVar = {"UNDO"}
    __annotations__ = {"selected": bpy.props.BoolProperty(name="Selected", options={"SKIP_SAVE"})}

    @classmethod
    def poll(cls, _: Any) -> bool:
        return Job.stage is None

    def execute(self, context: Any) -> set[str]:
        _leave_edit_mode()
        only = cast.selection(context.view_layer) if self.selected else None
        self.report({"INFO"}, baking.back_to_keys(context.scene, only))
        return {"FINISHED"}


class FOLLOWRIG_OT_keep(Job, bpy.types.Operator):
    """A kept take stays as it is, and is an obstacle in later bakes. This acts on the selection"""

    bl_idname, bl_label = "followrig.keep", "Keep"
    bl_options: ClassVar = {"UNDO"}
    __annotations__ = {"release": bpy.props.BoolProperty(name="Release", options={"SKIP_SAVE"})}

    def work(self, scene: Any) -> Work[str]:
        selected = cast.selection(bpy.context.view_layer)
        takes = [obj for obj in selected if showing.is_showing(obj) and not obj.library]
        if not takes:
            raise AddonError("select an object that shows a bake")
        if not self.release:
            yield from keeping.keep(scene, takes)
        _leave_edit_mode()
        if self.release:
            keeping.release(scene, takes)
        report.redraw()
        return (
            f"{'Released' if self.release else 'Kept'} {len(takes)} take{'s' * (len(takes) != 1)}"
        )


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


class FOLLOWRIG_OT_key_bone(bpy.types.Operator):
    """Key this setting of the bone on this frame"""

    bl_idname, bl_label = "followrig.key_bone", "Insert Keyframe"
    bl_options: ClassVar = {"INTERNAL", "UNDO"}
    __annotations__ = {"bone": bpy.props.StringProperty(), "key": bpy.props.StringProperty()}

    def execute(self, context: Any) -> set[str]:
        path = context.object.pose.bones[self.bone].path_from_id()
        context.object.keyframe_insert(f"{path}.followrig.{self.key}", group=self.bone)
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
        FOLLOWRIG_OT_keep,
        FOLLOWRIG_OT_add_joint,
        FOLLOWRIG_OT_key_bone,
        FOLLOWRIG_OT_select,
    )
)
