"""How a follower chases: settings as values, apart from any live object."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from followrig.base.checks import choice, flag
from followrig.base.saved import saved
from followrig.base.settings import Settings, amount, setting, shares
from followrig.targets.target import JUMP_SURGE

WHEN_LOST = ("chase", "release", "teleport")

PRESETS: dict[str, dict[str, Any]] = {
    "rigid": {
        "frequency": 8.0,
        "catch_up_speed": 25.0,
        "catch_up_acceleration": 250.0,
        "catch_up_angular_speed": 30.0,
        "catch_up_angular_acceleration": 1000.0,
    },
    "soft": {
        "frequency": 1.2,
        "catch_up_speed": 4.0,
        "catch_up_acceleration": 15.0,
        "catch_up_angular_speed": 6.0,
        "catch_up_angular_acceleration": 60.0,
    },
    "hand": {
        "frequency": 6.0,
        "catch_up_acceleration": 300.0,
        "catch_up_angular_speed": 25.0,
        "catch_up_angular_acceleration": 200.0,
        "jump_speed": 40.0,
        "rotation_yields": True,
    },
    "floating": {
        "frequency": 0.8,
        "damping_ratio": 0.5,
        "feed_forward": 0.0,
        "load_compensation": 0.0,
    },
}


def _limit(default: float) -> Any:
    return amount(default, infinite=True)


@dataclass(frozen=True, kw_only=True)
class _AnyDrive(Settings):
    """What every drive has: what to do about a target that is out of reach."""

    lost_distance: float = _limit(5.0)
    """Metres. A follower is lost once it has been this far off for `lost_time` seconds."""
    lost_time: float = amount(2.0)
    when_lost: str = setting("chase", partial(choice, choices=WHEN_LOST))
    """What a lost follower does: "chase" on, "release" the body, or "teleport" it."""


@saved("drive")
@dataclass(frozen=True, kw_only=True)
class Drive(_AnyDrive):
    """Matches the target's motion, and closes any gap with a spring.

    The `max_` settings bound all motion, keyed motion included. The `catch_up_` ones bound only
    the closing of a gap, so a follower can be exact when free and gentle when it is not.

        gentle = Drive(frequency=1.5, max_force=500)
        follower = FloatingFollow(world, body, target, gentle)
        follower.drive = gentle.replace(dead_zone=0.2)
    """

    frequency: float = amount(2.5, positive=True)
    """Hz. The spring's stiffness: 1 is soft, 8 is hard."""
    damping_ratio: float = amount(1.0)
    """1 closes a gap soonest with no overshoot; below that the body swings."""

    max_speed: float = _limit(50.0)
    """m/s"""
    max_acceleration: float = _limit(math.inf)
    """m/s^2, of the chase: holding up weight does not count."""
    max_force: float = _limit(math.inf)
    """Newtons, of all that the drive applies: holding up weight comes first."""
    max_angular_speed: float = _limit(60.0)
    """rad/s"""
    max_angular_acceleration: float = _limit(math.inf)
    """rad/s^2"""
    max_torque: float = _limit(math.inf)
    """N m"""

    catch_up_speed: float = _limit(12.0)
    """m/s, relative to the target."""
    catch_up_acceleration: float = _limit(60.0)
    """m/s^2. Times the body's mass, this is how hard it pushes on what blocks it."""
    catch_up_angular_speed: float = _limit(15.0)
    """rad/s"""
    catch_up_angular_acceleration: float = _limit(300.0)
    """rad/s^2"""

    feed_forward: float = amount(1.0, 1)
    """Share of the target's velocity that is matched at once. At 0 the body trails behind."""
    gravity_compensation: float = amount(1.0, 1)
    """Share of the body's own weight that is cancelled."""
    load_compensation: float = amount(1.0, 1)
    """Share of steady outside load, such as a rider, that is cancelled."""

    position_weights: tuple[float, float, float] = shares((1.0, 1.0, 1.0))
    """Strength along the world's X, Y and Z. At 0 the body is free along that axis."""
    rotation_weights: tuple[float, float, float] = shares((1.0, 1.0, 1.0))
    """Strength about the world's X, Y and Z."""
    dead_zone: float = amount(0.0)
    """Metres. The body stays put while the target is this near, as if on a leash."""
    jump_speed: float = _limit(JUMP_SURGE)
    """m/s. A target that gains more speed than this from one frame to the next has jumped."""
    rotation_yields: bool = setting(False, flag)
    """Whether a blocked body gives up its rotation to keep its control point on the target."""

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """The drive named "rigid", "soft", "hand" or "floating", with any settings changed."""
        return cls(**PRESETS[choice("a preset", name, PRESETS)]).replace(**changes)


@saved("drive.classic")
@dataclass(frozen=True, kw_only=True)
class ClassicDrive(_AnyDrive):
    """The original loose, floating law. It moves the body, but neither turns nor carries it.

    It works per step, not per second, so its feel depends on the world's rate.

        loose = ClassicDrive(max_velocity=0.5)
        follower = FloatingFollow(world, body, target, loose)
        follower.drive = loose.replace(dead_zone=0)
    """

    max_velocity: float = amount(1.0)
    """m/s. The most that one step adds toward the target, and the most that it cancels."""
    dead_zone: float = amount(0.1)
    """Metres. Nearer than this, it only brakes."""
