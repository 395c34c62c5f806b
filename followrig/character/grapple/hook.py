"""The hook as a projectile: out, and back."""

from dataclasses import dataclass

from followrig.base.saved import saved
from followrig.base.vectors import Vector, across, as_vector, capped, dot, norm, unit
from followrig.bullet.queries import Hit
from followrig.character.grapple.aiming import Aimer
from followrig.character.ground import Spot

HOMING = 0.9
"""The cosine of the sharpest turn that a hook makes in one step, after a moving mark."""


@saved("grapple.hook", way="direction")
@dataclass(slots=True)
class Hook:
    """One that is away from the hand. After a release it still is, though ready to fire."""

    tip: Vector
    last_tip: Vector
    direction: Vector
    mark: Spot | None
    """It follows the spot that was aimed at, so the marker's promise holds on what moves."""
    stage: str = "flying"
    flown: float = 0.0

    def fly(self, aimer: Aimer, distance: float, reach: float, plane: Vector) -> Hit | None:
        """Go on by up to `distance`, and say what was hit. At `reach`, turn back."""
        if self.mark is not None:
            direction = unit(across(self.mark.position - self.tip, plane), 0.05)
            self.direction = (
                direction if dot(direction, self.direction) > HOMING else self.direction
            )
        distance = max(min(distance, reach - self.flown), 0.0)
        # The last stretch is swept again, since a thin wall may have moved past the tip.
        start = self.tip - self.direction * norm(self.tip - self.last_tip)
        hit = aimer.cast(start, end := self.tip + self.direction * distance)
        self.last_tip, self.tip = self.tip, end if hit is None else as_vector(hit.point)
        self.flown += distance
        if hit is not None and aimer.grips(hit):
            self.stage = "attached"
        elif hit is not None or self.flown >= reach - 1e-9:
            self.stage = "retracting"
        return hit

    def retract(self, home: Vector, distance: float) -> bool:
        """Come back by up to `distance`, and say whether it is home."""
        self.last_tip, self.tip = self.tip, self.tip + capped(home - self.tip, distance)
        return norm(home - self.tip) < 1e-6
