"""All of a character's feet, and the pelvis that must stay within their reach."""

from __future__ import annotations

from math import atan2
from typing import Any

from followrig.base.teleports import SPEED_GAIN
from followrig.base.turns import Quaternion, about
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    along,
    as_vector,
    cross,
    distance,
    dot,
    height_over,
    norm,
    scaled,
    unit,
)
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.limbs.feet import platforms
from followrig.skeleton.limbs.feet.foot import LAG, SHUFFLE_TIME, Foot, Footing
from followrig.skeleton.limbs.feet.forecast import Forecast, highest_lift, lowest_lift, reach_of
from followrig.skeleton.limbs.feet.knees import Knee, eased_lift
from followrig.skeleton.limbs.feet.terrain import GroundFinder, GroundPatch

# Lengths are shares of the hips' height at rest.
SPAN = 0.55
"""How far above or below the clip's floor a foot looks for the ground."""
ALOFT = 0.45
"""A character that is this far above all that is under it is in the air."""
DEEPEST = 0.7
"""That the pelvis is lowered."""
UPRIGHT = 0.6
"""The least cosine between the clip's up and the world's."""
FASTEST = 3.5
"""m/s at which a correction may change. It is more for a giant, whose hips are over 1 m high."""
FADE_TIME = 0.15
"""Seconds in which planting comes and goes."""
EASE_TIME = 0.08
"""Seconds in which the pelvis goes 63% of the way to where it would like to be."""
CROUCH_RATE = 2.0
"""A second. The pelvis sinks so fast toward a foot that is about to land."""
REARING, NOD = 2.0, 0.6
"""How eagerly a body pitches to share its legs' reach, and its share of the fastest correction."""
RESTING, LEVEL = 1 / 15, 1 / 60
"""Seconds between updates on level ground, for a character that stands still and one that moves."""
STILL, NOTHING = 0.02, 1e-4
"""m/s that count as standing still, and a correction that is not worth making."""
MOST_PITCH = 0.8
"""Radians."""


