"""An interval, played by the world's time.

It is taken from Panda3D's own manager, and its time is moved by hand. Panda3D is then asked what
that time calls for, so ranges, loops, rates and done events keep Panda3D's own rules.
"""

from collections.abc import Callable
from typing import Any

from direct.interval.IntervalManager import IntervalManager
from direct.interval.MetaInterval import MetaInterval
from panda3d.direct import CInterval

_STARTERS = ("start", "loop", "resume", "resumeUntil", "resume_until")
_MARK = "followrig_sync"
_ROUNDING = 1e-9
"""Seconds. Steps that add up to an interval's duration must not miss its end."""
_TICKS = 2.0**30
"""A Sequence counts in whole ticks, of 32 bits. Its own 1,000 a second would jolt a follower."""


class _Manager(IntervalManager):
    """Never stepped. It tells whether an interval is playing, and carries its done events."""

    def __del__(self) -> None:
        """Panda3D asserts that none is left. This may run at exit, when the builtins are gone."""
        index = self.getMaxIndex()
        while (index := index - 1) >= 0:
            if self.getCInterval(index) is not None:
                self.removeCInterval(index)


class SyncedInterval:
    def __init__(self, interval: Any, started: Callable[["SyncedInterval"], None]) -> None:
        self.interval, self.started = interval, started
        self.time = 0.0
        """The world's time that the interval stands at."""
        self._going = playing = bool(interval.isPlaying())
        self._manager = _Manager()
        if isinstance(interval, CInterval):
            self._home = interval.getManager()
            self._move_to(self._manager)
        else:  # A Python interval is stepped by a task of its own.
            interval.stepPlay = lambda: self._going
        starters = [name for name in _STARTERS if hasattr(interval, name)]
        vars(interval).update({name: self._starter(getattr(interval, name)) for name in starters})
        vars(interval)[_MARK] = self
        if playing:
            self._begin(settle=interval.isStopped())

    @staticmethod
    def of(interval: object) -> "SyncedInterval | None":
        return vars(interval).get(_MARK)

    @property
    def playing(self) -> bool:
        return bool(self.interval.isPlaying())

    def advance(self, time: float) -> None:
        """This runs the user's code: Funcs, and LerpFuncs."""
        interval = self.interval
        if time <= self.time or not self.playing:
            return
        rate, passed, self.time = interval.getPlayRate(), time - self.time, time
        if self._going and rate:
            t = interval.getT() + passed * rate
            for end in (0.0, interval.getDuration()):
                t = end + rate * _ROUNDING if abs(t - end) < _ROUNDING else t
            (interval.privInitialize if interval.isStopped() else interval.privStep)(t)
            interval.setupResume()
            self._settle()
            if self._going and abs(interval.getT() - t) > _ROUNDING / 2:
                self._settle()  # It was held at its end, and now wraps round.
        if not self._going:
            self._end()
        interval.privPostEvent()

    def send_events(self) -> None:
        while self._manager.getNextRemoval() >= 0:
            pass
        self._manager.MyEventmanager.doEvents()

    def release(self) -> None:
        """Play on by the global clock."""
        for name in (*_STARTERS, "stepPlay", _MARK):
            vars(self.interval).pop(name, None)
        if isinstance(self.interval, CInterval):
            self._move_to(self._home)
        elif self.playing:
            self.interval.setupResume()

    def _starter(self, start: Callable[..., Any]) -> Callable[..., Any]:
        def synced(*arguments: Any, **keywords: Any) -> Any:
            result = start(*arguments, **keywords)
            self._begin(settle=True)
            return result

        return synced

    def _begin(self, *, settle: bool) -> None:
        interval = self.interval
        if isinstance(interval, MetaInterval) and interval.isStopped():
            interval.setPrecision(min(1e7, _TICKS / (interval.getDuration() + 1)))
        if settle:
            self._settle()
        self.started(self)

    def _settle(self) -> None:
        """Let Panda3D take the interval to where it should be, if no global time has passed."""
        self._going = bool(type(self.interval).stepPlay(self.interval))

    def _end(self) -> None:
        if isinstance(self.interval, CInterval):
            self.interval.pause()
        else:  # Pausing one of these forgets that it had finished.
            state = self.interval.state
            self.interval.pause()
            self.interval.state = state

    def _move_to(self, manager: Any) -> None:
        interval, playing = self.interval, self.playing
        if playing and not interval.isStopped():
            interval.setupResume()
        old = interval.getManager()
        if playing and isinstance(interval, MetaInterval):
            old.removeInterval(interval)
            manager.addInterval(interval)
        elif playing:
            old.removeCInterval(old.findCInterval(interval.getName()))
            manager.addCInterval(interval, False)
        interval.setManager(manager)
