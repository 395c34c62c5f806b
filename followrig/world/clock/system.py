"""Advances the synced Actors and intervals to the end of each step, and then of the frame."""

from typing import Any
from weakref import WeakKeyDictionary

from direct.actor.Actor import Actor
from direct.interval.Interval import Interval
from panda3d.direct import CInterval

from followrig.base.errors import FollowRigError
from followrig.base.saved import saved
from followrig.world.clock.actors import SyncedActor
from followrig.world.clock.intervals import SyncedInterval
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

_TAKEN = "is synced to another world, until that is closed"


@saved
class Clock(System):
    feature = Feature.CLOCKS

    def __init__(self, sim: Simulation) -> None:
        self._sim, sim.clocked = sim, True
        # These hold weak references, so that what the game has dropped is freed. An interval that
        # is still playing is kept alive by `_playing`.
        self._actors: WeakKeyDictionary[SyncedActor, int] = WeakKeyDictionary()
        self._intervals: WeakKeyDictionary[SyncedInterval, int] = WeakKeyDictionary()
        """Each has a number, which counts up in the order of syncing and names it in a snapshot."""
        self._actor_count = self._interval_count = 0
        self._playing: dict[SyncedInterval, None] = {}
        self._noted: set[SyncedInterval] = set()
        """Intervals that were playing in some snapshot. They are kept alive for its restoring."""
        self._ticking = False

    def add(self, thing: object) -> None:
        if isinstance(thing, Actor):
            self.add_actor(thing)
        elif isinstance(thing, Interval | CInterval) and hasattr(thing, "__dict__"):
            if (known := SyncedInterval.of(thing)) is None:
                self._interval_count += 1
                self._intervals[SyncedInterval(thing, self._started)] = self._interval_count
            elif known not in self._intervals:
                raise FollowRigError(f"the interval {thing.getName()!r} {_TAKEN}")
        else:
            hint = ": put it in a Sequence" if isinstance(thing, CInterval) else ""
            raise FollowRigError(f"sync takes an Actor or an interval, not {thing!r}{hint}")

    def add_actor(self, actor: Actor) -> SyncedActor:
        if actor.is_empty():
            raise FollowRigError("the Actor has been cleaned up or removed")
        if (synced := SyncedActor.of(actor)) is None:
            synced = SyncedActor(actor, self._now)
            self._actor_count += 1
            self._actors[synced] = self._actor_count
        elif synced not in self._actors:
            raise FollowRigError(f"the Actor {actor.name!r} {_TAKEN}")
        return synced

    def tick(self, time: float) -> None:
        if time > self._sim.clock_time or self._playing:
            self._sim.events.defer(self._advance, time)

    def pose(self) -> None:
        # Panda3D updates an Actor only as it draws it, and only if the global clock has moved.
        for synced in self._actors:
            if not (synced.actor.is_empty() or synced.actor.is_hidden()):
                synced.actor.update(force=True)

    def save(self) -> tuple[Any, ...]:
        self._noted.update(self._playing)
        actors = {n: (a.label, a.save()) for a, n in self._actors.items() if not a.actor.is_empty()}
        intervals = {number: interval.save() for interval, number in self._intervals.items()}
        return actors, intervals, [self._intervals[interval] for interval in self._playing]

    def differences(self, state: tuple[Any, ...] | None) -> list[str]:
        """What stops a snapshot from fitting. An interval that was synced later is just rewound."""
        actors, _, playing = state or ({}, {}, [])
        then = {(number, label) for number, (label, _) in actors.items()}
        now = {(n, a.label) for a, n in self._actors.items() if not a.actor.is_empty()}
        return [
            *(f"{label} is gone" for _, label in sorted(then - now)),
            *(f"{label} is newly synced" for _, label in sorted(now - then)),
            *("a synced interval is gone" for _ in set(playing) - set(self._intervals.values())),
        ]

    def load(self, state: tuple[Any, ...] | None) -> None:
        actors, intervals, playing = state or ({}, {}, [])
        by_number = {number: interval for interval, number in self._intervals.items()}
        # Several may move the same node, so those that were playing are loaded last.
        for number in sorted(by_number, key=lambda n: (n in playing, n if n in playing else -n)):
            by_number[number].load(intervals.get(number))
        self._playing = {by_number[number]: None for number in playing if number in by_number}
        for synced, number in self._actors.items():
            if not synced.actor.is_empty():
                label, clips = actors.get(number, (None, None))
                if label == synced.label:
                    synced.load(clips)
                else:
                    synced.resume()

    def remove(self) -> None:
        for actor in self._actors:
            actor.release()
        for interval in self._intervals:
            interval.release()
        self._actors.clear()
        self._intervals.clear()
        self._playing.clear()
        self._noted.clear()

    def _now(self) -> float:
        """The time at which something that is started at this moment begins.

        If an interval starts it, that is the end of the coming step, whatever the frame rate.
        """
        sim = self._sim
        return (sim.steps + 1) / sim.rate if self._ticking else sim.clock_time

    def _started(self, interval: SyncedInterval) -> None:
        interval.time, self._playing[interval] = self._now(), None

    def _advance(self, time: float) -> None:
        self._sim.clock_time, self._ticking = time, True
        for actor in self._actors:
            actor.advance(time)
        for interval in self._playing:  # With a call each, one that raises stops no other.
            self._sim.events.defer(interval.advance, time)
            self._sim.events.defer(interval.send_events)
        self._sim.events.defer(self._end_tick)

    def _end_tick(self) -> None:
        self._ticking = False
        self._playing = {interval: None for interval in self._playing if interval.playing}
