"""Rigid frames, one at a time, in Panda3D's own types."""

from dataclasses import dataclass

from panda3d.core import LPoint3f, LQuaternionf, LVecBase3f, LVector3f, TransformState

from followrig.base.poses import Pose, pose_of
from followrig.bullet.bodies import Body

_UNSCALED = LVecBase3f(1)
_AXES = LVector3f.unit_x(), LVector3f.unit_y(), LVector3f.unit_z()


@dataclass(slots=True)
class Frame:
    position: LPoint3f
    rotation: LQuaternionf

    @classmethod
    def of(cls, body: Body | None) -> "Frame":
        """A body's pose in the world. None is the world itself."""
        if body is None:
            return cls(LPoint3f(), LQuaternionf())
        state = body.path.get_net_transform()
        return cls(LPoint3f(state.get_pos()), LQuaternionf(state.get_norm_quat()))

    def on(self, parent: "Frame") -> "Frame":
        """This frame in world space, given that it is relative to `parent`."""
        position = LPoint3f(parent.position + parent.rotation.xform(self.position))
        return Frame(position, self.rotation * parent.rotation)

    def within(self, parent: "Frame") -> "Frame":
        """This frame relative to `parent`, given that it is in world space."""
        back = parent.rotation.conjugate()
        return Frame(LPoint3f(back.xform(self.position - parent.position)), self.rotation * back)

    def axis(self, index: int) -> LVector3f:
        return LVector3f(self.rotation.xform(_AXES[index]))

    def pose(self) -> Pose:
        return pose_of(self.transform())

    def transform(self) -> TransformState:
        return TransformState.make_pos_quat_scale(self.position, self.rotation, _UNSCALED)


def turn_x_to(direction: LVector3f) -> LQuaternionf:
    """A rotation that takes X to a direction. It is half a turn about their bisector, or about that
    of -X where the first would lose precision."""
    flipped = direction.x < 0
    bisector = direction - _AXES[0] if flipped else direction + _AXES[0]
    turn = LQuaternionf(0, *bisector.normalized())
    return LQuaternionf(0, 0, 0, 1) * turn if flipped else turn
