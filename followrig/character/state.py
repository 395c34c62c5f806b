"""All that a walker's next step depends on, besides its capsule and its settings."""

from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from panda3d.core import LPoint3f, LVector3f

from followrig.base.saved import saved
from followrig.base.vectors import ZERO, Vector
from followrig.bullet.bodies import Body
from followrig.character.action import Action
from followrig.character.facing import Facing
from followrig.character.ground import Support
from followrig.character.ledge import LedgeClimb
from followrig.character.locomotion import Locomotion


@runtime_checkable
class Ride(Protocol):
    """What a walker hangs on, and passes its intents to."""

    @property
    def pivot(self) -> LPoint3f: ...
    def pump(self, direction: LVector3f, /) -> None: ...
    def climb(self, rate: float, /) -> None: ...
    def jump(self) -> None: ...
    def release(self) -> None: ...


@saved("walker.state")
@dataclass(slots=True)
class CharacterState:
    facing: Facing
    support: Support = field(default_factory=Support)
    locomotion: Locomotion = field(default_factory=Locomotion)
    action: Action = field(default_factory=Action)
    wish: Vector = ZERO
    climb: float = 0.0
    ledge: LedgeClimb | None = None
    impact: float = 0.0
    """m/s at which it hit something in the last step."""
    down: bool = False
    """Whether a ragdoll has taken over, and the capsule only goes with it."""
    rising: bool = False
    """Whether that is getting up: the capsule is solid again, but takes no intents."""
    aim: Vector = ZERO
    """The level unit vector that it is to face along. With zero, it faces its travel."""
    ducks: bool = False
    crouching: bool = False
    """Whether it is asked to crouch, and whether it does."""
    stumbling: bool = False
    """Whether the ragdoll that has taken over is still on its feet."""

    @property
    def ground(self) -> Body | None:
        return self.support.ground
