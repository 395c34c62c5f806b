"""The ground along a line, seen from the side: what a foot must clear, and where it can stand."""

from __future__ import annotations

from math import atan2, cos, inf, sin, sqrt

from followrig.base.vectors import Vector, dot

STEP = 1.5
"""A piece of a profile that rises by more than this in each unit is a riser."""
BALL = 0.15
"""Of a foot's length, from its toe to where it bears."""
BORNE = 0.37
"""The least of a foot's length that is on a tread, with its other end over a drop."""
LEAST_TREAD, WIDEST, FURTHEST = 0.15, 0.8, 0.5
"""Of a leg's length: the least of any foot that is on a tread, and the most that it should be
out from under its hip, and be moved."""
DIVE, UNEVEN, SPLAY, OVERHANG, TIPTOE = 0.7, 0.25, 10.0, 0.5, 0.03
"""What a foothold costs, against the square of its move. See `Footprint.cost`."""


class Footprint:
    """What a foot needs of the ground, in metres ahead of where its ankle lands."""

    __slots__ = (
        "back",
        "drop",
        "first",
        "front",
        "heel",
        "last",
        "leg",
        "margin",
        "roll",
        "side",
        "springs",
        "toe",
    )

    def __init__(self, heel: float, toe: float, drop: float, margin: float, leg: float) -> None:
        self.heel, self.toe, self.drop = heel, toe, drop
        """Of the flat sole, which is `drop` below the ankle."""
        self.margin, self.leg = margin, leg
        """What it keeps from an edge, and the leg's length."""
        self.side = 0.3 * (toe - heel)
        """About how far it goes to either side, with room to spare."""
        self.roll = 0.0
        """How far the ankle goes on, if it lands on the heel."""
        self.back, self.front = heel - margin, toe + margin
        """There must be no riser between these."""
        self.springs = False
        """Whether it rolls off its toe too fast to be kept flat, so the toe needs ground."""
        self.first = self.last = 0.0
        """How far the ankle is ahead of the hip, as it lands and as it leaves."""

    def cost(self, move: float, rise: float, grade: float) -> float:
        """Of a foothold that is moved so far, and is so high over a slope at the clip's own.

        The best leaves the pelvis where it is at both ends of the stride. So a long stride lands
        uphill, toward where the slope is nearest to the hip.
        """
        early, late = self._lift(self.first, move), self._lift(self.last, move)
        early, late = early + rise + grade * self.first, late + rise + grade * self.last
        splay = max(max(abs(self.first + move), abs(self.last + move)) - WIDEST * self.leg, 0.0)
        splay = min(splay, abs(move)) + max(abs(move) - FURTHEST * self.leg, 0.0) * 3
        dive, uneven = early - late, (early + late) / 2
        return move * move + DIVE * dive * dive + UNEVEN * uneven * uneven + SPLAY * splay * splay

    def _lift(self, ahead: float, move: float) -> float:
        """Of a hip, for its leg to keep its span when the foot is moved."""
        square, least = self.leg * self.leg, self.leg * self.leg / 9
        return sqrt(max(square - (ahead + move) ** 2, least)) - sqrt(max(square - ahead**2, least))

    def raised(self, tiptoe: float) -> float:
        """How much higher the ankle is, with the heel raised by so many radians."""
        ball = self.toe - BALL * (self.toe - self.heel)
        return ball * sin(tiptoe) - self.drop * (1 - cos(tiptoe))


