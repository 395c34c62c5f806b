"""Hooks into Blender's glTF exporter, so that every export carries the physics.

The exporter calls `begin`, then the hooks of an `Extension` in the order below, then `end`.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import bpy

from followrig.app.addon import constraints, keys, report, rigid_bodies, settings
from followrig.app.addon.bake import showing
from followrig.app.addon.bake.curves import is_baked
from followrig.app.addon.settings import AddonError, Reference
from followrig.app.addon.shot.layout import NodeLayout
from followrig.app.addon.tree import File, Scene
from followrig.base.text import printable

Options = dict[str, Any]

_GRAVITY = (0, 0, -9.81)
_layouts: list[NodeLayout] = []


@contextlib.contextmanager
def laid_out(layout: NodeLayout) -> Iterator[None]:
    """An export meanwhile is for a button: `layout` places its nodes, and it is in metres."""
    _layouts.append(layout)
    try:
        yield
    finally:
        _layouts.pop()


def begin(options: Options) -> None:
    """Puts the scene as the animator keyed it, for as long as the export takes."""
    undo = options["followrig_undo"] = contextlib.ExitStack()
    bpy.app.timers.register(lambda: undo.close())  # An export that fails never reaches `end`.
    scene = bpy.context.scene
    baked = [] if _layouts else list(filter(showing.is_showing, scene.objects))
    undo.enter_context(showing.lifted(baked))
    bones = [bone for obj in scene.objects if obj.pose for bone in obj.pose.bones]
    needed = {r.object for owner in (*scene.objects, *bones) for r in _needs(owner)}
    joints = {obj for obj in scene.objects if constraints.ends(obj)}
    changes = [(obj, "hide_viewport") for obj in needed | joints]  # It freezes their keys.
    if scene.rigidbody_world:  # Blender's own simulation would be taken for keys.
        changes.append((scene.rigidbody_world, "enabled"))
    changes = [(holder, name) for holder, name in changes if getattr(holder, name)]
    for holder, name in changes:
        setattr(holder, name, False)
        undo.callback(setattr, holder, name, True)
    if changes or baked:
        scene.frame_set(scene.frame_current)
    if any(settings.properties(obj) or obj.rigid_body for obj in scene.objects):
        options["gltf_gpu_instances"] = False  # It would merge bodies' nodes into one.


def end(options: Options) -> None:
    options["followrig_undo"].close()
    if "followrig_error" in options:
        raise options["followrig_error"]


def _hook(method: Callable[..., None]) -> Callable[..., None]:
    """The exporter only prints a hook's error, and writes a file with no physics. `end` raises."""

    @functools.wraps(method)
    def guarded(*arguments: Any) -> None:
        try:
            method(*arguments)
        except Exception as error:
            arguments[-1].setdefault("followrig_error", error)

    return guarded


