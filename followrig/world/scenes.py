"""Which worlds simulate a scene. Each leaves a mark on its root, for cameras to find walls by."""

from panda3d.bullet import BulletWorld
from panda3d.core import NodePath, PandaNode

_TAG = "followrig worlds"


def mark(root: PandaNode, bullet: BulletWorld) -> None:
    root.set_python_tag(_TAG, (*(root.get_python_tag(_TAG) or ()), bullet))


def unmark(root: PandaNode, bullet: BulletWorld) -> None:
    others = list(root.get_python_tag(_TAG) or ())
    if bullet in others:
        others.remove(bullet)
    root.set_python_tag(_TAG, tuple(others)) if others else root.clear_python_tag(_TAG)


def bullet_worlds_of(*paths: NodePath) -> list[BulletWorld]:
    """Of the worlds whose root is at or above any of these."""
    nodes = dict.fromkeys(node for path in paths for node in path.get_nodes())
    return [bullet for node in nodes for bullet in node.get_python_tag(_TAG) or ()]
