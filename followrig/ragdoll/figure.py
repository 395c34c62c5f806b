"""A ragdoll, as the owner of what it holds and wears, or as part of a player."""

from collections.abc import Sequence
from typing import Any

from panda3d.core import LMatrix4f, NodePath, PandaNode

from followrig.base.spatial import rigid, within
from followrig.bullet.bodies import Body
from followrig.bullet.transfer import to_matrix
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.muscles import mean_pin
from followrig.ragdoll.standby import Standby
from followrig.ragdoll.state import WEAK
from followrig.world.belonging.ties import Figure

PHYSICAL = 0.5
"""The `blend` above which the visible Actor's joints count as moved by the parts."""


class RagdollFigure(Figure):
    def __init__(self, ragdoll: Articulation, handle: Any) -> None:
        self._ragdoll, self._handle, self.standby = ragdoll, handle, Standby(ragdoll)
        self._models = ragdoll.skeleton.actor.node(), ragdoll.stack.visible.node()

    @property
    def handle(self) -> Any:
        return self._handle

    @property
    def bodies(self) -> Sequence[Body]:
        return self._ragdoll.bodies

    @property
    def models(self) -> Sequence[PandaNode]:
        return self._models

    @property
    def whole(self) -> Figure:
        ragdoll = self._ragdoll
        above = ragdoll.skeleton.actor.get_nodes() if ragdoll.skeleton.alive else ()
        figures = filter(None, map(ragdoll.belonging.figure_at, above))
        return next((figure for figure in figures if figure.pivot), self)

    @property
    def stumbling(self) -> bool:
        return self._ragdoll.state.stumbling

    @property
    def limp(self) -> bool:
        state, weights = self._ragdoll.state, self._ragdoll.weights
        return state.enabled and mean_pin(state.parts.level, state.parts.weakness, weights) < WEAK

    def go_along(self) -> None:
        self._ragdoll.go_to_driver()

    def was_carried(self) -> None:
        ragdoll = self._ragdoll
        ragdoll.state.parts.before[:] = ragdoll.poses()
        ragdoll.state.parts.still[:], ragdoll.state.fresh = 0, True

    def lose_player(self, player: Body) -> None:
        """The Actors would leave the scene with the capsule."""
        ragdoll = self._ragdoll
        for path in (ragdoll.skeleton.actor, ragdoll.stack.visible):
            if player.path.is_ancestor_of(path):
                pose = ragdoll.sim.smoothing.true_pose(path)
                path.reparent_to(ragdoll.sim.root)
                path.set_transform(NodePath(), pose)
        ragdoll.bind()

    def wake_up(self) -> None:
        if not self._ragdoll.state.enabled:
            self.standby.catch_up()

    def part_at(self, joint: int) -> Body | None:
        ragdoll = self._ragdoll
        body = ragdoll.bodies[ragdoll.owners[joint]]
        physical = ragdoll.state.enabled and ragdoll.state.parts.blend[0] > PHYSICAL
        return body if physical and body.alive else None

    def joint_on(self, body: Body, joint: int) -> LMatrix4f:
        ragdoll = self._ragdoll
        part, shown = ragdoll.bodies.index(body), ragdoll.stack.shown
        inward = LMatrix4f.translate_mat(*-ragdoll.settings.centre[:, part])
        if joint == (own := ragdoll.joint_numbers[part]):
            return inward
        return to_matrix(within(shown[..., [joint]], rigid(shown[..., [own]]))[..., 0]) * inward

    def drawn(self, body: Body) -> LMatrix4f:
        ragdoll = self._ragdoll
        part = ragdoll.bodies.index(body)
        joint = rigid(ragdoll.stack.shown[..., [ragdoll.joint_numbers[part]]])[..., 0]
        return LMatrix4f.translate_mat(*ragdoll.settings.centre[:, part]) * to_matrix(joint)
