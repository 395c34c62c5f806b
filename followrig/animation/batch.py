"""Poses the nodes of many timelines at once, at any number of moments."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from followrig.animation.keys import ROTATION
from followrig.animation.motion import levels
from followrig.animation.sampler import Bank, Sampler, Voice, slerp
from followrig.animation.timeline import Timeline
from followrig.base.spatial import TINY, Array, Indices, compose, dot, length, local_poses

_NONE = np.empty(0, np.intp)


class Batch:
    """The wanted nodes of some timelines, and their ancestors, each in a column."""

    def __init__(self, timelines: Sequence[Timeline], wanted: Sequence[Indices]) -> None:
        self._timelines = list(timelines)
        self.columns: list[Indices] = []
        """For each timeline, each node's column, or -1."""
        self._nodes: list[Indices] = []
        parents, depths, self.width = [_NONE], [_NONE], 0
        for timeline, nodes in zip(timelines, wanted, strict=True):
            motion = timeline.motion
            nodes = motion.with_ancestors(nodes)
            columns = np.full(len(motion.parents) + 1, -1)
            columns[nodes] = np.arange(len(nodes)) + self.width
            parents.append(columns[motion.parents[nodes]])
            depths.append(motion.depths[nodes])
            self.columns.append(columns[:-1])
            self._nodes.append(nodes)
            self.width += len(nodes)
        self._owners = np.repeat(np.arange(len(timelines)), [len(n) for n in self._nodes])
        above = np.concatenate(parents)
        self._levels = [(level, above[level]) for level in levels(np.concatenate(depths))[1:]]
        pairs = zip(timelines, self._nodes, strict=True)
        self._rest = np.concatenate(
            [np.empty((10, 0)), *(t.motion.rest[:, n] for t, n in pairs)], 1
        )
        self._bank = Bank([])
        self._playing: list[tuple[tuple[int, ...], ...]] | None = None

    @cached_property
    def _rest_poses(self) -> Array:
        pairs = zip(self._timelines, self._nodes, strict=True)
        return np.concatenate([t.motion.rest_poses[..., nodes] for t, nodes in pairs], -1)

    def prepare(self) -> None:
        """Take up what the timelines are playing now. Call it after any command to them."""
        timelines = self._timelines
        self._layers = [timeline.layers for timeline in timelines]
        playing = [tuple(layer.clips for layer in layers) for layers in self._layers]
        if playing != self._playing:
            self._playing = playing
            self._cast()
        flat = [layer for layers in self._layers for layer in layers]
        table = [
            (x.since, x.reading, x.pace, *x.span, x.duration, x.loop, x.ping_pong) for x in flat
        ]
        self._clocks = np.array(table, np.float64).reshape(-1, 8).T.copy()
        self._special = [
            index
            for index, layers in enumerate(self._layers)
            if len(layers) > 1 or layers[0].root is not None
        ]
        moved = [self._sampler.columns[self._sampler.columns < self.width]]
        moved += [self.columns[index][self._nodes[index]] for index in self._special]
        self._moved = np.unique(np.concatenate(moved))

    def _cast(self) -> None:
        """Give each layer a clock, and each layer that is fading out columns of its own."""
        voices: list[Voice] = []
        self._homes: list[list[tuple[int, int]]] = []
        """For each layer of each timeline, its clock and its first column."""
        rests, width, clock, first = [self._rest], self.width, 0, 0
        for timeline, layers, columns, nodes in zip(
            self._timelines, self._layers, self.columns, self._nodes, strict=True
        ):
            self._homes.append([])
            for layer in layers:
                home, own = first, columns
                if layer is not layers[-1]:
                    home, own = width, np.where(columns < 0, -1, columns + (width - first))
                    rests.append(self._rest[:, first : first + len(nodes)])
                    width += len(nodes)
                voices += [Voice(timeline.motion.clips[clip], clock, own) for clip in layer.clips]
                self._homes[-1].append((clock, home))
                clock += 1
            first += len(nodes)
        if any(voice.keys not in self._bank.offsets for voice in voices):
            self._bank = Bank([keys for t in self._timelines for keys in t.motion.clips])
        self._blank = np.concatenate(rests, 1) if len(rests) > 1 else self._rest
        self._sampler = Sampler(self._bank, voices, width)

    def locals(self, times: Array) -> Array:
        """(moments, 10, columns) at these world times. Rotations are not of unit length."""
        since, reading, pace, low, high, duration, loop, ping_pong = self._clocks
        clock = np.clip(reading + pace * (times[:, None] - since), low, high)
        passes = np.floor(clock / (duration + TINY)) * loop * (1 - ping_pong)
        clip_time = clock - passes * duration
        if ping_pong.any():
            bounced = duration - np.abs(clock % (2 * duration + TINY) - duration)
            clip_time = np.where(ping_pong, bounced, clip_time)
        locals_ = np.repeat(self._blank[None], len(times), 0)
        self._sampler.sample(clip_time, locals_)
        for index in self._special:
            self._finish(index, times, passes, locals_)
        return locals_[..., : self.width]

    def poses(self, times: Array, placements: Array | None = None) -> Array:
        """(moments, 4, 3, columns), given each timeline's placement: (..., 4, 3, timelines)."""
        locals_ = self.locals(times)
        if len(self._moved) == self.width:
            poses = local_poses(locals_)
        else:
            poses = np.repeat(self._rest_poses[None], len(times), 0)
            poses[..., self._moved] = local_poses(locals_.take(self._moved, -1))
        for level, parents in self._levels:
            poses[..., level] = compose(poses.take(level, -1), poses.take(parents, -1))
        return poses if placements is None else compose(poses, placements.take(self._owners, -1))

    def _finish(self, index: int, times: Array, passes: Array, locals_: Array) -> None:
        """Apply one timeline's root motion and fades."""
        nodes, mixed = self._nodes[index], None
        for layer, (clock, home) in zip(self._layers[index], self._homes[index], strict=True):
            own = locals_[..., home : home + len(nodes)]
            if layer.root is not None and len(nodes):
                at = np.minimum(np.searchsorted(nodes, layer.root.nodes), len(nodes) - 1)
                wanted = nodes[at] == layer.root.nodes
                own[..., at[wanted]] = layer.root.apply(own[..., at], passes[:, clock])[..., wanted]
            if mixed is not None:
                own[:] = _blend(mixed, own, layer.share(times)[:, None, None])
            mixed = own


def _blend(old: Array, new: Array, weight: Array) -> Array:
    mixed = old + (new - old) * weight
    a, b = (x[:, ROTATION] / (length(x[:, ROTATION]) + TINY) for x in (old, new))
    mixed[:, ROTATION] = slerp(a, b * np.where(dot(a, b) < 0, -1.0, 1.0), weight)
    return mixed
