"""A walker's velocity from step to step: on the ground, in the air, and passing between them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from followrig.base.saved import saved
from followrig.base.vectors import (
    TIE,
    ZERO,
    Vector,
    across,
    along,
    capped,
    dot,
    easing,
    height_over,
    norm,
    scaled,
    unit,
)
from followrig.character.ground import GroundHit
from followrig.character.settings import WalkerSettings

LEG_TIME = 0.03
"""Seconds in which the legs take up 63% of a step up or down."""

LEG_SPEED, STAIRS = 3.0, 0.62
"""They do so at up to so many m/s, or at a run as fast as a stair of this grade needs."""

LAUNCH_SPEED = 1.5
"""m/s. An upward push from outside that is faster than this takes the feet off the ground."""

CONTACT = 0.002
"""Metres. Feet this near to the ground are on it: Bullet's sweeps are good to half of that."""

STANDARD_GRAVITY = 9.81
"""What a jump is sized for where there is none."""

BRUSH_SINE, BRUSH_SPEED, BRUSH_DECELERATION = math.sin(math.radians(25)), 2.0, 0.5
"""A swing that meets the ground at a flatter angle only brushes it. Down to so many m/s, the feet
then skim, and lose so many m/s^2."""

HOP, TIPTOE = 0.1, 0.02
"""Seconds and metres. A rope that lifts the feet by less has not interrupted a run."""

STAGGER_GRIP = 0.15
"""The share of their grip that the feet have while they stagger."""

HEAVY = 0.5
"""Of its strength. A lighter load, such as a sword in its hand, leaves its running as it is."""

FIRMNESS = 2.0
"""Times its strength, with which it resists being dragged. Digging in is easier than hauling."""

MEMORY = 0.25
"""Seconds for which a heavy load is allowed for, so that tapping a key is no way to push harder."""

_ROUNDING = 1e-9


@dataclass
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
    strength: float
    """m/s that its `push_force` would give it in this step."""
    runs: bool = True
    """Whether the feet grip. If not, the ground only holds them up."""
    steers: bool = True
    """Whether the wish acts in the air."""
    swings: bool = False
    """Whether it is on a rope. The feet then do not follow the ground down."""


@dataclass
class Strain:
    """How hard the feet push against a load: a crate, a rope, a wind.

    A runner speeds up far harder than it could push anything else, so its acceleration is not
    limited. What is limited is the force that the load takes, which each step measures anew.
    Each vector is level. Each change, and `strength`, is in m/s for one step.
    """

    load: Vector = ZERO
    """The change that other things made to its velocity in the last step."""
    effort: Vector = ZERO
    """The change that it made itself."""
    against: Vector = ZERO
    """The unit vector along which it pushes against a heavy load."""
    time_left: float = 0.0

    def feel(self, load: Vector, strength: float, h: float) -> None:
        """After a step."""
        self.load, size = load, norm(load)
        if size > HEAVY * strength:
            self.against, self.time_left = scaled(load, -1 / size), MEMORY
        elif self.time_left:
            self.time_left = max(self.time_left - h, 0.0)

    def braced(self, change: Vector, strength: float) -> Vector:
        """`change`, and what cancels the load if that goes on. Without it the feet would creep."""
        return change if self.load is ZERO else change - capped(self.load, FIRMNESS * strength)

    def limited(self, change: Vector, strength: float, own: Vector, wish: Vector) -> Vector:
        """As much of `change` as the feet may make, at the velocity `own` over the ground.

        Along a load, that is their strength plus what went into its own speed in the last step.
        """
        if self.time_left:
            if dot(wish, self.against) <= 0 or dot(own, self.against) < -strength:
                strength *= FIRMNESS
            gained = max(dot(self.effort + self.load, self.against), 0.0)
            excess = dot(change, self.against) - strength - gained
            if excess > 0:
                change = along(change, self.against, -excess)
        self.effort = change
        return change


