"""The chains of one `SpringBones`: their settings, their set-up and their state."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from panda3d.core import NodePath, TransformState

from followrig.base.checks import number, vector
from followrig.base.errors import FollowRigError
from followrig.base.saved import saved
from followrig.base.settings import Settings, amount, optional, setting
from followrig.base.spatial import Array, Flags, Indices, length, to_world
from followrig.bullet.pictures import unsmoothed
from followrig.bullet.transfer import read_poses
from followrig.skeleton.columns import joined
from followrig.skeleton.posing import PoseStack
from followrig.skeleton.skeleton import Skeleton
from followrig.skeleton.springs.bones import Bones, carriers, extent, in_world, scales, unit
from followrig.skeleton.springs.colliders import Colliders
from followrig.skeleton.springs.obstacle import PLANE

RADIUS = 0.04
"""Of a chain's length: how thick its bones are taken to be, unless the user says."""
REST_TIME = 0.1
"""Seconds of stillness after which bones sleep, until their keys move."""
_NOT_IN_VRM = ("frequency", "damping_ratio", "drag", "max_angle")
NO_FLOOR = ((0.0, 0.0, -1e6), (0.0, 0.0, 1.0))


def _push(name: str, value: object) -> tuple[float, ...]:
    return tuple(number(name, part, -1e6, 1e6) for part in vector(name, value))


@saved("springs.settings")
@dataclass(frozen=True, kw_only=True)
class SpringSettings(Settings):
    frequency: float = amount(2.5, 1000, positive=True)
    damping_ratio: float = amount(0.3, 1000)
    gravity: float = setting(0.0, partial(number, low=-1000, high=1000))
    wind: tuple[float, ...] = setting((0.0, 0.0, 0.0), _push)
    drag: float = amount(0.0, 1000)
    max_angle: float = amount(90.0, 170)
    radius: float | None = optional(1e6)


@dataclass
class VrmSettings:
    """Speeds are in the joint's own units, but `gravity` is in the world's axes."""

    stiffness: Array
    gravity: Array
    drag: Array
    centre: Indices
    """A joint, or -1."""


@saved("springs.bones")
@dataclass
class SpringBoneState:
    """(3, n) vectors in world space, but for the first two."""

    turn: Array
    """(4, n) from the keyed pose to the one that is shown."""
    last_turn: Array
    aim: Array
    """The bone's direction."""
    keyed_aim: Array
    swing: Array
    """The rate of change of `aim - keyed_aim`; under the VRM law, the tip's move in a step."""
    tip: Array
    keyed_tip: Array
    keyed_velocity: Array
    strength: Array
    blend: Array


@saved("springs.frames")
@dataclass
class SpringFrames:
    """(4, 3, n) of the skeleton's joints, and then of the NodePaths that hold colliders."""

    read: Array
    """As last read."""
    drift: Array
    """The rate at which the game moved them over this frame."""
    stepped: Array
    """At the end of the last step. Zero for a collider that has been added since."""


@saved("springs.group")
@dataclass
class SpringGroupState:
    """Each array has one column."""

    pace: Array
    """(2, 1) sizes a second, as measured over the last frame and the last step."""
    teleported: Array
    """The end of the last frame in which it was."""
    quiet: Array
    """Seconds for which nothing has moved."""
    floor: Array
    """(2, 3, 1): a point of it, and its normal."""
    floor_due: Array
    """When it must next be looked for."""
    gravity: Array


@saved("springs.state")
@dataclass
class SpringState:
    bones: SpringBoneState
    frames: SpringFrames
    group: SpringGroupState


@saved("springs")
class SavedSprings(NamedTuple):
    state: SpringState
    settings: SpringSettings
    radii: Array
    place: TransformState | None
    """Of the Actor's node. None if the Actor had gone."""


