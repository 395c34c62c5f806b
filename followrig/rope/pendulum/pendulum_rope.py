"""`PendulumRope`: a rope that hangs from a pivot, for characters to swing on."""

import math
from collections.abc import Sequence
from typing import Any

from panda3d.core import LPoint3f, LVector3f, NodePath

from followrig.base.checks import number, vector
from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.base.vectors import ZERO, across, as_vector, capped, dot, norm, unit
from followrig.bullet.scene_graph import checked_path
from followrig.rope.attachments import Point
from followrig.rope.drawn_rope import HEMP, RopePicture
from followrig.rope.pendulum.rider import is_character
from followrig.rope.pendulum.settings import RopeSettings
from followrig.rope.pendulum.system import PendulumSystem
from followrig.targets.target import Target
from followrig.world.world import World, simulation_of


class PendulumRope:
    """A rider that touches it takes hold, and swings until it jumps.

    rope = PendulumRope(world, (4, 0, 8), 7, mode="physical")
    rope.add_rider(player)
    rope.on_grabbed.connect(print)
    """

    on_grabbed = event()
    """Callbacks also get the rider."""
    on_released = event()
    """Callbacks also get the rider."""

    def __init__(
        self,
        world: World,
        pivot: Point | NodePath | Target,
        length: float,
        settings: RopeSettings | None = None,
        *,
        direction: Point | None = None,
        radius: float = 0.04,
        color: Sequence[float] = HEMP,
        **changes: Any,
    ) -> None:
        """Any setting can also be given as a keyword, as in `mode="physical"`."""
        sim = self._sim = simulation_of(world)
        length, radius = (
            number("length", length, 0.01, 1e4),
            number("radius", radius, positive=True),
        )
        settings, level = _checked(settings).replace(**changes), ZERO
        if direction is not None:
            level = unit(across(as_vector(vector("direction", direction)), as_vector(sim.up)))
            if not level.any():
                raise FollowRigError(f"direction must have a level part, not be {direction!r}")
        picture = RopePicture(sim, radius, vector("color", color))
        self._impl = PendulumSystem(sim, self, pivot, length, picture)
        self._impl.settings, self._impl.direction = settings, level

    def __repr__(self) -> str:
        return f"<PendulumRope, {self.settings.mode}, {self.length:g} m>"

    @property
    def settings(self) -> RopeSettings:
        """A new mode, amplitude or rate counts from the next grab."""
        return self._impl.settings

    @settings.setter
    def settings(self, settings: RopeSettings | None) -> None:
        self._impl.settings = _checked(settings)

    @property
    def length(self) -> float:
        return self._impl.length

    @property
    def path(self) -> NodePath:
        """The drawn rope."""
        return self._impl.picture.path

    @property
    def pivot(self) -> LPoint3f:
        return self._impl.pivot.now()

    @property
    def tip(self) -> LPoint3f:
        """Where the rope ends, if it is straight."""
        return self.pivot + LVector3f(*self._impl.state.loose.direction * self.length)

    @property
    def angle(self) -> float:
        """Degrees from straight down. In a scripted swing, negative behind the start."""
        up, direction = as_vector(self._sim.up), self._impl.state.loose.direction
        angle = math.degrees(math.atan2(norm(across(direction, up)), -dot(direction, up)))
        return -angle if self._impl.swing and dot(direction, self._impl.swing.along) < 0 else angle

    @property
    def rider(self) -> Any:
        """Who is on it, as given to `add_rider`, or None."""
        return self._impl.rider and self._impl.rider.given

    @property
    def distance(self) -> float | None:
        """Metres of rope between the pivot and the rider, or None."""
        return self._impl.swing.distance if self._impl.swing else None

    def add_rider(self, rider: Any, *, hand: NodePath | None = None) -> None:
        """Let a dynamic body or a `Walker` grab it. The rope is drawn through `hand`, if given."""
        rope = self._impl
        if rope.picture.removed:
            raise FollowRigError(f"{self!r} has been removed")
        hand = None if hand is None else checked_path("hand", hand)
        path = rider.body if is_character(rider) else rider
        body = self._sim.bodies.track("rider", path, dynamic=True)
        if isinstance(rope.anchor, NodePath) and rope.anchor and path.is_ancestor_of(rope.anchor):
            raise FollowRigError(f"the pivot {rope.anchor} moves with the rider {rider}")
        rope.admit(body, rider).hand = hand

    def remove_rider(self, rider: Any) -> None:
        """Stop a rider from grabbing it. One that is on it lets go."""
        for body, known in tuple(self._impl.riders.items()):
            if rider is known.given or rider == body.path:
                self._impl.forget(body)

    def pump(self, direction: Point) -> None:
        """Lean a physical swing toward a world vector, of length up to 1, until told otherwise."""
        self._impl.state.pump = capped(as_vector(vector("direction", direction)), 1.0)

    def climb(self, rate: float) -> None:
        """Go up (1) or down (-1) a physical rope, until told otherwise."""
        self._impl.state.climb = min(max(number("rate", rate), -1.0), 1.0)

    def jump(self) -> None:
        """Let go with the swing's velocity, plus `boost` and `lift`."""
        self._impl.let_go(self.settings.boost, self.settings.lift)

    def release(self) -> None:
        """Let go with the swing's velocity alone."""
        self._impl.let_go()

    def remove(self) -> None:
        """Take it away. A rider falls on with the swing's velocity."""
        self._impl.remove()


def _checked(settings: object) -> RopeSettings:
    if not isinstance(settings, RopeSettings | None):
        raise FollowRigError(f"settings must be RopeSettings, not {settings!r}")
    return settings or RopeSettings()
