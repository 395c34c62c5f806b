"""Vector and transform maths on many things at once.

The last axis counts the things, which keeps numpy's inner loops long. A vector is (..., 3, n),
a number that goes with it (..., 1, n), and a quaternion (..., 4, n) with w first. A *pose* is
(..., 4, 3, n): the X, Y and Z axes and then the origin, as in the rows of a Panda3D matrix.
"""

import numpy as np
from numpy.typing import NDArray

from followrig.base.compiled import COMPILED

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

TINY = 1e-30
"""Keeps 0/0 away without changing any length that matters."""

IDENTITY: Array = np.eye(4, 3)[..., None]

_SQUARE = 1e-4
"""Axes whose cosines are all below this count as perpendicular."""

_PIECE = 1500
_ONES = [np.ones((1, width)) for width in range(5)]
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])
_LEVI_CIVITA = np.cross(np.eye(3)[:, None], np.eye(3)[None])
_CROSS = np.ascontiguousarray(_LEVI_CIVITA.reshape(9, 3).T)
# From a rotation matrix's nine entries to (sin(angle) * axis, cos(angle) + 1/2).
_SINE_COSINE = np.vstack([_CROSS, np.eye(3).reshape(1, 9)]) / 2


def _quaternion_terms() -> Array:
    """The map from the 16 products q[a] * q[b] to a rotation's nine entries, times |q|^2."""
    terms, eye = np.zeros((3, 3, 4, 4)), np.eye(3)
    terms[..., 0, 0] = eye
    terms[..., 0, 1:] = 2 * _LEVI_CIVITA
    terms[..., 1:, 1:] = 2 * np.einsum("ia,jb->ijab", eye, eye) - np.einsum("ij,ab->ijab", eye, eye)
    return terms.reshape(9, 16)


_QUATERNION_TERMS = _quaternion_terms()


def _mapped(matrix: Array, columns: Array) -> Array:
    """`matrix @ columns`, in pieces so small that BLAS starts no threads to vie with the game."""
    count = columns.shape[-1]
    if count <= _PIECE:
        return matrix @ columns
    result = np.empty((*columns.shape[:-2], len(matrix), count))
    for start in range(0, count, _PIECE):
        piece = np.s_[..., start : start + _PIECE]
        np.matmul(matrix, columns[piece], result[piece])
    return result


def dot(a: Array, b: Array) -> Array:
    products = a * b
    width, count = products.shape[-2:]
    return _ONES[width] @ products if count <= _PIECE else _mapped(_ONES[width], products)


def length(a: Array) -> Array:
    width, count = a.shape[-2:]
    return np.sqrt(_ONES[width] @ (a * a) if count <= _PIECE else _mapped(_ONES[width], a * a))


def cross(a: Array, b: Array) -> Array:
    products = a[..., :, None, :] * b[..., None, :, :]
    return _mapped(_CROSS, products.reshape(*products.shape[:-3], 9, products.shape[-1]))


def to_world(vector: Array, pose: Array) -> Array:
    """A direction given along a pose's axes, in the frame that holds the pose."""
    result: Array = np.einsum("...in,...ijn->...jn", vector, pose[..., :3, :, :])
    return result


def to_local(vector: Array, pose: Array) -> Array:
    """The inverse of `to_world`, for a rigid pose."""
    result: Array = np.einsum("...jn,...ijn->...in", vector, pose[..., :3, :, :])
    return result


def compose(child: Array, parent: Array) -> Array:
    """The child's pose in the frame that holds its parent."""
    pose: Array = np.einsum("...ikn,...kjn->...ijn", child, parent[..., :3, :, :])
    pose[..., 3, :, :] += parent[..., 3, :, :]
    return pose


def within(poses: Array, frames: Array) -> Array:
    """The inverse of `compose`, for rigid `frames`."""
    return to_local(np.concatenate([poses[:3], poses[3:] - frames[3]]), frames)


def relative(poses: Array, frames: Array) -> Array:
    """The inverse of `compose`, for `frames` of any scale, or none."""
    duals = cross(frames[[1, 2, 0]], frames[[2, 0, 1]])
    volume = dot(frames[0], duals[0])
    duals /= np.where(np.abs(volume) < TINY, np.inf, volume)
    return to_local(np.concatenate([poses[:3], poses[3:] - frames[3]]), duals)


def gyroscopic_torque(moments: Array, spin: Array) -> Array:
    """Euler's equations, in a body's own frame: I dw/dt = torque + (I w) x w."""
    return cross(moments * spin, spin)


def quaternion_axes(q: Array) -> Array:
    """The three axes that a quaternion of any length turns the unit axes to."""
    unit = q / (length(q) + TINY)
    products = unit[..., :, None, :] * unit[..., None, :, :]
    lead, count = q.shape[:-2], q.shape[-1]
    return _mapped(_QUATERNION_TERMS, products.reshape(*lead, 16, count)).reshape(
        *lead, 3, 3, count
    )


def local_poses(locals_: Array) -> Array:
    """(..., 10, n) translations, quaternions and scales as (..., 4, 3, n) poses."""
    poses = np.empty((*locals_.shape[:-2], 4, 3, locals_.shape[-1]))
    axes = quaternion_axes(locals_[..., 3:7, :])
    np.multiply(axes, locals_[..., 7:, None, :], poses[..., :3, :, :])
    poses[..., 3, :, :] = locals_[..., :3, :]
    return poses


