"""When a stumbling body steps, with which legs, and where to.

A body on stiff legs falls like an upturned pendulum, away from where its feet press. It comes to
rest over a foot that is put on its *capture point*, which lies ahead of it by its speed times
sqrt(height / g). So each step aims at where that point will be when the foot comes down.
"""

from __future__ import annotations

from math import exp, pi, sin, sqrt
from typing import Any

from followrig.base.indices import Index
from followrig.base.turns import Quaternion, arc
from followrig.base.vectors import ZERO, Vector, across, along, capped, cross, dot, norm, unit
from followrig.ragdoll.balance.physique import FORWARD, SIDE, Member, Physique, Segment
from followrig.ragdoll.balance.state import FootState, Stumble

# Lengths are in legs, and times in beats.
SWING = 0.85
"""The time that a step takes."""
COMMITTED, EARLY, LATE, OVERDUE = 0.8, 0.55, 0.9, 1.6
"""Shares of a step. After the first, its goal is kept. It ends at a touch near its goal after the
second, at any touch after the third, and with none after the fourth."""
NEAR = 0.15
"""How close to its goal counts as near."""
REACH = 0.55
"""The farthest from under its hip that a foot comes down."""
LIFT = 0.15
"""The height of a step."""
SCUFF = 0.02
"""Weights with which a swinging foot may brush the ground."""
OVERSTEP = 0.03
"""How far beyond the capture point a foot aims."""
CROUCH, DEEPEST = 0.06, 0.14
"""How far the hips are lowered on level ground, at the least and at the most."""
FOLDED = 0.35
"""How far they may sink toward a planted foot, on the way down a slope."""
ASTRIDE = 0.25
"""Feet that are this far from their places at ease are brought together."""
RISER = 0.06
"""Ground that differs by this much between heel and toe has an edge."""
SWING_RATE, SWING_STRENGTH, STANCE_STRENGTH = 7.5, 0.7, 0.04
"""Of the legs' muscles. A planted leg's only keep its knee and foot in line: see `bearing.py`."""
SPIN_SHARE, HELP_SHARE = 0.4, 0.5
"""The shares of the trunk's toppling, and of the help, that a step's aim allows for."""
SIDEWAYS = 0.45
"""The sine of a fall's angle from straight ahead or back, past which the near leg steps first."""


