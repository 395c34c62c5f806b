"""A joint, as a tie between two bodies."""

from collections.abc import Callable
from dataclasses import dataclass, field

from panda3d.core import LMatrix4f, LPoint3f, invert

from followrig.bullet.bodies import Body
from followrig.joints.coupling import Coupling
from followrig.world.belonging.ties import Bond, Tie


@dataclass(frozen=True)
class JointTie(Tie):
    joint: Coupling
    snap: Callable[[Coupling], None] = field(compare=False)
    bond = Bond.JOINT

    @property
    def body(self) -> Body:
        return next(filter(None, reversed(self.joint.bodies)))

    @property
    def base(self) -> Body | None:
        return self.joint.bodies[0] if self.joint.bodies[1] else None

    @property
    def stretch(self) -> float:
        return self.joint.stretch()

    @property
    def pivot(self) -> LPoint3f | None:
        return self.joint.world_frames()[1].position if self.joint.free else None

    def closing(self, body: Body) -> LMatrix4f:
        own, other = self.joint.frames()[:: 1 if body is self.joint.bodies[0] else -1]
        if not self.joint.free:
            return invert(own) * other
        gap = other.get_row3(3) - own.get_row3(3)
        return LMatrix4f.translate_mat(gap * (self.joint.slack() == 0))

    def let_go(self) -> None:
        self.snap(self.joint)
