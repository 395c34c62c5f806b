"""A pose's way: read from the driver, passed through modifiers, and written to the visible Actor.

All the characters of a world go through together, side by side in one array of joints.
"""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any, ClassVar, Protocol

import numpy as np
from direct.actor.Actor import Actor
from panda3d.core import LPoint3f, NodePath

from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, Indices, compose
from followrig.bullet.pictures import unsmoothed
from followrig.bullet.transfer import net_matrix, read_poses
from followrig.skeleton.posed_actor import PosedActor, PoseWriter
from followrig.skeleton.skeleton import Skeleton
from followrig.world.simulation import Simulation
from followrig.world.sync.system import Clock
from followrig.world.system import Feature, System


class Modifier(Protocol):
    """A system that changes poses. Those on one Actor run in the order of their features."""

    feature: ClassVar[Feature]

    def modify(self, stacks: list["PoseStack"], joints: Array, behind: float) -> Array:
        """(4, 3, joints) in world space, of some of its stacks, side by side.

        The result is for `behind` (0 to 1) of a step ago. Calling it must change no state.
        It may be `joints` itself, changed in place.
        """

    def drop_caches(self) -> None: ...


class Posed(Protocol):
    """`Limbs`, a `Ragdoll` or `SpringBones`."""

    @property
    def visible(self) -> Actor: ...


class PoseStack:
    """One Actor, its modifiers, and the copy that shows the result."""

    def __init__(self, skeleton: Skeleton, root: NodePath) -> None:
        self.skeleton, self.modifiers = skeleton, set[Modifier]()
        self.driver = read_poses(skeleton.read())
        """(4, 3, joints) in world space: the last reading, with what was not finite left out."""
        if not np.isfinite(self.driver).all():
            raise FollowRigError("the Actor has a joint whose pose is not finite")
        self.shown = self.driver
        self.posed = PosedActor(skeleton, root)
        self.changes = skeleton.changes
        """`skeleton.changes`, as of the last frame."""
        self.moved = True
        """Whether it was written to by itself, since all were written together."""

    @property
    def visible(self) -> Actor:
        return self.posed.actor

    def anchor(self, joint: int, size: float) -> None:
        """Have the visible Actor's node, and bounds that suit `size` metres, go with a joint."""
        self.show_driver()
        self.posed.anchor(joint, LPoint3f(*self.driver[3, :, joint]), size)

    def show_driver(self) -> None:
        """Show the driver's own pose, at once."""
        joints = read_poses(self.skeleton.read())
        self.shown = self.driver = np.where(np.isfinite(joints).all((0, 1)), joints, self.driver)
        PoseWriter([self.posed]).write(self.shown)
        self.moved = True


class Posing(System):
    feature = Feature.POSING

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._stacks: dict[PoseStack, None] = {}
        self._of_actors: dict[int, list[PoseStack]] = {}
        self._modified: dict[Modifier, dict[PoseStack, None]] = {}
        self.drop_caches()

    def drop_caches(self) -> None:
        self._batches: dict[Modifier | None, _StackBatch] = {}

    def stack_of(self, actor: Actor) -> PoseStack | None:
        """By its driver or its visible Actor. A driver of several ragdolls gives the first's."""
        return next(iter(self._of_actors.get(id(actor), ())), None)

    def skeleton_for(self, skeleton: Skeleton) -> Skeleton:
        """Its Actor's stack's, if that is alike. Then the Actor is updated once for all uses."""
        stack = self.stack_of(skeleton.actor)
        return stack.skeleton if stack and stack.skeleton.matches(skeleton) else skeleton

    def driver_of(self, given: Actor | Posed) -> tuple[Skeleton, PoseStack | None]:
        """The driver's skeleton and any stack, for what a user gave as a modifier's Actor."""
        actor: Any = given if isinstance(given, NodePath) else getattr(given, "visible", given)
        stack = self.stack_of(actor)
        if stack is None and actor is not given:
            raise FollowRigError(f"this {type(given).__name__} was removed, or is of another world")
        return Skeleton.of(actor) if stack is None else stack.skeleton, stack

    def set_source(self, actor: Actor, source: Callable[[float], Array]) -> None:
        """Pose an Actor by `source(time)`, each joint in its parent, in place of its clips."""
        sim = self._sim
        sim.shared(Clock).add_actor(actor).source = lambda: source(sim.clock_time)

    def add(self, skeleton: Skeleton, modifier: Modifier) -> PoseStack:
        """To the Actor's stack, or to a new one if it has none, or has this modifier already."""
        stack = self.stack_of(skeleton.actor)
        if stack is None or modifier in stack.modifiers or stack.skeleton.key != skeleton.key:
            self._stacks[stack := PoseStack(skeleton, self._sim.root)] = None
            for actor in (skeleton.actor, stack.visible):
                self._of_actors.setdefault(id(actor), []).append(stack)
            stack.show_driver()
        return self.push(stack, modifier)

    def push(self, stack: PoseStack, modifier: Modifier) -> PoseStack:
        stack.modifiers.add(modifier)
        self._modified.setdefault(modifier, {})[stack] = None
        self.drop_caches()
        return stack

    def discard(self, stack: PoseStack, modifier: Modifier) -> None:
        stack.modifiers.remove(modifier)
        del self._modified[modifier][stack]
        if not self._modified[modifier]:
            del self._modified[modifier]
        self.drop_caches()
        if not stack.modifiers:
            del self._stacks[stack]
            for key in (id(stack.skeleton.actor), id(stack.visible)):
                self._of_actors[key].remove(stack)
                if not self._of_actors[key]:
                    del self._of_actors[key]
            stack.posed.close()

    def input_of(self, modifier: Modifier) -> Array:
        """What a modifier would be given now, with nothing smoothed.

        An Actor that keeps the global clock is as it was last refreshed.
        """
        if modifier not in self._batches:
            earlier = {m: own for m, own in self._modified.items() if m.feature < modifier.feature}
            self._batches[modifier] = _StackBatch(self._modified[modifier], earlier)
        batch = self._batches[modifier]
        return batch.modified(batch.read(drawn=False), 0.0)

    def pose(self) -> None:
        if not self._stacks:
            return
        if None not in self._batches:
            self._batches[None] = _StackBatch(self._stacks, self._modified)
        batch = self._batches[None]
        driver = batch.read(drawn=True)
        batch.write(driver, batch.modified(driver.copy(), self._sim.behind))


