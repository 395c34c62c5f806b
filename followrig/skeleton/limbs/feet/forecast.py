"""Plays a leg a little ahead over the real ground, so that nothing comes as a surprise.

Each coming pose asks something: that a swinging foot be high enough for a step, or that the pelvis
be near enough to a planted one. What it asks of the present is that, less what can still be done
in the time that is left.
"""

from __future__ import annotations

from math import inf, sqrt
from typing import Any

from followrig.base.indices import Index
from followrig.base.turns import about
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    along,
    capped,
    cross,
    dot,
    height_over,
    norm,
    scaled,
    unit,
)
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.limbs.feet.foot import Foot, Footing
from followrig.skeleton.limbs.feet.gait import COMMITTED
from followrig.skeleton.limbs.feet.profile import GroundProfile
from followrig.skeleton.limbs.feet.terrain import GroundFinder

# Lengths are shares of the leg's own.
FORESIGHT = 0.2
"""Seconds."""
STRIDE, SLOPING = 0.1, 0.995
"""The most that the body goes between samples on a slope, and the cosine that makes it one."""
STRAIGHTEST, EASY = 0.96, 0.93
"""How far a leg is stretched beyond the clip's, and is planned to be. A straighter knee snaps."""
FOLDED, SQUEEZED = 0.4, 0.85
"""A foot is kept from its hip by this share of the leg's length, or of the clip's span."""
BENT = 0.75
"""Of the clip's span, the least that a planted leg is planned to keep."""
FLARE = 0.6
"""Of a foot's distance aside from its hip, what counts toward that."""
TUCKED, LEEWAY = 0.15, 0.45
"""A swinging foot strays from its place on the body by at most `LEEWAY` of the clip's span, less
`TUCKED` of the leg's length."""
CLEARANCE, BRUSH = 0.025, 0.012
"""What a swinging foot keeps from a riser, and may sink by. Bullet's rays are no more exact."""
SPARE = 0.15
"""What a swinging foot allows for the pelvis to sink by."""
OFF_TRAIL = 0.2
"""How far to the side of a foot its profile of the ground may be."""
HURRY, CROUCH = 0.6, 0.5
"""The shares of a correction's top speed that a foot and the pelvis count on."""
LEVELLING = 0.9
"""Of the body's climb, what the pelvis may undo besides: to stay level is no effort."""
TOE_STEP, TOE_STEPS, TOE_RATE = 0.25, 4, 5.0
"""The radians by which a toe is raised to pass, tried so many times over, and its rad/s."""


