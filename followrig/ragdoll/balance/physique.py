"""A ragdoll as balance sees it: segments and limbs, how they move now, and what is asked of them.

Rest vectors are in the *body's axes*: X to one side, Y forward and Z up. A segment's `turn` takes
those to the world's, so in the rest pose all segments have the same one, however the rig was made.
"""

from __future__ import annotations

from math import sqrt
from typing import Any

from followrig.base.indices import Index
from followrig.base.turns import UNTURNED, Quaternion, arc, onto_axes, rotation_between
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    along,
    capped,
    cross,
    dot,
    norm,
    perpendicular,
    scaled,
    unit,
    xyz,
)
from followrig.skeleton.limbs.two_bone import hinge_place

SIDE, FORWARD, UP = Vector(1.0, 0.0, 0.0), Vector(0.0, 1.0, 0.0), Vector(0.0, 0.0, 1.0)
STRAIGHTEST, SHORTEST = 0.995, 0.4
"""The shares of its length between which a limb is aimed. A straight one could bend either way."""
TOP_SPIN = 7.0
"""Radians in a beat. No muscle turns its joint faster."""


class Segment:
    """One of the ragdoll's parts."""

    def __init__(
        self, parent: Segment | None, mass: float, inertia: float, rest: Quaternion, centre: Vector
    ) -> None:
        self.parent, self.mass, self.inertia = parent, mass, inertia
        self.unrest = rest.undone()
        """From the body's axes to its joint's."""
        self.centre = rest.of(centre)
        """From its joint to its centre of mass."""
        self.arm = False
        self.leg = -1
        """The number of the leg whose foot it is a part of."""
        self.own_x, self.parent_z = SIDE, UP
        """The axes that Bullet builds its joint's motors from."""
        self.axes = self.turn = UNTURNED
        """To the world's axes, from its joint's and from the body's."""
        self.place = self.velocity = self.spin = ZERO
        self.speeds, self.torque = ZERO, -1.0
        """What its muscle is told in this step. With a negative torque, it follows the clip."""

    def joint(self) -> Vector:
        return along(self.place, self.turn.of(self.centre), -1.0)

    def pull(self, spin: Vector, torque: float) -> None:
        """Have its muscle turn it against its parent at `spin`, in the world's axes."""
        parent = self.parent
        if parent is not None:
            x, z = self.turn.of(self.own_x), parent.turn.of(self.parent_z)
            y = cross(z, x)
            speeds = xyz(dot(cross(y, z), spin), dot(y, spin), dot(cross(x, y), spin))
            self.speeds, self.torque = scaled(speeds, 1 / (norm(y) + 1e-12)), torque


class Member:
    """A leg or an arm. Each of its three lists of segments moves as one bone."""

    def __init__(
        self,
        uppers: list[Segment],
        lowers: list[Segment],
        ends: list[Segment],
        joints: list[Vector],
        axis: Vector,
    ) -> None:
        """`joints` is the rest places of the ball, the hinge, the end's joint and the tip."""
        self.uppers, self.lowers, self.ends, self.axis = uppers, lowers, ends, axis
        self.root, self.tip = joints[0], joints[3]
        self.upper, self.lower = joints[1] - joints[0], joints[2] - joints[1]
        self.end = joints[3] - joints[2]
        """From the ankle to the middle of the sole. Zero for an arm."""
        self.length = norm(self.upper) + norm(self.lower)
        self.side = 1.0 if self.root.x > 0 else -1.0
        self.home = ZERO
        """From under the centre of mass to a leg's sole, when it stands at ease."""
        self.group = 0
        """Legs of one group step together."""
        self.half_length = 0.0
        """Of the sole."""
        self.shear = ZERO
        """The force along the ground that a leg's grip gives the body in this step."""
        self.upper_goal = self.lower_goal = UNTURNED

    def ball(self) -> Vector:
        """Where the hip or the shoulder is."""
        first: Segment = self.uppers[0]
        return first.joint()

    def tip_place(self) -> Vector:
        last: Segment = self.ends[0] if self.ends else self.lowers[0]
        return last.joint() + last.turn.of(self.end if self.ends else self.lower)

    def solve(self, reach: Vector, frame: Quaternion) -> None:
        """Set the two goals for the end's joint to be at `reach` from the ball. The limb swings
        there by the short way from its rest pose in `frame`."""
        direction = unit(reach, 0.0)
        span = min(max(norm(reach), SHORTEST * self.length), STRAIGHTEST * self.length)
        goal = scaled(direction, span)
        swung = frame.then(arc(frame.of(self.upper + self.lower), direction))
        outward = cross(direction, swung.of(self.axis))
        hinge: Vector = hinge_place(ZERO, goal, norm(self.upper), norm(self.lower), outward)
        self.upper_goal = swung.then(arc(swung.of(self.upper), hinge))
        bend = arc(self.upper_goal.of(self.lower), goal - hinge)
        self.lower_goal = self.upper_goal.then(bend)


