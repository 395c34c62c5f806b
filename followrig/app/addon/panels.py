"""The panels: settings in the Physics and Bone tabs, and the buttons in the viewport's sidebar."""

import math
import textwrap
from typing import Any

import bpy

from followrig.app.addon import settings
from followrig.app.addon.bake import showing
from followrig.app.addon.jobs import Job
from followrig.base.text import printable

_UP_FRONT = ("follow_target", "follow_keep_offset", "follow_preset", "follow_strength")
"""The rest of a follower's settings fold away."""

_TITLES = {"follower": "Tuning", "spring": "Spring Bones"}
_PIXELS_A_LETTER = 7


def _draw_rows(layout: Any, owner: Any, rows: list[dict[str, Any]]) -> None:
    layout.use_property_split = True
    column, values = layout.column(), owner.followrig
    for row in rows:
        key, kind = row["key"], row["kind"]
        unit = settings.unit_of(bpy.context.scene)
        if kind == "nodes":
            listed = [item for item in getattr(values, key) if item.object]
            label = values.bl_rna.properties[f"add_{key}"].name
            for item in listed:
                column.prop(item, "object", text=label)
                label = " "
            column.prop(values, f"add_{key}", text=label)
        elif kind == "flags":
            line = column.row(heading=values.bl_rna.properties[key].name, align=True)
            for index, axis in enumerate("XYZ"):
                line.prop(values, key, index=index, text=axis, toggle=True)
        elif row["keyable"] and settings.is_bone(owner):
            # Older Blenders cannot key a bone's field by themselves, as they find no path to it.
            line = column.row(align=True)
            line.use_property_decorate = False
            line.prop(values, key)
            button = line.operator("followrig.key_bone", text="", icon="KEY_HLT")
            button.bone, button.key = owner.name, key
        elif settings.is_limit(row):
            line = column.row(heading=values.bl_rna.properties[key].name, align=True)
            line.prop(values, f"use_{key}", text="")
            field = line.row()
            field.active = getattr(values, f"use_{key}")
            field.prop(values, key, text="")
        else:
            column.prop(values, f"{key}_kg" if row["unit"] == "kg" and unit != 1 else key)
        if kind == "number" and (used := settings.value_of(owner, row, unit)) != math.inf:
            shown = getattr(values, key) * settings.metres_in(row, unit)
            if not math.isclose(used, shown, rel_tol=1e-5):
                column.label(text=f"The default is in force: {used:g} {row['unit']}", icon="INFO")
        picked = getattr(values, key) if kind == "node" else None
        if picked and picked.type == "ARMATURE":
            column.prop_search(values, f"{key}_bone", picked.data, "bones")
        elif key == "follow_target" and not picked:
            column.label(text="With no target, it follows its own keys", icon="INFO")


def _settings_panels(tab: str) -> list[type]:
    """The main panel of a tab of the Properties editor, and one under it for each group."""
    place = {"bl_space_type": "PROPERTIES", "bl_region_type": "WINDOW", "bl_context": tab}
    main = f"FOLLOWRIG_PT_{tab}"

    def owner_in(context: Any) -> Any:
        obj = context.object
        if tab != "bone":
            return obj
        return obj.pose.bones.get(context.bone.name) if obj and obj.pose and context.bone else None

    def draw_main(panel: Any, context: Any) -> None:
        owner, layout = owner_in(context), panel.layout
        if tab != "bone":
            layout.row().prop(owner.followrig, "role", expand=True)
        if settings.rigid_body(owner):
            layout.label(text="Its mass and shape are its Rigid Body's", icon="RIGID_BODY")
        first = [row for row in settings.rows_of(owner, "follower") if row["key"] in _UP_FRONT]
        _draw_rows(layout, owner, first + settings.rows_of(owner, "body"))

    def folded(group: str) -> type:
        def rows(context: Any) -> list[dict[str, Any]]:
            found = settings.rows_of(owner_in(context), group) if owner_in(context) else []
            return [row for row in found if row["key"] not in _UP_FRONT]

        members = {
            "bl_label": _TITLES.get(group, group.title()),
            "bl_parent_id": main,
            "bl_options": set() if group in ("limbs", "ragdoll", "spring") else {"DEFAULT_CLOSED"},
            "poll": classmethod(lambda _, context: bool(rows(context))),
            "draw": lambda panel, c: _draw_rows(panel.layout, owner_in(c), rows(c)),
        }
        return type(f"{main}_{group}", (bpy.types.Panel,), place | members)

    members = {
        "bl_label": "followrig",
        "poll": classmethod(lambda _, context: owner_in(context) is not None),
        "draw": draw_main,
    }
    groups = dict.fromkeys(row["group"] for row in settings.ROWS.values() if row["group"] != "body")
    return [type(main, (bpy.types.Panel,), place | members), *map(folded, groups)]


