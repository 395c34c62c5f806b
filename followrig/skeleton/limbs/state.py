"""All that the next update of a character's limbs depends on. Vectors are in world space."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from panda3d.core import LMatrix4f, TransformState

from followrig.base.saved import saved
from followrig.base.vectors import ZERO, Vector
from followrig.bullet.bodies import Body


@saved("limbs.foothold")
@dataclass(slots=True)
class FootPlan:
    """Where a swinging foot is to come down."""

    point: Vector
    """On the ground, under the ankle."""
    normal: Vector
    expected: Vector
    """Where the clip was to put it, when this was chosen."""
    overhang: float = 0.0
    tiptoe: float = 0.0
    ball: Vector = ZERO
    """These three are as in a `GroundPatch`."""
    raised: float = 0.0
    """Metres by which the ankle is higher on tiptoe."""


@saved("limbs.foot")
@dataclass(slots=True)
class PlantingState:
    planted: bool = False
    shift: Vector = ZERO
    """From the clip's ankle to ours."""
    rate: Vector = ZERO
    """Of `shift`, for frames that fall between updates."""
    level: float = 0.0
    """How far above the clip's floor is the ground that the foot keeps its height over."""
    normal: Vector = ZERO
    """Of that ground."""
    twist: float = 0.0
    """Radians about up, from the clip's foot to ours."""
    pitch: float = 0.0
    """Radians by which its toe is raised, to fit a stair."""
    toe: float = 0.0
    """The pitch that it needs, to pass over one."""
    contact: int = 0
    """Which of the sole's points is lowest. The next three are of that point."""
    keyed: Vector = ZERO
    local: Vector = ZERO
    """The same, in the Actor's frame."""
    held: Vector = ZERO
    """Where it is shown."""
    carried: Vector = ZERO
    """The ground's velocity."""
    foothold: FootPlan | None = None
    trail: list[Vector] = field(default_factory=list)
    """The points of the ground's profile, along its swing."""
    knee: Vector = ZERO
    toes: Vector = ZERO
    """From the clip's joints to ours."""
    shuffle: float = 0.0
    """Seconds left of a step that the clip does not have."""
    platform: Body | None = None
    platform_pose: LMatrix4f | None = None
    """The ground under it, if that is static, and where that was."""


@saved("limbs.stance")
@dataclass(slots=True)
class StanceState:
    feet: list[PlantingState]
    fresh: bool = True
    """Whether there is no last update to go on from."""
    weight: float = 0.0
    """How much of the planting shows."""
    uneven: float = 0.0
    """From 0 on the clip's own floor, to 1."""
    lift: float = 0.0
    """Of the pelvis, along up."""
    lift_rate: float = 0.0
    pitch: float = 0.0
    """Radians by which an animal's body is nose up."""
    rearing: float = 0.0
    """How much of that is to share the reach between fore and hind legs."""
    origin: Vector = ZERO
    """Of the clip's floor."""
    forward: Vector = ZERO
    hips: Vector = ZERO
    """In the Actor's frame."""
    speed: float = 0.0
    travel: Vector = ZERO
    """The origin's velocity over the ground, smoothed."""
    ascent: float = 0.0
    """The upward part of that, with the jolts of stairs evened out."""
    clip: str = ""
    frame: float = 0.0
    """Of the clip that weighs most."""

    def copy(self) -> "StanceState":
        """One that can be updated without touching this."""
        stance = replace(self, feet=list(map(replace, self.feet)))
        for foot in stance.feet:
            foot.foothold, foot.trail = foot.foothold and replace(foot.foothold), foot.trail.copy()
        return stance


@saved("limbs.goal")
@dataclass(slots=True)
class Goal:
    """Something that a limb reaches for, or that the head looks at."""

    joint: int
    target: Any
    """A point, a NodePath or a `Target`. In a snapshot, the last two are addresses."""
    rotation: bool = False
    wanted: bool = True
    progress: float = 0.0
    """Of its easing in, from 0 to 1."""
    strength: float = 1.0
    pose: tuple[Vector, Vector, Vector] = (ZERO, ZERO, ZERO)
    """The target's place, Y axis and Z axis, as last seen."""


@saved("limbs.hold")
@dataclass(slots=True)
class HoldState:
    """What a player's hands are on."""

    hanging: float = 0.0
    climbing: float = 0.0
    """The progress of easing into each."""
    pivot: Vector = ZERO
    """Of the rope."""
    edge: Vector = ZERO
    inward: Vector = ZERO
    """Of the ledge."""


@saved("limbs.state")
@dataclass(slots=True)
class LimbsState:
    stance: StanceState
    time: float
    """Of the last update."""
    interval: float = 0.0
    """Seconds between that and the one before."""
    by_frame: bool = False
    """Whether the game has moved or posed the Actor for this frame, so steps show nothing new."""
    strength: float = 1.0
    plant_feet: bool = True
    reaches: list[Goal] = field(default_factory=list)
    """Each is laid over those before it."""
    look: Goal | None = None
    gaze: tuple[float, float] = (0.0, 0.0)
    """Radians to the left and upward, from the way that the trunk faces."""
    hold: HoldState = field(default_factory=HoldState)


@saved("limbs")
class SavedLimbs(NamedTuple):
    state: LimbsState
    place: TransformState | None
    """Of the Actor's node. None if the Actor had gone."""
