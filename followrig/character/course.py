"""`Course`: checkpoints, respawning, a timer and a finish, for a walker."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from panda3d.core import LPoint3f

from followrig.base.checks import number
from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.base.saved import saved
from followrig.character.walker import Walker, checked_point
from followrig.rope.attachments import Point
from followrig.world.system import Feature, System

HEAD_START = 0.5
"""Metres from the start at which the timer begins."""


class Course:
    """The first checkpoint is the start and the last is the finish. Any between may be skipped.

    A checkpoint is reached by standing within `radius` metres of it. A player who falls `depth`
    metres below the last one reached goes back to it.

        course = Course(player, [(0, 0, 0), (30, 0, 2), (60, 0, 0)])
        course.on_finished.connect(lambda course: print(course.time))
        course.restart()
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
        points = [LPoint3f(*checked_point("a checkpoint", point)) for point in listed]
        sizes = number("radius", radius, positive=True), number("depth", depth, positive=True)
        self._impl = CourseSystem(self, player, points, *sizes)

    @property
    def checkpoints(self) -> tuple[LPoint3f, ...]:
        return tuple(map(LPoint3f, self._impl.points))

    @property
    def reached(self) -> int:
        """The index of the farthest checkpoint so far."""
        return self._impl.state.reached

    @property
    def finished(self) -> bool:
        return self._impl.state.reached == len(self._impl.points) - 1

    @property
    def time(self) -> float:
        """Seconds from leaving the start until now, or until the finish."""
        return self._impl.state.time

    @property
    def respawns(self) -> int:
        return self._impl.state.respawns

    def respawn(self) -> None:
        """Go back to the last checkpoint. The timer runs on."""
        self._impl.respawn()

    def restart(self) -> None:
        self._impl.restart()

    def remove(self) -> None:
        """Stop watching the player. Removing the player does this too."""
        self._impl.remove()


@saved("course")
@dataclass(slots=True)
class Progress:
    reached: int = 0
    respawns: int = 0
    time: float = 0.0


class CourseSystem(System):
    feature = Feature.COURSES
    kind = "course"
    label = "a course"

    def __init__(
        self, handle: Course, player: Walker, points: list[LPoint3f], radius: float, depth: float
    ) -> None:
        self._sim, self._player = player._impl.sim, player
        self.handle: Any = handle
        self.points, self._radius, self._depth = points, radius, depth
        self.restart()
        player._impl.capsule.body.depend(self.remove)
        self._sim.add(self)
        self._sim.saved.add(self)

    def respawn(self) -> None:
        self._player.teleport(self.points[self.state.reached])
        self.state.respawns += self.state.reached < len(self.points) - 1

    def restart(self) -> None:
        self._player.teleport(self.points[0])
        self.state = Progress()

    def remove(self) -> None:
        self._player._impl.capsule.body.undepend(self.remove)
        self._sim.discard(self)
        self._sim.saved.discard(self)
        self.handle = None

    def save(self) -> Progress:
        return self.state

    def load(self, state: Progress) -> None:
        self.state = state

    def finish(self) -> None:
        sim, state, handle, feet = self._sim, self.state, self.handle, self._player.position
        if not handle.finished and (state.time or (feet - self.points[0]).length() > HEAD_START):
            state.time += sim.step_size
        if (self.points[state.reached] - feet).dot(sim.up) > self._depth:
            return self.respawn()
        for index in range(state.reached + 1, len(self.points)) if self._player.grounded else ():
            if (feet - self.points[index]).length() <= self._radius:
                state.reached = index
                sim.events.post(handle.on_checkpoint, handle, index)
                if handle.finished:
                    sim.events.post(handle.on_finished, handle)
                break
