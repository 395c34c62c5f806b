"""Every rigid body's pose, motion and sleep, the game's own too."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import (
    LQuaternionf,
    LVecBase3f,
    LVector3f,
    PandaNode,
    PTA_LVecBase3f,
    PTA_LVecBase4f,
    TransformState,
)

from followrig.base.saved import saved
from followrig.base.spatial import Flags
from followrig.bullet.transfer import read_vectors, run, write_vectors, write_velocities
from followrig.world.frame_inputs import apply_loads

Node = BulletRigidBodyNode
_MOTION = (Node.get_linear_velocity, Node.get_angular_velocity)
_FORCES = (Node.get_total_force, Node.get_total_torque)
_GRAVITY = (Node.get_gravity,)
_UNSCALED, _UNSHEARED = LVecBase3f(1), LVecBase3f(0)


@saved("bodies.table")
@dataclass(slots=True)
class BodyTable:
    """The last axis counts bodies."""

    poses: NDArray[np.float32]
    """(7, n) in each parent: the position, and the quaternion."""
    odd_poses: dict[int, TransformState]
    """Those that are not just that."""
    motion: NDArray[np.float32]
    """(5, 3, n): velocity, spin, the force and torque that wait for the next step, and gravity."""
    kinematic: Flags
    awake: Flags
    may_sleep: Flags
    calm_time: NDArray[np.float32]

    @classmethod
    def read(cls, nodes: Sequence[Node]) -> Self:
        states = list(map(PandaNode.get_transform, nodes))
        odd = {i: state for i, state in enumerate(states) if not _is_plain(state)}
        motion = np.empty((5, 3, 0))
        if nodes:
            motion = read_vectors(*(map(read, nodes) for read in _MOTION + _FORCES + _GRAVITY))
        return cls(
            _numbers(states),
            odd,
            motion.astype(np.float32),
            np.fromiter(map(Node.is_kinematic, nodes), np.bool_),
            np.fromiter(map(Node.is_active, nodes), np.bool_),
            np.fromiter(map(Node.is_deactivation_enabled, nodes), np.bool_),
            np.fromiter(map(Node.get_deactivation_time, nodes), np.float32),
        )

    def only(self, kept: Flags) -> "BodyTable":
        places = np.cumsum(kept) - 1
        odd = {int(places[i]): pose for i, pose in self.odd_poses.items() if kept[i]}
        arrays = self.motion, self.kinematic, self.awake, self.may_sleep, self.calm_time
        rest: list[Any] = [array[..., kept] for array in arrays]
        return BodyTable(self.poses[:, kept], odd, *rest)

    def place(self, nodes: Sequence[Node]) -> None:
        if not (np.isfinite(self.poses).all() and np.isfinite(self.motion).all()):
            raise ValueError("a body's state is not finite")
        poses = [
            self.odd_poses.get(i)
            or TransformState.make_pos_quat_scale((x, y, z), LQuaternionf(*q), _UNSCALED)
            for i, (x, y, z, *q) in enumerate(self.poses.T.tolist())
        ]
        run(map(Node.set_kinematic, nodes, self.kinematic.tolist()))
        run(map(PandaNode.set_transform, nodes, poses))

    def set_going(self, nodes: Sequence[Node]) -> None:
        if not nodes:
            return
        write_velocities(nodes, self.motion[:2].astype(np.float64))
        run(map(Node.clear_forces, nodes))
        for place in np.flatnonzero(self.motion[2:4].any((0, 1))).tolist():
            force, torque = self.motion[2:4, :, place].tolist()
            apply_loads({nodes[place]: (LVector3f(*force), LVector3f(*torque))})
        run(map(Node.set_gravity, nodes, iter(write_vectors(self.motion[4]))))
        run(map(Node.set_deactivation_enabled, nodes, repeat(True)))
        run(map(Node.set_active, nodes, self.awake.tolist(), repeat(True)))
        run(map(Node.set_deactivation_enabled, nodes, self.may_sleep.tolist()))
        run(map(Node.set_deactivation_time, nodes, self.calm_time.tolist()))


def _is_plain(state: TransformState) -> bool:
    return state.quat_given() and state.get_scale() == _UNSCALED and state.get_shear() == _UNSHEARED


def _numbers(states: list[TransformState]) -> NDArray[np.float32]:
    places, rotations = PTA_LVecBase3f(), PTA_LVecBase4f()
    run(map(places.push_back, map(TransformState.get_pos, states)))
    run(map(rotations.push_back, map(TransformState.get_quat, states)))
    parts = (places.get_data(), 3), (rotations.get_data(), 4)
    return np.concatenate([np.frombuffer(data, np.float32).reshape(-1, k).T for data, k in parts])
