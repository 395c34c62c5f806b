"""A ragdoll's numbers. All ragdolls of a world share one set of arrays, solved in one pass."""

import math
from dataclasses import dataclass, field, fields

import numpy as np

from followrig.base.saved import saved
from followrig.base.spatial import IDENTITY, Array
from followrig.base.vectors import ZERO, Vector
from followrig.bullet.bodies import Body
from followrig.ragdoll.balance.state import Rise, Stumble

PIN, MUSCLE = 0, 1
WEAK = 0.5
"""The mean pin below which a body can be down, rather than merely held back."""


@dataclass(frozen=True, slots=True)
class PartSettings:
    """The last axis counts parts. Vectors are in the frame of the part's joint, unless said."""

    mass: Array
    size: Array
    """Of the whole rig, in metres."""
    centre: Array
    """Of mass: the origin of the body, which has the joint's axes."""
    torque: Array
    """The most that the muscle to the parent gives."""
    friction: Array
    """The torque with which that joint resists when limp."""
    parent_z: Array
    """The Z axis of the limits, in the parent's frame."""
    own_x: Array
    """The X axis of the limits."""


@saved("ragdoll.parts")
@dataclass(slots=True)
class PartState:
    """The last axis counts parts. What holds for a whole ragdoll is repeated for each."""

    pivot: Array
    """Where the joint is in the parent's frame. Clips can move it."""
    pivot_set: Array
    """The same, as Bullet last heard it."""
    strength: Array
    """(2, n) pin and muscle, as the user set them."""
    level: Array
    """The same, but rising no faster than is smooth."""
    weakness: Array
    """From hits. At 1 or more the part has no strength."""
    flinch: Array
    """From hits too, but deeper and brief: the share of its strength that a part cannot use yet."""
    healing: Array
    """Weakness lost in a second."""
    target: Array
    """(6, 3, n) the driver's joint at the end of the step, then its velocity."""
    before: Array
    """(4, 3, n) the body's pose before the last step."""
    depth: Array
    """In barriers, at the last step: above 0 if it touched one."""
    down: Array
    """1 while the ragdoll is knocked down."""
    grip: Array
    """The friction coefficient that the body was last given."""
    limp: Array
    """1 if the ragdoll had no strength at the last step."""
    drift: Array
    """The velocity that its centre of mass then had, in the world."""
    ground: Array
    """The velocity of what it stands or lies on, in the world."""
    lying: Array
    """Seconds that it has lain limp, with no new hit."""
    still: Array
    """Seconds that it has lain still."""
    standing: Array
    """Seconds that it has been tipped, standing limp on its feet."""
    haste: Array
    """Seconds left of hurrying after a driver that jumped."""
    blend: Array

    @classmethod
    def initial(cls, pivot: Array) -> "PartState":
        rows = {
            "strength": (2,),
            "level": (2,),
            "target": (6, 3),
            "before": (4, 3),
        }
        rows |= dict.fromkeys(("drift", "ground"), (3,))
        zeros = {f.name: np.zeros((*rows.get(f.name, ()), pivot.shape[-1])) for f in fields(cls)}
        state = cls(**zeros | {"pivot": pivot, "pivot_set": pivot.copy()})
        state.strength[:] = state.level[:] = state.blend[:] = 1
        return state

    @property
    def power(self) -> Array:
        """(2, n) pin and muscle as they act now."""
        return self.level * np.maximum(1 - self.weakness, 0)


@saved("ragdoll.joints")
@dataclass(slots=True)
class JointState:
    """(4, 3, n) poses of all joints of the skeleton, with a body or without."""

    held: Array
    """In the frame of the part that carries the joint."""


@saved("ragdoll.escape")
@dataclass(slots=True)
class Escape:
    """Lasts while some pinned part of a ragdoll is far from the driver's."""

    least_gap: float = math.inf
    waited: float = 0.0
    passing: list[Body] | None = None
    """The bodies that are being let through everything."""


@saved("ragdoll.carrier")
@dataclass(slots=True)
class CarrierState:
    """Of what the Actor hangs under, at the last step."""

    pose: Array = field(default_factory=IDENTITY.copy)
    velocity: Array = field(default_factory=lambda: np.zeros((2, 3, 1)))


@saved("ragdoll.state")
@dataclass(slots=True)
class RagdollState:
    parts: PartState
    joints: JointState
    carrier: CarrierState = field(default_factory=CarrierState)
    toughness: float = 0.5
    enabled: bool = True
    driven: bool = True
    fresh: bool = True
    """It has taken no step since it was placed."""
    may_sleep: bool = True
    escape: Escape | None = None
    clip: str | None = None
    """The get-up clip that is playing."""
    waiting_clips: tuple[str, ...] | None = None
    """Those to get up with, perhaps none, as soon as there is room."""
    get_up_clips: tuple[str, ...] = ()
    resume: str | None = None
    """The clip that was playing when it began to get up by itself."""
    assist: float = 0.15
    shove: Vector = ZERO
    """The change of the whole body's velocity by the hits since the last step."""
    bumped: bool = False
    """Whether all of those came from someone who walked into it."""
    stumble: Stumble | None = None
    resting: bool = False
    """It lies limp, whatever its strength, until it is ready to get up."""
    rise: Rise | None = None

    @property
    def stumbling(self) -> bool:
        return self.stumble is not None and not self.stumble.falling