class _StackBatch:
    """Some stacks, side by side."""

    def __init__(
        self, stacks: dict[PoseStack, None], modified: dict[Modifier, dict[PoseStack, None]]
    ) -> None:
        self._stacks = list(stacks)
        starts = [0, *accumulate(len(stack.skeleton.joints) for stack in stacks)]
        self._spans = list(map(slice, starts, starts[1:]))
        numbers = dict(zip(stacks, np.split(np.arange(starts[-1]), starts[1:-1]), strict=True))
        self._modifiers: list[tuple[Modifier, list[PoseStack], Indices | slice]] = []
        for modifier in sorted(modified, key=lambda modifier: modifier.feature):
            if own := [stack for stack in modified[modifier] if stack in stacks]:
                joints = np.concatenate([numbers[stack] for stack in own])
                self._modifiers.append((modifier, own, _compact(joints)))
        parts = [part for stack in stacks for part in stack.skeleton.parts]
        self._characters = [part.character for part in parts]
        self._parts = np.repeat(range(len(parts)), [len(part.joints) for part in parts])
        self._writer: PoseWriter | None = None

    def read(self, *, drawn: bool) -> Array:
        """The drivers' joints. To be `drawn`, one that no step has read is updated first."""
        poses, all_alive = [], True
        for stack in self._stacks:
            skeleton = stack.skeleton
            if skeleton.alive:
                skeleton.refresh(by_game=drawn and stack.changes == skeleton.changes)
            else:
                all_alive = False
            poses.append(skeleton.poses)
        placements = read_poses(list(map(net_matrix if drawn else unsmoothed, self._characters)))
        joints = compose(np.concatenate(poses, -1), placements.take(self._parts, -1))
        if all_alive and math.isfinite(np.vdot(joints, joints)):
            return joints
        for stack, span in zip(self._stacks, self._spans, strict=True):
            own = joints[..., span]
            sound = np.isfinite(own).all((0, 1)) & stack.skeleton.alive
            own[:] = np.where(sound, own, stack.driver)
        return joints

    def modified(self, joints: Array, behind: float) -> Array:
        for modifier, stacks, own in self._modifiers:
            joints[..., own] = modifier.modify(stacks, joints[..., own], behind)
        return joints

    def write(self, driver: Array, shown: Array) -> None:
        if self._writer is None or any(stack.moved for stack in self._stacks):
            self._writer = PoseWriter([stack.posed for stack in self._stacks])
        self._writer.write(shown)
        for stack, span in zip(self._stacks, self._spans, strict=True):
            stack.driver, stack.shown = driver[..., span], shown[..., span]
            stack.changes, stack.moved = stack.skeleton.changes, False


def _compact(indices: Indices) -> Indices | slice:
    """A slice, which is quicker, if they are in a row."""
    return slice(indices[0], indices[-1] + 1) if (np.diff(indices) == 1).all() else indices
