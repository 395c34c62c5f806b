"""`World`: the public face of a simulation."""

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

from panda3d.bullet import (
    BulletCharacterControllerNode,
    BulletGhostNode,
    BulletRigidBodyNode,
    BulletShape,
    BulletWorld,
)
from panda3d.core import (
    AsyncTask,
    AsyncTaskManager,
    BitMask32,
    ClockObject,
    LVector3f,
    NodePath,
    PythonTask,
)

from followrig.base import checks
from followrig.base.checks import flag, number, vector
from followrig.base.errors import FollowRigError, FollowRigWarning
from followrig.base.events import disconnect_all, event
from followrig.bullet.queries import blocks
from followrig.bullet.scene_graph import checked_path
from followrig.world import ursina
from followrig.world.belonging.system import Belonging
from followrig.world.contact_events import ContactEvents
from followrig.world.simulation import Simulation
from followrig.world.snapshots.restoring import restore
from followrig.world.snapshots.snapshot import Snapshot, take
from followrig.world.spawning import Spawns
from followrig.world.sync.system import Clock

if TYPE_CHECKING:
    from followrig import FloatingFollow, Joint, Ragdoll, Tether, Walker

MAX_FRAME = 0.25
"""Seconds. Of a longer frame, the rest is dropped, so that a stall cannot snowball."""

TASK_SORT = 30
"""After ShowBase's intervals (20) have moved the targets, and before it draws (50)."""

Timed = TypeVar("Timed")
Spawner = TypeVar("Spawner", bound=Callable[..., object])


