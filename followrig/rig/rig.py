"""A glTF file in a world: its clips, its targets and its meshes."""

import hashlib
import json
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import Filename, NodePath

from followrig.animation.motion import Motion
from followrig.animation.timeline import Layer
from followrig.base.checks import number
from followrig.base.errors import FollowRigError, FollowRigWarning, nearest
from followrig.base.events import Event
from followrig.follow.floating_follow import FloatingFollow
from followrig.formats.document import Document
from followrig.formats.reader import read_gltf
from followrig.meshes.loader import Meshes, load_meshes
from followrig.meshes.model_path import find_model
from followrig.rig.model_batch import Gallery
from followrig.rig.models import Pictures
from followrig.rig.plan import Part, plan_parts
from followrig.rig.properties import Properties, read_properties
from followrig.rig.wiring import Wiring
from followrig.targets.clip_player import ClipPlayer, ClipSource
from followrig.targets.system import Targets
from followrig.targets.target import Target
from followrig.world.world import Unported, World, checked_world

_motions: WeakValueDictionary[bytes, Motion] = WeakValueDictionary()


def load_rig(
    world: World,
    path: str | PathLike[str] | Filename,
    *,
    visuals: bool = True,
    physical: bool = False,
) -> "Rig":
    """Load a .glb or .gltf file into a world. It stands in its rest pose until `play`.

    Nodes whose custom properties ask for it become bodies and followers. With `physical`, so does
    every other mesh: an animated one follows its own animation, and a still one is static.
    """
    checked_world(world)
    document = read_gltf(find_model(path))
    return build_rig(world, document, read_properties(document), visuals, physical)


def build_rig(
    world: World, document: Document, found: dict[int, Properties], visuals: bool, physical: bool
) -> "Rig":
    try:
        motion = _shared_motion(document)
        parts = plan_parts(document, motion, found, physical)
        meshes = None
        if visuals:
            try:
                meshes = load_meshes(document)
            except FollowRigError as error:
                warnings.warn(f"{error}. Its targets still work.", FollowRigWarning, stacklevel=3)
        labels = _Labels(document.path, tuple(clip.name for clip in document.clips), document.names)
        return Rig(world, labels, motion, meshes, parts)
    except MemoryError:
        raise FollowRigError(f"there is not enough memory to load {document.path.name}") from None


class _Labels(NamedTuple):
    """All that a rig keeps of its document."""

    path: Path
    clips: tuple[str, ...]
    nodes: tuple[str, ...]


