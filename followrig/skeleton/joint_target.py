"""A joint of a Panda3D Actor, as something to follow."""

import gc
import math
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
from direct.actor.Actor import Actor
from panda3d.core import LMatrix4f, NodePath, invert

from followrig.base.errors import FollowRigError
from followrig.base.saved import saved
from followrig.base.spatial import relative
from followrig.bullet.bodies import Body
from followrig.bullet.transfer import net_matrix, read_poses, to_matrix
from followrig.skeleton.posing import PoseStack, Posing
from followrig.skeleton.skeleton import Skeleton, unsmoothed
from followrig.targets.mounts import SourceOnMount, mount_above
from followrig.targets.target import Mount, Source, Target
from followrig.world.addresses import NodeAddress
from followrig.world.belonging.system import Belonging
from followrig.world.belonging.ties import Figure
from followrig.world.simulation import Simulation
from followrig.world.sync.system import Clock

STRAY = 0.2
"""Metres. A visible joint that is twice this far from its driver's has left it."""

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

    def drawn(self, sim: Simulation) -> LMatrix4f:
        """A hidden driver's joint is seen on its visible Actor, for as long as that keeps to it."""
        stack = sim.shared(Posing).stack_of(self.actor)
        if stack is None:
            return self.skeleton.drawn(self.index)
        shown, driver = stack.shown[..., self.index], stack.driver[..., self.index]
        if self.actor is not stack.visible:
            if self.skeleton.bend:
                smoothing = invert(unsmoothed(self.actor)) * net_matrix(self.actor)
                driver = read_poses([self.skeleton.sample()[self.index] * smoothing])[..., 0]
            astray = math.dist(shown[3], driver[3]) / STRAY - 1
            shown = shown + (driver - shown) * min(max(astray, 0), 1)
        return to_matrix(shown)

    def mount(self, sim: Simulation) -> tuple[Mount, Source] | None:
        """A visible Actor is posed only once a frame, so steps read what it is posed from."""
        actor, stack = self.actor, sim.shared(Posing).stack_of(self.actor)
        if stack is None or actor is not stack.visible:
            mount = mount_above(sim, actor)
            return (mount, SourceOnMount(sim, self, mount)) if mount else None
        figure = sim.shared(Belonging).figure_at(actor.node())
        if figure and (part := figure.part_at(self.index)):
            return Mount(part, part.path), _JointOnPart(self, figure, part)
        driver = stack.skeleton
        mount = (mount_above(sim, driver.actor) if driver.alive else None) or Mount(
            None, NodePath()
        )
        return mount, SourceOnMount(sim, _ModifiedJoint(self, stack), mount)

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


class _VisibleJoint(Source):
    """Stands in for a joint of a visible Actor, for as long as there is one."""

    def __init__(self, joint: JointSource) -> None:
        self._joint = joint

    def __repr__(self) -> str:
        return repr(self._joint)

    @property
    def alive(self) -> bool:
        return self._joint.alive


class _JointOnPart(_VisibleJoint):
    """In the frame of the ragdoll's part that moves it."""

    def __init__(self, joint: JointSource, figure: Figure, part: Body) -> None:
        super().__init__(joint)
        self._figure, self._part = figure, part

    @property
    def matrix(self) -> LMatrix4f:
        return self._figure.joint_on(self._part, self._joint.index)


class _ModifiedJoint(_VisibleJoint):
    """The driver's joint, changed as its modifiers changed it in the last frame."""

    def __init__(self, joint: JointSource, stack: PoseStack) -> None:
        super().__init__(joint)
        self._stack = stack

    @property
    def matrix(self) -> LMatrix4f:
        stack, index = self._stack, self._joint.index
        shown, driver = stack.shown[..., [index]], stack.driver[..., [index]]
        if not stack.skeleton.alive:
            return to_matrix(shown[..., 0])
        acted = stack.skeleton.sample()[index]
        if stack.skeleton.bend or np.array_equal(shown, driver):  # Limbs have bent the sample.
            return acted
        return to_matrix(relative(shown, driver)[..., 0]) * acted
