"""An interval, played by the world's time.

The interval is taken out of Panda3D's own manager, and its time is set here. Panda3D then acts on
that time, so ranges, loops, rates and done events follow Panda3D's own rules.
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
"""The attribute by which a synced interval points to its `SyncedInterval`."""
_ROUNDING = 1e-9
"""Seconds. Steps that add up to an interval's duration must not miss its end."""
_TICKS = 2.0**30
"""The ticks that a Sequence's duration is divided into. It counts time in whole ticks, in 32 bits,
and its default of 1,000 a second is coarse enough to jolt a follower."""
_SIDE_EFFECTS = (Func, FunctionInterval, EventInterval, AcceptInterval, IgnoreInterval)
"""The parts of a Sequence that have side effects. Restoring a snapshot does not run them."""

Call = tuple[str, tuple[float, ...], dict[str, float]]
"""The name of one of an interval's methods, with its arguments and keywords."""


@saved("interval")
@dataclass
class IntervalState:
    calls: list[Call]
    playing: bool
    going: bool
    """False once it has reached its end, even if it still counts as playing."""
    stage: int
    """Panda3D's state for it: initial, started, paused or final."""
    t: float
    rate: float
    time: float


class _Manager(IntervalManager):
    """This manager is never stepped. It knows if its interval plays, and sends its events."""

    def __del__(self) -> None:
        """Remove all intervals, since Panda3D asserts that a manager dies empty.

        This may run as Python exits, so it must use no builtins.
        """
        index = self.getMaxIndex()
        while (index := index - 1) >= 0:
            if self.getCInterval(index) is not None:
                self.removeCInterval(index)


class SyncedInterval:
    def __init__(self, interval: Any, started: Callable[["SyncedInterval"], None]) -> None:
        self.interval, self.started = interval, started
        self.time = 0.0
        """The world's time that the interval stands at."""
        self._unfinished = playing = bool(interval.isPlaying())
        self._calls: list[Call] = []
        """The calls that set its range and whether it loops. Panda3D has no getters for those."""
        self._manager = _Manager()
        if isinstance(interval, CInterval):
            self._original_manager = interval.getManager()
            self._move_to(self._manager)
        else:  # A Python interval is stepped by a task of its own.
            interval.stepPlay = lambda: self._unfinished
        starters = [name for name in _STARTERS if hasattr(interval, name)]
        vars(interval).update({name: self._starter(name) for name in starters})
        vars(interval)[_MARK] = self
        if playing:
            self._begin(step_play=interval.isStopped())

    @staticmethod
    def of(interval: object) -> "SyncedInterval | None":
        return vars(interval).get(_MARK)

    @property
    def playing(self) -> bool:
        return bool(self.interval.isPlaying())

    def advance(self, time: float) -> None:
        """Play up to a time of the world. This runs the user's code, in Funcs and LerpFuncs."""
        interval = self.interval
        if time <= self.time or not self.playing:
            return
        rate, passed, self.time = interval.getPlayRate(), time - self.time, time
        if self._unfinished and rate:
            t = interval.getT() + passed * rate
            for end in (0.0, interval.getDuration()):
                t = end + rate * _ROUNDING if abs(t - end) < _ROUNDING else t
            if interval.isStopped():
                interval.privInitialize(t)
            else:
                interval.privStep(t)
            interval.setupResume()
            self._step_play()
            if self._unfinished and abs(interval.getT() - t) > _ROUNDING / 2:
                self._step_play()  # A loop stops at its end, and wraps round at a second call.
        if not self._unfinished:
            self._end()
        interval.privPostEvent()

    def save(self) -> IntervalState:
        interval = self.interval
        progress = interval.getState(), interval.getT(), interval.getPlayRate()
        return IntervalState(self._calls, self.playing, self._unfinished, *progress, self.time)

    def load(self, state: IntervalState | None) -> None:
        """With None for a state, the interval is put back to before it was started."""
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
        self._unfinished, self.time = state.going, state.time

    def send_events(self) -> None:
        while self._manager.getNextRemoval() >= 0:
            pass
        self._manager.MyEventmanager.doEvents()

    def release(self) -> None:
        """Hand the interval back to the global clock, which plays it on from where it is."""
        for name in (*_STARTERS, "stepPlay", _MARK):
            vars(self.interval).pop(name, None)
        if isinstance(self.interval, CInterval):
            self._move_to(self._original_manager)
        elif self.playing:
            self.interval.setupResume()

    def _starter(self, name: str) -> Callable[..., Any]:
        def synced(*arguments: Any, **keywords: Any) -> Any:
            result = self._call((name, arguments, keywords))
            self._begin(step_play=True)
            return result

        return synced

    def _call(self, call: Call) -> Any:
        name, arguments, keywords = call
        result = getattr(type(self.interval), name)(self.interval, *arguments, **keywords)
        if name in ("start", "loop"):
            self._calls = [call]
        elif name != "resume":  # `resumeUntil` changes only the end of the first call's range.
            self._calls = [*self._calls[:1], call]
        return result

    def _begin(self, *, step_play: bool) -> None:
        self._raise_precision()
        if step_play:
            self._step_play()
        self.started(self)

    def _raise_precision(self) -> None:
        interval = self.interval
        if isinstance(interval, MetaInterval) and interval.isStopped():
            interval.setPrecision(min(1e7, _TICKS / (interval.getDuration() + 1)))

    def _seek(self, stage: int, t: float) -> None:
        """Jump to a time. Lerps take effect, but no side effect runs and no done event is sent."""
        interval, old_stage = self.interval, self.interval.getState()
        self._raise_precision()
        done = interval.getDoneEvent()
        interval.setDoneEvent("")
        begin = {
            CInterval.S_initial: interval.privInitialize,
            CInterval.S_final: interval.privReverseInitialize,
        }
        begin.get(old_stage, interval.privStep)(t)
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
            if type(part) not in _SIDE_EFFECTS:
                part.privDoEvent(*event)
        interval.setDoneEvent(done)

    def _step_play(self) -> None:
        """Let Panda3D act on the interval's present time: it may finish, or start its next loop."""
        self._unfinished = bool(type(self.interval).stepPlay(self.interval))

    def _end(self) -> None:
        if isinstance(self.interval, CInterval):
            self.interval.pause()
        else:  # Pausing a Python interval would erase the fact that it has finished.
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
