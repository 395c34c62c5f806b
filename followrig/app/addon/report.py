"""The report that the sidebar shows, by object: `window_manager.followrig_report`."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import bpy

from followrig.app.addon import settings
from followrig.base.text import printable

_ADVICE = {
    "mass = 0 holds it still: set follow_target = self": "it is Static: make it a Follower",
    "add mass = 0 for a static one": "make it Static",
    "without mass = 0": "unless it is Static",
    " in these clips. If it is keyed in Blender, export with Animation on, and turn off the"
    " object's Disable in Viewports": ": give it keys, if it should",
    " in the baked file: apply their scale before exporting": ": apply their scale",
    " (If it should have some, export with Include > Custom Properties.)": "",
}
"""The commands speak of files and custom properties."""


class Line(NamedTuple):
    name: str
    """Of an object or a bone. It is empty for what concerns the whole scene."""
    text: str
    problem: bool = False


def lines() -> list[Line]:
    return [Line(one.name, one.text, one.problem) for one in _shown()]


def show(new: Iterable[Line]) -> None:
    """Objects that have a problem come first."""
    new = list(new)
    names = [line.name for line in new if line.problem] + [line.name for line in new]
    order = {name: place for place, name in enumerate(dict.fromkeys(names))}
    _shown().clear()
    for line in sorted(new, key=lambda line: order[line.name]):
        item = _shown().add()
        item.name, item.text, item.problem = line.name, printable(line.text), line.problem
    redraw()


def redraw() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            area.tag_redraw()


def problem(said: str, name: str = "") -> Line:
    """From what followrig says of a file, in the words of the panels."""
    text = re.sub(r"^[^:]*\.glb: (node )?", "", said)
    if not name:
        quoted = {repr(obj.name): obj.name for obj in bpy.data.objects}
        name = min((one for one in quoted if one in text), key=text.index, default="")
        name = quoted.get(name, "")
    for theirs, ours in _ADVICE.items():
        text = text.replace(theirs, ours)
    return Line(name, re.sub(r"\bfollow_\w+", lambda key: _label(key[0]), text), problem=True)


def from_check(checked: dict[str, Any], first_frame: int, fps: float) -> list[Line]:
    """From the output of `followrig check --json`."""

    def frame(seconds: float) -> str:
        return f"frame {round(first_frame + seconds * fps)}"

    found = [Line("", checked["note"])] if checked["note"] else []
    found += [problem(one["message"], one["name"]) for one in checked["findings"]]
    for one in checked["followers"]:
        off = f"{one['worst_error'] * 1000:.1f} mm and {one['worst_angle_error']:.1f} degrees"
        texts = [f"at worst {off} off, at {frame(one['worst_error_time'])}"]
        texts += [f"blocked by {b['name']} from {frame(b['from'])}" for b in one["blocked_by"]]
        texts += [
            f"at its {_label(f'follow_{limit}')} for {time * fps:.1f} frames"
            for limit, time in one["saturated"].items()
        ]
        found += [Line(one["name"], text) for text in texts]
    for one in checked["joints"]:
        text = f"carries up to {one['worst_force']:,.0f} N, and stretches by"
        found.append(Line(one["name"], f"{text} {one['worst_stretch'] * 1000:.1f} mm"))
    for one in checked["characters"]:
        text = f"{one['worst_bone']} is up to {one['worst_error']:.2f} m off its keys"
        found.append(Line(one["name"], f"{text}, at {frame(one['worst_error_time'])}"))
    return [Line(_object(line.name), line.text, line.problem) for line in found]


def _label(key: str) -> str:
    return (
        settings.label_of(settings.ROWS[key])
        if key in settings.ROWS and key not in bpy.data.objects
        else key
    )


def _object(node: str) -> str:
    """The object for which the export made a node."""
    return (
        node if node in bpy.data.objects else node.removesuffix(" joint").removesuffix(" collider")
    )


def _shown() -> Any:
    return bpy.context.window_manager.followrig_report


class FollowrigLine(bpy.types.PropertyGroup):
    __annotations__ = {"text": bpy.props.StringProperty(), "problem": bpy.props.BoolProperty()}


def register() -> None:
    bpy.utils.register_class(FollowrigLine)
    bpy.types.WindowManager.followrig_report = bpy.props.CollectionProperty(type=FollowrigLine)


def unregister() -> None:
    del bpy.types.WindowManager.followrig_report
    bpy.utils.unregister_class(FollowrigLine)
