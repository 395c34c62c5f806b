"""Reads what the drive law must know of a body, and notices when the user changes it."""

from dataclasses import dataclass

from followrig.bullet.bodies import Body
from followrig.bullet.reading import settings_of
from followrig.collision.outline import SAFE_SHARE, Outline, measure_outline


@dataclass(frozen=True, slots=True)
class BodyTraits:
    """What the drive law must know of a body."""

    mass: float
    inertia: tuple[float, ...]
    gravity: tuple[float, ...]
    damping: tuple[float, ...]
    """The shares of linear and of angular velocity that are lost in a second."""
    factors: tuple[float, ...]
    """Bullet's three linear and three angular factors. A factor of 0 locks its axis."""
    safe_travel: float
    """Metres that it can move in a step with no risk of passing through anything."""
    radius: float
    """Metres from the centre of mass to the farthest point that turning moves."""


class Traits:
    """Watches one body's settings, and measures its shapes again only when those change."""

    __slots__ = ("_body", "_digest", "_outline", "_radius", "_thickness", "dynamic")

    dynamic: bool

    def __init__(self, body: Body) -> None:
        self._body = body
        self._digest: int | None = None
        self.refresh()

    def refresh(self) -> bool:
        """Look at the body again, and say whether anything has changed."""
        node = self._body.node
        digest = hash((settings_of(node), self._body.path.get_parent()))
        if digest == self._digest:
            return False
        self._digest, self.dynamic = digest, self._body.dynamic
        outline = measure_outline(node)
        # Most bodies are never swept, so the outline is kept only once it is asked for.
        self._outline: Outline | None = None
        self._thickness, self._radius = outline.thickness, outline.radius
        return True

    @property
    def outline(self) -> Outline:
        self._outline = self._outline or measure_outline(self._body.node)
        return self._outline

    @property
    def values(self) -> BodyTraits:
        node = self._body.node
        return BodyTraits(
            mass=node.get_mass(),
            inertia=tuple(node.get_inertia()),
            gravity=tuple(node.get_gravity()),
            damping=(node.get_linear_damping(), node.get_angular_damping()),
            factors=(*node.get_linear_factor(), *node.get_angular_factor()),
            safe_travel=SAFE_SHARE * self._thickness,
            radius=self._radius,
        )