def quaternion_product(a: Array, b: Array) -> Array:
    """The rotation b, then a."""
    aw, av, bw, bv = a[..., :1, :], a[..., 1:, :], b[..., :1, :], b[..., 1:, :]
    return np.concatenate([aw * bw - dot(av, bv), aw * bv + bw * av + cross(av, bv)], -2)


def turn_quaternion(turn: Array) -> Array:
    """The quaternion of a rotation vector (axis times radians)."""
    angle = length(turn) + TINY
    return np.concatenate([np.cos(angle / 2), turn * (np.sin(angle / 2) / angle)], -2)


def turned(axes: Array, turn: Array) -> Array:
    """A stack of vectors (..., k, 3, n), each turned by a rotation vector."""
    rotation = quaternion_axes(turn_quaternion(turn))
    result: Array = np.einsum("...ikn,...kjn->...ijn", axes, rotation)
    return result


def turn_between(start: Array, end: Array) -> Array:
    """The rotation vector that takes one rigid pose's axes to another's, by the short arc."""
    rotation = np.einsum("...kin,...kjn->...ijn", start[..., :3, :, :], end[..., :3, :, :])
    parts = _mapped(_SINE_COSINE, rotation.reshape(*rotation.shape[:-3], 9, rotation.shape[-1]))
    axis, cosine = parts[..., :3, :], parts[..., 3:, :] - 0.5
    sine = length(axis) + TINY
    angle = np.arctan2(sine, cosine)
    turn: Array = axis * (angle / sine)
    if np.count_nonzero(angle > 3.1):
        # Near half a turn the sine vanishes, but R + R' - 2 cos(angle) I is along axis axis'.
        outer = rotation + rotation.swapaxes(-2, -3) - 2 * cosine[..., None, :] * IDENTITY[:3]
        best = dot(outer, outer).argmax(-3, keepdims=True)
        line = np.take_along_axis(outer, best, -3)[..., 0, :, :]
        line *= np.copysign(angle / (length(line) + TINY), dot(line, axis))
        turn = np.where(angle > 3.1, line, turn)
    return turn


def displacement(start: Array, end: Array) -> Array:
    """(..., 2, 3, n): the move, and the turn, from one rigid pose to another."""
    result = np.empty((*end.shape[:-3], 2, *end.shape[-2:]))
    np.subtract(end[..., 3, :, :], start[..., 3, :, :], result[..., 0, :, :])
    result[..., 1, :, :] = turn_between(start, end)
    return result


def displaced(move: Array) -> Array:
    """The pose that is this `displacement` away from the identity."""
    axes = quaternion_axes(turn_quaternion(move[..., 1, :, :]))
    return np.concatenate([axes, move[..., :1, :, :]], -3)


def moved(poses: Array, move: Array) -> Array:
    """(4, 3, n) poses after a `displacement`."""
    return np.concatenate([turned(poses[:3], move[1]), poses[3:] + move[0]])


def rigid(pose: Array) -> Array:
    """A pose without its scale, shear or mirroring. A mirror is taken to be along X."""
    result, volume, smallest = _unscaled(pose)
    if smallest < 1 - _SQUARE**2:
        result[..., 0, :, :] *= np.where(volume < 0, -1.0, 1.0)
        skewed = np.abs(volume[..., 0, :]) < 1 - _SQUARE**2
        matrices = np.moveaxis(result[..., :3, :, :], -1, -3)
        matrices[skewed] = _nearest_rotations(matrices[skewed])
    return result


def _unscaled(pose: Array) -> tuple[Array, Array, float]:
    """With axes of unit length; the volume that those span; and the smallest such volume."""
    result = pose.copy()
    axes = result[..., :3, :, :]
    axes /= length(axes) + TINY
    x, y, z = axes[..., 0, :, :], axes[..., 1, :, :], axes[..., 2, :, :]
    volume = dot(x, y[..., _NEXT, :] * z[..., _LAST, :] - y[..., _LAST, :] * z[..., _NEXT, :])
    return result, volume, volume.min(initial=1.0)


def _nearest_rotations(matrices: Array) -> Array:
    """Polar decomposition of (n, 3, 3). The nudge settles axes that are scaled to nothing."""
    left, _, right = np.linalg.svd(matrices + 1e-9 * np.eye(3))
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[:, None]
    result: Array = left @ right
    return result


def to_matrices(pose: Array) -> Array:
    """Poses as (..., n, 4, 4) matrices in Panda3D's layout."""
    matrices = np.zeros((*pose.shape[:-3], pose.shape[-1], 4, 4))
    matrices[..., :3] = pose.swapaxes(-1, -2).swapaxes(-2, -3)
    matrices[..., 3, 3] = 1
    return matrices


if COMPILED:
    from followrig.base._spatial import (  # noqa: F401
        _unscaled,
        compose,
        cross,
        displaced,
        displacement,
        dot,
        length,
        local_poses,
        moved,
        quaternion_axes,
        relative,
        to_local,
        to_world,
        turn_between,
        turned,
        within,
    )
