"""All the joints of a world, in the step."""

from collections.abc import Callable, Sequence
from functools import partial

from panda3d.core import LMatrix4f, LPoint3f

from followrig.bullet.bodies import Body
from followrig.joints.chains import Run, Tie, find_runs
from followrig.joints.coupling import Coupling
from followrig.joints.rows import Frame
from followrig.joints.settings import Limit
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

STILL = 0.005
"""Metres and radians a second. A joined body may sleep only while it is slower than this. By
Bullet's own measure, a pendulum would fall asleep in the middle of its swing."""


class Joints(System):
    feature = Feature.JOINTS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self.joints: dict[Coupling, Callable[[], None]] = {}
        """Each with what its bodies call when they go."""
        self._ties: dict[Run, Tie] = {}
        self._bodies: list[Body] = []
        self._changed = False

    def add(self, joint: Coupling) -> None:
        self.joints[joint], self._changed = partial(self.discard, joint), True
        for body in filter(None, joint.bodies):
            body.depend(self.joints[joint])
        joint.wake()

    def discard(self, joint: Coupling) -> None:
        if release := self.joints.pop(joint, None):
            self._changed = True
            for body in filter(None, joint.bodies):
                body.undepend(release)
            joint.release()

    def reframe(self, joint: Coupling, frames: Sequence[Frame], limits: Sequence[Limit]) -> None:
        """Give a joint other frames, in the world, and other limits, unless it has gone."""
        if joint in self.joints:
            joint.rebuild(frames, limits)
            for run in [run for run in self._ties if any(joint is one for one, _ in run)]:
                self._ties.pop(run).remove()
            self._changed = True

    def carry(self, body: Body, change: LMatrix4f) -> None:
        """Keep joints on their points of a body, which `change` has moved within it."""
        for joint in [joint for joint in self.joints if body in joint.bodies]:
            frame = joint.local[joint.bodies.index(body)]
            frame.place = LPoint3f(change.xform_point(frame.place))
            self.reframe(joint, joint.world_frames(), joint.limits)

    def constrain(self) -> None:
        if self._changed:
            self._survey()
        for body in self._bodies:
            node = body.node
            if (
                max(node.get_linear_velocity().length(), node.get_angular_velocity().length())
                > STILL
            ):
                node.set_active(True)
        for joint in self.joints:
            if joint.driven or any(map(_carries, joint.bodies)):
                joint.wake()
            # One that sleeps is aimed too: a hit can wake it within the step.
            joint.aim()
        for tie in self._ties.values():
            tie.aim()
            tie.steady()

    def collect(self) -> None:
        for tie in self._ties.values():
            tie.restore()

    def finish(self) -> None:
        for joint in [joint for joint in self.joints if joint.breakable and joint.overloaded()]:
            joint.state.broken = True
            self.discard(joint)
            self._sim.events.post(joint.handle.on_broken, joint.handle)

    def remove(self) -> None:
        for joint in list(self.joints):
            self.discard(joint)
        self._survey()

    def _survey(self) -> None:
        bodies = (body for joint in self.joints for body in joint.bodies)
        self._bodies = list(dict.fromkeys(body for body in bodies if body and body.dynamic))
        runs = dict.fromkeys(find_runs(self.joints))
        for run in [run for run in self._ties if run not in runs]:
            self._ties.pop(run).remove()
        self._ties.update({run: Tie(run) for run in runs if run not in self._ties})
        self._changed = False


def _carries(body: Body | None) -> bool:
    """Whether a body is kinematic and on the move. Bullet does not wake what is joined to it."""
    if not (body and body.node.is_kinematic()):
        return False
    return bool(
        body.node.get_linear_velocity().length() or body.node.get_angular_velocity().length()
    )
