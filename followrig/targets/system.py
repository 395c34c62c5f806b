"""Sends each target to the feed that suits it."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import is_not
from typing import Any, NamedTuple

import numpy as np
from panda3d.core import NodePath, TransformState

from followrig.base.errors import FollowRigError
from followrig.base.saved import join_rows, saved, saved_system, split_rows
from followrig.base.spatial import Array, Indices
from followrig.base.vectors import Vector
from followrig.bullet.queries import is_rigid
from followrig.bullet.scene_graph import Watched, checked_path
from followrig.targets.clip_feed import ClipFeed
from followrig.targets.clip_player import ClipSource
from followrig.targets.mounted_feed import MountedFeed, Seat
from followrig.targets.mounts import PathOnMount, mount_above
from followrig.targets.polled_feed import SAVED_HEIGHT, SAVED_ROWS, PolledFeed
from followrig.targets.target import Binding, Feed, Mount, Source, Target
from followrig.world.belonging.system import Belonging
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System


@saved("bindings")
class BindingStates(NamedTuple):
    places: Indices
    """Of those that are polled. A clip's pose follows from its timeline."""
    rows: dict[str, Array]
    poses: dict[int, TransformState]
    mounts: dict[int, Array] | None = None
    """By place, for those that ride on a body. Their `rows` are in that body's frame."""


