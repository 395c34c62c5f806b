"""The two ways in which a rope carries its rider."""

import contextlib
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from panda3d.core import LMatrix4f, LPoint3f, NodePath

from followrig.base.errors import FollowRigError
from followrig.base.saved import saved
from followrig.base.vectors import ZERO, Vector, as_vector, dot, norm, unit
from followrig.bullet.scene_graph import Watched
from followrig.follow.drive import ClassicDrive, Drive
from followrig.follow.floating_follow import FloatingFollow
from followrig.rope.attachments import Attachment
from followrig.rope.pendulum.rider import Rider
from followrig.rope.pendulum.settings import RopeSettings
from followrig.rope.pendulum.swing_law import climbed, pumped, scripted_direction
from followrig.rope.tether import Tether
from followrig.rope.tether_system import SavedTether
from followrig.targets.target import Address, Source, Target, address_of
from followrig.world.simulation import Simulation

HIGHEST = 0.5
"""Metres. Nobody climbs nearer to the pivot."""

JOIN_RATE = 2.0
"""A rope that is grabbed off its scripted swing converges on it at this many times the swing's
rate."""

DRIVE = Drive(frequency=5, catch_up_acceleration=120, max_speed=100, rotation_weights=(0, 0, 0))


@saved("pendulum.script")
@dataclass(frozen=True, slots=True)
class Script:
    """angle = amplitude sin(phase + rate t), in radians toward `along`, at `distance` metres."""

    distance: float
    along: Vector
    up: Vector
    amplitude: float
    rate: float
    start: float
    phase: float = 0.0
    stray: Vector = ZERO
    """How far the rope's direction was off the script's at the start. It fades."""

    def joining(self, direction: Vector) -> "Script":
        """This script, begun at the point in its swing where a rope along `direction` is."""
        angle = math.atan2(dot(direction, self.along), -dot(direction, self.up))
        phase = math.asin(min(max(angle / self.amplitude, -1), 1)) if self.amplitude else 0.0
        on_script = scripted_direction(self.amplitude * math.sin(phase), self.along, self.up)
        return replace(self, phase=phase, stray=direction - on_script)

    def offset(self, time: float) -> Vector:
        """From the pivot to the rider's place."""
        turn = self.rate * (time - self.start)
        direction = scripted_direction(
            self.amplitude * math.sin(self.phase + turn), self.along, self.up
        )
        fade = (1 + JOIN_RATE * turn) * math.exp(-JOIN_RATE * turn)
        return unit(direction + self.stray * fade) * self.distance


@saved("pendulum.borrowed")
class Borrowed(NamedTuple):
    """What a rider's own follower gets back after the swing."""

    drive: Drive | ClassicDrive
    strength: float
    control_point: LPoint3f
    target: Address | None = None


@saved("pendulum.scripted")
class SavedSwing(NamedTuple):
    script: Script
    may_sleep: bool
    borrowed: Borrowed | None


