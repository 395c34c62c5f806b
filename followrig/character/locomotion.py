"""A walker's velocity from step to step: on the ground, in the air, and passing between them."""

import math
from dataclasses import dataclass, field

from followrig.base.vectors import ZERO, Vector, across, capped, dot, easing, norm, unit
from followrig.character.ground import GroundHit
from followrig.character.settings import WalkerSettings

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
class StepInput:
    """What a step starts from."""

    settings: WalkerSettings
    h: float
    up: Vector
    gravity: Vector
    ground: GroundHit | None
    ground_velocity: Vector
    banks: list[Vector]
    """The normals of the walls that it touches, and that lean back."""
    wish: Vector
    runs: bool = True
    """Whether the feet grip. If not, the ground only holds them up."""
    steers: bool = True
    """Whether the wish acts in the air."""
    clings: bool = True
    """Whether the feet follow the ground down, over a crest or a step."""


@dataclass(slots=True)
class Locomotion:
    grounded: bool = False
    lift: float = 0.0
    """m/s of this step's upward velocity with which the legs adjust. It is not momentum."""
    rise: float = 0.0
    """The rest of it, when last on the ground."""
    ground_velocity: Vector = field(default_factory=ZERO.copy)
    """When it was last stood on."""
    sunk: float = 0.0
    """Metres by which the legs have yet to rise."""
    landed: float | None = None
    """The speed of the impact, if this step is a landing."""
    jumped: bool = False
    overspeed: float = 0.0
    """m/s by which the air speed may still exceed its cap."""
    since_ground: float = math.inf
    since_press: float = math.inf
    """Seconds since a jump was last possible, and since one was asked for."""
    rising: bool = False
    jump_cut: bool = False

    def can_jump(self, settings: WalkerSettings) -> bool:
        return self.since_ground <= settings.coyote_time + _ROUNDING

    def launch(self, velocity: Vector, settings: WalkerSettings) -> None:
        """The velocity was set from outside, so the cap must not erase it at once."""
        self.overspeed = max(norm(velocity) - settings.max_air_speed, 0.0)
        self.rising = False

    def step(self, velocity: Vector, now: StepInput) -> Vector:
        """The velocity to set, before gravity is added to it."""
        ground, was_grounded = now.ground, self.grounded
        self.lift, self.landed, self.sunk = 0.0, None, 0.0
        self.grounded = ground is not None and self._stands(velocity, ground, now)
        self.since_ground = 0.0 if self.grounded else self.since_ground + now.h
        if ground is not None and self.grounded:
            if not was_grounded:
                self.landed = max(dot(now.ground_velocity - velocity, ground.normal), 0.0)
                self.ground_velocity, self.rising = now.ground_velocity, False
            velocity = self._walk(velocity, ground, now)
        elif now.steers:
            velocity = self._fly(velocity, now)
        velocity = self._jump(velocity, now)
        self.overspeed = max(self.overspeed - now.settings.boost_fade * now.h, 0.0)
        if ground is None or not self.grounded:
            return velocity
        share = 1.0 if ground.gap > 0 and not was_grounded else easing(now.h, LEG_TIME)
        self.lift = -ground.gap * share / now.h
        self.sunk, self.rise = max(-ground.gap, 0.0), dot(velocity, now.up)
        return velocity + now.up * self.lift - now.gravity * now.h

    def unlifted(self, velocity: Vector, up: Vector) -> Vector:
        """After a step: the velocity without the legs' lift, or as much as a ceiling left of it."""
        lift, self.lift = self.lift, 0.0
        return velocity - up * min(lift, max(dot(velocity, up) - self.rise, 0.0))

    def cap(self, velocity: Vector, now: StepInput) -> Vector:
        """Hold the air speed, as it will be once gravity is added, to its limit."""
        fall, limit = now.gravity * now.h, now.settings.max_air_speed + self.overspeed
        if self.grounded or norm(velocity + fall) <= limit:
            return velocity
        return capped(velocity + fall, limit) - fall

    def _stands(self, velocity: Vector, ground: GroundHit, now: StepInput) -> bool:
        # Running into a low edge also throws the capsule upward, but that is no launch.
        launched = not now.banks and dot(velocity, now.up) - self.rise >= LAUNCH_SPEED
        if self.grounded and now.clings and not launched:
            return True
        leaving = dot(velocity + now.gravity * now.h - now.ground_velocity, ground.normal)
        slope = dot(ground.normal, now.up)
        return leaving <= _ROUNDING and ground.gap * slope + leaving * now.h <= CONTACT

    def _walk(self, velocity: Vector, ground: GroundHit, now: StepInput) -> Vector:
        settings, up = now.settings, now.up
        own = on_slope(velocity - self.ground_velocity, ground.normal, up)
        # Feet cannot pull: ground that drops away is followed no faster than by falling.
        least = dot(self.ground_velocity + now.gravity * now.h, up)
        carried = now.ground_velocity + up * max(least - dot(now.ground_velocity, up), 0.0)
        if now.runs:
            gain = settings.ground_acceleration * now.h
            speed = settings.run_speed * norm(now.wish)
            goal = unit(on_slope(now.wish, ground.normal, up)) * speed
            own = on_slope(own + capped(across(goal - own, up), gain), ground.normal, up)
            for bank in now.banks:
                own = on_slope(_along(own, bank, up), ground.normal, up)
        else:
            own = own + across(self.ground_velocity - carried, up)
        self.ground_velocity = carried
        return carried + own

    def _fly(self, velocity: Vector, now: StepInput) -> Vector:
        settings, wish = now.settings, now.wish
        for bank in now.banks:
            wish = _along(wish, bank, now.up)
        gain = settings.air_acceleration * now.h
        # Steering adds no level speed beyond a run's, or what there was.
        level = across(velocity, now.up)
        fastest = max(norm(level), settings.run_speed * norm(wish))
        return velocity - level + capped(level + wish * gain, fastest)

    def _jump(self, velocity: Vector, now: StepInput) -> Vector:
        settings, up = now.settings, now.up
        rise = dot(velocity - self.ground_velocity, up)
        self.jumped = (
            self.can_jump(settings) and self.since_press <= settings.jump_buffer + _ROUNDING
        )
        self.since_press += now.h
        if self.jumped:
            gravity = norm(now.gravity) or STANDARD_GRAVITY
            speed = jump_speed(settings.jump_height, gravity, now.h)
            self.grounded, self.rising = False, True
            self.since_press = self.since_ground = math.inf
            # Up a steep slope, the plain jump would be no faster than the climb.
            return velocity + up * (max(speed, rise + speed / 2) - rise)
        if self.rising and self.jump_cut:
            self.rising = False
            return velocity - up * (max(rise, 0.0) * (1 - settings.jump_cut))
        return velocity


def _along(v: Vector, wall: Vector, up: Vector) -> Vector:
    """`v` without its level part into a leaning wall, which it would otherwise slide up."""
    outward = unit(across(wall, up))
    return v - outward * min(dot(v, outward), 0.0)


def on_slope(v: Vector, normal: Vector, up: Vector) -> Vector:
    """`v`, raised or lowered to lie in a slope. Seen from above, it is the same."""
    return v - up * (dot(v, normal) / dot(up, normal))


def jump_speed(height: float, gravity: float, h: float) -> float:
    """sqrt(2 g H), plus the half step of gravity that Bullet's integrator takes too early."""
    return math.sqrt(2 * gravity * height) + gravity * h / 2 if height else 0.0
