"""DrawnRope: the picture of a rope. It carries no load."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from panda3d.core import NodePath, PandaNode, TransformState

from followrig.base.checks import number, vector
from followrig.base.errors import FollowRigError
from followrig.base.saved import saved
from followrig.base.spatial import Array
from followrig.base.vectors import (
    Vector,
    across,
    as_vector,
    first_direction,
    perpendicular,
    unit,
)
from followrig.bullet.bodies import Body
from followrig.rope import sag
from followrig.rope.attachments import Point
from followrig.rope.tether import Tether
from followrig.rope.tether_system import TetherSystem
from followrig.rope.tube import Tube
from followrig.world.saved import remakes
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System
from followrig.world.world import World, simulation_of

Triple = tuple[float, float, float]

HEMP = (0.80, 0.62, 0.36)
CURVE_POINTS = 33
WHIP_DECAY = {False: 1.5, True: 16.0}
"""1/s, while the rope is loose and once it is taut."""
WHIP_SHARE = 0.12
"""Of the rope's length, the highest that a wave can be."""
FLAT = 0.001
"""Metres. A lower wave is over."""
CORNER = 0.04
"""Metres. Extra rings this near to a bend keep the tube round on both sides of it."""
TAIL_JUMP = 3.0
"""Metres. If its top moves farther in one frame, a tail starts afresh."""


class DrawnRope:
    """A lit tube that sags when slack. It shows a `Tether`, or whatever `draw` is given.

    rope = DrawnRope(world, radius=0.02)
    rope.draw([(0, 0, 5), (4, 0, 5)], slack=0.5)
    rope.whip()
    """

    def __init__(
        self,
        world: World,
        tether: Tether | None = None,
        *,
        radius: float = 0.03,
        color: Sequence[float] = HEMP,
        tail: float = 0.0,
    ) -> None:
        sim, radius = simulation_of(world), number("radius", radius, positive=True)
        self._impl = RopePicture(sim, radius, vector("color", color))
        self.tail, tether, self._impl.handle = tail, _checked(tether), self
        sim.saved.add(self._impl)
        self._impl.start()
        self.tether = tether

    @property
    def path(self) -> NodePath:
        """The tube, to colour, texture or hide."""
        return self._impl.path

    @property
    def tether(self) -> Tether | None:
        """What it shows on every frame. It hides once that lets go, and goes with its body."""
        return self._impl.tether

    @tether.setter
    def tether(self, tether: Tether | None) -> None:
        if self._impl.removed and _checked(tether):
            raise FollowRigError("this DrawnRope has been removed")
        self._impl.show_tether(_checked(tether))
        self._impl.draw()

    @property
    def tail(self) -> float:
        """Metres of loose rope beyond the last point."""
        return self._impl.state.tail_length

    @tail.setter
    def tail(self, length: float) -> None:
        self._impl.state.tail_length = number("tail", length, 0)

    def draw(self, points: Sequence[Point], slack: float = 0.0, *, taut: bool = True) -> None:
        """Show it through world points. The last stretch takes up `slack` metres, and any wave."""
        if self._impl.removed:
            raise FollowRigError("this DrawnRope has been removed")
        if not isinstance(points, Sequence | np.ndarray) or len(points) < 2:
            raise FollowRigError(f"points must be two or more points, not {points!r}")
        self._impl.show([vector("a point", p) for p in points], number("slack", slack), bool(taut))

    def whip(self, height: float = 0.4) -> None:
        """Start a wave of some metres. It dies out quickly once the rope is drawn taut."""
        self._impl.whip(number("height", height, 0))

    def hide(self) -> None:
        """Show nothing until the next `draw`."""
        self._impl.hide()

    def remove(self) -> None:
        self._impl.remove()


def _checked(tether: object) -> Tether | None:
    if not isinstance(tether, Tether | None):
        raise FollowRigError(f"tether must be a Tether or None, not {tether!r}")
    return tether


@saved("drawn_rope.look")
@dataclass(slots=True)
class RopeLook:
    time: float
    """When it was last drawn."""
    line: tuple[list[Triple], float] | None = None
    """Its corners and its slack, unless it is hidden."""
    wave: float = 0.0
    tail_length: float = 0.0
    """Metres."""
    tail: sag.Tail | None = None


@saved("drawn_rope")
class SavedRope(NamedTuple):
    look: RopeLook
    radius: float | None = None
    """None if only the look is known."""
    color: Sequence[float] = HEMP
    tether: TetherSystem | None = None
    bodies: tuple[Body | None, ...] = ()
    """The one that it goes with, if any. It is None if that has gone."""

    def can_be_remade(self, sim: Simulation) -> bool:
        return self.radius is not None and None not in self.bodies


@remakes("drawn_rope")
def _remake(sim: Simulation, record: SavedRope, handle: DrawnRope | None) -> "RopePicture":
    handle = handle or DrawnRope.__new__(DrawnRope)
    DrawnRope.__init__(handle, sim.world, radius=record.radius or 0.0, color=record.color)
    return handle._impl


