"""Runs inside Blender, for blender.py: installs the add-on, then answers questions."""

import ast
import json
import os
import sys
import traceback

import bpy
from mathutils import Vector


def box(name, size, location, role=None, rigid=None, **settings):
    """A cube that is scaled to size. `rigid` is the type of Blender's own Rigid Body."""
    bpy.ops.mesh.primitive_cube_add(size=1, location=location)
    obj = bpy.context.object
    obj.name, obj.scale = name, size
    if rigid:
        bpy.ops.rigidbody.object_add(type=rigid)
        obj.rigid_body.collision_shape = "BOX"
    if role:
        obj.followrig.role = role
    return assign(obj.rigid_body if rigid else obj.followrig, **settings) and obj


def empty(name, location=(0, 0, 0), rotation=(0, 0, 0)):
    bpy.ops.object.empty_add(location=location, rotation=rotation)
    bpy.context.object.name = name
    return bpy.context.object


def joint(name, kind, first, second, location, rotation=(0, 0, 0), **settings):
    obj = empty(name, location, rotation)
    bpy.ops.rigidbody.constraint_add(type=kind)
    assign(obj.rigid_body_constraint, object1=first, object2=second, **settings)
    return obj


def armature(name, location, *bones):
    """A chain of bones, each given as its name, head and tail, with a skinned box on each."""
    bpy.ops.object.armature_add(location=location, enter_editmode=True)
    obj, parent = bpy.context.object, None
    obj.name = name
    obj.data.edit_bones.remove(obj.data.edit_bones[0])
    for bone, head, tail in bones:
        parent = assign(obj.data.edit_bones.new(bone), head=head, tail=tail, parent=parent)
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone, head, tail in bones:
        ends = list(zip(head, tail, strict=True))
        size, middle = [max(abs(b - a), 0.1) for a, b in ends], [(a + b) / 2 for a, b in ends]
        skin = box(f"{bone} skin", size, middle)
        bpy.ops.object.transform_apply()
        skin.parent = skin.modifiers.new("Armature", "ARMATURE").object = obj
        skin.vertex_groups.new(name=bone).add(range(8), 1, "REPLACE")
    return obj


def man(name="Man", scale=0.01):
    """A figure of boxes, 1.7 m tall, whose armature is scaled as Mixamo's is."""
    rows = [
        ("Hips", None, (0, 0, 0.95), (0, 0, 1.15), 0.28),
        ("Chest", "Hips", (0, 0, 1.15), (0, 0, 1.45), 0.3),
        ("Head", "Chest", (0, 0, 1.45), (0, 0, 1.7), 0.18),
    ]
    for side, x in ("L", 1), ("R", -1):
        arm = [(along * x, 0, 1.4) for along in (0.2, 0.48, 0.74, 0.88, 0.9)]
        leg = (0.1 * x, 0, 0.92), (0.1 * x, -0.02, 0.5), (0.1 * x, 0, 0.02)
        limbs = (
            ("Chest", ("Arm", "Forearm", "Hand", "Finger"), arm, (0.09, 0.08, 0.07, 0.01)),
            ("Hips", ("Thigh", "Shin"), leg, (0.13, 0.1)),
        )
        for parent, bones, points, widths in limbs:
            for bone, head, tail, width in zip(bones, points, points[1:], widths, strict=False):
                rows.append((f"{bone}.{side}", parent, head, tail, width))
                parent = rows[-1][0]
    bpy.ops.object.armature_add(enter_editmode=True)
    obj = assign(bpy.context.object, name=name, scale=[scale] * 3)
    bones = obj.data.edit_bones
    bones.remove(bones[0])
    for bone, parent, head, tail, _ in rows:
        ends = {"head": Vector(head) / scale, "tail": Vector(tail) / scale}
        assign(bones.new(bone), parent=bones.get(parent or ""), **ends)
    bpy.ops.object.mode_set(mode="OBJECT")
    parts = []
    for bone, _, head, tail, width in rows:
        span = Vector(tail) - Vector(head)
        parts.append(box("Skin", [max(abs(v), width) for v in span], Vector(head) + span / 2))
        parts[-1].vertex_groups.new(name=bone).add(range(8), 1, "REPLACE")
    for part in parts:
        part.select_set(True)
    bpy.ops.object.transform_apply()
    bpy.ops.object.join()
    attach(bpy.context.object, obj).modifiers.new("Armature", "ARMATURE").object = obj
    return obj