class Rig:
    """Made by `load_rig`. Clips and nodes go by name or by glTF index."""

    def __init__(
        self,
        world: World,
        labels: _Labels,
        motion: Motion,
        meshes: Meshes | None,
        parts: list[Part],
    ) -> None:
        self._world, self._name = world, labels.path.name
        self._labels, self._clips, self._nodes = labels, labels.clips, labels.nodes
        self._motion = motion
        self._wiring: Wiring | None = None
        self._root = world.root.attach_new_node(labels.path.stem)
        self._player = ClipPlayer(
            self._name, self._motion, self._root, world._impl.shared(Targets).clips, self._now
        )
        world._impl.shared(Targets).clips.add(self._player)
        self._player.owner, self._player.close = self, self.close
        self._timeline = self._player.timeline
        self._pictures = meshes and Pictures(self._player, meshes, labels.nodes)
        world._impl.shared(Unported).parts[self.close] = None
        if parts:
            self._wiring = Wiring(world, self._player, labels.nodes)
            try:
                self._wiring.build(
                    parts, self._pictures.paths if self._pictures else {}, self.target
                )
            except BaseException:
                self.close()
                raise
        if self._pictures:
            Gallery.of(world).add(self._pictures)
            self._pictures.show(world.display_time)
            if self._wiring and self._wiring.resized:
                world.on_frame.connect(self._resize)
                self._resize(world)

    def __repr__(self) -> str:
        return f"<Rig {self._name}>"

    @property
    def root(self) -> NodePath:
        """Move, turn or scale this to place the whole rig."""
        return self._root

    @property
    def clips(self) -> tuple[str, ...]:
        return self._clips

    @property
    def nodes(self) -> tuple[str, ...]:
        return self._nodes

    @property
    def followers(self) -> dict[str | int, FloatingFollow]:
        """Those that were built for nodes: by name, or by index where the name is not unique."""
        uses = Counter(self._nodes)
        return {
            self._nodes[node]
            if self._nodes[node] and uses[self._nodes[node]] == 1
            else node: built.follower
            for node, built in (self._wiring.built.items() if self._wiring else ())
            if built.follower and not built.follower._impl.removed
        }

    @property
    def playing(self) -> tuple[str, ...]:
        """The clips that `play` last started."""
        return tuple(self._clips[clip] for clip in self._timeline.layers[-1].clips)

    @property
    def time(self) -> float:
        """Seconds into the playing clips."""
        return self._timeline.layers[-1].clip_time(self._now())

    @property
    def duration(self) -> float:
        """Of the longest playing clip, in seconds. Shorter ones hold their last key."""
        return self._timeline.layers[-1].duration

    @property
    def speed(self) -> float:
        """Clip seconds for each second. Below 0 it runs backward."""
        return self._timeline.speed

    @speed.setter
    def speed(self, speed: float) -> None:
        self._check_open()
        self._timeline.set_pace(number("speed", speed), self.paused)

    @property
    def paused(self) -> bool:
        return self._timeline.paused

    @paused.setter
    def paused(self, paused: bool) -> None:
        self._check_open()
        self._timeline.set_pace(self.speed, bool(paused))

    @property
    def on_finished(self) -> Event:
        """Clips that do not loop have reached their end."""
        return self._player.on_finished

    def play(
        self,
        *clips: str | int,
        loop: bool = False,
        speed: float = 1.0,
        ping_pong: bool = False,
        fade: float = 0.0,
        root_motion: bool = False,
    ) -> None:
        """Play clips together from time 0, in place of those that were playing.

        With no names: the first clip, and every later one that shares no channel with those chosen.
        """
        self._check_open()
        chosen = tuple(map(self._motion.clip_names.index, clips)) or self._timeline.default_clips()
        speed, fade = number("speed", speed), number("fade", fade, 0)
        duration = max((self._motion.clips[clip].duration for clip in chosen), default=0.0)
        layer = Layer(chosen, duration, bool(loop), bool(ping_pong), fade=fade)
        self._timeline.play(layer, speed, self._player.locals() if root_motion else None)
        self._jumped()

    def seek(self, seconds: float) -> None:
        """Jump to a time in the playing clips. Markers on the way do not fire."""
        self._check_open()
        seconds = number("seconds", seconds)
        if not self.playing:
            self.play()
            self.paused = True
        self._timeline.seek(seconds)
        self._jumped()

    def add_marker(self, seconds: float, callback: Callable[["Rig"], object]) -> Event:
        """Call `callback(rig)` once each time that the timeline passes a clip time."""
        self._check_open()
        seconds, marker = number("seconds", seconds, 0), Event()
        marker.connect(callback)
        self._player.add_marker(seconds, marker)
        return marker

    def target(self, node: str | int, *, visible: bool = False) -> Target:
        """A node, to be chased. Its own mesh is hidden once it has a follower, unless `visible`."""
        self._check_open()
        index = self._motion.node_names.index(node)
        hide = partial(self._pictures.hide, index) if self._pictures and not visible else None
        return Target(ClipSource(self._player, index, self._nodes[index], hide))

    def model(self, node: str | int) -> NodePath:
        """A node's mesh with all that is under it. Given to `add_body`, it leaves the timeline."""
        self._check_open()
        index = self._motion.node_names.index(node)
        paths = self._pictures.paths if self._pictures else {}
        if index not in paths:
            others = nearest(self._nodes[index], (self._nodes[other] for other in paths))
            raise FollowRigError(
                f"node {node!r} of {self._name} has no mesh loaded; nodes that have: {others}"
            )
        return paths[index]

    def body(self, node: str | int) -> "NodePath[BulletRigidBodyNode]":
        """The rigid body that was built for a node."""
        self._check_open()
        index = self._motion.node_names.index(node)
        built = self._wiring.built if self._wiring else {}
        if self._wiring is None or index not in built:
            others = nearest(self._nodes[index], (self._nodes[other] for other in built))
            if not built:
                others += (
                    ". Give it a `mass` or a `follow_target` and export with Include > Custom"
                    " Properties, or load with physical=True"
                )
            raise FollowRigError(f"node {node!r} of {self._name} has no body; bodies: {others}")
        self._wiring.settle()
        return NodePath(built[index].body.path)

    def close(self) -> None:
        """Take the rig out of the world. Followers of its targets let go."""
        if self._player.closed:
            return
        self._world._impl.shared(Unported).parts.pop(self.close, None)
        self._world.on_frame.disconnect(self._resize)
        if self._pictures:
            Gallery.of(self._world).discard(self._pictures)
        if self._wiring:
            self._wiring.close()
        self._player.leave()
        self._player.root.path.detach_node()
        self._player.root.path.get_children().detach()
        self._pictures = self._wiring = None

    def _bare_copy(self, world: World) -> "Rig":
        """The same clips and nodes, with no meshes and no bodies."""
        return Rig(world, self._labels, self._motion, None, [])

    def _check_open(self) -> None:
        if self._player.closed:
            raise FollowRigError(f"the rig {self._name} is closed")

    def _now(self) -> float:
        return self._world.time

    def _jumped(self) -> None:
        if self._wiring:
            self._wiring.cue()
        if self._pictures:
            self._pictures.show(self._world.display_time)
            self._resize(self._world)

    def _resize(self, world: World) -> None:
        if self._wiring:
            self._wiring.show(max(world.display_time, self._timeline.started))


def _shared_motion(document: Document) -> Motion:
    """A file that is loaded many times keeps one copy of its keys."""
    digest = hashlib.blake2b(
        f"{document.path.name}\0{json.dumps(document.json)}".encode(errors="replace")
    )
    for buffer in document.buffers:
        digest.update(buffer)
    motion = _motions.get(digest.digest()) or Motion(document)
    _motions[digest.digest()] = motion
    return motion
