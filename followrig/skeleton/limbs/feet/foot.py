"""One foot: held to the ground while the clip has it down, and led to its next foothold.

A foot keeps the height that the clip gives it, but over a *level* of our choosing in place of the
clip's floor. While it is planted, that is the real ground. In a swing, the level goes at a steady
rate to that of the next foothold, and rises early for whatever lies between.
"""

from __future__ import annotations

from math import atan2, pi, sin
from typing import Any

from followrig.base.indices import Index
from followrig.base.turns import Quaternion, about, arc
from followrig.base.vectors import (
    ZERO,
    Vector,
    across,
    along,
    capped,
    cross,
    distance,
    dot,
    height_over,
    norm,
    scaled,
    unit,
)
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.limbs.feet import gait
from followrig.skeleton.limbs.feet.profile import Footprint
from followrig.skeleton.limbs.feet.terrain import GroundFinder, GroundPatch
from followrig.skeleton.limbs.state import FootPlan
from followrig.skeleton.limbs.two_bone import LimbChain

# Lengths are shares of the leg's own.
LOW, SWINGING, CREEP, COMMITTED = gait.LOW, gait.SWINGING, gait.CREEP, gait.COMMITTED
LOOSE = gait.LOOSE
FARTHEST, STRETCH = 0.55, 0.3
"""How far out from under its hip a planted foot is held, or else beyond where the clip has it.
A run on uneven ground has `STRETCH` once more, since its footholds are moved further."""
MARGIN = 0.025
"""What a foothold keeps from a stair's edges."""
MOST_TWIST = 0.8
"""Radians that it is held from the way that the clip points it."""
MOST_ROLL, ROLLED = 0.8, 0.4
"""Radians by which a walking foot rolls onto its toe on uneven ground, and about what share of the
clip's roll that is."""
GIVE = 0.02
"""How far a planted sole may be off the ground, to spare its knee."""
INSTEP = 0.4
"""How far ahead of its toe such a foot needs room, to roll and be lifted."""
FLUSH = 0.006
"""Ground as near as this to the clip's floor is that floor. Bullet's rays are no more exact."""
FLUSH_TILT = 0.015
"""Radians, likewise."""
REPLAN, DRIFT = 0.04, 1.0
"""How far the clip's own landing may move before a foothold is chosen anew, and how much further
for each second that there is to spare."""
BACKING = 1.5
"""A second, at which a planted foot draws back out of a riser."""
LAG = 0.005
"""Seconds by which a planted foot's correction may fall behind, to be spared a jolt."""
SETTLING = 0.08
"""Seconds in which a foot with no foothold makes for the ground that is under it."""
SOON = 0.06
"""Seconds before landing, from which a foot is as good as planted."""
RUNNING = 6.0
"""A second. The pace from which a gait counts as a run."""
SPRING = 0.95
"""Of a correction's top speed. A heel that comes up faster cannot be kept down."""
TILT_RATE, PITCH_RATE, SWING_PITCH_RATE = 8.0, 20.0, 10.0
"""rad/s."""
SHUFFLE_TIME, SHUFFLE_HEIGHT = 0.25, 0.1
"""Of the step that a foot takes by itself when it can stay no longer."""


