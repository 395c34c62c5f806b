"""DrawnRope: the picture of a rope. It carries no load."""

import math
from collections.abc import Sequence

import numpy as np
from panda3d.core import LPoint3f, NodePath, TransformState

from followrig.base.checks import number, vector
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array
from followrig.draw.tube import Tube
from followrig.rope import sag
from followrig.rope.tether import Point, Tether
from followrig.world.world import Unported, World, checked_world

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
    """A lit tube that sags when slack. It shows a `Tether`, or whatever `draw` is given."""

    def __init__(
        self,
        world: World,
        tether: Tether | None = None,
        *,
        radius: float = 0.03,
        color: Sequence[float] = HEMP,
        tail: float = 0.0,
    ) -> None:
        self._world = checked_world(world)
        self._radius = number("radius", radius, positive=True)
        self.tail, self.tether = tail, tether
        red, green, blue = vector("color", color)
        self._tube = Tube("rope")
        self._path = world.root.attach_new_node(self._tube.node)
        self._path.set_color(red, green, blue)
        self._still: object = None
        """What the tube shows, if it would not change with time."""
        self._tail: sag.Tail | None = None
        self._height = 0.0
        self._time = world.display_time
        self._removed = False
        world.on_frame.connect(self._show_tether)
        world._impl.shared(Unported).parts[self.remove] = None
        self._show_tether(world)

    @property
    def path(self) -> NodePath:
        """The tube, to colour, texture or hide."""
        return self._path

    @property
    def tether(self) -> Tether | None:
        """What it shows on every frame. Nothing is drawn once that tether has let go."""
        return self._tether

    @tether.setter
    def tether(self, tether: Tether | None) -> None:
        if not isinstance(tether, Tether | None):
            raise FollowRigError(f"tether must be a Tether or None, not {tether!r}")
        self._tether = tether

    @property
    def tail(self) -> float:
        """Metres of loose rope beyond the last point."""
        return self._tail_length

    @tail.setter
    def tail(self, length: float) -> None:
        self._tail_length = number("tail", length, 0)

    def draw(self, points: Sequence[Point], slack: float = 0.0, *, taut: bool = True) -> None:
        """Show it through world points. The last stretch takes up `slack` metres, and any wave."""
        if self._removed:
            raise FollowRigError("this DrawnRope has been removed")
        if not isinstance(points, Sequence | np.ndarray) or len(points) < 2:
            raise FollowRigError(f"points must be two or more points, not {points!r}")
        given = [vector("a point", point) for point in points], max(number("slack", slack), 0.0)
        now = self._world.display_time
        dt, self._time = max(now - self._time, 0.0), now
        lively = self._height >= FLAT or self._tail_length > CORNER
        self._height *= math.exp(-WHIP_DECAY[bool(taut)] * dt)
        if lively or given != self._still:
            self._still = None if lively else given
            self._shape(np.array(given[0]), given[1], dt)
        if not self._path.is_empty():
            self._path.set_transform(NodePath(), TransformState.make_pos(LPoint3f(*given[0][0])))

    def whip(self, height: float = 0.4) -> None:
        """Start a wave of some metres. It dies out quickly once the rope is drawn taut."""
        self._height, self._time = number("height", height, 0), self._world.display_time

    def hide(self) -> None:
        """Show nothing until the next `draw`."""
        self._tube.clear()
        self._still = self._tail = None

    def remove(self) -> None:
        if not self._removed:
            self._removed = True
            self._world.on_frame.disconnect(self._show_tether)
            self._world._impl.shared(Unported).parts.pop(self.remove, None)
            self._path.remove_node()

    def _show_tether(self, world: World) -> None:
        tether = self._tether
        if tether is None:
            return
        if tether.attached and math.isfinite(span := tether.span):
            self.draw(tether.points, 0.0 if tether.taut else tether.paid_out - span)
        else:
            self.hide()

    def _shape(self, corners: Array, slack: float, dt: float) -> None:
        """The tube's vertices are kept relative to the first corner, for precision."""
        parts = list(map(_straight, corners[:-2], corners[1:-1]))
        parts.append(self._curve(corners[-2], corners[-1], slack))
        if self._tail_length > CORNER:
            parts.append(self._hang(corners[-1], parts[-1][-2], dt))
        else:
            self._tail = None
        self._tube.shape(np.concatenate(parts) - corners[0], self._radius)

    def _curve(self, start: Array, end: Array, slack: float) -> Array:
        span = math.dist(start, end)
        height = min(self._height, WHIP_SHARE * span)
        if slack <= 1e-4 * span and height < FLAT:
            return np.concatenate([_straight(start, end), end[None]])
        down = -np.array(self._world.up, float)
        points = sag.sag(start, end, slack, down, CURVE_POINTS)
        if height >= FLAT:
            way = (end - start) / span
            side = down - way * (down @ way)
            size = math.hypot(*side)
            side = side / size if size > 0.05 else sag.across(way)
            points += sag.wave(CURVE_POINTS, self._time) * (side * height)
        return points

    def _hang(self, top: Array, above: Array, dt: float) -> Array:
        if self._tail is None or math.dist(top, self._tail.points[0]) > TAIL_JUMP:
            way = (top - above) / (math.dist(top, above) or 1.0)
            self._tail = sag.Tail(top, way, self._tail_length)
        self._tail.advance(top, self._tail_length, np.array(self._world.gravity, float), dt)
        return self._tail.points[1:]


def _straight(start: Array, end: Array) -> Array:
    """A straight stretch, without its last point."""
    inset = min(CORNER / (math.dist(start, end) or 1.0), 1 / 3)
    result: Array = start + np.array([[0], [inset], [1 - inset]]) * (end - start)
    return result
