"""A joint of a Panda3D Actor, as something to follow."""

import gc
import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import attrgetter, is_not
from typing import Any, NamedTuple

import numpy as np
from direct.actor.Actor import Actor
from panda3d.core import LMatrix4f, NodePath, invert

from followrig.base.errors import FollowRigError
from followrig.base.saved import saved
from followrig.base.spatial import Array, compose, relative, rigid, within
from followrig.bullet.bodies import Body
from followrig.bullet.pictures import unsmoothed
from followrig.bullet.transfer import net_matrix, read_poses, rigid_matrix, to_matrix
from followrig.skeleton.posing import PoseStack, Posing
from followrig.skeleton.skeleton import Skeleton
from followrig.targets.mounts import mount_above
from followrig.targets.target import Mount, Source, SourceReader, Target
from followrig.world.addresses import NodeAddress
from followrig.world.belonging.system import Belonging
from followrig.world.belonging.ties import Figure
from followrig.world.simulation import Simulation
from followrig.world.sync.system import Clock

STRAY = 0.2
"""Metres. A visible joint that is twice this far from its driver's has left it."""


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


class JointReader(SourceReader):
    """Reads each Actor once, however many targets it has."""

    def __init__(self, sim: Simulation, sources: Sequence["JointSource"]) -> None:
        self._skeletons: list[Skeleton] = []
        self._numbers: dict[Skeleton, int] = {}
        """Each source's skeleton, with the place in `_skeletons` of the one that is read for it."""
        known: dict[object, int] = {}
        for own in dict.fromkeys(source.skeleton for source in sources):
            self._numbers[own] = known.setdefault((own.key, *own.parents), len(known))
            if len(known) > len(self._skeletons):
                self._skeletons.append(sim.shared(Posing).skeleton_for(own))
        starts = [0, *accumulate(len(skeleton.joints) for skeleton in self._skeletons)]
        self._joints = np.array([starts[self._numbers[s.skeleton]] + s.index for s in sources])
        frames = {frame: n for n, frame in enumerate(dict.fromkeys(s.frame for s in sources))}
        self._frames = list(frames) if any(frames) else []
        self._frame_numbers = np.array([frames[source.frame] for source in sources])
        self._in_world = np.empty((4, 3, 0))
        self._samples = [self._in_world] * len(self._skeletons)

    def all_alive(self) -> bool:
        return all(map(attrgetter("alive"), self._skeletons))

    def read(self) -> Array:
        samples = list(map(Skeleton.sample, self._skeletons))
        if any(map(is_not, samples, self._samples)):
            for skeleton, number in self._numbers.items():
                skeleton.latest = samples[number]
            joints = samples[0] if len(samples) == 1 else np.concatenate(samples, -1)
            self._samples, self._in_world = samples, joints.take(self._joints, -1)
        if not self._frames:
            return self._in_world
        frames = rigid(read_poses(list(map(unsmoothed, self._frames))))
        return within(self._in_world, frames.take(self._frame_numbers, -1))


class JointSource(Source):
    reader = JointReader
    frame: NodePath = NodePath()
    """In which steps read it. An empty one is the world."""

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
                bent = stack.skeleton.sample()[..., self.index, None]
                driver = compose(bent, read_poses([smoothing]))[..., 0]
            astray = math.dist(shown[3], driver[3]) / STRAY - 1
            shown = shown + (driver - shown) * min(max(astray, 0), 1)
        return to_matrix(shown)

    def mount(self, sim: Simulation) -> tuple[Mount, Source] | None:
        """A visible Actor is posed only once a frame, so steps read what it is posed from."""
        actor, stack = self.actor, sim.shared(Posing).stack_of(self.actor)
        if stack is None or actor is not stack.visible:
            mount = mount_above(sim, actor)
            if mount is None:
                return None
            return mount, JointInFrame(self.skeleton, self.skeleton.names[self.index], mount.frame)
        figure = sim.shared(Belonging).figure_at(actor.node())
        if figure and (part := figure.part_at(self.index)):
            return Mount(part, part.path), _JointOnPart(self, figure, part)
        driver = stack.skeleton
        mount = (mount_above(sim, driver.actor) if driver.alive else None) or Mount(
            None, NodePath()
        )
        return mount, _ModifiedJoint(self, stack, mount)

    def address(self, sim: Simulation) -> JointAddress:
        actor = sim.addresses.of(self.skeleton.actor)
        return JointAddress(actor, self.skeleton.names[self.index])


class JointInFrame(JointSource):
    """As seen from a node, less that node's scale. Its user adds the node's own motion."""

    def __init__(self, skeleton: Skeleton, joint: str, frame: NodePath) -> None:
        super().__init__(skeleton, joint)
        self.frame = frame

    @property
    def matrix(self) -> LMatrix4f:
        joint = to_matrix(self.skeleton.sample()[..., self.index])
        return joint * invert(rigid_matrix(unsmoothed(self.frame)))

    def mount(self, sim: Simulation) -> None:
        return None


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
    """The driver's joint, changed as its modifiers changed it in the last frame, on a mount."""

    def __init__(self, joint: JointSource, stack: PoseStack, mount: Mount) -> None:
        super().__init__(joint)
        self._stack, self._frame = stack, mount.frame

    @property
    def matrix(self) -> LMatrix4f:
        stack, own = self._stack, np.s_[..., self._joint.index, None]
        joint = shown = stack.shown[own]
        if stack.skeleton.alive:
            joint = stack.skeleton.sample()[own]
            # Limbs have bent the sample.
            if not (stack.skeleton.bend or np.array_equal(shown, stack.driver[own])):
                joint = compose(relative(shown, stack.driver[own]), joint)
        return to_matrix(within(joint, rigid(read_poses([unsmoothed(self._frame)])))[..., 0])
