"""A joint of a Panda3D Actor, as something to follow."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Self

from direct.actor.Actor import Actor
from panda3d.core import LMatrix4f

from followrig.base.errors import FollowRigError
from followrig.bullet.queries import is_dynamic
from followrig.skeleton.skeleton import Skeleton
from followrig.targets.target import Source, Target

_SKELETON = attrgetter("skeleton")


class JointTarget(Target):
    """The joint named `joint` of any Actor. Where parts share that name, write "part/joint".

    actor.loop("Walk")
    hand = JointTarget(actor, "Hand")
    FloatingFollow(world, sword, hand)
    """

    def __init__(self, actor: Actor, joint: str) -> None:
        super().__init__(JointSource(Skeleton.of(actor), joint))


class JointSource(Source):
    def __init__(self, skeleton: Skeleton, joint: str) -> None:
        self.skeleton, self.index = skeleton, skeleton.index(joint)

    @property
    def per_step(self) -> bool:  # type: ignore[override]
        return any(map(is_dynamic, self.skeleton.actor.get_nodes()))

    def __repr__(self) -> str:
        return f"JointTarget({self.skeleton.names[self.index]!r})"

    @property
    def matrix(self) -> LMatrix4f:
        if not self.alive:
            raise FollowRigError(f"the Actor of {self!r} has been cleaned up or removed")
        return self.skeleton.read()[self.index]

    @property
    def alive(self) -> bool:
        return self.skeleton.alive

    @property
    def actor(self) -> Actor:
        return self.skeleton.actor

    @classmethod
    def all_alive(cls, sources: Sequence[Self]) -> bool:
        return all(skeleton.alive for skeleton in set(map(_SKELETON, sources)))

    @classmethod
    def read_many(cls, sources: Sequence[Self]) -> list[LMatrix4f]:
        read: dict[object, list[LMatrix4f]] = {}  # each Actor once, however many targets it has
        for skeleton in dict.fromkeys(map(_SKELETON, sources)):
            skeleton.latest = read[skeleton.key] = read.get(skeleton.key) or skeleton.sample()
        return [source.skeleton.latest[source.index] for source in sources]