class Footing:
    """What all of a character's feet go by, in one update."""

    __slots__ = (
        "ascent",
        "axes",
        "climb",
        "dt",
        "fastest",
        "floor",
        "forward",
        "frame",
        "gait",
        "intended",
        "lurch",
        "normal",
        "origin",
        "pace",
        "phase",
        "rate",
        "span",
        "spread",
        "travel",
        "uneven",
        "up",
        "yaw",
    )

    def __init__(self, frame: int) -> None:
        self.frame = frame
        """Where the Actor's own node is among the joints."""
        self.axes = [ZERO, ZERO, ZERO]
        """A survey's."""
        self.gait: Any = None
        self.phase = self.rate = 0.0
        """See `Playing`."""
        self.dt = 0.0
        """Zero if there is no last update."""
        self.up = self.forward = ZERO
        self.origin = self.normal = ZERO
        """Of the clip's floor, under the hips."""
        self.floor = GroundPatch(ZERO, ZERO, None)
        self.climb = self.yaw = 0.0
        """Metres and radians by which that has risen and turned."""
        self.lurch = 0.0
        """The part of that rise which is not steady, as when a walker takes a stair."""
        self.travel, self.ascent = ZERO, 0.0
        self.pace, self.spread = ZERO, 0.0
        """See `ClipGait`."""
        self.intended = ZERO
        """The body's velocity over the ground, as the clip means it."""
        self.uneven = 0.0
        self.span = 0.0
        """Metres above and below the floor at which the ground may be, under the hips."""
        self.fastest = 0.0
        """m/s at which a correction may change."""

    def in_world(self, surveyed: Vector) -> Vector:
        """A vector that is in a survey's terms."""
        x, y, z = self.axes[0], self.axes[1], self.axes[2]
        return along(along(scaled(x, surveyed.x), y, surveyed.y), z, surveyed.z)

    def look_round(self, terrain: GroundFinder, place: Vector, rise: float) -> None:
        """Have the terrain search what a leg could reach at a place, if the body rose so far."""
        span = self.span + 0.7 * norm(across(along(place, self.origin, -1.0), self.up))
        height = dot(self.origin, self.up)
        terrain.low, terrain.high = height + min(rise, 0.0) - span, height + max(rise, 0.0) + span


