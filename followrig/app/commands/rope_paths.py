"""The lines of a rig's tethers, key by key, for the Blender add-on to show as curves."""

from collections import defaultdict
from typing import Any

import numpy as np

from followrig.base.axes import BLENDER
from followrig.base.spatial import Array
from followrig.base.vectors import as_vector
from followrig.formats.builder import GltfBuilder
from followrig.rig.live.scene import RigScene
from followrig.rope.sag import sag

POINTS = 11


class RopePaths:
    def __init__(self, scene: RigScene) -> None:
        self._scene = scene
        self._lines = defaultdict[int, list[Array]](list)
        """By node, up to the key at which its tether broke."""

    def read(self) -> None:
        down = -np.array(self._scene.sim.up, float)
        for node, tether in self._scene.tethers.items():
            if tether.attached:
                start, *_, end = map(as_vector, tether.points)
                slack = tether.paid_out - tether.span
                self._lines[node].append(sag(start, end, slack, as_vector(down), POINTS))

    def written(self, builder: GltfBuilder) -> list[dict[str, Any]]:
        """Each has an accessor of its points, in Blender's axes."""
        convert = self._scene.motion.axes.to(BLENDER)
        return [
            {
                "node": node,
                "bodies": [end for end in self._scene.tied[node] if end is not None],
                "points": builder.add_accessor(convert.vector(np.concatenate(lines))),
                "keys": len(lines),
            }
            for node, lines in self._lines.items()
        ]
