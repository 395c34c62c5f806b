"""What a rig is playing. Between two commands, its pose is a pure function of time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from followrig.animation.motion import Motion
from followrig.animation.root_motion import RootMotion, moving_nodes, root_motion
from followrig.base.saved import saved
from followrig.base.spatial import TINY, Array

Time = TypeVar("Time", float, Array)

_FADED_OUT = 1e-6
"""Layers that together have less weight than this are dropped."""


@saved("timeline.layer")
@dataclass(frozen=True)
class Layer:
    """Clips that play together on one clock, which reads `reading` at the world time `since`."""

    clips: tuple[int, ...] = ()
    duration: float = 0.0
    loop: bool = False
    ping_pong: bool = False
    since: float = 0.0
    reading: float = 0.0
    """Seconds, counting on over loops."""
    speed: float = 1.0
    paused: bool = False
    fade: float = 0.0
    """Seconds that it takes to replace the layers under it."""
    faded: float = 0.0
    """The seconds of its fade that had passed at `since`."""
    root: RootMotion | None = None

    @property
    def pace(self) -> float:
        """Clock seconds for each second of world time."""
        return 0.0 if self.paused else self.speed

    def fading(self, now: Time) -> Time:
        """Seconds of its fade that have passed."""
        return self.faded + (now - self.since) * (not self.paused)

    def share(self, now: Array) -> Array:
        """Its weight against all the layers under it, easing from 0 to 1."""
        part: Array = np.clip(self.fading(now) / (self.fade + TINY), 0, 1)
        return part**2 * (3 - 2 * part)

    def changed(self, now: float, speed: float, paused: bool) -> "Layer":
        """The same layer, going on from `now` at another pace."""
        reading, faded = self.clock(now), self.fading(now)
        return replace(self, since=now, reading=reading, faded=faded, speed=speed, paused=paused)

    @property
    def span(self) -> tuple[float, float]:
        """The readings between which the clock runs."""
        if self.loop and self.duration:
            return -math.inf, math.inf
        return 0.0, self.duration * (2 if self.ping_pong else 1)

    def clock(self, now: float) -> float:
        low, high = self.span
        return min(max(self.reading + self.pace * (now - self.since), low), high)

    def running(self, now: float) -> bool:
        return self.pace != 0 and self.clock(now) != self.span[self.pace > 0]

    def clip_time(self, now: float) -> float:
        clock = self.clock(now)
        if not self.duration or not (self.loop or self.ping_pong):
            return clock
        if self.ping_pong:
            return self.duration - abs(clock % (2 * self.duration) - self.duration)
        return clock % self.duration

    def passes_over(self, time: float, start: float, end: float, *, closed: bool) -> list[float]:
        """The readings at which the clock shows a clip time, on its way from `start` to `end`.

        `start` itself counts only if `closed`, so that back-to-back intervals share nothing.
        """
        if time > self.duration + 1e-6:
            return []
        time = min(time, self.duration)
        period = self.duration * (2 if self.ping_pong else 1)
        low, high = sorted((start, end))
        readings = {time, period - time} if self.ping_pong else {time}
        if self.loop and period:
            if self.ping_pong:
                readings.discard(period)  # The same moment as the next pass's 0.
            laps = range(math.floor(low / period) - 1, math.floor(high / period) + 1)
            # The end of the pass before the first one is not reached, only started from.
            readings = {r + lap * period for r in readings for lap in laps}
            if closed and not self.ping_pong and time == (self.duration if end > start else 0):
                readings.discard(start)
        return [r for r in readings if low <= r <= high and (closed or r != start)]


@saved("timeline")
class SavedTimeline(NamedTuple):
    layers: tuple[Layer, ...]
    started: float
    heard: float
    fresh: bool
    finishing: bool


class Timeline:
    def __init__(
        self, motion: Motion, now: Callable[[], float], changed: Callable[[], None]
    ) -> None:
        self.motion = motion
        self.set_clock(now, changed)
        self.layers: tuple[Layer, ...] = (Layer(),)
        """Oldest first. The last is the one that commands act on."""
        self.started = now()
        """The world time of the last `play` or `seek`. Poses before it are not known."""
        self._heard = 0.0
        """The clock reading up to which markers have been reported."""
        self._fresh = False
        self.finishing = False
        """Whether it has an end still to report."""

    def set_clock(self, now: Callable[[], float], changed: Callable[[], None]) -> None:
        """`now` gives the world's time, and `changed` is called after each command."""
        self._now, self._changed = now, changed

    @property
    def speed(self) -> float:
        return self.layers[-1].speed

    @property
    def paused(self) -> bool:
        return self.layers[-1].paused

    def save(self) -> SavedTimeline:
        return SavedTimeline(self.layers, self.started, self._heard, self._fresh, self.finishing)

    def load(self, state: SavedTimeline) -> None:
        self.layers, self.started, self._heard, self._fresh, self.finishing = state
        self._changed()

    def skip_time(self, seconds: float) -> None:
        """Play on from where it is, though the world's time has jumped."""
        self.layers = tuple(replace(layer, since=layer.since + seconds) for layer in self.layers)
        self.started += seconds
        self._changed()

    def default_clips(self) -> tuple[int, ...]:
        """The first clip, and each later one that shares no channel with those before it."""
        chosen: list[int] = []
        taken: set[int] = set()
        for index, keys in enumerate(self.motion.clips):
            if taken.isdisjoint(slots := keys.slots):
                chosen.append(index)
                taken |= slots
        return tuple(chosen)

    def play(self, layer: Layer, speed: float, present: Array | None) -> None:
        """Start a layer. If the nodes' `present` local transforms are given, root motion goes on
        from them."""
        now = self._now()
        reading = layer.span[1] if speed < 0 and layer.span[1] < math.inf else 0.0
        layer = replace(layer, since=now, reading=reading, speed=speed)
        if present is not None:
            last, motion = self.layers[-1], self.motion
            carried = last.root.nodes if last.root else moving_nodes(motion, last.clips)
            start = layer.clip_time(now)
            root = root_motion(motion, layer.clips, layer.duration, start, carried, present)
            layer = replace(layer, root=root)
        under = self._weighing(now) if layer.fade else []
        self._restart((*(old.changed(now, old.speed, False) for old in under), layer))

    def seek(self, seconds: float) -> None:
        low, high = self.layers[-1].span
        reading = min(max(seconds, low), high)
        self._restart((replace(self.layers[-1], since=self._now(), reading=reading, fade=0.0),))

    def set_pace(self, speed: float, paused: bool) -> None:
        now, (*under, top) = self._now(), self.layers
        top = top.changed(now, speed, paused)
        self.layers = (*(old.changed(now, old.speed, paused) for old in under), top)
        self.finishing = self.finishing or (top.running(now) and top.span[1] < math.inf)
        self._changed()

    def moving(self, now: float) -> bool:
        """Whether the pose may change from `now` on."""
        top = self.layers[-1]
        if len(self.layers) > 1 and not top.paused:
            return True
        return top.running(now) and not all(self.motion.clips[clip].still for clip in top.clips)

    def end_fades(self, now: float) -> None:
        top = self.layers[-1]
        if len(self.layers) > 1 and top.fading(now) >= top.fade:
            self.layers = (top,)
            self._changed()

    def listen_from_now(self) -> None:
        """Markers that the clock has already passed will not be reported."""
        clock = self.layers[-1].clock(self._now())
        self._fresh = self._fresh and clock == self._heard
        self._heard = clock

    def passed(self, times: list[float], now: float) -> list[int]:
        """Which of these clip times the clock has passed since the last call, in order."""
        top = self.layers[-1]
        start, end = self._heard, top.clock(now)
        if not top.clips or (start == end and not (self._fresh and top.pace)):
            return []
        closed, self._heard, self._fresh = self._fresh, end, False
        direction = np.sign(end - start)
        found = [
            (direction * reading, -direction * time, index)
            for index, time in enumerate(times)
            for reading in top.passes_over(time, start, end, closed=closed)
        ]
        return [index for *_, index in sorted(found)]

    def just_finished(self, now: float) -> bool:
        """True once, when a clip that does not loop has reached its end."""
        top = self.layers[-1]
        if self.finishing and top.pace and not top.running(now):
            self.finishing = False
            return True
        return False

    def _weighing(self, now: float) -> list[Layer]:
        """The layers that still have weight in the pose. Dropping any other causes no jump."""
        kept, left = [], 1.0
        for layer in reversed(self.layers):
            whole = layer is self.layers[0] or not layer.fade
            share = 1.0 if whole else float(layer.share(np.array(now)))
            if share and left > _FADED_OUT:
                kept.append(layer)
            left *= 1 - share
        return kept[::-1]

    def _restart(self, layers: tuple[Layer, ...]) -> None:
        top = layers[-1]
        self.layers, self._heard, self._fresh = layers, top.reading, True
        self.started = top.since
        self.finishing = bool(top.clips) and not top.loop
        self._changed()