class Foot:
    """Beside its set-up it holds what it found in the last update, which is a cache."""

    __slots__ = (
        "_ahead",
        "_drop",
        "_outrun",
        "_owners",
        "_points",
        "airborne",
        "ankle",
        "arms",
        "aside",
        "chain",
        "drift",
        "ends",
        "give",
        "ground",
        "leeway",
        "length",
        "number",
        "room",
        "strained",
        "sunk",
        "turned",
        "uneven",
        "veer",
    )

    def __init__(
        self,
        number: Index,
        chain: LimbChain,
        owners: list[int],
        points: list[Vector],
        ends: tuple[float, float],
        drop: float,
        ahead: Vector,
    ) -> None:
        """The sole's points go from heel to toe, each in the frame of its owner. At rest its `ends`
        are so many legs' lengths ahead of the ankle and `drop` below it, and it points `ahead`,
        in the frame of the chain's last joint."""
        self.chain, self._owners, self._points, self.ends = chain, owners, points, ends
        self.number, self._drop, self._ahead = number, drop, ahead
        self.drop_caches()

    def drop_caches(self) -> None:
        self.ankle, self.length = ZERO, 0.0
        self.ground: GroundPatch | None = None
        self.drift, self.veer = ZERO, 0.0
        """The velocity, and the yaw, that the game has given to static ground by moving it."""
        self.strained = self.uneven = False
        self.airborne = 0.0
        """About how many seconds it will be until it is planted."""
        self.room = 0.0
        """Metres by which it could be lowered in its swing."""
        self.arms: list[Vector] = []
        self.turned = about(ZERO, 0.0)
        """From the clip's ankle to its sole, and from the clip's foot to ours."""
        self.sunk = 0.0
        """The height, if below zero, at which it stays in the ground as it was keyed to."""
        self.aside = ZERO
        """From where the clip will land it, to its foothold."""
        self.give = 0.0
        """Metres by which it could be raised or lowered while it is planted."""
        self.leeway = 0.0
        """Metres by which its correction may change in this update."""
        self._outrun = 0.0
        """Metres by which the clip's floor has risen or sunk against the ground."""

    def turn(self, state: Any, floor: Vector, forward: Vector, up: Vector) -> Quaternion:
        """From the clip's foot to ours."""
        levelled = about(unit(cross(forward, floor)), state.pitch)
        return levelled.then(about(up, state.twist)).then(arc(floor, state.normal))

    def update(self, state: Any, joints: JointArray, now: Footing, terrain: GroundFinder) -> None:
        up, dt = now.up, now.dt
        self.room = 0.0
        self.ankle, self.length = self.chain.end(joints), self.chain.length(joints)
        sole = [joints.point(self._owners[n], self._points[n]) for n in range(len(self._points))]
        contact = _lowest(sole, now.normal)
        height = height_over(sole[contact], now.origin, now.normal)
        before: Vector = state.shift
        if dt:
            offset = self._move(state, joints, now, terrain, sole, height)
        else:
            offset = self._place(state, now, terrain, height)
        turn, normal = self.turn(state, now.normal, now.forward, up), state.normal
        self.arms, self.turned = [along(point, self.ankle, -1.0) for point in sole], turn
        arms = [turn.of(arm) for arm in self.arms]
        depth = dot(arms[_lowest(arms, normal)], normal) / dot(normal, up)
        # A clip may sink its feet into its own floor, but not into a stair.
        self.sunk = (1 - now.uneven) * min(height, 0.0)
        clearance = max(height, 0.0) + self.sunk
        clearance += SHUFFLE_HEIGHT * self.length * sin(pi * state.shuffle / SHUFFLE_TIME)
        level: float = state.level
        wanted = along(offset, up, level + clearance - depth - self._height(self.ankle, now))
        shift = wanted
        if dt:
            change, most = along(wanted, before, -1.0), now.fastest * dt
            if self.airborne < SOON:  # However fast the body goes, staying put is no jump.
                most = max(most, min(norm(change) - LAG * now.fastest, self._outrun))
            shift, self.leeway = along(before, capped(change, most), 1.0), most
            self.give = max(GIVE * self.length - distance(shift, wanted), 0.0)
            state.level = level + height_over(shift, wanted, up)
        state.shift, state.rate = shift, scaled(along(shift, before, -1.0), 1 / dt if dt else 0.0)
        state.contact, state.keyed = contact, sole[contact]
        state.local = joints.local_point(now.frame, sole[contact])
        state.held = along(along(self.ankle, arms[contact], 1.0), shift, 1.0)

    def draw(self, state: Any, now: Footing, move: Vector) -> None:
        """Move a swinging foot, as fast as it may be moved."""
        if now.dt:
            rate: Vector = state.rate
            state.rate = capped(along(rate, move, 1 / now.dt), max(now.fastest, norm(rate)))
            move = scaled(along(state.rate, rate, -1.0), now.dt)
        state.shift, state.held = along(state.shift, move, 1.0), along(state.held, move, 1.0)
        state.level += dot(move, now.up)
        self.room = max(self.room + dot(move, now.up), 0.0)

    def coast(self, state: Any, joints: JointArray, now: Footing) -> None:
        """Go along with the body, off the ground."""
        state.keyed = joints.point(self._owners[state.contact], self._points[state.contact])
        state.local = joints.local_point(now.frame, state.keyed)
        state.held = along(state.keyed, state.shift, 1.0)
        state.planted, state.foothold, state.rate, state.trail = False, None, ZERO, []

    def _place(self, state: Any, now: Footing, terrain: GroundFinder, height: float) -> Vector:
        """Begin on the ground that is there. Returns the level part of the shift."""
        now.look_round(terrain, self.ankle, 0.0)
        self.ground = patch = terrain.foothold(
            self.ankle, now.forward, self._footprint(now, None), now.floor
        )
        state.planted, state.foothold, state.trail = height < LOW * self.length, None, []
        state.shuffle = state.pitch = 0.0
        state.normal = _normal(patch, now)
        state.twist, state.carried = 0.0, ZERO if patch is None else patch.velocity(self.ankle, 0.0)
        offset = ZERO if patch is None else across(along(patch.point, self.ankle, -1.0), now.up)
        state.level = self._level(patch, along(self.ankle, offset, 1.0), now)
        self.strained, self.uneven, self.airborne = False, self._is_uneven(patch, now), 0.0
        return offset

    def _move(
        self,
        state: Any,
        joints: JointArray,
        now: Footing,
        terrain: GroundFinder,
        sole: list[Vector],
        height: float,
    ) -> Vector:
        """Returns the level part of the shift."""
        up, dt, landing = now.up, now.dt, self._landing(joints, now)
        carried = along(state.carried, self.drift, 1.0)
        keyed: Vector = sole[state.contact]
        own = joints.direction(now.frame, joints.local_point(now.frame, keyed) - state.local)
        stray = across(along(scaled(own, 1 / dt), now.pace, -1.0), up)
        slip = across(along(scaled(along(keyed, state.keyed, -1.0), 1 / dt), carried, -1.0), up)
        state.shuffle = max(state.shuffle - dt, 0.0)
        # It lands no sooner than its foothold was chosen for.
        was_down, due = state.planted, state.planted or landing is None
        state.planted = due and not state.shuffle and self._is_down(state, now, height, stray, slip)

        offset, turn = across(state.shift, up), self.turn(state, now.normal, now.forward, up)
        line = joints.direction(self.chain.last, self._ahead)
        pitch = atan2(dot(line, now.normal), dot(line, now.forward))
        hold = 0.0
        if state.planted and was_down:
            # On its own floor and at its own pace, the clip's feet may slip as they were keyed to.
            allowed = now.spread / 2 + 0.02 * norm(now.pace) + 0.01 * self.length
            hold = min(max(distance(slip, stray) / allowed - 1, now.uneven), 1.0)
            shown = along(along(self.ankle, offset, 1.0), turn.of(keyed - self.ankle), 1.0)
            stay = along(along(state.held, carried, dt), shown, -1.0)
            offset = along(offset, across(stay, up), hold)
        ankle = along(self.ankle, offset, 1.0)
        back, front = _lowest(sole, now.forward), _lowest(sole, scaled(now.forward, -1.0))
        heel = along(ankle, turn.of(along(sole[back], self.ankle, -1.0)), 1.0)
        toe = along(ankle, turn.of(along(sole[front], self.ankle, -1.0)), 1.0)
        now.look_round(terrain, ankle, state.level)
        plan = state.foothold
        if plan is not None and norm(carried):
            plan.point, plan.ball = along(plan.point, carried, dt), along(plan.ball, carried, dt)
            plan.expected = along(plan.expected, carried, dt)
        if state.planted:
            patch, state.trail = terrain.tread(heel, toe, plan), []
        else:
            patch = terrain.support(heel, toe) if landing is None else terrain.below(ankle)
            if norm(carried):
                state.trail = [along(point, carried, dt) for point in state.trail]
        self.ground = patch
        state.carried = velocity = ZERO if patch is None else patch.velocity(keyed + offset, dt)
        velocity = along(velocity, self.drift, 1.0)
        state.level += dot(velocity, up) * dt - now.climb
        self.strained, self.uneven = False, self._is_uneven(patch, now)
        if (
            plan is not None
            and norm(across(along(plan.point, plan.expected, -1.0), up)) > FLUSH * self.length
        ):
            self.uneven = True  # It has been moved for a step.
        self._outrun, self.airborne = abs(dot(velocity, up) * dt - now.climb), 0.0
        if state.planted:
            offset = along(offset, across(along(velocity, carried, -1.0), up), hold * dt)
            if patch is not None:
                way = unit(across(along(toe, heel, -1.0), up))
                offset = along(offset, way, -patch.blocked * BACKING * self.length * dt)
            overhang, tiptoe = (0.0, 0.0) if patch is None else (patch.overhang, patch.tiptoe)
            wanted = _fitted(pitch, overhang, tiptoe)
            # Rolled right over, it would put its instep in a riser, or its ankle at the hip.
            walking = now.uneven * min(2 - 2 * self._haste(now), 1.0)
            wanted += walking * max(-MOST_ROLL - pitch - wanted, 0.0)
            _pitch(state, wanted, PITCH_RATE * dt)
            self.room = max(height - LOOSE * self.length, 0.0)
            offset = self._stand(state, now, offset, self.chain.start(joints))
            arm = along(keyed, self.ankle, -1.0)  # It has turned about its contact.
            moved = along(self.turn(state, now.normal, now.forward, up).of(arm), turn.of(arm), -1.0)
            return along(offset, across(moved, up), -hold)
        if was_down:
            state.foothold = None
        if state.shuffle:
            landing = state.shuffle, self.ankle, None
        elif landing is None and state.foothold is not None and height < LOW * self.length:
            landing = 0.0, self.ankle, None  # It is a moment late.
        offset = self._swing(state, now, terrain, offset, height, landing)
        plan, wanted = state.foothold, state.toe
        if plan is not None:
            share = min(max(1.5 - self.airborne / COMMITTED, 0.0), 1.0)
            wanted += (_fitted(pitch, plan.overhang, plan.tiptoe) - wanted) * share
        _pitch(state, wanted, SWING_PITCH_RATE * dt)
        # As the clip raises the toe itself, we give way, or the heel would dig in.
        state.pitch = min(state.pitch, max(MOST_ROLL - pitch, state.pitch - PITCH_RATE * dt, 0.0))
        return offset

    def _landing(self, joints: JointArray, now: Footing) -> Any:
        """The clip's next `Landing`, if that is known, in world space and seconds from now."""
        if now.gait is None or not now.rate:
            return None
        samples = now.gait.landings[self.number][now.rate < 0]
        found = samples[min(int(now.phase * len(samples)), len(samples) - 1)]
        if found is None:
            return None
        time: float = found[0]
        place = along(joints.place(now.frame), now.in_world(found[1]), 1.0)
        return max((time - now.phase) / now.rate, 0.0), place, found

    def _is_down(
        self, state: Any, now: Footing, height: float, stray: Vector, slip: Vector
    ) -> bool:
        """`stray` is its velocity over the ground as the clip means it, and `slip` as it is."""
        if height > LOW * self.length * (1.25 if state.planted else 1.0):
            return False
        if state.planted and now.rate and now.gait is not None:
            poses = now.gait.poses[self.number]
            if (
                poses[min(int(now.phase * len(poses)), len(poses) - 1)][4]
                and norm(now.pace) > CREEP * self.length
            ):
                return True
        onward = unit(now.intended)
        speed = norm(along(stray, onward, -min(dot(stray, onward), 0.0)))
        return min(speed, 2 * norm(slip)) < SWINGING * norm(now.intended) + CREEP * self.length

    def _stand(self, state: Any, now: Footing, offset: Vector, hip: Vector) -> Vector:
        patch = self.ground
        twist: float = state.twist - now.yaw + self.veer
        if patch is not None:
            twist += dot(patch.spin(), now.up) * now.dt
        keyed = across(along(self.ankle, hip, -1.0), now.up)
        out, most = along(keyed, offset, 1.0), norm(keyed) + STRETCH * self.length
        most = max(most, FARTHEST * self.length)
        most += STRETCH * self.length * now.uneven * self._haste(now)
        self.strained = abs(twist) > MOST_TWIST or norm(out) > most
        offset = along(capped(out, most), keyed, -1.0)
        state.twist = min(max(twist, -MOST_TWIST), MOST_TWIST)
        if self.strained and not (patch is not None and patch.tiptoe):
            state.foothold = None
        state.level = self._level(patch, along(self.ankle, offset, 1.0), now)
        _tilt(state, _normal(patch, now), 1.0, now.dt)
        return offset

    def _swing(
        self,
        state: Any,
        now: Footing,
        terrain: GroundFinder,
        offset: Vector,
        height: float,
        landing: Any,
    ) -> Vector:
        up, dt, ankle = now.up, now.dt, along(self.ankle, offset, 1.0)
        level, normal = self._level(self.ground, ankle, now), _normal(self.ground, now)
        aside, left = ZERO, SETTLING
        if landing is None:
            state.foothold = None
        else:
            left = landing[0]
            expected = along(landing[1], across(now.travel, up), left)
            hold = self._aim(state, now, terrain, landing, expected)
            if hold is not None:
                patch = GroundPatch(hold.point, hold.normal, None)
                self.uneven = self.uneven or self._is_uneven(patch, now)
                level, normal = self._level(patch, hold.point, now), _normal(patch, now)
                aside = scaled(across(along(hold.point, expected, -1.0), up), now.uneven)
        self.aside = capped(aside, FARTHEST * self.length)
        self.airborne = max(height / self.length if landing is None else left, 1e-6)
        share = min(dt / (left + dt), 1.0)
        state.level += (level - state.level) * share
        state.twist *= 1 - share
        _tilt(state, normal, share, dt)
        return along(offset, along(self.aside, offset, -1.0), share)

    def _aim(
        self,
        state: Any,
        now: Footing,
        terrain: GroundFinder,
        landing: Any,
        expected: Vector,
    ) -> Any:
        """The foothold, which is chosen anew if the clip's own has moved away from it."""
        hold, left = state.foothold, landing[0]
        if hold is not None:
            slack = REPLAN + DRIFT * (left - COMMITTED) if left > COMMITTED else FARTHEST / 2
            if norm(across(along(expected, hold.expected, -1.0), now.up)) < slack * self.length:
                return hold
        now.look_round(terrain, expected, 0.0)
        foot = self._footprint(now, landing[2])
        patch = terrain.foothold(expected, now.forward, foot, now.floor)
        state.foothold = None
        if patch is not None:
            state.foothold = hold = FootPlan(patch.point, patch.normal, expected, patch.overhang)
            hold.tiptoe, hold.ball, hold.raised = (
                patch.tiptoe,
                patch.ball,
                foot.raised(patch.tiptoe),
            )
        return state.foothold

    def _haste(self, now: Footing) -> float:
        """From 0 at a stand, to 1 in a run."""
        return min(norm(now.intended) / (RUNNING * self.length), 1.0)

    def _footprint(self, now: Footing, step: Any) -> Footprint:
        """For a `Landing` of the clip, or None for a foot that stays flat."""
        length = self.length
        foot = Footprint(
            self.ends[0] * length,
            self.ends[1] * length,
            self._drop * length,
            MARGIN * length,
            length,
        )
        if step is not None:
            foot.back = min(foot.back, (step.back - MARGIN) * length)
            foot.front = max(foot.front, (step.front + MARGIN) * length)
            foot.roll, foot.first = step.roll * length, step.ahead * length
            gone = dot(now.travel, now.forward) * step.stay / abs(now.rate)
            foot.last = foot.first + step.rolled * length * ROLLED - gone
            foot.springs = step.spring * length * abs(now.rate) > now.fastest * SPRING
            if not foot.springs:  # It will not be let roll right over.
                foot.front = min(foot.front, foot.toe + INSTEP * length)
        return foot

    def _height(self, point: Vector, now: Footing) -> float:
        return height_over(point, now.origin, now.up)

    def _level(self, patch: GroundPatch | None, place: Vector, now: Footing) -> float:
        """The height of some ground at a place, over the origin. With none, that of the floor."""
        floor = self._height(now.floor.under(place, now.up), now)
        if patch is None:
            return floor
        rise = self._height(patch.under(place, now.up), now) - floor
        return floor + rise * min(max(abs(rise) / (FLUSH * self.length) - 1, 0.0), 1.0)

    def _is_uneven(self, patch: GroundPatch | None, now: Footing) -> bool:
        if patch is None:
            return False
        rise = height_over(patch.point, now.origin, now.normal)
        return abs(rise) > 4 * FLUSH * self.length or distance(patch.normal, now.normal) > 0.05


