"""`SpringBones`: the public handle on some chains of one character."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from direct.actor.Actor import Actor
from panda3d.core import LVecBase3f, NodePath

from followrig.base.checks import flag, number, vector
from followrig.base.errors import FollowRigError
from followrig.bullet.scene_graph import checked_path
from followrig.bullet.transfer import read_poses
from followrig.skeleton.posing import Posed, Posing
from followrig.skeleton.skin import clouds
from followrig.skeleton.springs.bones import Bones, carriers, extent, find_tips, scales
from followrig.skeleton.springs.colliders import Colliders, fit
from followrig.skeleton.springs.group import Group, SpringSettings
from followrig.skeleton.springs.obstacle import OUTSIDE, PLANE
from followrig.skeleton.springs.system import Springs
from followrig.skeleton.springs.vrm import springs_of_file
from followrig.world.world import World, simulation_of

Vector = Sequence[float] | LVecBase3f
T = TypeVar("T")
_DEFAULTS = SpringSettings()


class _SpringSetting(Generic[T]):
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, springs: "SpringBones | None", owner: type) -> T:
        value: T = self if springs is None else getattr(springs._impl.settings, self._name)  # type: ignore[assignment]
        return value

    def __set__(self, springs: "SpringBones", value: T) -> None:
        springs._impl.configure(springs._impl.settings.replace(**{self._name: value}))


class SpringBones:
    """Makes the bones from each root down follow their animation with lag and overshoot.

    The Actor is hidden and drives; `visible` shows the result. With no roots, the chains are those
    of the file's VRMC_springBone.

    tail = SpringBones(world, fox, "Tail", frequency=2, damping_ratio=0.3)
    tail.wind = (3, 0, 0)
    tail.strength = 0
    """

    frequency = _SpringSetting[float]()
    """Hz at which a chain's tip swings about its keyed place."""
    damping_ratio = _SpringSetting[float]()
    """1 is the least that does not overshoot."""
    gravity = _SpringSetting[float]()
    """The share of the world's gravity that bends the chains, at full strength."""
    wind = _SpringSetting[Vector]()
    """A push in world space, in m/s^2."""
    drag = _SpringSetting[float]()
    """Of the air, in 1/s. It streams a chain out behind as it travels."""
    max_angle = _SpringSetting[float]()
    """Degrees by which a bone may stray from its keyed direction."""
    radius = _SpringSetting[float | None]()
    """Metres that the bones' tips keep from colliders. None suits it to each chain."""

    def __init__(
        self,
        world: World,
        actor: Actor | Posed,
        *roots: str,
        frequency: float = _DEFAULTS.frequency,
        damping_ratio: float = _DEFAULTS.damping_ratio,
        gravity: float = _DEFAULTS.gravity,
        wind: Vector = _DEFAULTS.wind,
        drag: float = _DEFAULTS.drag,
        max_angle: float = _DEFAULTS.max_angle,
        radius: float | None = None,
        body: bool = True,
        floor: bool = True,
    ) -> None:
        sim = simulation_of(world)
        posing, system = sim.shared(Posing), sim.shared(Springs)
        skeleton, stack = posing.driver_of(actor)
        settings = SpringSettings(
            frequency=frequency,
            damping_ratio=damping_ratio,
            gravity=gravity,
            wind=wind,  # type: ignore[arg-type]
            drag=drag,
            max_angle=max_angle,
            radius=radius,
        )
        body, floor = flag("body", body), flag("floor", floor)
        poses = read_poses(skeleton.read())
        if not (np.isfinite(poses).all() and extent(poses[3]) + np.abs(poses[:3]).max() > 0):
            raise FollowRigError("the Actor has a joint whose pose is not finite, or has no size")
        if roots:
            skin, vrm = clouds(skeleton), None
            tips = find_tips(skeleton, poses, [skeleton.index(root) for root in roots], skin)
            bones = Bones.of(skeleton, poses, tips)
            swings = carriers(skeleton, list(tips)) >= 0
            rest = [
                cloud[: 0 if own or not body else None]
                for cloud, own in zip(skin, swings, strict=True)
            ]
            size = extent(np.vstack([poses[3].T, *skin]).T)
            colliders: list[tuple[Colliders, Any]] = [(c, True) for c in fit(poses, rest, size)]
        else:
            bones, vrm, colliders = springs_of_file(skeleton, poses)
        swings = carriers(skeleton, bones.joint.tolist()) >= 0
        for other in system.stacks.get(stack, ()) if stack else ():
            for joint in np.flatnonzero(swings & (other.carriers >= 0))[:1]:
                raise FollowRigError(
                    f"the joint {skeleton.names[joint]!r} is a spring bone already"
                )
        self._impl = Group(skeleton, bones, settings, vrm, floor=floor)
        for collider, meets in colliders:
            self._impl.add(collider, meets)
        self._system = system
        system.add(self._impl, stack)

    @property
    def actor(self) -> Actor:
        """The driver: play clips on it and move it, as on any Actor."""
        return self._impl.skeleton.actor

    @property
    def visible(self) -> Actor:
        """The posed Actor, which all spring bones and any ragdoll of one driver share."""
        return self._impl.stack.visible

    @property
    def joints(self) -> tuple[str, ...]:
        """Those that swing, parents first."""
        return tuple(self._impl.skeleton.names[joint] for joint in self._impl.bones.joint)

    @property
    def asleep(self) -> bool:
        return self._impl.asleep

    @property
    def strength(self) -> float:
        """How hard the bones follow their keys, from 0 (limp) to 1. Reads as the mean."""
        values = self._impl.state.bones.strength
        return float(values[0] + (values - values[0]).mean())  # exact when all are the same

    @strength.setter
    def strength(self, value: float) -> None:
        self.set_strength(None, value)

    @property
    def blend(self) -> float:
        """What `visible` shows, from 0 (the keyed pose) to 1 (the swinging one)."""
        return float(self._impl.state.bones.blend[0])

    @blend.setter
    def blend(self, value: float) -> None:
        self._impl.state.bones.blend[:] = number("blend", value, 0, 1)

    def set_strength(self, limb: str | None, strength: float) -> None:
        """For the joint named `limb` and all below it, or with None for all."""
        group, value = self._impl, number("strength", strength, 0, 1)
        own: Any = slice(None)
        if limb is not None:
            top = group.skeleton.index(limb)
            own = [top in group.skeleton.ancestors(joint) for joint in group.bones.joint]
            if not any(own):
                raise FollowRigError(f"none of these spring bones is at or below {limb!r}")
        if (group.state.bones.strength[own] != value).any():
            group.state.bones.strength[own] = value
            group.wake()

    def add_sphere(self, holder: str | NodePath, radius: float, centre: Vector = (0, 0, 0)) -> None:
        """Keep out of a sphere on a joint or a NodePath. Points are in the holder's own frame."""
        self._add(holder, OUTSIDE, vector("centre", centre), vector("centre", centre), radius)

    def add_capsule(
        self, holder: str | NodePath, radius: float, start: Vector, end: Vector
    ) -> None:
        """Keep `radius` metres away from the line from `start` to `end`."""
        self._add(holder, OUTSIDE, vector("start", start), vector("end", end), radius)

    def add_plane(self, holder: str | NodePath, normal: Vector, point: Vector = (0, 0, 0)) -> None:
        """Keep to the side that `normal` points to."""
        if not any(vector("normal", normal)):
            raise FollowRigError(f"normal must be a direction, not {normal!r}")
        self._add(holder, PLANE, vector("point", point), vector("normal", normal), 0)

    def remove(self) -> None:
        """Stop the swinging. If nothing else poses the driver, it is shown again."""
        self._system.discard(self._impl)

    def _add(
        self,
        holder: object,
        shape: int,
        start: Sequence[float],
        end: Sequence[float],
        radius: float,
    ) -> None:
        group, radius = self._impl, number("radius", radius, 0, 1e6)
        if isinstance(holder, str):
            frame = group.skeleton.index(holder)
        else:
            frame = group.frame_of(checked_path("holder", holder))
        scale = scales(group.state.frames.read[..., [frame]])[0]
        group.add(Colliders.one(frame, shape, start, end, radius / scale))
        self._system.drop_caches()
