"""A player, as the owner of what it holds and wears."""

from collections.abc import Sequence
from typing import Any, Protocol

from panda3d.bullet import BulletConvexHullShape, BulletRigidBodyNode
from panda3d.core import LPoint3f, NodePath, PandaNode

from followrig.bullet.bodies import Body
from followrig.character.capsule import Capsule
from followrig.world.belonging.ties import Figure


class PlayerParts(Protocol):
    handle: Any
    capsule: Capsule
    pivot: NodePath

    @property
    def down(self) -> bool: ...
    def pose(self) -> None: ...


class PlayerFigure(Figure):
    def __init__(self, character: PlayerParts) -> None:
        self._character, self.pivot = character, character.pivot
        self._outline: tuple[float, BulletRigidBodyNode] | None = None

    @property
    def handle(self) -> Any:
        return self._character.handle

    @property
    def bodies(self) -> Sequence[Body]:
        return [self._character.capsule.body]

    @property
    def models(self) -> Sequence[PandaNode]:
        return [self._character.pivot.node()]

    @property
    def limp(self) -> bool:
        return self._character.down

    def turn_model(self) -> None:
        self._character.pose()

    def outline(self) -> BulletRigidBodyNode | None:
        """The capsule, drawn out down to the soles."""
        capsule = self._character.capsule
        if self._character.down:
            return None
        if self._outline is None or self._outline[0] != capsule.height:
            shape, node = BulletConvexHullShape(), BulletRigidBodyNode("outline")
            shape.set_margin(capsule.radius)
            for height in (capsule.radius, capsule.height - capsule.radius):
                shape.add_point(LPoint3f(*capsule.axes.up) * (height - capsule.stature))
            node.add_shape(shape)
            self._outline = capsule.height, node
        return self._outline[1]
