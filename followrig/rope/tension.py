"""A rope's tension during one step: how its ends would part, and the pull that stops them."""

import math
from dataclasses import dataclass

from panda3d.bullet import BulletWorld
from panda3d.core import LPoint3f, LVector3f

from followrig.bullet.dynamics import inverse_mass, point_velocity, spin_response
from followrig.bullet.queries import contacts
from followrig.joints.distance import DistanceRow
from followrig.rope.attachments import Attachment, BodyAttachment
from followrig.rope.tether_law import TIGHTEST, length, outward_speed, tightest_orbit

SHORTEST = 1e-4
"""Metres. A shorter stretch of rope has no direction to pull in."""

STALL_SPEED, STALL_SHARE, STALL_GAP, STALL_FACING = 0.25, 0.05, 0.01, 0.7
"""A stalled body closes on its anchor at under so many m/s. An obstacle takes this share of
the pull, within so many metres, and faces along the rope within this cosine."""

CALM_SPEED = 2.0
"""m/s. Rocking loses 63% in the time that the pressure would take to give the body this speed."""

WHIRL = 0.25
"""rad/s. A faster anchor is left alone: Bullet's contact spins up a pair that turns as one."""


@dataclass(slots=True)
class WarmStart:
    """N s, in the last step: the rope's pull, and what else held back a wrapped, dynamic anchor."""

    impulse: float = 0.0
    resistance: float = 0.0


