"""The triggers of a rig. Each follows an unseen stand-in, which goes where its node does."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from panda3d.core import NodePath, PandaNode

from followrig.base.spatial import Array, to_matrices
from followrig.formats.physics import Filter
from followrig.rig.live import colliders
from followrig.rig.live.scene import RigScene
from followrig.rig.plan.body_plan import TriggerPlan
from followrig.rig.plan.pieces import FARTHEST
from followrig.rig.plan.survey import FileSurvey
from followrig.world.system import Feature, System
from followrig.world.trigger import Trigger


@dataclass
class _Keyed:
    model: NodePath
    offset: Array
    """The model's 4x4 in its node."""
    node: int
    carrier: int | None


class RigTriggers(System):
    feature = Feature.RIGS

    def __init__(self, scene: RigScene) -> None:
        self._scene, self._sim = scene, scene.sim
        self._keyed: list[_Keyed] = []

    def build(self, survey: FileSurvey, plans: Mapping[int, TriggerPlan]) -> None:
        scene = self._scene
        carriers = survey.owners({n for n, built in scene.bodies.items() if not built.plan.static})
        filters = {built.body.node: built.plan.filter for built in scene.bodies.values()}
        for node, plan in plans.items():
            model, shape = _stand_in(plan, survey.matrices[node], scene.label(node))
            carrier = carriers.get(node)
            offset = np.array(model.get_mat(), np.float64) @ np.linalg.pinv(survey.matrices[node])
            keyed = _Keyed(model, offset, node, carrier)
            model.reparent_to(scene.root if carrier is None else scene.bodies[carrier].model)
            _place(keyed, survey.matrices)
            if node in survey.animated and node != carrier:
                self._keyed.append(keyed)
            trigger = scene.triggers[node] = Trigger(self._sim.world, model, shape=shape)
            trigger._impl.accept = partial(_accepts, plan.pieces[0].filter, filters)
        if self._keyed:
            self._sim.add(self)

    def prepare(self) -> None:
        poses = self._scene.player.poses(self._sim.time + self._sim.step_size)
        matrices = to_matrices(poses)
        for keyed in self._keyed:
            _place(keyed, matrices)

    def remove(self) -> None:
        self._sim.discard(self)
        while self._scene.triggers:
            self._scene.triggers.popitem()[1].remove()


def _stand_in(plan: TriggerPlan, matrix: Array, name: str) -> tuple[NodePath, str]:
    """In the rig's space. Its shape goes by name, so that the trigger can refit it when scaled."""
    models = [colliders.stand_in(piece, np.eye(4), name) for piece in plan.pieces]
    model, shape = models[0]
    if len(models) > 1:
        model, shape = NodePath(name), "compound"
        model.set_mat(colliders.to_panda(colliders.rigid(matrix)))
        for part, _ in models:
            part.wrt_reparent_to(model)
    model.hide()
    return model, shape if isinstance(shape, str) else "hull"


def _place(keyed: _Keyed, matrices: Array) -> None:
    matrix = keyed.offset @ matrices[keyed.node]
    if keyed.carrier is not None and np.isfinite(matrices[keyed.carrier]).all():
        matrix = matrix @ np.linalg.pinv(matrices[keyed.carrier])
    if np.abs(matrix).max() < FARTHEST and abs(np.linalg.det(matrix)) > 1e-12:
        matrix[:, 3] = 0, 0, 0, 1
        keyed.model.set_mat(colliders.to_panda(matrix))


def _accepts(own: Filter, filters: Mapping[Any, Filter], node: PandaNode) -> bool:
    return node not in filters or own.meets(filters[node])
