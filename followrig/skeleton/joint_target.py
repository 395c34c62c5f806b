"""A joint of a Panda3D Actor, as something to follow."""

from collections.abc import Sequence
from typing import Self

from direct.actor.Actor import Actor
from panda3d.core import LMatrix4f

from followrig.base.errors import FollowRigError
from followrig.skeleton.skeleton import Skeleton
from followrig.targets.target import Target


class JointTarget(Target):
    """The joint named `joint` of any Actor, however it is played, shown or placed.

    Where several parts have a joint of that name, write "part/joint".
    """

    def __init__(self, actor: Actor, joint: str) -> None:
        self._skeleton = Skeleton.of(actor)
        self._index = self._skeleton.index(joint)

    @property
    def matrix(self) -> LMatrix4f:
        """The joint's pose in world space, for the present time."""
        if not self._alive:
            raise FollowRigError(f"the Actor of {self!r} has been cleaned up or removed")
        return self._skeleton.read()[self._index]

    def __repr__(self) -> str:
        return f"JointTarget({self._skeleton.names[self._index]!r})"

    @classmethod
    def _of(cls, skeleton: Skeleton, joint: str) -> Self:
        target = cls.__new__(cls)
        target._skeleton, target._index = skeleton, skeleton.index(joint)
        return target

    @property
    def _alive(self) -> bool:
        return not self._skeleton.actor.is_empty()

    @classmethod
    def _read_many(cls, targets: Sequence[Self]) -> list[LMatrix4f]:
        for skeleton in dict.fromkeys([target._skeleton for target in targets]):
            skeleton.latest = skeleton.read()
        return [target._skeleton.latest[target._index] for target in targets]
