"""All that the next step of a stumble, a fall or a rise depends on."""

from dataclasses import dataclass, field

from followrig.base.saved import saved
from followrig.base.spatial import Array
from followrig.base.vectors import ZERO, Vector


@saved("ragdoll.foot")
@dataclass(slots=True)
class FootState:
    swing: float = -1.0
    """Seconds since it was lifted. Negative while it is planted."""
    start: Vector = ZERO
    goal: Vector = ZERO
    """Where the middle of its sole was lifted, and where it is to come down."""
    parts: list[int] = field(default_factory=list)
    points: list[Vector] = field(default_factory=list)
    """Where it touched the ground in the last step: on which parts, and where in their frames."""
    load: float = 0.0
    """The force with which it did."""
    normal: Vector = ZERO
    friction: float = 0.0
    """Of that ground, or of the ground at its goal."""


@saved("ragdoll.stumble")
@dataclass(slots=True)
class Stumble:
    """Lasts from a shove until the character has caught itself, or has fallen and relaxed."""

    feet: list[FootState]
    ground: Vector
    """The velocity of what it stands on."""
    surplus: Vector = ZERO
    """What is left of the velocity of a run that was too fast for its legs."""
    time: float = 0.0
    """Seconds since the last shove, or since it began to fall."""
    last_group: int = -1
    """The legs that stepped last."""
    planted: float = 0.0
    calm: float = 0.0
    """Seconds for which all feet have been down, and for which it has been steady."""
    bumped: bool = False
    """Whether it has only been walked into, which must not floor it."""
    push: Vector = ZERO
    """The velocity at which it gives way to someone who is still walking into it."""
    falling: bool = False
    landed: float = 0.0
    """Seconds since a fall brought more than its feet to the ground."""
    over: bool = False


@saved("ragdoll.rise")
@dataclass(slots=True)
class Rise:
    """Key poses that lead from where the body was to the driver's pose, which is the last."""

    poses: Array
    """(keys, 4, 3, parts) of the joints: the root part's in the world, the others' on their
    parents."""
    offsets: Array
    """(keys, 3) from the driver's centre of mass to the body's, along the ground, and from the
    driver's lowest point to the body's, along its normal."""
    durations: list[float]
    """Seconds from each key to the next."""
    normal: Vector
    """Of the ground."""
    time: float = 0.0
    clip: str | None = None
    """To play at the end. The driver waits at its first frame."""
