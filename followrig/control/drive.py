"""How a follower chases: settings as values, apart from any live object."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Self

from followrig.errors import FollowRigError, choice, nearest, number, vector

WHEN_LOST = ("chase", "release", "teleport")

_SHARES = ("feed_forward", "gravity_compensation", "load_compensation")
_FINITE = ("damping_ratio", "dead_zone", "lost_time", "max_velocity")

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
    "floating": {
        "frequency": 0.8,
        "damping_ratio": 0.5,
        "feed_forward": 0.0,
        "load_compensation": 0.0,
    },
}


@dataclass(frozen=True, kw_only=True)
class _Settings:
    """What every drive has: checks, and what to do about a target that is out of reach."""

    lost_distance: float = 5.0
    """Metres. A follower is lost once it has been this far off for `lost_time` seconds."""
    lost_time: float = 2.0
    when_lost: str = "chase"
    """What a lost follower does: "chase" on, "release" the body, or "teleport" it."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field.name, getattr(self, field.name)))

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        names = [field.name for field in dataclasses.fields(self)]
        for name in changes.keys() - names:
            raise FollowRigError(
                f"{type(self).__name__} has no setting {name!r}; nearest: {nearest(name, names, 3)}"
            )
        return dataclasses.replace(self, **changes)


def _checked(name: str, value: object) -> object:
    if name == "when_lost":
        return choice(name, value, WHEN_LOST)
    if name.endswith("_weights"):
        weights = vector(name, value)
        if min(weights) < 0 or max(weights) > 1:
            raise FollowRigError(f"{name} must each be from 0 to 1, not {value!r}")
        return weights
    if name == "frequency":
        return number(name, value, positive=True)
    if name in _SHARES:
        return number(name, value, 0, 1)
    return number(name, value, 0, infinite=name not in _FINITE)


@dataclass(frozen=True, kw_only=True)
class Drive(_Settings):
    """Matches the target's motion, and closes any gap with a spring.

    The `max_` settings bound all motion, keyed motion included. The `catch_up_` ones bound only
    the closing of a gap, so a follower can be exact when free and gentle when it is not.
    """

    frequency: float = 2.5
    """Hz. The spring's stiffness: 1 is soft, 8 is hard."""
    damping_ratio: float = 1.0
    """1 closes a gap soonest with no overshoot; below that the body swings."""

    max_speed: float = 50.0
    """m/s"""
    max_acceleration: float = math.inf
    """m/s^2, of the chase: holding up weight does not count."""
    max_force: float = math.inf
    """Newtons, of all that the drive applies: holding up weight comes first."""
    max_angular_speed: float = 60.0
    """rad/s"""
    max_angular_acceleration: float = math.inf
    """rad/s^2"""
    max_torque: float = math.inf
    """N m"""

    catch_up_speed: float = 12.0
    """m/s, relative to the target."""
    catch_up_acceleration: float = 60.0
    """m/s^2. Times the body's mass, this is how hard it pushes on what blocks it."""
    catch_up_angular_speed: float = 15.0
    """rad/s"""
    catch_up_angular_acceleration: float = 300.0
    """rad/s^2"""

    feed_forward: float = 1.0
    """Share of the target's velocity that is matched at once. At 0 the body trails behind."""
    gravity_compensation: float = 1.0
    """Share of the body's own weight that is cancelled."""
    load_compensation: float = 1.0
    """Share of steady outside load, such as a rider, that is cancelled."""

    position_weights: tuple[float, float, float] = (1.0, 1.0, 1.0)
    """Strength along the world's X, Y and Z. At 0 the body is free along that axis."""
    rotation_weights: tuple[float, float, float] = (1.0, 1.0, 1.0)
    """Strength about the world's X, Y and Z."""
    dead_zone: float = 0.0
    """Metres. The body stays put while the target is this near, as if on a leash."""

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """The drive named "rigid", "soft" or "floating", with any settings changed."""
        return cls(**PRESETS[choice("a preset", name, PRESETS)]).replace(**changes)


@dataclass(frozen=True, kw_only=True)
class ClassicDrive(_Settings):
    """The original loose, floating law. It moves the body, but neither turns nor carries it.

    It works per step, not per second, so its feel depends on the world's rate.
    """

    max_velocity: float = 1.0
    """m/s. The most that one step adds toward the target, and the most that it cancels."""
    dead_zone: float = 0.1
    """Metres. Nearer than this, nothing is applied."""
