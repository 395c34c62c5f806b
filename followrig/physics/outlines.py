"""Bullet's own drawing of every collider in a world."""

from panda3d.bullet import BulletDebugNode, BulletWorld
from panda3d.core import NodePath


class Outlines:
    """A BulletWorld has one debug node. A game's own is displaced only while this one shows.

    Bullet collects the lines when the node is drawn, so a hidden one costs nothing.
    """

    def __init__(self, bullet: BulletWorld, parent: NodePath) -> None:
        self._bullet = bullet
        self._displaced = bullet.get_debug_node() if bullet.has_debug_node() else None
        self._node = BulletDebugNode("colliders")
        self._node.show_normals(False)
        self._node.show_constraints(False)
        # The node points at the world without owning it, and would crash if drawn after it.
        self._node.set_python_tag("world", bullet)
        self._path = parent.attach_new_node(self._node)
        self.show(False)

    def show(self, shown: bool) -> None:
        self._path.show() if shown else self._path.hide()
        self._bullet.set_debug_node(self._node if shown else self._displaced or self._node)

    def remove(self) -> None:
        self.show(False)
        if self._displaced is None:
            self._bullet.clear_debug_node()
        self._node.clear_python_tag("world")
        self._path.remove_node()
