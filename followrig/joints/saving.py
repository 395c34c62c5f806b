"""A joint's part of a snapshot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from panda3d.core import LPoint3f, LQuaternionf

from followrig.base.saved import saved
from followrig.joints.coupling import Coupling, JointState, Readings
from followrig.joints.rows import Frame
from followrig.joints.settings import Limit, Motor

if TYPE_CHECKING:
    from followrig.joints.system import Joints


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


class JointRecord:
    def __init__(self, joints: "Joints", joint: Coupling) -> None:
        self._joints, self._joint = joints, joint

    @property
    def label(self) -> str:
        return f"the joint {self._joint.name!r}"

    def discard(self) -> None:
        self._joints.discard(self._joint)

    def save(self) -> SavedJoint:
        joint = self._joint
        return SavedJoint(
            joint.state.angle,
            joint.state.broken,
            joint.breaking,
            (*joint.load(), joint.pivot_impulse()),
            [(frame.place, frame.turn) for frame in joint.local],
            [tuple(vars(limit).values()) for limit in joint.limits],
            [tuple(vars(motor).values()) for motor in joint.motors],
        )

    def load(self, state: SavedJoint) -> None:
        joint, joints = self._joint, self._joints
        frames = [Frame(*frame) for frame in state.frames]
        limits = tuple(Limit(*limit) for limit in state.limits)
        changed = (frames, limits) != (joint.local, joint.limits) or joint.state.broken
        joint.local, joint.limits = frames, limits
        joint.state = JointState(state.angle, state.broken)
        if state.broken:
            joints.release(joint)
        else:
            if changed:
                joints.engage(joint)
            joint.set_motors([Motor(*motor) for motor in state.motors])
            joints.restore_readings(joint, state.readings)
        joint.set_breaking(*state.breaking)
