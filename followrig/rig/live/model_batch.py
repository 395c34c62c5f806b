"""Moves the meshes of all of a world's rigs in one pass a frame."""

import numpy as np
from panda3d.core import NodePath

from followrig.animation.batch import Batch
from followrig.animation.timeline import Layer
from followrig.rig.live.models import RigModels, place_locals
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System


class ModelBatch(System):
    feature = Feature.RIGS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._models: dict[RigModels, None] = {}
        self.drop_caches()

    def drop_caches(self) -> None:
        self._batch: Batch | None = None
        self._moving: list[RigModels] = []
        self._paths: list[NodePath] = []
        self._parents: list[NodePath] = []
        self._layers: list[tuple[Layer, ...]] = []
        self._shown = 0.0

    def add(self, models: RigModels) -> None:
        self._models[models] = self._batch = None

    def discard(self, models: RigModels) -> None:
        self._models.pop(models, None)
        self.drop_caches()

    def pose(self) -> None:
        # A game may have removed a model, or given it to a body, since the last frame.
        removed = any(map(NodePath.is_empty, self._paths))
        if self._batch is None or removed or self._parents != [p.get_parent() for p in self._paths]:
            self._rebuild()
        if self._batch is None or not self._moving:
            return
        time, timelines = self._sim.display_time, [p.timeline for p in self._moving]
        layers = [timeline.layers for timeline in timelines]
        if layers != self._layers:
            self._layers = layers
            self._batch.prepare()
        elif time == self._shown or not any(t.moving(min(time, self._shown)) for t in timelines):
            return
        self._shown = time
        place_locals(self._paths, self._batch.locals(np.array([time]))[0].take(self._columns, 1))
        for models in self._moving:
            if models.timeline.started > time:
                models.show(time)
            elif models.has_unbatched:
                models.show_unbatched(time)

    def _rebuild(self) -> None:
        unclaimed = {models: models.unclaimed() for models in self._models}
        self._moving = [p for p, nodes in unclaimed.items() if nodes.size or p.has_unbatched]
        batch = Batch([p.timeline for p in self._moving], [unclaimed[p] for p in self._moving])
        columns = [own[unclaimed[p]] for p, own in zip(self._moving, batch.columns, strict=True)]
        self._batch, self._columns = batch, np.concatenate([np.empty(0, np.intp), *columns])
        self._paths = [p.paths[node] for p in self._moving for node in unclaimed[p].tolist()]
        self._parents, self._layers = [path.get_parent() for path in self._paths], []
