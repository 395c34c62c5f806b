"""The fixed step, and the order of everything within it."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeVar, cast

from panda3d.bullet import BulletShape, BulletWorld
from panda3d.core import LVector3f, NodePath, TransformState, load_prc_file_data, unload_prc_file

from followrig.base.errors import FollowRigError
from followrig.base.events import EventQueue
from followrig.bullet.bodies import Bodies, Body
from followrig.bullet.scene_graph import checked_path
from followrig.bullet.shapes import make_body
from followrig.world.smoothing import Smoothing
from followrig.world.system import System

_ROUNDING = 1e-6
"""Of a step. Frames that add up to a whole step must not miss it by a rounding error."""

S = TypeVar("S", bound=System)


class Simulation:
    """What features see of a world. `world` is its public face, which callbacks get."""

    def __init__(self, world: Any, root: NodePath, bullet: BulletWorld | None, rate: float) -> None:
        self.world, self.root, self.rate, self.step_size = world, root, rate, 1 / rate
        self.bullet = _make_bullet_world() if bullet is None else bullet
        self.events = EventQueue()
        self.bodies = Bodies(self.bullet, root)
        self.smoothing = Smoothing(self.bodies)
        self.followers: dict[Body, Any] = {}
        """The `FloatingFollow` of each body that has one."""
        self.steps = 0
        self.spare = 0.0
        """Time that has passed but is not yet simulated, in steps."""
        self.frame_end = 0.0
        """The time at which the present, or the last, call of `step` or `advance` ends."""
        self.clocked = False
        """Whether anything has been synced."""
        self.clock_time = 0.0
        """The time that synced Actors and intervals stand at: the end of a step, or of a frame."""
        self.behind = 0.0
        """How far the models are shown before the bodies, in steps."""
        self.stalled = False
        """Whether the present frame took too long, so that part of its time was dropped."""
        self.closed = self._busy = False
        self._systems: dict[System, None] = {}
        self._shared: dict[object, System] = {}
        self._phases: dict[str, list[tuple[System, Callable[..., None]]]] = {}

    @property
    def time(self) -> float:
        return self.steps / self.rate

    @property
    def display_time(self) -> float:
        return (self.steps - self.behind) / self.rate

    @property
    def gravity(self) -> LVector3f:
        return LVector3f(self.bullet.get_gravity())

    @property
    def up(self) -> LVector3f:
        up = -self.gravity
        return up if up.normalize() else LVector3f(0, 0, 1)

    def add(self, system: System) -> None:
        self._systems[system], self._phases = None, {}

    def discard(self, system: System) -> None:
        self._systems.pop(system, None)
        self._phases = {}

    def shared(self, kind: Callable[["Simulation"], S]) -> S:
        """The one system of a kind that serves many objects in one pass. Made when first used."""
        if kind not in self._shared:
            self._shared[kind] = kind(self)
            self.add(self._shared[kind])
        return cast(S, self._shared[kind])

    def add_body(self, model: NodePath, mass: float, shape: str | BulletShape) -> Body:
        self.check_open()
        if self.bodies.carries(checked_path("model", model)):
            raise FollowRigError(f"the model {model} already has a body")
        path, picture, origin = make_body(self.root, model, mass, shape)
        body = self.bodies.attach(path)
        body.picture, body.origin = picture, origin
        if body.dynamic:
            self.smoothing.add(body)
        return body

    def frame(self, passed: float | None, *, stalled: bool = False) -> None:
        """Let `passed` steps' worth of time go by, or with None exactly one step, unsmoothed."""
        self.check_open()
        if self._busy:
            raise FollowRigError("a world cannot be stepped from one of its own callbacks")
        self._busy, self.stalled = True, stalled
        try:
            total = 1.0 if passed is None else self.spare + passed
            due = int(total + _ROUNDING)
            self.spare = max(total - due, 0.0)
            if passed != 0:
                self.frame_end = (self.steps + due + self.spare) / self.rate
                self._run("read_frame", self.frame_end)
                self.behind = 0.0
            if passed is None:
                self.smoothing.reset()
            for left in reversed(range(due)):
                self._step(smoothed=passed is not None and not left)
                if self.closed:
                    break
            if passed:
                self._tick(self.frame_end)
                self._run("read_clock")
                self.behind = min(1 - self.spare, self.steps)
                self.smoothing.show(self.behind)
            self.events.post(self.world.on_frame, self.world)  # first in the queue
            self._run("pose")
            self._run("draw")
            self.events.run()
            # With no ShowBase, nothing else frees the transforms that each step leaves behind.
            TransformState.garbage_collect()
        finally:
            self._busy = False
        self.events.raise_failure()

    def drop_caches(self) -> None:
        self._phases = {}
        self.bodies.drop_caches()
        self._run("drop_caches")

    def close(self) -> None:
        self.closed = True
        for system in reversed(self._in_order()):
            if system in self._systems:
                system.remove()
        self.bodies.close()
        # Let go of everything now: Python's collector does not know how large a mesh is.
        self._systems, self._shared, self._phases = {}, {}, {}
        self.smoothing.reset()
        self.events.clear()

    def check_open(self) -> None:
        if self.closed:
            raise FollowRigError("this world is closed")

    def _step(self, *, smoothed: bool) -> None:
        self.bodies.audit(self.steps)
        self.events.post(self.world.before_step, self.world)
        if self._tick((self.steps + 1) / self.rate):
            if self.closed:
                return
            self.bodies.audit(self.steps)
        for phase in ("prepare", "read_clock", "sample", "drive", "constrain"):
            self._run(phase)
        if smoothed:
            self.smoothing.before_last_step()
        # With substeps, Bullet would leave the NodePaths a step behind, and drop time.
        self.bullet.do_physics(self.step_size, 0)
        self.steps += 1
        self._run("collect")
        self._run("finish")
        self.smoothing.after_last_step()
        self.events.post(self.world.on_step, self.world)
        self.events.run()

    def _tick(self, time: float) -> bool:
        """Intervals hold the user's code, so they move from the queue. Says if any code ran."""
        self._run("tick", time)
        busy, self.clock_time = self.events.run(), time
        return busy

    def _run(self, phase: str, *arguments: float) -> None:
        calls = self._phases.get(phase)
        if calls is None:
            idle = getattr(System, phase)
            busy = [s for s in self._in_order() if getattr(type(s), phase) is not idle]
            calls = self._phases[phase] = [(system, getattr(system, phase)) for system in busy]
        for system, call in calls:
            if system in self._systems:  # An earlier one may have removed it.
                call(*arguments)

    def _in_order(self) -> list[System]:
        return sorted(self._systems, key=attrgetter("feature"))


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
