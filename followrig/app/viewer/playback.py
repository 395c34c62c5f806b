"""The viewer's timeline. Each time on it shows what the simulation itself does at that time."""

from collections.abc import Callable, Sequence

from followrig.app.loading import LONGEST, STILL_SECONDS
from followrig.formats.shots import BlenderShot, moment
from followrig.rig.rig import Rig
from followrig.rig.starting import pre_roll
from followrig.world.snapshots.rewind import Rewind
from followrig.world.world import World

MEGABYTES = 256
INTERVAL = 0.2
"""Seconds between snapshots. A time between two is simulated from the earlier one."""
AT_ONCE = 2.0
"""Seconds that one frame may simulate, on the way to a time that is far ahead."""


class Scrubber:
    """`restored` is called whenever the world has been put back."""

    def __init__(
        self, world: World, rig: Rig, restored: Callable[[], None], shot: BlenderShot | None = None
    ) -> None:
        self._shot = shot
        self._world, self._rig, self._restored = world, rig, restored
        self._start = world.snapshot()
        self._rewind: Rewind | None = None
        self._clips: Sequence[int] = ()
        self._owed = 0
        """Steps that are left to the time that was asked for."""

    @property
    def time(self) -> float:
        return self._rig.time if self._rig.duration else self._world.time

    @property
    def duration(self) -> float:
        return self._rig.duration or max(self._world.time, STILL_SECONDS)

    @property
    def paused(self) -> bool:
        return self._rig.paused

    @paused.setter
    def paused(self, paused: bool) -> None:
        self._rig.paused = self._world.paused = paused

    def label(self, seconds: float) -> str:
        """A time on it, in Blender's frames if the add-on made the file."""
        return moment(self._shot, seconds)

    def stir(self) -> None:
        """Let physics run even if the clips are paused, so that a push has its effect."""
        self._world.paused = False

    def play(self, clips: Sequence[int]) -> None:
        """From the start, with the scene as its file has it."""
        paused, self._clips = self.paused, clips
        if self._rewind:
            self._rewind.remove()
            self._world.restore(self._start, partial=True)
            self._restored()
        if self._rig.clips:
            self._rig.play(*clips, loop=True)
        if self._shot:
            pre_roll(self._rig._impl, min(self._shot.pre_roll, LONGEST))
        self.paused, self._owed = paused, 0
        self._rewind = Rewind(self._world, float("inf"), megabytes=MEGABYTES, interval=INTERVAL)

    def scrub(self, seconds: float) -> None:
        """Go to a time in the present pass of the clips."""
        assert self._rewind is not None
        # On a loop, the very end is the start again.
        time, paused = max(min(seconds, self.duration - self._world.step_size), 0.0), self.paused
        goal = self._played - self.time + time
        # Once is enough, unless the world ran on while the clips were held.
        while (over := self._played - goal) > self._world.step_size / 2:
            if self._world.time - over < self._rewind.span[0] - 1e-6:
                self.play(self._clips)
                goal = time
            else:
                self._rewind.seek(self._world.time - over)
                self._restored()
        self._owed, self.paused = int((goal - self._played) * self._world.rate + 1e-3), paused
        self._catch_up()

    def advance(self, dt: float) -> None:
        if self._owed > 0:
            self._catch_up()
        else:
            self._world.advance(dt)

    @property
    def _played(self) -> float:
        """Seconds of the clips, counting on over loops."""
        layer = self._rig._impl.timeline.layers[-1]
        return layer.clock(self._world.time) if self._rig.duration else self._world.time

    def _catch_up(self) -> None:
        paused, self._rig.paused = self._rig.paused, False
        for _ in range(min(self._owed, round(AT_ONCE * self._world.rate))):
            self._owed -= 1
            self._world.step()
        self._rig.paused = paused
