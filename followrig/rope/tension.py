"""A rope's tension during one step: how its ends would part, and the pull that stops them."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LPoint3f, LVector3f

from followrig.base.saved import saved
from followrig.bullet.dynamics import inverse_mass, lever_arm, point_velocity, spin_response
from followrig.bullet.queries import contacts, is_dynamic
from followrig.follow.system import Followers
from followrig.joints.frames import Frame
from followrig.joints.rows import Row
from followrig.rope.attachments import Attachment, BodyAttachment
from followrig.rope.edges import Bend
from followrig.rope.tether_law import TIGHTEST, length, outward_speed, tightest_orbit
from followrig.world.simulation import Simulation

SHORTEST = 1e-4
"""Metres. A shorter stretch of rope has no direction to pull in."""

STALL_SPEED, STALL_SHARE, STALL_GAP, STALL_FACING = 0.25, 0.05, 0.01, 0.7
"""A body has stalled if it nears its anchor at under STALL_SPEED m/s, while obstacles take at least
STALL_SHARE of the pull. One must be within STALL_GAP metres, and the cosine between its normal and
the rope must be above STALL_FACING."""

CALM_SPEED = 2.0
"""m/s. Rocking loses 63% in the time that the pressure would take to give the body this speed."""

WHIRL = 0.25
"""rad/s. A body is not damped against an anchor that spins faster than this, since damping lets
their contact spin the pair up."""


@saved("tether.warm_start")
@dataclass(slots=True)
class WarmStart:
    """Impulses of the last step, in N s: the rope's pull, and the resistance of the far side.

    The far side of a wrapped rope is its anchor, and the bodies whose edges it goes round.
    """

    impulse: float = 0.0
    resistance: float = 0.0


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
        self._h = self._distance = self._across = self._drift = self._far_inverse_mass = 0.0
        self._outward, self._inward, self._sideways = LVector3f(), LVector3f(), LVector3f()
        """The rope's direction at the body, the direction in which it pulls the anchor, and the
        body's velocity across the rope."""
        self._pivot_velocity = LVector3f()
        self._bent = self._joined = False
        """Whether the rope wraps an edge, and whether its rows act on both ends. They can do so
        only while it is straight."""
        self._direct = self._far_pull = self._free = 0.0
        self._far: dict[BulletRigidBodyNode, tuple[LVector3f, LVector3f]] = {}
        """The far side: force and torque on the anchor and on wrapped bodies, per N of tension."""
        self._edges: list[tuple[BulletRigidBodyNode, LVector3f, LVector3f]] = []
        """Of each bend on a dynamic body: that, the lever arm, and the pull per N."""
        self._feed = self._steady_feed = 0.0
        """m/s at which the far side's motion gives the body more rope, and the part of that which
        comes from things that the rope cannot move."""
        self._expected: float | None = None

    def measure(self, bends: list[Bend], h: float) -> bool:
        """Measure the rope, once its ends are prepared. Returns False if neither end can move."""
        body, anchor = self._body, self._anchor
        points = [anchor.position, *(bend.point for bend in bends), body.position]
        self._h, self.span = h, length(points)
        self._distance = math.dist(points[-2], points[-1])
        if not math.isfinite(self.span + body.velocity.length() + anchor.velocity.length()):
            return False
        self._bent, self._joined = bool(bends), self._other is not None and not bends
        self._pivot_velocity = pivot = bends[-1].velocity(h) if bends else anchor.velocity
        direction = points[-1] - points[-2] if self._distance > SHORTEST else body.velocity - pivot
        self._outward = outward = direction.normalized()
        self._inward = inward = (points[1] - points[0]).normalized() if bends else outward

        self._measure_far_side(points, bends)
        inverse = self._far_inverse_mass + body.inverse_mass(outward)
        if not inverse > 0:
            return False
        self.mass = 1 / inverse
        self._free = free = body.velocity.dot(outward) - self._feed
        # An off-centre pull also turns the body, which bends the path of the point.
        expected = min(self.state.impulse, max(free, 0.0) * self.mass + self.state.impulse / 2)
        near = body.velocity + body.predict(outward * -expected, h) + body.curve
        far = anchor.velocity + anchor.predict(inward * expected, h) + anchor.curve
        parting = near - (pivot if bends else far)
        self._sideways = parting - outward * parting.dot(outward)
        self._across = self._sideways.length()
        self._drift = body.curve.dot(outward) - anchor.curve.dot(inward)
        if bends:
            # Each other stretch also grows as it turns.
            velocities = [far, *(bend.velocity(h) for bend in bends)]
            for index, (one, other) in enumerate(pairwise(velocities)):
                line = points[index + 1] - points[index]
                size, across = line.length(), (other - one).cross(line.normalized())
                self._drift += (math.hypot(size, across.length() * h) - size) / h
        swing = -self._allowed(self.span)
        self.rate = free + swing
        pulled = body.acceleration.dot(outward) - anchor.acceleration.dot(inward)
        self.outward_acceleration = 2 * swing / h + pulled
        return True

    @property
    def least_span(self) -> float:
        """The shortest span, in metres, at which the step can follow the body round its pivot."""
        return self.span - self._distance + tightest_orbit(self._distance, self._across, self._h)

    @property
    def resisted_rate(self) -> float:
        """`rate`, if the far side is held back as it was in the last step."""
        return self.rate + self.state.resistance * self._far_inverse_mass

    def hold(self, reach: float, cap: float) -> None:
        """Let the span end this step no longer than `reach`, with an impulse of at most `cap`."""
        self._brake(reach)
        if not self._far_inverse_mass and self._feed < -STALL_SPEED and self._is_blocked():
            # Nothing stops a keyed anchor. Any harder, its pull would swing the body from side to
            # side faster than the step can follow.
            cap = min(cap, self.mass * self._distance / self._h / 2)
        self._aim("hold", reach, cap)

    def winch(self, reach: float, cap: float) -> None:
        """The same, for a shorter reach. Call it after `hold`."""
        self._aim("winch", reach, cap)

    def pull(self, impulse: float) -> None:
        """Apply an impulse that does not depend on contacts."""
        self._direct = impulse
        if impulse:
            self._body.push(self._outward * -impulse)
            self._pull_far_side(impulse)
            if self._far_inverse_mass:
                self._expected = self._feed + impulse * self._far_inverse_mass

    def apply(self) -> None:
        """Hand the step's rows to Bullet, and keep both ends from passing through anything."""
        body, outward, h = self._body, self._outward, self._h
        max_impulse = max(self.rate, 0.0) * self.mass
        for end in filter(None, (body, self._other)):
            if end.may_tunnel(max_impulse, h):
                self._sim.sweeps.guard(end.body)
        loads = self._sim.shared(Followers).loads
        for node in self._far or [None]:
            loads.note(body.node, node, joined=True)
        other = self._other if self._joined else None
        for name, (speed, cap) in self._aims.items():
            row = self._row(name, self._joined)
            if cap > 0:
                far = Frame(other.centre, other.rotation) if other else Frame.of(None)
                poses = far, Frame(body.centre, body.rotation)
                tied_at = other.centre + other.lever if other else None
                row.place(poses, body.centre + body.lever, -outward, tied_at)
                row.hold(-speed * h, cap)

    def collect(self) -> tuple[float, bool]:
        """After the step: the whole impulse, and whether the winch was at its limit."""
        impulses = dict.fromkeys(("hold", "winch"), 0.0)
        for (name, _), row in self._rows.items():
            impulses[name] += row.impulse.length()
            row.rest()
        self.state.resistance = 0.0
        if self._expected is not None:
            # The speed that the far side failed to gain shows how much held it back: friction on a
            # floor, say, or its drive.
            resistance = (self._expected - self._present_feed()) / self._far_inverse_mass
            free = self._edges or self._direct
            self.state.resistance = resistance if free else min(max(resistance, 0), self._far_pull)
        self.state.impulse = self._direct + sum(impulses.values())
        stalled = impulses["winch"] >= self._aims.get("winch", (0, math.inf))[1] * (1 - 1e-5)
        self._direct, self._far_pull, self._expected, self._aims = 0.0, 0.0, None, {}
        return self.state.impulse, stalled

    def damp_stall(self) -> None:
        """After a step: calm a body that the rope only presses against an obstacle.

        Bullet has no rolling resistance, and the rope does work on each overlap that Bullet undoes.
        Left alone, a round body would rock under a ledge for ever, and ever harder.
        """
        body = self._body
        rate = body.present_velocity().dot(self._outward) - self._present_feed()
        resisted = self.state.impulse - (self._free - rate) * self.mass
        if rate < -STALL_SPEED or not resisted > STALL_SHARE * self.state.impulse > 0:
            return
        if self._is_blocked():
            self._damp(min(resisted, self.state.impulse))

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
        return any(hit.normal.dot(self._outward) > STALL_FACING for hit in touching)

    def _row(self, name: str, joined: bool) -> Row:
        if (name, joined) not in self._rows:
            other = self._other.body if joined and self._other else None
            self._rows[name, joined] = Row(self._sim.bullet, other, self._body.body)
        return self._rows[name, joined]

    def _damp(self, pressure: float) -> None:
        """Slow the spin, and the motion across the rope. A dynamic anchor takes the reaction."""
        node, outward = self._body.node, self._outward
        other = self._other if self._joined and self._other and self._other.body.dynamic else None
        drift, spin = LVector3f(node.get_linear_velocity()), LVector3f(node.get_angular_velocity())
        levers = {node: LVector3f()}
        if other:
            levers[other.node] = self._body.centre - other.centre
            drift -= point_velocity(other.node, levers[other.node])
            spin -= other.node.get_angular_velocity()
        else:
            drift -= self._pivot_velocity if self._bent else self._anchor.present_velocity()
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
        direction = self._sideways.normalized()
        ends = [self._body, self._other] if self._joined and self._other else [self._body]
        inverse = sum(end.inverse_mass(direction) for end in ends)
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
            if self._far_inverse_mass:
                speed += self._share_pull(speed, cap)
        self._aims[name] = speed, cap

    def _share_pull(self, speed: float, cap: float) -> float:
        """Give the far side of a wrapped rope its pull. Returns the feed that it should gain."""
        inverse, resistance = self._far_inverse_mass, self.state.resistance
        excess = self._body.velocity.dot(self._outward) - speed + resistance * inverse
        impulse = max(min(excess * self.mass, cap), self._far_pull)
        self._pull_far_side(impulse - self._far_pull)
        self._far_pull, self._expected = impulse, self._feed + impulse * inverse
        return max(impulse - resistance, -math.inf if self._edges else 0.0) * inverse

    def _pull_far_side(self, impulse: float) -> None:
        for node, (force, torque) in self._far.items():
            node.set_active(True)
            node.apply_central_impulse(force * impulse)
            node.apply_torque_impulse(torque * impulse)

    def _measure_far_side(self, points: list[LPoint3f], bends: list[Bend]) -> None:
        """Find how the anchor and any moving edges feed rope to the body, and yield to its pull."""
        pulls = [(self._other.node, self._other.lever, self._inward)] if self._other else []
        self._feed, self._edges = self._anchor.velocity.dot(self._inward), []
        for before, bend, after in zip(points, bends, points[2:], strict=False):
            pull = (after - bend.point).normalized() + (before - bend.point).normalized()
            self._feed += bend.velocity(self._h).dot(pull)
            if is_dynamic(bend.node):
                self._edges.append((bend.node, lever_arm(bend.node, bend.point), pull))
        self._far = {node: (LVector3f(), LVector3f()) for node, _, _ in pulls + self._edges}
        for node, lever, pull in pulls + self._edges:
            force, torque = self._far[node]
            self._far[node] = force + pull, torque + lever.cross(pull)
        self._far_inverse_mass = sum(
            inverse_mass(node, LVector3f(), force) + spin_response(node, torque).dot(torque)
            for node, (force, torque) in self._far.items()
            if is_dynamic(node)
        )
        self._steady_feed = self._feed - self._anchor.velocity.dot(self._inward) - self._edge_feed()

    def _edge_feed(self) -> float:
        return sum(point_velocity(node, lever).dot(pull) for node, lever, pull in self._edges)

    def _present_feed(self) -> float:
        anchor = self._anchor.present_velocity().dot(self._inward)
        return anchor + self._edge_feed() + self._steady_feed