class World:
    """Owns the simulation: a fixed step, the bodies in it, and all that drives them.

    world = World(render)
    crate = world.add_body(loader.load_model("box"), mass=5)
    world.start()
    """

    before_step = event()
    """Just before each step: the place to apply forces."""
    on_step = event()
    """After each step."""
    on_frame = event()
    """At the end of each `advance` or `step`, when models are where they will be drawn."""
    on_contact = event()
    """Two bodies have begun to touch. Callbacks also get the `Contact`."""
    on_separated = event()
    """They have ceased to. Callbacks also get a `Contact`, for where they last touched."""

    def __init__(
        self,
        root: NodePath | None = None,
        *,
        bullet: BulletWorld | None = None,
        rate: float = 120,
        gravity: Sequence[float] | LVector3f | None = None,
    ) -> None:
        rate = number("rate", rate, 1, 100_000)
        root = NodePath("world") if root is None else NodePath(checked_path("root", root))
        if not isinstance(bullet, BulletWorld | None):
            raise FollowRigError(f"bullet must be a BulletWorld, not {bullet!r}")
        self._impl = Simulation(self, root, bullet, rate)
        self._impl.shared(ContactEvents)
        if gravity is not None:
            self.gravity = gravity
        self.paused = False
        """While true, `advance` takes no steps. `step` still takes one."""
        self._time_scale = 1.0
        self._task: PythonTask | None = None

    @property
    def root(self) -> NodePath:
        return self._impl.root

    @property
    def bullet(self) -> BulletWorld:
        return self._impl.bullet

    @property
    def rate(self) -> float:
        """Steps per second."""
        return self._impl.rate

    @property
    def step_size(self) -> float:
        """Seconds per step."""
        return self._impl.step_size

    @property
    def time(self) -> float:
        """Seconds simulated so far."""
        return self._impl.time

    @property
    def display_time(self) -> float:
        """The moment that smoothed models show: up to a step before `time`."""
        return self._impl.display_time

    @property
    def time_scale(self) -> float:
        """Simulated seconds for each second given to `advance`."""
        return self._time_scale

    @time_scale.setter
    def time_scale(self, value: float) -> None:
        self._time_scale = number("time_scale", value, 0)

    @property
    def gravity(self) -> LVector3f:
        return self._impl.gravity

    @gravity.setter
    def gravity(self, value: Sequence[float] | LVector3f) -> None:
        self._impl.waking.set_gravity(LVector3f(*vector("gravity", value)))

    @property
    def up(self) -> LVector3f:
        """The unit vector against gravity, or the coordinate system's up if there is none."""
        return self._impl.up

    @property
    def followers(self) -> tuple["FloatingFollow", ...]:
        return tuple(self._impl.followers.values())

    @property
    def joints(self) -> tuple["Joint", ...]:
        """Broken ones too."""
        return tuple(self._impl.saved.handles_of("joint"))

    @property
    def tethers(self) -> tuple["Tether", ...]:
        """Broken ones too, but not those of hooks and pendulum ropes."""
        return tuple(self._impl.saved.handles_of("tether"))

    def add_body(
        self,
        model: NodePath,
        *,
        mass: float = 1.0,
        shape: str | BulletShape = "auto",
        mask: BitMask32 | int | None = None,
    ) -> "NodePath[BulletRigidBodyNode]":
        """A new rigid body that carries `model`, which stays where it was. Mass 0 is static."""
        return self._impl.add_body(model, mass, shape, mask).given

    def remove_body(self, body: NodePath) -> None:
        """Take a body out of the simulation and the scene, if it is still there."""
        if isinstance(body, NodePath) and body.is_empty():
            self._impl.bodies.audit()
        elif self._impl.bodies.holds("body", body):
            self._impl.bodies.remove(self._impl.bodies.track("body", body))
        elif self.root.get_top().is_ancestor_of(body):
            body.detach_node()  # It was set aside, or went out of Bullet with its vehicle.

    def set_colliding(self, a: NodePath, b: NodePath, flag: bool) -> None:
        """With False, let two bodies pass through each other. True undoes that.

        One of them may be a character controller.
        """
        sim, colliding = simulation_of(self), checks.flag("flag", flag)
        given = {"a": checked_path("a", a), "b": checked_path("b", b)}
        if a.node() == b.node():
            raise FollowRigError(f"a and b must be two bodies, but both are {a}")
        controllers = sim.bullet.get_characters()
        bodies = [sim.bodies.track(n, p) for n, p in given.items() if p.node() not in controllers]
        if not bodies:
            raise FollowRigError(f"{a} and {b} are both character controllers: give them masks")
        first = bodies[0].node
        other = b.node() if first == a.node() else a.node()
        sim.filters.set_colliding(bodies[0], other, colliding)
        if colliding and len(bodies) == 2 and not blocks(sim.bullet, first)(other):
            message = f"{a} and {b} still do not collide, because of their masks or a joint"
            warnings.warn(message, FollowRigWarning, stacklevel=2)

    def owner(self, body: NodePath) -> "Walker | Ragdoll | None":
        """The player, or else the ragdoll, that a body is part of, or is held or worn by."""
        sim, node = self._impl, checked_path("body", body).node()
        if isinstance(node, BulletGhostNode | BulletCharacterControllerNode):
            return None  # A ray or a trigger may give one.
        if sim.closed or not sim.bodies.holds("body", body):
            return None
        figure = sim.shared(Belonging).owner(node)
        return figure.handle if figure else None

    def smooth(self, body: NodePath) -> None:
        """Smooth the models under a body of your own, as `add_body` does for its bodies."""
        self._impl.check_open()
        self._impl.smoothing.add(self._impl.bodies.track("body", body))

    def sync(self, thing: Timed) -> Timed:
        """Play an Actor's clips, or an interval, by this world's time. Returns it."""
        self._impl.check_open()
        self._impl.shared(Clock).add(thing)
        return thing

    def step(self) -> None:
        """Take one fixed step. Afterwards bodies and their models show the true state."""
        self._impl.frame(None)

    def advance(self, dt: float) -> None:
        """Let `dt` seconds pass: take the steps now due, then smooth the models."""
        kept = min(number("dt", dt, 0), max(MAX_FRAME, self.step_size))
        passed = 0.0 if self.paused else kept * self._time_scale * self._impl.rate
        self._impl.frame(passed, stalled=kept < dt)

    def spawner(self, function: Spawner) -> Spawner:
        """A decorator that registers `function(world, **values)` under its name, for `spawn`."""
        simulation_of(self).shared(Spawns).register(function)
        return function

    def spawn(self, name: str, /, **values: Any) -> Any:
        """Call a spawner with plain data, and return what it returns. A restore can do so again."""
        return simulation_of(self).shared(Spawns).spawn(name, values)

    def despawn(self, thing: object) -> None:
        """Take what `spawn` returned, and remove all that the call made, if it is still there."""
        if not self._impl.closed:
            self._impl.shared(Spawns).despawn(thing)

    def spawned(self, name: str | None = None) -> tuple[Any, ...]:
        """What `spawn` returned for each living spawn, or for one spawner's. Oldest first."""
        return () if self._impl.closed else self._impl.shared(Spawns).results(name)

    def snapshot(self, extra: Any = None) -> Snapshot:
        """The state of all that this world simulates, with any plain data of the game's own."""
        return take(simulation_of(self), extra)

    def restore(self, snapshot: Snapshot, *, partial: bool = False) -> None:
        """Go back to a snapshot of this world, or of one that was built in the same way.

        It spawns and despawns as need be. If anything else cannot be matched, it raises and changes
        nothing, unless `partial`. From a callback, it takes effect as the frame ends.
        """
        if not isinstance(snapshot, Snapshot):
            raise FollowRigError(f"snapshot must be a Snapshot, not a {type(snapshot).__name__}")
        content, trusted = snapshot._impl
        restore(simulation_of(self), content, partial=flag("partial", partial), trusted=trusted)

    def start(self) -> None:
        """Call `advance` once a frame, as a Panda3D task."""
        self._impl.check_open()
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
        if not self._impl.closed:
            self.stop()
            self._impl.close()
            disconnect_all(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run_task(self, task: Any) -> int:
        self.advance(max(ClockObject.get_global_clock().get_dt(), 0.0) * ursina.time_scale())
        return AsyncTask.DS_cont


def simulation_of(world: object) -> Simulation:
    if not isinstance(world, World):
        raise FollowRigError(f"world must be a followrig World, not {world!r}")
    world._impl.check_open()
    return world._impl
