"""`Limbs`: the public handle on one character's legs, arms and head."""

from collections.abc import Sequence
from typing import Any

from direct.actor.Actor import Actor
from panda3d.core import LVecBase3f, NodePath

from followrig.base.checks import flag, number, vector
from followrig.base.errors import FollowRigError
from followrig.base.vectors import Vector, as_vector
from followrig.bullet.scene_graph import checked_path
from followrig.skeleton.limbs.anatomy import Anatomy, Chosen, read_anatomy
from followrig.skeleton.limbs.bender import Bender
from followrig.skeleton.limbs.feet.gait import ClipGait, read_gaits
from followrig.skeleton.limbs.layout import LimbLayout
from followrig.skeleton.limbs.state import Goal
from followrig.skeleton.limbs.system import Benders
from followrig.skeleton.posing import Posed, Posing
from followrig.skeleton.skeleton import Skeleton
from followrig.skeleton.survey import Survey, surveyed
from followrig.targets.target import Target
from followrig.world.world import World, simulation_of

AnyTarget = NodePath | Target | Sequence[float] | LVecBase3f


class Limbs:
    """Bends a clip's pose to keep feet on the ground, and to put hands and eyes on targets.

    The Actor is hidden and drives; `visible` shows the result. `legs`, `arms` and `head` name the
    joints at the ends of the limbs, in place of those that it would find by the rig's build.

    limbs = Limbs(world, actor)
    limbs.reach(limbs.arms[0], lever)
    limbs.look_at(lever)
    """

    def __init__(
        self,
        world: World,
        actor: Actor | Posed,
        *,
        legs: Sequence[str] | None = None,
        arms: Sequence[str] | None = None,
        head: str | None = None,
        plant_feet: bool = True,
    ) -> None:
        sim, plant_feet = simulation_of(world), flag("plant_feet", plant_feet)
        self._system = system = sim.shared(Benders)
        skeleton, stack = sim.shared(Posing).driver_of(actor)
        if stack in system.of or skeleton.bend:
            raise FollowRigError(f"the Actor {skeleton.actor.name!r} has Limbs already")
        chosen = Chosen(
            _joints(skeleton, "legs", legs),
            _joints(skeleton, "arms", arms),
            None if head is None else skeleton.index(head),
        )
        anatomy, gaits = surveyed(skeleton, _read, chosen)
        limbs = anatomy.legs + anatomy.arms
        if not limbs:
            raise FollowRigError(
                f"the Actor {skeleton.actor.name!r} has no limbs: no two chains of its"
                f" {len(skeleton.names)} joints are alike and long enough to be legs or arms."
                " Name the joints at their ends with legs=[...] or arms=[...]"
            )
        if len({limb.hinge for limb in limbs}) < len(limbs):
            raise FollowRigError("legs and arms name one limb twice")
        self._impl = Bender(sim, skeleton, LimbLayout(skeleton, anatomy), gaits)
        self._impl.state.plant_feet = plant_feet
        system.add(self._impl, stack)

    @property
    def actor(self) -> Actor:
        """The driver: play clips on it and move it, as on any Actor."""
        return self._impl.skeleton.actor

    @property
    def visible(self) -> Actor:
        """The posed Actor, which any ragdoll and spring bones of the driver share."""
        return self._impl.stack.visible

    @property
    def legs(self) -> tuple[str, ...]:
        """The feet's joints: left and then right, and hind before fore."""
        return tuple(self._impl.skeleton.names[chain.last] for chain in self._impl.layout.legs)

    @property
    def arms(self) -> tuple[str, ...]:
        """The hands' joints: left and then right."""
        return tuple(self._impl.skeleton.names[chain.last] for chain in self._impl.layout.arms)

    @property
    def head(self) -> str | None:
        head = self._impl.layout.head
        return None if head is None else self._impl.skeleton.names[head]

    @property
    def strength(self) -> float:
        """How much of the bending shows, from 0 (the clip's pose) to 1."""
        return self._impl.state.strength

    @strength.setter
    def strength(self, value: float) -> None:
        self._impl.state.strength = number("strength", value, 0, 1)

    @property
    def plant_feet(self) -> bool:
        return self._impl.state.plant_feet

    @plant_feet.setter
    def plant_feet(self, value: bool) -> None:
        self._impl.state.plant_feet = flag("plant_feet", value)

    def reach(self, joint: str, target: AnyTarget, *, rotation: bool = False) -> None:
        """Ease a hand or foot to a target, and with `rotation` turn it to the target's axes."""
        goal = Goal(self._end(joint), _checked(target), flag("rotation", rotation))
        if goal.rotation and isinstance(goal.target, Vector):
            raise FollowRigError("a point has no rotation to take: reach for a NodePath")
        self._live().reach(goal)

    def release(self, joint: str) -> None:
        """Ease a hand or foot back to its clip."""
        self._impl.release(self._impl.chains[self._end(joint)])

    def look_at(self, target: AnyTarget | None) -> None:
        """Turn the head, with some of the spine, as far as they naturally go. None lets go."""
        state, head = self._impl.state, self._impl.layout.head
        if target is None:
            if state.look:
                state.look.wanted = False
            return
        checked = _checked(target)
        if head is None:
            raise FollowRigError("no head was found to look with: name it with head=...")
        state.look = self._live().state.look or Goal(head, checked)
        state.look.target, state.look.wanted = checked, True

    def remove(self) -> None:
        """Stop the bending. If nothing else poses the driver, it is shown again."""
        self._system.discard(self._impl)

    def _live(self) -> Bender:
        if self._system.of.get(self._impl.stack) is not self._impl:
            raise FollowRigError("these limbs have been removed")
        return self._impl

    def _end(self, joint: str) -> int:
        if (index := self._impl.skeleton.index(joint)) not in self._impl.chains:
            ends = ", ".join(map(repr, self.arms + self.legs))
            raise FollowRigError(f"{joint!r} is no part of a hand or a foot; those are {ends}")
        return index


def _read(measured: Survey, chosen: Chosen) -> tuple[Anatomy, dict[str, ClipGait]]:
    anatomy = read_anatomy(measured, chosen)
    return anatomy, read_gaits(measured, anatomy)


def _joints(skeleton: Skeleton, name: str, given: Any) -> tuple[int, ...] | None:
    if given is None:
        return None
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise FollowRigError(f"{name} must be a list of joints' names, not {given!r}")
    return tuple(map(skeleton.index, given))


def _checked(target: Any) -> Any:
    if isinstance(target, Target):
        return target
    if isinstance(target, NodePath):
        checked_path("target", target)
        return target
    if isinstance(target, str) or not hasattr(target, "__len__"):
        raise FollowRigError(
            f"target must be a point, a NodePath, rig.target(...) or a JointTarget, not {target!r}"
        )
    return as_vector(vector("target", target))
