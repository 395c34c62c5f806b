"""A rope's tension during one step: how its ends would part, and the pull that stops them."""

from __future__ import annotations

from dataclasses import dataclass
from math import exp, hypot, inf
from typing import Any, NamedTuple

from panda3d.core import LPoint3f, LVector3f

from followrig.base.saved import saved
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    along,
    as_vector,
    cross,
    distance,
    dot,
    easing,
    norm,
    scaled,
    unit,
)
from followrig.bullet.contacts import applied_impulse
from followrig.bullet.dynamics import inverse_mass, lever_arm, point_velocity, spin_response
from followrig.bullet.queries import blocks, contacts, last_contact
from followrig.bullet.reading import is_dynamic, is_solid, least_gap, most_along, position_of
from followrig.follow.system import Followers
from followrig.joints.rows import Row
from followrig.rope.attachments import Attachment
from followrig.rope.edges import Bend
from followrig.rope.ends import End, world_frame
from followrig.rope.far_side import FIXED, FarSide, Pull, single
from followrig.rope.tether_law import TIGHTEST, outward_speed, tightest_orbit
from followrig.world.simulation import Simulation

SHORTEST = 1e-4
"""Metres. A shorter stretch of rope has no direction to pull in."""

STALL_SPEED, STALL_SHARE, STALL_GAP, STALL_FACING = 0.25, 0.05, 0.01, 0.7
"""A body has stalled if it nears its anchor at under STALL_SPEED m/s, while obstacles take at least
STALL_SHARE of the pull. One must be within STALL_GAP metres, and the cosine between its normal and
the rope must be above STALL_FACING."""

CALM_SPEED = 2.0
"""m/s. Rocking loses 63% in the time that the pressure would take to give the body this speed."""

HEAD_START = 0.9
"""The share of a stalled winch's pull that is applied before the solver runs."""

REVERSIBLE = "reversible "
"""Begins the name of a row that can also push, so as to take back a guess."""

SINKING, EASE_TIME, RESUME_TIME = 0.001, 0.03, 1.0
"""A stalled winch eases off while it drives the body more than SINKING metres into an obstacle.
Bullet's push back out adds energy, which would keep the body rocking. It drops 63% of its force in
EASE_TIME seconds, and has all of it back in RESUME_TIME."""

CONTACT_ERP = 0.2
"""The share of an overlap that Bullet undoes in a step."""

WHIRL = 0.25
"""rad/s. A body is not damped against an anchor that spins faster than this, since damping lets
their contact spin the pair up."""


@dataclass
class WarmStart:
    """Impulses of the last step, in N s: the rope's pull, and the resistance of the far side."""

    impulse: float = 0.0
    resistance: float = 0.0
    pressure: float = 0.0
    """The part of the pull that only pressed the body against an obstacle."""
    easing: float = 0.0
    """The share of its force that the winch holds back: see `SINKING`."""


saved("tether.warm_start")(WarmStart)


@saved("tether.solver")
class SavedSolver(NamedTuple):
    warm_start: WarmStart
    rows: list[tuple[str, bool]]


class RopeRow:
    """What a rope asks of Bullet's solver in a step: either to hold, or to winch."""

    def __init__(self, name: str) -> None:
        self.name, self.speed, self.cap = name, 0.0, 0.0
        """The fastest that the ends may part, and the most impulse to spend on that."""
        self.guess = 0.0
        """The part of the impulse that was applied beforehand, which its row may take back."""
        self.asked = False
        self.row: Row | None = None


