"""A joint's part of a snapshot."""

from dataclasses import dataclass
from typing import Any

from panda3d.core import LPoint3f, LQuaternionf

from followrig.base.saved import saved
from followrig.joints.coupling import Coupling, JointState, Readings
from followrig.joints.frames import Frame
from followrig.joints.settings import Limit


@saved
@dataclass(slots=True)
class SavedJoint:
    angle: float
    broken: bool
    breaking: tuple[float, float]
    readings: Readings
    frames: list[tuple[LPoint3f, LQuaternionf]]
    limits: list[tuple[Any, ...]]
    motors: list[tuple[Any, ...]]
    """These two hold the fields of each, in order."""
    lags: tuple[float, ...] = (0.0,) * 6


def save(joint: Coupling) -> SavedJoint:
    return SavedJoint(
        joint.state.angle,
        joint.state.broken,
        joint.breaking,
        (*joint.load(), joint.pivot_impulse()),
        [(frame.position, frame.rotation) for frame in joint.local],
        [tuple(vars(limit).values()) for limit in joint.limits],
        [tuple(vars(motor).values()) for motor in joint.motors],
        tuple(joint.state.lags),
    )


def load_shape(joint: Coupling, state: SavedJoint) -> bool:
    """Put back all but its motors and readings. Says whether it must be engaged anew."""
    frames = [Frame(*frame) for frame in state.frames]
    limits = tuple(Limit(*limit) for limit in state.limits)
    changed = (frames, limits) != (joint.local, joint.limits) or joint.state.broken
    joint.local, joint.limits = frames, limits
    joint.state = JointState(state.angle, state.broken, list(state.lags))
    return changed
