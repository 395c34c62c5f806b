"""An interval, played by the world's time.

It is taken from Panda3D's own manager, and its time is moved by hand. Panda3D is then asked what
that time calls for, so ranges, loops, rates and done events keep Panda3D's own rules.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from direct.interval.FunctionInterval import (
    AcceptInterval,
    EventInterval,
    Func,
    FunctionInterval,
    IgnoreInterval,
)
from direct.interval.IntervalManager import IntervalManager
from direct.interval.MetaInterval import MetaInterval
from panda3d.direct import CInterval

from followrig.base.saved import saved

_STARTERS = ("start", "loop", "resume", "resumeUntil", "resume_until")
_MARK = "followrig_sync"
_ROUNDING = 1e-9
"""Seconds. Steps that add up to an interval's duration must not miss its end."""
_TICKS = 2.0**30
"""A Sequence counts in whole ticks, of 32 bits. Its own 1,000 a second would jolt a follower."""
_DEEDS = (Func, FunctionInterval, EventInterval, AcceptInterval, IgnoreInterval)
"""Parts of a Sequence that do something once, and not again as a snapshot is restored."""

Call = tuple[str, tuple[float, ...], dict[str, float]]


@saved
@dataclass
class IntervalState:
    calls: list[Call]
    playing: bool
    going: bool
    stage: int
    """One of Panda3D's: initial, started, paused or final."""
    t: float
    rate: float
    time: float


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
        self._calls: list[Call] = []
        """Those that gave it its range, and made it loop or not. Panda3D does not tell."""
        self._manager = _Manager()
        if isinstance(interval, CInterval):
            self._home = interval.getManager()
            self._move_to(self._manager)
        else:  # A Python interval is stepped by a task of its own.
            interval.stepPlay = lambda: self._going
        starters = [name for name in _STARTERS if hasattr(interval, name)]
        vars(interval).update({name: self._starter(name) for name in starters})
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

    def save(self) -> IntervalState:
        own = self.interval
        progress = own.getState(), own.getT(), own.getPlayRate()
        return IntervalState(self._calls, self.playing, self._going, *progress, self.time)

    def load(self, state: IntervalState | None) -> None:
        """With None, it goes back to before it was started."""
        state = state or IntervalState([], False, False, CInterval.S_initial, 0.0, 1.0, 0.0)
        interval, stage = self.interval, self.interval.getState()
        for call in state.calls if state.calls != self._calls else ():
            if call[0] in _STARTERS:
                self._call(call)
        if self.playing:
            self._end()
        interval.setPlayRate(state.rate)
        if (stage, interval.getT()) != (state.stage, state.t) or state.playing:
            self._seek(state.stage, state.t)
        if state.playing:
            self._call(("resume", (), {}))
        self._going, self.time = state.going, state.time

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

    def _starter(self, name: str) -> Callable[..., Any]:
        def synced(*arguments: Any, **keywords: Any) -> Any:
            result = self._call((name, arguments, keywords))
            self._begin(settle=True)
            return result

        return synced

    def _call(self, call: Call) -> Any:
        name, arguments, keywords = call
        result = getattr(type(self.interval), name)(self.interval, *arguments, **keywords)
        if name != "resume":
            self._calls = [*self._calls[: name not in ("start", "loop")], call]
        return result

    def _begin(self, *, settle: bool) -> None:
        self._refine()
        if settle:
            self._settle()
        self.started(self)

    def _refine(self) -> None:
        interval = self.interval
        if isinstance(interval, MetaInterval) and interval.isStopped():
            interval.setPrecision(min(1e7, _TICKS / (interval.getDuration() + 1)))

    def _seek(self, stage: int, t: float) -> None:
        """Move all that it moves, but do none of its deeds, and send no done event."""
        interval, was = self.interval, self.interval.getState()
        self._refine()
        done = interval.getDoneEvent()
        interval.setDoneEvent("")
        begin = {
            CInterval.S_initial: interval.privInitialize,
            CInterval.S_final: interval.privReverseInitialize,
        }
        begin.get(was, interval.privStep)(t)
        end = {
            CInterval.S_initial: interval.privReverseFinalize,
            CInterval.S_final: interval.privFinalize,
        }
        if stage != CInterval.S_started:
            end.get(stage, interval.privInterrupt)()
        while isinstance(interval, MetaInterval) and interval.isEventReady():
            part = interval.pythonIvals[interval.getEventIndex()]
            event = interval.getEventT(), interval.getEventType()
            interval.popEvent()
            if type(part) not in _DEEDS:
                part.privDoEvent(*event)
        interval.setDoneEvent(done)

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