class Stance:
    __slots__ = (
        "_base",
        "_basis",
        "_bodies",
        "_body",
        "_floor",
        "_forward",
        "_hip_height",
        "_now",
        "_playing",
        "_radius",
        "_up",
        "feet",
        "terrain",
    )

    def __init__(self, layout: Any, playing: Any, terrain: GroundFinder, bodies: Any) -> None:
        self.feet: list[Foot] = layout.feet
        self._playing, self.terrain, self._bodies = playing, terrain, bodies
        self._base, self._body, self._basis = layout.base, layout.body, layout.basis
        self._floor, self._up, self._forward = layout.floor, layout.up, layout.forward
        self._radius = layout.radius
        self._hip_height, self._now = layout.hip_height, Footing(layout.frame)

    def drop_caches(self) -> None:
        self._now, self.terrain.up = Footing(self._now.frame), ZERO
        self.terrain.low = self.terrain.high = self.terrain.lag = 0.0
        self._playing.drop_caches()
        for foot in self.feet:
            foot.drop_caches()

    def update(
        self, state: Any, joints: JointArray, up: Vector, dt: float, standing: Any, busy: Any
    ) -> None:
        """`standing` is whether it is on its feet, or None if only the ground can tell. The legs
        whose chains are `busy` have goals of their own, and do not hold the pelvis."""
        now, hips = self._now, self._hips(joints)
        size = norm(joints.direction(self._base, self._up)) * self._hip_height
        for index in range(len(self.feet)):
            foot: Foot = self.feet[index]
            foot.drift, foot.veer = platforms.drift(state.feet[index], up, dt)
        self._orient(state, joints, hips, up, dt, size)
        if standing is None:
            standing = dot(now.normal, up) > UPRIGHT and self._is_supported(joints, size)
        standing = standing and dot(now.normal, up) > UPRIGHT
        if state.fresh and not state.weight:
            now.dt = 0.0
        change = dt / FADE_TIME if dt else 1.0
        state.weight = min(max(state.weight + (change if standing else -change), 0.0), 1.0)
        state.fresh = not standing
        if standing:
            self._plant(state, joints, size, busy)
        else:
            self._coast(state, joints)

    def bend(self, state: Any, joints: JointArray, up: Vector, share: float, late: float) -> None:
        """Show a share of the planting, `late` seconds after the last update."""
        weight: float = state.weight
        share *= weight * weight * (3 - 2 * weight)
        if not share:
            return
        floor = unit(joints.direction(self._base, self._up), 0.0)
        forward = unit(joints.direction(self._base, self._forward), 0.0)
        ankles: list[Vector] = [foot.chain.end(joints) for foot in self.feet]
        lift: float = (state.lift + state.lift_rate * late) * share
        pitch = about(unit(cross(forward, up)), state.pitch * share)
        if state.pitch:
            joints.turn(self._body, self._hips(joints), pitch)
        if lift:
            joints.shift(self._body, scaled(up, lift))
        for index in range(len(self.feet)):
            foot: Foot = self.feet[index]
            own = state.feet[index]
            goal = along(ankles[index], along(own.shift, own.rate, late), share)
            turn = pitch.undone().then(foot.turn(own, floor, forward, up).part(share))
            moved = distance(goal, foot.chain.end(joints))
            if moved > 1e-6 * foot.chain.length(joints) or abs(turn.w) < 1 - 1e-12:
                foot.chain.put(joints, goal, turn, ZERO)

    def bends(self, state: Any) -> bool:
        """Whether there is any planting to show."""
        if not state.weight:
            return False
        total: float = abs(state.lift) + abs(state.lift_rate) + abs(state.pitch) + state.uneven
        for foot in state.feet:
            total += norm(foot.shift) + norm(foot.rate) + abs(foot.twist) + abs(foot.pitch)
        return total > NOTHING

    def patience(self, state: Any, frame: Any) -> float:
        """Seconds that may pass between updates. `frame` is the Actor's matrix now."""
        first = state.feet[0]
        local: Vector = first.local
        place = as_vector(frame.xform_point((local.x, local.y, local.z)))
        resting = state.weight == 1 and state.speed < STILL and distance(place, first.keyed) < 1e-3
        for foot in state.feet:
            resting = resting and foot.planted and norm(foot.rate) + norm(foot.carried) < STILL
            if norm(foot.rate) > FASTEST / 4:
                return 0.0
        if resting:
            return 2 * LEVEL if state.uneven else RESTING
        return 0.0 if state.uneven else LEVEL

    def _hips(self, joints: JointArray) -> Vector:
        total = ZERO
        for foot in self.feet:
            total = along(total, foot.chain.start(joints), 1 / len(self.feet))
        return total

    def _orient(
        self, state: Any, joints: JointArray, hips: Vector, up: Vector, dt: float, size: float
    ) -> None:
        """Take in how the clip's floor lies and moves."""
        now, playing = self._now, self._playing
        now.normal = unit(joints.direction(self._base, self._up), 0.0)
        floor = joints.point(self._base, self._floor)
        now.origin = along(hips, now.normal, -height_over(hips, floor, now.normal))
        now.forward = unit(across(joints.direction(self._base, self._forward), up), 0.0)
        now.up, self.terrain.up, now.floor = up, up, GroundPatch(now.origin, now.normal, None)
        now.span, now.fastest = SPAN * size, FASTEST * max(size, 1.0)
        moved, local = along(floor, state.origin, -1.0), joints.local_point(now.frame, hips)
        teleported = norm(moved) > size + SPEED_GAIN * state.speed * dt
        now.dt = 0.0 if teleported or dot(now.forward, state.forward) < 0 else dt
        playing.read(state, dt)
        now.axes = [joints.direction(now.frame, axis) for axis in self._basis]
        now.pace, now.spread = now.in_world(playing.pace), playing.spread * norm(now.axes[0])
        now.gait, now.phase, now.rate = playing.gait, playing.phase, playing.rate
        if now.dt:
            now.climb = dot(moved, up)
            now.yaw = atan2(
                dot(cross(state.forward, now.forward), up), dot(state.forward, now.forward)
            )
            body = scaled(joints.direction(now.frame, along(local, state.hips, -1.0)), 1 / dt)
            now.intended = across(along(body, now.pace, -1.0), up)
            carried = along(state.feet[0].carried, self.feet[0].drift, 1.0)
            velocity = along(scaled(moved, 1 / dt), carried, -1.0)
            change = along(velocity, state.travel, -1.0)
            state.travel = along(state.travel, change, dt / (dt + EASE_TIME))
            # Stairs are averaged over the time that it takes to go so far.
            time = max(size / (norm(across(state.travel, up)) + 2 * size), EASE_TIME)
            state.ascent += (dot(velocity, up) - state.ascent) * dt / (dt + time)
            now.lurch = (dot(velocity, up) - state.ascent) * dt
        else:
            state.travel, state.ascent, now.lurch = scaled(now.pace, -1.0), 0.0, 0.0
        state.speed = norm(moved) / dt if dt else 0.0
        state.origin, state.forward, state.hips = floor, now.forward, local
        now.travel, now.ascent, now.uneven = state.travel, state.ascent, state.uneven

    def _is_supported(self, joints: JointArray, size: float) -> bool:
        """Whether there is ground close under the hips or a foot, and it is not leaping off it."""
        now = self._now
        leaping = now.dt and dot(now.travel, now.up) > 0.5 * size + norm(across(now.travel, now.up))
        lowest = dot(now.origin, now.up) - size * (0.05 if leaping else ALOFT)
        for index in range(-1, len(self.feet)):
            place = now.origin if index < 0 else self.feet[index].chain.end(joints)
            now.look_round(self.terrain, place, 0.0)
            self.terrain.low = lowest
            if self.terrain.below(place) is not None:
                return True
        return False

    def _plant(self, state: Any, joints: JointArray, size: float, busy: Any) -> None:
        now, uneven, shuffling = self._now, False, False
        for index in range(len(self.feet)):
            foot: Foot = self.feet[index]
            foot.update(state.feet[index], joints, now, self.terrain)
            uneven, shuffling = uneven or foot.uneven, shuffling or state.feet[index].shuffle > 0
        change = now.dt / FADE_TIME if now.dt else 1.0
        state.uneven = min(max(state.uneven + (2 * change if uneven else -change / 2), 0.0), 1.0)
        if not shuffling and norm(now.intended) < 0.5 * size:
            for index in range(len(self.feet)):
                if self.feet[index].strained:
                    state.feet[index].shuffle = SHUFFLE_TIME
                    break
        self._carry_pelvis(state, joints, size, busy)
        grounds = []
        for foot in self.feet:
            grounds.append(None if foot.ground is None else foot.ground.node)
            foot.ground = None  # It would keep a removed body alive.
        platforms.watch(self._bodies, state.feet, grounds)

    def _carry_pelvis(self, state: Any, joints: JointArray, size: float, busy: Any) -> None:
        """It goes by the mean of the feet's rises, but never out of the reach of one."""
        now, up, middle = self._now, self._now.up, self._hips(joints)
        share = now.dt / (now.dt + EASE_TIME) if now.dt else 1.0
        count, mean = len(self.feet), 0.0
        centre = moment = spread = nod = 0.0
        for index in range(len(self.feet)):
            foot: Foot = self.feet[index]
            rise = state.feet[index].level - height_over(
                now.floor.under(foot.ankle, up), now.origin, up
            )
            ahead = height_over(foot.ankle, middle, now.forward)
            mean, centre = mean + rise / count, centre + ahead / count
            moment, spread = moment + rise * ahead, spread + ahead * ahead
        if len(self.feet) > 2:  # The line that best fits the rises, from tail to head.
            fitted = atan2(moment - count * mean * centre, spread - count * centre * centre)
            slope = min(max(fitted + state.rearing, -MOST_PITCH), MOST_PITCH)
            most = now.fastest * now.dt * NOD / (self._radius * size) if now.dt else 2 * MOST_PITCH
            nod = min(max((slope - state.pitch) * share, -most), most)
            state.pitch += nod
        pitch: Quaternion = about(unit(cross(now.forward, up)), state.pitch)
        last: float = state.lift
        lift = last - now.lurch * now.uneven  # The legs take that up, and the body glides.
        lift += (mean - lift) * share
        knees: list[Knee] = []
        least, most, low, high = -size, size, -size, size
        cramped = stretched = 0.0
        for index in range(len(self.feet)):
            foot, own = self.feet[index], state.feet[index]
            hip = along(middle, pitch.of(along(foot.chain.start(joints), middle, -1.0)), 1.0)
            forecast = Forecast(foot, own, joints, now, hip)
            forecast.run(self.terrain, last)
            knees.append(Knee(foot, own, joints, now, hip, pitch, forecast))
            if foot.chain not in busy:
                keyed = pitch.of(along(foot.ankle, foot.chain.start(joints), -1.0))
                line = along(along(foot.ankle, own.shift, 1.0), hip, -1.0)
                slack = CROUCH_RATE * size * foot.airborne + foot.room * (foot.airborne > 0)
                most = min(most, highest_lift(line, reach_of(keyed, foot.length), up) + slack)
                line = along(line, up, -foot.room * (foot.airborne > 0))
                least = max(least, lowest_lift(line, keyed, foot.length, up))
                ahead = height_over(hip, middle, now.forward)
                if max(least, forecast.lowest) > low:
                    low, cramped = max(least, forecast.lowest), ahead
                if min(most, forecast.highest) < high:
                    high, stretched = min(most, forecast.highest), ahead
        apart = cramped - stretched
        if len(self.feet) > 2 and abs(apart) > size / 2:
            state.rearing += REARING * max(low - high, 0.0) / apart * share
        state.rearing *= 1 - share / 2
        lift = max(min(max(lift, low), high), -DEEPEST * size)
        if now.dt:
            step = max(now.fastest * now.dt, abs(now.climb) - LAG * now.fastest)
            step -= abs(nod) * self._radius * size
            lift = min(max(lift, last - step), last + step)
            lift = eased_lift(
                knees, lift, max(last - step, min(least, lift)), min(last + step, max(most, lift))
            )
        state.lift, state.lift_rate = lift, (lift - last) / now.dt if now.dt else 0.0
        for knee in knees:
            knee.follow(lift)

    def _coast(self, state: Any, joints: JointArray) -> None:
        """In the air the corrections stay as they are, and fade. The feet go with the body."""
        state.lift_rate = 0.0
        for index in range(len(self.feet) if state.weight else 0):
            self.feet[index].coast(state.feet[index], joints, self._now)
