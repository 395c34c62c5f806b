"""One foot: held to the ground while the clip has it down, and led to its next foothold.

A foot keeps the height that the clip gives it, but over a *level* of our choosing in place of the
clip's floor. While it is planted, that is the real ground. In a swing, the level goes at a steady
rate to that of the next foothold, and rises early for whatever lies between.
"""

from __future__ import annotations

from math import atan2, pi, sin
from typing import Any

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
from followrig.skeleton.limbs.feet.terrain import GroundFinder, GroundPatch
from followrig.skeleton.limbs.state import FootPlan
from followrig.skeleton.limbs.two_bone import LimbChain

# Lengths are shares of the leg's own.
LOW, SWINGING, CREEP = gait.LOW, gait.SWINGING, gait.CREEP
FARTHEST, STRETCH = 0.55, 0.3
"""How far out from under its hip a planted foot is held, or else beyond where the clip has it.
A run on uneven ground has `STRETCH` once more, since its footholds are moved further."""
SIDESTEP = 0.38
"""The most that a slow walk's foothold is moved to find a tread. Further, it would be dragged."""
MOST_TWIST = 0.8
"""Radians that it is held from the way that the clip points it."""
FLUSH = 0.006
"""Ground as near as this to the clip's floor is that floor. Bullet's rays are no more exact."""
FLUSH_TILT = 0.015
"""Radians, likewise."""
REPLAN = 0.04
"""How far the clip's own landing may move before a foothold is chosen anew."""
BACKING = 1.5
"""A second, at which a planted foot draws back out of a riser."""
LAG = 0.005
"""Seconds by which a planted foot's correction may fall behind, to be spared a jolt."""
SETTLING = 0.08
"""Seconds in which a foot with no foothold makes for the ground that is under it."""
COMMITTED = 0.12
"""Seconds before landing, from which a foot keeps to its foothold."""
SOON = 0.06
"""Seconds. A swinging foot looks this far ahead for what it must clear, and twice as far."""
RUNNING = 6.0
"""A second. The pace from which a gait counts as a run."""
UPHILL = 0.35
"""How far uphill a running foot lands, for each unit of a gentle grade."""
TILT_RATE, PITCH_RATE = 8.0, 16.0
"""rad/s."""
SHUFFLE_TIME, SHUFFLE_HEIGHT = 0.25, 0.1
"""Of the step that a foot takes by itself when it can stay no longer."""


