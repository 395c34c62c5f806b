"""The tutorial's drawbridge. It needs the add-on:
`blender --background --python drawbridge.py -- drawbridge.glb`."""

import math
import sys

import bpy


def add_box(name, size, center, color, origin=None):
    bpy.ops.mesh.primitive_cube_add(size=1, location=center)
    box = bpy.context.object
    box.name, box.scale = name, size
    bpy.ops.object.transform_apply(location=False, rotation=False, scale=True)
    bpy.context.scene.cursor.location = origin or center
    bpy.ops.object.origin_set(type="ORIGIN_CURSOR")
    material = bpy.data.materials.new(name)
    material.diffuse_color = (*color, 1)
    if material.node_tree:  # from Blender 5.0
        shader = next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
        shader.inputs["Base Color"].default_value = material.diffuse_color
    box.data.materials.append(material)
    return box


def add_joint(kind, first, second, location):
    for obj in bpy.data.objects:
        obj.select_set(obj in (first, second))
    bpy.context.view_layer.objects.active = second
    bpy.context.scene.cursor.location = location
    bpy.ops.followrig.add_joint(type=kind)
    return bpy.context.object


for old in list(bpy.data.objects):
    bpy.data.objects.remove(old)
STONE, WOOD, IRON, RED = (
    (0.35, 0.38, 0.43),
    (0.7, 0.35, 0.08),
    (0.03, 0.03, 0.04),
    (0.7, 0.04, 0.04),
)

# 1. The parts.
gate = add_box("Gate", (1, 3, 4), (-0.7, 0, 1), STONE)
bank = add_box("Bank", (2, 3, 1), (3.7, 0, -0.55), STONE)
deck = add_box("Deck", (3, 2, 0.1), (1.5, 0, 0), WOOD)
arm = add_box("Arm", (3, 2, 0.1), (1.5, 0, 2.5), RED, origin=(0, 0, 2.5))
gate.followrig.role = bank.followrig.role = "STATIC"
deck.followrig.role, deck.followrig.mass = "FREE", 100
arm.followrig.role, arm.followrig.mass = "FOLLOWER", 300

# 2. The keys.
for frame, degrees in ((1, 0), (72, -60), (96, -60), (168, 0)):
    arm.rotation_euler.y = math.radians(degrees)
    arm.keyframe_insert("rotation_euler", frame=frame)
bpy.context.scene.frame_end = 192

# 3. The hinge. It turns about its Empty's Z.
add_joint("HINGE", gate, deck, (0, 0, 0)).rotation_euler.x = math.radians(90)

# 4. The chains.
for y in (-0.9, 0.9):
    above = arm
    for top in (2.45, 1.85, 1.25, 0.65):
        link = add_box("Link", (0.08, 0.08, 0.55), (2.9, y, top - 0.3), IRON)
        link.followrig.role, link.followrig.mass = "FREE", 3
        add_joint("POINT", above, link, (2.9, y, top))
        above = link
    add_joint("POINT", above, deck, (2.9, y, 0.05))

if "--" in sys.argv:
    bpy.ops.export_scene.gltf(filepath=sys.argv[sys.argv.index("--") + 1])
