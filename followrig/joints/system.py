"""All the joints of a world, in the step."""

from typing import Any

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import PandaNode

from followrig.bullet.bodies import Body
from followrig.bullet.scene_graph import net_transform
from followrig.bullet.surface_motion import is_conveyor, is_moving
from followrig.joints import saving
from followrig.joints.chains import ChainTie, Run, find_runs
from followrig.joints.coupling import Coupling, Readings
from followrig.joints.islands import Island, find_islands
from followrig.joints.tie import JointTie
from followrig.joints.warm_start import WarmStarter
from followrig.world.belonging.system import Belonging
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

STILL = 0.005
"""Metres and radians a second. A joined body may sleep only while it is slower than this. By
Bullet's own measure, a pendulum would fall asleep in the middle of its swing."""


class Joints(System):
    feature = Feature.JOINTS

    def __init__(self, sim: Simulation) -> None:
        self._sim, self._belonging = sim, sim.shared(Belonging)
        self.joints: dict[Coupling, None] = {}
        """The joints that have not broken."""
        self._records: dict[Coupling, JointRecord] = {}
        """Every joint, even a broken one, since a snapshot can mend it."""
        self._restored: list[Coupling] = []
        self._ties: dict[Run, ChainTie] = {}
        self._awake: list[Coupling] = []
        """Those that are solved in this step."""
        self._starter: WarmStarter | None = None
        self.drop_caches()

    def add(self, joint: Coupling) -> "JointRecord":
        record = self._records[joint] = JointRecord(self, joint)
        self._sim.saved.add(record)
        for body in filter(None, joint.bodies):
            body.depend(record.remove)
        self.engage(joint)
        return record

    def discard(self, joint: Coupling) -> None:
        if record := self._records.pop(joint, None):
            self._sim.saved.discard(record)
            for body in filter(None, joint.bodies):
                body.undepend(record.remove)
            self.release(joint)
            joint.handle = None

    def engage(self, joint: Coupling) -> None:
        """Have a joint hold, with its present frames and limits."""
        joint.engage()
        if joint.tie:
            for run in [run for run in self._ties if any(joint is one for one, _ in run)]:
                self._ties.pop(run).remove()
        self.joints[joint], self._changed = None, True
        self._belonging.add_tie(JointTie(joint, self.snap))

    def release(self, joint: Coupling) -> None:
        if joint in self.joints:
            del self.joints[joint]
            self._changed = True
            joint.release()
            self._belonging.discard_tie(JointTie(joint, self.snap))

    def snap(self, joint: Coupling) -> None:
        joint.state.broken = True
        self.release(joint)
        self._sim.events.post(joint.handle.on_broken, joint.handle)

    def restore_readings(self, joint: Coupling, readings: Readings) -> None:
        if not joint.restored:
            self._restored.append(joint)
        joint.restored, joint.warm_start = readings, None

    def survey_after_load(self) -> None:
        if self.survey not in self._sim.saved.afterwards:
            self._sim.saved.afterwards.append(self.survey)

    def constrain(self) -> None:
        self._changed |= self._kinds != list(map(_kind, self._bodies))
        self.survey()
        carrying = set(filter(_carries, self._bodies))
        for joint in self.joints:
            if (joint.rows and joint.driven) or not carrying.isdisjoint(joint.bodies):
                joint.wake()
        # A sleeping joint's rows stay as they are, ready for a hit that wakes it within a step.
        self._awake = []
        for island in self._islands:
            if _stays_awake(island) or any(joint.warm_start is None for joint in island.joints):
                for joint in island.joints:
                    if joint.tie and joint.limp and not joint.hinge:
                        # A chain of plain ball joints bears only a pull, which its tie takes.
                        joint.start_locks([0.0] * len(joint.locks))
                    else:
                        self._awake.append(joint)
        for tie in self._ties.values():
            tie.aim()
            tie.steady()
        if self._awake:
            if not (self._starter and self._starter.serves(self._awake)):
                self._starter = WarmStarter(self._awake, self._sim.step_size)
            self._starter.start_step()

    def collect(self) -> None:
        for tie in self._ties.values():
            tie.restore()
        for joint in self._awake:
            joint.note_lags()
        self._awake = []
        if self._restored:
            for joint in self._restored:
                if any(body and body.dynamic and body.node.is_active() for body in joint.bodies):
                    joint.restored = None
            self._restored = [joint for joint in self._restored if joint.restored]

    def finish(self) -> None:
        for joint in [joint for joint in self.joints if joint.breakable and joint.overloaded()]:
            self.snap(joint)

    def drop_caches(self) -> None:
        self._bodies: list[Body] = []
        self._kinds: list[object] = []
        self._islands: list[Island] = []
        self._starter = None
        self._changed = True

    def remove(self) -> None:
        for joint in list(self._records):
            self.discard(joint)
        self.survey()

    def survey(self) -> None:
        """Find the islands and tie the runs, if any joint has come or gone."""
        if not self._changed:
            return
        for joint in [joint for joint in self.joints if joint.misanchored]:
            self.engage(joint)
        self.joints = {joint: None for joint in self._records if joint in self.joints}
        bodies = (body for joint in self.joints for body in joint.bodies)
        self._bodies = list(dict.fromkeys(filter(None, bodies)))
        self._kinds = list(map(_kind, self._bodies))
        self._islands, self._starter = find_islands(self.joints), None
        runs = dict.fromkeys(find_runs(self.joints))
        for run in [run for run in self._ties if run not in runs]:
            self._ties.pop(run).remove()
        self._ties = {run: self._ties.get(run) or ChainTie(run) for run in runs}
        self._changed = False


