"""The load on a rope during one step: how its ends would part, and the pull that stops them."""

import math

from panda3d.bullet import BulletWorld
from panda3d.core import LPoint3f, LVector3f

from followrig.bullet.queries import contacts
from followrig.joints.distance import Pull
from followrig.rope.attachments import BodyEnd, End
from followrig.rope.stall import calm
from followrig.rope.tether_law import TIGHTEST, length, outward_speed, tightest_orbit

SHORTEST = 1e-4
"""Metres. A shorter stretch of rope has no direction to pull in."""

JAM_SPEED = 0.25
"""m/s. A body that closes on its anchor faster than this is not jammed."""

JAM_SHARE = 0.05
"""Of the rope's pull, the least that an obstacle takes in a jam."""

JAM_GAP = 0.01
"""Metres within which an obstacle is touched."""

JAM_FACING = 0.7
"""The cosine of the largest angle between that obstacle's normal and the rope."""


class Load:
    def __init__(self, bullet: BulletWorld, body: BodyEnd, anchor: End) -> None:
        self._bullet, self._body, self._anchor = bullet, body, anchor
        self._other = anchor if isinstance(anchor, BodyEnd) else None
        self._rows: dict[tuple[str, bool], Pull] = {}
        self._aims: dict[str, tuple[float, float]] = {}
        """Each row's speed and cap, for this step."""
        self.span = 0.0
        self.mass = 0.0
        """kg, of both ends together, as felt along the rope."""
        self.rate = 0.0
        """m/s at which the span would grow in this step with no pull."""
        self.outward_acceleration = 0.0
        """m/s^2, from gravity, applied forces and the swing."""
        self._h = self._distance = self._across = self._drift = self._give = 0.0
        self._outward, self._inward = LVector3f(), LVector3f()
        """Unit vectors: along the rope at the body, and the way that it pulls the anchor."""
        self._sideways = LVector3f()
        self._joined = False
        """Whether one row of Bullet's joins two bodies. Round an edge, no row can."""
        self._direct = self._anchor_pull = 0.0
        self._winch_cap = math.inf
        self._expected: LVector3f | None = None
        self._resistance = 0.0
        """N s by which something else held a wrapped, dynamic anchor back in the last step."""
        self._last_impulse = self._free = 0.0
        self._bent = False

    def measure(self, bends: list[LPoint3f], h: float) -> bool:
        """Look at the ends, once they are prepared. False if there is nothing to pull on."""
        body, anchor = self._body, self._anchor
        points = [anchor.position, *bends, body.position]
        self._h, self.span = h, length(points)
        self._distance = math.dist(points[-2], points[-1])
        if not math.isfinite(self.span + body.velocity.length() + anchor.velocity.length()):
            return False
        self._bent = bool(bends)
        self._joined = self._other is not None and not bends
        parting = body.velocity if bends else body.velocity - anchor.velocity
        way = points[-1] - points[-2] if self._distance > SHORTEST else parting
        self._outward = outward = way.normalized()
        self._inward = inward = (points[1] - points[0]).normalized() if bends else outward

        self._give = self._other.response(inward)[0].dot(inward) if self._other else 0.0
        give = self._give + body.response(outward)[0].dot(outward)
        if not give > 0:
            return False
        self.mass = 1 / give
        self._free = free = body.velocity.dot(outward) - anchor.velocity.dot(inward)
        # An off-centre pull also turns the body, which bends the path of the point.
        expected = min(self._last_impulse, max(free, 0.0) * self.mass + self._last_impulse / 2)
        near = body.velocity + body.foresee(outward * -expected, h) + body.curve
        far = anchor.velocity + anchor.foresee(inward * expected, h) + anchor.curve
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
        self._winch_cap = cap
        if cap > 0:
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
        parting, give = body.velocity.dot(outward), body.response(outward)[0].dot(outward)
        if joined:
            parting, give = parting - joined.velocity.dot(outward), give + self._give
        impulse = 0.0
        for speed, cap in self._aims.values() if give > 0 else ():
            impulse += min(max((parting - speed) / give - impulse, 0.0), cap)
        # The rope yields what a sweep takes away, or it would pull the body through after all.
        yielded = body.guard(self._bullet, outward * -impulse, h).dot(outward)
        if self._other:
            change = self._other.guard(self._bullet, outward * (impulse if joined else 0.0), h)
            yielded -= change.dot(self._inward)
        for name, (speed, cap) in self._aims.items():
            key = name, self._joined
            if key not in self._rows:
                self._rows[key] = Pull(self._bullet, body, joined)
            self._rows[key].aim(outward, speed + max(yielded, 0.0), cap, h)
        self._aims.clear()

    def collect(self) -> tuple[float, bool]:
        """After the step: the whole impulse, and whether the winch was at its limit."""
        impulses = dict.fromkeys(("hold", "winch"), 0.0)
        for (name, _), row in self._rows.items():
            impulses[name] += row.collect()
        self._resistance = 0.0
        if self._expected is not None:
            short = (self._expected - self._anchor.present_velocity()).dot(self._inward)
            self._resistance = min(max(short / self._give, 0.0), self._anchor_pull)
        self._last_impulse = self._direct + sum(impulses.values())
        stalled = impulses["winch"] >= self._winch_cap * (1 - 1e-5)
        self._direct, self._anchor_pull, self._expected = 0.0, 0.0, None
        self._winch_cap = math.inf
        return self._last_impulse, stalled

    def calm_jam(self) -> None:
        """After a step: calm the body if the rope only presses it against an obstacle."""
        body, anchor = self._body, self._anchor
        rate = body.present_velocity().dot(self._outward)
        rate -= anchor.present_velocity().dot(self._inward)
        resisted = self._last_impulse - (self._free - rate) * self.mass
        if rate < -JAM_SPEED or not resisted > JAM_SHARE * self._last_impulse > 0:
            return
        touching = contacts(self._bullet, body.node, within=JAM_GAP)
        if any(hit.normal.dot(self._outward) > JAM_FACING for hit in touching):
            pressure = min(resisted, self._last_impulse)
            calm(body, None if self._bent else anchor, self._outward, pressure)

    def remove(self) -> None:
        while self._rows:
            self._rows.popitem()[1].remove()

    def _brake(self, reach: float) -> None:
        """Slow a whirl on next to no rope, which no pull along the rope could contain."""
        fastest = TIGHTEST * max(reach - self.span + self._distance, 0.0) / self._h
        if self._across <= fastest:
            return
        share = 1 - fastest / self._across
        way = self._sideways.normalized()
        ends = [self._body, self._other] if self._joined and self._other else [self._body]
        give = sum(end.response(way)[0].dot(way) for end in ends)
        if give > 0:
            for end, sign in zip(ends, (-1, 1), strict=False):
                end.push(self._sideways * (sign * share / give))
            self._across *= 1 - share

    def _allowed(self, reach: float) -> float:
        """The fastest that the ends may part, along the rope, for the span to end at `reach`."""
        free = max(reach - self.span + self._distance, 0.0)
        return outward_speed(self._distance, free, self._across, self._h) - self._drift

    def _aim(self, name: str, reach: float, cap: float) -> None:
        speed = self._allowed(reach)
        if not self._joined:
            speed += self._anchor.velocity.dot(self._inward)
            if self._other and self._give:
                speed += self._pull_anchor(self._other, speed, cap)
        self._aims[name] = speed, cap

    def _pull_anchor(self, anchor: BodyEnd, speed: float, cap: float) -> float:
        """Give a wrapped anchor its share of the pull. Returns the speed that it should gain."""
        excess = self._body.velocity.dot(self._outward) - speed + self._resistance * self._give
        impulse = max(min(excess * self.mass, cap), self._anchor_pull)
        anchor.push(self._inward * (impulse - self._anchor_pull))
        self._anchor_pull = impulse
        self._expected = anchor.velocity + self._inward * (impulse * self._give)
        return max(impulse - self._resistance, 0.0) * self._give
