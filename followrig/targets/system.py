"""Sends each target to the feed that suits it."""

from collections.abc import Callable, Sequence
from operator import is_not
from typing import Any, NamedTuple

import numpy as np
from panda3d.core import NodePath, TransformState

from followrig.base.errors import FollowRigError
from followrig.base.saved import join_rows, saved, saved_system, split_rows
from followrig.base.spatial import Array, Indices
from followrig.bullet.queries import is_dynamic, is_rigid
from followrig.bullet.scene_graph import Watched, checked_path
from followrig.targets.clip_feed import ClipFeed
from followrig.targets.clip_player import ClipSource
from followrig.targets.polled_feed import SAVED_HEIGHT, SAVED_ROWS, PolledFeed
from followrig.targets.target import Binding, Feed, Target
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System


@saved("bindings")
class BindingStates(NamedTuple):
    places: Indices
    """Of those that are polled. A clip's pose follows from its timeline."""
    rows: dict[str, Array]
    poses: dict[int, TransformState]


@saved_system("targets")
class Targets(System):
    feature = Feature.TARGETS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self.clips = ClipFeed(sim)
        self._by_frame = PolledFeed(sim.root, sim.events.warn)
        self._by_step = PolledFeed(sim.root, sim.events.warn)
        self.read_frame(sim.frame_end)
        self._by_step.read(sim.time)
        self._all = (self.clips, self._by_frame, self._by_step)
        self._parts: list[Array] = [feed.motion for feed in self._all]
        self.motion = np.empty((6, 3, 0))
        """Every feed's motion, side by side. A new array whenever anything in it changes."""

    @property
    def layout(self) -> int:
        """Changes when `columns` would."""
        return self.clips.layout + self._by_frame.layout + self._by_step.layout

    def bind(self, name: str, target: object, gone: Callable[[], object]) -> Binding:
        """Start sampling a target. `name` words the errors."""
        if isinstance(target, Target):
            source = target._impl
            if isinstance(source, ClipSource):
                return self.clips.bind(target, source, gone)
            if not source.alive:
                raise FollowRigError(f"{name} {target!r} no longer exists")
            per_step = source.per_step
        elif isinstance(target, NodePath):
            per_step = _rides_a_body(checked_path(name, target))
        else:
            raise FollowRigError(
                f"{name} must be a NodePath, rig.target(...) or a JointTarget, not {target!r}"
            )
        feed = self._by_step if per_step else self._by_frame
        binding = Binding(target, feed, gone)
        feed.bind(binding)
        return binding

    def columns(self, bindings: Sequence[Binding]) -> Indices:
        """Where these bindings are in `motion`."""
        widths = [0, *(feed.motion.shape[-1] for feed in self._all)]
        starts: dict[Feed, int] = dict(zip(self._all, np.cumsum(widths).tolist(), strict=False))
        return np.array([starts[b.feed] + b.column for b in bindings], np.intp)

    def audit(self) -> None:
        self.clips.audit(self._sim.root)
        self._by_frame.audit()
        self._by_step.audit()

    def save(self) -> Any:
        return self.clips.save()

    def load(self, state: Any) -> None:
        sim = self._sim
        self._by_frame.set_time(sim.frame_end)
        self._by_step.set_time(sim.time)
        sim.saved.afterwards.append(lambda: self.clips.load(state, sim.steps, sim.frame_end))

    def save_bindings(self, bindings: Sequence[Binding | None]) -> BindingStates:
        """How these targets stand and move. Whoever holds a binding saves it."""
        places: list[int] = []
        poses, rows = {}, [np.empty((SAVED_HEIGHT, 0))]
        for feed in (self._by_frame, self._by_step):
            own = {i: b for i, b in enumerate(bindings) if b is not None and b.feed is feed}
            places += own
            rows.append(feed.save(list(own.values())))
            for place, binding in own.items():
                # Bodies are saved anyway, and setting one's transform would wake it.
                if isinstance(source := binding.source, Watched) and not is_rigid(
                    source.path.node()
                ):
                    poses[place] = source.path.get_transform()
        table = split_rows(np.concatenate(rows, 1), SAVED_ROWS)
        return BindingStates(np.array(places, np.intp), table, poses)

    def load_bindings(self, bindings: Sequence[Binding | None], saved: BindingStates) -> None:
        """For bindings of the same targets, in the same order. A NodePath is put back too."""
        for place, pose in saved.poses.items():
            if (binding := bindings[place]) and isinstance(binding.source, Watched):
                binding.source.path.set_transform(pose)
        found = [bindings[place] for place in saved.places.tolist()]
        for feed in (self._by_frame, self._by_step):
            if own := {i: b for i, b in enumerate(found) if b is not None and b.feed is feed}:
                feed.load(list(own.values()), join_rows(saved.rows, SAVED_ROWS)[:, list(own)])

    def drop_caches(self) -> None:
        for feed in self._all:
            feed.drop_caches()

    def remove(self) -> None:
        """Every binding has been released, but the feeds list them until they are arranged."""
        for feed in self._all:
            feed.arrange()
            feed.drop_caches()

    def read_frame(self, end: float) -> None:
        self.clips.read(end, stalled=self._sim.stalled)
        self._by_frame.read(end, stalled=self._sim.stalled)

    def read_clock(self) -> None:
        if self._sim.clocked:
            self._by_frame.read_clock()

    def finish(self) -> None:
        self.clips.announce(self._sim.steps, self._sim.events)

    def sample(self) -> None:
        step = self._sim.steps + 1
        time, h = step / self._sim.rate, self._sim.step_size
        self.clips.sample(step)
        self._by_frame.sample(time, h)
        self._by_step.read(time)
        self._by_step.sample(time, h)
        parts = [self.clips.motion, self._by_frame.motion, self._by_step.motion]
        if any(map(is_not, parts, self._parts)):
            used = [part for part in parts if part.shape[-1]] or parts[:1]
            self.motion = used[0] if len(used) == 1 else np.concatenate(used, -1)
            self._parts = parts


def _rides_a_body(path: NodePath) -> bool:
    """Whether physics moves it, in which case it has a new pose at every step."""
    return any(map(is_dynamic, path.get_nodes()))
