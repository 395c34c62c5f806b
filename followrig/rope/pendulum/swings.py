"""The two ways in which a rope carries its rider."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any, Self

from panda3d.core import LMatrix4f

from followrig.base.errors import FollowRigError
from followrig.base.vectors import ZERO, Vector, as_vector, dot, norm, unit
from followrig.follow.drive import Drive
from followrig.follow.floating_follow import FloatingFollow
from followrig.rope.attachments import End
from followrig.rope.pendulum.rider import Rider
from followrig.rope.pendulum.settings import RopeSettings, climbed, pumped, scripted_way
from followrig.rope.tether import Tether
from followrig.targets.target import Source, Target
from followrig.world.world import World

HIGHEST = 0.5
"""Metres. Nobody climbs nearer to the pivot."""

DRIVE = Drive(frequency=5, catch_up_acceleration=120, max_speed=100, rotation_weights=(0, 0, 0))


class ScriptedSwing(Source):
    """The rider's place, as an invisible target that the rider chases."""

    per_step = True
    slack = 0.0

    def __init__(
        self,
        world: World,
        rider: Rider,
        pivot: End,
        distance: float,
        along: Vector,
        amplitude: float,
        rate: float,
    ) -> None:
        self._world, self._pivot, self.distance, self.along = world, pivot, distance, along
        self._amplitude, self._rate, self._start = math.radians(amplitude), rate, world.time
        self._up = as_vector(world.up)
        self._rider, self._target = rider, Target(self)
        rider.velocity = self.velocity

        # A body has one follower at most, so one that it already has is borrowed.
        own = rider.follower
        self._follower = own or FloatingFollow(world, rider.body.path, self._target)
        self._borrowed = own and (own.drive, own.strength, own.control_point, own.target)
        self._set(DRIVE, 1.0, (0, 0, 0), self._target)

    @property
    def velocity(self) -> Vector:
        """The script's own, without the haste of a rider that is still closing on its place."""
        phase = self._rate * (self._world.time - self._start)
        across = scripted_way(self._amplitude * math.sin(phase) + math.pi / 2, self.along, self._up)
        speed = self.distance * self._amplitude * self._rate * math.cos(phase)
        return as_vector(self._pivot.present_velocity()) + across * speed

    @property
    def matrix(self) -> LMatrix4f:
        return self._matrix(0.0)

    @classmethod
    def read_many(cls, targets: Sequence[Self]) -> list[LMatrix4f]:
        """A drive wants the place at the end of the coming step."""
        return [target._matrix(target._world.step_size) for target in targets]

    @property
    def holding(self) -> bool:
        return self._follower.target is self._target

    def step(self, settings: RopeSettings, pump: Vector, climb: float) -> None:
        """A scripted swing is the same whatever the rider does."""

    def end(self) -> None:
        if self.holding and not self._follower.blocked:
            self._rider.velocity = self.velocity
        if not self._borrowed:
            self._follower.remove()
        elif self.holding:
            self._follower.target = None
            with contextlib.suppress(FollowRigError):  # Its own target may have gone since.
                self._set(*self._borrowed)

    def _set(self, *values: Any) -> None:
        follower = self._follower
        follower.drive, follower.strength, follower.control_point, follower.target = values

    def _matrix(self, ahead: float) -> LMatrix4f:
        angle = self._amplitude * math.sin(self._rate * (self._world.time + ahead - self._start))
        pivot = as_vector(self._pivot.now() + self._pivot.present_velocity() * ahead)
        place = pivot + scripted_way(angle, self.along, self._up) * self.distance
        return LMatrix4f.translate_mat(*place.tolist())


class PhysicalSwing:
    """A true pendulum."""

    along = ZERO

    def __init__(self, world: World, rider: Rider, tether: Tether, length: float) -> None:
        self._world, self._rider, self._tether, self._length = world, rider, tether, length
        self._climbing = False
        self._rise = 0.0
        """m/s at which the rider meant to go up in the last step."""
        tether.length = min(tether.length, length)
        tether.on_released.connect(lambda *_: None)  # The rope tells of it: see `holding`.

    @property
    def distance(self) -> float:
        return self._tether.paid_out

    @property
    def slack(self) -> float:
        return 0.0 if self._tether.taut else self._tether.paid_out - self._tether.span

    @property
    def holding(self) -> bool:
        return self._tether.attached

    def step(self, settings: RopeSettings, pump: Vector, climb: float) -> None:
        tether, rider, world = self._tether, self._rider, self._world
        if climb:
            tether.winch_speed = abs(climb) * settings.climb_speed
            tether.length = min(HIGHEST, self._length) if climb > 0 else self._length
        elif self._climbing:
            tether.length = min(tether.paid_out, self._length)
        self._climbing = bool(climb)
        before, self._rise = self._rise, max(climb, 0.0) * settings.climb_speed
        pumping = norm(pump) and tether.taut
        if not (pumping or before or self._rise):
            return
        carried, gravity = as_vector(tether.pivot_velocity), as_vector(world.gravity)
        velocity, offset = rider.velocity - carried, rider.centre - as_vector(tether.pivot)
        h, bound = world.step_size, math.radians(settings.max_angle)
        if pumping:
            push = pump * (settings.pump_acceleration * h)
            velocity = pumped(velocity, offset, push, gravity, bound)
        if self._rise < before:
            # A climber that coasted on up a slack rope would fall back into a wider swing.
            way = unit(offset)
            coasting = min(-dot(velocity, way), before) - self._rise
            velocity = velocity + way * max(coasting, 0.0)
        if self._rise:
            velocity = climbed(velocity, offset, gravity, bound, h)
        rider.velocity = carried + velocity

    def end(self) -> None:
        self._tether.remove()
