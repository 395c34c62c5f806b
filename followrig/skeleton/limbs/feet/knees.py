"""Keeps knees from popping.

A knee moves much further than its foot when the leg is nearly straight, or folded up. So where it
would go is worked out first, and if that is a jolt, the pelvis or a swinging foot gives way.
"""

from __future__ import annotations

from math import cos, pi, sin
from typing import Any

from followrig.base.turns import Quaternion
from followrig.base.vectors import ZERO, Vector, along, capped, distance, dot, scaled
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.limbs.feet.foot import Foot, Footing
from followrig.skeleton.limbs.feet.forecast import Forecast, gathered

JOLT, SINKING = 30000.0, 30.0
"""What a metre too many at the knee costs, and one into the ground, against one off course."""
WAYS, ROUNDS = 8, 12
"""Of the search."""


class Knee:
    """One leg within one update. `hip` is where the body's `pitch` has put that."""

    __slots__ = (
        "_foot",
        "_forecast",
        "_hip",
        "_joints",
        "_now",
        "_pitch",
        "_state",
        "_toes",
        "loose",
    )

    def __init__(
        self,
        foot: Foot,
        state: Any,
        joints: JointArray,
        now: Footing,
        hip: Vector,
        pitch: Quaternion,
        forecast: Forecast,
    ) -> None:
        self._foot, self._state, self._joints, self._now = foot, state, joints, now
        self._hip, self._pitch, self._forecast = hip, pitch, forecast
        self.loose = bool(foot.airborne or foot.room)
        """Whether its foot may be moved by more than its `give`."""
        toes = (
            along(joints.place(foot.chain.ends[-1]), foot.ankle, -1.0) if foot.chain.ends else ZERO
        )
        self._toes = along(foot.turned.of(toes), toes, -1.0)

    def correction(self, lift: float, move: Vector) -> Vector:
        """From the clip's knee to ours, with the pelvis so lifted and the foot so moved."""
        chain, hip = self._foot.chain, along(self._hip, self._now.up, lift)
        line = along(along(along(self._foot.ankle, self._state.shift, 1.0), move, 1.0), hip, -1.0)
        thigh = self._pitch.of(chain.thigh(self._joints, self._pitch.undone().of(line)))
        return along(along(hip, thigh, 1.0), self._joints.place(chain.knee.joint), -1.0)

    def jolt(self, lift: float) -> float:
        """Metres by which that would change too much, with the foot where it is."""
        change = distance(self.correction(lift, ZERO), self._state.knee)
        return max(change - self._foot.leeway, 0.0)

    def follow(self, lift: float) -> None:
        """The pelvis has this lift. A swinging foot goes with it."""
        foot, state, now = self._foot, self._state, self._now
        if foot.airborne:
            keyed = self._pitch.of(along(foot.ankle, foot.chain.start(self._joints), -1.0))
            line = along(along(foot.ankle, state.shift, 1.0), along(self._hip, now.up, lift), -1.0)
            foot.draw(state, now, gathered(foot, line, keyed, now.up))
        knee = self.correction(lift, ZERO)
        if now.dt and (self.loose or distance(knee, state.knee) > foot.leeway):
            cost = self._cost(knee, ZERO)
            if cost > 1e-10:
                foot.draw(state, now, self._eased_move(lift, cost))
                knee = self.correction(lift, ZERO)
        state.knee, state.toes = knee, along(self._toes, state.shift, 1.0)

    def _eased_move(self, lift: float, least: float) -> Vector:
        """The move of the foot that costs least, by a pattern search. `least` is that of none."""
        best = ZERO
        now, leeway = self._now, self._foot.leeway
        moved, step = scaled(self._state.rate, now.dt), leeway
        for _ in range(ROUNDS):
            middle = best
            for way in range(WAYS):
                move = along(middle, now.up, step * cos(2 * pi * way / WAYS))
                move = along(move, now.forward, step * sin(2 * pi * way / WAYS))
                if not self.loose:
                    move = capped(scaled(now.up, dot(move, now.up)), self._foot.give)
                move = along(capped(along(moved, move, 1.0), leeway), moved, -1.0)
                cost = self._cost(self.correction(lift, move), move)
                if cost < least:
                    best, least = move, cost
            if best is middle:
                step /= 2
        return best

    def _cost(self, knee: Vector, move: Vector) -> float:
        toes = along(along(self._toes, self._state.shift, 1.0), move, 1.0)
        flick = max(distance(toes, self._state.toes) - self._foot.leeway, 0.0)
        late = max(-dot(move, self._now.up) - self._foot.room, 0.0)
        sunk = max(self._forecast.depth(move), 0.0) if self._foot.airborne else 0.0
        jolt = max(distance(knee, self._state.knee) - self._foot.leeway, 0.0)
        cost = dot(move, move) + SINKING * (sunk * sunk + late * late / 3)
        return cost + JOLT * (jolt * jolt + flick * flick)


def eased_lift(knees: list[Knee], lift: float, lowest: float, highest: float) -> float:
    """The nearest lift of the pelvis that spares the knees of planted feet."""
    best, least, step = lift, JOLT * _jolts(knees, lift), (highest - lowest) / 4
    for _ in range(ROUNDS if least else 0):
        middle = best
        for way in (-1, 1):
            tried = min(max(middle + way * step, lowest), highest)
            cost = (tried - lift) * (tried - lift) + JOLT * _jolts(knees, tried)
            if cost < least:
                best, least = tried, cost
        if best == middle:
            step /= 2
    return best


def _jolts(knees: list[Knee], lift: float) -> float:
    total = 0.0
    for knee in knees:
        if not knee.loose:
            total += knee.jolt(lift) ** 2
    return total
