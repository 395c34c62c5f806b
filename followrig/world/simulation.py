"""The fixed step, and the order of everything within it."""

import warnings
import weakref
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar, cast

from panda3d.bullet import BulletRigidBodyNode, BulletShape, BulletWorld
from panda3d.core import (
    LVector3f,
    NodePath,
    PandaNode,
    TransformState,
)

from followrig.base.checks import number
from followrig.base.errors import FollowRigError, FollowRigWarning
from followrig.base.events import EventQueue, ignore
from followrig.bullet.bodies import CENTRE, Bodies, Body
from followrig.bullet.contacts import Manifolds
from followrig.bullet.filters import Filters, checked_mask
from followrig.bullet.reading import awake_among
from followrig.bullet.scene_graph import checked_path
from followrig.bullet.shapes.fitting import BodyShapes, make_body
from followrig.bullet.worlds import make_bullet_world
from followrig.collision.level_contacts import LevelContacts
from followrig.collision.sweeps import Sweeps
from followrig.world import scenes, ursina
from followrig.world.addresses import Addresses
from followrig.world.conveyors import Conveyors
from followrig.world.faults import MAX_MASS, Faults, too_heavy
from followrig.world.frame_inputs import Controllers, Forces
from followrig.world.kinematics import Kinematics
from followrig.world.saved import Register
from followrig.world.smoothing import Smoothing
from followrig.world.state import WorldState
from followrig.world.system import System
from followrig.world.waking import Waking

_ROUNDING = 1e-6
"""Of a step. Frames that add up to a whole step must not miss it by a rounding error."""

S = TypeVar("S", bound=System)


