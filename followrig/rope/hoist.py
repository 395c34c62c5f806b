"""A tether's part in the step: its route, its winch and its pull."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, tau
from typing import Any

from followrig.base.checks import flag
from followrig.base.saved import saved
from followrig.base.settings import Settings, amount, optional, setting
from followrig.base.vectors import Vector, distance, norm, scaled
from followrig.rope.attachments import Attachment, BodyAttachment
from followrig.rope.edges import Edges
from followrig.rope.ends import End
from followrig.rope.tension import SINKING, TensionSolver
from followrig.rope.tether_law import (
    GENTLE,
    HOME,
    MAX_PRESS,
    ROUNDING,
    STIFFEST,
    WINCH_ACCELERATION,
    WINCH_SAFETY,
    allowed_stretch,
    least_paid_out,
    spring_pull,
    spring_yield,
    winch_travel,
)
from followrig.rope.wrapping import GRAZE, Route, Wrapping
from followrig.world.simulation import Simulation


@saved("tether.settings")
@dataclass(frozen=True, kw_only=True)
class TetherSettings(Settings):
    winch_speed: float = amount(5.0, infinite=True)
    winch_force: float | None = optional(infinite=True)
    frequency: float | None = optional(high=1e6)
    damping_ratio: float = amount(0.3, 1e6)
    break_tension: float = amount(inf, positive=True, infinite=True)
    wrap: bool = setting(False, flag)


@dataclass
class TetherState:
    route: Route
    length: float = 0.0
    paid_out: float = 0.0
    travel: float = 0.0
    """Metres that the winch takes in during this step, if it proves strong enough."""
    tension: float = 0.0

    def __post_init__(self) -> None:
        # Compiled code would write through a None, which a damaged snapshot could hold.
        if self.route is None or None in self.route.bends:
            raise ValueError("a part of a tether's route is missing")


saved("tether.state")(TetherState)


class Hoist:
    """A step is `plan`, `act`, Bullet's solver, `collect` and `finish`."""

    def __init__(
        self, sim: Simulation, settings: TetherSettings, body: BodyAttachment, anchor: Attachment
    ) -> None:
        self._sim, self._h, self.settings = sim, sim.step_size, settings
        self.body, self.anchor, self.attached = body, anchor, True
        self.state = TetherState(Route(anchor.place(), body.place()))
        self.solver = TensionSolver(sim, body, anchor)
        self._edges = Edges(sim, body.node, anchor.end.node)
        self.tuned = False
        """Whether its owner sets `frequency` for the masses at its two ends, whatever they bear."""
        self.drop_caches()

    def drop_caches(self) -> None:
        for part in (self.anchor, self.body, self.solver, self._edges):
            part.drop_caches()
        self.pulling = self._planned = self.winding = False
        self.reach = self.wound_reach = 0.0
        """Metres that the span may have after this step, by the rope alone and by its winch."""
        self.strongest = self.strongest_wound = 0.0
        """N s that each of those may spend."""
        self.spring_mass = self.stretch = self.feed = 0.0
        """Of an elastic rope: kg, metres, and the m/s at which the winch adds to the stretch."""

    def span(self) -> float:
        last: Vector = self.anchor.place()
        span = 0.0
        for bend in self.state.route.bends:
            span, last = span + distance(last, bend.point), bend.point
        near: End = self.body.end
        return span + distance(last, near.now())

    def pivot(self) -> Vector:
        bends = self.state.route.bends
        return bends[-1].point if bends else self.anchor.place()

    def pivot_velocity(self) -> Vector:
        bends = self.state.route.bends
        return scaled(bends[-1].shift, 1 / self._h) if bends else self.anchor.velocity()

    def slack(self) -> float:
        return 0.0 if self.state.tension > 0 else self.state.paid_out - self.span()

    def bounce(self) -> Any:
        """`frequency`, or None if the rope is rigid in effect."""
        frequency = self.settings.frequency
        return None if frequency is None or tau * frequency * self._h > STIFFEST else frequency

    def audit(self) -> None:
        if self.anchor.gone(self._sim.root):
            self.release("anchor gone")

    def release(self, why: str) -> None:
        raise NotImplementedError

    def constrain(self) -> None:
        if not self._planned:
            self.plan(0.0, 0.0)
        self._planned = False
        if self.pulling:
            self._act()

    def plan(self, load: float, spring_mass: float) -> None:
        """Measure the rope, and work the winch. For one in series, `load` is the kg on its body's
        side, and `spring_mass` the reduced mass of both sides. Otherwise they are 0."""
        self.audit()
        self.pulling, self._planned, self.solver.guessed = False, True, load > 0
        if not self.attached:
            return
        state, route = self.state, self.state.route
        near: End = self.body.end
        far: End = self.anchor.end
        near.raise_inertia()
        far.raise_inertia()
        self.anchor.prepare(self._h)
        near.read(self._h)
        if not self.settings.wrap:
            route.anchor, route.body, route.bends = far.position, near.position, []
        elif max(distance(far.position, route.anchor), distance(near.position, route.body)) > GRAZE:
            self._follow(far.position, near.position)  # The game has moved them since the step.
            near.read(self._h)
        state.tension, self.pulling = 0.0, self.solver.measure(route.bends, self._h)
        if self.pulling:
            self._plan_pull(load or near.mass, 0.0 if self.tuned else spring_mass)

    def measure_again(self) -> None:
        """After its bodies' velocities have changed."""
        self.anchor.prepare(self._h)
        self.body.prepare(self._h)
        self.solver.measure(self.state.route.bends, self._h)

    def collect(self) -> None:
        if not self.attached:
            return
        self.restore_inertias()
        state, solver = self.state, self.solver
        for bend in state.route.bends:
            bend.ride(self._h)
        if not self.pulling:
            return
        stalled = solver.collect()
        state.tension = solver.state.impulse / self._h
        if state.travel:
            wanted = max(state.paid_out - state.travel, min(state.length, state.paid_out))
            if stalled:
                # It gives back what it gained by an overlap, or the rope would fight the contact.
                free = self.span() + max(solver.sunk - SINKING, 0.0)
                wanted = max(wanted, free if solver.sunk > SINKING else min(free, state.paid_out))
            state.paid_out = wanted
        if stalled or self.spring_mass:
            solver.damp_stall()
        if solver.state.impulse >= self.strongest * (1 - 1e-6):
            self.release("broken")

    def finish(self) -> None:
        if self.attached and self.settings.wrap:
            near: End = self.body.end
            self._follow(self.anchor.place(), near.now())

    def restore_inertias(self) -> None:
        for end in (self.body.end, self.anchor.end):
            if end.body is not None and end.body.true_inertia is not None:
                end.body.restore_inertia()

    def _follow(self, anchor: Vector, body: Vector) -> None:
        if added := Wrapping(self._edges, self.state.route).follow(anchor, body):
            # A new bend lengthens the route slightly, against the tension. That work is taken from
            # the body's speed, so the swing gains no energy.
            self.body.end.slow(added * self.state.tension)

    def _plan_pull(self, load: float, spring_mass: float) -> None:
        solver, state, frequency, h = self.solver, self.state, self.bounce(), self._h
        state.paid_out = before = max(state.paid_out, least_paid_out(solver.span, frequency))
        self._wind(h)
        self.stretch = stretch = solver.span - state.paid_out
        self.strongest, self.winding = self.settings.break_tension * h, False
        if frequency is None:
            # The row that holds the length has no force limit. The one that shortens the rope has,
            # or it would crush whatever is in the body's way.
            stretched = stretch > ROUNDING * (solver.span + norm(solver.body.position))
            self.reach, self.spring_mass = solver.span if stretched else state.paid_out, 0.0
            if stretched or state.travel:
                self.winding = True
                self.wound_reach = state.paid_out + allowed_stretch(stretch, h) - state.travel
                self.strongest_wound = min(self._winch_limit(load) * h, self.strongest)
            return
        self.spring_mass, self.feed = spring_mass or solver.mass, (before - state.paid_out) / h
        if state.travel:
            limit = self._winch_limit(load) * h / self.spring_mass
            rate, ratio = solver.resisted_rate() + self.feed, self.settings.damping_ratio
            state.travel *= spring_yield(stretch, rate, state.travel, limit, frequency, ratio, h)
        self.feed += state.travel / h

    def _act(self) -> None:
        solver = self.solver
        if not self.spring_mass:
            solver.hold(self.reach, self.strongest)
            if self.winding:
                solver.winch(self.wound_reach, self.strongest_wound)
        elif not solver.guessed:
            rate, ratio = solver.resisted_rate() + self.feed, self.settings.damping_ratio
            pull = spring_pull(self.stretch, rate, self.bounce(), ratio, self._h)
            solver.pull(min(pull * solver.mass, self.strongest))
        solver.apply()

    def _wind(self, h: float) -> None:
        """Pay out, or choose how much to take in if the winch proves strong enough."""
        solver, state = self.solver, self.state
        speed: float = self.settings.winch_speed
        remaining, slack = state.paid_out - state.length, max(state.paid_out - solver.span, 0.0)
        state.travel = 0.0
        if remaining > 0:
            travel = winch_travel(remaining, speed, solver.outward_acceleration, h)
            if state.length >= HOME:
                travel = min(travel, state.paid_out - solver.least_span())
            state.travel = max(travel, min(slack, remaining, speed * h))
        elif remaining:
            # Rope paid out ahead of a falling body would let it outrun the winch, and then jerk it.
            falling = solver.rate - solver.outward_acceleration * h > 0.01
            gain = max(speed * h - slack, 0.0) if falling else speed * h
            state.paid_out = min(state.length, state.paid_out + gain)

    def _winch_limit(self, load: float) -> float:
        """Newtons, to move so many kg."""
        settings, force, easing = self.settings, self.settings.winch_force, self.solver.state.easing
        swing = max(self.solver.outward_acceleration, 0.0)
        if force is None or not self.state.travel:
            brisk = min(WINCH_ACCELERATION, MAX_PRESS / self._h**2 if easing else inf)
            force = (swing + brisk) * load
            force = min(force, WINCH_SAFETY * settings.break_tension)
        return force - max(force - (swing + GENTLE) * load, 0.0) * easing
