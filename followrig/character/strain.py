"""How hard a walker's feet push against a load: a crate, a rope, a wind.

A runner speeds up far harder than it could push anything else, so its acceleration is not limited.
What is limited is the force that the load takes, which each step measures for the next.
"""

from __future__ import annotations

from dataclasses import dataclass

from followrig.base.saved import saved
from followrig.base.vectors import ZERO, Vector, along, capped, dot, norm, scaled

HEAVY = 0.5
"""Of its strength. A lighter load, such as a sword in its hand, leaves its running as it is."""

FIRMNESS = 2.0
"""Times its strength, with which it resists being dragged. Digging in is easier than hauling."""

MEMORY = 0.25
"""Seconds for which a heavy load is allowed for, so that tapping a key is no way to push harder."""


@saved("walker.strain")
@dataclass(slots=True)
class Strain:
    """Each vector is level. Each change, and `strength`, is in m/s for one step."""

    load: Vector = ZERO
    """The change that other things made to its velocity in the last step."""
    effort: Vector = ZERO
    """The change that it made itself."""
    against: Vector = ZERO
    """The unit vector along which it pushes against a heavy load."""
    time_left: float = 0.0

    def feel(self, load: Vector, strength: float, h: float) -> None:
        """After a step."""
        self.load, size = load, norm(load)
        if size > HEAVY * strength:
            self.against, self.time_left = scaled(load, -1 / size), MEMORY
        elif self.time_left:
            self.time_left = max(self.time_left - h, 0.0)

    def braced(self, change: Vector, strength: float) -> Vector:
        """`change`, and what cancels the load if that goes on. Without it the feet would creep."""
        return change if self.load is ZERO else change - capped(self.load, FIRMNESS * strength)

    def limited(self, change: Vector, strength: float, own: Vector, wish: Vector) -> Vector:
        """As much of `change` as the feet may make, at the velocity `own` over the ground.

        Along a load, that is their strength plus what went into its own speed in the last step.
        """
        if self.time_left:
            if dot(wish, self.against) <= 0 or dot(own, self.against) < -strength:
                strength *= FIRMNESS
            gained = max(dot(self.effort + self.load, self.against), 0.0)
            excess = dot(change, self.against) - strength - gained
            if excess > 0:
                change = along(change, self.against, -excess)
        self.effort = change
        return change
