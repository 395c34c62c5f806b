"""Tether: a rope that only pulls."""

import math
from typing import Any

from panda3d.core import LPoint3f, LVector3f, NodePath

from followrig.base.checks import number, vector
from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.rope.attachments import Point
from followrig.rope.hoist import TetherSettings
from followrig.rope.tether_system import SavedTether, TetherSystem
from followrig.targets.target import Target
from followrig.world.saved import remakes
from followrig.world.simulation import Simulation
from followrig.world.world import World, simulation_of

LONGEST = 1e6
"""Metres."""


def _setting(name: str, doc: str) -> Any:
    """An attribute that reads and replaces one of the frozen settings."""

    def change(tether: "Tether", value: object) -> None:
        old = getattr(tether, name)
        if type(value) is not type(old) or value != old:
            tether._impl.settings = tether._impl.settings.replace(**{name: value})

    return property(lambda tether: getattr(tether._impl.settings, name), change, doc=doc)


class Tether:
    """Keeps a point of a dynamic body within a length of an anchor, and keeps a swing's energy.

    tether = Tether(world, crate, (0, 0, 10), length=5)
    tether.length = 3  # the winch heads there
    DrawnRope(world, tether)
    """

    on_broken = event()
    """The tension reached `break_tension`."""
    on_released = event()
    """It let go by itself. Callbacks also get why: "anchor gone", "body gone", "broken" or
    "teleported"."""

    winch_speed: float = _setting("winch_speed", "m/s, in or out.")
    winch_force: float | None = _setting("winch_force", "N. None reels a free body in briskly.")
    frequency: float | None = _setting("frequency", "Hz of its bounce. None is rigid, 0 is limp.")
    damping_ratio: float = _setting("damping_ratio", "0 bounces for ever, and 1 not at all.")
    break_tension: float = _setting("break_tension", "Newtons.")
    wrap: bool = _setting("wrap", "Whether the rope goes round edges, or through them.")

    def __init__(
        self,
        world: World,
        body: NodePath,
        anchor: Point | NodePath | Target,
        length: float | None = None,
        *,
        point: Point = (0, 0, 0),
        anchor_point: Point = (0, 0, 0),
        winch_speed: float = 5.0,
        winch_force: float | None = None,
        frequency: float | None = None,
        damping_ratio: float = 0.3,
        break_tension: float = math.inf,
        wrap: bool = False,
    ) -> None:
        sim = simulation_of(world)
        settings = TetherSettings(
            winch_speed=winch_speed,
            winch_force=winch_force,
            frequency=frequency,
            damping_ratio=damping_ratio,
            break_tension=break_tension,
            wrap=wrap,
        )
        length = None if length is None else number("length", length, 0, LONGEST)
        near, far = LPoint3f(*vector("point", point)), vector("anchor_point", anchor_point)
        held = sim.bodies.track("body", body, dynamic=True)
        if isinstance(anchor, NodePath) and not anchor.is_empty() and body.is_ancestor_of(anchor):
            raise FollowRigError(f"the anchor {anchor} moves with the body that is tied to it")
        self._impl = TetherSystem(sim, self, settings, (held, near), (anchor, LPoint3f(*far)))
        self.reset_length(min(self.span, LONGEST) if length is None else length)

    def __repr__(self) -> str:
        return f"<Tether of {self._impl.body.node.get_name()!r}>"

    @property
    def body(self) -> NodePath:
        return self._impl.body.body.given

    @property
    def attached(self) -> bool:
        """False once it has been removed, has broken, or has lost an end."""
        return self._impl.attached

    @property
    def length(self) -> float:
        """Metres. Set it, and the winch heads there."""
        return self._impl.state.length

    @length.setter
    def length(self, value: float) -> None:
        self._impl.state.length = number("length", value, 0, LONGEST)

    @property
    def paid_out(self) -> float:
        """Metres of rope that are off the winch at present."""
        return self._impl.state.paid_out

    @property
    def span(self) -> float:
        """Metres from the anchor to the body, round any edges."""
        return self._impl.span()

    @property
    def tension(self) -> float:
        """Newtons, during the last step."""
        return self._impl.state.tension

    @property
    def taut(self) -> bool:
        return self._impl.state.tension > 0

    @property
    def pivot(self) -> LPoint3f:
        """What the body swings about: the nearest edge that the rope wraps, or the anchor."""
        return LPoint3f(*self._impl.pivot())

    @property
    def pivot_velocity(self) -> LVector3f:
        return LVector3f(*self._impl.pivot_velocity())

    @property
    def points(self) -> list[LPoint3f]:
        """The rope's way from anchor to body, with both ends where they are drawn."""
        return [*self._impl.shown_way(), self._impl.body.shown()]

    def reset_length(self, length: float | None = None) -> None:
        """Change the length at once, without the winch. None takes the present span."""
        self.length = self.span if length is None else length
        self._impl.state.paid_out, self._impl.state.travel = self.length, 0.0

    def remove(self) -> None:
        """Let go for good. The body keeps its velocity."""
        self._impl.remove()


@remakes("tether")
def _remake(sim: Simulation, record: SavedTether, handle: Tether | None) -> TetherSystem:
    """Where its ends are tied, and its length, are loaded next."""
    assert record.ends is not None
    (body, point, address), handle = record.ends, handle or Tether.__new__(Tether)
    anchor = address.find(sim) if address else record.anchor.sample.position
    assert body is not None
    handle._impl = TetherSystem(sim, handle, record.settings, (body, point), (anchor, LPoint3f()))
    return handle._impl
