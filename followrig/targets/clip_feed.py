"""Targets that come from clips. Their future is known, so they are sampled ahead, all at once."""

import math
from collections.abc import Callable

import numpy as np
from panda3d.core import LMatrix4f, NodePath

from followrig.animation.batch import Batch
from followrig.base.errors import FollowRigError
from followrig.base.events import EventQueue
from followrig.base.spatial import IDENTITY, Array, Flags, compose, displacement, length, rigid
from followrig.bullet.pose_reader import PoseReader
from followrig.bullet.transfer import to_matrix
from followrig.targets.clip_player import ClipTarget, Player
from followrig.targets.polled_feed import jumped
from followrig.targets.target import JUMP_SPEED, Binding, Dependent

BLOCK_POSES = 4096
MAX_BLOCK = 128
"""Steps are sampled in blocks, to share numpy's overhead, of up to this many poses and steps."""

SPIKE = np.array([0.5, 1.0])[:, None, None]
"""m/s and rad/s. A step's velocity that is this far outside its neighbours' is a jump."""


class ClipFeed:
    def __init__(self, root: NodePath, rate: float, warn: Callable[[str], None]) -> None:
        self._root, self._rate, self._warn = root, rate, warn
        self.motion = np.empty((6, 3, 0))
        self.layout = 0
        self._players: dict[Player, None] = {}
        self._attending: dict[Player, None] = {}
        """Those with markers, a fade or an end to report."""
        self._bindings: dict[Player, dict[Binding, int]] = {}
        self._wanted: dict[Player, Flags] = {}

        self._batch: Batch | None = None
        self._places: dict[Player, int] = {}
        self._reader = PoseReader()
        self._given: list[NodePath] = []
        self._prepared = self._still = self._unchecked = False

        self._time = 0.0
        self._raw = self._placements = np.empty((4, 3, 0))
        self._drift: Array | None = None
        """The placements' change per second, while any rig is being moved."""
        self._speeds = np.empty((2, 1, 0))
        self._placed = self._carried = False
        self._faulty: set[Player] = set()

        self._first = self._step = 0
        self._block = np.empty((0, 6, 3, 0))
        self._tail: tuple[Array, Array] | None = None
        """The last pose and two velocities that were sampled: the next block goes on from them."""

    def add(self, player: Player) -> None:
        self._players[player] = None

    def remove(self, player: Player) -> None:
        del self._players[player]
        self._attending.pop(player, None)
        self._faulty.discard(player)
        for binding in list(self._bindings.get(player, ())):
            binding.lose()
        if self._wanted.pop(player, None) is not None:
            del self._bindings[player]
            self._batch = None

    def changed(self, player: Player) -> None:
        """A player has had a command."""
        self._attending[player] = None
        if player in self._wanted:
            self._prepared = False

    def bind(self, target: ClipTarget, owner: Dependent) -> Binding:
        player, node = target._player, target._node
        if player not in self._players:
            cause = "was closed" if player.closed else "belongs to another world"
            raise FollowRigError(f"the rig of {target!r} {cause}")
        binding = Binding(target, self, owner)
        self._bindings.setdefault(player, {})[binding] = node
        if player not in self._wanted:
            # Asking for every keyed node now saves a rebuild for each follower added later.
            motion = player.timeline.motion
            self._wanted[player] = np.zeros(len(motion.parents), np.bool_)
            self._wanted[player][motion.keyed_nodes] = True
            self._batch = None
        if self._batch is not None:
            binding.column = int(self._batch.columns[self._places[player]][node])
        if binding.column < 0:
            self._batch = None
        self._wanted[player][node] = True
        return binding

    def unbind(self, binding: Binding) -> None:
        assert isinstance(binding.source, ClipTarget)
        del self._bindings[binding.source._player][binding]

    def rewound(self, binding: Binding, matrix: LMatrix4f) -> LMatrix4f:
        target = binding.source
        assert isinstance(target, ClipTarget)
        player, place = target._player, self._places.get(target._player)
        if self._drift is None or place is None or not self._drift[..., place].any():
            return matrix
        ahead = self._drift[..., [place]] * (self._time - self._step / self._rate)
        placement = self._placements[..., [place]] - ahead
        return to_matrix(compose(player.poses()[..., [target._node]], placement)[..., 0])

    def read(self, time: float) -> None:
        """Take the rigs' present placements as where they are meant to be at `time`."""
        dt, self._time = max(time - self._time, 1e-9), time
        if self._batch is None or not self._places:
            return
        if self._reader.rehomed() or self._unchecked or any(map(NodePath.is_empty, self._given)):
            self._unchecked = False
            for player in [p for p in self._places if p.root.gone(self._root)]:
                player.close()
        raw = self._reader.read()
        if raw is self._raw and not self._carried:
            return
        old, new = self._placements, self._take_placements(raw, self._placements)
        if not self._carried and np.array_equal(old, new):
            return
        speeds = length(displacement(rigid(old), rigid(new))) * (old != new).any((0, 1)) / dt
        jumps = jumped(speeds, self._speeds).any((0, 1))
        drift = np.where(jumps, 0.0 if self._drift is None else self._drift, (new - old) / dt)
        self._placements, self._speeds = new, speeds
        self._drift = drift if drift.any() else None
        self._carried = bool(drift.any() or speeds.any())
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
        known, players = self._places, list(self._wanted)
        wanted = [np.flatnonzero(self._wanted[player]) for player in players]
        self._batch = Batch([player.timeline for player in players], wanted)
        for player, columns in zip(players, self._batch.columns, strict=True):
            for binding, node in self._bindings[player].items():
                binding.column = int(columns[node])
        self._places = {player: place for place, player in enumerate(players)}
        roots = [player.root.path for player in players]
        self._reader.rearrange(roots, np.arange(len(roots)) + len(known))
        self._given, self._unchecked = [player.root.given for player in players], True
        old = np.array([known.get(player, -1) for player in players], np.intp)

        def carried(values: Array, blank: Array | float) -> Array:
            padding = np.broadcast_to(blank, (*values.shape[:-1], 1))
            return np.concatenate([values, padding], -1).take(old, -1)

        self._placements = self._take_placements(
            self._reader.read(), carried(self._placements, IDENTITY)
        )
        self._speeds = carried(self._speeds, 0.0)
        self._drift = None if self._drift is None else carried(self._drift, 0.0)
        self._prepared = False
        self.layout += 1

    def _take_placements(self, placements: Array, fallback: Array) -> Array:
        self._raw = placements
        good = np.asarray(np.isfinite(placements).all((0, 1)))
        faulty = [player for player, place in self._places.items() if not good[place]]
        for player in faulty:
            if player not in self._faulty:
                self._warn(f"the rig {player.name} has a placement that is not finite: ignoring it")
        self._faulty = set(faulty)
        placements = np.where(good, placements, fallback)
        self._placed = bool((placements != IDENTITY).any())
        return placements

    def _forget_samples(self) -> None:
        self._block, self._tail, self._still = self._block[:0], None, False

    def _fill(self, batch: Batch, step: int) -> None:
        """Sample a block of steps from `step` on. Blocks grow while nothing interrupts them."""
        start = (step - 1) / self._rate
        self._still = self._drift is None and not any(
            p.timeline.moving(start) for p in self._places
        )
        most = min(max(BLOCK_POSES // max(batch.width, 1), 1), MAX_BLOCK)
        count = 1 if self._still else min(max(2 * len(self._block), 1), most)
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
        self._block[:, 4:] = _without_jumps(velocities)

    def _poses(self, batch: Batch, first: int, last: int) -> Array:
        times = np.arange(first, last) / self._rate
        placements = self._placements if self._placed else None
        if self._drift is not None:
            placements = self._placements + self._drift * (times - self._time)[:, None, None, None]
        return rigid(batch.poses(times, placements))


def _without_jumps(velocities: Array) -> Array:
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
