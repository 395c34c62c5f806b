"""The tutorial's door, with no add-on: `blender --background --python door.py -- door.glb`."""

import math
import sys

import bpy


def add_box(name, size, center, color):
    bpy.ops.mesh.primitive_cube_add(size=1, location=center)
    box = bpy.context.object
    box.name, box.scale = name, size
    bpy.ops.object.transform_apply(location=False, rotation=False, scale=True)
    material = bpy.data.materials.new(name)
    material.diffuse_color, material.roughness = (*color, 1), 0.8
    if material.node_tree:  # From Blender 5.0 a new material has nodes, and they are exported.
        shader = next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
        shader.inputs["Base Color"].default_value = material.diffuse_color
        shader.inputs["Roughness"].default_value = material.roughness
    box.data.materials.append(material)
    return box


def add_empty(name, location):
    bpy.ops.object.empty_add(type="PLAIN_AXES", location=location)
    bpy.context.object.name = name
    return bpy.context.object


bpy.ops.wm.read_factory_settings(use_empty=True)

# The floor, the door and a crate.
floor = add_box("Floor", (5, 5, 0.2), (0, 0, -0.1), (0.3, 0.33, 0.36))
door = add_box("Door", (1, 0.08, 2), (0.5, 0, 1.02), (0.05, 0.45, 0.2))
bpy.ops.object.origin_set(type="ORIGIN_CURSOR")  # the cursor is still at the world's origin
crate = add_box("Crate", (0.4, 0.4, 0.4), (0.6, 0.5, 0.2), (0.7, 0.35, 0.08))

# The target.
hinge = add_empty("Hinge", (0, 0, 0))
for frame, degrees in ((1, 0), (49, 100), (73, 100), (121, 0)):
    hinge.rotation_euler.z = math.radians(degrees)
    hinge.keyframe_insert("rotation_euler", frame=frame)
bpy.context.scene.frame_end = 121

# The wiring.
floor["mass"] = 0.0
crate["mass"] = 5.0
door["mass"] = 20.0
door["follow_target"] = "Hinge"

if "--dial" in sys.argv:  # Let go of the door.
    grip = add_empty("Grip", (1, 0, 3))
    for frame, strength in ((60, 1), (61, 0)):
        grip.location.x = strength
        grip.keyframe_insert("location", frame=frame)
    door["follow_strength"] = "Grip"

bpy.context.scene.frame_set(1)
bpy.ops.export_scene.gltf(
    filepath=sys.argv[sys.argv.index("--") + 1],
    export_format="GLB",
    export_extras=True,  # Include > Data > Custom Properties
    export_yup=True,
    export_apply=True,
    export_animations=True,
    export_force_sampling=True,
)
