"""`Rewind`: keeps the last few seconds of a world, to go back through."""

from bisect import bisect_right
from collections import deque

from followrig.base.checks import number
from followrig.base.errors import FollowRigError
from followrig.world.simulation import Simulation
from followrig.world.snapshots.restoring import restore
from followrig.world.snapshots.snapshot import Snapshot, take
from followrig.world.system import Feature, System
from followrig.world.world import World, simulation_of


class Rewind:
    """Takes a snapshot every `interval`, and keeps `seconds` of them, in at most `megabytes`.

    rewind = Rewind(world, seconds=10)
    if stage.held("backspace"):
        rewind.back(dt)  # in place of world.advance(dt)
    """

    def __init__(
        self,
        world: World,
        seconds: float = 5.0,
        *,
        megabytes: float = 32.0,
        interval: float = 1 / 30,
    ) -> None:
        self._impl = History(
            simulation_of(world),
            number("seconds", seconds, positive=True, infinite=True),
            number("megabytes", megabytes, positive=True) * 1e6,
            number("interval", interval, 0),
        )

    @property
    def span(self) -> tuple[float, float]:
        """The earliest and the latest world time that it can go to."""
        times = self._impl.times or [self._impl.sim.time]
        return times[0], times[-1]

    @property
    def megabytes(self) -> float:
        """What it holds at present."""
        return self._impl.size / 1e6

    def seek(self, time: float) -> None:
        """Go to the last snapshot at or before a time. Later ones last until the next step."""
        self._impl.seek(number("time", time))

    def back(self, dt: float) -> None:
        """Let time run backward by `dt` seconds, as far as it has any."""
        history = self._impl
        start = history.sim.time if history.sought is None else history.sought
        history.seek(start - number("dt", dt, 0))

    def remove(self) -> None:
        self._impl.remove()


class History(System):
    feature = Feature.DRAWING

    def __init__(self, sim: Simulation, seconds: float, max_bytes: float, interval: float) -> None:
        self.sim, self._seconds, self._max_bytes, self._interval = sim, seconds, max_bytes, interval
        self.times: deque[float] = deque()
        self._snapshots: deque[bytes] = deque()
        self.size = 0
        self.sought: float | None = None
        """The time last asked for, until the world steps again."""
        self._removed = False
        sim.add(self)
        self.draw()

    def prepare(self) -> None:
        """A step from the past ends the future that was."""
        self.sought = None
        while self.times and self.times[-1] > self.sim.time:
            self.times.pop()
            self.size -= len(self._snapshots.pop())

    def draw(self) -> None:
        now = self.sim.time
        if self.times and now < self.times[-1] + max(self._interval - 1e-9, 1e-9):
            return
        self.times.append(now)
        self._snapshots.append(take(self.sim).to_bytes())
        self.size += len(self._snapshots[-1])
        while self.times and (
            self.size > self._max_bytes or self.times[0] < now - self._seconds - 1e-9
        ):
            self.times.popleft()
            self.size -= len(self._snapshots.popleft())

    def seek(self, time: float) -> None:
        if self._removed:
            raise FollowRigError("this Rewind has been removed")
        if not self.times:
            raise FollowRigError(
                f"one snapshot of this world is over {self._max_bytes / 1e6:g} megabytes"
            )
        place = max(bisect_right(self.times, time + 1e-9) - 1, 0)
        if self.sought is None or self.times[place] != self.sim.time:
            content = Snapshot.from_bytes(self._snapshots[place])._impl.content
            restore(self.sim, content, partial=True, trusted=True)
        self.sought = max(time, self.times[0])

    def remove(self) -> None:
        self.sim.discard(self)
        self.times.clear()
        self._snapshots.clear()
        self.size, self._removed = 0, True
