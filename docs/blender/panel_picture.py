"""Draws the manual's picture of the add-on, in a Blender that has it:

xvfb-run -s "-screen 0 1300x800x24" blender -p 0 0 1300 800 --enable-event-simulate \\
    --python docs/blender/panel_picture.py
"""

import runpy
from pathlib import Path

import bpy
from mathutils import Euler

FOLDER = Path(__file__).resolve().parent


def drag(window, start, end):
    for kind, value, (x, y) in (
        ("MOUSEMOVE", "NOTHING", start),
        ("LEFTMOUSE", "PRESS", start),
        ("MOUSEMOVE", "NOTHING", end),
        ("LEFTMOUSE", "RELEASE", end),
    ):
        window.event_simulate(kind, value, x=x, y=y)
        yield


def steps():
    """Blender redraws at each `yield`."""
    window = bpy.context.window_manager.windows[0]
    areas = {area.type: area for area in window.screen.areas}
    view, properties = areas["VIEW_3D"], areas["PROPERTIES"]
    with bpy.context.temp_override(window=window, area=areas["OUTLINER"]):
        bpy.ops.screen.area_close()
    yield from drag(window, (properties.x - 1, 400), (properties.x - 130, 400))
    with bpy.context.temp_override(window=window, area=view):
        runpy.run_path(str(FOLDER / "drawbridge.py"))
        arm = bpy.data.objects["Arm"]
        arm.followrig.keyframe_insert("follow_strength", frame=1)
        bpy.ops.followrig.bake()
        bpy.ops.followrig.check()
    bpy.context.scene.frame_set(44)
    space = view.spaces.active
    space.show_region_ui, space.show_region_toolbar = True, False
    space.region_3d.view_location, space.region_3d.view_distance = (3.4, 0, 1.6), 11
    space.region_3d.view_rotation = Euler((1.3, 0, 0.5)).to_quaternion()
    properties.spaces.active.context = "PHYSICS"
    yield
    tab = (view.x + view.width - 10, view.y + view.height - 215)
    yield from drag(window, tab, tab)
    yield from drag(window, (300, 150), (300, 150))
    bpy.ops.followrig.select(name="Arm")
    yield
    bpy.ops.screen.screenshot(filepath=str(FOLDER.parent / "images" / "addon.png"))
    bpy.ops.wm.quit_blender()


bpy.context.preferences.view.show_splash = False
script = steps()
bpy.app.timers.register(lambda: None if next(script, True) else 0.5, first_interval=1)
