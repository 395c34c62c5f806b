"""Has the settings and the bake of a library override survive saving and opening."""

from typing import Any

import bpy

from followrig.app.addon.bake import muting


def _overrides() -> list[Any]:
    return [obj for obj in bpy.data.objects if obj.override_library and not obj.library]


def _before_saving(*_: Any) -> None:
    """Blender 5 saves a group's changes only if the linked object has that group too. Reading a
    group makes it."""
    for obj in filter(None, (one.override_library.reference for one in _overrides())):
        for owner in (obj, *(obj.pose.bones if obj.pose else ())):
            _ = owner.followrig
        _ = obj.followrig_bake


def _after_opening(*_: Any) -> None:
    for obj in _overrides():
        muting.restore(obj)


def register() -> None:
    handlers = bpy.app.handlers
    handlers.save_pre.append(handlers.persistent(_before_saving))
    handlers.load_post.append(handlers.persistent(_after_opening))


def unregister() -> None:
    bpy.app.handlers.save_pre.remove(_before_saving)
    bpy.app.handlers.load_post.remove(_after_opening)
