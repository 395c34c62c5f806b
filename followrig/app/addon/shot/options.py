"""What part of a scene is simulated, and how: `scene.followrig`."""

import math
from dataclasses import dataclass
from typing import Any

import bpy
from bpy import props

from followrig.app.addon.settings import AddonError


@dataclass(frozen=True)
class BakeOptions:
    selected: bool
    use_range: bool
    frame_start: int
    frame_end: int
    ease: int
    pre_roll: float
    tolerance: float

    def frames(self, scene: Any) -> range:
        first, last = first_frame(scene), last_frame(scene)
        if self.use_range:
            first, last = self.frame_start, self.frame_end
        if last <= first:
            raise AddonError("there is nothing to simulate: the End must come after the Start")
        return range(first, last + 1)


def first_frame(scene: Any) -> int:
    """A scene's Start stops at 0, so a timeline that begins earlier has a Preview Range."""
    early = scene.use_preview_range and scene.frame_preview_start < 0
    return math.floor(_keyed(scene, scene.frame_preview_start if early else scene.frame_start))


def last_frame(scene: Any) -> int:
    return math.ceil(_keyed(scene, scene.frame_end))


def _keyed(scene: Any, frame: int) -> float:
    """The frame of the keys that is shown then. Time Stretching slows a bake as it does keys."""
    return float(frame * scene.render.frame_map_old / scene.render.frame_map_new)


def fields(*flags: str) -> dict[str, Any]:
    """Those of `BakeOptions`, for the scene and for the Bake button."""

    def field(kind: Any, name: str, description: str, **more: Any) -> Any:
        return kind(name=name, description=description, options={*flags}, **more)

    flag, whole, real = props.BoolProperty, props.IntProperty, props.FloatProperty
    return {
        "selected": field(
            flag, "Selected Only", "Bake what is selected. The rest plays as it does now"
        ),
        "use_range": field(flag, "Range", "Bake only some frames, and play your keys in the rest"),
        "frame_start": field(whole, "Start", "The first frame to bake", default=1),
        "frame_end": field(whole, "End", "The last frame to bake", default=250),
        "ease": field(
            whole, "Ease", "Frames in which a range leaves your keys, and returns", default=6, min=0
        ),
        "pre_roll": field(
            real,
            "Pre-roll",
            "How long things settle before the first frame. A load then starts at the speed of"
            " what carries it",
            min=0,
            max=600,
            unit="TIME_ABSOLUTE",
        ),
        "tolerance": field(
            real,
            "Tolerance (m)",
            "Keys are dropped, as long as nothing strays farther than this from the simulation",
            default=0.0005,
            min=0,
            max=1,
            step=0.1,
            precision=4,
        ),
    }


def options_of(scene: Any, operator: Any = None) -> BakeOptions:
    """The scene's, except for those that a script gave the operator."""
    names = BakeOptions.__annotations__
    given = {n: getattr(operator, n) for n in names if operator and operator.is_property_set(n)}
    if given.keys() & {"frame_start", "frame_end"}:
        ends = {"frame_start": first_frame(scene), "frame_end": last_frame(scene)}
        given = {"use_range": True} | ends | given
    return BakeOptions(**{name: getattr(scene.followrig, name) for name in names} | given)


class FollowrigScene(bpy.types.PropertyGroup):
    __annotations__ = fields() | {
        "was_simulating": props.BoolProperty(
            description="Whether a bake has turned Blender's own simulation off", options={"HIDDEN"}
        )
    }


def register() -> None:
    bpy.utils.register_class(FollowrigScene)
    bpy.types.Scene.followrig = props.PointerProperty(type=FollowrigScene)


def unregister() -> None:
    del bpy.types.Scene.followrig
    bpy.utils.unregister_class(FollowrigScene)
