"""A glTF file in a world: its clips, its targets and its meshes."""

import hashlib
import json
import warnings
from collections.abc import Callable
from functools import partial
from os import PathLike
from weakref import WeakValueDictionary

from panda3d.core import Filename, NodePath

from followrig.animation.motion import Motion
from followrig.animation.timeline import Layer
from followrig.errors import FollowRigError, FollowRigWarning, nearest, number
from followrig.events import Event
from followrig.formats.document import Document
from followrig.formats.reader import read_gltf
from followrig.physics.player import ClipTarget, Player
from followrig.physics.world import World, checked_world
from followrig.scene.meshes import Meshes, load_meshes
from followrig.scene.pictures import Pictures

_motions: WeakValueDictionary[bytes, Motion] = WeakValueDictionary()


def load_rig(world: World, path: str | PathLike[str] | Filename, *, visuals: bool = True) -> "Rig":
    """Load a .glb or .gltf file into a world. It stands in its rest pose until `play`."""
    checked_world(world)
    document = read_gltf(path)
    meshes = None
    if visuals:
        try:
            meshes = load_meshes(document)
        except FollowRigError as error:
            warnings.warn(f"{error}. Its targets still work.", FollowRigWarning, stacklevel=2)
    return Rig(world, document, meshes)


class Rig:
    """Made by `load_rig`. Clips and nodes go by name or by glTF index."""

    def __init__(self, world: World, document: Document, meshes: Meshes | None) -> None:
        self._world, self._name = world, document.path.name
        self._clips = tuple(clip.name for clip in document.clips)
        self._nodes = document.names
        self._motion = _shared_motion(document)
        self._bodies: dict[int, NodePath] = {}
        self._root = world.root.attach_new_node(document.path.stem)
        self._player = Player(self._name, self._motion, self._root, world._feeds.clips, self._now)
        self._player.owner, self._player.close = self, self.close
        self._timeline = self._player.timeline
        self._pictures = meshes and Pictures(self._player, meshes, document.names)
        world._parts[self.close] = None
        if self._pictures:
            world.on_frame.connect(self._show)
            self._show(world)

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
        self._show(self._world)

    def seek(self, seconds: float) -> None:
        """Jump to a time in the playing clips. Markers on the way do not fire."""
        self._check_open()
        seconds = number("seconds", seconds)
        if not self.playing:
            self.play()
            self.paused = True
        self._timeline.seek(seconds)
        self._show(self._world)

    def add_marker(self, seconds: float, callback: Callable[["Rig"], object]) -> Event:
        """Call `callback(rig)` once each time that the timeline passes a clip time."""
        self._check_open()
        seconds, marker = number("seconds", seconds, 0), Event()
        marker.connect(callback)
        self._player.add_marker(seconds, marker)
        return marker

    def target(self, node: str | int, *, visible: bool = False) -> ClipTarget:
        """A node, to be chased. Its own mesh is hidden once it has a follower, unless `visible`."""
        self._check_open()
        index = self._motion.node_names.index(node)
        hide = partial(self._pictures.hide, index) if self._pictures and not visible else None
        return ClipTarget(self._player, index, self._nodes[index], hide)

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

    def body(self, node: str | int) -> NodePath:
        """The rigid body that was built for a node."""
        self._check_open()
        index = self._motion.node_names.index(node)
        if index not in self._bodies:
            others = nearest(self._nodes[index], (self._nodes[other] for other in self._bodies))
            raise FollowRigError(f"node {node!r} of {self._name} has no body; bodies: {others}")
        return self._bodies[index]

    def close(self) -> None:
        """Take the rig out of the world. Followers of its targets let go."""
        if self._player.closed:
            return
        self._world._parts.pop(self.close, None)
        self._world.on_frame.disconnect(self._show)
        self._player.leave()
        self._player.root.path.detach_node()
        self._pictures = None

    def _check_open(self) -> None:
        if self._player.closed:
            raise FollowRigError(f"the rig {self._name} is closed")

    def _now(self) -> float:
        return self._world.time

    def _show(self, world: World) -> None:
        if self._pictures:
            self._pictures.show(world.display_time)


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
