"""The settings of a grapple player."""

from dataclasses import dataclass
from functools import partial

from followrig.base.checks import choice, flag
from followrig.base.errors import FollowRigError
from followrig.base.saved import saved
from followrig.base.settings import amount, setting
from followrig.character.settings import WalkerSettings

ROPES = ("rigid", "spring", "arcade")
STEERING = ("plane", "direct")


@saved("grapple.settings")
@dataclass(frozen=True, kw_only=True)
class GrappleSettings(WalkerSettings):
    """All of `WalkerSettings`, and those of the hook, the swing and the dash.

    settings = GrappleSettings(hook_range=17, rope="spring")
    player = GrapplePlayer(world, settings=settings)
    player.settings = settings.replace(rope="rigid")
    """

    hook_range: float = amount(20.0, 1e4, positive=True)
    """Metres. It is also the longest rope."""
    hook_speed: float = amount(80.0, 1e5, positive=True)
    """m/s"""
    retract_speed: float = amount(120.0, 1e5, positive=True)
    """m/s"""
    aim_assist: float = amount(0.0, 1e4)
    """Metres by which the line of sight may miss one of the player's `anchors`. 0 is off."""

    rope: str = setting("rigid", partial(choice, choices=ROPES))
    spring_stiffness: float = amount(1500.0, 1e9, positive=True)
    """N/m, of the "spring" rope."""
    spring_damping: float = amount(150.0, 1e9)
    """N s/m, of the "spring" rope."""
    return_speed: float = amount(1.0, 1e3)
    """m/s, of the "arcade" rope: it replaces any speed away from the hook."""
    wrap: bool = setting(True, flag)
    """Whether the rope goes round the edges of bodies."""
    take_up_slack: bool = setting(True, flag)
    """Whether the rope shortens as the player nears the hook, so that it never jerks."""

    min_length: float = amount(0.3, 1e4, positive=True)
    """Metres. The shortest rope."""
    reel_speed: float = amount(10.0, 1e3)
    """m/s, in or out."""
    pull_speed: float = amount(0.0, 1e3)
    """m/s at which the rope shortens by itself during a swing."""
    reel_spin: float = amount(2.5, positive=True)
    """rad/s. While the rope shortens, faster circling is braked, so that the player arrives."""

    swing_catch: float = amount(0.0, 1)
    """The share of the energy that the rope's first jerk would take, which goes into the swing."""
    swing_assist: float = amount(4.0, 1e4)
    """m/s^2 along the swing, from attachment until the swing first turns back."""
    reel_assist: float = amount(0.5, 1e3)
    """The factor on `swing_assist` while reeling."""
    steering: str = setting("plane", partial(choice, choices=STEERING))
    steer_acceleration: float = amount(5.0, 1e4)
    """m/s^2 across the rope, at full input."""
    steer_time: float = amount(0.5, positive=True, infinite=True)
    """Seconds in which "plane" steering makes 63% of the turn into its plane."""
    release_boost: float = amount(0.0, 1e3)
    """m/s, added along the way of travel on letting go in a swing."""

    dash_speed: float = amount(10.0, 1e3)
    """m/s"""
    dash_cooldown: float = amount(0.8)
    """Seconds."""
    dash_time: float = amount(0.2)
    """Seconds for which a dash is not braked by running or steering."""
    air_dashes: float = amount(1, infinite=True)
    """How many dashes there are between one touch of ground or rope and the next."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_length > self.hook_range:
            raise FollowRigError(
                f"min_length must be at most hook_range, {self.hook_range:g}, "
                f"not {self.min_length!r}"
            )