class Physique:
    """`trunk` is the segments that carry the limbs, and `neck` those from there to the head."""

    def __init__(
        self,
        segments: list[Segment],
        legs: list[Member],
        arms: list[Member],
        trunk: list[Segment],
        neck: list[Segment],
    ) -> None:
        self.segments, self.legs, self.arms = segments, legs, arms
        self.trunk, self.neck, self.biped = trunk, neck, len(legs) == 2
        limbs = [s for leg in legs for s in leg.uppers + leg.lowers + leg.ends]
        self.bearers = [n for n, s in enumerate(segments) if s in trunk + neck + limbs]
        """The segments that it gets up on: not its arms and what they hold, nor a tail."""
        self.mass = sum([segment.mass for segment in segments])
        self.leg = self.height = self.inertia = 0.0
        """At rest: the height of the hips, that of the centre of mass, and the moment of inertia
        about that of all but the legs."""
        self.up, self.gravity, self.step = UP, 0.0, 0.0
        self.beat = self.pace = self.weight = 0.0
        """The scales of time, speed and force: sqrt(leg / g), sqrt(leg * g) and mass * g."""
        self.centre = self.velocity = self.trunk_spin = self.trunk_up = ZERO
        self.heading = UNTURNED
        """The body's axes, if it stood upright and faced as its trunk does."""

    def read(self, rows: list[Any], gravity: Vector, step: float) -> None:
        """Each segment's row is 18 numbers: its three axes, its place, velocity and spin."""
        self.gravity, self.up, self.step = norm(gravity), unit(-gravity, 0.0), step
        self.beat, self.pace = sqrt(self.leg / self.gravity), sqrt(self.leg * self.gravity)
        self.weight = self.mass * self.gravity
        centre = velocity = ZERO
        for index, segment in enumerate(self.segments):
            row = rows[index]
            segment.axes = onto_axes(_at(row, 0), _at(row, 3), _at(row, 6))
            segment.turn = segment.unrest.then(segment.axes)
            segment.place, segment.velocity, segment.spin = _at(row, 9), _at(row, 12), _at(row, 15)
            segment.torque = -1.0
            centre = along(centre, segment.place, segment.mass / self.mass)
            velocity = along(velocity, segment.velocity, segment.mass / self.mass)
        self.centre, self.velocity = centre, velocity
        for leg in self.legs:
            leg.shear = ZERO

        spin = upright = forward = ZERO
        mass = 0.0
        for segment in self.trunk:
            mass += segment.mass
            spin = along(spin, segment.spin, segment.mass)
            upright = along(upright, segment.turn.of(UP), segment.mass)
            forward = along(forward, segment.turn.of(FORWARD), segment.mass)
        self.trunk_spin, self.trunk_up = scaled(spin, 1 / mass), unit(upright, 0.0)
        forward = unit(across(arc(upright, self.up).of(forward), self.up), 0.0)
        forward = forward if norm(forward) else perpendicular(self.up)
        self.heading = onto_axes(cross(forward, self.up), forward, self.up)

    def level(self, v: Vector) -> Vector:
        return across(v, self.up)

    def push(self, force: Vector, torque: Vector) -> None:
        """For one step, on the whole body as if it were rigid, so that no joint has to bear it."""
        x = y = z = ZERO  # the rows of its inertia tensor
        for segment in self.segments:
            arm = along(segment.place, self.centre, -1.0)
            own = segment.inertia + segment.mass * dot(arm, arm)
            x = along(xyz(x.x + own, x.y, x.z), arm, -segment.mass * arm.x)
            y = along(xyz(y.x, y.y + own, y.z), arm, -segment.mass * arm.y)
            z = along(xyz(z.x, z.y, z.z + own), arm, -segment.mass * arm.z)
        spin = xyz(dot(cross(y, z), torque), dot(cross(z, x), torque), dot(cross(x, y), torque))
        spin = scaled(spin, self.step / dot(x, cross(y, z)))
        gain = scaled(force, self.step / self.mass)
        for segment in self.segments:
            swing = cross(spin, along(segment.place, self.centre, -1.0))
            segment.velocity = along(along(segment.velocity, gain, 1.0), swing, 1.0)
            segment.spin = along(segment.spin, spin, 1.0)

    def lag(self, rate: float) -> float:
        """Seconds by which a muscle trails its goal, if it closes a gap `rate` times in a beat."""
        return max(self.beat / rate, self.step / 0.6)

    def bend(
        self,
        segment: Segment,
        goal: Quaternion,
        parent_goal: Quaternion,
        rate: float,
        strength: float,
    ) -> None:
        """Turn a joint to the angle that it has between two goals. `strength` is its greatest
        torque, in weights times legs."""
        parent = segment.parent
        if parent is not None:
            wanted = goal.then(parent_goal.undone().then(parent.turn))
            spin = scaled(rotation_between(segment.turn, wanted), 1 / self.lag(rate))
            segment.pull(capped(spin, TOP_SPIN / self.beat), strength * self.weight * self.leg)

    def extend(
        self, member: Member, end_goal: Quaternion | None, rate: float, strength: float
    ) -> None:
        """Move a limb to the goals that it was solved for. Without an `end_goal`, its foot or hand
        stays in line."""
        first: Segment = member.uppers[0]
        above = first.parent.turn if first.parent is not None else UNTURNED
        for segment in member.uppers:
            self.bend(segment, member.upper_goal, above, rate, strength)
            above = member.upper_goal
        for segment in member.lowers:
            self.bend(segment, member.lower_goal, above, rate, strength)
            above = member.lower_goal
        if end_goal is None:
            end_goal = above
        else:
            above = member.lowers[-1].turn
        for segment in member.ends:
            self.bend(segment, end_goal, above, rate, strength)
            above = end_goal

    def velocities(self) -> list[float]:
        """Six numbers for each segment."""
        numbers: list[float] = []
        for segment in self.segments:
            v, w = segment.velocity, segment.spin
            numbers += (v.x, v.y, v.z, w.x, w.y, w.z)
        return numbers

    def muscles(self) -> list[float]:
        """Four numbers for each segment: its motors' speeds, and their greatest impulse."""
        numbers: list[float] = []
        for segment in self.segments:
            v = segment.speeds
            numbers += (v.x, v.y, v.z, segment.torque * self.step)
        return numbers


def _at(row: Any, start: Index) -> Vector:
    return xyz(row[start], row[start + 1], row[start + 2])
