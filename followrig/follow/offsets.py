"""A follower that keeps its offset chases a frame that is fixed to its target, as a child is."""

import numpy as np
from panda3d.core import LMatrix4f

from followrig.base.spatial import Array, compose, cross, rigid, to_local, turned, within
from followrig.bullet.transfer import read_poses

SLOWEST_SWING = 0.05
"""rad/s. In a slower turn, rounding would decide where the axis is."""


def offset_between(frame: LMatrix4f, target: LMatrix4f) -> Array | None:
    """(4, 3, 1): the rigid pose of a frame as seen from a target. None if either is broken."""
    poses = read_poses([frame, target])
    if not np.isfinite(poses).all():
        return None
    poses = rigid(poses)
    return within(poses[..., :1].copy(), poses[..., 1:].copy())


def carried(offsets: Array, motion: Array, h: float) -> Array:
    """The motion of frames that are fixed to targets, from the targets': see `Feed.motion`."""
    pose = compose(offsets, motion[:4])
    # The chord of the arc, and not its tangent, ends the step on the frame.
    lever = pose[3:] - motion[3:4]
    swing = (lever - turned(lever, motion[5] * -h)) / h
    return np.concatenate([pose, motion[4:5] + swing, motion[5:]])


def hinge_of(target: Array, offset: Array | None, h: float) -> tuple[float, ...] | None:
    """The nearest point of the axis that a chased frame turns about, as seen from that frame.

    `target` is the target's (6, 3) motion in a step. None if it hardly turns.
    """
    if (squared := target[5] @ target[5]) < SLOWEST_SWING**2:
        return None
    motion = target[..., None].copy()
    motion = motion if offset is None else carried(offset, motion, h)
    to_axis = cross(motion[5], motion[4]) / squared - motion[4] * (h / 2)
    return tuple(to_local(to_axis, motion[:4])[:, 0].tolist())