class JointRecord:
    """A joint, as one of the things that a snapshot holds."""

    kind = "joint"

    def __init__(self, joints: Joints, joint: Coupling) -> None:
        self._joints, self._joint = joints, joint

    @property
    def label(self) -> str:
        return f"the joint {self._joint.name!r}"

    @property
    def handle(self) -> Any:
        return self._joint.handle

    @property
    def nodes(self) -> list[PandaNode]:
        return [body.node for body in self._joint.bodies if body]

    def fits(self, state: saving.SavedJoint) -> bool:
        return state.ends is None or state.ends[:3] == saving.JointEnds.of(self._joint)[:3]

    def remove(self) -> None:
        self._joints.discard(self._joint)

    def save(self) -> saving.SavedJoint:
        return saving.save(self._joint)

    def load(self, state: saving.SavedJoint) -> None:
        joint, joints = self._joint, self._joints
        changed = saving.load_shape(joint, state)
        if state.broken:
            joints.release(joint)
        else:
            if changed:
                joints.engage(joint)
            joint.set_motors(state.motors)
            joints.restore_readings(joint, state.readings)
        joint.set_breaking(*state.breaking)
        joints.survey_after_load()


def _kind(body: Body) -> object:
    """Changes when a body's joints must be surveyed again."""
    return body.dynamic or (is_conveyor(body.node) and net_transform(body.node))


def _carries(body: Body) -> bool:
    """Whether a body is kinematic and on the move. Bullet does not wake what is joined to it."""
    return body.node.is_kinematic() and is_moving(body.node)


def _stays_awake(island: Island) -> bool:
    """Whether any of its bodies is awake. All of them then are, so that each feels its weight."""
    nodes = [body.node for body in island.bodies]
    awake = [node for node in nodes if node.is_active()]
    if awake and (len(awake) < len(nodes) or any(map(_moves, nodes))):
        for node in nodes:
            node.set_active(True)
    return bool(awake)


def _moves(node: BulletRigidBodyNode) -> bool:
    return (
        node.get_linear_velocity().length() > STILL or node.get_angular_velocity().length() > STILL
    )
