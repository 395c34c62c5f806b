"""A rope's route round bodies: the shortest that it can be pulled into.

Edges have no friction. A bend slides along its edge, and off its end, so the rope is straight again
at the moment that it unwraps, and wrapping changes neither its length nor a swing's energy.
"""

import math
from dataclasses import dataclass, field

from panda3d.core import LPoint3f

from followrig.base.saved import saved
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

Line = tuple[LPoint3f, LPoint3f]


@saved("tether.route")
@dataclass(slots=True)
class Route:
    anchor: LPoint3f
    body: LPoint3f
    bends: list[Bend] = field(default_factory=list)
    """From the anchor to the body."""


class Wrapping:
    def __init__(self, edges: Edges, route: Route) -> None:
        self._edges, self._route, self.bends = edges, route, route.bends

    def follow(self, anchor: LPoint3f, body: LPoint3f) -> float:
        """Move the two ends, and the bends with them. Returns the metres that new bends added."""
        before = [self._route.anchor, *(b.point - b.shift for b in self.bends), self._route.body]
        self._route.anchor, self._route.body = anchor, body
        if not (anchor - before[0]).length() + (body - before[-1]).length() < TELEPORT:
            self.bends.clear()
            return 0.0
        unbent = math.inf
        for attempt in range(MAX_ROUNDS):
            settled = self._slide()
            after = self._corners()
            for index in reversed(range(len(after) - 1)):
                old, new = (before[index], before[index + 1]), (after[index], after[index + 1])
                if index == 0 and self.bends and (new[1] - new[0]).length() < 2 * END_GAP:
                    continue  # A hook is often next to an edge, and this stretch cannot wrap.
                old = old if attempt else self._edges.carried(*old)
                self.bends[index:index] = self._drag(old, new)
            if len(self.bends) + 2 > len(after):
                unbent = min(unbent, length(after))
                settled = False
            settled &= self._check_edges()
            self._unwrap()
            if settled:
                break
            before = self._corners()
        return max(length(self._corners()) - unbent, 0.0) if unbent < math.inf else 0.0

    def _corners(self) -> list[LPoint3f]:
        return [self._route.anchor, *(bend.point for bend in self.bends), self._route.body]

    def _check_edges(self) -> bool:
        """Whether every bend is still on its edge. Those that are not slide off."""
        sound = True
        for index in reversed(range(len(self.bends))):
            if not self._edges.holds(self.bends[index]):
                self._slide_off(index, 1)
                sound = False
        for index in reversed(range(len(self.bends) - 1)):
            if _meet(*self.bends[index : index + 2]):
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
            shares = list(map(self._room, self.bends, moves))
            for bend, move in zip(self.bends, moves, strict=True):
                bend.point = bend.point + bend.edge * (move * min(shares))
            if min(shares) == 1:
                return farthest <= STRIDE
            edges = [edge * (room == 1) for edge, room in zip(edges, shares, strict=True)]
        return True

    def _room(self, bend: Bend, move: float) -> float:
        """The share of a move that is free."""
        if abs(move) < STILL:
            return 1.0
        spare = CLEARANCE - RADIUS
        reach = math.copysign(abs(move) + spare, move)
        hit = self._edges.sweep(bend.point, bend.point + bend.edge * reach)
        return min(max(hit.distance - spare, 0.0) / abs(move), 1.0) if hit else 1.0

    def _drag(self, old: Line, new: Line, *, eased: bool = False) -> list[Bend]:
        """The bends that a straight stretch gains as its ends move from `old` to `new`. With
        `eased`, the sweeps are closest together at the start of the move."""
        travel = max((old[0] - new[0]).length(), (old[1] - new[1]).length())
        if travel < STILL or len(self.bends) >= MAX_BENDS:
            return []
        looks = min(math.ceil(travel / STRIDE), MAX_LOOKS)
        found: list[Bend] = []
        clear = 0.0
        for look in range(1, looks + 1):
            share = (look / looks) ** (2 if eased else 1)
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

    def _look(self, old: Line, new: Line, share: float, found: list[Bend]) -> Bend | None:
        start = found[-1].point if found else old[0] + (new[0] - old[0]) * share
        end = old[1] + (new[1] - old[1]) * share
        direction = end - start
        first, last = new[0] is self._route.anchor, new[1] is self._route.body
        if direction.length() < 2 * END_GAP and (first or last):
            return None
        direction.normalize()
        if first and not found:
            start = start + direction * END_GAP
        if last:
            end = end - direction * END_GAP
        return self._edges.find(start, end, (new[0] - old[0]) + (new[1] - old[1]))

    def _slide_off(self, index: int, count: int) -> None:
        """Drop bends that have lost their edge, and pull the rope in onto whatever is there."""
        before, point, *_, after = self._corners()[index : index + count + 2]
        del self.bends[index : index + count]
        self.bends[index:index] = self._drag((before, point), (before, after), eased=True)

    def _unwrap(self) -> None:
        index = len(self.bends) - 1
        while index >= 0:
            before, _, after = self._corners()[index : index + 3]
            if turn(before, self.bends[index], after) <= 0:
                del self.bends[index]
                index = min(index, len(self.bends) - 1)
            else:
                index -= 1


def _meet(first: Bend, second: Bend) -> bool:
    """Whether two bends have slid together at a vertex, where each would hold the other."""
    return math.dist(first.point, second.point) < RADIUS and first.edge.dot(second.edge) < 0.8