def _lowest(points: list[Vector], normal: Vector) -> int:
    lowest, least = 0, dot(points[0], normal)
    for index in range(1, len(points)):
        height = dot(points[index], normal)
        if height < least:
            lowest, least = index, height
    return lowest


def _normal(patch: GroundPatch | None, now: Footing) -> Vector:
    if patch is None or distance(patch.normal, now.normal) < FLUSH_TILT:
        return now.normal
    return patch.normal


def _fitted(pitch: float, overhang: float, tiptoe: float) -> float:
    """What to add to a keyed pitch. A foot cannot stand on an end that is over a drop, so it lies
    flat on the other. On tiptoe, it rolls the rest of the way as the clip does."""
    if tiptoe:
        return -max(pitch, 0.0) - tiptoe * (1 + min(pitch, 0.0) / (pi / 2))
    return -pitch if pitch * overhang < 0 else 0.0


def _pitch(state: Any, wanted: float, most: float) -> None:
    last: float = state.pitch
    state.pitch = last + min(max(wanted - last, -most), most)


def _tilt(state: Any, normal: Vector, share: float, dt: float) -> None:
    change = capped(scaled(along(normal, state.normal, -1.0), share), TILT_RATE * dt)
    state.normal = unit(along(state.normal, change, 1.0))
