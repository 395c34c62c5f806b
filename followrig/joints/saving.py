"""A joint's part of a snapshot."""

from dataclasses import dataclass
from typing import NamedTuple

from panda3d.core import LPoint3f, LQuaternionf

from followrig.base.saved import saved
from followrig.bullet.bodies import Body
from followrig.joints.chain_tie import pivot_impulse
from followrig.joints.coupling import Coupling, CouplingState, Readings
from followrig.joints.frames import Frame
from followrig.joints.settings import Limit, Motor
from followrig.world.simulation import Simulation


@saved("joint.ends")
class JointEnds(NamedTuple):
    first: tuple[Body | None, ...]
    second: tuple[Body | None, ...]
    """Each is empty for the world, or has the body, which is None if it has gone."""
    collide: bool
    name: str

    @classmethod
    def of(cls, joint: Coupling) -> "JointEnds":
        first, second = ((body,) if body else () for body in joint.bodies)
        return cls(first, second, joint.collide, joint.name)


@saved("joint")
@dataclass(slots=True)
class SavedJoint:
    angle: float
    broken: bool
    breaking: tuple[float, float]
    readings: Readings
    frames: list[tuple[LPoint3f, LQuaternionf]]
    limits: list[Limit]
    motors: list[Motor]
    ends: JointEnds | None = None
    lags: tuple[float, ...] = (0.0,) * 6

    def can_be_remade(self, sim: Simulation) -> bool:
        return self.ends is not None and None not in (*self.ends.first, *self.ends.second)


def save(joint: Coupling) -> SavedJoint:
    return SavedJoint(
        joint.state.angle,
        joint.state.broken,
        joint.breaking,
        (*joint.load(), pivot_impulse(joint)),
        [(frame.position, frame.rotation) for frame in joint.local],
        list(joint.limits),
        joint.motors,
        JointEnds.of(joint),
        tuple(joint.state.lags),
    )


def load_shape(joint: Coupling, state: SavedJoint) -> bool:
    """Put back all but its motors and readings. Says whether it must be engaged anew."""
    frames = [Frame(*frame) for frame in state.frames]
    limits = tuple(state.limits)
    changed = (frames, limits) != (joint.local, joint.limits) or joint.state.broken
    joint.local, joint.limits = frames, limits
    joint.state = CouplingState(state.angle, state.broken, list(state.lags))
    return changed
