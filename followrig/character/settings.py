"""The settings of a walker."""

import math
from dataclasses import dataclass

from followrig.base.errors import FollowRigError
from followrig.base.saved import saved
from followrig.base.settings import Settings, amount, optional

BODY_SETTINGS = ("height", "radius", "mass", "step_height")
"""These shape the capsule, so they cannot change once it is made."""

CROUCH_SHARE, PUSH_SHARE = 0.6, 1.1
"""The defaults, as shares of its height and of its weight. It can just haul up its own twin."""


@saved("walker.settings")
@dataclass(frozen=True, kw_only=True)
class WalkerSettings(Settings):
    """How a `Walker` is built and moves. All is per second, so the world's rate does not matter.

    settings = WalkerSettings(run_speed=8, jump_height=1.7)
    player = Walker(world, settings=settings)
    player.settings = settings.replace(run_speed=4)
    """

    height: float = amount(1.7, 100, positive=True)
    """Metres, from the feet to the top of the head."""
    radius: float = amount(0.3, 100, positive=True)
    """Metres."""
    mass: float = amount(75.0, 1e9, positive=True)
    """kg"""
    step_height: float = amount(0.3, 100, positive=True)
    """Metres. The highest step that is walked up, or followed down."""
    max_slope: float = amount(50.0, 80)
    """Degrees. Steeper ground is a wall."""
    crouch_height: float | None = optional(100, positive=True)
    """Metres. None is 60% of `height`, or as near to that as its radius allows."""
    push_force: float | None = optional(positive=True, infinite=True)
    """Newtons with which it pushes and tows. None is a little over its weight."""

    run_speed: float = amount(7.0, 1e3)
    """m/s, along the ground and relative to it."""
    ground_acceleration: float = amount(60.0, 1e6)
    """m/s^2, of starting, turning and stopping."""
    air_acceleration: float = amount(18.0, 1e6)
    """m/s^2. It steers and brakes at any speed, but gains none beyond `run_speed`."""
    air_brake: float = amount(0.0, 1e6)
    """m/s^2 at which level speed is lost in the air, with no input."""
    slide_deceleration: float = amount(math.inf, infinite=True)
    """m/s^2 at which a landing faster than `run_speed` slides to that speed. Infinite is off."""
    turn_time: float = amount(0.08)
    """Seconds in which the model makes 63% of a turn toward its way of travel."""

    jump_height: float = amount(1.5, 1e3)
    """Metres."""
    jump_cut: float = amount(0.5, 1)
    """The share of a jump's rising speed that `end_jump` leaves."""
    coyote_time: float = amount(0.12)
    """Seconds after leaving the ground in which a jump still works."""
    jump_buffer: float = amount(0.12)
    """Seconds for which an early jump waits for the ground."""
    fall_gravity: float = amount(1.0, 100, positive=True)
    """The factor on gravity while falling freely."""
    apex_gravity: float = amount(1.0, 1, positive=True)
    """The factor on gravity at the top of a jump that is not cut: under 1, it hangs there."""
    apex_speed: float = amount(2.0, 1e3)
    """m/s, up or down, within which a jump is at its top."""
    ledge_reach: float = amount(0.0, 100)
    """Metres above the feet within which a jump at a wall climbs over its edge. 0 is off."""
    ledge_speed: float = amount(4.0, 1e3, positive=True)
    """m/s of that climb."""
    crash_speed: float = amount(20.0, positive=True, infinite=True)
    """m/s. Hitting anything this fast is a crash."""

    max_air_speed: float = amount(30.0, positive=True, infinite=True)
    """m/s"""
    boost_fade: float = amount(8.0, positive=True)
    """m/s^2 at which speed that a boost or a dash gave beyond `max_air_speed` is lost."""

    def __post_init__(self) -> None:
        super().__post_init__()
        least = self.step_height + 2 * self.radius
        for name in ("height", "crouch_height"):
            if (height := getattr(self, name)) is not None and height < least - 1e-9:
                raise FollowRigError(
                    f"{name} must be at least step_height + 2 * radius, {least:g}, not {height!r}"
                )
        if (self.crouch_height or 0.0) > self.height:
            raise FollowRigError(
                f"crouch_height must be at most height, {self.height:g}, not {self.crouch_height!r}"
            )


def crouch_height(settings: WalkerSettings) -> float:
    least = settings.step_height + 2 * settings.radius
    return settings.crouch_height or max(CROUCH_SHARE * settings.height, least)
