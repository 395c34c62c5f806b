"""`PendulumRope`: a rope that hangs from a pivot, for characters to swing on."""

import math
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

from panda3d.core import LPoint3f, LVector3f, NodePath

from followrig.base.checks import number, vector
from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    as_vector,
    capped,
    dot,
    level_axes,
    norm,
    unit,
)
from followrig.bullet.bodies import Body
from followrig.bullet.scene_graph import checked_path
from followrig.character.settings import closing
from followrig.rope.attachments import make_end
from followrig.rope.drawn_rope import HEMP, DrawnRope
from followrig.rope.pendulum.grab_test import Feeler
from followrig.rope.pendulum.rider import Rider
from followrig.rope.pendulum.settings import LooseRope, RopeSettings
from followrig.rope.pendulum.swings import PhysicalSwing, ScriptedSwing
from followrig.rope.tether import Point, Tether
from followrig.targets.target import Target
from followrig.world.world import Unported, World, checked_world

STRAIGHTEN_TIME = 0.5
"""Seconds in which 63% of the loose tail joins the straight rope again, after a release."""

_STILL = 0.05
"""m/s. Slower travel than this gives a swing no direction."""

_held: WeakValueDictionary[Body, "PendulumRope"] = WeakValueDictionary()
"""The rope that each body hangs on."""


