"""A walker's part in the step."""

from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from panda3d.core import LPoint3f, LVector3f, NodePath

from followrig.base.vectors import ZERO, Vector, across, as_vector, dot, easing, norm, unit
from followrig.character.capsule import Capsule
from followrig.character.facing import Facing
from followrig.character.ground import GroundProbe, Support
from followrig.character.locomotion import Locomotion, StepInput
from followrig.character.settings import WalkerSettings
from followrig.world.system import Feature, System


@runtime_checkable
class Ride(Protocol):
    """What a walker hangs on, and passes its intents to."""

    @property
    def pivot(self) -> LPoint3f: ...
    def pump(self, direction: LVector3f, /) -> None: ...
    def climb(self, rate: float, /) -> None: ...
    def jump(self) -> None: ...
    def release(self) -> None: ...


@dataclass(slots=True)
class CharacterState:
    facing: Facing
    support: Support = field(default_factory=Support)
    locomotion: Locomotion = field(default_factory=Locomotion)
    wish: Vector = field(default_factory=ZERO.copy)
    climb: float = 0.0


class Character(System):
    feature = Feature.WALKERS

    def __init__(
        self, handle: Any, capsule: Capsule, settings: WalkerSettings, model: NodePath | None
    ) -> None:
        self.sim, self.handle, self.capsule, self.settings = capsule.sim, handle, capsule, settings
        self.state = CharacterState(Facing.at_start(capsule.up, capsule.plane))
        self.ride: Ride | None = None
        self._probe = GroundProbe(capsule, self.state.support)
        self.pivot = capsule.picture.attach_new_node("facing")
        """At the capsule's centre, as it is drawn."""
        if model is not None:
            model.reparent_to(stand := self.pivot.attach_new_node("feet"))
            stand.set_z(-capsule.stature)
        self.pose()
        capsule.body.depend(self._gone)
        self.sim.add(self)

    @property
    def grounded(self) -> bool:
        return self.state.locomotion.grounded

    def prepare(self) -> None:
        if self.ride:
            self.ride.pump(LVector3f(*self.state.wish))
            self.ride.climb(self.state.climb)

    def drive(self) -> None:
        capsule, motion, settings = self.capsule, self.state.locomotion, self.settings
        capsule.stand_up()
        velocity, up, h = capsule.velocity, capsule.up, self.sim.step_size
        above = settings.step_height + motion.sunk + 0.01
        below = settings.step_height + 0.01 + (norm(velocity) + norm(capsule.gravity) * h) * h
        ground = self._probe.find(above, below, settings.max_slope)
        carried = self._probe.velocity(ground)
        walls = [as_vector(contact.normal) for contact in capsule.touching()]
        walls += [ground.bank] if ground and ground.bank is not None else []
        walls = [unit(across(wall, capsule.plane)) for wall in walls]
        banks = [wall for wall in walls if dot(wall, up) > 0.05]
        wish, control = self.state.wish, self._control()
        now = StepInput(settings, h, up, capsule.gravity, ground, carried, banks, wish, *control)
        velocity = motion.step(velocity, now)
        capsule.velocity = velocity if self.ride else motion.cap(self._swing(velocity, now), now)
        capsule.guard()
        if ground and motion.grounded:
            self._probe.press(ground)

    def finish(self) -> None:
        capsule, state, motion = self.capsule, self.state, self.state.locomotion
        if motion.lift:
            capsule.velocity = motion.unlifted(capsule.velocity, capsule.up)
        capsule.keep_in_plane()
        travel = capsule.velocity - (motion.ground_velocity if motion.grounded else ZERO)
        if motion.grounded and state.support.yaw and not capsule.plane.any():
            state.facing.swivel(state.support.yaw, capsule.up)
        share = easing(self.sim.step_size, self.settings.turn_time)
        state.facing.turn(travel, state.wish, self._lean(), capsule.up, share)
        if motion.landed is not None:
            self._post("on_landed", motion.landed)
        if motion.jumped:
            self._post("on_jumped")

    def pose(self) -> None:
        self.pivot.set_quat(NodePath(), self.state.facing.rotation(self.capsule.up))

    def remove(self) -> None:
        self.sim.bodies.remove(self.capsule.body)

    def jump(self) -> None:
        if self.ride:
            self.ride.jump()
        else:
            self.state.locomotion.since_press, self.state.locomotion.jump_cut = 0.0, False

    def launch(self, velocity: Vector) -> None:
        self.capsule.velocity = velocity
        self.state.locomotion.launch(self.capsule.velocity, self.settings)

    def mount(self, ride: Ride | None) -> None:
        if ride is None:
            self.launch(self.capsule.velocity)
        elif ride is not self.ride:
            self._drop_ropes()
            self.state.locomotion = Locomotion()
        self.ride = ride

    def teleport(self, feet: Vector) -> None:
        self._drop_ropes()
        self.capsule.place(feet)
        self.capsule.velocity = ZERO
        self._probe.velocity(None)
        self.state.locomotion = Locomotion()

    def _post(self, name: str, *details: object) -> None:
        self.sim.events.post(getattr(self.handle, name), self.handle, *details)

    def _drop_ropes(self) -> None:
        if self.ride:
            self.ride.release()

    def _control(self) -> tuple[bool, bool, bool]:
        """Whether it runs, steers and clings in this step: see `StepInput`."""
        return (not self.ride,) * 3

    def _swing(self, velocity: Vector, now: StepInput) -> Vector:
        """A subclass's say in the velocity."""
        return velocity

    def _lean(self) -> Vector:
        """The way that the model's head should point: up any rope that it hangs on."""
        if self.ride is None:
            return self.capsule.up
        return unit(as_vector(self.ride.pivot) - self.capsule.centre)

    def _gone(self) -> None:
        self._drop_ropes()
        self.sim.discard(self)
