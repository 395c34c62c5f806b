"""Keys on settings, which Blender's exporter drops, written as KHR_animation_pointer channels."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import bpy

from followrig.app.addon import rigid_bodies, settings
from followrig.app.addon.tree import File, make

POINTER = "KHR_animation_pointer"
FLOAT = 5126


@dataclass(frozen=True)
class Keyed:
    """One number that has keys or a driver."""

    object: Any
    key: str
    path: str
    component: int | None
    entry: Any = None
    """The exporter's, for the object or its bone."""

    @property
    def flag(self) -> bool:
        return isinstance(self.object.path_resolve(self.path), bool)

    def read(self, unit: float = 1.0) -> float:
        """Where one of Blender's units is `unit` metres."""
        value = self.object.path_resolve(self.path)
        value = float(settings.plain(value if self.component is None else value[self.component]))
        row = settings.ROWS.get(self.path.rpartition("followrig.")[2])
        return value * settings.metres_in(row, unit) if row else value


def curves(action: Any, slot: Any) -> list[Any]:
    """An action's F-curves. From Blender 4.4 they are kept by slot, and None stands for all."""
    if not hasattr(action, "slots"):
        return list(action.fcurves)
    bags = (bag for layer in action.layers for strip in layer.strips for bag in strip.channelbags)
    return [curve for bag in bags if slot in (None, bag.slot) for curve in bag.fcurves]


def frame_rate(scene: Any) -> float:
    """The frames to a second that Blender's exporter counts, which is not always the scene's."""
    return float(scene.render.fps * (scene.render.fps_base if bpy.app.version >= (3, 6) else 1))


def keyed_paths(obj: Any) -> set[tuple[str, int]]:
    drivers = obj.animation_data.drivers if obj.animation_data else ()
    every = [*drivers, *(curve for _, _, found in _actions(obj) for curve in found)]
    return {(curve.data_path, curve.array_index) for curve in every}


def find(obj: Any, owner: Any, paths: set[tuple[str, int]]) -> Iterator[Keyed]:
    """The settings of an object, or of one of its bones, that are among its `keyed_paths`."""
    prefix = "" if owner == obj else f"{owner.path_from_id()}."
    keys = {
        f"{prefix}followrig.{row['key']}": row["key"]
        for row in settings.all_rows(owner)
        if row["keyable"] and settings.value_of(owner, row) != math.inf
    }
    if owner == obj:
        keys |= {f'["{key}"]': key for key in settings.typed_properties(owner)}
        keys |= rigid_bodies.KEYED if rigid_bodies.moves(owner) else {}
    for path, component in sorted(pair for pair in paths if pair[0] in keys):
        if isinstance(obj.path_resolve(path), int | float):
            yield Keyed(obj, keys[path], path, None)
        else:
            yield Keyed(obj, keys[path] + settings.AXES[component], path, component)


def _actions(obj: Any) -> Iterator[tuple[Any, str, list[Any]]]:
    """Each action that the object can play, with its NLA track's name and its curves."""
    data = obj.animation_data
    if data is None:
        return
    strips = [(s, t.name) for t in data.nla_tracks if not t.mute for s in t.strips if not s.mute]
    seen = {None}
    for user, track in [(data, ""), *strips]:
        if user.action not in seen:
            seen.add(user.action)
            yield user.action, track, curves(user.action, getattr(user, "action_slot", None))
    for action in bpy.data.actions if getattr(obj, "pose", None) else ():
        found = curves(action, None)
        if action not in seen and any(c.data_path.startswith("pose.bones") for c in found):
            yield action, "loose", found