class TensionSolver:
    """All but `state` is worked out anew in each step."""

    def __init__(self, bullet: BulletWorld, body: BodyAttachment, anchor: Attachment) -> None:
        self._bullet, self._body, self._anchor, self.state = bullet, body, anchor, WarmStart()
        self._other = anchor if isinstance(anchor, BodyAttachment) else None
        self._rows: dict[tuple[str, bool], DistanceRow] = {}
        self._aims: dict[str, tuple[float, float]] = {}
        """Each row's speed and cap."""
        self.span = self.mass = 0.0
        """Metres, and the effective mass of both ends along the rope."""
        self.rate = 0.0
        """m/s at which the span would grow in this step with no pull."""
        self.outward_acceleration = 0.0
        """m/s^2, from gravity, applied forces and the swing."""
        self._h = self._distance = self._across = self._drift = self._anchor_inverse_mass = 0.0
        self._outward, self._inward, self._sideways = LVector3f(), LVector3f(), LVector3f()
        """Along the rope at the body; the way that it pulls the anchor; the velocity across it."""
        self._bent = self._joined = False
        """Whether it wraps an edge, and whether one row joins two bodies, as none then can."""
        self._direct = self._anchor_pull = self._free = 0.0
        self._expected: LVector3f | None = None

    def measure(self, bends: list[LPoint3f], h: float) -> bool:
        """Look at the ends, once they are prepared. False if there is nothing to pull on."""
        body, anchor = self._body, self._anchor
        points = [anchor.position, *bends, body.position]
        self._h, self.span = h, length(points)
        self._distance = math.dist(points[-2], points[-1])
        if not math.isfinite(self.span + body.velocity.length() + anchor.velocity.length()):
            return False
        self._bent, self._joined = bool(bends), self._other is not None and not bends
        parting = body.velocity if bends else body.velocity - anchor.velocity
        way = points[-1] - points[-2] if self._distance > SHORTEST else parting
        self._outward = outward = way.normalized()
        self._inward = inward = (points[1] - points[0]).normalized() if bends else outward

        self._anchor_inverse_mass = anchor.inverse_mass(inward)
        inverse = self._anchor_inverse_mass + body.inverse_mass(outward)
        if not inverse > 0:
            return False
        self.mass = 1 / inverse
        self._free = free = body.velocity.dot(outward) - anchor.velocity.dot(inward)
        # An off-centre pull also turns the body, which bends the path of the point.
        expected = min(self.state.impulse, max(free, 0.0) * self.mass + self.state.impulse / 2)
        near = body.velocity + body.predict(outward * -expected, h) + body.curve
        far = anchor.velocity + anchor.predict(inward * expected, h) + anchor.curve
        parting = near if bends else near - far
        self._sideways = parting - outward * parting.dot(outward)
        self._across = self._sideways.length()
        self._drift = body.curve.dot(outward) - anchor.curve.dot(inward)
        if bends:
            first = math.dist(points[0], points[1])
            self._drift += (math.hypot(first, far.cross(inward).length() * h) - first) / h
        swing = -self._allowed(self.span)
        self.rate = free + swing
        pulled = body.acceleration.dot(outward) - anchor.acceleration.dot(inward)
        self.outward_acceleration = 2 * swing / h + pulled
        return True

    @property
    def least_span(self) -> float:
        """Metres. Any shorter, and the body would whirl too fast for the step."""
        return self.span - self._distance + tightest_orbit(self._distance, self._across, self._h)

    def hold(self, reach: float, cap: float) -> None:
        """Let the span end this step no longer than `reach`, with an impulse of at most `cap`."""
        self._brake(reach)
        self._aim("hold", reach, cap)

    def winch(self, reach: float, cap: float) -> None:
        """The same, for a shorter reach. Call it after `hold`."""
        self._aim("winch", reach, cap)

    def pull(self, impulse: float) -> None:
        """Apply an impulse that does not depend on contacts."""
        self._direct = impulse
        if impulse:
            self._body.push(self._outward * -impulse)
            if self._other:
                self._other.push(self._inward * impulse)

    def apply(self) -> None:
        """Hand the step's rows to Bullet, having kept both ends from passing through anything."""
        body, outward, h = self._body, self._outward, self._h
        joined = self._other if self._joined else None
        parting, inverse = body.velocity.dot(outward), body.inverse_mass(outward)
        if joined:
            parting, inverse = (
                parting - joined.velocity.dot(outward),
                inverse + self._anchor_inverse_mass,
            )
        impulse = 0.0
        for speed, cap in self._aims.values() if inverse > 0 else ():
            impulse += min(max((parting - speed) / inverse - impulse, 0.0), cap)
        # The rope yields what a sweep takes away, or it would pull the body through after all.
        yielded = body.guard(self._bullet, outward * -impulse, h).dot(outward)
        if self._other:
            change = self._other.guard(self._bullet, outward * (impulse if joined else 0.0), h)
            yielded -= change.dot(self._inward)
        for name, (speed, cap) in self._aims.items():
            key = name, self._joined
            if key not in self._rows:
                self._rows[key] = DistanceRow(self._bullet, body, joined)
            self._rows[key].aim(outward, speed + max(yielded, 0.0), cap, h)

    def collect(self) -> tuple[float, bool]:
        """After the step: the whole impulse, and whether the winch was at its limit."""
        impulses = dict.fromkeys(("hold", "winch"), 0.0)
        for (name, _), row in self._rows.items():
            impulses[name] += row.collect()
        self.state.resistance = 0.0
        if self._expected is not None:
            short = (self._expected - self._anchor.present_velocity()).dot(self._inward)
            self.state.resistance = min(
                max(short / self._anchor_inverse_mass, 0.0), self._anchor_pull
            )
        self.state.impulse = self._direct + sum(impulses.values())
        stalled = impulses["winch"] >= self._aims.get("winch", (0, math.inf))[1] * (1 - 1e-5)
        self._direct, self._anchor_pull, self._expected, self._aims = 0.0, 0.0, None, {}
        return self.state.impulse, stalled

    def damp_stall(self) -> None:
        """After a step: calm a body that the rope only presses against an obstacle.

        Bullet has no rolling resistance, and the rope does work on each overlap that Bullet undoes.
        Left alone, a round body would rock under a ledge for ever, and ever harder.
        """
        body, anchor = self._body, self._anchor
        rate = body.present_velocity().dot(self._outward)
        rate -= anchor.present_velocity().dot(self._inward)
        resisted = self.state.impulse - (self._free - rate) * self.mass
        if rate < -STALL_SPEED or not resisted > STALL_SHARE * self.state.impulse > 0:
            return
        touching = contacts(self._bullet, body.node, within=STALL_GAP)
        if any(hit.normal.dot(self._outward) > STALL_FACING for hit in touching):
            self._damp(min(resisted, self.state.impulse))

    def remove(self) -> None:
        while self._rows:
            self._rows.popitem()[1].remove()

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
        elif not self._bent:
            drift -= self._anchor.present_velocity()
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
        """Slow a whirl on next to no rope, which no pull along the rope could contain."""
        fastest = TIGHTEST * max(reach - self.span + self._distance, 0.0) / self._h
        if self._across <= fastest:
            return
        share = 1 - fastest / self._across
        way = self._sideways.normalized()
        ends = [self._body, self._other] if self._joined and self._other else [self._body]
        inverse = sum(end.inverse_mass(way) for end in ends)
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
            speed += self._anchor.velocity.dot(self._inward)
            if self._other and self._anchor_inverse_mass:
                speed += self._pull_anchor(self._other, speed, cap)
        self._aims[name] = speed, cap

    def _pull_anchor(self, anchor: BodyAttachment, speed: float, cap: float) -> float:
        """Give a wrapped anchor its share of the pull. Returns the speed that it should gain."""
        excess = (
            self._body.velocity.dot(self._outward)
            - speed
            + self.state.resistance * self._anchor_inverse_mass
        )
        impulse = max(min(excess * self.mass, cap), self._anchor_pull)
        anchor.push(self._inward * (impulse - self._anchor_pull))
        self._anchor_pull = impulse
        self._expected = anchor.velocity + self._inward * (impulse * self._anchor_inverse_mass)
        return max(impulse - self.state.resistance, 0.0) * self._anchor_inverse_mass
