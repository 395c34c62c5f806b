"""The report that the sidebar shows, by object: `window_manager.followrig_report`."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import bpy

from followrig.base.text import printable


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
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            area.tag_redraw()


def from_check(checked: dict[str, Any]) -> list[Line]:
    """From the output of `followrig check --json`."""
    found = [Line("", checked["note"])] if checked["note"] else []
    found += [Line(one["name"], one["message"], problem=True) for one in checked["findings"]]
    for one in checked["followers"]:
        off = f"{one['worst_error'] * 1000:.1f} mm and {one['worst_angle_error']:.1f} degrees"
        texts = [f"at worst {off} off"]
        texts += [f"blocked by {b['name']} from {b['from']:.2f} s" for b in one["blocked_by"]]
        texts += [f"at its {limit} for {time:.2f} s" for limit, time in one["saturated"].items()]
        found += [Line(one["name"], text) for text in texts]
    for one in checked["joints"]:
        text = f"carries up to {one['worst_force']:,.0f} N, and stretches by"
        found.append(Line(one["name"], f"{text} {one['worst_stretch'] * 1000:.1f} mm"))
    for one in checked["characters"]:
        found.append(
            Line(
                one["name"], f"{one['worst_bone']} is up to {one['worst_error']:.2f} m off its keys"
            )
        )
    return [Line(_object(name), text, problem) for name, text, problem in found]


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
