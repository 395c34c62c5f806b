"""Tether: a rope that only pulls."""

import math
from collections.abc import Sequence

from panda3d.core import LPoint3f, LVecBase3f, LVector3f, NodePath

from followrig.base.checks import flag, number, vector
from followrig.base.errors import FollowRigError
from followrig.base.events import event
from followrig.rope import tether_law as maths
from followrig.rope.attachments import BodyEnd, End, make_end
from followrig.rope.edges import Edges
from followrig.rope.tension import Load
from followrig.rope.wrapping import Route
from followrig.targets.target import Target
from followrig.world.world import Unported, World, checked_world

Point = Sequence[float] | LVecBase3f

LONGEST = 1e6
"""Metres."""


class Tether:
    """Keeps a point of a dynamic body within a length of an anchor, and keeps a swing's energy."""

    on_broken = event()
    """The tension reached `break_tension`."""
    on_released = event()
    """It let go by itself. Callbacks also get why: "anchor gone", "body gone" or "broken"."""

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
        self._world = checked_world(world)
        self.winch_speed, self.winch_force = winch_speed, winch_force
        self.frequency, self.damping_ratio = frequency, damping_ratio
        self.break_tension, self.wrap = break_tension, wrap
        if length is not None:
            length = number("length", length, 0, LONGEST)
        near, far = LPoint3f(*vector("point", point)), vector("anchor_point", anchor_point)
        held = world._impl.bodies.track("body", body, dynamic=True)
        if isinstance(anchor, NodePath) and not anchor.is_empty() and body.is_ancestor_of(anchor):
            raise FollowRigError(f"the anchor {anchor} moves with the body that is tied to it")

        self._anchor: End = make_end(world, "anchor", anchor, LPoint3f(*far), self._anchor_gone)
        self._body = BodyEnd(held, near, self._body_gone)
        self._route = Route(Edges(world.bullet, held.node), self._anchor.now(), self._body.now())
        self._load = Load(world.bullet, self._body, self._anchor)
        self._attached = True
        self._tension = self._travel = 0.0
        self._length = self._paid_out = self.span if length is None else length
        world._impl.shared(Unported).solvers.append(self._solve)
        world._impl.shared(Unported).parts[self.remove] = None

    def __repr__(self) -> str:
        return f"<Tether of {self._body.node.get_name()!r}>"

    @property
    def body(self) -> NodePath:
        return self._body.body.given

    @property
    def attached(self) -> bool:
        """False once it has been removed, has broken, or has lost an end."""
        return self._attached

    @property
    def length(self) -> float:
        """Metres. Set it, and the winch heads there."""
        return self._length

    @length.setter
    def length(self, value: float) -> None:
        self._length = number("length", value, 0, LONGEST)

    @property
    def paid_out(self) -> float:
        """Metres of rope that are off the winch at present."""
        return self._paid_out

    @property
    def span(self) -> float:
        """Metres from the anchor to the body, round any edges."""
        return maths.length([self._anchor.now(), *self._route.points, self._body.now()])

    @property
    def tension(self) -> float:
        """Newtons, during the last step."""
        return self._tension

    @property
    def taut(self) -> bool:
        return self._tension > 0

    @property
    def pivot(self) -> LPoint3f:
        """What the body swings about: the nearest edge that the rope wraps, or the anchor."""
        return self._route.points[-1] if self._route.bends else self._anchor.now()

    @property
    def pivot_velocity(self) -> LVector3f:
        return LVector3f() if self._route.bends else self._anchor.present_velocity()

    @property
    def points(self) -> list[LPoint3f]:
        """The rope's way from anchor to body, with both ends where they are drawn."""
        return [self._anchor.shown(), *self._route.points, self._body.shown()]

    @property
    def winch_speed(self) -> float:
        """m/s, in or out."""
        return self._winch_speed

    @winch_speed.setter
    def winch_speed(self, value: float) -> None:
        self._winch_speed = number("winch_speed", value, 0, infinite=True)

    @property
    def winch_force(self) -> float | None:
        """Newtons. None is enough to reel a free body in briskly, however it swings."""
        return self._winch_force

    @winch_force.setter
    def winch_force(self, value: float | None) -> None:
        self._winch_force = _optional("winch_force", value, infinite=True)

    @property
    def frequency(self) -> float | None:
        """Hz at which the body bounces on an elastic rope. None is rigid, and 0 never pulls."""
        return self._frequency

    @frequency.setter
    def frequency(self, value: float | None) -> None:
        self._frequency = _optional("frequency", value, 1e6)

    @property
    def damping_ratio(self) -> float:
        """Of an elastic rope: 0 bounces for ever, 1 not at all."""
        return self._damping_ratio

    @damping_ratio.setter
    def damping_ratio(self, value: float) -> None:
        self._damping_ratio = number("damping_ratio", value, 0, 1e6)

    @property
    def break_tension(self) -> float:
        """Newtons."""
        return self._break_tension

    @break_tension.setter
    def break_tension(self, value: float) -> None:
        self._break_tension = number("break_tension", value, positive=True, infinite=True)

    @property
    def wrap(self) -> bool:
        """Whether the rope goes round the edges of static bodies, or through them."""
        return self._wrap

    @wrap.setter
    def wrap(self, value: bool) -> None:
        self._wrap = flag("wrap", value)

    def reset_length(self, length: float | None = None) -> None:
        """Change the length at once, without the winch. None takes the present span."""
        self.length = self.span if length is None else length
        self._paid_out, self._travel = self._length, 0.0

    def remove(self) -> None:
        """Let go for good. The body keeps its velocity."""
        if self._attached:
            self._attached, self._tension = False, 0.0
            self._load.remove()
            self._body.release()
            self._anchor.release()
            self._world._impl.shared(Unported).solvers.remove(self._solve)
            self._world._impl.shared(Unported).parts.pop(self.remove, None)

    @property
    def _bounce(self) -> float | None:
        """`frequency`, or None if the rope is rigid in effect."""
        turn = math.tau * (self._frequency or 0.0) * self._world.step_size
        return self._frequency if turn <= maths.STIFFEST else None

    def _solve(self) -> None:
        if self._attached and self._anchor.gone(self._world.root):
            self._anchor_gone()
        if not self._attached:
            return
        h, load = self._world.step_size, self._load
        self._anchor.prepare(h)
        self._body.prepare(h)
        if added := self._route.follow(self._anchor.position, self._body.position, wrap=self._wrap):
            # A new bend lifts the rope by a hair, against its tension. The body pays for that work.
            self._body.slow(added * self._tension)
        if not load.measure(self._route.points, h):
            self._tension = 0.0
            return
        frequency = self._bounce
        self._paid_out = max(self._paid_out, maths.least_paid_out(load.span, frequency))
        before = self._paid_out
        self._wind(h)
        stretch, strongest = load.span - self._paid_out, self._break_tension * h
        if frequency is None:
            # Only holding has unlimited force: shortening would crush what is in its way.
            stretched = stretch > maths.ROUNDING * (load.span + self._body.position.length())
            load.hold(load.span if stretched else self._paid_out, strongest)
            if stretched or self._travel:
                reach = self._paid_out + maths.allowed_stretch(stretch, h) - self._travel
                load.winch(reach, min(self._winch_limit() * h, strongest))
        else:
            spring = frequency, self._damping_ratio, h
            rate = load.rate + (before - self._paid_out) / h
            if self._travel:
                most = self._winch_limit() * h / load.mass
                self._travel *= maths.spring_yield(stretch, rate, self._travel, most, *spring)
            pull = maths.spring_pull(stretch, rate + self._travel / h, *spring)
            load.pull(min(pull * load.mass, strongest))
        load.apply()
        self._world._impl.events.defer(self._settle)

    def _wind(self, h: float) -> None:
        """Pay out, or choose how much to take in if the winch proves strong enough."""
        load, most = self._load, self._winch_speed * h
        remaining, slack = self._paid_out - self._length, max(self._paid_out - load.span, 0.0)
        self._travel = 0.0
        if remaining > 0:
            travel = maths.winch_travel(remaining, self._winch_speed, load.outward_acceleration, h)
            if self._length >= maths.HOME:
                travel = min(travel, self._paid_out - load.least_span)
            self._travel = max(travel, min(slack, remaining, most))
        else:
            # Rope paid out ahead of a falling body would let it outrun the winch, and then jerk it.
            falling = load.rate - load.outward_acceleration * h > 0.01
            gain = max(most - slack, 0.0) if falling else most
            self._paid_out = min(self._length, self._paid_out + gain)

    def _winch_limit(self) -> float:
        if self._winch_force is not None and self._travel:
            return self._winch_force
        needed = max(self._load.outward_acceleration, 0.0) + maths.WINCH_ACCELERATION
        return min(needed * self._body.node.get_mass(), maths.WINCH_SAFETY * self._break_tension)

    def _settle(self) -> None:
        """After Bullet's step."""
        if not self._attached:
            return
        impulse, stalled = self._load.collect()
        self._tension = impulse / self._world.step_size
        if self._travel:
            wanted = max(self._paid_out - self._travel, min(self._length, self._paid_out))
            self._paid_out = min(max(wanted, self.span), self._paid_out) if stalled else wanted
        if stalled or self._bounce:
            self._load.calm_jam()
        if self._tension >= self._break_tension * (1 - 1e-6):
            self._world._impl.events.post(self.on_broken, self)
            self._let_go("broken")

    def _let_go(self, why: str) -> None:
        self.remove()
        self._world._impl.events.post(self.on_released, self, why)

    def _anchor_gone(self) -> None:
        if self._attached:
            self._let_go("anchor gone")
            if not self.on_released.callbacks and not self._world._impl.closed:
                self._world._impl.events.warn(f"{self!r} lets go, because its anchor is gone")

    def _body_gone(self) -> None:
        self._let_go("body gone")


def _optional(name: str, value: object, high: float = math.inf, **rules: bool) -> float | None:
    return None if value is None else number(name, value, 0, high, **rules)
