"""A pendulum rope's part in the step: swinging loose, being grabbed, and letting go."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from panda3d.core import LPoint3f, LVector3f, NodePath

from followrig.base import vectors
from followrig.base.saved import saved
from followrig.base.vectors import ZERO, Vector, across, as_vector, dot, easing, norm, unit
from followrig.bullet.bodies import Body
from followrig.bullet.reading import is_solid
from followrig.rope.attachments import BodyAttachment, SavedAttachment, attach
from followrig.rope.drawn_rope import RopeLook, RopePicture
from followrig.rope.pendulum.rider import Cooldown, GrabVolume, Rider, SavedRider, is_character
from followrig.rope.pendulum.settings import RopeSettings
from followrig.rope.pendulum.swing_law import LooseRope
from followrig.rope.pendulum.swings import PhysicalSwing, SavedSwing, Script, ScriptedSwing
from followrig.rope.tether import Tether
from followrig.rope.tether_system import SavedTether
from followrig.targets.target import Target
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

STRAIGHTEN_TIME = 0.5
"""Seconds in which 63% of the loose tail joins the straight rope again, after a release."""

_STILL = 0.05
"""m/s. Slower travel than this gives a swing no direction."""


@saved("pendulum.state")
@dataclass(slots=True)
class PendulumState:
    loose: LooseRope
    straight: float
    """Metres from the pivot to where the loose tail begins."""
    pump: Vector
    climb: float = 0.0
    last_climb: float = 0.0
    pivot_velocity: Vector | None = None
    rider: Body | None = None


@saved("pendulum")
class SavedPendulum(NamedTuple):
    cooldowns: dict[Body, Cooldown]
    settings: RopeSettings
    state: PendulumState
    scripted: SavedSwing | None
    physical: SavedTether | None
    """One of these two holds the swing, if there is a rider."""
    pivot: SavedAttachment
    look: RopeLook
    riders: dict[Body, SavedRider] | None = None
    """If this is None, the game must have added the same riders."""


class Hanging(System):
    """The bodies that hang on any rope of a world, since each holds one rope at a time."""

    feature = Feature.PENDULUM_ROPES

    def __init__(self, sim: Simulation) -> None:
        self.bodies: dict[Body, PendulumSystem] = {}


class PendulumSystem(System):
    feature = Feature.PENDULUM_ROPES
    kind = "pendulum"

    def __init__(
        self, sim: Simulation, handle: Any, pivot: object, length: float, picture: RopePicture
    ) -> None:
        self._sim, self.handle, self.length, self.picture = sim, handle, length, picture
        self.settings, self.direction = RopeSettings(), ZERO
        self.pivot = attach(sim, "pivot", pivot, LPoint3f(), self.remove)
        self.anchor = pivot if isinstance(pivot, NodePath | Target) else self.pivot.now()
        down = -as_vector(sim.up)
        self.state = PendulumState(LooseRope(length, down, down, ZERO), length, ZERO)
        self.riders: dict[Body, Rider] = {}
        self.swing: ScriptedSwing | PhysicalSwing | None = None
        self._volume = GrabVolume(sim.bullet, length, picture.radius)
        self._hanging = sim.shared(Hanging).bodies
        self.label = f"the pendulum rope of {length:g} m"
        sim.add(self)
        sim.saved.add(self)
        picture.start()
        self.draw()

    @property
    def rider(self) -> Rider | None:
        return self.riders[self.state.rider] if self.state.rider else None

    def prepare(self) -> None:
        state = self.state
        if isinstance(self.swing, PhysicalSwing):
            self.swing.step(self.settings, state.pump, state.climb, state.last_climb)
            state.last_climb = state.climb

    def constrain(self) -> None:
        self.pivot.prepare(self._sim.step_size)

    def finish(self) -> None:
        sim, state, loose = self._sim, self.state, self.state.loose
        if self.pivot.gone(sim.root):
            return self.remove()
        h, pivot = sim.step_size, as_vector(self.pivot.now())
        velocity, before = self.pivot.velocity(), state.pivot_velocity
        state.pivot_velocity = velocity
        if self.rider and self.swing:
            offset, state.straight = self.rider.centre - pivot, self.swing.distance
            if 1e-3 < norm(offset) < math.inf:
                loose.hold(unit(offset), (self.rider.velocity - velocity) / norm(offset))
            if not (self.swing.holding and self.rider.body.dynamic):
                self.let_go()
            return
        jolt = ZERO if before is None else velocity - before
        loose.swing(as_vector(sim.gravity), jolt, self.settings.damping_ratio, h)
        state.straight += (self.length - state.straight) * easing(h, STRAIGHTEN_TIME)
        for body, rider in self.riders.items():
            able = body.dynamic and is_solid(body.node) and body not in self._hanging
            if able and sim.time >= rider.state.until - 1e-9:
                own = velocity + loose.turning * min(norm(rider.centre - pivot), self.length)
                travel = LVector3f(*(rider.velocity - own) * h)
                if not self._volume.touches(
                    body, self.pivot.now(), LVector3f(*loose.direction), travel
                ):
                    rider.state.leaving = False
                elif not rider.state.leaving:
                    return self._grab(rider, rider.centre - pivot, rider.velocity - velocity)

    def draw(self) -> None:
        top, loose, straight = self.pivot.shown(), self.state.loose, self.state.straight
        self.picture.state.tail_length = max(self.length - straight, 0.0)
        if self.rider and self.swing:
            return self.picture.show([top, self.rider.shown()], self.swing.slack)
        direction = loose.direction + (loose.last_direction - loose.direction) * self._sim.behind
        reach = straight if self.picture.state.tail_length > 1e-3 else self.length
        self.picture.show([top, top + LVector3f(*direction * reach)], 0.0)

    def let_go(self, boost: float = 0.0, lift: float = 0.0) -> None:
        rider, sim, state = self.rider, self._sim, self.state
        if rider is None:
            return
        state.pump, state.climb, state.last_climb = ZERO, 0.0, 0.0
        self.end_swing()
        direction = unit(rider.velocity - self.pivot.velocity(), _STILL)
        rider.velocity = rider.velocity + direction * boost + as_vector(sim.up) * lift
        rider.state.until, rider.state.leaving = sim.time + self.settings.cooldown, True
        if is_character(rider.given) and rider.given.riding is self.handle:
            rider.given.riding = None
        sim.events.post(self.handle.on_released, self.handle, rider.given)

    def end_swing(self) -> None:
        """End the ride without firing an event or changing the rider's `riding`."""
        if (swing := self.swing) and self.state.rider:
            del self._hanging[self.state.rider]
            self.state.rider = self.swing = None
            swing.end()

    def admit(self, body: Body, given: Any) -> Rider:
        if body not in self.riders:
            grip = BodyAttachment(body, LPoint3f(), lambda: self.forget(body))
            self.riders[body] = Rider(given, grip)
        return self.riders[body]

    def forget(self, body: Body) -> None:
        if body is self.state.rider:
            self.let_go()
        self.riders.pop(body).grip.release()

    def remove(self) -> None:
        for body in tuple(self.riders):
            self.forget(body)
        self.pivot.release()
        self.picture.remove()
        self._sim.discard(self)
        self._sim.saved.discard(self)
        self.handle = None

    def audit(self) -> None:
        if self.pivot.gone(self._sim.root):
            self.remove()

    def save(self) -> SavedPendulum:
        swing = self.swing
        return SavedPendulum(
            {body: rider.state for body, rider in self.riders.items()},
            self.settings,
            self.state,
            swing.save() if isinstance(swing, ScriptedSwing) else None,
            swing.save() if isinstance(swing, PhysicalSwing) else None,
            self.pivot.save(),
            self.picture.state,
            {body: rider.save(self._sim) for body, rider in self.riders.items()},
        )

    def differences(self, record: SavedPendulum) -> list[str]:
        missing = [body for body in record.cooldowns if body not in self.riders]
        lost = [body for body in missing if not record.riders or record.riders[body].foreign]
        return [f"the rider {body.node.name!r} of {self.label} is gone" for body in lost]

    def skip_time(self, seconds: float) -> None:
        for rider in self.riders.values():
            rider.state.until += seconds
        if isinstance(swing := self.swing, ScriptedSwing):
            swing.state = replace(swing.state, start=swing.state.start + seconds)

    def arrange(self, record: SavedPendulum) -> None:
        """Add and remove riders."""
        if (saved := record.riders) is None:
            return
        for body in list(self.riders):
            if body not in saved and body.node not in self._sim.saved.left_alone:
                self.forget(body)
        for body, (walker, foreign, hand) in saved.items():
            if body in self.riders or not foreign:
                rider = self.admit(body, walker.handle if walker else body.given)
                rider.hand = hand.find(self._sim, [rider.hand]) if hand else None
        # In their old order, since of two that touch the rope at once the first takes hold.
        self.riders = {b: self.riders[b] for b in saved if b in self.riders} | self.riders

    def load(self, record: SavedPendulum) -> None:
        cooldowns, self.settings, state = record.cooldowns, record.settings, record.state
        self.pivot.load(record.pivot)
        self.picture.load_look(record.look)
        rider, state.rider = self.riders.get(state.rider) if state.rider else None, None
        self.end_swing()
        if rider and rider.body in self._hanging:
            self._hanging[rider.body].end_swing()
        self.state = state
        for body in cooldowns.keys() & self.riders.keys():
            self.riders[body].state = cooldowns[body]
        if rider:
            swing: Any = self._begin_swing(
                rider, record.scripted.script if record.scripted else None
            )
            swing.load(record.scripted or record.physical)
        self._sim.saved.afterwards.append(self._tell_riders)

    def drop_caches(self) -> None:
        self.pivot.drop_caches()

    def _tell_riders(self) -> None:
        """After a restore, set `riding` on a game's own characters. A walker restores its own."""
        for rider in self.riders.values():
            riding = rider is self.rider
            if is_character(rider.given) and riding != (rider.given.riding is self.handle):
                rider.given.riding = self.handle if riding else None

    def _begin_swing(self, rider: Rider, script: Script | None) -> ScriptedSwing | PhysicalSwing:
        if script:
            self.swing = ScriptedSwing(self._sim, rider, self.pivot, script)
        else:
            tether = Tether(self._sim.world, rider.body.path, self.anchor)
            self.swing = PhysicalSwing(self._sim, rider, tether, self.length)
        self.state.rider, self._hanging[rider.body] = rider.body, self
        return self.swing

    def _grab(self, rider: Rider, offset: Vector, travel: Vector) -> None:
        if is_character(rider.given):
            rider.given.riding = self.handle
        script = self._script(rider, offset, travel) if self.settings.mode == "scripted" else None
        self.state.straight = self._begin_swing(rider, script).distance
        self._sim.events.post(self.handle.on_grabbed, self.handle, rider.given)

    def _script(self, rider: Rider, offset: Vector, travel: Vector) -> Script:
        sim, settings, loose = self._sim, self.settings, self.state.loose
        up = as_vector(sim.up)
        candidates = (travel, _STILL), (loose.turning * self.length, _STILL), (-offset, 1e-3)
        levels = (unit(across(direction, up), least) for direction, least in candidates)
        facing = as_vector(getattr(rider.given, "facing", vectors.level_axes(up)[0]))
        along = vectors.first_direction(*levels, facing)
        if self.direction.any():
            along = self.direction * math.copysign(1, dot(along, self.direction))
        rate = settings.rate or math.sqrt(sim.gravity.length() / self.length)
        distance, amplitude = min(norm(offset), self.length), math.radians(settings.amplitude)
        return Script(distance, along, up, amplitude, rate, sim.time).joining(loose.direction)
