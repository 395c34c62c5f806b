"""The panels, drawn by real Blender in a window."""

import subprocess

import pytest
from support.blender import SCENES, command, own_settings
from support.xvfb import xvfb

from followrig.app import cli

SCRIPT = """
import runpy, sys, bpy
globals().update(runpy.run_path({scenes!r}))
bpy.ops.preferences.addon_install(filepath=sys.argv[-1])
bpy.ops.preferences.addon_enable(module="followrig_blender")

def noting(draw):
    def noted(panel, context):
        draw(panel, context)
        print("drew", type(panel).__name__)
    return noted

panels = [p for p in bpy.types.Panel.__subclasses__() if p.__name__.startswith("FOLLOWRIG")]
for panel in reversed(panels):
    bpy.utils.unregister_class(panel)
for panel in panels:  # Open, and in the sidebar's first tab.
    panel.bl_options, panel.draw = set(), noting(panel.draw)
    if panel.bl_region_type == "UI":
        panel.bl_category = "Item"
    bpy.utils.register_class(panel)

def steps():
    window = bpy.context.window_manager.windows[0]
    areas = {{area.type: area for area in window.screen.areas}}
    areas["VIEW_3D"].spaces.active.show_region_ui = True
    with bpy.context.temp_override(window=window, area=areas["VIEW_3D"]):
        doll = armature("Doll", (0, 0, 0), ("Tail", (0, 0, 0), (0, 1, 0)))
        doll.followrig.follow_ragdoll = doll.pose.bones[0].followrig.follow_spring = True
        doll.followrig.follow_limbs, doll.pose.bones[0].followrig.follow_reach = True, empty("Goal")
        crate = box("Crate", (1, 1, 1), (0, 0, 0), "FOLLOWER", follow_target=doll)
        assign(crate.followrig, follow_tether=doll, add_follow_ignore=doll)
        bpy.ops.rigidbody.object_add()
        bpy.ops.rigidbody.constraint_add()
        export(bpy.app.tempdir + "a.glb")
    doll.data.bones.active = doll.data.bones[0]
    for obj, tab in (crate, "PHYSICS"), (doll, "PHYSICS"), (doll, "BONE"):
        bpy.context.view_layer.objects.active = obj
        yield 0.2
        areas["PROPERTIES"].spaces.active.context = tab
        yield 0.2
    bpy.ops.wm.quit_blender()

script = steps()
bpy.app.timers.register(lambda: next(script, None), first_interval=0.2)
"""


@pytest.mark.slow
def test_every_panel_draws(tmp_path):
    (tmp_path / "draw.py").write_text(SCRIPT.format(scenes=str(SCENES)))
    words = command("blender", tmp_path / "draw.py", tmp_path / "a.zip")
    words.remove("--background")
    assert cli.main(["addon", "-o", str(tmp_path / "a.zip")]) == 0
    with xvfb((800, 600)) as display:
        variables = own_settings(tmp_path) | {"DISPLAY": display}
        result = subprocess.run(words, env=variables, capture_output=True, text=True, timeout=300)
    assert "Traceback" not in result.stderr
    assert "rna_uiItem" not in result.stdout, "a field or an operator does not exist"
    lines = result.stdout.splitlines()
    drawn = {line.partition("FOLLOWRIG_PT_")[2] for line in lines if line.startswith("drew")}
    groups = "follower", "trigger", "tether", "joint", "limbs", "ragdoll", "spring"
    bones = "bone", "bone_limbs", "bone_ragdoll", "bone_spring"
    assert drawn == {"buttons", "physics", *(f"physics_{group}" for group in groups), *bones}