class Footing:
    """What all of a character's feet go by, in one update."""

    __slots__ = (
        "climb",
        "dt",
        "fastest",
        "forward",
        "frame",
        "intended",
        "lurch",
        "normal",
        "origin",
        "pace",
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
        self.dt = 0.0
        """Zero if there is no last update."""
        self.up = self.forward = ZERO
        self.origin = self.normal = ZERO
        """Of the clip's floor, under the hips."""
        self.climb = self.yaw = 0.0
        """Metres and radians by which that has risen and turned."""
        self.lurch = 0.0
        """The part of that rise which is not steady, as when a walker takes a stair."""
        self.travel = ZERO
        self.pace, self.spread = ZERO, 0.0
        """See `ClipGait`."""
        self.intended = ZERO
        """The body's velocity over the ground, as the clip means it."""
        self.uneven = 0.0
        self.span = 0.0
        """Metres above and below the floor at which the ground may be, under the hips."""
        self.fastest = 0.0
        """m/s at which a correction may change."""

    def look_round(self, terrain: GroundFinder, place: Vector, rise: float) -> None:
        """Have the terrain search what a leg could reach at a place, if the body rose so far."""
        span = self.span + 0.7 * norm(across(along(place, self.origin, -1.0), self.up))
        height = dot(self.origin, self.up)
        terrain.low, terrain.high = height + min(rise, 0.0) - span, height + max(rise, 0.0) + span


class Foot:
    """Beside its set-up it holds what it found in the last update, which is a cache."""

    __slots__ = (
        "_ahead",
        "_outrun",
        "_owners",
        "_points",
        "_slant",
        "airborne",
        "ankle",
        "chain",
        "drift",
        "ground",
        "length",
        "room",
        "strained",
        "uneven",
        "veer",
    )

    def __init__(
        self,
        chain: LimbChain,
        owners: list[int],
        points: list[Vector],
        ahead: list[float],
        slant: float,
    ) -> None:
        """The sole's points go from heel to toe, each in the frame of its owner. At rest they are
        so many legs' lengths `ahead` of the ankle, and the line from the first to the last
        rises by `slant` radians."""
        self.chain, self._owners, self._points, self._ahead = chain, owners, points, ahead
        self._slant = slant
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
        self._outrun = 0.0
        """Metres by which the clip's floor has risen or sunk against the ground."""

    def turn(self, state: Any, floor: Vector, forward: Vector, up: Vector) -> Quaternion:
        """From the clip's foot to ours."""
        levelled = about(unit(cross(forward, floor)), state.pitch)
        return levelled.then(about(up, state.twist)).then(arc(floor, state.normal))

    def update(
        self, state: Any, joints: JointArray, now: Footing, terrain: GroundFinder, landing: Any
    ) -> None:
        """`landing` is the clip's next `Landing` in world space, if that is known."""
        up, dt = now.up, now.dt
        self.ankle, self.length = self.chain.end(joints), self.chain.length(joints)
        sole = [joints.point(self._owners[n], self._points[n]) for n in range(len(self._points))]
        contact = _lowest(sole, now.normal)
        height = height_over(sole[contact], now.origin, now.normal)
        before: Vector = state.shift
        if dt:
            offset = self._move(state, joints, now, terrain, sole, height, landing)
        else:
            offset = self._place(state, now, terrain, height)
        turn, normal = self.turn(state, now.normal, now.forward, up), state.normal
        arms = [turn.of(along(point, self.ankle, -1.0)) for point in sole]
        depth = dot(arms[_lowest(arms, normal)], normal) / dot(normal, up)
        # A clip may sink its feet into its own floor, but not into a stair.
        clearance = height - now.uneven * min(height, 0.0)
        clearance += SHUFFLE_HEIGHT * self.length * sin(pi * state.shuffle / SHUFFLE_TIME)
        level: float = state.level
        wanted = along(offset, up, level + clearance - depth - self._height(self.ankle, now))
        shift = wanted
        if dt:
            change, most = along(wanted, before, -1.0), now.fastest * dt
            if self.airborne < SOON:  # However fast the body goes, staying put is no jump.
                most = max(most, min(norm(change) - LAG * now.fastest, self._outrun))
            shift = along(before, capped(change, most), 1.0)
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

    def coast(self, state: Any, joints: JointArray, now: Footing) -> None:
        """Go along with the body, off the ground."""
        state.keyed = joints.point(self._owners[state.contact], self._points[state.contact])
        state.local = joints.local_point(now.frame, state.keyed)
        state.held = along(state.keyed, state.shift, 1.0)
        state.planted, state.foothold, state.rate = False, None, ZERO

    def _place(self, state: Any, now: Footing, terrain: GroundFinder, height: float) -> Vector:
        """Begin on the ground that is there. Returns the level part of the shift."""
        now.look_round(terrain, self.ankle, 0.0)
        self.ground = patch = self._foothold(
            self.ankle, self._ahead[0], self._ahead[-1], now, terrain
        )
        state.planted, state.foothold = height < LOW * self.length, None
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
        landing: Any,
    ) -> Vector:
        """Returns the level part of the shift."""
        up, dt = now.up, now.dt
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
        line = along(sole[-1], sole[0], -1.0)
        pitch = atan2(dot(line, now.normal), dot(line, now.forward)) - self._slant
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
        now.look_round(terrain, ankle, 0.0)
        plan = state.foothold
        if plan is not None:
            plan.point, plan.expected = plan.point + carried * dt, plan.expected + carried * dt
        if state.planted:
            patch = terrain.tread(heel, toe, None if plan is None else plan.point)
        else:
            patch = terrain.support(heel, toe)
        self.ground = patch
        state.carried = velocity = ZERO if patch is None else patch.velocity(keyed + offset, dt)
        velocity = along(velocity, self.drift, 1.0)
        state.level += dot(velocity, up) * dt - now.climb
        self.strained, self.uneven = False, self._is_uneven(patch, now)
        self._outrun, self.airborne = abs(dot(velocity, up) * dt - now.climb), 0.0
        if state.planted:
            offset = along(offset, across(along(velocity, carried, -1.0), up), hold * dt)
            if patch is not None:
                way = unit(across(along(toe, heel, -1.0), up))
                offset = along(offset, way, -patch.blocked * BACKING * self.length * dt)
            _flatten(state, pitch, 0.0 if patch is None else patch.overhang, dt)
            offset = self._stand(state, now, offset, self.chain.start(joints))
            arm = along(keyed, self.ankle, -1.0)  # It has turned about its contact.
            moved = along(self.turn(state, now.normal, now.forward, up).of(arm), turn.of(arm), -1.0)
            return along(offset, across(moved, up), -hold)
        if was_down:
            state.foothold = None
        if state.shuffle:
            landing = state.shuffle, self.ankle, self._ahead[0], self._ahead[-1]
        elif landing is None and state.foothold is not None and height < LOW * self.length:
            landing = 0.0, self.ankle, self._ahead[0], self._ahead[-1]  # It is a moment late.
        offset = self._swing(state, now, terrain, offset, heel, toe, height, slip, landing)
        plan = state.foothold if self.airborne < COMMITTED else None
        _flatten(state, pitch, 0.0 if plan is None else plan.overhang, dt)
        return offset

    def _is_down(
        self, state: Any, now: Footing, height: float, stray: Vector, slip: Vector
    ) -> bool:
        """`stray` is its velocity over the ground as the clip means it, and `slip` as it is."""
        if height > LOW * self.length * (1.25 if state.planted else 1.0):
            return False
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
        if self.strained:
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
        heel: Vector,
        toe: Vector,
        height: float,
        slip: Vector,
        landing: Any,
    ) -> Vector:
        up, dt, ankle = now.up, now.dt, along(self.ankle, offset, 1.0)
        under = self._level(self.ground, ankle, now)
        level, normal, aside, left = under, _normal(self.ground, now), ZERO, SETTLING
        onward, farthest = slip, self.length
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
                way = across(along(hold.point, ankle, -1.0), up)
                farthest = max(norm(way) - REPLAN * self.length, 0.0)
                onward = scaled(unit(way), max(dot(slip, unit(way)), norm(way) / max(left, dt)))
        self.airborne = max(height, 0.0) / self.length if landing is None else left
        share = min(dt / (left + dt), 1.0)
        last: float = state.level
        level = last + (level - last) * share
        above = max(height, 0.0)
        least = level - self.length if self.ground is None else under - above
        # It may put off rising for what is ahead, while half its top speed would still do.
        fastest = max(now.fastest / 2 + dot(now.travel, up), 0.0)
        leading = toe if height_over(toe, heel, onward) > 0 else heel
        for soon in (SOON, 2 * SOON):
            place = along(leading, capped(scaled(onward, soon), farthest), 1.0)
            now.look_round(terrain, ankle, 0.0)
            patch_ahead = terrain.below(place)
            if patch_ahead is not None:
                lacking = self._level(patch_ahead, ankle, now) - above - last
                time = max(soon - SOON / 2, dt)
                if lacking > 0:
                    level = max(level, last + lacking * dt / time)
                least = max(least, last + lacking - fastest * (time - dt))
        state.level, self.room = max(level, least), max(level - least, 0.0)
        state.twist *= 1 - share
        _tilt(state, normal, share, dt)
        aside = capped(aside, FARTHEST * self.length)
        return along(offset, along(aside, offset, -1.0), share)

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
            slack = REPLAN if left > COMMITTED else FARTHEST / 2
            if norm(across(along(expected, hold.expected, -1.0), now.up)) < slack * self.length:
                return hold
        now.look_round(terrain, expected, 0.0)
        patch = self._foothold(expected, landing[2], landing[3], now, terrain)
        if self._is_uneven(patch, now):
            place = along(expected, self._uphill(expected, now, terrain), 1.0)
            patch = self._foothold(place, landing[2], landing[3], now, terrain) or patch
        state.foothold = (
            None if patch is None else FootPlan(patch.point, patch.normal, patch.overhang, expected)
        )
        return state.foothold

    def _uphill(self, place: Vector, now: Footing, terrain: GroundFinder) -> Vector:
        """The move that takes a long stride toward where the slope is nearest to the hip.

        The leg then reaches about as far at one end of it as at the other, so the pelvis need
        not dive. A slow walk keeps its feet under its weight.
        """
        way = scaled(unit(across(now.travel, now.up)), self.length)
        behind = terrain.below(along(place, way, -1.0))
        ahead = terrain.below(along(place, way, 1.0))
        if behind is None or ahead is None:
            return ZERO
        grade = height_over(ahead.point, behind.point, now.up) / (2 * self.length)
        return scaled(way, UPHILL * self._haste(now) * grade / (1 + grade * grade))

    def _haste(self, now: Footing) -> float:
        """From 0 at a stand, to 1 in a run."""
        return min(norm(now.intended) / (RUNNING * self.length), 1.0)

    def _foothold(
        self, place: Vector, heel: float, toe: float, now: Footing, terrain: GroundFinder
    ) -> GroundPatch | None:
        """For a sole that is so many legs' lengths ahead of its ankle."""
        back = scaled(now.forward, heel * self.length)
        front = scaled(now.forward, max(toe, heel + REPLAN) * self.length)
        farthest = (SIDESTEP + STRETCH * self._haste(now)) * self.length
        return terrain.foothold(place, back, front, self.length, farthest)

    def _height(self, point: Vector, now: Footing) -> float:
        return height_over(point, now.origin, now.up)

    def _level(self, patch: GroundPatch | None, place: Vector, now: Footing) -> float:
        """The height of some ground at a place, over the origin. With none, that of the floor."""
        floor = self._height(GroundPatch(now.origin, now.normal, None).under(place, now.up), now)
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


def _flatten(state: Any, pitch: float, overhang: float, dt: float) -> None:
    """A foot cannot stand on an end that is over a drop, so it lies flat on the other."""
    wanted = -pitch if pitch * overhang < 0 else 0.0
    last: float = state.pitch
    state.pitch = last + min(max(wanted - last, -PITCH_RATE * dt), PITCH_RATE * dt)


def _tilt(state: Any, normal: Vector, share: float, dt: float) -> None:
    change = capped(scaled(along(normal, state.normal, -1.0), share), TILT_RATE * dt)
    state.normal = unit(along(state.normal, change, 1.0))
