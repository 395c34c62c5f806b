"""Moves the meshes of all of a world's rigs in one pass a frame."""

from weakref import WeakValueDictionary

import numpy as np
from panda3d.core import NodePath

from followrig.animation.batch import Batch
from followrig.animation.timeline import Layer
from followrig.rig.models import Pictures, place_locals
from followrig.world.world import World

_galleries: "WeakValueDictionary[int, Gallery]" = WeakValueDictionary()


class Gallery:
    """It lives as long as it has pictures, since the world holds its callback until then."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._pictures: dict[Pictures, None] = {}
        self._batch: Batch | None = None
        self._moving: list[Pictures] = []
        self._paths: list[NodePath] = []
        self._parents: list[NodePath] = []
        self._columns = np.empty(0, np.intp)
        self._layers: list[tuple[Layer, ...]] = []
        self._shown = 0.0

    @classmethod
    def of(cls, world: World) -> "Gallery":
        # A gallery holds its world, so no other can have that id meanwhile.
        return _galleries.setdefault(id(world), cls(world))

    def add(self, pictures: Pictures) -> None:
        if not self._pictures:
            self._world.on_frame.connect(self._show)
        self._pictures[pictures] = self._batch = None

    def discard(self, pictures: Pictures) -> None:
        self._pictures.pop(pictures, None)
        self._batch, self._moving, self._paths, self._parents = None, [], [], []
        if not self._pictures:
            self._world.on_frame.disconnect(self._show)

    def _show(self, world: World) -> None:
        taken = any(map(NodePath.is_empty, self._paths))
        if self._batch is None or taken or self._parents != [p.get_parent() for p in self._paths]:
            self._arrange()
        if self._batch is None or not self._moving:
            return
        time, timelines = world.display_time, [p.timeline for p in self._moving]
        layers = [timeline.layers for timeline in timelines]
        if layers != self._layers:
            self._layers = layers
            self._batch.prepare()
        elif time == self._shown or not any(t.moving(min(time, self._shown)) for t in timelines):
            return
        self._shown = time
        place_locals(self._paths, self._batch.locals(np.array([time]))[0].take(self._columns, 1))
        for pictures in self._moving:
            if pictures.timeline.started > time:
                pictures.show(time)
            elif pictures.skinned:
                pictures.pose_skins(time)

    def _arrange(self) -> None:
        loose = {pictures: pictures.loose() for pictures in self._pictures}
        self._moving = [p for p, nodes in loose.items() if nodes.size or p.skinned]
        batch = Batch([p.timeline for p in self._moving], [loose[p] for p in self._moving])
        columns = [own[loose[p]] for p, own in zip(self._moving, batch.columns, strict=True)]
        self._batch, self._columns = batch, np.concatenate([np.empty(0, np.intp), *columns])
        self._paths = [p.paths[node] for p in self._moving for node in loose[p].tolist()]
        self._parents, self._layers = [path.get_parent() for path in self._paths], []
