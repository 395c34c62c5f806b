"""The Blender add-on. It runs in Blender's Python, and imports nothing else of followrig.

`followrig addon` zips this folder with `schema.json`, the table of properties that the reader uses.
"""

from followrig.app.addon import (
    buttons,
    export,
    library_overrides,
    panels,
    program,
    report,
    settings,
)
from followrig.app.addon.bake import showing
from followrig.app.addon.shot import options

bl_info = {
    "name": "followrig",
    "description": "Key one part of a machine, and let physics move the rest",
    "blender": (3, 4, 0),
    "location": "Properties > Physics, Properties > Bone, and the 3D Viewport's sidebar",
    "category": "Physics",
}

# Blender's glTF exporter looks for these names in every add-on.
glTF2ExportUserExtension = export.Extension
glTF2_pre_export_callback = export.begin
glTF2_post_export_callback = export.end

_PARTS = (settings, report, program, options, showing, library_overrides, buttons, panels)


def register() -> None:
    for part in _PARTS:
        part.register()


def unregister() -> None:
    for part in reversed(_PARTS):
        part.unregister()