class RopePicture(System):
    feature = Feature.DRAWING
    kind = "drawn_rope"
    label = "a drawn rope"

    def __init__(self, sim: Simulation, radius: float, color: Sequence[float]) -> None:
        self._sim, self.radius, self._tube = sim, radius, Tube("rope")
        self.path = NodePath(self._tube.node)
        self.path.set_color(color[0], color[1], color[2])
        self.handle: DrawnRope | None = None
        self.tether: Tether | None = None
        self._body: Body | None = None
        self.state = RopeLook(sim.display_time)
        self._still = False
        """Whether the tube shows `state.line`, and would not change with time."""
        self._placed: object = None
        """The first corner, and the net transform that put the tube there."""
        self.removed = False

    @property
    def nodes(self) -> list[PandaNode]:
        tether = self._listed_tether()
        return tether.nodes if tether else [self._body.node] if self._body else []

    def show_tether(self, tether: Tether | None) -> None:
        self.tether = tether
        self._go_with(tether._impl.body.body if tether else None)

    def start(self) -> None:
        self.path.reparent_to(self._sim.root)
        self._sim.add(self)
        self.draw()

    def draw(self) -> None:
        if self.tether and self.tether.attached and not self.removed:
            self.show(self.tether.points, self.tether._impl.slack())
        elif self.tether:
            self.hide()

    def show(self, points: Sequence[Point], slack: float, taut: bool = True) -> None:
        line, now = (
            ([(point[0], point[1], point[2]) for point in points], max(slack, 0.0)),
            self._sim.display_time,
        )
        if not math.isfinite(sum(map(sum, line[0])) + slack):
            return self.hide()
        state = self.state
        dt, state.time = max(now - state.time, 0.0), now
        state.wave *= math.exp(-WHIP_DECAY[taut] * dt)
        self._still &= line == state.line and state.tail_length <= CORNER
        state.line = line
        self._update(dt)

    def whip(self, height: float) -> None:
        self.state.wave, self.state.time, self._still = height, self._sim.display_time, False

    def hide(self) -> None:
        self._tube.clear()
        self.state.line, self.state.tail, self._still = None, None, False

    def audit(self) -> None:
        if self.handle and self.path.is_empty():
            self.remove()

    def save(self) -> SavedRope:
        color = tuple(self.path.get_color())[:3] if self.path.has_color() else HEMP
        bodies = (self._body,) if self._body else ()
        return SavedRope(self.state, self.radius, color, self._listed_tether(), bodies)

    def fits(self, record: SavedRope) -> bool:
        return record.radius in (None, self.radius)

    def load(self, record: SavedRope) -> None:
        if record.radius is not None:
            if record.tether or self._listed_tether() or not record.bodies:
                self.tether = record.tether.handle if record.tether else None
            self._go_with(record.bodies[0] if record.bodies else None)
        self.load_look(record.look)

    def load_look(self, look: RopeLook) -> None:
        self.state, self._still = look, False
        self._update(0.0)

    def drop_caches(self) -> None:
        self._still, self._placed = False, None

    def remove(self) -> None:
        self.removed = True
        self._sim.discard(self)
        self._sim.saved.discard(self)
        self.path.remove_node()
        self._go_with(None)
        self.handle = None

    def _go_with(self, body: Body | None) -> None:
        if self._body:
            self._body.undepend(self.remove)
        self._body = body
        if body and body.alive:
            body.depend(self.remove)
        elif body:
            self.remove()

    def _listed_tether(self) -> TetherSystem | None:
        """Its tether, unless that has been removed or belongs to another feature."""
        own = self.tether._impl if self.tether else None
        return own if own is not None and own in self._sim.saved.things else None

    def _update(self, dt: float) -> None:
        if self.state.line is None or self.path.is_empty():
            return self.hide()
        corners, slack = self.state.line
        if not self._still:
            self._shape(corners, slack, dt)
            self._still = self.state.wave < FLAT and self.state.tail is None
        if (corners[0], self.path.get_net_transform()) != self._placed:
            self.path.set_transform(NodePath(), TransformState.make_pos(corners[0]))
            self._placed = corners[0], self.path.get_net_transform()

    def _shape(self, corners: list[Triple], slack: float, dt: float) -> None:
        """The tube's vertices are kept relative to the first corner, for precision."""
        origin = a, b, c = corners[0]
        corners = [(x - a, y - b, z - c) for x, y, z in corners]
        span = math.dist(corners[-2], corners[-1])
        height = min(self.state.wave, WHIP_SHARE * span)
        if slack <= 1e-4 * span and height < FLAT:
            points = _straight(corners)
        else:
            curve = self._curve(Vector(*corners[-2]), Vector(*corners[-1]), slack, height)
            points = _straight(corners[:-1])[:-1] + curve.tolist()
        if self.state.tail_length > CORNER:
            above, top = np.add(points[-2:], origin)
            points += (self._hang(top, above, dt) - origin).tolist()
        else:
            self.state.tail = None
        self._tube.shape(points, self.radius)

    def _curve(self, start: Vector, end: Vector, slack: float, height: float) -> Array:
        down = -as_vector(self._sim.up)
        points = sag.sag(start, end, slack, down, CURVE_POINTS)
        if height >= FLAT:
            direction = unit(end - start, 0.0)
            side = first_direction(unit(across(down, direction), 0.05), perpendicular(direction))
            points += sag.wave(CURVE_POINTS, self.state.time) * tuple(side * height)
        return points

    def _hang(self, top: Array, above: Array, dt: float) -> Array:
        if self.state.tail is None or math.dist(top, self.state.tail.points[0]) > TAIL_JUMP:
            direction = np.array(unit(as_vector(top - above)))
            self.state.tail = sag.Tail.straight(top, direction, self.state.tail_length)
        self.state.tail.advance(top, self.state.tail_length, np.array(tuple(self._sim.gravity)), dt)
        return self.state.tail.points[1:]


def _straight(corners: list[Triple]) -> list[Triple]:
    """The points of straight stretches between some corners."""
    points = corners[:1]
    for start, end in pairwise(corners):
        (x, y, z), (a, b, c) = start, end
        inset = min(CORNER / (math.dist(start, end) or 1.0), 1 / 3)
        i, j, k = (a - x) * inset, (b - y) * inset, (c - z) * inset
        points += (x + i, y + j, z + k), (a - i, b - j, c - k), end
    return points
