"""The ragdolls' share of the step."""

from followrig.base.spatial import Array
from followrig.follow.in_hand import InHand
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.balance import recovery, shoves
from followrig.ragdoll.batch import RagdollBatch
from followrig.ragdoll.figure import RagdollFigure
from followrig.ragdoll.player import bring_capsule, hand_over
from followrig.ragdoll.saving import SavedRagdoll
from followrig.skeleton.posing import PoseStack
from followrig.world import ursina
from followrig.world.belonging.ties import TieGraph
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System


class Ragdolls(System):
    feature = Feature.RAGDOLLS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self.members: dict[Articulation, SavedRagdoll] = {}
        self.figures: dict[Articulation, RagdollFigure] = {}
        sim.shared(InHand)  # which draws what they wear
        self._batch: RagdollBatch | None = None
        self._graph: TieGraph | None = None
        """The ties as they were when those on switched-off ragdolls were last looked for."""
        self._looked = -1
        """`sim.disturbances`, when the Actors were last checked."""

    def add(self, member: Articulation, handle: object) -> None:
        figure = self.figures[member] = RagdollFigure(member, handle)
        member.belonging.add_figure(figure)
        record = self.members[member] = SavedRagdoll(member, figure.standby, self.discard)
        self._sim.saved.add(record)
        self._sim.saved.name_parts(record, dict(zip(member.names, member.nodes, strict=True)))
        self.drop_caches()

    def read_frame(self, end: float) -> None:
        if batch := self._batched():
            batch.physical.hold()

    def audit(self) -> None:
        for ragdoll in [r for r in self.members if ursina.destroyed(r.entity)]:
            self.discard(ragdoll)

    def prepare(self) -> None:
        if self._looked != self._sim.disturbances:
            self._looked = self._sim.disturbances
            self.audit()
            for ragdoll in [ragdoll for ragdoll in self.members if ragdoll.driver.rehomed]:
                ragdoll.bind()
        if not (self._batch and len(self._batch.ragdolls) == len(self.members)):
            self._find_ties()
        for ragdoll in self._batch.ragdolls if self._batch else self._enabled():
            state, body = ragdoll.state, ragdoll.physique
            if body and state.shove.any():
                shoves.take_shove(ragdoll, body)
            if body and state.stumble:
                shoves.review(ragdoll, body, state.stumble)
            elif (state.rise or state.parts.down[0]) and ragdoll.skeleton.alive:
                recovery.tend(ragdoll)
            if character := ragdoll.driver.character:
                hand_over(ragdoll, character)

    def sample(self) -> None:
        for ragdoll in self.members:
            if ragdoll.tied:
                self.figures[ragdoll].standby.begin_step()

    def drive(self) -> None:
        if batch := self._batched():
            batch.drive()

    def collect(self) -> None:
        for ragdoll in self.members:
            if ragdoll.tied:
                self.figures[ragdoll].standby.end_step()
        if batch := self._batched():
            batch.collect()

    def finish(self) -> None:
        if batch := self._batched():
            for ragdoll in batch.ragdolls:
                if (character := ragdoll.driver.character) and character.down:
                    bring_capsule(ragdoll, character)

    def modify(self, stacks: list[PoseStack], joints: Array, behind: float) -> Array:
        batch = self._batched()
        return batch.modify(stacks, joints, behind) if batch else joints

    def drop_caches(self) -> None:
        if self._batch:
            self._batch.grips.release()
        self._batch = self._graph = None
        self._looked = -1

    def remove(self) -> None:
        for member in reversed(list(self.members)):
            self.discard(member)

    def discard(self, member: Articulation) -> None:
        if member in self.members:
            self._sim.saved.discard(self.members.pop(member))
            member.belonging.discard_figure(self.figures.pop(member))
            member.close()

    def _find_ties(self) -> None:
        off = [ragdoll for ragdoll in self.members if not ragdoll.state.enabled]
        if off and off[0].belonging.graph is not self._graph:
            for ragdoll in off:
                if self.figures[ragdoll].standby.find_ties():
                    ragdoll.bind()
            self._graph = off[0].belonging.graph

    def _enabled(self) -> list[Articulation]:
        return [ragdoll for ragdoll in self.members if ragdoll.state.enabled]

    def _batched(self) -> RagdollBatch | None:
        if self._batch is None and (ragdolls := self._enabled()):
            self._batch = RagdollBatch(self._sim, ragdolls)
        return self._batch
