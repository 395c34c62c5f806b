"""Sends each target to the feed that suits it."""

from collections.abc import Callable, Sequence
from operator import is_not

import numpy as np
from panda3d.core import NodePath

from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, Indices
from followrig.bullet.queries import is_dynamic
from followrig.bullet.scene_graph import Watched, checked_path
from followrig.targets.clip_feed import ClipFeed
from followrig.targets.clip_player import ClipTarget
from followrig.targets.polled_feed import PolledFeed
from followrig.targets.target import Binding, Dependent, Feed, Target


class Feeds:
    def __init__(self, root: NodePath, rate: float, warn: Callable[[str], None]) -> None:
        self._rate = rate
        self.clips = ClipFeed(root, rate, warn)
        self._by_frame = PolledFeed(root, warn)
        self._by_step = PolledFeed(root, warn)
        self._all = (self.clips, self._by_frame, self._by_step)
        self._parts: list[Array] = [feed.motion for feed in self._all]
        self.motion = np.empty((6, 3, 0))
        """Every feed's motion, side by side. A new array whenever anything in it changes."""

    @property
    def layout(self) -> int:
        """Changes when `columns` would."""
        return self.clips.layout + self._by_frame.layout + self._by_step.layout

    def bind(self, name: str, target: object, owner: Dependent) -> Binding:
        """Start sampling a target. `name` words the errors."""
        if isinstance(target, ClipTarget):
            return self.clips.bind(target, owner)
        source: Watched | Target
        if isinstance(target, Target):
            if not target._alive:
                raise FollowRigError(f"{name} {target!r} no longer exists")
            source, per_step = target, target._per_step
        elif isinstance(target, NodePath):
            source, per_step = Watched(checked_path(name, target)), _rides_a_body(target)
        else:
            raise FollowRigError(
                f"{name} must be a NodePath, rig.target(...) or a JointTarget, not {target!r}"
            )
        feed = self._by_step if per_step else self._by_frame
        binding = Binding(source, feed, owner)
        feed.bind(binding)
        return binding

    def columns(self, bindings: Sequence[Binding]) -> Indices:
        """Where these bindings are in `motion`."""
        widths = [0, *(feed.motion.shape[-1] for feed in self._all)]
        starts: dict[Feed, int] = dict(zip(self._all, np.cumsum(widths).tolist(), strict=False))
        return np.array([starts[b.feed] + b.column for b in bindings], np.intp)

    def flush(self) -> None:
        """Drop every trace of the targets that have been released."""
        for feed in self._all:
            feed.arrange()

    def read(self, time: float) -> None:
        """Once for each call of `step` or `advance`, which ends at `time`."""
        self.clips.read(time)
        self._by_frame.read(time)

    def sample(self, step: int) -> None:
        """Find every target's motion for the step that ends at `step / rate`."""
        time, h = step / self._rate, 1 / self._rate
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