class Extension:
    def __init__(self) -> None:
        self._layout = _layouts[-1] if _layouts else None
        self._unit = self._layout.unit if self._layout else 1.0
        self._scenes: list[Scene] = []
        self._extras: dict[Any, dict[str, Any]] = {}
        """By entry."""
        self._notes: list[report.Line] = []
        self._keyed: list[keys.Keyed] = []
        self._channels: keys.Channels | None = None

    @_hook
    def gather_tree_filter_tag_hook(self, tree: Any, _: Options) -> None:
        """Keeps what Limit To would leave out, if a body that is exported needs it."""
        scene = Scene(tree)
        self._scenes.append(scene)
        joints: dict[Any, list[Any]] = {}
        for entry, owner in scene.entries():
            for reference in [] if entry.blender_bone else constraints.ends(owner):
                joints.setdefault(scene.find(reference, entry), []).append(entry)
        waiting = [entry for entry, _ in scene.entries() if entry.keep_tag]
        while waiting:
            entry = waiting.pop()
            owner = entry.blender_bone or entry.blender_object
            if isinstance(owner, bpy.types.Object | bpy.types.PoseBone):
                needed = [scene.find(reference, entry) for reference in _needs(owner)]
                for one in filter(None, needed + joints.get(entry, [])):
                    for above in [above for above in scene.line(one) if not above.keep_tag]:
                        above.keep_tag = True
                        waiting.append(above)
        for entry, owner in scene.entries():
            if showing.is_ours(entry.blender_object):
                entry.keep_tag = False
            elif not entry.keep_tag and settings.is_body(owner):
                self._note(owner, "this body is left out by the export's Limit To")

    @_hook
    def gather_scene_hook(self, gathered: Any, scene: Any, _: Options) -> None:
        """Reads the settings now, as sampling the clips leaves the scene at another frame."""
        self._scenes[-1].record = gathered
        gravity = scene.gravity if scene.use_gravity else (0, 0, 0)
        gathered.extras = {k: v for k, v in (gathered.extras or {}).items() if not _is_stored(k)}
        if not self._layout and any(map(settings.is_body, scene.objects)):
            if tuple(settings.plain(gravity)) != _GRAVITY:
                self._note(
                    None, "the scene's gravity is not exported: set the game's world.gravity"
                )
            if (unit := settings.unit_of(scene)) != 1:
                self._note(
                    None, f"Unit Scale is not exported: in the game, scale rig.root by {unit:g}"
                )
        keyed_paths = functools.cache(keys.keyed_paths)
        for entry, owner in self._scenes[-1].entries():
            if entry.node is None:
                continue
            paths = keyed_paths(entry.blender_object)
            found = [
                replace(one, entry=entry) for one in keys.find(entry.blender_object, owner, paths)
            ]
            extras = settings.properties(owner, self._unit) | {one.key: one.read() for one in found}
            if not entry.blender_bone:
                extras = rigid_bodies.properties(owner, {path for path, _ in paths}) | extras
                self._note_losses(owner, {path for path, _ in paths} - {k.path for k in found})
            self._extras[entry] = {key: _named(value) for key, value in extras.items()}
            self._keyed += found

    @_hook
    def gather_gltf_hook(self, _: int, __: Any, clips: list[Any], options: Options) -> None:
        clips[:] = [clip for clip in clips if not is_baked(bpy.data.actions.get(clip.name))]
        if options["gltf_animations"]:
            self._channels = keys.Channels(clips, options)
            self._channels.add(self._keyed)

    @_hook
    def gather_gltf_extensions_hook(self, gltf: Any, options: Options) -> None:
        file = File(gltf, options["gltf_yup"])
        for scene in self._scenes:
            exported = {file.index(e): e for e, _ in scene.entries() if e in self._extras}
            objects = {i: e for i, e in exported.items() if i is not None}
            if self._layout:
                self._layout.place(file, scene, self._extras)
            joints = {}
            for index, entry in objects.items():
                node, extras = file.node(index), self._extras[entry]
                joints[entry] = {
                    k: extras.pop(k) for k in list(extras) if k.startswith("follow_joint_")
                }
                theirs = {k: v for k, v in (node.extras or {}).items() if not _is_stored(k)}
                node.extras = theirs | extras or None
            objects = {index: entry for index, entry in objects.items() if not entry.blender_bone}
            bodies = {
                i: e.blender_object for i, e in objects.items() if e.blender_object.rigid_body
            }
            rigid_bodies.write(file, scene, bodies)
            for entry in objects.values():
                self._write_joint(file, scene, entry, joints[entry])
            if self._layout:
                self._layout.finish(file, scene)
        if self._channels:
            self._channels.aim(file)
        report.show(self._notes)
        for line in self._notes:
            # The code page of Blender's console may lack a name's letters.
            text = printable(f"followrig: {line.name or 'warning'}: {line.text}")
            print(text.encode("ascii", "backslashreplace").decode())

    def _write_joint(self, file: File, scene: Scene, entry: Any, extras: dict[str, Any]) -> None:
        obj = entry.blender_object
        ends = constraints.ends(obj)
        for end in ends:
            if file.index(scene.find(end, entry)) is None:
                raise AddonError(f"{obj.name} joins {end.name}, which is not in the scene")
            if not (settings.is_body(end.object) or settings.properties(end.object)):
                self._note(obj, f"it joins {end.name}, which is no body")
        if ends:
            constraints.write(file, scene, entry, extras, self._unit)

    def _note_losses(self, obj: Any, unused: set[str]) -> None:
        """`unused` are the keyed data paths that no channel carries."""
        for path in sorted(unused):
            if path.startswith(("rigid_body.", "rigid_body_constraint.")):
                self._note(obj, f"the keys on {path} are not exported")
        for text in rigid_bodies.notes(obj) if obj.rigid_body else ():
            self._note(obj, text)
        for text in constraints.notes(obj) if obj.rigid_body_constraint else ():
            self._note(obj, text)

    def _note(self, owner: Any, text: str) -> None:
        line = report.Line(owner.name if owner else "", text, problem=True)
        self._notes += [line] * (line not in self._notes)


def _needs(owner: Any) -> Iterator[Reference]:
    """What an object or bone names: its target, its dials, and what it joins."""
    for key, value in settings.properties(owner).items():
        if isinstance(value, Reference):
            yield value
        elif isinstance(value, str) and settings.ROWS.get(key, {}).get("kind") != "choice":
            yield from [Reference(bpy.data.objects[value])] if value in bpy.data.objects else ()
    if not settings.is_bone(owner):
        yield from constraints.ends(owner)


def _named(value: Any) -> Any:
    if isinstance(value, Reference):
        return value.name
    return [_named(part) for part in value] if isinstance(value, list) else value


def _is_stored(key: str) -> bool:
    """Before 5.0, Custom Properties exports an add-on's own storage too."""
    return key in ("followrig", "followrig_bake")
