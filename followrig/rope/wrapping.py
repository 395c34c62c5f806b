"""A rope's route round bodies: the shortest that it can be pulled into.

Edges have no friction. A bend slides along its edge, and off its end, so the rope is straight again
at the moment that it unwraps, and wrapping changes neither its length nor a swing's energy.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, copysign, inf
from typing import Any

from followrig.base.saved import saved
from followrig.base.vectors import Vector, along, as_vector, distance, dot, scaled, unit
from followrig.rope.edges import CLEARANCE, RADIUS, Bend, Edges, turn
from followrig.rope.tether_law import length, slides

STRIDE = 0.04
"""Metres that an end may move between two sweeps for edges, so that the rope skips over nothing."""

GRAZE = 0.005
"""Metres of an end's travel within which the moment of touching an edge is found."""

MAX_LOOKS = 40
"""The most sweeps along one stretch of rope in a step. Beyond that the strides lengthen."""

TELEPORT = 3.0
"""Metres. An end that moves farther in one step has not dragged the rope there."""

MAX_ROUNDS = 12
"""The most rounds of sliding bends and finding new ones in a step. The rest waits for the next."""

END_GAP = 0.05
"""Metres at each end of the rope that do not wrap, since a hook sits in a surface."""

STILL = 1e-5
"""Metres. A smaller move is ignored."""

MAX_BENDS = 64


@dataclass(init=False)
class Route:
    anchor: Vector
    body: Vector
    bends: list[Bend]
    """From the anchor to the body."""

    def __init__(self, anchor: Any, body: Any, bends: Any = ()) -> None:
        """Older snapshots hold Panda3D's points."""
        self.anchor, self.body, self.bends = as_vector(anchor), as_vector(body), list(bends)


saved("tether.route")(Route)


class Stretch:
    """A straight stretch of rope."""

    def __init__(self, start: Vector, end: Vector) -> None:
        self.start, self.end = start, end


