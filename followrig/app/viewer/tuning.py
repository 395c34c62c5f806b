"""The settings that have sliders, and the custom properties that they come to."""

import math
from dataclasses import dataclass

from followrig.follow.drive import Drive
from followrig.follow.floating_follow import FloatingFollow
from followrig.rig.plan.schema import drive_properties


@dataclass(frozen=True)
class Setting:
    """A slider's range: linear if it starts at 0, and otherwise logarithmic."""

    name: str
    unit: str
    low: float
    high: float
    unlimited: bool = False
    """Whether the far end stands for no limit."""

    def value(self, follower: FloatingFollow) -> float:
        return float(getattr(follower if self.name == "strength" else follower.drive, self.name))

    def share(self, follower: FloatingFollow) -> float:
        """How far along the slider the follower's value is, from 0 to 1."""
        value = min(max(self.value(follower), self.low), self.high)
        if self.low == 0:
            return value / self.high
        return math.log(value / self.low) / math.log(self.high / self.low)

    def text(self, follower: FloatingFollow) -> str:
        value = self.value(follower)
        return "no limit" if value == math.inf else f"{value:g} {self.unit}".strip()

    def set(self, follower: FloatingFollow, share: float) -> None:
        """Values are rounded to two digits, so that what is printed is what was tried."""
        if self.low == 0:
            value = round(share * self.high, 2)
        elif self.unlimited and share > 0.98:
            value = math.inf
        else:
            value = float(f"{self.low * (self.high / self.low) ** share:.2g}")
        if self.name == "strength":
            follower.strength = value
        else:
            follower.drive = follower.drive.replace(**{self.name: value})


SETTINGS = (
    Setting("strength", "", 0, 1),
    Setting("frequency", "Hz", 0.2, 20),
    Setting("damping_ratio", "", 0, 2),
    Setting("feed_forward", "", 0, 1),
    Setting("max_speed", "m/s", 0.1, 200, unlimited=True),
    Setting("max_acceleration", "m/s/s", 0.1, 1000, unlimited=True),
    Setting("max_force", "N", 0.1, 1e6, unlimited=True),
    Setting("max_angular_speed", "rad/s", 0.1, 200, unlimited=True),
    Setting("max_torque", "N m", 0.01, 1e6, unlimited=True),
    Setting("catch_up_acceleration", "m/s/s", 1, 1000, unlimited=True),
)


def properties_text(name: str, follower: FloatingFollow) -> str:
    """What to type into the node's custom properties to keep the follower as it now is."""
    assert isinstance(follower.drive, Drive)
    lines = []
    for key, value in drive_properties(follower.drive, follower.strength).items():
        numbers = value if isinstance(value, tuple) else (value,)
        text = value if isinstance(value, str) else " ".join(f"{x:.7g}" for x in numbers)
        lines.append(f"  {key} = {text}")
    heading = f"Custom properties for the drive of {name!r} (remove any others):"
    return "\n".join([heading, *(lines or ["  none: these are the defaults"])])
