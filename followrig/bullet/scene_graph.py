"""Noticing changes that Panda3D does not announce, such as a NodePath leaving the graph."""

from collections.abc import Collection
from itertools import islice
from typing import Any, TypeVar

from panda3d.core import NodePath, PandaNode, TransformState

from followrig.base.errors import FollowRigError

CHECK_STEPS = 64
"""`in_turn` gets round to everything within this many steps."""

T = TypeVar("T")


def checked_path(name: str, value: object) -> "NodePath[Any]":
    if not isinstance(value, NodePath):
        raise FollowRigError(f"{name} must be a NodePath, not {value!r}")
    if value.is_empty():
        raise FollowRigError(f"{name} is an empty NodePath ({value!r}): removed, or never found")
    return value


def net_transform(node: PandaNode) -> TransformState:
    return NodePath.any_path(node).get_net_transform()


class Watched:
    """A NodePath of the user's, and the graph that it was in."""

    __slots__ = ("_top", "given", "path")

    def __init__(self, given: "NodePath[Any]") -> None:
        self.given = given
        """The user's own object, which `remove_node()` empties."""
        self.path: NodePath[Any] = NodePath(given)
        self._top = given.get_top()

    def gone(self, root: NodePath) -> bool:
        """Whether it or an ancestor was removed or detached. A move to `root`'s graph is fine."""
        if self.given.is_empty():
            return True
        top = self.path.get_top()
        if top != self._top:
            if not (self._top.is_ancestor_of(self.path) or top == root.get_top()):
                return True
            self._top = top
        return False


def in_turn(everything: Collection[T], step: int) -> list[T]:
    """Spreads a check of many things over steps. A few things are all checked at every step."""
    stride = len(everything) // (len(everything) // CHECK_STEPS + 5) + 1
    return list(islice(everything, step % stride, None, stride))
