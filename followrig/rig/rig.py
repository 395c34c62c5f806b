"""A glTF file in a world: its clips, its targets and its meshes."""

from collections import Counter
from collections.abc import Callable
from os import PathLike
from typing import TypeVar

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import Filename, NodePath

from followrig.animation.timeline import Layer
from followrig.base.checks import number
from followrig.base.errors import FollowRigError, nearest
from followrig.base.events import Event
from followrig.follow.floating_follow import FloatingFollow
from followrig.formats.document import Document
from followrig.joints.joint import Joint
from followrig.meshes.assets import read_model
from followrig.rig.building import build_scene
from followrig.rig.live.scene import RigScene
from followrig.rig.plan.properties import Properties, read_properties
from followrig.targets.target import Target
from followrig.world.simulation import Simulation
from followrig.world.trigger import Trigger
from followrig.world.world import World, simulation_of

T = TypeVar("T")

_NO_BODIES = (
    ". Give it a `mass` or a `follow_target` and export with Include > Custom Properties, or load"
    " with physical=True"
)


def load_rig(
    world: World,
    path: str | PathLike[str] | Filename,
    *,
    visuals: bool = True,
    physical: bool = False,
) -> "Rig":
    """Load a .glb or .gltf file into a world. It stands in its rest pose until `play`.

    Its custom properties and its KHR or OMI physics are built. With `physical`, every other mesh
    is a body too: an animated one follows its own animation, and a still one is static.
    """
    sim, document = simulation_of(world), read_model(path)
    return build_rig(sim, document, read_properties(document), visuals, physical)


def build_rig(
    sim: Simulation,
    document: Document,
    found: dict[int, Properties],
    visuals: bool,
    physical: bool,
    ragdoll: bool = False,
) -> "Rig":
    """With `ragdoll`, each of the file's characters is one."""
    try:
        return Rig(build_scene(sim, document, found, visuals, physical, ragdoll))
    except MemoryError:
        raise FollowRigError(f"there is not enough memory to load {document.path.name}") from None


class Rig:
    """A glTF file in a world, made by `load_rig`. Clips and nodes go by name or by glTF index.

    rig = load_rig(world, "door.glb")
    rig.play("Open", loop=True)
    rig.followers["Door"].on_blocked.connect(print)
    """

    def __init__(self, scene: RigScene) -> None:
        self._impl, self._timeline, scene.player.owner = scene, scene.timeline, self

    def __repr__(self) -> str:
        return f"<Rig {self._impl.name}>"

    @property
    def root(self) -> NodePath:
        """Move, turn or scale this to place the whole rig."""
        return self._impl.root

    @property
    def clips(self) -> tuple[str, ...]:
        return self._impl.asset.clips

    @property
    def nodes(self) -> tuple[str, ...]:
        return self._impl.asset.nodes

    @property
    def followers(self) -> dict[str | int, FloatingFollow]:
        """Those that were built for nodes: by name, or by index where the name is not unique."""
        made = {node: built.follower for node, built in self._impl.bodies.items()}
        return self._by_name({n: one for n, one in made.items() if one and not one._impl.removed})

    @property
    def joints(self) -> dict[str | int, Joint]:
        """Those of the file's physics, by the node that has each. A broken one stays here."""
        if self._impl.joints:
            self._impl.wiring.follow_root()
        return self._by_name(self._impl.joints)

    @property
    def triggers(self) -> dict[str | int, Trigger]:
        return self._by_name(self._impl.triggers)

    @property
    def playing(self) -> tuple[str, ...]:
        """The clips that `play` last started."""
        return tuple(self.clips[clip] for clip in self._timeline.layers[-1].clips)

    @property
    def time(self) -> float:
        """Seconds into the playing clips."""
        return self._timeline.layers[-1].clip_time(self._impl.now())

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
        self._open().timeline.set_pace(number("speed", speed), self.paused)

    @property
    def paused(self) -> bool:
        return self._timeline.paused

    @paused.setter
    def paused(self, paused: bool) -> None:
        self._open().timeline.set_pace(self.speed, bool(paused))

    @property
    def on_finished(self) -> Event:
        """Clips that do not loop have reached their end."""
        return self._impl.player.on_finished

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
        motion = self._open().motion
        chosen = tuple(map(motion.clip_names.index, clips)) or self._timeline.default_clips()
        speed, fade = number("speed", speed), number("fade", fade, 0)
        duration = max((motion.clips[clip].duration for clip in chosen), default=0.0)
        layer = Layer(chosen, duration, bool(loop), bool(ping_pong), fade=fade)
        self._timeline.play(layer, speed, self._impl.player.locals() if root_motion else None)
        self._impl.jumped()

    def seek(self, seconds: float) -> None:
        """Jump to a time in the playing clips. Markers on the way do not fire."""
        self._open()
        seconds = number("seconds", seconds)
        if not self.playing:
            self.play()
            self.paused = True
        self._timeline.seek(seconds)
        self._impl.jumped()

    def add_marker(self, seconds: float, callback: Callable[["Rig"], object]) -> Event:
        """Call `callback(rig)` once each time that the timeline passes a clip time."""
        self._open()
        seconds, marker = number("seconds", seconds, 0), Event()
        marker.connect(callback)
        self._impl.player.add_marker(seconds, marker)
        return marker

    def target(self, node: str | int, *, visible: bool = False) -> Target:
        """A node, to be chased. Its own mesh is hidden once it has a follower, unless `visible`."""
        return self._open().target(self._impl.motion.node_names.index(node), visible)

    def model(self, node: str | int) -> NodePath:
        """A node's mesh with all that is under it. Given to `add_body`, it leaves the timeline."""
        return self._find(node, self._open().models.paths, "mesh loaded; nodes that have")

    def body(self, node: str | int) -> "NodePath[BulletRigidBodyNode]":
        """The rigid body that was built for a node, or that has its collider."""
        wiring = self._open().wiring
        advice = "" if wiring.bodies else _NO_BODIES
        found = self._find(node, wiring.by_collider, "body; bodies", advice)
        wiring.follow_root()
        return NodePath(found.body.path)

    def close(self) -> None:
        """Take the rig out of the world. Followers of its targets let go."""
        self._impl.remove()

    def _by_name(self, things: dict[int, T]) -> dict[str | int, T]:
        names, uses = self.nodes, Counter(self.nodes)
        return {names[n] if names[n] and uses[names[n]] == 1 else n: x for n, x in things.items()}

    def _open(self) -> RigScene:
        if self._impl.player.closed:
            raise FollowRigError(f"the rig {self._impl.name} is closed")
        return self._impl

    def _find(self, node: str | int, among: dict[int, T], what: str, advice: str = "") -> T:
        index = self._impl.motion.node_names.index(node)
        if index in among:
            return among[index]
        others = nearest(self.nodes[index], (self.nodes[other] for other in among))
        raise FollowRigError(f"node {node!r} of {self._impl.name} has no {what}: {others}{advice}")
