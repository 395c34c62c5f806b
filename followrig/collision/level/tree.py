"""A tree of bounding boxes, which grows its branches only where something looks into it."""

from __future__ import annotations

from followrig.base.vectors import Vector, dot, xyz
from followrig.collision.narrow_phase.space import Box

FAN = 4
"""A group of no more than this is not divided."""


class Node(Box):
    """As a box, it is the bounds of all that is under it. Any but a leaf overrides `divide`."""

    def __init__(self, box: Box, is_leaf: bool) -> None:
        self.become(box)
        self.is_leaf = is_leaf
        self.children: list[Node] | None = None

    def divide(self) -> list[Node]:
        """Make its children."""
        return []

    def prune(self) -> None:
        """Free the branches that can be grown again."""
        self.children = None

    def collect(self, box: Box, leaves: list[Node]) -> None:
        """Add the leaves under it that overlap a box. Their order is always the same."""
        if self.children is None:
            self.children = self.divide()
        for child in self.children:
            if child.overlaps(box):
                if child.is_leaf:
                    leaves.append(child)
                else:
                    child.collect(box, leaves)

    def reaches_into(self, box: Box) -> bool:
        """Whether `collect` would find anything."""
        if self.children is None:
            self.children = self.divide()
        for child in self.children:
            if child.overlaps(box) and (child.is_leaf or child.reaches_into(box)):
                return True
        return False


class Cluster(Node):
    """Any nodes. It divides them in the middle of the axis along which they are most spread."""

    def __init__(self, members: list[Node]) -> None:
        box = Box()
        for member in members:
            box.add_box(member)
        Node.__init__(self, box, False)
        self._members = members

    def divide(self) -> list[Node]:
        if len(self._members) <= FAN:
            return self._members
        centres = Box()
        for member in self._members:
            centres.add(member.centre())
        axis = longest_axis(centres)
        middle = dot(centres.centre(), axis)
        low: list[Node] = []
        high: list[Node] = []
        for member in self._members:
            (low if dot(member.centre(), axis) < middle else high).append(member)
        return [Cluster(low), Cluster(high)] if low and high else self._members

    def prune(self) -> None:
        for member in self._members:
            member.prune()


def longest_axis(box: Box) -> Vector:
    half = box.half_size()
    if half.x >= half.y and half.x >= half.z:
        return xyz(1.0, 0.0, 0.0)
    return xyz(0.0, 1.0, 0.0) if half.y >= half.z else xyz(0.0, 0.0, 1.0)
