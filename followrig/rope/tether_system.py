"""A tether's part in the step: its route, its winch and its pull."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from panda3d.core import LPoint3f, LVector3f, NodePath, PandaNode

from followrig.base.checks import flag
from followrig.base.events import callbacks_of
from followrig.base.saved import saved
from followrig.base.settings import Settings, amount, optional, setting
from followrig.base.vectors import norm
from followrig.bullet.bodies import Body
from followrig.rope import tether_law as maths
from followrig.rope.attachments import BodyAttachment, SavedAttachment, attach
from followrig.rope.edges import Edges
from followrig.rope.tension import SavedSolver, TensionSolver
from followrig.rope.wrapping import GRAZE, Route, Wrapping
from followrig.targets.target import Address, Target, address_of
from followrig.world.belonging.system import Belonging
from followrig.world.belonging.ties import Bond, Tie
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System


@saved("tether.settings")
@dataclass(frozen=True, kw_only=True)
class TetherSettings(Settings):
    winch_speed: float = amount(5.0, infinite=True)
    winch_force: float | None = optional(infinite=True)
    frequency: float | None = optional(high=1e6)
    damping_ratio: float = amount(0.3, 1e6)
    break_tension: float = amount(math.inf, positive=True, infinite=True)
    wrap: bool = setting(False, flag)


@saved("tether.state")
@dataclass(slots=True)
class TetherState:
    route: Route
    length: float = 0.0
    paid_out: float = 0.0
    travel: float = 0.0
    """Metres that the winch takes in during this step, if it proves strong enough."""
    tension: float = 0.0


@saved("tether.ends")
class TetherEnds(NamedTuple):
    body: Body | None
    point: LPoint3f
    anchor: Address | None
    """None for a fixed point."""


@saved("tether")
class SavedTether(NamedTuple):
    settings: TetherSettings
    state: TetherState
    attached: bool
    anchor: SavedAttachment
    ends: TetherEnds | None = None
    """None if another feature makes it."""
    solver: SavedSolver | None = None

    def can_be_remade(self, sim: Simulation) -> bool:
        ends = self.ends
        return bool(ends and ends.body and (not ends.anchor or ends.anchor.find(sim) is not None))


class TetherSystem(System):
    feature = Feature.TETHERS
    kind = "tether"

    def __init__(
        self,
        sim: Simulation,
        handle: Any,
        settings: TetherSettings,
        body: tuple[Body, LPoint3f],
        anchor: tuple[object, LPoint3f],
    ) -> None:
        self._sim, self.handle, self.settings = sim, handle, settings
        self._belonging = sim.shared(Belonging)
        given = anchor[0]
        self._belonging.wake_up(given.get_nodes() if isinstance(given, NodePath) else ())
        self.anchor = attach(sim, "anchor", *anchor, partial(self.release, "anchor gone"))
        self._target = anchor[0] if isinstance(anchor[0], NodePath | Target) else None
        """The anchor as it was given, unless it is a fixed point."""
        self.body = BodyAttachment(*body, partial(self.release, "body gone"))
        self._dynamic_ends = [e for e in (self.body, self.anchor) if isinstance(e, BodyAttachment)]
        self.state = TetherState(Route(self.anchor.now(), self.body.now()))
        self._edges = Edges(sim, self.body.node, getattr(self.anchor, "node", None))
        self._solver = TensionSolver(sim, self.body, self.anchor)
        self.attached, self._pulling = True, False
        self._removed = False
        """A broken one keeps its ends until they or it are removed, for a restore to mend it."""
        self._tell_owner: Callable[[str], object] | None = None
        self.label = f"the tether of {self.body.node.name!r}"
        sim.add(self)
        sim.saved.add(self)
        self._belonging.add_tie(RopeTie(self))

    def own(self, tell: Callable[[str], object]) -> None:
        """For a feature that made it, and saves it. `tell` is called with why it has let go."""
        self._tell_owner = tell
        self._sim.saved.unlist(self)

    @property
    def nodes(self) -> list[PandaNode]:
        """All that it hangs on."""
        above = self._target.get_nodes() if isinstance(self._target, NodePath) else ()
        return [self.body.node, *above]

    @property
    def span(self) -> float:
        span, last = 0.0, self.anchor.now()
        for bend in self.state.route.bends:
            span, last = span + (bend.point - last).length(), bend.point
        return span + (self.body.now() - last).length()

    @property
    def slack(self) -> float:
        return 0.0 if self.state.tension > 0 else self.state.paid_out - self.span

    @property
    def pivot(self) -> LPoint3f:
        bends = self.state.route.bends
        return bends[-1].point if bends else self.anchor.now()

    @property
    def pivot_velocity(self) -> LVector3f:
        bends = self.state.route.bends
        return bends[-1].shift * self._sim.rate if bends else self.anchor.present_velocity()

    @property
    def shown(self) -> list[LPoint3f]:
        """The rope's corners from anchor to body, at the time that models show."""
        bends = (bend.point - bend.shift * self._sim.behind for bend in self.state.route.bends)
        return [self.anchor.shown(), *bends, self.body.shown()]

    def restart(self) -> None:
        """After a teleport of either end, the rope runs straight."""
        self.anchor.restart()
        self.state.route = Route(self.anchor.now(), self.body.now())

    def audit(self) -> None:
        if self.anchor.gone(self._sim.root):
            self.release("anchor gone")

    def constrain(self) -> None:
        self.audit()
        if not self.attached:
            return
        h, solver, state, settings = self._sim.step_size, self._solver, self.state, self.settings
        for end in self._dynamic_ends:
            end.raise_inertia()
        self.anchor.prepare(h)
        self.body.prepare(h)
        far, near, route = self.anchor.end.position, self.body.end.position, state.route
        ends = LPoint3f(far.x, far.y, far.z), LPoint3f(near.x, near.y, near.z)
        if not settings.wrap:
            (route.anchor, route.body), route.bends = ends, []
        elif max((ends[0] - route.anchor).length(), (ends[1] - route.body).length()) > GRAZE:
            self._follow(*ends)  # The game may have moved them since the last step.
        state.tension, self._pulling = 0.0, solver.measure(state.route.bends, h)
        if self._pulling:
            self._pull(h)

    def collect(self) -> None:
        if not self.attached:
            return
        self._restore_inertias()
        for bend in self.state.route.bends:
            bend.ride(self._sim.step_size)
        if not self._pulling:
            return
        state, (impulse, stalled) = self.state, self._solver.collect()
        state.tension = impulse / self._sim.step_size
        if state.travel:
            wanted = max(state.paid_out - state.travel, min(state.length, state.paid_out))
            state.paid_out = min(max(wanted, self.span), state.paid_out) if stalled else wanted
        if stalled or self._bounce:
            self._solver.damp_stall()
        if state.tension >= self.settings.break_tension * (1 - 1e-6):
            self._sim.events.post(self.handle.on_broken, self.handle)
            self.release("broken")

    def finish(self) -> None:
        if self.attached and self.settings.wrap:
            self._follow(self.anchor.now(), self.body.now())

    def save(self) -> SavedTether:
        ends, anchor, solver = None, self.anchor.save(), self._solver.save()
        if self._tell_owner is None:
            address = None if self._target is None else address_of(self._sim, self._target)
            ends = TetherEnds(self.body.body, self.body.point, address)
        return SavedTether(self.settings, self.state, self.attached, anchor, ends, solver)

    def fits(self, record: SavedTether) -> bool:
        if (ends := record.ends) is None:
            return True
        if ends.body is not self.body.body or (ends.anchor is None) != (self._target is None):
            return False
        return ends.anchor is None or ends.anchor.find(self._sim, [self._target]) is self._target

    def load(self, record: SavedTether) -> None:
        self.settings, self.state, self.attached = record.settings, record.state, record.attached
        self.state.route.bends = [bend for bend in self.state.route.bends if bend.node]
        self.body.point = record.ends.point if record.ends else self.body.point
        self.anchor.load(record.anchor)
        self._solver.load(record.solver)
        (self._belonging.add_tie if self.attached else self._belonging.discard_tie)(RopeTie(self))

    def drop_caches(self) -> None:
        self._pulling = False
        for part in (self.anchor, self.body, self._solver, self._edges):
            part.drop_caches()

    def remove(self) -> None:
        self._let_go("released")
        if not self._removed:
            self._removed = True
            self.body.release()
            self.anchor.release()
            self._sim.discard(self)
            self._sim.saved.discard(self)
            self.handle = None

    def _let_go(self, why: str) -> None:
        if self.attached:
            self.attached, self.state.tension = False, 0.0
            self._restore_inertias()
            self._solver.remove()
            self._belonging.discard_tie(RopeTie(self))
            if self._tell_owner:
                self._tell_owner(why)

    def _restore_inertias(self) -> None:
        for end in self._dynamic_ends:
            end.body.restore_inertia()

    @property
    def _bounce(self) -> float | None:
        """`frequency`, or None if the rope is rigid in effect."""
        turn = math.tau * (self.settings.frequency or 0.0) * self._sim.step_size
        return self.settings.frequency if turn <= maths.STIFFEST else None

    def _follow(self, anchor: LPoint3f, body: LPoint3f) -> None:
        wrapping = Wrapping(self._edges, self.state.route)
        if added := wrapping.follow(anchor, body):
            # A new bend lengthens the route slightly, against the tension. That work is taken from
            # the body's speed, so the swing gains no energy.
            self.body.slow(added * self.state.tension)

    def _pull(self, h: float) -> None:
        solver, state, frequency = self._solver, self.state, self._bounce
        state.paid_out = before = max(state.paid_out, maths.least_paid_out(solver.span, frequency))
        self._wind(h)
        stretch, strongest = solver.span - state.paid_out, self.settings.break_tension * h
        if frequency is None:
            # The row that holds the length has no force limit. The one that shortens the rope has,
            # or it would crush whatever is in the body's way.
            stretched = stretch > maths.ROUNDING * (solver.span + norm(self.body.end.position))
            solver.hold(solver.span if stretched else state.paid_out, strongest)
            if stretched or state.travel:
                reach = state.paid_out + maths.allowed_stretch(stretch, h) - state.travel
                solver.winch(reach, min(self._winch_limit() * h, strongest))
        else:
            spring = frequency, self.settings.damping_ratio, h
            rate = solver.resisted_rate + (before - state.paid_out) / h
            if state.travel:
                max_speed_change = self._winch_limit() * h / solver.mass
                state.travel *= maths.spring_yield(
                    stretch, rate, state.travel, max_speed_change, *spring
                )
            pull = maths.spring_pull(stretch, rate + state.travel / h, *spring)
            solver.pull(min(pull * solver.mass, strongest))
        solver.apply()

    def _wind(self, h: float) -> None:
        """Pay out, or choose how much to take in if the winch proves strong enough."""
        solver, state, speed = self._solver, self.state, self.settings.winch_speed
        remaining, slack = state.paid_out - state.length, max(state.paid_out - solver.span, 0.0)
        state.travel = 0.0
        if remaining > 0:
            travel = maths.winch_travel(remaining, speed, solver.outward_acceleration, h)
            if state.length >= maths.HOME:
                travel = min(travel, state.paid_out - solver.least_span)
            state.travel = max(travel, min(slack, remaining, speed * h))
        else:
            # Rope paid out ahead of a falling body would let it outrun the winch, and then jerk it.
            falling = solver.rate - solver.outward_acceleration * h > 0.01
            gain = max(speed * h - slack, 0.0) if falling else speed * h
            state.paid_out = min(state.length, state.paid_out + gain)

    def _winch_limit(self) -> float:
        settings = self.settings
        if settings.winch_force is not None and self.state.travel:
            return settings.winch_force
        needed = max(self._solver.outward_acceleration, 0.0) + maths.WINCH_ACCELERATION
        return min(needed * self.body.node.get_mass(), maths.WINCH_SAFETY * settings.break_tension)

    def release(self, why: str) -> None:
        handle, events, attached = self.handle, self._sim.events, self.attached
        self._let_go(why)
        if why != "broken":
            self.remove()
        if attached:
            events.post(handle.on_released, handle, why)
            if why == "anchor gone" and not (callbacks_of(handle.on_released) or self._tell_owner):
                events.warn(f"{handle!r} lets go, because its anchor is gone")


@dataclass(frozen=True)
class RopeTie(Tie):
    """A tether, as a tie from its body to its anchor."""

    tether: TetherSystem
    bond = Bond.ROPE

    @property
    def body(self) -> Body:
        return self.tether.body.body

    @property
    def base(self) -> Body | None:
        return getattr(self.tether.anchor, "body", None)

    @property
    def above(self) -> Sequence[PandaNode]:
        return self.tether.anchor.ancestors

    @property
    def stretch(self) -> float:
        return self.tether.span - self.tether.state.paid_out

    def restart(self) -> None:
        self.tether.restart()

    def let_go(self) -> None:
        self.tether.release("teleported")