class Wrapping:
    def __init__(self, edges: Edges, route: Route) -> None:
        self._edges, self._route, self.bends = edges, route, route.bends
        self._anchor, self._body = route.anchor, route.body

    def follow(self, anchor: Vector, body: Vector) -> float:
        """Move the two ends, and the bends with them. Returns the metres that new bends added."""
        before: list[Vector] = [self._anchor, *[b.point - b.shift for b in self.bends], self._body]
        self._route.anchor, self._route.body = self._anchor, self._body = anchor, body
        if not distance(anchor, before[0]) + distance(body, before[-1]) < TELEPORT:
            self.bends.clear()
            return 0.0
        unbent = inf
        for attempt in range(MAX_ROUNDS):
            settled = self._slide()
            after = self._corners()
            for index in reversed(range(len(after) - 1)):
                old, new = (
                    Stretch(before[index], before[index + 1]),
                    Stretch(after[index], after[index + 1]),
                )
                if index == 0 and self.bends and distance(new.start, new.end) < 2 * END_GAP:
                    continue  # A hook is often next to an edge, and this stretch cannot wrap.
                self.bends[index:index] = self._drag(old if attempt else self._carried(old), new, 1)
            if len(self.bends) + 2 > len(after):
                unbent = min(unbent, length(after))
                settled = False
            settled &= self._check_edges()
            self._unwrap()
            if settled:
                break
            before = self._corners()
        return max(length(self._corners()) - unbent, 0.0) if unbent < inf else 0.0

    def _corners(self) -> list[Vector]:
        return [self._anchor, *[bend.point for bend in self.bends], self._body]

    def _carried(self, old: Stretch) -> Stretch:
        """Move a stretch of the last step's rope along with any moving body near it. Sweeping from
        there to the present rope then finds that body's edges, as if the body stood still."""
        node = self._edges.carrier(old.start, old.end)
        if node is None:
            return old
        return Stretch(self._edges.carried(node, old.start), self._edges.carried(node, old.end))

    def _check_edges(self) -> bool:
        """Whether every bend is still on its edge. Those that are not slide off."""
        sound = True
        for index in reversed(range(len(self.bends))):
            if not self._edges.holds(self.bends[index]):
                self._slide_off(index, 1)
                sound = False
        for index in reversed(range(len(self.bends) - 1)):
            if _meet(self.bends[index], self.bends[index + 1]):
                self._slide_off(index, 2)
                break
        return sound

    def _slide(self) -> bool:
        """Move the bends up to a stride along their edges. Says whether that was far enough."""
        edges = [bend.edge for bend in self.bends]
        for _ in range(2 if edges else 0):
            moves = slides(self._corners(), edges)
            farthest = max(map(abs, moves))
            if farthest < STILL:
                break
            # If one bend is blocked, all stop at the same share of their moves. Only then is the
            # route sure to get shorter.
            moves = [move * min(STRIDE / farthest, 1) for move in moves]
            shares = [self._room(bend, moves[i]) for i, bend in enumerate(self.bends)]
            for bend, move in zip(self.bends, moves, strict=True):
                bend.point = along(bend.point, bend.edge, move * min(shares))
            if min(shares) == 1:
                return farthest <= STRIDE
            edges = [scaled(edge, room == 1) for edge, room in zip(edges, shares, strict=True)]
        return True

    def _room(self, bend: Bend, move: float) -> float:
        """The share of a move that is free."""
        if abs(move) < STILL:
            return 1.0
        spare = CLEARANCE - RADIUS
        reach = copysign(abs(move) + spare, move)
        hit = self._edges.sweep(bend.point, along(bend.point, bend.edge, reach))
        return min(max(hit.distance - spare, 0.0) / abs(move), 1.0) if hit else 1.0

    def _drag(self, old: Stretch, new: Stretch, easing: float) -> list[Bend]:
        """The bends that a straight stretch gains as its ends move from `old` to `new`. With an
        `easing` above 1, the sweeps are closest together at the start of the move."""
        travel = max(distance(old.start, new.start), distance(old.end, new.end))
        if travel < STILL or len(self.bends) >= MAX_BENDS:
            return []
        looks = min(ceil(travel / STRIDE), MAX_LOOKS)
        found: list[Bend] = []
        clear = 0.0
        for look in range(1, looks + 1):
            share = (look / looks) ** easing
            while len(found) < 8 and (bend := self._look(old, new, share, found)):
                touching = share
                while (touching - clear) * travel > GRAZE:
                    middle = (clear + touching) / 2
                    if earlier := self._look(old, new, middle, found):
                        bend, touching = earlier, middle
                    else:
                        clear = middle
                found.append(bend)
            clear = share
        return found

    def _look(self, old: Stretch, new: Stretch, share: float, found: list[Bend]) -> Any:
        """A new `Bend`, or None, with the stretch at a share of its move."""
        first, last = new.start is self._anchor, new.end is self._body
        near, far = new.start - old.start, new.end - old.end
        start: Vector = found[-1].point if found else along(old.start, near, share)
        end = along(old.end, far, share)
        if distance(start, end) < 2 * END_GAP and (first or last):
            return None
        direction = unit(end - start, 0.0)
        if first and not found:
            start = along(start, direction, END_GAP)
        if last:
            end = along(end, direction, -END_GAP)
        return self._edges.find(start, end, near + far)

    def _slide_off(self, index: int, count: int) -> None:
        """Drop bends that have lost their edge, and pull the rope in onto whatever is there."""
        corners = self._corners()
        before, point, after = corners[index], corners[index + 1], corners[index + count + 1]
        del self.bends[index : index + count]
        self.bends[index:index] = self._drag(Stretch(before, point), Stretch(before, after), 2)

    def _unwrap(self) -> None:
        index = len(self.bends) - 1
        while index >= 0:
            corners = self._corners()
            if turn(corners[index], self.bends[index], corners[index + 2]) <= 0:
                del self.bends[index]
                index = min(index, len(self.bends) - 1)
            else:
                index -= 1


def _meet(first: Bend, second: Bend) -> bool:
    """Whether two bends have slid together at a vertex, where each would hold the other."""
    return distance(first.point, second.point) < RADIUS and dot(first.edge, second.edge) < 0.8