def attach(child, parent):
    """As Ctrl P does."""
    bpy.context.view_layer.update()
    return assign(child, parent=parent, matrix_parent_inverse=parent.matrix_world.inverted())


def select(*objects):
    for obj in bpy.context.view_layer.objects:
        obj.select_set(obj in objects)


def curves(action):
    return sys.modules["followrig_blender"].keys.curves(action, None)


def state():
    """All that a button must leave as it was, as plain values."""

    def fields(thing, *names):
        return [repr(getattr(thing, name, None)) for name in names]

    def owner(one):
        return [fields(c, "name", "mute", "influence", "target") for c in one.constraints]

    def animation(data):
        return data and [
            fields(data, "action", "use_tweak_mode", "action_influence", "action_blend_type"),
            sorted((curve.data_path, curve.driver.expression) for curve in data.drivers),
            [fields(track, "name", "mute", "is_solo") for track in data.nla_tracks],
        ]

    scene, data = bpy.context.scene, bpy.data
    return {
        "scene": [scene.frame_current, bpy.context.mode, fields(scene.rigidbody_world, "enabled")],
        "data": [sorted(kind.keys()) for kind in (data.objects, data.collections, data.curves)],
        "keys": {
            action.name: [[tuple(p.co) for p in c.keyframe_points] for c in curves(action)]
            for action in data.actions
        },
        **{
            obj.name: [
                fields(obj, "parent", "matrix_basis", "hide_viewport"),
                animation(obj.animation_data),
                [owner(one) for one in (obj, *(obj.pose.bones if obj.pose else ()))],
            ]
            for obj in scene.objects
        },
    }


def assign(holder, **values):
    for name, value in values.items():
        setattr(holder, name, value)
    return holder


def key(holder, path, *pairs):
    """Keys of (frame, value)."""
    for frame, value in pairs:
        setattr(holder, path, value)
        holder.keyframe_insert(path, frame=frame)


def key_bone(bone, setting, *pairs):
    """The same for a bone's setting, by its button."""
    bpy.context.view_layer.objects.active = bone.id_data
    for frame, value in pairs:
        bpy.context.scene.frame_set(frame)
        setattr(bone.followrig, setting, value)
        bpy.ops.followrig.key_bone(bone=bone.name, key=setting)


def export(path, **options):
    bpy.ops.export_scene.gltf(filepath=path, **options)
    return path


def matrices(obj, frames):
    """Its matrix in the world at each of these frames."""
    found = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        bone = isinstance(obj, bpy.types.PoseBone)
        matrix = obj.id_data.matrix_world @ obj.matrix if bone else obj.matrix_world
        found.append([list(row) for row in matrix])
    return found


def report():
    return [
        [one.name, one.text, one.problem] for one in bpy.context.window_manager.followrig_report
    ]


def refusal(operator, **options):
    try:
        operator(**options)
    except RuntimeError as error:
        return str(error)
    raise AssertionError("it was not refused")


def serve(archive, answers):
    bpy.ops.preferences.addon_install(filepath=archive)
    bpy.ops.preferences.addon_enable(module="followrig_blender")
    names = dict(globals())
    for question in sys.stdin:
        source, given = json.loads(question)
        value = error = None
        try:
            body = ast.parse(source).body
            last = body.pop().value if isinstance(body[-1], ast.Expr) else ast.Constant(None)
            names |= given
            exec(compile(ast.Module(body, []), "<test>", "exec"), names)
            value = eval(ast.unparse(last), names)
        except Exception:
            error = traceback.format_exc()
        answers.write(json.dumps([value, error], default=repr) + "\n")
        answers.flush()


if __name__ == "__main__":
    serve(sys.argv[-2], os.fdopen(int(sys.argv[-1]), "w"))
