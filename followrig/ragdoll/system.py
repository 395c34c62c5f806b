"""The ragdolls' share of the step."""

from followrig.base.spatial import Array
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.batch import Batch
from followrig.ragdoll.getting_up import get_up
from followrig.ragdoll.player import bring_capsule, hand_over
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

ROOM_STEPS = 12
"""Between looks for the room to get up."""


class Ragdolls(System):
    feature = Feature.RAGDOLLS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self.members: dict[Articulation, None] = {}
        self._batch: Batch | None = None

    def prepare(self) -> None:
        for ragdoll in [r for r in self.members if r.entity is not None and r.entity.is_empty()]:
            self.discard(ragdoll)
        for ragdoll in self.members:
            if ragdoll.driver.rehomed:
                ragdoll.bind()
            if character := ragdoll.driver.character:
                hand_over(ragdoll, character)
            clips = ragdoll.state.waiting_clips
            if clips and self._sim.steps % ROOM_STEPS == 0 and ragdoll.skeleton.alive:
                get_up(ragdoll, clips)

    def drive(self) -> None:
        if self.members:
            self._batched().drive()

    def collect(self) -> None:
        if self.members:
            self._batched().collect()

    def finish(self) -> None:
        if self.members:
            self._batched().confine()
        for ragdoll in self.members:
            if (character := ragdoll.driver.character) and character.down:
                bring_capsule(ragdoll, character)

    def pose(self) -> None:
        if self.members:
            self._batched().physical.hold()

    def modify(self, joints: Array, behind: float) -> Array:
        return self._batched().modify(joints, behind)

    def drop_caches(self) -> None:
        self._batch = None

    def remove(self) -> None:
        for member in reversed(list(self.members)):
            self.discard(member)

    def discard(self, member: Articulation) -> None:
        if member in self.members:
            del self.members[member]
            member.close()

    def _batched(self) -> Batch:
        self._batch = self._batch or Batch(self._sim, list(self.members))
        return self._batch
