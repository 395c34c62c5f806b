"""Samples any number of clips, each on a clock of its own, in a few array operations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from followrig.animation.keys import ROTATION, Keys
from followrig.base.spatial import Array, Indices, length


@dataclass(frozen=True)
class Voice:
    """A clip being played."""

    keys: Keys
    clock: int
    columns: Indices
    """For each node of the clip's file, the column that it is written to, or -1."""


@dataclass(frozen=True)
class _ChannelGroup:
    """Channels that are interpolated in the same way."""

    turns: bool
    cubic: bool
    lookup: Indices
    """Each channel's index among the (track, clock) pairs."""
    start: Indices
    smooth: Array | None
    """0 for each STEP channel and 1 for the others. None if there is no STEP channel."""
    places: Indices
    """(width, channels): where it goes in the flattened locals."""


class Bank:
    """The keys of several clips in one table. Costly to make, so it outlives any one sampler."""

    def __init__(self, clips: Sequence[Keys]) -> None:
        clips = list(dict.fromkeys(clips))
        tracks = np.cumsum([0, *(len(keys.track_sizes) for keys in clips)])
        rows = np.cumsum([0, *(len(keys.values) for keys in clips)])
        self.offsets = {keys: (int(tracks[i]), int(rows[i])) for i, keys in enumerate(clips)}
        sizes = np.concatenate([np.empty(0, np.intp), *(keys.track_sizes for keys in clips)])
        self.first = np.cumsum(sizes) - sizes
        self.last = self.first + sizes - 1
        self.times = np.concatenate([np.empty(0, np.float32), *(keys.times for keys in clips)])
        self.values = np.concatenate([np.empty((0, 4), np.float32), *(k.values for k in clips)])
        self.sorted = _sort_keys(np.repeat(np.arange(len(sizes)), sizes), self.times)


def _sort_keys(tracks: Indices, times: np.ndarray) -> Indices:
    """Track and time as one integer, so that one search serves every track.

    Key times are float32, and are compared as such: else a STEP key would come a step late.
    The bits of a positive float32 sort as its value does.
    """
    bits = np.maximum(times.astype(np.float32).view(np.int32), 0)
    result: Indices = (tracks.astype(np.int64) << 32) | bits
    return result


class Sampler:
    def __init__(self, bank: Bank, voices: Sequence[Voice], width: int) -> None:
        """Where two voices set the same property of a node, the later one wins."""
        self._bank = bank
        self._groups: list[_ChannelGroup] = []
        parts = [_channels(bank, voice) for voice in voices]
        table = np.concatenate([np.empty((8, 0), np.intp), *parts], 1)
        table = table[:, table[3] >= 0]
        _, latest = np.unique((table[4] * width + table[3])[::-1], return_index=True)
        clock, track, start, column, row, stepped, cubic, moves = table[:, ::-1][:, latest]
        self.columns: Indices = np.unique(column)
        """The columns that are written."""

        # Blender keys every property of an animated object, so many channels never change.
        held = (moves == 0) & (np.arange(4)[:, None] < np.where(row == ROTATION.start, 4, 3))
        self._held_places = ((row + np.arange(4)[:, None]) * width + column)[held]
        self._held_values = bank.values[start + cubic].T[held].astype(np.float64)

        pairs, lookup = np.unique((clock.astype(np.int64) << 32) | track, return_inverse=True)
        self._clocks, self._tracks = pairs >> 32, pairs & 0xFFFFFFFF
        self._first, self._last = bank.first[self._tracks], bank.last[self._tracks]
        for turns in (False, True):
            for is_cubic in (False, True):
                pick = ((row == ROTATION.start) == turns) & (cubic == is_cubic) & (moves > 0)
                if pick.any():
                    rows = row[pick] + np.arange(4 if turns else 3)[:, None]
                    smooth = 1.0 - stepped[pick] if stepped[pick].any() else None
                    places = rows * width + column[pick]
                    group = _ChannelGroup(
                        turns, is_cubic, lookup[pick], start[pick], smooth, places
                    )
                    self._groups.append(group)

    def sample(self, clocks: Array, locals_: Array) -> None:
        """Write into `locals_` (moments, 10, width) for `clocks` (moments, clocks), in seconds."""
        flat = locals_.reshape(len(locals_), -1)
        flat[:, self._held_places] = self._held_values
        if not self._groups:
            return
        bank = self._bank
        time = clocks.take(self._clocks, 1)
        found = np.searchsorted(bank.sorted, _sort_keys(self._tracks, time), "right")
        before, after = np.maximum(found - 1, self._first), np.minimum(found, self._last)
        begin = bank.times.take(before).astype(np.float64)
        span = bank.times.take(after) - begin
        share = np.clip((time - begin) / np.where(span > 0, span, np.inf), 0, 1)
        key, ahead = before - self._first, after - before

        for group in self._groups:
            stride = 3 if group.cubic else 1
            here = key.take(group.lookup, 1) * stride + group.start
            there = ahead.take(group.lookup, 1) * stride + here
            u = share.take(group.lookup, 1)[:, None]
            if group.smooth is not None:
                u *= group.smooth
            width = len(group.places)
            if group.cubic:
                rows = (here + 1, here + 2, there, there + 1)
                a, leaving, arriving, b = (self._values(at, width) for at in rows)
                value = _hermite(a, leaving, arriving, b, u, span.take(group.lookup, 1)[:, None])
            else:
                a, b = self._values(here, width), self._values(there, width)
                value = slerp(a, b, u) if group.turns else a + (b - a) * u
            flat[:, group.places] = value

    def _values(self, rows: Indices, width: int) -> Array:
        values = self._bank.values.take(rows, 0)[..., :width]
        return values.swapaxes(1, 2).astype(np.float64, order="C")


def _channels(bank: Bank, voice: Voice) -> Indices:
    keys = voice.keys
    track, start = bank.offsets[keys]
    clock = np.full(len(keys.node), voice.clock)
    columns = voice.columns[keys.node]
    fields = clock, keys.track + track, keys.start + start, columns, keys.row
    return np.array([*fields, keys.stepped, keys.cubic, keys.moves], np.intp)


def slerp(a: Array, b: Array, u: Array) -> Array:
    """Between unit quaternions on the same side. The result is not of unit length."""
    angle = 2 * np.arcsin(np.minimum(length(b - a) / 2, 1.0)) + 1e-9
    turned = angle * u
    result: Array = a * np.sin(angle - turned) + b * np.sin(turned)
    return result


def _hermite(a: Array, leaving: Array, arriving: Array, b: Array, u: Array, span: Array) -> Array:
    """The cubic from a to b, with tangents in units per second."""
    v = 1 - u
    return a + (b - a) * (u * u * (3 - 2 * u)) + (leaving * v - arriving * u) * (u * v * span)
