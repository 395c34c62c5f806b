"""A timeline that runs on a world's clock, at a place in its scene graph."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from panda3d.core import LMatrix4f, NodePath, TransformState

from followrig.animation.batch import Batch
from followrig.animation.motion import Motion
from followrig.animation.timeline import Layer, SavedTimeline, Timeline
from followrig.base.events import Event, EventQueue, disconnect_all, ignore
from followrig.base.saved import saved
from followrig.base.spatial import Array
from followrig.bullet.scene_graph import Watched
from followrig.bullet.transfer import net_matrix, to_matrix
from followrig.targets.target import Source, Target
from followrig.world.simulation import Simulation


class Listener(Protocol):
    """What samples players for the step."""

    def changed(self, player: "ClipPlayer") -> None: ...
    def remove(self, player: "ClipPlayer") -> None: ...


@saved("rig")
class SavedRig(NamedTuple):
    timeline: SavedTimeline
    place: TransformState


class ClipPlayer:
    kind = "rig"

    def __init__(
        self, name: str, motion: Motion, root: NodePath, feed: Listener, now: Callable[[], float]
    ) -> None:
        self.name, self.root, self._feed, self._now = name, Watched(root), feed, now
        self.timeline = Timeline(motion, now, lambda: feed.changed(self))
        self.closed = False
        self.owner: Any = None
        """What callbacks get."""
        self.close: Callable[[], object] = self.leave
        """How the owner wants to be closed, if its root leaves the scene graph."""
        self.on_finished = Event()
        self.markers: list[tuple[float, Event]] = []
        self._batch: Batch | None = None
        self._prepared_for: tuple[Layer, ...] = ()
        self._locals: tuple[float, Array] | None = None
        self._poses: tuple[float, Array] | None = None

    def leave(self) -> None:
        if self.closed:
            return
        now = self._now()
        self.closed, self.owner, self.close, self.markers = True, None, ignore, []
        self._now = lambda: now  # So that a closed rig does not keep its world alive.
        self.timeline.set_clock(self._now, ignore)
        disconnect_all(self)
        self._feed.remove(self)

    @property
    def label(self) -> str:
        return f"the rig {self.name}"

    def save(self) -> SavedRig:
        return SavedRig(self.timeline.save(), self.root.path.get_transform())

    def load(self, state: SavedRig) -> None:
        self.timeline.load(state.timeline)
        self.root.path.set_transform(state.place)

    def skip_time(self, seconds: float) -> None:
        self.timeline.skip_time(seconds)

    def remove(self) -> None:
        self.close()

    def add_marker(self, time: float, marker: Event) -> None:
        if not self.markers:
            self.timeline.listen_from_now()
        self.markers.append((time, marker))
        self._feed.changed(self)

    def locals(self, time: float | None = None) -> Array:
        """(10, nodes), for the present world time unless one is given."""
        batch, time = self._all_nodes(), self._now() if time is None else time
        if self._locals is None or self._locals[0] != time:
            self._locals = time, batch.locals(np.array([time]))[0]
        return self._locals[1]

    def poses(self, time: float | None = None) -> Array:
        """(4, 3, nodes) in the rig's own space, for the present time unless one is given."""
        batch, time = self._all_nodes(), self._now() if time is None else time
        if self._poses is None or self._poses[0] != time:
            self._poses = time, batch.poses(np.array([time]))[0]
        return self._poses[1]

    def announce(self, now: float, events: EventQueue) -> bool:
        """Post what has happened since the last step. Says whether more may come."""
        timeline = self.timeline
        if self.markers:
            for index in timeline.passed([time for time, _ in self.markers], now):
                events.post(self.markers[index][1], self.owner)
        if timeline.just_finished(now):
            events.post(self.on_finished, self.owner)
        timeline.end_fades(now)
        return bool(self.markers) or timeline.finishing or len(timeline.layers) > 1

    def drop_caches(self) -> None:
        self._batch, self._prepared_for, self._locals, self._poses = None, (), None, None

    def _all_nodes(self) -> Batch:
        if self._batch is None:
            self._batch = Batch([self.timeline], [np.arange(len(self.timeline.motion.parents))])
        if self._prepared_for is not self.timeline.layers:
            self._prepared_for, self._locals, self._poses = self.timeline.layers, None, None
            self._batch.prepare()
        return self._batch


@saved("address.clip")
class ClipAddress(NamedTuple):
    rig: ClipPlayer | None
    node: int
    hides: bool
    """Whether the node's own mesh is hidden once it has a follower."""

    def __str__(self) -> str:
        return f"of the rig {self.rig.name}" if self.rig else "of a rig"

    def find(self, sim: Simulation, known: Sequence[Any] = ()) -> Any:
        if self.rig is None:
            return None
        for target in known:
            source = target._impl if isinstance(target, Target) else None
            if isinstance(source, ClipSource) and (source.player, source.node) == self[:2]:
                return target
        return self.rig.owner.target(self.node, visible=not self.hides)


class ClipSource(Source):
    """A node of a rig, as something to chase."""

    __slots__ = ("_hide", "_name", "node", "player")

    def __init__(
        self, player: ClipPlayer, node: int, name: str, hide: Callable[[int], object] | None
    ) -> None:
        self.player, self.node, self._name, self._hide = player, node, name, hide

    def __repr__(self) -> str:
        return f"<target {self._name or self.node!r} of {self.player.name}>"

    @property
    def matrix(self) -> LMatrix4f:
        local = to_matrix(self.player.poses()[..., self.node])
        return local * net_matrix(self.player.root.path)

    @property
    def alive(self) -> bool:
        return not self.player.closed

    def address(self, sim: Simulation) -> ClipAddress:
        return ClipAddress(self.player, self.node, self._hide is not None)

    def followed(self) -> None:
        if self._hide is not None:
            self._hide(self.node)