class Channels:
    """Adds channels to the exporter's clips. They are aimed later, when nodes have indices."""

    def __init__(self, clips: list[Any], options: dict[str, Any]) -> None:
        self._clips, self._options = clips, options
        self._aims: list[tuple[Keyed, dict[str, str]]] = []
        self._added: list[Any] = []

    def add(self, keyed: list[Keyed]) -> None:
        mode = self._options.get("gltf_animation_mode")
        merged = (
            mode in ("SCENE", "ACTIVE_ACTIONS") if mode else not self._options["gltf_nla_strips"]
        )
        on_timeline = [one for one in keyed if merged or _is_driven(one)]
        for one in keyed:
            if one not in on_timeline:
                self._add_by_action(one)
        if on_timeline:
            self._add_timeline(on_timeline, self._clips[0] if merged and self._clips else None)

    def aim(self, file: File) -> None:
        for one, target in self._aims:
            file.use(POINTER)
            target["pointer"] = f"/nodes/{file.index(one.entry)}/extras/{one.key}"
        # From 5.3 the exporter writes the keys of custom properties too, and glTF forbids twins.
        ours = {target["pointer"] for _, target in self._aims}
        for clip in list(file.clips):
            clip.channels = [
                channel
                for channel in clip.channels
                if channel in self._added
                or (channel.target.extensions or {}).get(POINTER, {}).get("pointer") not in ours
            ]
            if not clip.channels:
                file.clips.remove(clip)

    def _add_by_action(self, one: Keyed) -> None:
        """Each action's keys go in the clip that the exporter made of it."""
        for action, track, found in _actions(one.object):
            clip = self._named(action.name) or self._named(track)
            for curve in found if clip or track != "loose" else ():
                aimed = curve.data_path == one.path and curve.array_index == (one.component or 0)
                if aimed and not curve.mute:
                    first, last = action.frame_range
                    frames = range(math.floor(first), math.ceil(last) + 1)
                    values = [curve.evaluate(frame) for frame in frames]
                    self._add(clip or self._new(action.name), one, frames, values, action.name)

    def _add_timeline(self, keyed: list[Keyed], clip: Any) -> None:
        """What the scene's own frames show, with drivers and the NLA."""
        scene = bpy.context.scene
        now, frames = scene.frame_current, range(scene.frame_start, scene.frame_end + 1)
        rows = []
        for frame in frames:
            scene.frame_set(frame)
            rows.append([one.read() for one in keyed])
        scene.frame_set(now)
        clip = clip or self._new("Settings")
        for one, values in zip(keyed, zip(*rows, strict=True), strict=True):
            self._add(clip, one, frames, list(values), None)

    def _named(self, name: str) -> Any:
        return next((clip for clip in self._clips if clip.name == name), None)

    def _new(self, name: str) -> Any:
        self._clips.append(make("Animation", name=name, channels=[], samplers=[]))
        return self._clips[-1]

    def _add(self, clip: Any, one: Keyed, frames: range, values: list[float], action: Any) -> None:
        # "Set all glTF Animation starting at 0" slides the exporter's own keys.
        slides = self._options.get("slide", {})
        slid = [
            by for slide in slides.values() for name, by in slide.items() if action in (name, None)
        ]
        start, last = min(slid, default=0), len(values) - 1
        kept = [
            i
            for i, frame in enumerate(frames)
            if frame >= start
            and (frame == start or i in (0, last) or len({*values[i - 1 : i + 2]}) > 1)
        ] or [last]
        times = [max(frames[i] - start, 0) / frame_rate(bpy.context.scene) for i in kept]
        clip.samplers.append(
            make(
                "AnimationSampler",
                input=_accessor(times),
                output=_accessor([values[i] for i in kept]),
                interpolation="STEP" if one.flag else "LINEAR",
            )
        )
        self._aims.append((one, {}))
        target = make(
            "AnimationChannelTarget", path="pointer", extensions={POINTER: self._aims[-1][1]}
        )
        self._added.append(make("AnimationChannel", sampler=len(clip.samplers) - 1, target=target))
        clip.channels.append(self._added[-1])


def _is_driven(one: Keyed) -> bool:
    drivers = one.object.animation_data.drivers
    return drivers.find(one.path, index=one.component or 0) is not None


def _accessor(values: list[float]) -> Any:
    if bpy.app.version >= (4, 3):
        from io_scene_gltf2.io.exp.binary_data import BinaryData
    else:
        from io_scene_gltf2.io.exp.gltf2_io_binary_data import BinaryData

    layout = f"<{len(values)}f"
    data = struct.pack(layout, *values)
    stored = struct.unpack(layout, data)
    return make(
        "Accessor",
        buffer_view=BinaryData(data),
        component_type=FLOAT,
        count=len(values),
        type="SCALAR",
        min=[min(stored)],
        max=[max(stored)],
    )