def _draw_options(layout: Any, options: Any) -> None:
    column = layout.column(align=True)
    column.prop(options, "pre_roll")
    column.prop(options, "tolerance")
    column.prop(options, "selected")
    column.prop(options, "use_range")
    if options.use_range:
        column = layout.column(align=True)
        for name in ("frame_start", "frame_end", "ease"):
            column.prop(options, name)


def _draw_takes(layout: Any, scene: Any) -> None:
    shown = list(filter(showing.is_showing, scene.objects))
    # Deleting the baked objects leaves their stand-ins, and Blender's own simulation off.
    if not any(map(showing.is_ours, scene.objects)) and not shown:
        return
    kept = [printable(obj.name) for obj in shown if obj.followrig_bake.kept]
    layout.label(text=f"Showing {len(shown)} baked object{'s' * (len(shown) != 1)}", icon="INFO")
    if kept:
        layout.label(text=f"Kept: {', '.join(kept)}", icon="LOCKED", translate=False)
    column = layout.column(align=True)
    row = column.row(align=True)
    row.operator("followrig.keep", icon="LOCKED")
    row.operator("followrig.keep", text="Release", icon="UNLOCKED").release = True
    row = column.row(align=True)
    row.operator("followrig.back_to_keys", icon="LOOP_BACK")
    row.operator("followrig.back_to_keys", text="", icon="RESTRICT_SELECT_OFF").selected = True


class FOLLOWRIG_PT_buttons(bpy.types.Panel):
    bl_label = bl_category = "followrig"
    bl_space_type, bl_region_type = "VIEW_3D", "UI"

    def draw(self, context: Any) -> None:
        if Job.stage:
            self.layout.label(text=str(Job.stage), icon="TIME")
            self.layout.label(text="Esc cancels", icon="BLANK1")
            return
        self.layout.operator_menu_enum("followrig.add_joint", "type", icon="CONSTRAINT")
        column = self.layout.column(align=True)
        column.scale_y = 1.3
        column.operator("followrig.preview", icon="PLAY")
        row = column.row(align=True)
        row.operator("followrig.check", icon="CHECKMARK")
        row.operator("followrig.bake", icon="ACTION")
        _draw_options(self.layout, context.scene.followrig)
        _draw_takes(self.layout, context.scene)
        width = context.region.width / context.preferences.system.ui_scale / _PIXELS_A_LETTER - 9
        name = None
        for line in context.window_manager.followrig_report:
            if line.name != name:
                name, box = line.name, self.layout.box().column(align=True)
                # Blender would translate a name such as "Cube" into the user's language.
                title = {"text": printable(name), "translate": False}
                if name in context.view_layer.objects:
                    box.operator("followrig.select", icon="OBJECT_DATA", **title).name = name
                elif name:
                    box.label(**title)
            for i, text in enumerate(textwrap.wrap(line.text, max(int(width), 10))):
                box.label(text=text, icon="BLANK1" if i else "ERROR" if line.problem else "DOT")


register, unregister = bpy.utils.register_classes_factory(
    (*_settings_panels("physics"), *_settings_panels("bone"), FOLLOWRIG_PT_buttons)
)