class Simulation:
    """What features see of a world. `world` is its public face, which callbacks get."""

    def __init__(self, world: Any, root: NodePath, bullet: BulletWorld | None, rate: float) -> None:
        self.world, self.root, self.rate, self.step_size = world, root, rate, 1 / rate
        self.bullet = _own_bullet_world() if bullet is None else bullet
        self._marked = root.node()
        scenes.mark(self._marked, self.bullet)
        self.events = EventQueue()
        self.saved = Register()
        self.addresses = Addresses(root, self.saved)
        self.bodies = Bodies(self.bullet, root, self.saved)
        self.manifolds = Manifolds(self.bullet)
        self.filters = Filters(self.bullet, self.bodies)
        collision = self.bullet, self.bodies, self.manifolds, self.step_size
        self.level = LevelContacts(*collision, filters_by_callback=self.filters.by_callback)
        if bullet is None:
            self.level.prime()
        self.sweeps = Sweeps(*collision)
        self.waking = Waking(self.bullet, self.bodies, self.manifolds, self.suspended)
        self.kinematics = Kinematics(self.bodies, self.step_size)
        self.conveyors = Conveyors(self.bodies, self.manifolds)
        self.smoothing = Smoothing(self.bullet, self.bodies)
        self.faults = Faults(self.bullet, self.bodies, self.events.warn)
        self._forces = Forces(self.bodies)
        self._controllers = Controllers(self.bullet, self.step_size)
        self._no_gravity_up = LVector3f.up()
        self.step_down = LVector3f.down()
        """Within a step: the opposite of `up`."""
        self._before_step, self._on_step = world.before_step, world.on_step
        self._after_frame: list[Callable[[], object]] = []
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
        self.closed = self.busy = False
        self.disturbances = 0
        """Goes up whenever user code may have run: between frames, and in callbacks."""
        self._disturbed = False
        """Whether it has run since the last step."""
        self._systems: dict[System, None] = {}
        self._shared: dict[object, System] = {}
        self._phases: dict[str, list[Any]] = {}
        """By name: the systems' methods."""
        self._running: list[Any] = []
        """Those of the phase that is running, or ran last."""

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
        up = -self.bullet.get_gravity()
        return up if up.normalize() else LVector3f(self._no_gravity_up)

    def add(self, system: System) -> None:
        self._systems[system], self._phases = None, {}

    def discard(self, system: System) -> None:
        self._systems.pop(system, None)
        # An earlier system in this phase may be what removes it.
        self._running[:] = [
            ignore if getattr(call, "__self__", None) is system else call for call in self._running
        ]
        self._phases = {}

    def shared(self, kind: Callable[["Simulation"], S]) -> S:
        """The one system of a kind that serves many objects in one pass. Made when first used."""
        if kind not in self._shared:
            if self.closed:
                return kind(self)
            self._shared[kind] = kind(self)
            self.add(self._shared[kind])
        return cast(S, self._shared[kind])

    def find_shared(self, kind: Callable[["Simulation"], S]) -> S | None:
        """The same, if anything has used it."""
        return cast("S | None", self._shared.get(kind))

    def suspended(self, node: PandaNode) -> bool:
        """Whether a drive, or something else that Bullet does not know of, holds a body up."""
        if (body := self.bodies.find(node)) is None:
            return False
        return body.suspended > 0 or (body in self.followers and self.followers[body].active)

    def add_body(
        self,
        model: NodePath,
        mass: float,
        shape: str | BulletShape | BodyShapes,
        mask: object = None,
    ) -> Body:
        self.check_open()
        if self.bodies.carries(checked_path("model", model)):
            raise FollowRigError(f"the model {model} already has a body")
        entity = ursina.entity_of(model)
        bits = None if mask is None else checked_mask("mask", mask)
        if heavy := number("mass", mass, 0, 1e12) > MAX_MASS:
            warnings.warn(too_heavy(model.get_name(), mass), FollowRigWarning, stacklevel=3)
        path, picture, origin = make_body(self.root, model, mass, shape)
        if bits is not None:
            path.node().set_into_collide_mask(bits)  # Bullet filters pairs as it takes a body in.
        body = self.bodies.attach(path)
        body.picture, body.origin = picture, origin if any(origin) else CENTRE
        if bits is not None:
            self.filters.enforce_mask(body)
        if heavy:
            self.faults.heavy.add(body.id)
        if entity is not None:
            self.bodies.tie(body, lambda: ursina.destroyed(entity))
        if body.dynamic:
            self.smoothing.add(body)
        return body

    def frame(self, passed: float | None, *, stalled: bool = False) -> None:
        """Let `passed` steps' worth of time go by, or with None exactly one step, unsmoothed."""
        self.check_open()
        if self.busy:
            raise FollowRigError("a world cannot be stepped from one of its own callbacks")
        if self.saved.scope is not self.saved.level:
            raise FollowRigError("a world cannot be stepped from within a spawner")
        self.busy, self.stalled = True, stalled
        try:
            self._pass_time(passed)
            self.events.post(self.world.on_frame, self.world)  # first in the queue
            self._run("pose")
            self._run("draw")
            self._run_events()
            # With no ShowBase, nothing else frees the transforms that each step leaves behind.
            TransformState.garbage_collect()
        finally:
            self.busy = False
        while self._after_frame and not self.closed:
            self._after_frame.pop(0)()
        self.events.raise_failure()

    def after_frame(self, call: Callable[[], object]) -> None:
        self._after_frame.append(call)

    def note_arrivals(self) -> None:
        """Give an identity to each body that the game has attached since the last look."""
        self.bodies.attached  # noqa: B018
        self.saved.settle(self.bullet.get_characters())

    def audit(self) -> None:
        """Notice now all that the next steps would find to have been removed."""
        self.bodies.audit()
        for system in reversed(self.in_order()):  # A spawn's members go before it can.
            if system in self._systems:
                system.audit()
        self.note_arrivals()
        self.addresses.audit()

    def save(self) -> WorldState:
        # From within a frame, the rest of that frame's steps are still to come.
        spare = self.spare + max(round(self.frame_end * self.rate - self.spare) - self.steps, 0)
        return WorldState(
            spare=spare,
            frame_end=self.frame_end,
            clock_time=self.clock_time,
            behind=self.behind,
            gravity=self.gravity,
            smoothing=self.smoothing.save(),
            waking=self.waking.save(),
            forces=self._forces.for_one_step,
            filters=self.filters.save(),
            controllers=self._controllers.save(),
            kinematics=self.kinematics.save(),
            vehicles=self.bodies.vehicles.save(),
            level=self.level.save(),
            sweeps=self.sweeps.save(),
        )

    def load(self, steps: int, state: WorldState) -> None:
        """Before Bullet finds its contacts again. What that disturbs is loaded afterwards."""
        self.steps, self.spare, self.behind = steps, state.spare, state.behind
        self.frame_end, self.clock_time = state.frame_end, state.clock_time
        self.bullet.set_gravity(state.gravity)
        self.step_down = -self.up
        self.smoothing.load(state.smoothing)
        self.waking.state, self._forces.for_one_step = state.waking, state.forces
        self.filters.load(state.filters)
        self._controllers.load(state.controllers)
        self.kinematics.load(state.kinematics)
        self.level.load(state.level)
        self.sweeps.load(state.sweeps)
        self.saved.afterwards.append(self.level.note_restored)
        self.saved.afterwards.append(partial(self.kinematics.load, state.kinematics))
        self.saved.afterwards.append(partial(self.bodies.vehicles.load, state.vehicles))

    def show_restored(self) -> None:
        self.events.clear()  # They are of a future that is not to be.
        self.waking.note_restored()
        self.conveyors.reset()
        self.conveyors.find()
        self.smoothing.show(self.behind)
        self._run("pose")
        self._run("draw")

    def drop_caches(self) -> None:
        self._phases = {}
        self.manifolds.forget()
        self.level.drop_caches()
        self.sweeps.drop_caches()
        self.waking.drop_caches()
        self._run("drop_caches")

    def close(self) -> None:
        self.closed = True
        scenes.unmark(self._marked, self.bullet)
        for system in reversed(self.in_order()):
            if system in self._systems:
                system.remove()
        self.level.close()
        self.sweeps.close()
        self.bodies.close()
        self.filters.close()
        self.manifolds.forget()
        # Leave no reference cycle: Python's collector does not know how large a BulletWorld is.
        self.world = weakref.proxy(self.world)
        self._systems, self._shared, self._phases = {}, {}, {}
        self._running.clear()
        self._after_frame = []
        self.saved.close()
        self.addresses.forget_layout()
        self.kinematics.states = {}
        self.waking.close()
        self.conveyors.reset()
        self._forces.close()
        self.smoothing.reset()
        self.events.clear()

    def check_open(self) -> None:
        if self.closed:
            raise FollowRigError("this world is closed")

    def _pass_time(self, passed: float | None) -> None:
        total = 1.0 if passed is None else self.spare + passed
        due = int(total + _ROUNDING)
        self.spare, self._disturbed = max(total - due, 0.0), True
        self.disturbances += 1
        self._forces.read_frame(due)
        if passed == 0:
            return
        begun, self.frame_end = self.frame_end, (self.steps + due + self.spare) / self.rate
        self.kinematics.read_frame(max(self.frame_end - begun, 1e-9), stalled=self.stalled)
        self._run_at("read_frame", self.frame_end)
        self.behind = 0.0
        if passed is None:
            self.smoothing.reset()
        for index in range(due):
            self._step(first=not index, last=index == due - 1, smoothed=passed is not None)
            if self.closed:
                return
        if due and self._disturbed:
            self._forces.note_callbacks()
        if passed:
            self._tick(self.frame_end)
            self._run("read_clock")
            self.behind = min(1 - self.spare, self.steps)
            self.smoothing.show(self.behind)
        self.kinematics.end_frame()

    def _step(self, *, first: bool, last: bool, smoothed: bool) -> None:
        """`first` and `last` are within the frame."""
        bodies, events, waking, run = self.bodies, self.events, self.waking, self._run
        bodies.audit(self.steps)
        if self.saved.built is None:
            self.note_arrivals()
            self.saved.start_play()
        events.post(self._before_step, self.world)
        if self._tick((self.steps + 1) / self.rate):
            if self.closed:
                return
            self._disturbed = True
            bodies.audit(self.steps)
        if self._disturbed:
            self.note_arrivals()
            self.conveyors.find()
            self.level.note_user_code()
            self.step_down = -self.up
        if self.conveyors.running:
            self.faults.check(self.conveyors.running)
            waking.state.stirred.update(self.conveyors.loads())
        waking.look_for_changes(disturbed=self._disturbed)
        if self._disturbed:
            self.faults.check_motion(waking.awake)
        run("prepare")
        self.level.free_arrivals(self.step_down)
        run("read_clock")
        run("sample")
        self.kinematics.place(self.frame_end - self.steps / self.rate)
        run("drive")
        run("constrain")
        if smoothed and last:
            self.smoothing.before_last_step()
        self._controllers.before_step(measure=first and not last)
        self._solve()
        run("collect")
        run("finish")
        self.smoothing.after_last_step()
        self.kinematics.restore()
        self._forces.after_step(last=last)
        self._controllers.after_step(last=last)
        events.post(self._on_step, self.world)
        waking.after_step()
        self._disturbed = self._run_events()
        if last:
            waking.note_poses()

    def _solve(self) -> None:
        self.filters.update()
        awake = awake_among(self.bodies.attached)
        try:
            self._step_bullet(awake)
        except AssertionError:  # Panda3D has met NaN, and raises once the step is over.
            if not self.faults.contain(self.bodies.attached):
                raise
        self.steps += 1
        if sleepers := self.waking.fallen_asleep():
            self.faults.contain(sleepers)
            self.waking.wake_unsupported(sleepers)
            self.waking.drop_supports()
        self.sweeps.put_back(awake)

    def _step_bullet(self, awake: list[BulletRigidBodyNode]) -> None:
        try:
            self.level.before_step(awake, self.conveyors.running)
            self.sweeps.before_step(awake, self.level.struck)
            # With substeps, Bullet would leave the NodePaths a step behind, and drop time.
            if self.conveyors.running:
                with self.conveyors.in_solver():
                    self.bullet.do_physics(self.step_size, 0)
            else:
                self.bullet.do_physics(self.step_size, 0)
        finally:
            self.manifolds.reset()
            self.sweeps.after_step()
            self.level.after_step()

    def _tick(self, time: float) -> bool:
        """Intervals hold the user's code, so they move from the queue. Says if any code ran."""
        self._run_at("tick", time)
        busy, self.clock_time = self._run_events(), time
        return busy

    def _run_events(self) -> bool:
        if not self.events.calls:
            return False
        self.waking.note_poses()
        busy = self.events.run()
        self.disturbances += busy
        return busy

    def _run(self, phase: str) -> None:
        self._running = calls = self._phases[phase] if phase in self._phases else self._list(phase)
        for call in calls:
            call()

    def _run_at(self, phase: str, time: float) -> None:
        self._running = calls = self._phases[phase] if phase in self._phases else self._list(phase)
        for call in calls:
            call(time)

    def _list(self, phase: str) -> list[Any]:
        idle = getattr(System, phase)
        busy = [s for s in self.in_order() if getattr(type(s), phase) is not idle]
        calls = self._phases[phase] = [getattr(system, phase) for system in busy]
        return calls

    def in_order(self) -> list[System]:
        return sorted(self._systems, key=attrgetter("feature"))


def _own_bullet_world() -> BulletWorld:
    # With fewer iterations a heavy follower squeezes light things out, and without split impulse
    # an overlap launches a body.
    bullet = make_bullet_world("bullet-solver-iterations 50", "bullet-split-impulse true")
    bullet.set_gravity(LVector3f.down() * 9.81)
    return bullet