class GroundProfile:
    """Straight pieces between points, which are in order along a level `way`."""

    __slots__ = ("_aheads", "_heights", "_up", "_way")

    def __init__(self, points: list[Vector], way: Vector, up: Vector) -> None:
        self._way, self._up = way, up
        self._aheads = [dot(point, way) for point in points]
        self._heights = [dot(point, up) for point in points]

    def height(self, ahead: float) -> float:
        """Beyond its ends, it is level."""
        last = len(self._aheads) - 1
        for index in range(last + 1):
            end: float = self._aheads[index]
            if ahead < end:
                if index == 0:
                    return self._heights[0]
                return _between(
                    ahead,
                    self._aheads[index - 1],
                    end,
                    self._heights[index - 1],
                    self._heights[index],
                )
        return self._heights[last]

    def resting(self, place: Vector, outline: list[Vector], margin: float) -> float:
        """The least height of a place that carries an outline, for that to be clear of the ground.

        It keeps `margin` metres from a riser.
        """
        start, least = dot(place, self._way), -inf
        last_ahead = last_height = 0.0
        for index in range(len(outline)):
            ahead, height = start + dot(outline[index], self._way), dot(outline[index], self._up)
            ground = self.height(ahead + margin)
            if margin:
                ground = max(ground, self.height(ahead - margin))
            least = max(least, ground - height)
            for corner in range(len(self._aheads) if index else 0):  # A stair's nose may poke in.
                nose: float = self._aheads[corner]
                if (nose - last_ahead) * (ahead - nose) > 0:
                    top: float = self._heights[corner]
                    least = max(least, top - _between(nose, last_ahead, ahead, last_height, height))
            last_ahead, last_height = ahead, height
        return least

    def treads(self) -> list[tuple[float, float, float, float]]:
        """Where each begins and ends, and the rises to those before and after it."""
        found, start, before = [], -inf, 0.0
        for index in range(1, len(self._aheads)):
            near: float = self._aheads[index - 1]
            far: float = self._aheads[index]
            rise: float = self._heights[index] - self._heights[index - 1]
            if abs(rise) > STEP * (far - near):
                found.append((start, near, before, rise))
                start, before = far, -rise
        return [*found, (start, inf, before, 0.0)]

    def stand(self, place: float, foot: Footprint) -> tuple[float, float, float, float]:
        """The best way to stand on one tread, with the ankle near a place.

        Returns the ankle's place, a place on that tread, and a `GroundPatch`'s `overhang` and
        `tiptoe`.
        """
        size, mean, grade = foot.toe - foot.heel, 0.0, 0.0
        for piece in range(-8, 9):  # The line that fits best, with weights that fall to the ends.
            weighed = self.height(place + foot.leg * piece / 8) * (9 - abs(piece))
            mean, grade = mean + weighed / 81, grade + weighed * piece * 8 / (1080 * foot.leg)
        borne = max(BORNE * size, min(LEAST_TREAD * foot.leg, size))
        best, least = (place, place, 0.0, 0.0), inf
        for tread in self.treads():
            start: float = tread[0] + foot.margin * (tread[2] < 0)
            end: float = tread[1] - foot.margin * (tread[3] < 0)
            behind: float = tread[2]
            # A heel that may be over a drop lands flat, and so does not roll.
            roll = foot.roll if behind >= 0 else 0.0
            heel, toe = foot.heel + roll, foot.toe + roll
            first = start - foot.back if behind > 0 else start - toe + borne
            last = end - toe if foot.springs else end - heel - borne
            if tread[3] > 0:
                last = max(end - foot.front, start - toe + borne)
            if end - start < borne:
                continue
            for piece in range(-10, 11):
                at = min(max(place + foot.leg * piece / 25, first), last)
                over = max(start - at - heel, 0.0) + max(at + toe - end, 0.0)
                cost = foot.cost(at - place, self.height(min(max(at, start), end)) - mean, grade)
                cost += OVERHANG * over * over
                if cost < least and (behind <= 0 or at + foot.heel >= start):
                    overhang = (1.0 if at + toe > end else -1.0) if over else 0.0
                    bearing = (max(at + heel, start) + min(at + toe, end)) / 2
                    best, least = (at, bearing, overhang, 0.0), cost
            if behind > 0 and end - start < 2 * size:
                spare = 1.5 * foot.margin if foot.springs else 0.0  # It rolls onto its very tip.
                bearing = min(end - BALL * size - spare, start + size)
                tiptoe, ball = atan2(behind, bearing - start), foot.toe - BALL * size
                at = bearing - ball * cos(tiptoe) + foot.drop * sin(tiptoe)
                rise = self.height(bearing) + foot.raised(tiptoe) - mean
                cost = foot.cost(at - place, rise, grade) + TIPTOE * size * size
                if cost < least:
                    best, least = (at, bearing, 0.0, tiptoe), cost
        return best


def _between(at: float, start: float, end: float, first: float, last: float) -> float:
    return first + (last - first) * (at - start) / (end - start)
