"""`Course`: checkpoints, respawning, a timer and a finish, for a walker."""

from collections.abc import Iterable

from panda3d.core import LPoint3f

from followrig.base.checks import number
from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.character.walker import Point, Walker, checked_point
from followrig.world.world import World

HEAD_START = 0.5
"""Metres from the start at which the timer begins."""


class Course:
    """The first checkpoint is the start and the last is the finish. Any between may be skipped.

    A checkpoint is reached by standing within `radius` metres of it. A player who falls `depth`
    metres below the last one reached goes back to it.
    """

    on_checkpoint = event()
    """Callbacks also get its index."""
    on_finished = event()

    def __init__(
        self,
        player: Walker,
        checkpoints: Iterable[Point],
        *,
        radius: float = 4.0,
        depth: float = 15.0,
    ) -> None:
        if not isinstance(player, Walker):
            raise FollowRigError(f"player must be a Walker or a GrapplePlayer, not {player!r}")
        listed = list(checkpoints) if isinstance(checkpoints, Iterable) else []
        if len(listed) < 2:
            raise FollowRigError(f"checkpoints must be two or more points, not {checkpoints!r}")
        self._points = tuple(LPoint3f(*checked_point("a checkpoint", point)) for point in listed)
        self._radius = number("radius", radius, positive=True)
        self._depth = number("depth", depth, positive=True)
        self._player = player
        self.restart()
        player._world.on_step.connect(self._watch)

    @property
    def checkpoints(self) -> tuple[LPoint3f, ...]:
        return tuple(map(LPoint3f, self._points))

    @property
    def reached(self) -> int:
        """The index of the farthest checkpoint so far."""
        return self._reached

    @property
    def finished(self) -> bool:
        return self._reached == len(self._points) - 1

    @property
    def time(self) -> float:
        """Seconds from leaving the start until now, or until the finish."""
        return self._time

    @property
    def respawns(self) -> int:
        return self._respawns

    def respawn(self) -> None:
        """Go back to the last checkpoint. The timer runs on."""
        self._player.teleport(self._points[self._reached])
        self._respawns += not self.finished

    def restart(self) -> None:
        self._player.teleport(self._points[0])
        self._reached, self._respawns, self._time = 0, 0, 0.0

    def remove(self) -> None:
        """Stop watching the player. Removing the player does this too."""
        self._player._world.on_step.disconnect(self._watch)

    def _watch(self, world: World) -> None:
        if not self._player._capsule.alive:
            self.remove()
            return
        feet = self._player.position
        if not self.finished and (self._time or (feet - self._points[0]).length() > HEAD_START):
            self._time += world.step_size
        if (self._points[self._reached] - feet).dot(world.up) > self._depth:
            self.respawn()
        elif self._player.grounded:
            for index in range(self._reached + 1, len(self._points)):
                if (feet - self._points[index]).length() <= self._radius:
                    self._reached = index
                    world._impl.events.post(self.on_checkpoint, self, index)
                    if self.finished:
                        world._impl.events.post(self.on_finished, self)
                    break