@dataclass
class Locomotion:
    grounded: bool = False
    lift: float = 0.0
    """m/s of this step's upward velocity with which the legs adjust. It is not momentum."""
    rise: float = 0.0
    """The rest of it, when last on the ground."""
    ground_velocity: Vector = ZERO
    """When it was last stood on. Air control works in this frame."""
    nudge: Vector = ZERO
    """The level part of this step's velocity that only moves it aside. It is not momentum."""
    sliding: str = ""
    """Why the feet slide: "landing", "brush", or "" if they grip."""
    stagger: float = 0.0
    """Seconds for which a shove still loosens their grip."""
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
    strain: Strain = field(default_factory=Strain)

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
        hopped = now.swings and self.since_ground < HOP
        self.since_ground = 0.0 if self.grounded else self.since_ground + now.h
        if ground is not None and self.grounded:
            if not (was_grounded or hopped):
                self.landed = max(dot(now.ground_velocity - velocity, ground.normal), 0.0)
                self.ground_velocity, self.rising = now.ground_velocity, False
                flat = self.landed < BRUSH_SINE * norm(velocity - now.ground_velocity)
                self.sliding = "brush" if now.swings and flat else "landing"
            velocity = self._walk(velocity, ground, now)
        elif now.steers:
            velocity = self._fly(velocity, now)
        else:
            self.strain.effort = ZERO
        velocity = self._jump(velocity, now)
        if not (self.grounded or now.swings):
            velocity = along(
                velocity, now.gravity, now.h * (self._gravity_factor(velocity, now) - 1)
            )
        if self.stagger or self.overspeed:
            self.stagger = max(self.stagger - now.h, 0.0)
            self.overspeed = max(self.overspeed - now.settings.boost_fade * now.h, 0.0)
        if ground is None or not self.grounded:
            return velocity
        share = 1.0 if ground.gap > 0 and not was_grounded else easing(now.h, LEG_TIME)
        self.lift = -ground.gap * share / now.h
        if was_grounded:
            most = max(LEG_SPEED, STAIRS * norm(across(velocity, now.up)))
            # Legs that are nearly a whole step behind must hurry, or it would trip or fall.
            most += max(abs(ground.gap) - 0.8 * now.settings.step_height, 0.0) / LEG_TIME
            self.lift = min(max(self.lift, -most), most)
        self.sunk, self.rise = max(-ground.gap, 0.0), dot(velocity, now.up)
        return along(along(velocity, now.up, self.lift), now.gravity, -now.h)

    def momentum(self, velocity: Vector, meant: Vector, up: Vector) -> Vector:
        """After a step that was `meant` to end so: less the lift, and any gain along the nudge."""
        lift = min(self.lift, max(dot(velocity, up) - self.rise, 0.0))
        if norm(self.nudge):
            direction = unit(self.nudge)
            gain = max(dot(velocity - meant + self.nudge, direction), 0.0)
            velocity = along(velocity, direction, -gain)
        self.lift, self.nudge = 0.0, ZERO
        return along(velocity, up, -lift)

    def cap(self, velocity: Vector, now: StepInput) -> Vector:
        """Hold the air speed, as it will be once gravity is added, to its limit."""
        if self.grounded:
            return velocity
        change = scaled(now.gravity, now.h) - self.ground_velocity
        limit: float = now.settings.max_air_speed + self.overspeed
        if norm(velocity + change) <= limit:
            return velocity
        return capped(velocity + change, limit) - change

    def _grip(self, own: Vector, now: StepInput) -> float:
        """m/s^2 with which the feet change the velocity over the ground."""
        settings = now.settings
        grip: float = settings.ground_acceleration * (STAGGER_GRIP if self.stagger else 1.0)
        if not self.sliding:
            return grip
        speed = norm(own)
        if self.sliding == "brush":
            slowest, sliding = (
                max(BRUSH_SPEED, settings.run_speed * norm(now.wish)),
                BRUSH_DECELERATION,
            )
            if not now.swings or dot(now.wish, own) < -TIE * speed:
                self.sliding = "landing"
        if self.sliding != "brush":
            slowest, sliding = settings.run_speed + 0.01, settings.slide_deceleration
        if speed <= slowest or sliding >= settings.ground_acceleration:
            self.sliding = ""
        return sliding if self.sliding else grip

    def _gravity_factor(self, velocity: Vector, now: StepInput) -> float:
        settings, rise = now.settings, height_over(velocity, self.ground_velocity, now.up)
        if self.rising and abs(rise) < settings.apex_speed:
            return settings.apex_gravity
        return settings.fall_gravity if rise < 0 else 1.0

    def _stands(self, velocity: Vector, ground: GroundHit, now: StepInput) -> bool:
        # Running into a low edge also throws the capsule upward, but that is no launch.
        launched = not now.banks and dot(velocity, now.up) - self.rise >= LAUNCH_SPEED
        if self.grounded and not now.swings and not launched:
            return True
        leaving = dot(velocity + now.gravity * now.h - now.ground_velocity, ground.normal)
        slope = dot(ground.normal, now.up)
        gap = ground.gap * slope + leaving * now.h
        if not (self.grounded and now.swings):
            return leaving <= _ROUNDING and gap <= CONTACT
        # Running against a rope must not lift it: real feet would lose their grip first.
        hauls = (
            not self.sliding and self.strain.time_left and dot(now.wish, self.strain.against) > 0
        )
        return gap <= TIPTOE and leaving <= (LAUNCH_SPEED / 2 if hauls else _ROUNDING)

    def _walk(self, velocity: Vector, ground: GroundHit, now: StepInput) -> Vector:
        settings, up = now.settings, now.up
        own = velocity - self.ground_velocity
        own = capped(on_slope(own, ground.normal, up), norm(own))
        # Feet cannot pull: ground that drops away is followed no faster than by falling.
        carried: Vector = now.ground_velocity
        excess = height_over(self.ground_velocity, carried, up) + dot(now.gravity, up) * now.h
        if excess > 0:
            carried = along(carried, up, excess)
        if now.runs:
            gain = self._grip(own, now) * now.h
            speed: float = settings.run_speed * norm(now.wish)
            goal = scaled(unit(on_slope(now.wish, ground.normal, up)), speed)
            change = capped(self.strain.braced(across(goal - own, up), now.strength), gain)
            change = self.strain.limited(change, now.strength, own, now.wish)
            own = on_slope(own + change, ground.normal, up)
            for bank in now.banks:
                own = on_slope(_off_wall(own, bank, up), ground.normal, up)
        else:
            own = own + across(self.ground_velocity - carried, up)
            self.strain.effort = ZERO
        self.ground_velocity = carried
        return carried + own

    def _fly(self, velocity: Vector, now: StepInput) -> Vector:
        settings, wish = now.settings, now.wish
        for bank in now.banks:
            wish = _off_wall(wish, bank, now.up)
        gain, level = (
            settings.air_acceleration * now.h,
            across(velocity - self.ground_velocity, now.up),
        )
        if not norm(now.wish):
            self.strain.effort = ZERO
            return velocity - capped(level, settings.air_brake * now.h)
        # Steering adds no level speed beyond a run's, or what there was.
        fastest = max(norm(level), settings.run_speed * norm(wish))
        change = capped(along(level, wish, gain), fastest) - level
        return velocity + self.strain.limited(change, now.strength, ZERO, wish)

    def _jump(self, velocity: Vector, now: StepInput) -> Vector:
        settings, up = now.settings, now.up
        pressed = self.since_press <= settings.jump_buffer + _ROUNDING
        self.jumped = pressed and self.can_jump(settings)
        self.since_press += now.h
        if not (self.jumped or self.rising):
            return velocity
        rise = height_over(velocity, self.ground_velocity, up)
        if self.jumped:
            gravity = norm(now.gravity) or STANDARD_GRAVITY
            speed = jump_speed(settings, gravity, now.h)
            self.grounded, self.rising = False, True
            self.since_press = self.since_ground = math.inf
            # Up a steep slope, the plain jump would be no faster than the climb.
            return velocity + up * (max(speed, rise + speed / 2) - rise)
        if self.jump_cut:
            self.rising = False
            return velocity - up * (max(rise, 0.0) * (1 - settings.jump_cut))
        return velocity


saved("walker.strain")(Strain)
saved("walker.locomotion")(Locomotion)


def _off_wall(v: Vector, wall: Vector, up: Vector) -> Vector:
    """`v` without its level part into a leaning wall, which it would otherwise slide up."""
    outward = unit(across(wall, up))
    return v - outward * min(dot(v, outward), 0.0)


def on_slope(v: Vector, normal: Vector, up: Vector) -> Vector:
    """`v`, raised or lowered to lie in a slope. Seen from above, it is the same."""
    into = dot(v, normal)
    return along(v, up, -into / dot(up, normal)) if into else v


def jump_speed(settings: WalkerSettings, gravity: float, h: float) -> float:
    """sqrt(2 g H), less what a hang adds, plus half a step of gravity that Bullet takes early."""
    square, hang = 2 * gravity * settings.jump_height, settings.apex_gravity
    square = max(square - settings.apex_speed**2 * (1 / hang - 1), square * hang)
    return math.sqrt(square) + gravity * h / 2 if square else 0.0
