"""Targets that come from clips. Their future is known, so they are sampled ahead, all at once."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from panda3d.core import LMatrix4f, NodePath

from followrig.animation.batch import Batch
from followrig.base.errors import FollowRigError
from followrig.base.events import EventQueue
from followrig.base.spatial import Array, Flags, compose, displacement, length, rigid
from followrig.bullet.transfer import to_matrix
from followrig.targets.clip_player import ClipPlayer, ClipSource
from followrig.targets.placements import Placements
from followrig.targets.target import JUMP_SPEED, JUMP_SURGE, Binding, Target
from followrig.world.simulation import Simulation

BLOCK_POSES = 4096
MAX_BLOCK = 128
"""Steps are sampled in blocks, to share numpy's overhead, of up to this many poses and steps."""

SPIKE = np.array([0.5, 1.0])[:, None, None]
"""m/s and rad/s. A step's velocity that is this far outside its neighbours' is a jump."""


class ClipFeed:
    def __init__(self, sim: Simulation) -> None:
        self._rate, self._saved = sim.rate, sim.saved
        self.motion = np.empty((6, 3, 0))
        self.layout = 0
        # State
        self._players: dict[ClipPlayer, None] = {}
        self._attending: dict[ClipPlayer, None] = {}
        """Those with markers, a fade or an end to report."""
        self._bindings: dict[ClipPlayer, dict[Binding, int]] = {}
        self._wanted: dict[ClipPlayer, Flags] = {}
        self._placements = Placements(sim.root, sim.events.warn)
        self._step = 0
        self.drop_caches()

    def drop_caches(self) -> None:
        self._batch: Batch | None = None
        self._prepared = False
        self._forget_samples()
        self._placements.drop_caches()
        for player in self._players:
            player.drop_caches()

    def add(self, player: ClipPlayer) -> None:
        self._players[player] = None
        self._saved.add(player, player.root.path.node())

    def remove(self, player: ClipPlayer) -> None:
        del self._players[player]
        self._saved.discard(player)
        self._attending.pop(player, None)
        for binding in list(self._bindings.get(player, ())):
            binding.lose()
        if self._wanted.pop(player, None) is not None:
            del self._bindings[player]
            self._batch = None

    def audit(self, root: NodePath) -> None:
        for player in [player for player in self._players if player.root.gone(root)]:
            player.close()

    def save(self) -> Any:
        return self._placements.save()

    def load(self, state: Any, step: int, time: float) -> None:
        if self._batch is None:
            self.arrange()
        self._step = step
        self._placements.load(state, time)
        self._forget_samples()

    def changed(self, player: ClipPlayer) -> None:
        """A player has had a command."""
        self._attending[player] = None
        if player in self._wanted:
            self._prepared = False

    def bind(self, target: Target, source: ClipSource, gone: Callable[[], object]) -> Binding:
        player, node = source.player, source.node
        if player not in self._players:
            cause = "was closed" if player.closed else "belongs to another world"
            raise FollowRigError(f"the rig of {target!r} {cause}")
        binding = Binding(target, self, gone)
        self._bindings.setdefault(player, {})[binding] = node
        if player not in self._wanted:
            # Asking for every keyed node now saves a rebuild for each follower added later.
            motion = player.timeline.motion
            self._wanted[player] = np.zeros(len(motion.parents), np.bool_)
            self._wanted[player][motion.keyed_nodes] = True
            self._batch = None
        if self._batch is not None:
            binding.column = int(self._batch.columns[self._placements.places[player]][node])
        if binding.column < 0:
            self._batch = None
        self._wanted[player][node] = True
        return binding

    def unbind(self, binding: Binding) -> None:
        assert isinstance(binding.source, ClipSource)
        del self._bindings[binding.source.player][binding]

    def rewound(self, binding: Binding, matrix: LMatrix4f) -> LMatrix4f:
        source, drift = binding.source, self._placements.drift
        assert isinstance(source, ClipSource)
        place = self._placements.places.get(source.player)
        if drift is None or place is None or not drift[..., place].any():
            return matrix
        placements = self._placements.at(np.array([self._step / self._rate]))
        assert placements is not None
        pose = compose(source.player.poses()[..., [source.node]], placements[0][..., [place]])
        return to_matrix(pose[..., 0])

    def read(self, time: float, *, stalled: bool) -> None:
        """Take the rigs' present placements as where they are meant to be at `time`."""
        if self._placements.read(time, self._surge, stalled=stalled):
            self._forget_samples()

    def sample(self, step: int) -> None:
        """Set `motion` for the step that ends at `step / rate`."""
        self._step = step
        if self._batch is None:
            self.arrange()
        assert self._batch is not None
        if not self._prepared:
            self._batch.prepare()
            self._prepared = True
            self._forget_samples()
        if self._still:
            return
        if step - self._first >= len(self._block):
            self._fill(self._batch, step)
        self.motion = self._block[step - self._first]

    def announce(self, step: int, events: EventQueue) -> None:
        """After a step: report markers and ends."""
        for player in list(self._attending):
            if not player.announce(step / self._rate, events):
                del self._attending[player]

    def arrange(self) -> None:
        """Give columns to the nodes that are wanted now."""
        players = list(self._wanted)
        wanted = [np.flatnonzero(self._wanted[player]) for player in players]
        self._batch = Batch([player.timeline for player in players], wanted)
        for player, columns in zip(players, self._batch.columns, strict=True):
            for binding, node in self._bindings[player].items():
                binding.column = int(columns[node])
        if players != list(self._placements.places):
            self._placements.arrange(players)
        self._prepared = False
        self.layout += 1

    def _surge(self, player: ClipPlayer) -> float:
        """A rig's move is a jump if it is one to any of its followers."""
        return min((b.surge for b in self._bindings.get(player, ())), default=JUMP_SURGE)

    def _forget_samples(self) -> None:
        self._first, self._block, self._still = 0, np.empty((0, 6, 3, 0)), False
        self._tail: tuple[Array, Array] | None = None
        """The last pose and two velocities that were sampled: the next block goes on from them."""

    def _fill(self, batch: Batch, step: int) -> None:
        """Sample a block of steps from `step` on. Blocks grow while nothing interrupts them."""
        start = (step - 1) / self._rate
        self._still = self._placements.drift is None and not any(
            p.timeline.moving(start) for p in self._wanted
        )
        max_steps = min(max(BLOCK_POSES // max(batch.width, 1), 1), MAX_BLOCK)
        count = 1 if self._still else min(max(2 * len(self._block), 1), max_steps)
        self._first, self._block = step, np.zeros((count, 6, 3, batch.width))
        if self._still:
            self._block[:, :4] = self._poses(batch, step, step + 1)
            return
        if self._tail is None:
            # The step before is sampled as things stand now, so that no command counts as motion.
            poses = self._poses(batch, step - 2, step + count + 1)
            poses, velocities = poses[2:], displacement(poses[:-1], poses[1:]) * self._rate
        else:
            poses = np.concatenate([self._tail[0], self._poses(batch, step + 1, step + count + 1)])
            velocities = displacement(poses[:-1], poses[1:]) * self._rate
            velocities = np.concatenate([self._tail[1], velocities])
        self._tail = poses[-1:].copy(), velocities[-2:].copy()
        self._block[:, :4] = poses[:-1]
        self._block[:, 4:] = without_jumps(velocities)

    def _poses(self, batch: Batch, first: int, last: int) -> Array:
        times = np.arange(first, last) / self._rate
        return rigid(batch.poses(times, self._placements.at(times)))


def without_jumps(velocities: Array) -> Array:
    """All but the first and last step's velocity, with STEP keys and loop seams taken out.

    Motion, even round a sharp corner, has a velocity between those of the steps on either side.
    A jump sticks out from both, and is replaced by their mean.
    """
    before, now, after = velocities[:-2], velocities[1:-1], velocities[2:]
    mean = (before + after) / 2
    off = now - mean
    if np.abs(off).max(initial=0.0) > SPIKE.min() / math.sqrt(3):
        now = np.where(length(off) > SPIKE + length(after - before), mean, now)
    if np.abs(now).max(initial=0.0) > JUMP_SPEED / math.sqrt(3):
        now = now * (length(now) <= JUMP_SPEED)
    return now
