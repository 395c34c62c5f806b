"""A joint of a Panda3D Actor, as something to follow."""

import gc
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, Self

from direct.actor.Actor import Actor
from panda3d.core import LMatrix4f

from followrig.base.errors import FollowRigError
from followrig.base.saved import saved
from followrig.bullet.queries import is_dynamic
from followrig.skeleton.skeleton import Skeleton
from followrig.targets.target import Source, Target
from followrig.world.addresses import NodeAddress
from followrig.world.simulation import Simulation
from followrig.world.sync.system import Clock

_SKELETON = attrgetter("skeleton")


class JointTarget(Target):
    """The joint named `joint` of any Actor. Where parts share that name, write "part/joint".

    actor.loop("Walk")
    hand = JointTarget(actor, "Hand")
    FloatingFollow(world, sword, hand)
    """

    def __init__(self, actor: Actor, joint: str) -> None:
        super().__init__(JointSource(Skeleton.of(actor), joint))


@saved("address.joint")
class JointAddress(NamedTuple):
    actor: NodeAddress | None
    """None if it is not known, so that any Actor that is already followed will do."""
    joint: str

    def __str__(self) -> str:
        return f"JointTarget({self.joint!r})"

    def find(self, sim: Simulation, known: Sequence[Any] = ()) -> Target | None:
        same = [one for one in known if isinstance(one, JointTarget) and one._impl.alive]
        same = [one for one in same if repr(one) == str(self)]
        if self.actor is None:
            return same[0] if same else None
        if (path := self.actor.find(sim, [one._impl.actor for one in same])) is None:
            return None
        for one in same:
            if one._impl.actor == path:
                return one
        actor = next((one for one in _actors(sim) if one == path), None)
        try:
            return None if actor is None else JointTarget(actor, self.joint)
        except FollowRigError:
            return None


def _actors(sim: Simulation) -> Iterator[Actor]:
    """Nothing leads from a node to its Actor, so one that is not synced has to be searched for."""
    yield from sim.shared(Clock).actors if sim.clocked else ()
    yield from (one for one in gc.get_objects() if issubclass(type(one), Actor))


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

    def address(self, sim: Simulation) -> JointAddress:
        actor = sim.addresses.of(self.skeleton.actor)
        return JointAddress(actor, self.skeleton.names[self.index])

    @classmethod
    def all_alive(cls, sources: Sequence[Self]) -> bool:
        return all(skeleton.alive for skeleton in set(map(_SKELETON, sources)))

    @classmethod
    def read_many(cls, sources: Sequence[Self]) -> list[LMatrix4f]:
        read: dict[object, list[LMatrix4f]] = {}  # each Actor once, however many targets it has
        for skeleton in dict.fromkeys(map(_SKELETON, sources)):
            skeleton.latest = read[skeleton.key] = read.get(skeleton.key) or skeleton.sample()
        return [source.skeleton.latest[source.index] for source in sources]