@saved_system("targets")
class Targets(System):
    feature = Feature.TARGETS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self.clips = ClipFeed(sim)
        self._by_frame = PolledFeed(sim)
        self._by_step = PolledFeed(sim)
        self._mounted = MountedFeed(sim, self._by_frame)
        self._belonging = sim.shared(Belonging)
        self._figures_seen = -1
        self._restarting: dict[Binding, None] = {}
        self.read_frame(sim.frame_end)
        self._by_step.read(sim.time)
        self._all = (self.clips, self._by_frame, self._by_step, self._mounted)
        self._parts: list[Array] = [feed.motion for feed in self._all]
        self.motion = np.empty((6, 3, 0))
        """Every feed's motion, side by side. A new array whenever anything in it changes."""

    @property
    def layout(self) -> int:
        """Changes when `columns` would."""
        polled = self._by_frame.layout + self._by_step.layout
        return self.clips.layout + polled + self._mounted.layout

    def bind(self, name: str, target: object, gone: Callable[[], object]) -> Binding:
        """Start sampling a target. `name` words the errors."""
        if isinstance(target, Target):
            source = target._impl
            if isinstance(source, ClipSource):
                return self.clips.bind(target, source, gone)
            if not source.alive:
                raise FollowRigError(f"{name} {target!r} no longer exists")
        elif isinstance(target, NodePath):
            checked_path(name, target)
        else:
            raise FollowRigError(
                f"{name} must be a NodePath, rig.target(...) or a JointTarget, not {target!r}"
            )
        binding = Binding(target, self._by_frame, gone)
        self._attach(binding)
        return binding

    def restart(self, binding: Binding) -> None:
        """Its target was teleported: no move before its next reading counts as speed."""
        if binding.feed is not self.clips:
            self._restarting[binding] = None

    def drift(self, binding: Binding) -> Vector:
        """See `MountedFeed.drift`."""
        return self._mounted.drift(binding)

    def columns(self, bindings: Sequence[Binding]) -> Indices:
        """Where these bindings are in `motion`."""
        widths = [0, *(feed.motion.shape[-1] for feed in self._all)]
        starts: dict[Feed, int] = dict(zip(self._all, np.cumsum(widths).tolist(), strict=False))
        return np.array([starts[b.feed] + b.column for b in bindings], np.intp)

    def audit(self) -> None:
        self.clips.audit(self._sim.root)
        self._by_frame.audit()
        self._by_step.audit()
        self._mounted.drop_caches()
        self._remount()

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
        seats = {i: s for i, b in enumerate(bindings) if b and (s := self._mounted.seats.get(b))}
        read = [seats[i].local if i in seats else b for i, b in enumerate(bindings)]
        for feed in (self._by_frame, self._by_step):
            own = {i: b for i, b in enumerate(read) if b is not None and b.feed is feed}
            places += own
            rows.append(feed.save(list(own.values())))
            for place in own:
                # Bodies are saved anyway, and setting one's transform would wake it.
                source = getattr(bindings[place], "source", None)
                if isinstance(source, Watched) and not is_rigid(source.path.node()):
                    poses[place] = source.path.get_transform()
        table = split_rows(np.concatenate(rows, 1), SAVED_ROWS)
        mounts = {place: seat.save() for place, seat in seats.items()}
        return BindingStates(np.array(places, np.intp), table, poses, mounts)

    def load_bindings(self, bindings: Sequence[Binding | None], saved: BindingStates) -> None:
        """For bindings of the same targets, in the same order. A NodePath is put back too."""
        for place, pose in saved.poses.items():
            if (binding := bindings[place]) and isinstance(binding.source, Watched):
                binding.source.path.set_transform(pose)
        # Last, since what a target rides on depends on the state of ragdolls.
        self._sim.saved.afterwards.append(partial(self._load_bindings, list(bindings), saved))

    def drop_caches(self) -> None:
        self._figures_seen = -1
        for feed in self._all:
            feed.drop_caches()

    def remove(self) -> None:
        """Every binding has been released, but the feeds list them until they are arranged."""
        for feed in self._all:
            feed.arrange()
            feed.drop_caches()

    def read_frame(self, end: float) -> None:
        self._remount()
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
        self._remount()
        self.clips.sample(step)
        self._by_frame.sample(time, h)
        self._by_step.read(time)
        self._by_step.sample(time, h)
        self._mounted.sample(h)
        parts = [
            self.clips.motion,
            self._by_frame.motion,
            self._by_step.motion,
            self._mounted.motion,
        ]
        if any(map(is_not, parts, self._parts)):
            used = [part for part in parts if part.shape[-1]] or parts[:1]
            self.motion = used[0] if len(used) == 1 else np.concatenate(used, -1)
            self._parts = parts

    def _load_bindings(self, bindings: Sequence[Binding | None], saved: BindingStates) -> None:
        self._mounted.drop_caches()
        self._remount()
        found: list[Binding | None] = []
        for place in saved.places.tolist():
            binding, state = bindings[place], (saved.mounts or {}).get(place)
            seat = self._mounted.seats.get(binding) if binding else None
            if binding and (seat is None) != (state is None):
                self.restart(binding)
                binding = None
            elif seat and state is not None:
                seat.load(state)
                binding = seat.local
            found.append(binding if binding and binding.bound else None)
        self._remount()
        for feed in (self._by_frame, self._by_step):
            if own := {i: b for i, b in enumerate(found) if b is not None and b.feed is feed}:
                feed.load(list(own.values()), join_rows(saved.rows, SAVED_ROWS)[:, list(own)])

    def _find_mount(self, binding: Binding) -> tuple[Mount, Source] | None:
        if not isinstance(source := binding.source, Watched):
            return source.mount(self._sim)
        mount = mount_above(self._sim, source.path)
        return (mount, PathOnMount(source, mount)) if mount else None

    def _attach(self, binding: Binding) -> None:
        if found := self._find_mount(binding):
            binding.feed = self._mounted
            self._mounted.bind(binding, *found)
        else:
            per_step = isinstance(binding.source, Source) and binding.source.per_step
            binding.feed = feed = self._by_step if per_step else self._by_frame
            feed.bind(binding)

    def _remount(self) -> None:
        """Start afresh the targets that were teleported, or that now ride on something else."""
        seats, polled = self._mounted.seats, self._by_frame
        doubtful = self._mounted.unseated() + polled.rehomed if seats else polled.rehomed
        if doubtful:
            polled.rehomed = []
            self._belonging.drop_caches()
        if self._figures_seen != self._belonging.changes:
            self._figures_seen = self._belonging.changes
            doubtful = [*doubtful, *seats, *(b for b in polled.bindings if b.actor is not None)]
        for binding in doubtful:
            seat = seats.get(binding)
            if binding.bound and self._is_gone(binding, seat):
                binding.lose()
            elif binding.bound:
                found = self._find_mount(binding)
                if (found and found[0]) != (seat and seat.mount):
                    self.restart(binding)
                elif seat:
                    seat.ancestors = binding.ancestors
        if self._restarting:
            bindings, self._restarting = [b for b in self._restarting if b.bound], {}
            for binding in bindings:
                binding.feed.unbind(binding)
                binding.bound = False
            polled.arrange()
            self._by_step.arrange()
            for binding in bindings:
                binding.bound = True
                self._attach(binding)

    def _is_gone(self, binding: Binding, seat: Seat | None) -> bool:
        """A joint goes with the body that its Actor was on, unless the Actor was taken off that."""
        source, body = binding.source, seat and seat.mount.body
        if isinstance(source, Watched):
            return source.gone(self._sim.root)
        return not source.alive or bool(body and not body.alive and body.node in binding.ancestors)
