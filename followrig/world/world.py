"""The fixed step, and the order of everything within it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

from panda3d.bullet import BulletRigidBodyNode, BulletShape, BulletWorld
from panda3d.core import (
    AsyncTask,
    AsyncTaskManager,
    ClockObject,
    LVector3f,
    NodePath,
    PythonTask,
    TransformState,
    load_prc_file_data,
    unload_prc_file,
)

from followrig.base.errors import FollowRigError, number, vector
from followrig.base.events import EventQueue, event
from followrig.bullet.bodies import Bodies
from followrig.bullet.scene_graph import checked_path
from followrig.bullet.shapes import make_body
from followrig.follow.system import Followers
from followrig.targets.system import Feeds
from followrig.world.smoothing import Smoothing

if TYPE_CHECKING:
    from followrig.follow.floating_follow import FloatingFollow

MAX_FRAME = 0.25
"""Seconds. Of a longer frame, the rest is dropped, so that a stall cannot snowball."""

TASK_SORT = 30
"""After ShowBase's intervals (20) have moved the targets, and before it draws (50)."""

_ROUNDING = 1e-6
"""Of a step. Frames that add up to a whole step must not miss it by a rounding error."""


class World:
    """Owns the simulation: a fixed step, the bodies in it, and all that drives them."""

    before_step = event()
    """Just before each step: the place to apply forces."""
    on_step = event()
    """After each step."""
    on_frame = event()
    """At the end of each `advance` or `step`, when models are where they will be drawn."""

    def __init__(
        self,
        root: NodePath | None = None,
        *,
        bullet: BulletWorld | None = None,
        rate: float = 120,
        gravity: Sequence[float] | LVector3f | None = None,
    ) -> None:
        self._rate = number("rate", rate, 1, 100_000)
        self._root = NodePath("world") if root is None else NodePath(checked_path("root", root))
        if not isinstance(bullet, BulletWorld | None):
            raise FollowRigError(f"bullet must be a BulletWorld, not {bullet!r}")
        self._bullet = _make_bullet_world() if bullet is None else bullet
        if gravity is not None:
            self._bullet.set_gravity(*vector("gravity", gravity))

        self.paused = False
        """While true, `advance` takes no steps. `step` still takes one."""
        self._time_scale = 1.0
        self._steps = 0
        self._spare = 0.0
        """Time that has passed but is not yet simulated, in steps."""
        self._frame_end = 0.0
        """The time at which the present call of `step` or `advance` ends."""
        self._behind = 0.0
        self._busy = self._closed = False
        self._task: PythonTask | None = None

        self._events = EventQueue()
        self._bodies = Bodies(self._bullet, self._root)
        self._smoothing = Smoothing(self._bodies)
        self._feeds = Feeds(self._root, self._rate, self._events.warn)
        self._followers = Followers(self._bullet, self._feeds, self.step_size)
        self._solvers: list[Callable[[], object]] = []
        """Run after the followers and just before Bullet, to have the last word on velocities."""
        self._parts: dict[Callable[[], object], None] = {}
        """What to call on closing, newest first. A part takes itself out when it is removed."""

    @property
    def root(self) -> NodePath:
        return self._root

    @property
    def bullet(self) -> BulletWorld:
        return self._bullet

    @property
    def rate(self) -> float:
        """Steps per second."""
        return self._rate

    @property
    def step_size(self) -> float:
        """Seconds per step."""
        return 1 / self._rate

    @property
    def time(self) -> float:
        """Seconds simulated so far."""
        return self._steps / self._rate

    @property
    def display_time(self) -> float:
        """The moment that smoothed models show: up to a step before `time`."""
        return (self._steps - self._behind) / self._rate

    @property
    def time_scale(self) -> float:
        """Simulated seconds for each second given to `advance`."""
        return self._time_scale

    @time_scale.setter
    def time_scale(self, value: float) -> None:
        self._time_scale = number("time_scale", value, 0)

    @property
    def gravity(self) -> LVector3f:
        return LVector3f(self._bullet.get_gravity())

    @gravity.setter
    def gravity(self, value: Sequence[float] | LVector3f) -> None:
        gravity = LVector3f(*vector("gravity", value))
        for node in self._bullet.get_rigid_bodies() if gravity != self.gravity else ():
            node.set_active(True)  # Bullet passes sleeping bodies over.
        self._bullet.set_gravity(gravity)

    @property
    def up(self) -> LVector3f:
        """The unit vector against gravity, or +Z if there is none."""
        up = -self.gravity
        return up if up.normalize() else LVector3f(0, 0, 1)

    @property
    def followers(self) -> tuple["FloatingFollow", ...]:
        return self._followers.all

    def add_body(
        self, model: NodePath, *, mass: float = 1.0, shape: str | BulletShape = "auto"
    ) -> "NodePath[BulletRigidBodyNode]":
        """A new rigid body that carries `model`, which stays where it was. Mass 0 is static."""
        self._check_open()
        if self._bodies.carries(checked_path("model", model)):
            raise FollowRigError(f"the model {model} already has a body")
        path, picture, origin = make_body(self._root, model, mass, shape)
        body = self._bodies.attach(path)
        body.picture, body.origin = picture, origin
        if body.dynamic:
            self._smoothing.add(body)
        return path

    def remove_body(self, body: NodePath) -> None:
        """Take a body out of the simulation and the scene, if it is still there."""
        if isinstance(body, NodePath) and body.is_empty():
            self._bodies.audit(everything=True)
        elif self._bodies.holds("body", body):
            self._bodies.remove(self._bodies.track("body", body))

    def smooth(self, body: NodePath) -> None:
        """Smooth the models under a body of your own, as `add_body` does for its bodies."""
        self._check_open()
        self._smoothing.add(self._bodies.track("body", body))

    def step(self) -> None:
        """Take one fixed step. Afterwards bodies and their models show the true state."""
        self._frame(None)

    def advance(self, dt: float) -> None:
        """Let `dt` seconds pass: take the steps now due, then smooth the models."""
        dt = min(number("dt", dt, 0), max(MAX_FRAME, self.step_size))
        self._frame(0.0 if self.paused else dt * self._time_scale * self._rate)

    def start(self) -> None:
        """Call `advance` once a frame, as a Panda3D task."""
        self._check_open()
        if self._task is None or not self._task.is_alive():
            self._task = PythonTask(self._run_task, "followrig")
            self._task.set_sort(TASK_SORT)
            AsyncTaskManager.get_global_ptr().add(self._task)

    def stop(self) -> None:
        """End the task that `start` began."""
        if self._task is not None:
            self._task.remove()
            self._task = None

    def close(self) -> None:
        """Release all that this world made. An adopted BulletWorld keeps the user's own bodies."""
        if self._closed:
            return
        self.stop()
        while self._parts:
            self._parts.popitem()[0]()
        for follower in self.followers:
            follower.remove()
        self._bodies.close()
        # Let go of everything now: Python's collector does not know how large a mesh is.
        self._followers.flush()
        self._feeds.flush()
        self._smoothing.reset()
        self._events.clear()
        for name in ("before_step", "on_step", "on_frame"):
            vars(self).pop(name, None)
        self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._closed:
            raise FollowRigError("this world is closed")

    def _run_task(self, task: Any) -> int:
        self.advance(max(ClockObject.get_global_clock().get_dt(), 0.0))
        return AsyncTask.DS_cont

    def _frame(self, passed: float | None) -> None:
        """Let `passed` steps' worth of time go by, or with None exactly one step, unsmoothed."""
        self._check_open()
        if self._busy:
            raise FollowRigError("a world cannot be stepped from one of its own callbacks")
        self._busy = True
        try:
            total = 1.0 if passed is None else self._spare + passed
            due = int(total + _ROUNDING)
            self._spare = max(total - due, 0.0)
            if passed != 0:
                self._frame_end = (self._steps + due + self._spare) / self._rate
                self._feeds.read(self._frame_end)
                self._behind = 0.0
            if passed is None:
                self._smoothing.reset()
            for left in reversed(range(due)):
                self._step(smoothed=passed is not None and not left)
                if self._closed:
                    break
            if passed:
                self._behind = min(1 - self._spare, self._steps)
                self._smoothing.show(self._behind)
            self._events.post(self.on_frame, self)
            self._events.run()
            # With no ShowBase, nothing else frees the transforms that each step leaves behind.
            TransformState.garbage_collect()
        finally:
            self._busy = False
        self._events.raise_failure()

    def _step(self, *, smoothed: bool) -> None:
        self._bodies.audit()
        self._events.post(self.before_step, self)
        if self._events.run():
            if self._closed:
                return
            self._bodies.audit()
        self._feeds.sample(self._steps + 1)
        self._followers.drive()
        for solve in tuple(self._solvers):
            solve()
        if smoothed:
            self._smoothing.before_last_step()
        # With substeps, Bullet would leave the NodePaths a step behind, and drop time.
        self._bullet.do_physics(1 / self._rate, 0)
        self._steps += 1
        self._followers.settle()
        self._smoothing.after_last_step()
        self._feeds.clips.announce(self._steps, self._events)
        self._events.post(self.on_step, self)
        self._events.run()


def checked_world(world: object) -> World:
    if not isinstance(world, World):
        raise FollowRigError(f"world must be a followrig World, not {world!r}")
    world._check_open()
    return world


def _make_bullet_world() -> BulletWorld:
    # Bullet reads these when a world is made. With fewer iterations a heavy follower squeezes
    # light things out, and without split impulse an overlap launches a body.
    page = load_prc_file_data("followrig", "bullet-solver-iterations 50\nbullet-split-impulse true")
    try:
        bullet = BulletWorld()
    finally:
        unload_prc_file(page)
    bullet.set_gravity(0, 0, -9.81)
    return bullet