class Gait:
    """For one step. `floor(point)` gives the ground under a point: a `Floor`, or None.
    `wish` is the velocity that the body is steered at, and `assist` the help that it counts on."""

    def __init__(
        self, body: Physique, stumble: Stumble, floor: Any, wish: Vector, assist: float
    ) -> None:
        self.body, self.stumble, self._floor = body, stumble, floor
        self._wish, self._assist = wish, assist
        self.feet: list[FootState] = stumble.feet
        self.soles = [leg.tip_place() for leg in body.legs]
        self.velocity = body.velocity - stumble.ground - stumble.surplus
        """Over the ground, and without what is about to be shed."""
        self.fall_time = sqrt(body.height / body.gravity)
        # A trunk that topples has to be stopped too, which throws the body on.
        toppling = cross(body.trunk_spin, body.up) * (body.inertia / body.mass / body.height)
        drift = along(self.velocity, toppling, SPIN_SHARE)
        self.capture = body.level(along(body.centre, drift, self.fall_time))
        self.base = ZERO
        """The level place that the body should be brought over."""
        self.hips = 0.0
        """The height that its hips should gain."""
        self.climb = 0.0
        """The speed at which they should rise, to keep to the slope."""
        self.sunk = 0.0
        """Metres by which they are nearer to its lowest foot than at rest."""
        self.stepping = False

    def advance(self) -> None:
        """Put feet down and lift others, and tell the legs' muscles where to go."""
        body, stumble = self.body, self.stumble
        self._land()
        self.base = self._home(-1)
        if not self.stepping:
            stumble.planted += body.step
            self._choose()
        if self.stepping:
            stumble.planted = 0.0
        pressure = self._pressure() if self.stepping else ZERO
        for number, leg in enumerate(body.legs):
            if self.feet[number].swing >= 0:
                self._aim(number, leg, pressure)
                self._swing(number, leg)
            else:
                self._stand(number, leg)
        self._set_height()

    def _land(self) -> None:
        body, duration = self.body, SWING * self.body.beat
        for number, leg in enumerate(body.legs):
            foot = self.feet[number]
            foot.start = along(foot.start, self.stumble.ground + self.stumble.surplus, body.step)
            foot.goal = along(foot.goal, self.stumble.ground, body.step)
            if foot.swing >= 0:
                foot.swing += body.step
                near = norm(body.level(foot.goal - self.soles[number])) < NEAR * body.leg
                if foot.swing > ((EARLY if near else LATE) if foot.parts else OVERDUE) * duration:
                    foot.swing = -1.0
                elif self.stumble.last_group == leg.group:
                    self.stepping = True

    def _choose(self) -> None:
        """With all feet down: lift some if it is falling, or if they stand awkwardly."""
        body, stumble = self.body, self.stumble
        first, second = self._home(0), self._home(1)
        apart, away = norm(first - second), self.capture - self.base
        farther = int(norm(self.capture - second) > norm(self.capture - first))
        if self._beyond_feet(unit(away, 0.0)) > 0 or norm(self._wish):
            sideways = dot(unit(away, 0.0), body.heading.of(SIDE))
            if stumble.last_group >= 0 and stumble.planted < 0.5 * body.beat:
                self._lift(1 - stumble.last_group)
            elif body.biped and abs(sideways) > SIDEWAYS and apart < 0.25 * body.leg:
                self._lift(int(body.legs[1].side * sideways > 0))  # The other would have to cross.
            else:
                self._lift(farther)
        elif self.astride():
            self.base = self._home(1 - farther) + self._offset(1 - farther) * 0.6
            # The weight shifts first, and the longer that takes, the less of it must.
            patience = 0.1 * (1 + stumble.planted / body.beat) * body.leg
            if norm(self.capture - self.base) < patience or not self.feet[farther].parts:
                self._lift(farther)

    def astride(self) -> bool:
        """Whether its feet should be brought together. On stairs, that is left to the pins."""
        body = self.body
        uneven = abs(dot(self.soles[0] - self.soles[1], self.feet[0].normal)) > RISER * body.leg
        return norm(self._home(0) - self._home(1)) > ASTRIDE * body.leg and not uneven

    def _beyond_feet(self, direction: Vector) -> float:
        """Metres by which the capture point is past the soles, in a direction."""
        body, nearest = self.body, 1e30
        ahead = abs(dot(direction, body.heading.of(FORWARD)))
        for number, leg in enumerate(body.legs):
            edge = leg.half_length * (0.2 + 0.5 * ahead)
            nearest = min(nearest, dot(self.capture - self.soles[number], direction) - edge)
        return nearest

    def _lift(self, group: Index) -> None:
        self.stumble.last_group, self.stepping = group, True
        for number, leg in enumerate(self.body.legs):
            if leg.group == group:
                foot = self.feet[number]
                foot.swing, foot.start, foot.goal = 0.0, self.soles[number], self.soles[number]

    def _home(self, group: Index) -> Vector:
        """The level place that the body would be over, at ease on a group of legs or on all."""
        total, count = ZERO, 0
        for number, leg in enumerate(self.body.legs):
            if group < 0 or leg.group == group:
                total, count = total + self.soles[number], count + 1
        return self.body.level(total / count) - self._offset(group)

    def _offset(self, group: Index) -> Vector:
        total, count = ZERO, 0
        for leg in self.body.legs:
            if group < 0 or leg.group == group:
                total, count = total + leg.home, count + 1
        return self.body.heading.of(total / count)

    def _pressure(self) -> Vector:
        """Where the standing legs will press during this step. It also sets the base."""
        body, group = self.body, 1 - self.stumble.last_group
        home, offset = self._home(group), self._offset(group)
        self.base = home + offset * 0.5
        if not body.biped:
            return home + capped(self.capture - home, 0.15 * body.leg)
        half, away = body.legs[group].half_length * 0.8, self.capture - home - offset
        forward = body.heading.of(FORWARD)
        ahead = dot(away, forward)
        aside = capped(along(away, forward, -ahead), 0.4 * half)
        return along(home + offset + aside, forward, min(max(ahead, -half), half))

    def _aim(self, number: Index, leg: Member, pressure: Vector) -> None:
        body, foot, duration = self.body, self.feet[number], SWING * self.body.beat
        if foot.swing > COMMITTED * duration:
            return
        left = duration - foot.swing
        growth = exp(left / self.fall_time)
        capture = along(pressure, self.capture - pressure, growth)
        helped = HELP_SHARE * self._assist * body.height * (growth - 1)
        capture = capture - capped(capture - pressure, helped)
        # To keep going at a pace, each step must fall short by this much.
        capture = along(capture, self._wish, -duration / (exp(duration / self.fall_time) - 1))
        wanted = along(capture, body.heading.of(leg.home), 0.5 if body.biped else 1.0)
        wanted = wanted + capped(body.level(self.velocity), 0.3 * body.pace) * (
            OVERSTEP * body.beat / 0.3
        )
        hip = along(leg.ball(), self.velocity, left)
        under = body.level(hip + body.heading.of(leg.tip - leg.root))
        goal = under + capped(wanted - under, REACH * body.leg)
        if body.biped:  # Its legs cannot cross.
            out = body.heading.of(SIDE) * leg.side
            gap = dot(goal - self.soles[1 - number], out) - 2 * abs(leg.home.x)
            goal = along(goal, out, max(-gap, 0.0))
        height = dot(leg.ball(), body.up) - (leg.root.z - leg.tip.z) + CROUCH * body.leg
        self._find_ground(foot, leg, along(goal, body.up, height))

    def _find_ground(self, foot: FootState, leg: Member, goal: Vector) -> None:
        """A foot that would come down across an edge goes wholly to the side that has its middle.
        With no ground in reach, as at a ledge, it steps into the air."""
        body = self.body
        toes = body.heading.of(FORWARD) * leg.half_length
        foot.goal, middle = goal, self._floor(goal)
        if middle is None:
            return
        point: Vector = middle.point
        normal: Vector = middle.normal
        shift = ZERO
        for end in (toes, -toes) if foot.swing > EARLY * SWING * body.beat / 2 else ():
            ground = self._floor(point + end)
            if ground is None or abs(dot(ground.point - point, normal)) > RISER * body.leg:
                shift = shift - end
        foot.goal, foot.normal = along(point, across(shift, normal), 0.8), normal

    def _swing(self, number: Index, leg: Member) -> None:
        body, foot, up = self.body, self.feet[number], self.body.up
        lag, duration = body.lag(SWING_RATE), SWING * body.beat
        share = (foot.swing + lag) / duration
        done, stride = min(share, 1.0), foot.goal - foot.start
        eased = min(max((done - 0.08) / 0.8, 0.0), 1.0)
        eased *= eased * (3 - 2 * eased)
        rise = dot(stride, up)
        # It rises before it goes up a stair, and goes out before it comes down one.
        height = rise * (min(3 * done, 1.0) if rise > 0 else eased * eased)
        height += body.leg * (LIFT * sin(pi * done) ** 0.6 - 0.02 * done - 0.3 * (share - done))
        if 0.3 < share < 1.3:  # A foot that is late must not scuff.
            behind = norm(body.level(foot.goal - self.soles[number])) - 0.06 * body.leg
            height = max(height, rise + min(LIFT * body.leg, 0.6 * behind))
        if leg.ends:  # Toes hang down where the ankle can bend no further.
            pitch = dot(leg.ends[0].turn.of(FORWARD), foot.normal)
            height += 0.5 * abs(pitch) * leg.half_length * (1 - done**4)
        place = along(along(foot.start, body.level(stride), eased), up, height)
        if foot.load > SCUFF * body.weight and share < EARLY + 0.2:  # It must lift before it moves.
            place = along(self.soles[number], up, LIFT * body.leg)
        self._place(leg, foot, place, SWING_STRENGTH)

    def _stand(self, number: Index, leg: Member) -> None:
        body, foot, sole = self.body, self.feet[number], self.soles[number]
        if foot.parts:
            segment: Segment = body.segments[foot.parts[0]]
            touch = segment.place + segment.axes.of(foot.points[0])
            foot.goal = touch + across(sole - touch, foot.normal)
            self._place(leg, foot, foot.goal, STANCE_STRENGTH)
        else:  # It feels for the ground.
            self._place(leg, foot, along(sole, body.up, -0.06 * body.leg), SWING_STRENGTH / 2)

    def _place(self, leg: Member, foot: FootState, sole: Vector, strength: float) -> None:
        body = self.body
        flat: Quaternion = body.heading.then(arc(body.up, foot.normal))
        hip = along(leg.ball(), self.velocity, body.lag(SWING_RATE))
        leg.solve(sole - flat.of(leg.end) - hip, body.heading)
        body.extend(leg, flat, SWING_RATE, strength)

    def _set_height(self) -> None:
        """The hips stay low enough for each foot to reach its place, unless that trails behind."""
        body, up = self.body, self.body.up
        usual, lowest, folded, self.sunk = 0.0, 1e30, -1e30, 1e30
        top, bottom = self.feet[0].goal, self.feet[0].goal
        for number, leg in enumerate(body.legs):
            foot, hip = self.feet[number], leg.ball()
            goal: Vector = foot.goal
            standing = leg.root.z - leg.tip.z - dot(hip, up)
            usual += (standing + dot(goal, up)) / len(body.legs)
            self.sunk = min(self.sunk, standing + dot(self.soles[number], up))
            if foot.swing < 0:
                folded = max(folded, standing + dot(goal, up) - FOLDED * body.leg)
            top = goal if dot(goal - top, up) > 0 else top
            bottom = goal if dot(goal - bottom, up) < 0 else bottom
            if foot.swing >= 0:
                hip = along(hip, self.velocity, max(SWING * body.beat - foot.swing, 0.0))
            ankle = goal - body.heading.of(leg.end)
            out = body.level(ankle - hip)
            if foot.swing >= 0 or dot(out, self.velocity) > -0.05 * body.leg * body.pace:
                tallest = sqrt(max((0.985 * leg.length) ** 2 - dot(out, out), 0.0))
                lowest = min(lowest, dot(ankle - leg.ball(), up) + tallest)
        rise, run = dot(top - bottom, up), body.level(top - bottom)
        deepest = DEEPEST * body.leg + (rise / 2 if body.biped else 0.0)
        self.hips = max(min(usual - CROUCH * body.leg, lowest), usual - deepest)
        self.climb = rise * dot(run, self.velocity) / max(dot(run, run), (0.4 * body.leg) ** 2)
        if self.climb < 0:  # Going down, the standing leg must not fold up under it.
            self.hips = max(self.hips, folded)
            self.climb = max(self.climb, min(2 * folded / body.beat, 0.0))
