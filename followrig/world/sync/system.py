"""Advances the synced Actors and intervals to the end of each step, and then of the frame."""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

from direct.actor.Actor import Actor
from direct.interval.Interval import Interval
from panda3d.core import NodePath
from panda3d.direct import CInterval

from followrig.base.errors import FollowRigError
from followrig.base.saved import saved, saved_system
from followrig.world.simulation import Simulation
from followrig.world.sync.actors import SavedActor, SyncedActor
from followrig.world.sync.intervals import IntervalState, SyncedInterval
from followrig.world.system import Feature, System

_TAKEN = "is synced to another world, until that is closed"


@saved("clock")
class SavedClock(NamedTuple):
    intervals: dict[str, IntervalState]
    playing: list[str]


@saved_system("clock")
class Clock(System):
    feature = Feature.CLOCKS

    def __init__(self, sim: Simulation) -> None:
        self._sim, sim.clocked = sim, True
        # These hold weak references, so that what the game has dropped is freed. An interval that
        # is still playing is kept alive by `_playing`.
        self._actors: WeakKeyDictionary[SyncedActor, None] = WeakKeyDictionary()
        self._intervals: WeakKeyDictionary[SyncedInterval, str] = WeakKeyDictionary()
        """Each with its key, in the order of syncing."""
        self._records: dict[ActorRecord, None] = {}
        self._playing: dict[SyncedInterval, None] = {}
        self._noted: set[SyncedInterval] = set()
        """Intervals that were playing in some snapshot. They are kept alive for its restoring."""
        self._ticking = False

    @property
    def actors(self) -> list[Actor]:
        return [synced.actor for synced in self._actors]

    def add(self, thing: object) -> None:
        if isinstance(thing, Actor):
            self.add_actor(thing)
        elif isinstance(thing, Interval | CInterval) and hasattr(thing, "__dict__"):
            if (known := SyncedInterval.of(thing)) is None:
                synced, register = SyncedInterval(thing, self._started), self._sim.saved
                self._intervals[synced] = register.scope.next_key("interval")
                register.own(_SpawnedInterval(self, synced))
            elif known not in self._intervals:
                raise FollowRigError(f"the interval {thing.getName()!r} {_TAKEN}")
        else:
            hint = ": put it in a Sequence" if isinstance(thing, CInterval) else ""
            raise FollowRigError(f"sync takes an Actor or an interval, not {thing!r}{hint}")

    def add_actor(self, actor: Actor) -> SyncedActor:
        if actor.is_empty():
            raise FollowRigError("the Actor has been cleaned up or removed")
        if (synced := SyncedActor.of(actor)) is None:
            self._actors[synced := SyncedActor(actor, self._now)] = None
            self._records[record := ActorRecord(self, synced)] = None
            self._sim.saved.add(record, actor.node())
            if self._sim.saved.scope is not self._sim.saved.level:
                record.kept = synced
        elif synced not in self._actors:
            raise FollowRigError(f"the Actor {actor.name!r} {_TAKEN}")
        return synced

    def discard_actor(self, record: "ActorRecord") -> None:
        self._records.pop(record, None)
        self._sim.saved.discard(record)

    def discard_interval(self, synced: SyncedInterval) -> None:
        if self._intervals.pop(synced, None):
            self._playing.pop(synced, None)
            self._noted.discard(synced)
            synced.interval.pause()
            synced.release()

    def audit(self) -> None:
        for record in [record for record in self._records if record.gone(self._sim.root)]:
            self.discard_actor(record)

    def tick(self, time: float) -> None:
        if time > self._sim.clock_time or self._playing:
            self._sim.events.defer_own(self._advance, time)

    def pose(self) -> None:
        self.audit()
        # Panda3D updates an Actor only as it draws it, and only if the global clock has moved.
        for synced in self._actors:
            if not (synced.actor.is_empty() or synced.actor.is_hidden()):
                synced.actor.update(force=True)

    def save(self) -> SavedClock:
        self._noted.update(self._playing)
        intervals = {key: interval.save() for interval, key in self._intervals.items()}
        return SavedClock(intervals, [self._intervals[interval] for interval in self._playing])

    def differences(self, state: SavedClock | None) -> list[str]:
        """What stops a snapshot from fitting. An interval that was synced later is just rewound."""
        lost = set(state.playing if state else ()) - set(self._intervals.values())
        return ["a synced interval is gone"] * len(lost)

    def load(self, state: SavedClock | None) -> None:
        intervals, playing = state or SavedClock({}, [])
        by_key = {key: interval for interval, key in self._intervals.items()}
        # Several may move the same node, so those that were playing are loaded last.
        stopped = [key for key in reversed(by_key) if key not in playing]
        for key in stopped + [key for key in by_key if key in playing]:
            by_key[key].load(intervals.get(key))
        self._playing = {by_key[key]: None for key in playing if key in by_key}
        for record in self._records:
            record.apply()

    def remove(self) -> None:
        for actor in self._actors:
            actor.release()
        for interval in self._intervals:
            interval.release()
        self._actors.clear()
        self._records.clear()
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
        self._sim.events.defer_own(self._end_tick)

    def _end_tick(self) -> None:
        self._ticking = False
        self._playing = {interval: None for interval in self._playing if interval.playing}


class ActorRecord:
    """A synced Actor, as one of the things that a snapshot holds. The game keeps it alive."""

    kind = "actor"

    def __init__(self, clock: Clock, synced: SyncedActor) -> None:
        self._clock, self._synced, self._node = clock, ref(synced), synced.actor.node()
        self._loaded: SavedActor | None = None
        self.kept: SyncedActor | None = None
        """Set for one that a spawner made, which lives as long as its spawn."""

    @property
    def label(self) -> str:
        return f"the Actor {self._node.name!r}"

    def gone(self, root: NodePath) -> bool:
        """One that the game has dropped, but left in the scene, was not destroyed."""
        if synced := self._synced():
            return bool(synced.actor.is_empty())
        return not self.in_scene(root)

    def in_scene(self, root: NodePath) -> bool:
        return bool(NodePath.any_path(self._node).get_top() == root.get_top())

    def save(self) -> SavedActor | None:
        return synced.save() if (synced := self._synced()) else None

    def load(self, state: SavedActor | None) -> None:
        self._loaded = state

    def apply(self) -> None:
        """Take up what was loaded. That waits for the intervals, which may also pose an Actor."""
        synced, state, self._loaded = self._synced(), self._loaded, None
        if synced and not synced.actor.is_empty():
            synced.load(state) if state else synced.resume()

    def remove(self) -> None:
        self._clock.discard_actor(self)
        if (synced := self._synced()) and not synced.actor.is_empty():
            synced.actor.cleanup()
        NodePath.any_path(self._node).detach_node()


@dataclass(eq=False)
class _SpawnedInterval:
    """Keeps an interval for as long as the spawn that synced it, and stops it then."""

    clock: Clock
    synced: SyncedInterval

    def remove(self) -> None:
        self.clock.discard_interval(self.synced)
