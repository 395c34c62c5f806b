"""The hook as a projectile: out, and back."""

from panda3d.core import LPoint3f, NodePath

from followrig.base.vectors import ZERO, Vector, as_vector, capped, dot, norm, unit
from followrig.bullet.queries import Hit
from followrig.character.grapple.aiming import Aim, Sight

HOMING = 0.9
"""The cosine of the sharpest turn that a hook makes in one step, after a moving mark."""


class Hook:
    def __init__(self, sight: Sight) -> None:
        self._sight = sight
        self.state = "ready"
        self.out = False
        """Whether the tip is away from the hand. After a release it is, though ready to fire."""
        self.tip = self.last_tip = self.way = ZERO
        self._flown = 0.0
        self._mark: tuple[NodePath, LPoint3f] | None = None

    def fire(self, start: Vector, way: Vector, aim: Aim) -> None:
        self.state, self.out, self._flown = "flying", True, 0.0
        self.tip = self.last_tip = start
        self.way, self._mark = way, None
        if aim.holds and aim.body is not None:
            # It follows the spot that was aimed at, so the marker's promise holds on what moves.
            self._mark = aim.body, aim.body.get_relative_point(NodePath(), aim.point)

    def fly(self, distance: float, reach: float, plane: Vector) -> Hit | None:
        """Go on by up to `distance`, and say what was hit. At `reach`, turn back."""
        if self._mark is not None:
            mark = as_vector(NodePath().get_relative_point(*self._mark)) - self.tip
            way = unit(mark - plane * dot(mark, plane), 0.05)
            self.way = way if dot(way, self.way) > HOMING else self.way
        distance = max(min(distance, reach - self._flown), 0.0)
        # The last stretch is swept again, since a thin wall may have moved past the tip.
        start, end = (
            self.tip - self.way * norm(self.tip - self.last_tip),
            self.tip + self.way * distance,
        )
        hit = self._sight.cast(start, end)
        self.last_tip, self.tip = self.tip, end if hit is None else as_vector(hit.point)
        self._flown += distance
        if hit is not None and self._sight.grips(hit):
            self.state = "attached"
        elif hit is not None or self._flown >= reach - 1e-9:
            self.state = "retracting"
        if self.state != "flying":
            self._mark = None
        return hit

    def let_go(self, tip: Vector) -> None:
        self.state, self.tip, self.last_tip = "ready", tip, tip

    def recall(self) -> None:
        self.state, self._mark = "retracting", None

    def retract(self, home: Vector, distance: float) -> None:
        self.last_tip, self.tip = self.tip, self.tip + capped(home - self.tip, distance)
        if norm(home - self.tip) < 1e-6:
            self.stow()

    def stow(self) -> None:
        self.state, self.out, self._mark = "ready", False, None
