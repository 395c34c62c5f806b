"""Runs inside Blender, for blender.py: installs the add-on, then answers questions."""

import ast
import json
import os
import sys
import traceback

import bpy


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


def assign(holder, **values):
    for name, value in values.items():
        setattr(holder, name, value)
    return holder


def key(holder, path, *pairs):
    """Keys of (frame, value)."""
    for frame, value in pairs:
        setattr(holder, path, value)
        holder.keyframe_insert(path, frame=frame)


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
