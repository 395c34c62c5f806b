"""The motion in the file that `followrig bake` wrote, in Blender's axes and units."""

from pathlib import Path
from typing import Any

import numpy as np

from followrig.app.addon.shot.exporting import SHOT
from followrig.app.addon.shot.glb import Glb
from followrig.app.addon.shot.layout import PATHS, NodeLayout
from followrig.app.addon.shot.matrices import STILL, Y_UP, blended, inverse
from followrig.app.addon.shot.sampling import Name, Numbers
from followrig.base.transforms import compose, decompose


class Outcome:
    """The file keeps the export's node indices, and has a key on each frame."""

    def __init__(
        self, path: Path, layout: NodeLayout, frames: range, weights: Numbers, when: str
    ) -> None:
        self.frames, self.keyed, self.unit = np.array(frames, float), layout.samples, layout.unit
        self.weights = weights
        """For each frame, from 0 for the animator's keys to 1 for the simulation."""
        self.when = when
        """See `Override.when`."""
        self._glb, self._layout = Glb(path), layout
        self._nodes = self._glb.json["nodes"]
        self._parents = {c: i for i, n in enumerate(self._nodes) for c in n.get("children", ())}
        self._outputs = {
            (channel["target"].get("node"), channel["target"]["path"]): sampler["output"]
            for clip in self._glb.json.get("animations", ())
            for channel in clip["channels"]
            for sampler in [clip["samplers"][channel["sampler"]]]
        }
        self._worlds = {layout.root: np.tile(np.eye(4), (len(frames), 1, 1))}

    def __contains__(self, name: Name) -> bool:
        return self._layout.nodes.get(name) in self._layout.worlds

    def world(self, name: Name, *, eased: bool = False) -> Numbers:
        """The file has no shear, and no bone is stretched in it. This gives both back."""
        node = self._layout.nodes[name]
        keyed, simulated = self._layout.worlds[node], self._world(node)
        if eased and self.weights.min() < 1:
            simulated = compose(*blended(decompose(keyed), decompose(simulated), self.weights))
        result: Numbers = Y_UP.T @ simulated @ (inverse(keyed) @ Y_UP @ self.keyed.world(name))
        return result

    def ropes(self) -> list[tuple[str, list[str], Numbers]]:
        """The object that has each tether, the bodies that it ties, and its (frames, points, 3)
        line until it breaks."""
        names = {node: name for (name, _), node in self._layout.nodes.items()}
        return [
            (
                names[rope["node"]],
                [names[body] for body in rope["bodies"] if body in names],
                self._glb.read(rope["points"]).reshape(rope["keys"], -1, 3) / self.unit,
            )
            for rope in self._glb.json["asset"]["extras"][SHOT]["ropes"]
            if rope["node"] in names
        ]

    def _world(self, node: int) -> Numbers:
        if node not in self._worlds:
            track = (self._values(node, *pair) for pair in zip(PATHS, STILL, strict=True))
            self._worlds[node] = self._world(self._parents[node]) @ compose(*track)
        return self._worlds[node]

    def _values(self, node: int, path: str, default: Numbers) -> Any:
        if (node, path) in self._outputs:
            return self._glb.read(self._outputs[node, path])
        return np.tile(self._nodes[node].get(path, default), (len(self.frames), 1))