class Group:
    kind = "springs"
    stack: PoseStack
    on_remove: Callable[["Group"], None]
    """These two are set as the system takes it in."""

    def __init__(
        self,
        skeleton: Skeleton,
        bones: Bones,
        settings: SpringSettings,
        vrm: VrmSettings | None,
        *,
        floor: bool,
    ) -> None:
        self.skeleton, self.bones, self.vrm, self.finds_floor = skeleton, bones, vrm, floor
        self.carriers = carriers(skeleton, bones.joint.tolist())
        self.nodes: list[NodePath] = []
        """Those that hold colliders, as the user gave them."""
        self.colliders = Colliders.one(0, PLANE, (0, 0, 0), (0, 0, 1), 0)
        """The first is the floor."""
        self.meets: Flags = np.full((len(bones.joint), 1), floor)
        """(bones, colliders)"""
        poses = skeleton.sample().copy()
        own, count = poses[..., bones.joint], len(bones.joint)
        tip, line = in_world(bones.tip, own), to_world(bones.tip, own)
        aim, still = unit(line), np.zeros((3, count))
        self.size = extent(np.hstack([poses[3], tip])) / scales(own)[0]
        """In the first bone's units."""
        turn = np.repeat(np.eye(4, 1), count, 1)
        self.state = SpringState(
            SpringBoneState(
                turn, turn, aim, aim, still, tip, tip, still, np.ones(count), np.ones(count)
            ),
            SpringFrames(poses, np.zeros_like(poses), poses),
            SpringGroupState(
                np.zeros((2, 1)),
                np.zeros(1),
                np.zeros(1),
                np.array(NO_FLOOR)[..., None],
                np.zeros(1),
                np.zeros((3, 1)),
            ),
        )
        self._own_arrays()
        self.configure(settings)

    @property
    def label(self) -> str:
        first, count = self.skeleton.names[self.bones.joint[0]], len(self.bones.joint)
        return f"the {count} spring bones from {first!r}"

    def save(self) -> SavedSprings:
        place = self.skeleton.actor.get_transform() if self.skeleton.alive else None
        return SavedSprings(self.state, self.settings, self.bones.radius, place)

    def differences(self, record: SavedSprings) -> list[str]:
        same = record.state.frames.read.shape == self.state.frames.read.shape
        return [] if same else [f"{self.label} have other colliders"]

    def skip_time(self, seconds: float) -> None:
        self.state.group.teleported[:] += seconds
        self.state.group.floor_due[:] += seconds

    def remove(self) -> None:
        self.on_remove(self)

    def load(self, record: SavedSprings) -> None:
        """The Actor's node is put back too, as a follower's target is."""
        if not self.differences(record):
            self.state, self.settings, self.bones.radius, place = record
            self._own_arrays()
            if place is not None and self.skeleton.alive:
                self.skeleton.actor.set_transform(place)

    def configure(self, settings: SpringSettings) -> None:
        for name in _NOT_IN_VRM if self.vrm else ():
            if getattr(settings, name) != getattr(SpringSettings(), name):
                raise FollowRigError(
                    f"a VRM file's springs have no {name}: name their roots to set it"
                )
        self.settings, bones = settings, self.bones
        if settings.radius is not None:
            bones.radius = settings.radius / scales(self.state.frames.read[..., bones.joint])
        elif self.vrm is None:
            bones.radius = RADIUS * bones.reach * length(bones.tip)[0]
        self.wake()

    @property
    def asleep(self) -> bool:
        return bool(self.state.group.quiet[0] >= REST_TIME)

    def wake(self) -> None:
        self.state.group.quiet[:] = 0

    def cut(self, until: float) -> None:
        """Take all that moves it up to a time as a teleport."""
        self.state.group.teleported[:] = until

    def _own_arrays(self) -> None:
        """They are changed in place, so no two may be the same."""
        state = self.state
        self.state = SpringState(
            joined([state.bones]), joined([state.frames]), joined([state.group])
        )

    def frame_of(self, path: NodePath) -> int:
        """A new frame, for a collider that a NodePath holds."""
        pose = read_poses([unsmoothed(path)])
        self.nodes.append(path)
        self.state.frames = joined([self.state.frames, SpringFrames(pose, 0 * pose, 0 * pose)])
        return len(self.carriers) + len(self.nodes) - 1

    def add(self, collider: Colliders, meets: Flags | bool = True) -> None:
        self.colliders = joined([self.colliders, collider])
        self.meets = np.column_stack([self.meets, np.broadcast_to(meets, len(self.meets))])
        self.wake()
