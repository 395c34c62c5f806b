"""A pendulum rope's settings."""

from dataclasses import dataclass
from functools import partial

from followrig.base.checks import choice
from followrig.base.saved import saved
from followrig.base.settings import Settings, amount, optional, setting


@saved("pendulum.settings")
@dataclass(frozen=True, kw_only=True)
class RopeSettings(Settings):
    """How a `PendulumRope` swings.

    settings = RopeSettings(mode="physical", lift=2)
    rope = PendulumRope(world, (0, 0, 8), 7, settings)
    rope.settings = settings.replace(climb_speed=4)
    """

    mode: str = setting("scripted", partial(choice, choices=("scripted", "physical")))
    amplitude: float = amount(40.0, 180)
    """Degrees, of a scripted swing."""
    rate: float | None = optional(high=100, positive=True)
    """rad/s, of a scripted swing. None is the rope's natural rate, sqrt(g / length)."""

    pump_acceleration: float = amount(3.0, 1e4)
    """m/s^2, of pumping and steering a physical swing."""
    max_angle: float = amount(65.0, 180)
    """Degrees. Pumping and climbing raise a swing no higher."""
    climb_speed: float = amount(2.5, 1e3)
    """m/s"""

    boost: float = amount(0.0, 1e3)
    """m/s that a jump adds along the swing."""
    lift: float = amount(0.0, 1e3)
    """m/s that a jump adds upward."""
    cooldown: float = amount(0.5)
    """Seconds after letting go in which that rider cannot grab again."""
    damping_ratio: float = amount(0.5, 100)
    """Of the rope with no rider: 1 settles soonest, and 0 never."""
