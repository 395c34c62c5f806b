"""A rope's tension during one step: how its ends would part, and the pull that stops them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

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
    norm,
    scaled,
    unit,
)
from followrig.bullet.dynamics import inverse_mass, lever_arm, point_velocity, spin_response
from followrig.bullet.queries import contacts, is_dynamic
from followrig.follow.system import Followers
from followrig.joints.rows import Row
from followrig.rope.attachments import Attachment, BodyAttachment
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

WHIRL = 0.25
"""rad/s. A body is not damped against an anchor that spins faster than this, since damping lets
their contact spin the pair up."""


@saved("tether.warm_start")
@dataclass(slots=True)
class WarmStart:
    """Impulses of the last step, in N s: the rope's pull, and the resistance of the far side."""

    impulse: float = 0.0
    resistance: float = 0.0
    pressure: float = 0.0
    """The part of the pull that only pressed the body against an obstacle."""


@saved("tether.solver")
class SavedSolver(NamedTuple):
    warm_start: WarmStart
    rows: list[tuple[str, bool]]


class TensionSolver:
    """All but `state` is worked out anew in each step."""

    def __init__(self, sim: Simulation, body: BodyAttachment, anchor: Attachment) -> None:
        self._sim, self._body, self._anchor, self.state = sim, body, anchor, WarmStart()
        self._other = anchor if isinstance(anchor, BodyAttachment) else None
        self._rows: dict[tuple[str, bool], Row] = {}
        """By name, and by whether it joins both ends."""
        self.drop_caches()

    def drop_caches(self) -> None:
        self._aims: dict[str, tuple[float, float]] = {}
        """Each row's target speed and maximum impulse."""
        self.span = self.mass = 0.0
        """Metres, and the effective mass of both ends along the rope."""
        self.rate = 0.0
        """m/s at which the span would grow in this step with no pull."""
        self.outward_acceleration = 0.0
        """m/s^2, from gravity, applied forces and the swing."""
        self._h = self._distance = self._across = self._drift = 0.0
        self._outward = self._inward = self._sideways = ZERO
        """The rope's direction at the body, the direction in which it pulls the anchor, and the
        body's velocity across the rope."""
        self._pivot_velocity = ZERO
        self._bent = self._joined = False
        """Whether the rope wraps an edge, and whether its rows act on both ends. They can do so
        only while it is straight."""
        self._direct = self._far_pull = self._free = 0.0
        self._far = FIXED
        self._feed = self._steady_feed = 0.0
        """m/s at which the far side's motion gives the body more rope, and the part of that which
        comes from things that the rope cannot move."""
        self._expected: float | None = None

    def measure(self, bends: list[Bend], h: float) -> bool:
        """Measure the rope, once its ends are prepared. Returns False if neither end can move."""
        body: End = self._body.end
        anchor: End = self._anchor.end
        self._h, self._bent, self._joined = h, bool(bends), self._other is not None and not bends
        points, pivot, pivot_velocity = [anchor.position], anchor.position, anchor.velocity
        velocities, span = [], 0.0
        for bend in bends:
            corner, pivot_velocity = as_vector(bend.point), as_vector(bend.velocity(h))
            span, pivot = span + distance(pivot, corner), corner
            points.append(corner)
            velocities.append(pivot_velocity)
        points.append(body.position)
        line = along(body.position, pivot, -1.0)
        self._distance = size = norm(line)
        self.span = span = span + size
        if not span + norm(body.velocity) + norm(anchor.velocity) < math.inf:
            return False
        outward = unit(line if size > SHORTEST else along(body.velocity, pivot_velocity, -1.0), 0.0)
        inward = unit(along(points[1], anchor.position, -1.0), 0.0) if bends else outward
        self._outward, self._inward, self._pivot_velocity = outward, inward, pivot_velocity

        self._measure_far_side(points, bends, velocities)
        inverse: float = self._far.inverse_mass + body.inverse_mass(outward)
        if not inverse > 0:
            return False
        self.mass = 1 / inverse
        free: float = dot(body.velocity, outward) - self._feed
        # An off-centre pull also turns the body, which bends the path of the point.
        last: float = self.state.impulse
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
            drift += (math.hypot(norm(line), turning * h) - norm(line)) / h
            far = velocities[index]
        self._drift = drift
        swing = drift - outward_speed(size, size, norm(sideways), h)
        self.rate = free + swing
        pulled = dot(body.acceleration, outward) - dot(anchor.acceleration, inward)
        self.outward_acceleration = 2 * swing / h + pulled
        return True

    @property
    def least_span(self) -> float:
        """The shortest span, in metres, at which the step can follow the body round its pivot."""
        return self.span - self._distance + tightest_orbit(self._distance, self._across, self._h)

    @property
    def resisted_rate(self) -> float:
        """`rate`, if the far side is held back as it was in the last step."""
        return self.rate + self.state.resistance * self._far.inverse_mass

    def hold(self, reach: float, cap: float) -> None:
        """Let the span end this step no longer than `reach`, with an impulse of at most `cap`."""
        self._brake(reach)
        if not self._far.inverse_mass and self._feed < -STALL_SPEED and self._is_blocked():
            # Nothing stops a keyed anchor. Any harder, its pull would swing the body from side to
            # side faster than the step can follow.
            cap = min(cap, self.mass * self._distance / self._h / 2)
        self._aim("hold", reach, cap)

    def winch(self, reach: float, cap: float) -> None:
        """The same, for a shorter reach. Call it after `hold`."""
        if self.state.pressure and not self._far.inverse_mass:
            # Bullet aims a contact's friction against the slip that it sees before solving, so a
            # pull that only comes in the solver would drag the body along the obstacle.
            self._direct = HEAD_START * min(self.state.pressure, cap)
            self._body.push(scaled(self._outward, -self._direct))
        self._aim("winch", reach, cap - self._direct)

    def pull(self, impulse: float) -> None:
        """Apply an impulse that does not depend on contacts."""
        self._direct = impulse
        if impulse:
            self._body.push(scaled(self._outward, -impulse))
            self._far.pull(impulse)
            if self._far.inverse_mass:
                self._expected = self._feed + impulse * self._far.inverse_mass

    def apply(self) -> None:
        """Hand the step's rows to Bullet, and keep both ends from passing through anything."""
        body, other, sim, h = self._body, self._other, self._sim, self._h
        max_impulse = max(self.rate, 0.0) * self.mass
        if body.may_tunnel(max_impulse, h):
            sim.sweeps.guard(body.body)
        if other is not None and other.may_tunnel(max_impulse, h):
            sim.sweeps.guard(other.body)
        for node in (self._far.loads or [None]) if sim.followers else ():
            sim.shared(Followers).loads.note(body.node, node, joined=True)
        frames = None
        for name, (speed, cap) in self._aims.items():
            row = self._row(name, self._joined)
            if cap > 0:
                frames = frames or self._frames()
                row.set_frames(*frames)
                row.hold(-speed * h, cap)

    def collect(self) -> tuple[float, bool]:
        """After the step: the whole impulse, and whether the winch was at its limit."""
        impulse, stalled = self._direct, False
        for name, (_, cap) in self._aims.items():
            own = 0.0
            if cap > 0:
                row = self._rows[name, self._joined]
                own = abs(row.push)
                row.rest()
            impulse += own
            stalled = stalled or (name == "winch" and own >= cap * (1 - 1e-5))
        self.state.resistance = self.state.pressure = 0.0
        if self._expected is not None:
            # The speed that the far side failed to gain shows how much held it back: friction on a
            # floor, say, or its drive.
            resistance = (self._expected - self._present_feed()) / self._far.inverse_mass
            free = self._far.edges or self._direct
            self.state.resistance = resistance if free else min(max(resistance, 0), self._far_pull)
        self.state.impulse = impulse
        self._direct, self._far_pull, self._expected, self._aims = 0.0, 0.0, None, {}
        return self.state.impulse, stalled

    def damp_stall(self) -> None:
        """After a step: calm a body that the rope only presses against an obstacle.

        Bullet has no rolling resistance, and the rope does work on each overlap that Bullet undoes.
        Left alone, a round body would rock under a ledge for ever, and ever harder.
        """
        body = self._body
        rate = dot(as_vector(body.present_velocity()), self._outward) - self._present_feed()
        resisted = self.state.impulse - (self._free - rate) * self.mass
        if rate < -STALL_SPEED or not resisted > STALL_SHARE * self.state.impulse > 0:
            return
        if self._is_blocked():
            self.state.pressure = min(resisted, self.state.impulse)
            self._damp(self.state.pressure)

    def save(self) -> SavedSolver:
        return SavedSolver(self.state, list(self._rows))

    def load(self, state: SavedSolver | None) -> None:
        self.state, rows = state or SavedSolver(WarmStart(), [])
        if rows != list(self._rows):
            self.remove()
            for row in rows:
                self._row(*row)

    def remove(self) -> None:
        while self._rows:
            self._rows.popitem()[1].remove()

    def _is_blocked(self) -> bool:
        """Whether the body touches something that stands between it and the rope's pull."""
        touching = contacts(self._sim.bullet, self._body.node, within=STALL_GAP)
        return any(dot(as_vector(hit.normal), self._outward) > STALL_FACING for hit in touching)

    def _frames(self) -> tuple[object, object]:
        """For a row: on the anchor's body or in the world, and on the body."""
        body: End = self._body.end
        anchor: End = self._anchor.end
        pull, knot = scaled(self._outward, -1.0), along(body.centre, body.lever, 1.0)
        if not self._joined:
            return world_frame(knot, pull), body.knot()
        # The anchor is pulled along a parallel line, through the point where it is tied.
        tied_at = along(anchor.centre, anchor.lever, 1.0)
        level = along(tied_at, pull, dot(along(knot, tied_at, -1.0), pull))
        return anchor.frame(level, pull), body.knot()

    def _row(self, name: str, joined: bool) -> Row:
        if (name, joined) not in self._rows:
            other = self._other.body if joined and self._other else None
            self._rows[name, joined] = Row(self._sim.bullet, other, self._body.body)
        return self._rows[name, joined]

    def _damp(self, pressure: float) -> None:
        """Slow the spin, and the motion across the rope. A dynamic anchor takes the reaction."""
        node, outward = self._body.node, single(self._outward)
        other = self._other if self._joined and self._other and self._other.body.dynamic else None
        drift, spin = LVector3f(node.get_linear_velocity()), LVector3f(node.get_angular_velocity())
        levers = {node: LVector3f()}
        if other:
            levers[other.node] = single(self._body.end.centre - other.end.centre)
            drift -= point_velocity(other.node, levers[other.node])
            spin -= other.node.get_angular_velocity()
        else:
            drift -= single(self._pivot_velocity) if self._bent else self._anchor.present_velocity()
        if not self._body.body.dynamic or (other and other.node.angular_velocity.length() > WHIRL):
            return
        drift -= outward * drift.dot(outward)
        share, axis = 1 - math.exp(-pressure / (node.get_mass() * CALM_SPEED)), spin.normalized()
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
        ends = [self._body, self._other] if self._joined and self._other else [self._body]
        inverse = sum(tied.end.inverse_mass(direction) for tied in ends)
        if inverse > 0:
            for end, sign in zip(ends, (-1, 1), strict=False):
                end.push(self._sideways * (sign * share / inverse))
            self._across *= 1 - share

    def _allowed(self, reach: float) -> float:
        """The fastest that the ends may part, along the rope, for the span to end at `reach`."""
        free = max(reach - self.span + self._distance, 0.0)
        return outward_speed(self._distance, free, self._across, self._h) - self._drift

    def _aim(self, name: str, reach: float, cap: float) -> None:
        speed = self._allowed(reach)
        if not self._joined:
            speed += self._feed
            if self._far.inverse_mass:
                speed += self._share_pull(speed, cap)
        self._aims[name] = speed, cap

    def _share_pull(self, speed: float, cap: float) -> float:
        """Give the far side of a wrapped rope its pull. Returns the feed that it should gain."""
        inverse, resistance = self._far.inverse_mass, self.state.resistance
        excess = dot(self._body.end.velocity, self._outward) - speed + resistance * inverse
        impulse = max(min(excess * self.mass, cap), self._far_pull)
        self._far.pull(impulse - self._far_pull)
        self._far_pull, self._expected = impulse, self._feed + impulse * inverse
        return max(impulse - resistance, -math.inf if self._far.edges else 0.0) * inverse

    def _measure_far_side(
        self, points: list[Vector], bends: list[Bend], velocities: list[Vector]
    ) -> None:
        """Find how the anchor and any moving edges feed rope to the body, and yield to its pull."""
        anchor: End = self._anchor.end
        other, feed = self._other, 0.0
        edges: list[Pull] = []
        for index, bend in enumerate(bends):
            corner: Vector = points[index + 1]
            pull = unit(points[index + 2] - corner, 0.0) + unit(points[index] - corner, 0.0)
            feed += dot(velocities[index], pull)
            if is_dynamic(bend.node):
                edges.append((bend.node, lever_arm(bend.node, bend.point), single(pull)))
        self._far, self._steady_feed = FIXED, feed
        self._feed = feed + dot(anchor.velocity, self._inward)
        if other is not None or edges:
            tied = [(other.node, single(anchor.lever), single(self._inward))] if other else []
            self._far = FarSide(tied, edges)
            self._steady_feed -= self._far.edge_feed()

    def _present_feed(self) -> float:
        anchor = dot(as_vector(self._anchor.present_velocity()), self._inward)
        return anchor + self._far.edge_feed() + self._steady_feed
