"""All the joints of a world, in the step."""

from operator import attrgetter
from typing import Any

from panda3d.core import PandaNode

from followrig.joints import saving
from followrig.joints.census import Census
from followrig.joints.chain_tie import ChainTie
from followrig.joints.coupling import Coupling, Readings
from followrig.joints.islands import Island
from followrig.joints.runs import Run, find_runs
from followrig.joints.tie import JointTie
from followrig.joints.warm_start import WarmStarter
from followrig.world.belonging.system import Belonging
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

_BREAKABLE, _DRIVEN, _WARM_START = map(attrgetter, ("breakable", "driven", "warm_start"))


class Joints(System):
    feature = Feature.JOINTS
    _starter: WarmStarter | None

    def __init__(self, sim: Simulation) -> None:
        self._sim, self._belonging = sim, sim.shared(Belonging)
        self.joints: dict[Coupling, None] = {}
        """The joints that have not broken."""
        self._records: dict[Coupling, JointRecord] = {}
        """Every joint, even a broken one, since a snapshot can mend it."""
        self._restored: list[Coupling] = []
        self._ties: dict[Run, ChainTie] = {}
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
        self._changed |= self._census.outdated()
        self.survey()
        for joint in (*filter(_DRIVEN, self.joints), *self._census.carried):
            joint.wake()
        islands = self._census.awake_islands()
        self._census.keep_awake(islands)
        if None in map(_WARM_START, self._census.joints):
            islands = [one for one in self._census.islands if one in islands or _unaimed(one)]
            self._starter = None
        # A sleeping joint's rows stay as they are, ready for a hit that wakes it within a step.
        if not islands:
            self._starter = None
            return
        if not self._starter or self._starter.islands != islands:
            self._starter = WarmStarter(islands, self._ties, self._sim.step_size)
        self._starter.start_step()

    def collect(self) -> None:
        if self._starter:
            self._starter.end_step()
        if self._restored:
            for joint in self._restored:
                if any(body and body.dynamic and body.node.is_active() for body in joint.bodies):
                    joint.restored = None
            self._restored = [joint for joint in self._restored if joint.restored]

    def finish(self) -> None:
        if any(map(_BREAKABLE, self.joints)):
            awake = (joint for island in self._census.awake_islands() for joint in island.joints)
            for joint in filter(_BREAKABLE, awake):
                if joint in self.joints and joint.overloaded():
                    self.snap(joint)

    def drop_caches(self) -> None:
        self._census, self._changed = Census(()), True
        self._starter = None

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
        self._census, self._starter = Census(self.joints), None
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


def _unaimed(island: Island) -> bool:
    return None in map(_WARM_START, island.joints)