class TensionSolver:
    """All but `state` is worked out anew in each step."""

    def __init__(self, sim: Simulation, body: Attachment, anchor: Attachment) -> None:
        self._sim, self._attachments, self.state = sim, (body, anchor), WarmStart()
        self._rows: dict[tuple[str, bool], Row] = {}
        """By name, and by whether it joins both ends."""
        self.drop_caches()

    def drop_caches(self) -> None:
        self.body: End = self._attachments[0].end
        self.anchor: End = self._attachments[1].end
        self._hold, self._winch = RopeRow("hold"), RopeRow("winch")
        self.span = self.mass = 0.0
        """Metres, and the effective mass of both ends along the rope."""
        self.sunk = 0.0
        """After a step: metres that a stalled winch had driven the body into an obstacle."""
        self.rate = 0.0
        """m/s at which the span would grow in this step with no pull."""
        self.outward_acceleration = 0.0
        """m/s^2, from gravity, applied forces and the swing."""
        self._h = self._distance = self._across = self._drift = 0.0
        self._outward = self._inward = self._sideways = ZERO
        """The rope's direction at the body, the direction in which it pulls the anchor, and the
        body's velocity across the rope."""
        self._pivot_velocity = ZERO
        self.guessed = False
        """Whether it is in series, so that its pull is found with the others: see `start_from`."""
        self._bent = self._joined = False
        """Whether the rope wraps an edge, and whether its rows act on both ends. They can do so
        only while it is straight."""
        self._direct = self._far_pull = self._free = self._guess = 0.0
        self._far, self._far_inverse = FIXED, 0.0
        self._feed = self._steady_feed = 0.0
        """m/s at which the far side's motion gives the body more rope, and the part of that which
        comes from things that the rope cannot move."""
        self._expected: float | None = None

    def measure(self, bends: list[Bend], h: float) -> bool:
        """Measure the rope, once its ends are prepared. Returns False if neither end can move."""
        self.body, self.anchor = self._attachments[0].end, self._attachments[1].end
        body, anchor = self.body, self.anchor
        self._h, self._bent, self._joined = h, bool(bends), anchor.node is not None and not bends
        points: list[Vector] = [anchor.position]
        velocities: list[Vector] = []
        pivot, pivot_velocity, span = anchor.position, anchor.velocity, 0.0
        for bend in bends:
            pivot_velocity = bend.velocity(h)
            span, pivot = span + distance(pivot, bend.point), bend.point
            points.append(pivot)
            velocities.append(pivot_velocity)
        points.append(body.position)
        line = along(body.position, pivot, -1.0)
        self._distance = size = norm(line)
        self.span = span = span + size
        if not span + norm(body.velocity) + norm(anchor.velocity) < inf:
            return False
        outward = unit(line if size > SHORTEST else along(body.velocity, pivot_velocity, -1.0), 0.0)
        inward = unit(along(points[1], anchor.position, -1.0), 0.0) if bends else outward
        self._outward, self._inward, self._pivot_velocity = outward, inward, pivot_velocity

        self._measure_far_side(points, bends, velocities)
        inverse = self._far_inverse + body.inverse_mass(outward)
        if not inverse > 0:
            return False
        self.mass = 1 / inverse
        free: float = dot(body.velocity, outward) - self._feed
        # An off-centre pull also turns the body, which bends the path of the point.
        last = 0.0 if self.guessed else self.state.impulse
        expected = min(last, max(free, 0.0) / inverse + last / 2)
        near, far = body.predicted(outward, -expected, h), anchor.predicted(inward, expected, h)
        self._sideways = sideways = across(
            along(near, pivot_velocity if bends else far, -1.0), outward
        )
        self._free, self._across = free, norm(sideways)
        drift = dot(body.curve, outward) - dot(anchor.curve, inward)
        for index in range(len(bends)):
            # Each other stretch also grows as it turns.
            line = along(points[index + 1], points[index], -1.0)
            turning = norm(cross(along(velocities[index], far, -1.0), unit(line, 0.0)))
            drift += (hypot(norm(line), turning * h) - norm(line)) / h
            far = velocities[index]
        self._drift = drift
        swing = drift - outward_speed(size, size, norm(sideways), h)
        self.rate = free + swing
        pulled = dot(body.acceleration, outward) - dot(anchor.acceleration, inward)
        self.outward_acceleration = 2 * swing / h + pulled
        return True

    def least_span(self) -> float:
        """The shortest span, in metres, at which the step can follow the body round its pivot."""
        return self.span - self._distance + tightest_orbit(self._distance, self._across, self._h)

    def resisted_rate(self) -> float:
        """`rate`, if the far side is held back as it was in the last step."""
        return self.rate + self.state.resistance * self._far_inverse

    def excess(self, reach: float) -> float:
        """m/s by which the ends part too fast for the span to end this step at `reach`."""
        return self._free - self._allowed(reach)

    def loads(self) -> list[tuple[Any, Vector, Vector]]:
        """Each body that it pulls, with the force and the torque for each newton of tension."""
        body, anchor, pull = self.body, self.anchor, scaled(self._outward, -1.0)
        loads = [(body.node, pull, cross(body.lever, pull))]
        if self._joined:
            return [*loads, (anchor.node, self._inward, cross(anchor.lever, self._inward))]
        return loads + [(n, as_vector(f), as_vector(t)) for n, (f, t) in self._far.loads.items()]

    def start_from(self, guess: float, winched: float) -> None:
        """So many N s of this step's pull have been applied, and `winched` of them by the winch."""
        self._guess, self._hold.guess, self._winch.guess = guess, guess - winched, winched

    def hold(self, reach: float, cap: float) -> None:
        """Let the span end this step no longer than `reach`, with an impulse of at most `cap`."""
        self._brake(reach)
        if not self._far_inverse and self._feed < -STALL_SPEED and self._is_blocked():
            # Nothing stops a keyed anchor. Any harder, its pull would swing the body from side to
            # side faster than the step can follow.
            cap = min(cap, self.mass * self._distance / self._h / 2)
        self._aim(self._hold, max(self._allowed(reach), self._least_parting()), cap)

    def winch(self, reach: float, cap: float) -> None:
        """The same, for a shorter reach. Call it after `hold`."""
        if self.state.pressure and not (self._far_inverse or self._guess):
            # Bullet aims a contact's friction against the slip that it sees before solving, so a
            # pull that only comes in the solver would drag the body along the obstacle.
            self._direct = HEAD_START * min(self.state.pressure, cap)
            self.body.push(scaled(self._outward, -self._direct))
        self._aim(self._winch, self._allowed(reach), cap - self._direct)

    def pull(self, impulse: float) -> None:
        """Apply an impulse that does not depend on contacts."""
        self._direct = impulse
        if impulse:
            self.body.push(scaled(self._outward, -impulse))
            self._far.pull(impulse)
            if self._joined:
                self.anchor.push(scaled(self._inward, impulse))
            if self._far_inverse:
                self._expected = self._feed + impulse * self._far_inverse

    def apply(self) -> None:
        """Hand the step's rows to Bullet, and keep both ends from passing through anything."""
        body, anchor, sim = self.body, self.anchor, self._sim
        max_impulse = max(self.rate, 0.0) * self.mass
        if body.may_tunnel(max_impulse, self._h):
            sim.sweeps.guard(body.body)
        if anchor.may_tunnel(max_impulse, self._h):
            sim.sweeps.guard(anchor.body)
        if sim.followers:
            note = sim.shared(Followers).loads.note
            for node in (anchor.node,) if self._joined else self._far.loads or (None,):
                note(body.node, node, joined=True)
        if self._hold.asked:
            frames = self._frames()
            self._set_row(self._hold, frames)
            if self._winch.asked:
                self._set_row(self._winch, frames)

    def collect(self) -> bool:
        """After the step, note the whole impulse. Returns whether the winch was at its limit."""
        state, winch = self.state, self._winch
        wound = _spent(winch)
        stalled = winch.asked and wound >= (winch.cap - winch.guess) - 1e-5 * winch.cap
        state.impulse = max(self._direct + self._guess + _spent(self._hold) + wound, 0.0)
        self.sunk = self._depth() if stalled else 0.0
        if not stalled:
            state.easing = 0.0
        elif self.sunk > SINKING:
            state.easing += (1 - state.easing) * easing(self._h, EASE_TIME)
        elif state.easing:  # It stays above 0 for as long as this stall lasts.
            state.easing = max(state.easing - self._h / RESUME_TIME, 1e-9)
        if self._joined and state.impulse and self._may_touch():
            self._undo_rubbing()
        state.resistance = state.pressure = 0.0
        if self._expected is not None:
            # The speed that the far side failed to gain shows how much held it back: friction on a
            # floor, say, or its drive.
            resistance = (self._expected - self._present_feed()) / self._far_inverse
            free = self._far.edges or self._direct
            state.resistance = resistance if free else min(max(resistance, 0.0), self._far_pull)
        self._free += self._guess / self.mass
        self._hold.asked = winch.asked = False
        self._direct, self._far_pull, self._expected = 0.0, 0.0, None
        self.start_from(0.0, 0.0)
        return stalled

    def damp_stall(self) -> None:
        """After a step: calm a body that the rope only presses against an obstacle.

        Bullet has no rolling resistance, and the rope does work on each overlap that Bullet undoes.
        Left alone, a round body would rock under a ledge for ever, and ever harder.
        """
        rate = dot(self.body.present_velocity(), self._outward) - self._present_feed()
        resisted = self.state.impulse - (self._free - rate) * self.mass
        if rate < -STALL_SPEED or not resisted > STALL_SHARE * self.state.impulse > 0:
            return
        if self._is_blocked():
            self.state.pressure = min(resisted, self.state.impulse)
            self._damp(self.state.pressure)

    def save(self) -> SavedSolver:
        return SavedSolver(self.state, list(self._rows))

    def load(self, state: SavedSolver | None) -> None:
        warm_start, rows = state or (None, [])
        self.state = warm_start or WarmStart()
        self.drop_caches()
        if rows != list(self._rows):
            self.remove()
            for name, joined in rows:
                self._row(name, joined)

    def remove(self) -> None:
        self._hold.row = self._winch.row = None
        while self._rows:
            self._rows.popitem()[1].remove()

    def _least_parting(self) -> float:
        """The least speed of parting that a contact of the body with its own free anchor allows.

        No pull can beat that contact. If it tried, both impulses would grow with each of Bullet's
        iterations, and the friction that goes with them would spin the pair up.
        """
        body, anchor = self.body, self.anchor
        if self._joined and self._may_touch():
            hit = last_contact(self._sim.bullet, body.node, anchor.node)[0]
            facing = dot(as_vector(hit.normal), self._outward) if hit else 0.0
            if hit and facing > STALL_FACING and blocks(self._sim.bullet, body.node)(anchor.node):
                gap: float = hit.distance
                return -(gap if gap > 0 else CONTACT_ERP * gap) / facing / self._h
        return -inf

    def _depth(self) -> float:
        """Metres that the body was inside anything in the rope's way, as the last step began."""
        depth = 0.0
        for other, sign, manifold in self._sim.manifolds.graph().get(self.body.node, ()):
            if most_along(manifold, scaled(self._outward, sign)) > STALL_FACING and is_solid(other):
                depth = max(depth, -least_gap(manifold))
        return depth

    def _may_touch(self) -> bool:
        """Whether the bodies at its two ends are near enough to."""
        body, anchor = self.body, self.anchor
        return distance(body.centre, anchor.centre) < body.radius() + anchor.radius()

    def _undo_rubbing(self) -> None:
        """Keep the angular momentum of a body and its anchor that are clamped together.

        Bullet rubs each body at its own surface. Those are a little apart, which makes a couple
        that would spin a clamped pair up or down. That is taken back here.
        """
        body, anchor, couple = self.body.node, self.anchor.node, LVector3f()
        for other, _, manifold in self._sim.manifolds.graph().get(body, ()):
            for point in manifold.get_manifold_points() if other == anchor else ():
                impulse = applied_impulse(point)
                couple += (point.position_world_on_a - point.position_world_on_b).cross(impulse)
        share = self.body.mass / (self.body.mass + self.anchor.mass or 1.0)
        body.apply_torque_impulse(couple * -share)
        anchor.apply_torque_impulse(couple * (share - 1))

    def _is_blocked(self) -> bool:
        """Whether the body touches something that stands between it and the rope's pull."""
        touching = contacts(self._sim.bullet, self.body.node, within=STALL_GAP)
        return any(dot(as_vector(hit.normal), self._outward) > STALL_FACING for hit in touching)

    def _frames(self) -> Any:
        """For a row: on the anchor's body or in the world, and on the body."""
        body, anchor = self.body, self.anchor
        pull, knot = scaled(self._outward, -1.0), along(body.centre, body.lever, 1.0)
        if not self._joined:
            return world_frame(knot, pull), body.knot()
        # The anchor is pulled along a parallel line, through the point where it is tied.
        tied_at = along(anchor.centre, anchor.lever, 1.0)
        level = along(tied_at, pull, dot(along(knot, tied_at, -1.0), pull))
        return anchor.frame(level, pull), body.knot()

    def _row(self, name: str, joined: bool) -> Row:
        if (name, joined) not in self._rows:
            ends = self.anchor.body if joined else None, self.body.body
            reversible = name.startswith(REVERSIBLE)
            self._rows[name, joined] = Row(self._sim.bullet, *ends, reversible=reversible)
        return self._rows[name, joined]

    def _set_row(self, wanted: RopeRow, frames: Any) -> None:
        # The far side of a wrapped rope is beyond a row's reach, so its share stays as applied.
        spare = wanted.guess if self._joined or not self._far_inverse else 0.0
        row = self._row(REVERSIBLE + wanted.name if spare else wanted.name, self._joined)
        if wanted.cap > 0:
            row.set_frames(frames[0], frames[1])
            row.hold(-wanted.speed * self._h, wanted.cap - wanted.guess, spare)
            wanted.row = row

    def _damp(self, pressure: float) -> None:
        """Slow the spin, and the motion across the rope. A dynamic anchor takes the reaction."""
        node, outward = self.body.node, single(self._outward)
        other = self.anchor if self._joined and self.anchor.mass else None
        drift, spin = LVector3f(node.get_linear_velocity()), LVector3f(node.get_angular_velocity())
        levers = {node: LVector3f()}
        if other:
            levers[other.node] = single(position_of(node) - position_of(other.node))
            drift -= point_velocity(other.node, levers[other.node])
            spin -= other.node.get_angular_velocity()
        else:
            anchor = self._attachments[1]
            drift -= single(self._pivot_velocity if self._bent else anchor.velocity())
        if not self.body.mass or (other and other.node.angular_velocity.length() > WHIRL):
            return
        drift -= outward * drift.dot(outward)
        share, axis = 1 - exp(-pressure / (node.get_mass() * CALM_SPEED)), spin.normalized()
        linear = sum(inverse_mass(*end, drift.normalized()) for end in levers.items())
        angular = sum(spin_response(end, axis).dot(axis) for end in levers)
        for (end, lever), part in zip(levers.items(), (-share, share), strict=False):
            end.apply_impulse(drift * (part / linear if linear > 0 else 0.0), LPoint3f(lever))
            end.apply_torque_impulse(spin * (part / angular if angular > 0 else 0.0))

    def _brake(self, reach: float) -> None:
        """Slow a body that circles on a very short rope, too fast for a pull to hold it in one
        step."""
        fastest = TIGHTEST * max(reach - self.span + self._distance, 0.0) / self._h
        if self._across <= fastest:
            return
        share = 1 - fastest / self._across
        direction = unit(self._sideways, 0.0)
        inverse = self.body.inverse_mass(direction)
        inverse += self.anchor.inverse_mass(direction) if self._joined else 0.0
        if inverse > 0:
            self.body.push(scaled(self._sideways, -share / inverse))
            if self._joined:
                self.anchor.push(scaled(self._sideways, share / inverse))
            self._across *= 1 - share

    def _allowed(self, reach: float) -> float:
        """The fastest that the ends may part, along the rope, for the span to end at `reach`."""
        free = max(reach - self.span + self._distance, 0.0)
        return outward_speed(self._distance, free, self._across, self._h) - self._drift

    def _aim(self, wanted: RopeRow, speed: float, cap: float) -> None:
        if not self._joined:
            speed += self._feed
            if self._far_inverse:
                speed += self._share_pull(speed, cap - wanted.guess)
        wanted.asked, wanted.speed, wanted.cap = True, speed, cap

    def _share_pull(self, speed: float, cap: float) -> float:
        """Give the far side of a wrapped rope its pull. Returns the feed that it should gain."""
        inverse, resistance = self._far_inverse, self.state.resistance
        excess = dot(self.body.velocity, self._outward) - speed + resistance * inverse
        impulse = max(min(excess * self.mass, cap), self._far_pull)
        self._far.pull(impulse - self._far_pull)
        self._far_pull, self._expected = impulse, self._feed + impulse * inverse
        return max(impulse - resistance, -inf if self._far.edges else 0.0) * inverse

    def _measure_far_side(
        self, points: list[Vector], bends: list[Bend], velocities: list[Vector]
    ) -> None:
        """Find how the anchor and any moving edges feed rope to the body, and yield to its pull."""
        anchor, feed = self.anchor, 0.0
        edges: list[Pull] = []
        for index, bend in enumerate(bends):
            corner = points[index + 1]
            pull = unit(points[index + 2] - corner, 0.0) + unit(points[index] - corner, 0.0)
            feed += dot(velocities[index], pull)
            if is_dynamic(bend.node):
                edges.append((bend.node, lever_arm(bend.node, corner), single(pull)))
        self._far, self._far_inverse, self._steady_feed = FIXED, 0.0, feed
        self._feed = feed + dot(anchor.velocity, self._inward)
        if self._joined:
            self._far_inverse = anchor.inverse_mass(self._inward)
        elif anchor.node is not None or edges:
            tied = anchor.node, single(anchor.lever), single(self._inward)
            self._far = FarSide([] if anchor.node is None else [tied], edges)
            self._far_inverse = self._far.inverse_mass
            self._steady_feed -= self._far.edge_feed()

    def _present_feed(self) -> float:
        anchor = dot(self._attachments[1].velocity(), self._inward)
        return anchor + self._far.edge_feed() + self._steady_feed


def _spent(wanted: RopeRow) -> float:
    """After the step: the impulse that its row added to the guess. The row is put to rest."""
    row, wanted.row = wanted.row, None
    if row is None:
        return 0.0
    impulse: float = row.push
    row.rest()
    return impulse