class Forecast:
    """Of one leg, within one update. `hip` is where the body's pitch has put that."""

    __slots__ = (
        "_foot",
        "_ground",
        "_hip",
        "_joints",
        "_now",
        "_sole",
        "_state",
        "highest",
        "lowest",
    )

    def __init__(
        self, foot: Foot, state: Any, joints: JointArray, now: Footing, hip: Vector
    ) -> None:
        self._foot, self._state, self._joints, self._now, self._hip = foot, state, joints, now, hip
        self.lowest, self.highest = -inf, inf
        """The lift of the pelvis that the leg will need."""

    def run(self, terrain: GroundFinder, lift: float) -> None:
        """Raise a swinging foot for what is ahead. `lift` is the pelvis's last."""
        foot, state, now = self._foot, self._state, self._now
        up, shift = now.up, state.shift
        least = wanted = -inf
        if foot.airborne:
            self._ground, self._sole = (
                self._profile(terrain),
                [foot.turned.of(a) for a in foot.arms],
            )
            least = dot(shift, up) + self.depth(ZERO)
        state.toe = 0.0
        if now.gait is not None and now.rate and (now.uneven or len(state.trail) > 2):
            poses = now.gait.poses[foot.number]
            count: Index = len(poses)
            interval, at = 1 / (count * abs(now.rate)), now.phase * count
            every: Index = 1  # On a smooth slope, a slow gait needs fewer samples.
            if len(state.trail) < 3 and dot(state.normal, up) < SLOPING:
                every = (
                    int(STRIDE * foot.length / max(norm(now.travel), foot.length) / interval) or 1
                )
            onward: Index = every if now.rate > 0 else -every
            sample: Index = (int(at) // every + (onward > 0)) * every
            time, anchor = abs(sample - at) * interval, self._anchor(poses[int(at) % count][4])
            passed = poses[(sample - onward) % count]
            if not foot.airborne and passed[4] is not None and anchor is not None:
                self._stand(passed, anchor, time - interval * every)  # Or it bobs between them.
            for _ in range(min(int(FORESIGHT / interval), count) // every):
                pose = poses[sample % count]
                if pose[4] is not None and anchor is not None:
                    self._stand(pose, anchor, time)
                elif time < foot.airborne:
                    # It may meet a step at any time since the sample before.
                    early = max(time - interval, 0.0)
                    needed = self._swing(pose, time, early, lift)
                    least = max(least, needed - HURRY * now.fastest * early)
                    rise = dot(shift, up) - dot(state.rate, up) * now.dt
                    if needed > rise:
                        wanted = max(wanted, rise + (needed - rise) * now.dt / (early + now.dt))
                else:
                    break
                sample, time = sample + onward, time + interval * every
        if foot.airborne:
            foot.draw(state, now, scaled(up, max(max(least, wanted) - dot(shift, up), 0.0)))
            foot.room = max(dot(state.shift, up) - least, 0.0)

    def depth(self, move: Vector) -> float:
        """How far a swinging foot would be in the ground if it were so moved."""
        foot, ankle = self._foot, along(along(self._foot.ankle, self._state.shift, 1.0), move, 1.0)
        resting = self._ground.resting(ankle, self._sole, 0.0)
        return resting - dot(ankle, self._now.up) - BRUSH * foot.length + foot.sunk

    def _profile(self, terrain: GroundFinder) -> GroundProfile:
        """Of the ground from the foot, for as far as that will soon go."""
        foot, now = self._foot, self._now
        trail: list[Vector] = self._state.trail
        way = unit(across(now.travel, now.up), 0.2 * foot.length)
        way = way if norm(way) else now.forward
        reach = (max(-foot.ends[0], foot.ends[1]) + OFF_TRAIL) * foot.length
        start = along(along(foot.ankle, across(self._state.shift, now.up), 1.0), way, -reach)
        start = along(start, now.up, self._state.level - height_over(start, now.origin, now.up))
        if trail:
            line = across(along(trail[-1], start, -1.0), now.up)
            turned = height_over(trail[-1], trail[0], way) <= 0 or dot(line, way) < 0
            if turned or norm(across(line, way)) > OFF_TRAIL * foot.length:
                trail.clear()
        while len(trail) > 2 and height_over(trail[1], start, way) < 0:
            del trail[0]
        far = 2 * reach + 2.5 * dot(now.travel, way) * min(foot.airborne, FORESIGHT)
        terrain.trace(trail, start, way, far, foot.length)
        return GroundProfile(trail, way, now.up)

    def _anchor(self, roll: Any) -> Vector | None:
        """Where the ankle was or will be as it lands, at the height of a floor for the clip."""
        foot, state, now = self._foot, self._state, self._now
        if foot.airborne:
            plan = state.foothold
            if plan is None:
                return None
            return along(plan.point, now.up, plan.raised)
        if roll is None:
            return None
        place = along(foot.ankle, now.up, -height_over(foot.ankle, now.origin, now.up))
        return along(along(place, state.shift, 1.0), now.forward, -roll * foot.length)

    def _coming(self, surveyed: Vector, time: float) -> Vector:
        """Where a point of the clip will be."""
        now = self._now
        place = along(self._joints.place(now.frame), now.in_world(surveyed), 1.0)
        return along(along(place, across(now.travel, now.up), time), now.up, now.ascent * time)

    def _pitched(self, hip: Vector) -> Vector:
        return along(along(hip, self._hip, 1.0), self._foot.chain.start(self._joints), -1.0)

    def _stand(self, pose: Any, anchor: Vector, time: float) -> None:
        now, length = self._now, self._foot.length
        hip, keyed = self._coming(pose[0], time), self._coming(pose[1], time)
        ankle = along(anchor, now.up, height_over(keyed, now.origin, now.up) - now.ascent * time)
        line = along(along(ankle, now.forward, pose[4] * length), self._pitched(hip), -1.0)
        keyed, slack = along(keyed, hip, -1.0), CROUCH * now.fastest
        sinks, rises = max(slack, LEVELLING * now.ascent), max(slack, -LEVELLING * now.ascent)
        reach, time = max(norm(keyed), EASY * length), max(time, 0.0)
        self.highest = min(self.highest, highest_lift(line, reach, now.up) + sinks * time)
        self.lowest = max(
            self.lowest, highest_lift(line, BENT * norm(keyed), now.up) - rises * time
        )

    def _swing(self, pose: Any, time: float, early: float, lift: float) -> float:
        """The least rise of the ankle at a coming pose. A toe is raised if that makes room."""
        foot, state, now = self._foot, self._state, self._now
        up, length, share = now.up, foot.length, time / foot.airborne
        hip, keyed = self._coming(pose[0], time), self._coming(pose[1], time)
        ankle = along(along(keyed, across(state.shift, up), 1 - share), foot.aside, share)
        kept = max(state.pitch - TOE_RATE * time, 0.0)
        level = foot.turned.then(about(unit(cross(now.forward, up)), kept - max(state.pitch, 0.0)))
        outline = [level.of(now.in_world(corner)) for corner in pose[2]]
        line, keyed = along(ankle, self._pitched(hip), -1.0), along(keyed, hip, -1.0)
        best, lowest, toe = inf, -inf, 0.0
        for step in range(TOE_STEPS + 1):
            needed = self._ground.resting(ankle, outline, CLEARANCE * length) - dot(ankle, up)
            needed += (min(pose[3], 0.0) * (1 - now.uneven) - BRUSH) * length
            if needed > best - BRUSH * length:
                break
            best, toe = needed, (kept + step * TOE_STEP) * (step > 0)
            lowest = lowest_lift(along(line, up, needed), keyed, length, up)
            if lowest < lift - SPARE * length:
                break
            turn = about(unit(cross(now.forward, up)), TOE_STEP)
            outline = [turn.of(corner) for corner in outline]
        state.toe = max(state.toe, toe - TOE_RATE * early)
        self.lowest = max(self.lowest, lowest - CROUCH * now.fastest * time)
        return best


def reach_of(keyed: Vector, length: float) -> float:
    return max(norm(keyed), STRAIGHTEST * length)


def highest_lift(line: Vector, reach: float, up: Vector) -> float:
    """The most that a hip may be lifted, whose foot is at the end of a line from it."""
    aside = across(line, up)
    return max(sqrt(max(reach * reach - dot(aside, aside), 0.0)), reach / 2) + dot(line, up)


def lowest_lift(line: Vector, keyed: Vector, length: float, up: Vector) -> float:
    """The least, for the leg not to be folded up. `keyed` is the same line in the clip."""
    way = _away(keyed, up)
    lacking = min(FOLDED * length, SQUEEZED * dot(keyed, way)) - dot(line, way)
    return lacking / max(-dot(way, up), 0.5) - length * max(dot(way, up) + 0.5, 0.0)


def gathered(foot: Foot, line: Vector, keyed: Vector, up: Vector) -> Vector:
    """The move that keeps a swinging foot with its hip, as far as the ground allows.

    The more the clip folds a leg, the less its foot may stray, since a small move near the hip
    throws the knee a long way. As it comes to land, it is only kept within reach.
    """
    reach = reach_of(keyed, foot.length)
    stray = capped(along(line, keyed, -1.0), LEEWAY * max(norm(keyed) - TUCKED * foot.length, 0.0))
    move = along(capped(along(keyed, stray, 1.0), reach), line, -1.0)
    move = scaled(move, min(foot.airborne / COMMITTED, 1.0))
    least = max(-highest_lift(along(line, across(move, up), 1.0), reach, up), -foot.room)
    move = along(move, up, max(least - dot(move, up), 0.0))
    return along(move, _unfolding(along(line, move, 1.0), keyed, foot.length, up), 1.0)


def _unfolding(line: Vector, keyed: Vector, length: float, up: Vector) -> Vector:
    """The move that keeps a foot its due distance from the hip, or a knee would whirl.

    It is kept out of a cone, so that it cannot go round to the hip's other side.
    """
    way = _away(keyed, up)
    least = min(FOLDED * length, SQUEEZED * dot(keyed, way))
    return scaled(way, max(least - dot(line, way) - FLARE * norm(across(line, way)), 0.0))


def _away(keyed: Vector, up: Vector) -> Vector:
    """The way from a hip that its foot is kept: between down, and where the clip has it."""
    return unit(along(unit(keyed, 0.0), up, -1.0))