class PendulumRope:
    """A rider that touches it takes hold, and swings until it jumps."""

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
        self._world = checked_world(world)
        self._length = number("length", length, 0.01, 1e4)
        self._settings = _checked(settings).replace(**changes)
        up, self._direction = as_vector(world.up), ZERO
        if direction is not None:
            self._direction = unit(across(as_vector(vector("direction", direction)), up))
            if not self._direction.any():
                raise FollowRigError(f"direction must have a level part, not be {direction!r}")
        self._drawn = DrawnRope(world, radius=radius, color=color)
        try:
            self._pivot = make_end(world, "pivot", pivot, LPoint3f(), self.remove)
        except FollowRigError:
            self._drawn.remove()
            raise
        self._anchor = pivot if isinstance(pivot, NodePath | Target) else self._pivot.now()
        self._feeler = Feeler(world.bullet, self._length, radius)
        self._loose, self._straight = LooseRope(self._length, -up), self._length
        self._pivot_velocity: Vector | None = None
        self._riders: list[Rider] = []
        self._rider: Rider | None = None
        self._swing: ScriptedSwing | PhysicalSwing | None = None
        self._pump, self._climb = ZERO, 0.0
        self._removed = False
        world.before_step.connect(self._before_step)
        world.on_step.connect(self._after_step)
        world.on_frame.connect(self._show)
        world._impl.shared(Unported).solvers.append(self._follow_pivot)
        world._impl.shared(Unported).parts[self.remove] = None
        self._show(world)

    def __repr__(self) -> str:
        return f"<PendulumRope, {self._settings.mode}, {self._length:g} m>"

    @property
    def settings(self) -> RopeSettings:
        """A new mode, amplitude or rate counts from the next grab."""
        return self._settings

    @settings.setter
    def settings(self, settings: RopeSettings | None) -> None:
        self._settings = _checked(settings)

    @property
    def length(self) -> float:
        return self._length

    @property
    def path(self) -> NodePath:
        """The drawn rope."""
        return self._drawn.path

    @property
    def pivot(self) -> LPoint3f:
        return self._pivot.now()

    @property
    def tip(self) -> LPoint3f:
        """Where the rope ends, if it is straight."""
        return self.pivot + LVector3f(*self._loose.way * self._length)

    @property
    def angle(self) -> float:
        """Degrees from straight down. In a scripted swing, negative behind the start."""
        up, way = as_vector(self._world.up), self._loose.way
        angle = math.degrees(math.atan2(norm(across(way, up)), -dot(way, up)))
        return -angle if self._swing and dot(way, self._swing.along) < 0 else angle

    @property
    def rider(self) -> Any:
        """Who is on it, as given to `add_rider`, or None."""
        return self._rider and self._rider.given

    @property
    def distance(self) -> float | None:
        """Metres of rope between the pivot and the rider, or None."""
        return self._swing.distance if self._swing else None

    def add_rider(self, rider: Any, *, hand: NodePath | None = None) -> None:
        """Let a dynamic body or a `Walker` grab it. The rope is drawn through `hand`, if given."""
        if self._removed:
            raise FollowRigError(f"{self!r} has been removed")
        hand = None if hand is None else checked_path("hand", hand)
        new = Rider(self._world, rider, self._forget)
        anchor = self._anchor
        if isinstance(anchor, NodePath) and anchor and new.body.path.is_ancestor_of(anchor):
            new.end.release()
            raise FollowRigError(f"the pivot {anchor} moves with the rider {rider}")
        known = next((other for other in self._riders if other.body is new.body), None)
        if known:
            new.end.release()
        else:
            self._riders.append(new)
        (known or new).hand = hand

    def remove_rider(self, rider: Any) -> None:
        """Stop a rider from grabbing it. One that is on it lets go."""
        for known in [r for r in self._riders if rider is r.given or rider == r.body.path]:
            self._forget(known)

    def pump(self, direction: Point) -> None:
        """Lean a physical swing toward a world vector, of length up to 1, until told otherwise."""
        self._pump = capped(as_vector(vector("direction", direction)), 1.0)

    def climb(self, rate: float) -> None:
        """Go up (1) or down (-1) a physical rope, until told otherwise."""
        self._climb = min(max(number("rate", rate), -1.0), 1.0)

    def jump(self) -> None:
        """Let go with the swing's velocity, plus `boost` and `lift`."""
        self._let_go(self._settings.boost, self._settings.lift)

    def release(self) -> None:
        """Let go with the swing's velocity alone."""
        self._let_go(0.0, 0.0)

    def remove(self) -> None:
        """Take it away. A rider falls on with the swing's velocity."""
        if self._removed:
            return
        self._removed, world = True, self._world
        for rider in tuple(self._riders):
            self._forget(rider)
        self._pivot.release()
        self._drawn.remove()
        world.before_step.disconnect(self._before_step)
        world.on_step.disconnect(self._after_step)
        world.on_frame.disconnect(self._show)
        world._impl.shared(Unported).solvers.remove(self._follow_pivot)
        world._impl.shared(Unported).parts.pop(self.remove, None)

    def _before_step(self, world: World) -> None:
        if self._swing:
            self._swing.step(self._settings, self._pump, self._climb)

    def _follow_pivot(self) -> None:
        if not self._removed:
            self._pivot.prepare(self._world.step_size)

    def _after_step(self, world: World) -> None:
        if self._pivot.gone(world.root):
            self.remove()
            return
        h, pivot = world.step_size, as_vector(self.pivot)
        velocity, before = as_vector(self._pivot.present_velocity()), self._pivot_velocity
        self._pivot_velocity = velocity
        if self._rider and self._swing:
            offset = self._rider.centre - pivot
            self._straight = self._swing.distance
            if 1e-3 < norm(offset) < math.inf:
                self._loose.hold(unit(offset), (self._rider.velocity - velocity) / norm(offset))
            if not (self._swing.holding and self._rider.body.dynamic):
                self.release()
            return
        jolt = ZERO if before is None else velocity - before
        self._loose.swing(as_vector(world.gravity), jolt, self._settings.damping_ratio, h)
        self._straight += (self._length - self._straight) * closing(h, STRAIGHTEN_TIME)
        way = LVector3f(*self._loose.way)
        for rider in self._riders:
            free = world.time >= rider.free_at - 1e-9 and rider.body not in _held
            if free and rider.body.dynamic:
                own = velocity + self._loose.turning * min(norm(rider.centre - pivot), self._length)
                travel = LVector3f(*(rider.velocity - own) * h)
                if not self._feeler.touches(rider.body, self.pivot, way, travel):
                    rider.leaving = False
                elif not rider.leaving:
                    self._grab(rider, rider.centre - pivot, rider.velocity - velocity)
                    break

    def _grab(self, rider: Rider, offset: Vector, travel: Vector) -> None:
        world, settings = self._world, self._settings
        world._impl.bodies.audit()  # A callback of this step may have taken a body out of Bullet.
        if rider not in self._riders:
            return
        if rider.is_character:
            rider.given.riding = self
        if settings.mode == "physical":
            tether = Tether(world, rider.body.path, self._anchor)
            self._swing = PhysicalSwing(world, rider, tether, self._length)
        else:
            up = as_vector(world.up)
            ways = (unit(across(travel, up), _STILL), unit(across(-offset, up)), level_axes(up)[0])
            along = next(way for way in ways if way.any())
            if self._direction.any():
                along = self._direction * math.copysign(1, dot(along, self._direction))
            rate = settings.rate or math.sqrt(world.gravity.length() / self._length)
            distance = min(norm(offset), self._length)
            self._swing = ScriptedSwing(
                world, rider, self._pivot, distance, along, settings.amplitude, rate
            )
        self._rider, self._straight = rider, self._swing.distance
        _held[rider.body] = self
        world._impl.events.post(self.on_grabbed, self, rider.given)

    def _let_go(self, boost: float, lift: float) -> None:
        rider, swing, world = self._rider, self._swing, self._world
        if not (rider and swing):
            return
        self._rider = self._swing = None
        self._pump, self._climb = ZERO, 0.0
        _held.pop(rider.body, None)
        swing.end()
        way = unit(rider.velocity - as_vector(self._pivot.present_velocity()), _STILL)
        rider.velocity = rider.velocity + way * boost + as_vector(world.up) * lift
        rider.free_at, rider.leaving = world.time + self._settings.cooldown, True
        if rider.is_character and rider.given.riding is self:
            rider.given.riding = None
        world._impl.events.post(self.on_released, self, rider.given)

    def _show(self, world: World) -> None:
        top, slack = self._pivot.shown(), 0.0
        self._drawn.tail = max(self._length - self._straight, 0.0)
        if self._rider and self._swing:
            grip, slack = self._rider.shown(), self._swing.slack
        else:
            behind, loose = (world.time - world.display_time) * world.rate, self._loose
            way = loose.way + (loose.last_way - loose.way) * behind
            grip = top + LVector3f(
                *way * (self._straight if self._drawn.tail > 1e-3 else self._length)
            )
        if math.isfinite((grip - top).length() + slack):
            self._drawn.draw([top, grip], slack)

    def _forget(self, rider: Rider) -> None:
        if rider is self._rider:
            self.release()
        rider.end.release()
        self._riders.remove(rider)


def _checked(settings: object) -> RopeSettings:
    if not isinstance(settings, RopeSettings | None):
        raise FollowRigError(f"settings must be RopeSettings, not {settings!r}")
    return settings or RopeSettings()
