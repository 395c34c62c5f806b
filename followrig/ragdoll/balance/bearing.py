"""What planted feet can give: a force within their friction, through a point that they cover.

The legs pass it on as equal and opposite pushes on the feet and on the body, which comes to the
same as torques in their joints. So only Bullet's contacts bear the weight. As torques, the load
would go through the light bones of the legs, where the solver loses much of it.
"""

from __future__ import annotations

from math import sqrt
from typing import Any

from followrig.base.indices import Index
from followrig.base.turns import arc
from followrig.base.vectors import ZERO, Vector, across, along, capped, cross, dot, scaled
from followrig.ragdoll.balance.physique import FORWARD, SIDE, Member, Physique, Segment
from followrig.ragdoll.balance.state import Stumble

GRIP = 0.85
"""The share of the feet's friction that is counted on."""
TWIST = 0.3
"""The share of it that may go into turning about the vertical."""
SLACK = 0.01
"""Legs. The load is spread evenly over points that are closer together than this."""
PEELING = 0.2
"""Beats for which a lifted foot still grips, if it has not yet left the ground."""
TRIES = 8


class Foothold:
    """A point at which a foot touches the ground."""

    def __init__(self, part: int, segment: Segment, place: Vector) -> None:
        self.part, self.segment, self.place = part, segment, place
        self.x = self.y = 0.0
        """From the wanted centre of pressure, to the side and forward."""
        self.share = 1.0
        """Of the load."""
        self.force = ZERO


class Bearing:
    """For one step."""

    def __init__(self, body: Physique, stumble: Stumble) -> None:
        self.body, self._stumble = body, stumble
        self.holds: list[Foothold] = []
        normal, self.friction = ZERO, 0.0
        for foot in stumble.feet:
            if foot.swing < 0 and foot.parts:
                for index, part in enumerate(foot.parts):
                    segment: Segment = body.segments[part]
                    place = segment.place + segment.axes.of(foot.points[index])
                    self.holds.append(Foothold(part, segment, place))
                normal, self.friction = foot.normal, max(self.friction, foot.friction)
        self.normal = normal
        self.pressure = ZERO
        """The centre of pressure."""
        self.force = self.torque = ZERO
        """On the body, about its centre of mass."""
        self._twist = 0.0

    def offer(self, force: Vector, torque: Vector) -> None:
        """Find the nearest that the feet can give to a force and a torque. The torque comes first,
        since a body that has toppled cannot step."""
        body, up = self.body, self.body.up
        lift = dot(force, up)
        if not self.holds or lift <= 0:
            self.force = self.torque = ZERO
            self._twist = 0.0
            return
        height = 0.0
        for hold in self.holds:
            height += dot(body.centre - hold.place, up) / len(self.holds)
        height = max(height, 0.2 * body.height)
        # The centre of pressure p gives the torque (p - centre) x force.
        lean = cross(up, torque)
        self._spread(body.centre + (lean - body.level(force) * height) / lift)
        arm = self.pressure - body.centre
        height = max(-dot(arm, up), 0.2 * body.height)
        force = up * lift + (lean - body.level(arm) * lift) / height
        pressing = max(dot(force, self.normal), 0.0)
        shear = capped(across(force, self.normal), GRIP * self.friction * pressing)
        self.force = along(shear, self.normal, pressing)
        self.torque = cross(arm, self.force)

        spread = 0.0
        for hold in self.holds:
            spoke = body.level(hold.place - self.pressure)
            spread += hold.share * dot(spoke, spoke)
        max_twist = TWIST * self.friction * pressing * sqrt(spread)
        twist = min(max(dot(torque - self.torque, up), -max_twist), max_twist)
        self._twist = twist / spread if spread > 0 else 0.0

    def press(self, nodes: list[Any], grips: Any, help_force: Vector, help_torque: Vector) -> None:
        """Apply what was last offered, and some outside help."""
        body, torque = self.body, help_torque
        for hold in self.holds:
            swirl = cross(body.up, hold.place - self.pressure)
            hold.force = scaled(along(self.force, swirl, self._twist), hold.share)
            torque = torque + cross(hold.place - body.centre, hold.force)
        body.push(self.force + help_force, torque)
        for number, leg in enumerate(body.legs):
            self._press_foot(number, leg, nodes, grips)

    def _press_foot(self, number: Index, leg: Member, nodes: list[Any], grips: Any) -> None:
        body, foot = self.body, self._stumble.feet[number]
        main: Foothold | None = None
        force = middle = ZERO
        total = 0.0
        for hold in self.holds:
            if hold.segment.leg == number:
                share = hold.share + 1e-6
                middle, force, total = (
                    along(middle, hold.place, share),
                    force + hold.force,
                    total + share,
                )
                if main is None or hold.share > main.share:
                    main = hold
                if hold.share > 0:
                    push, arm = -hold.force, hold.place - hold.segment.place
                    nodes[hold.part].apply_force((push.x, push.y, push.z), (arm.x, arm.y, arm.z))
        if main is None and foot.load > 0 and foot.swing < PEELING * body.beat:
            segment: Segment = body.segments[foot.parts[0]]
            middle, total = segment.place + segment.axes.of(foot.points[0]), 1.0
            main = Foothold(foot.parts[0], segment, middle)
        if main is not None:
            leg.shear = across(force, foot.normal)
            max_force = foot.friction * max(dot(force, foot.normal), foot.load)
            ground = body.heading.then(arc(body.up, foot.normal))
            place, velocity = middle / total, self._stumble.ground
            max_torque = 0.5 * max_force * leg.half_length
            grips.hold(
                nodes[main.part], main.segment, place, ground, velocity, max_force, max_torque
            )

    def _spread(self, wanted: Vector) -> None:
        """Share out the load, with its centre as near to `wanted` as the footholds allow.

        The evenest shares with a given centre lie on a plane over the ground. Points where that
        plane is negative are left out, and it is fitted again.
        """
        body = self.body
        side, forward = body.heading.of(SIDE), body.heading.of(FORWARD)
        for hold in self.holds:
            offset = hold.place - wanted
            hold.x, hold.y, hold.share = dot(offset, side), dot(offset, forward), 1.0
        for _ in range(TRIES):
            if self._fit_plane():
                break
        total = 0.0
        for hold in self.holds:
            total += hold.share
        self.pressure = ZERO
        for hold in self.holds:
            hold.share /= total
            self.pressure = along(self.pressure, hold.place, hold.share)

    def _fit_plane(self) -> bool:
        """Over the footholds that have a share. True if the same ones have a share afterwards."""
        count = x = y = xy = 0.0
        xx = yy = (SLACK * self.body.leg) ** 2
        for hold in self.holds:
            if hold.share > 0:
                count, x, y = count + 1, x + hold.x, y + hold.y
        x, y = x / count, y / count
        for hold in self.holds:
            if hold.share > 0:
                a, b = hold.x - x, hold.y - y
                xx, xy, yy = xx + a * a, xy + a * b, yy + b * b
        determinant, settled = xx * yy - xy * xy, True
        slope_x, slope_y = (xy * y - yy * x) / determinant, (xy * x - xx * y) / determinant
        for hold in self.holds:
            share = max(1 / count + slope_x * (hold.x - x) + slope_y * (hold.y - y), 0.0)
            settled = settled and (share > 0) == (hold.share > 0)
            hold.share = share
        return settled
