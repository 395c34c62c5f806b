"""Moves values between Panda3D objects and numpy in bulk.

`np.array` on a list of vectors costs 7 us each. Mapping a C++ method into a PTA costs 0.25, because
no Python code runs per item. A PTA goes to and from numpy as bytes: each view of one leaks memory.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import chain, compress, tee
from operator import ne
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import (
    LMatrix4f,
    LVecBase3f,
    NodePath,
    PandaNode,
    PTA_LMatrix4f,
    PTA_LVecBase3f,
    PTA_LVecBase4f,
    TransformState,
)

from followrig.base.compiled import COMPILED
from followrig.base.spatial import Array, Indices, quaternion_axes, rigid, to_matrices

T = TypeVar("T")

UNKNOWN = LMatrix4f(*[np.nan] * 16)

MOTION = (
    BulletRigidBodyNode.get_linear_velocity,
    BulletRigidBodyNode.get_angular_velocity,
    BulletRigidBodyNode.get_total_force,
    BulletRigidBodyNode.get_total_torque,
)

run = deque[object](maxlen=0).extend
"""Runs an iterator to its end, in C."""


def _abreast(*passes: Iterable[object]) -> None:
    """Runs several passes over the same objects as one, so each is fetched from memory once."""
    run(zip(*passes, strict=True))


def _floats(data: bytes, *shape: int) -> NDArray[np.float32]:
    return np.frombuffer(data, np.float32).reshape(-1, *shape)


def net_poses(paths: Iterable[NodePath]) -> Array:
    """(4, 3, n) in world space."""
    # A matrix points into its state, so the states must outlive the matrices.
    states = list(map(NodePath.get_net_transform, paths))
    return read_poses(map(TransformState.get_mat, states))


def net_matrix(path: NodePath) -> LMatrix4f:
    """The transform in world space, or NaN for one that Panda3D refuses to work with."""
    try:
        state = path.get_net_transform()
        return UNKNOWN if state.is_invalid() else LMatrix4f(state.get_mat())
    except AssertionError:
        return UNKNOWN


def read_poses(matrices: Iterable[LMatrix4f]) -> Array:
    """(4, 3, n)"""
    store = PTA_LMatrix4f()
    run(map(store.push_back, matrices))
    if not store:
        return np.empty((4, 3, 0))
    return _floats(store.get_data(), 4, 4)[..., :3].transpose(1, 2, 0).astype(np.float64, order="C")


def read_rigid_poses(states: Iterable[TransformState]) -> Array:
    """(4, 3, n), leaving out any scale. A third the cost of matrices, which Panda3D would make."""
    places, rotations = PTA_LVecBase3f(), PTA_LVecBase4f()
    first, second = tee(states)
    _abreast(
        map(places.push_back, map(TransformState.get_pos, first)),
        map(rotations.push_back, map(TransformState.get_quat, second)),
    )
    poses = np.empty((4, 3, len(places)))
    if places:
        poses[:3] = quaternion_axes(
            _floats(rotations.get_data(), 4).T.astype(np.float64, order="C")
        )
        poses[3] = _floats(places.get_data(), 3).T
    return poses


def read_body_poses(nodes: Iterable[BulletRigidBodyNode]) -> Array:
    """(4, 3, n): see `reading.body_pose`. As plain Python, a `PoseReader` is far quicker."""
    return read_rigid_poses(map(NodePath.get_net_transform, map(NodePath.any_path, nodes)))


def note_poses(nodes: list[Any]) -> Any:
    """Of rigid bodies, for `read_moves`."""
    return list(map(PandaNode.get_transform, nodes))


def read_moves(nodes: list[Any], noted: Any) -> tuple[list[bool], Array, Array]:
    """Which bodies have been moved since they were noted, and those ones' poses then and now.

    The poses are local, but the twin's are in world space, and it leaves out kinematic bodies.
    """
    now = note_poses(nodes)
    moved = list(map(ne, noted, now))  # Panda3D leaves a sleeping body the same object.
    both = read_rigid_poses(chain(compress(noted, moved), compress(now, moved)))
    count = both.shape[-1] // 2
    return moved, both[..., :count], both[..., count:]


def read_vectors(*groups: Iterable[LVecBase3f]) -> Array:
    """(groups, 3, n)"""
    stores = [PTA_LVecBase3f() for _ in groups]
    _abreast(*(map(store.push_back, group) for store, group in zip(stores, groups, strict=True)))
    values = _floats(b"".join(store.get_data() for store in stores), 3).reshape(len(groups), -1, 3)
    return values.transpose(0, 2, 1).astype(np.float64, order="C")


def read_velocities(nodes: Sequence[BulletRigidBodyNode]) -> Array:
    """(2, 3, n): linear, then angular."""
    return read_vectors(
        map(BulletRigidBodyNode.get_linear_velocity, nodes),
        map(BulletRigidBodyNode.get_angular_velocity, nodes),
    )


def read_motion(nodes: Sequence[BulletRigidBodyNode]) -> tuple[Array, Array | None, float]:
    """The velocities; the forces and torques that wait for the next step, (2, 3, n), or None if
    there are none; and the sum of the squares of all these."""
    values = read_vectors(*(map(get, nodes) for get in MOTION))
    velocities, forces = np.square(values).reshape(2, -1).sum(1).tolist()
    return values[:2], values[2:] if forces else None, velocities + forces


def write_velocities(nodes: Sequence[BulletRigidBodyNode], velocities: Array) -> None:
    """The inverse of `read_velocities`."""
    linear, angular = map(write_vectors, velocities)
    _abreast(
        map(BulletRigidBodyNode.set_linear_velocity, nodes, iter(linear)),
        map(BulletRigidBodyNode.set_angular_velocity, nodes, iter(angular)),
    )


def reordered(items: list[T], order: Indices) -> list[T]:
    """`items[order]`, for a list. Quick when few of them move."""
    result = items[: len(order)]
    moved = np.flatnonzero(order != np.arange(len(order)))
    for place, source in zip(moved.tolist(), order[moved].tolist(), strict=True):
        result[place] = items[source]
    return result


def write_vectors(vectors: Array) -> PTA_LVecBase3f:
    """The inverse of `read_vectors`, for one group: (3, n)."""
    store = PTA_LVecBase3f()
    store.set_data(vectors.T.astype(np.float32, order="C").tobytes())
    return store


def write_poses(poses: Array) -> Iterable[LMatrix4f]:
    """The inverse of `read_poses`. Each matrix is valid until the iterator ends."""
    if poses.shape[-1]:
        store = PTA_LMatrix4f()
        store.set_data(to_matrices(poses).astype(np.float32).tobytes())
        yield from store  # type: ignore[misc]


def write_transforms(nodes: Sequence[PandaNode], poses: Array) -> None:
    run(map(PandaNode.set_transform, nodes, map(TransformState.make_mat, write_poses(poses))))


def to_matrix(pose: Array) -> LMatrix4f:
    """One pose, (4, 3), as a matrix."""
    x, y, z, origin = pose.tolist()
    values: list[float] = [*x, 0, *y, 0, *z, 0, *origin, 1]
    return LMatrix4f(*values)


def rigid_matrix(matrix: LMatrix4f) -> LMatrix4f:
    """The frame that a body takes for this matrix: see `spatial.rigid`."""
    return to_matrix(rigid(read_poses([matrix]))[..., 0])


if COMPILED:
    from followrig.bullet._transfer import (  # noqa: F401
        net_poses,
        note_poses,
        read_body_poses,
        read_motion,
        read_moves,
        read_poses,
        read_rigid_poses,
        read_velocities,
        write_poses,
        write_transforms,
        write_velocities,
    )
