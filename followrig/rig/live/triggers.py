"""The triggers of a rig. Each has a hidden model of its volume, which goes with its node."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from panda3d.core import NodePath, PandaNode

from followrig.base.spatial import Array, to_matrices
from followrig.bullet.shapes.geometry import moved
from followrig.formats.physics import Filter
from followrig.meshes import solids
from followrig.rig.live.colliders import placed_kind, rigid, to_panda
from followrig.rig.live.scene import RigScene
from followrig.rig.plan.body_plan import TriggerPlan
from followrig.rig.plan.pieces import FARTHEST
from followrig.rig.plan.survey import FileSurvey
from followrig.world.system import Feature, System
from followrig.world.trigger import Trigger


@dataclass
class _TriggerShape:
    """A trigger's model, and the node that it goes with."""

    model: NodePath
    offset: Array
    """The model's 4x4 in its node."""
    node: int
    carrier: int | None
    """The moving body at or above that node, if there is one."""


class RigTriggers(System):
    feature = Feature.RIGS

    def __init__(self, scene: RigScene) -> None:
        self._scene, self._sim = scene, scene.sim
        self._keyed: list[_TriggerShape] = []

    def build(self, survey: FileSurvey, plans: Mapping[int, TriggerPlan]) -> None:
        scene = self._scene
        carriers = survey.owners({n for n, built in scene.bodies.items() if not built.plan.static})
        filters = {built.body.node: built.plan.filter for built in scene.bodies.values()}
        for node, plan in plans.items():
            model, shape = _volume_model(plan, survey.matrices[node], scene.label(node))
            carrier = carriers.get(node)
            offset = np.array(model.get_mat(), np.float64) @ np.linalg.pinv(survey.matrices[node])
            keyed = _TriggerShape(model, offset, node, carrier)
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


def _volume_model(plan: TriggerPlan, matrix: Array, name: str) -> tuple[NodePath, str]:
    """A hidden model of the volume in the rig's space, and the kind of shape to fit to it.

    A `Trigger` takes a model, so that it can fit its shape again when the model is scaled.
    """
    first, *others = plan.pieces
    model = NodePath(name)
    model.set_mat(to_panda(rigid(matrix if others else first.matrix)))
    for piece in plan.pieces:
        frame = rigid(piece.matrix)
        for solid in piece.cuts or [piece.solid]:
            part = model.attach_new_node(
                solids.to_geom_node(moved(solid, np.linalg.inv(frame).astype(float)))
            )
            part.set_mat(NodePath(), to_panda(frame))
    model.hide()
    kind = "compound" if others or first.cuts else placed_kind(first, np.eye(4))
    return model, "hull" if kind == "cylinder" else kind


def _place(keyed: _TriggerShape, matrices: Array) -> None:
    matrix = keyed.offset @ matrices[keyed.node]
    if keyed.carrier is not None and np.isfinite(matrices[keyed.carrier]).all():
        matrix = matrix @ np.linalg.pinv(matrices[keyed.carrier])
    if np.abs(matrix).max() < FARTHEST and abs(np.linalg.det(matrix)) > 1e-12:
        matrix[:, 3] = 0, 0, 0, 1
        keyed.model.set_mat(to_panda(matrix))


def _accepts(own: Filter, filters: Mapping[Any, Filter], node: PandaNode) -> bool:
    return node not in filters or own.meets(filters[node])