class ScriptedSwing(Source):
    """The rider's place, as an invisible target that the rider chases."""

    per_step = places_body = True
    slack = 0.0

    def __init__(self, sim: Simulation, rider: Rider, pivot: Attachment, script: Script) -> None:
        self._sim, self._rider, self._pivot, self.state = sim, rider, pivot, script
        self._target = Target(self)
        rider.velocity = self.velocity
        # A body has one follower at most, so one that it already has is borrowed.
        own = sim.followers.get(rider.body)
        self._follower = own or FloatingFollow(sim.world, rider.body.path, self._target)
        self._borrowed = own and (own.drive, own.strength, own.control_point)
        self._set_aside(own and own.target)
        self._follower._impl.internal |= own is None
        self._set(DRIVE, 1.0, (0, 0, 0), self._target)

    @property
    def distance(self) -> float:
        return self.state.distance

    @property
    def along(self) -> Vector:
        return self.state.along

    @property
    def velocity(self) -> Vector:
        """The scripted velocity. It leaves out any speed with which the rider is still catching
        up."""
        before, after = (self.state.offset(self._sim.time + dt) for dt in (-1e-5, 1e-5))
        return self._pivot.velocity() + (after - before) / 2e-5

    @property
    def matrix(self) -> LMatrix4f:
        return self.pose(0.0)

    def sample(self) -> LMatrix4f:
        """The pose at the end of the coming step, which is what a drive aims for."""
        return self.pose(1.0)

    def pose(self, steps: float) -> LMatrix4f:
        """So many steps from now."""
        ahead = steps * self._sim.step_size
        pivot = self._pivot.place() + self._pivot.velocity() * ahead
        place = pivot + self.state.offset(self._sim.time + ahead)
        return LMatrix4f.translate_mat(*place)

    @property
    def holding(self) -> bool:
        return self._follower.target is self._target

    def save(self) -> SavedSwing:
        borrowed = None
        if self._borrowed:
            (drive, strength, point), target = self._borrowed, self._own_target
            address = None if target is None else address_of(self._sim, target)
            borrowed = Borrowed(drive, strength, point, address)
        return SavedSwing(self.state, self._follower._impl.may_sleep, borrowed)

    def load(self, record: SavedSwing) -> None:
        self.state, self._follower._impl.may_sleep, borrowed = record
        if borrowed and self._borrowed:
            self._borrowed = borrowed.drive, borrowed.strength, borrowed.control_point
            if borrowed.target:
                self._set_aside(borrowed.target.find(self._sim, [self._own_target]))

    def end(self) -> None:
        if self.holding and not self._follower.blocked:
            self._rider.velocity = self.velocity
        if not self._borrowed:
            self._follower.remove()
        elif self.holding:
            self._follower.target = None
            with contextlib.suppress(FollowRigError):  # Its target's rig may have been closed.
                self._set(*self._borrowed, self._own_target)
        del self._target

    @property
    def _own_target(self) -> NodePath | Target | None:
        """What a borrowed follower was chasing, unless that has left the scene since."""
        if isinstance(self._aside, Watched):
            return None if self._aside.gone(self._sim.root) else self._aside.given
        return self._aside

    def _set_aside(self, target: NodePath | Target | None) -> None:
        self._aside = Watched(target) if isinstance(target, NodePath) else target

    def _set(self, *values: Any) -> None:
        follower = self._follower
        follower.drive, follower.strength, follower.control_point, follower.target = values


class PhysicalSwing:
    """A true pendulum."""

    along = ZERO

    def __init__(self, sim: Simulation, rider: Rider, tether: Tether, length: float) -> None:
        self._sim, self._rider, self._tether, self._length = sim, rider, tether, length
        tether.length = min(tether.length, length)
        tether._impl.own(lambda why: None)  # The rope finds out: see `holding`.

    @property
    def distance(self) -> float:
        return self._tether.paid_out

    @property
    def slack(self) -> float:
        return self._tether._impl.slack()

    @property
    def holding(self) -> bool:
        return self._tether.attached

    def step(self, settings: RopeSettings, pump: Vector, climb: float, last_climb: float) -> None:
        tether, rider, sim = self._tether, self._rider, self._sim
        if climb:
            tether.winch_speed = abs(climb) * settings.climb_speed
            tether.length = min(HIGHEST, self._length) if climb > 0 else self._length
        elif last_climb:
            tether.length = min(tether.paid_out, self._length)
        before, rise = (max(rate, 0.0) * settings.climb_speed for rate in (last_climb, climb))
        pumping = norm(pump) and tether.taut
        if not (pumping or before or rise):
            return
        carried, gravity = as_vector(tether.pivot_velocity), as_vector(sim.gravity)
        velocity, offset = rider.velocity - carried, rider.centre - as_vector(tether.pivot)
        h, bound = sim.step_size, math.radians(settings.max_angle)
        if pumping:
            push = pump * (settings.pump_acceleration * h)
            velocity = pumped(velocity, offset, push, gravity, bound)
        if rise < before:
            # A climber that coasted on up a slack rope would fall back into a wider swing.
            direction = unit(offset)
            coasting = min(-dot(velocity, direction), before) - rise
            velocity = velocity + direction * max(coasting, 0.0)
        if rise:
            velocity = climbed(velocity, offset, gravity, bound, h)
        rider.velocity = carried + velocity

    def save(self) -> SavedTether:
        return self._tether._impl.save()

    def load(self, state: SavedTether) -> None:
        self._tether._impl.load(state)

    def end(self) -> None:
        self._tether.remove()
