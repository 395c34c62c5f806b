"""A walker's velocity from step to step: on the ground, in the air, and passing between them."""

import math
from dataclasses import dataclass

from followrig.base.vectors import ZERO, Vector, across, capped, dot, norm, unit
from followrig.character.settings import (
    WalkerSettings,
    closing,
    jump_speed,
    on_slope,
    run,
    steer_in_air,
)

LEG_TIME = 0.03
"""Seconds in which the legs take up 63% of a step up or down."""

LAUNCH_SPEED = 1.5
"""m/s. An upward push from outside that is faster than this takes the feet off the ground."""

CONTACT = 0.002
"""Metres. Feet this near to the ground are on it: Bullet's sweeps are good to half of that."""

STANDARD_GRAVITY = 9.81
"""What a jump is sized for where there is none."""

_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class Ground:
    gap: float
    """Metres from the feet down to it. Negative if it is above them."""
    normal: Vector
    velocity: Vector


@dataclass(frozen=True, slots=True)
class Moment:
    """What a step starts from."""

    h: float
    up: Vector
    gravity: Vector
    ground: Ground | None
    walls: list[Vector]
    """The normals of all that the body touches."""
    wish: Vector
    runs: bool = True
    """Whether the feet grip. If not, the ground only holds them up."""
    steers: bool = True
    """Whether the wish acts in the air."""
    clings: bool = True
    """Whether the feet follow the ground down, over a crest or a step."""


class Gait:
    def __init__(self, settings: WalkerSettings) -> None:
        self.settings = settings
        self.grounded = False
        self.lift = ZERO
        """The part of this step's velocity with which the legs adjust. It is not momentum."""
        self.carry = ZERO
        """The velocity of the ground, when it was last stood on."""
        self.sunk = 0.0
        """Metres by which the legs have yet to rise."""
        self.landed: float | None = None
        """The speed of the impact, if this step is a landing."""
        self.jumped = False
        self.surplus = 0.0
        """m/s by which the air speed may still exceed its cap."""
        self._rise = 0.0
        self._airborne = self._asked = math.inf
        """Seconds since a jump was last possible, and since one was asked for."""
        self._rising = self._cut = False

    @property
    def can_jump(self) -> bool:
        return self._airborne <= self.settings.coyote_time + _ROUNDING

    def ask_jump(self) -> None:
        self._asked, self._cut = 0.0, False

    def cut_jump(self) -> None:
        self._cut = True

    def launch(self, velocity: Vector) -> None:
        """The velocity was set from outside, so the cap must not erase it at once."""
        self.surplus = max(norm(velocity) - self.settings.max_air_speed, 0.0)
        self._rising = False

    def step(self, velocity: Vector, now: Moment) -> Vector:
        """The velocity to set, before gravity is added to it."""
        ground, was_grounded = now.ground, self.grounded
        self.lift, self.landed, self.sunk = ZERO, None, 0.0
        self.grounded = ground is not None and self._stands(velocity, ground, now)
        self._airborne = 0.0 if self.grounded else self._airborne + now.h
        if ground is not None and self.grounded:
            if not was_grounded:
                self.landed = max(dot(ground.velocity - velocity, ground.normal), 0.0)
                self.carry, self._rising = ground.velocity, False
            velocity = self._walk(velocity, ground, now)
        elif now.steers:
            velocity = self._fly(velocity, now)
        velocity = self._jump(velocity, now)
        self.surplus = max(self.surplus - self.settings.boost_fade * now.h, 0.0)
        if ground is None or not self.grounded:
            return velocity
        share = 1.0 if ground.gap > 0 and not was_grounded else closing(now.h, LEG_TIME)
        self.lift = now.up * (-ground.gap * share / now.h)
        self.sunk, self._rise = max(-ground.gap, 0.0), dot(velocity, now.up)
        return velocity + self.lift - now.gravity * now.h

    def unlifted(self, velocity: Vector, up: Vector) -> Vector:
        """After a step: the velocity without the legs' lift, or as much as a ceiling left of it."""
        lift, self.lift = dot(self.lift, up), ZERO
        return velocity - up * min(lift, max(dot(velocity, up) - self._rise, 0.0))

    def cap(self, velocity: Vector, now: Moment) -> Vector:
        """Hold the air speed, as it will be once gravity is added, to its limit."""
        fall, limit = now.gravity * now.h, self.settings.max_air_speed + self.surplus
        if self.grounded or norm(velocity + fall) <= limit:
            return velocity
        return capped(velocity + fall, limit) - fall

    def _stands(self, velocity: Vector, ground: Ground, now: Moment) -> bool:
        if self.grounded and now.clings:
            # Running into a low edge also throws the capsule upward, but that is no launch.
            bumped = any(dot(wall, now.up) > 0.05 for wall in now.walls)
            if bumped or dot(velocity, now.up) - self._rise < LAUNCH_SPEED:
                return True
        leaving = dot(velocity + now.gravity * now.h - ground.velocity, ground.normal)
        slope = dot(ground.normal, now.up)
        return leaving <= _ROUNDING and ground.gap * slope + leaving * now.h <= CONTACT

    def _walk(self, velocity: Vector, ground: Ground, now: Moment) -> Vector:
        settings, up = self.settings, now.up
        own = on_slope(velocity - self.carry, ground.normal, up)
        # Feet cannot pull: ground that drops away is followed no faster than by falling.
        least = dot(self.carry + now.gravity * now.h, up)
        carry = ground.velocity + up * max(least - dot(ground.velocity, up), 0.0)
        if now.runs:
            gain = settings.ground_acceleration * now.h
            own = run(own, now.wish, ground.normal, up, settings.run_speed, gain)
            for wall in now.walls:
                if dot(wall, up) > 0.05:
                    own = on_slope(_along(own, wall, up), ground.normal, up)
        else:
            own = own + across(self.carry - carry, up)
        self.carry = carry
        return carry + own

    def _fly(self, velocity: Vector, now: Moment) -> Vector:
        settings, wish = self.settings, now.wish
        for wall in now.walls:
            if dot(wall, now.up) > 0.05:
                wish = _along(wish, wall, now.up)
        gain = settings.air_acceleration * now.h
        return steer_in_air(velocity, wish, now.up, settings.run_speed, gain)

    def _jump(self, velocity: Vector, now: Moment) -> Vector:
        settings, up = self.settings, now.up
        rise = dot(velocity - self.carry, up)
        self.jumped = self.can_jump and self._asked <= settings.jump_buffer + _ROUNDING
        self._asked += now.h
        if self.jumped:
            gravity = norm(now.gravity) or STANDARD_GRAVITY
            speed = jump_speed(settings.jump_height, gravity, now.h)
            self.grounded, self._rising = False, True
            self._asked = self._airborne = math.inf
            # Up a steep slope, the plain jump would be no faster than the climb.
            return velocity + up * (max(speed, rise + speed / 2) - rise)
        if self._rising and self._cut:
            self._rising = False
            return velocity - up * (max(rise, 0.0) * (1 - settings.jump_cut))
        return velocity


def _along(v: Vector, wall: Vector, up: Vector) -> Vector:
    """`v` without its level part into a leaning wall, which it would otherwise slide up."""
    outward = unit(across(wall, up))
    return v - outward * min(dot(v, outward), 0.0)
