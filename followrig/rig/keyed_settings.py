"""Keyed settings: the values of dials and pointer channels, step by step."""

import numpy as np

from followrig.animation.batch import Batch
from followrig.animation.timeline import Layer, Timeline
from followrig.rig.properties import Properties
from followrig.rig.schema import NUMBERS, default

BLOCK = 64
"""Steps that are sampled at once, to share numpy's overhead."""

_UNLIMITED = 1e30


class KeyedSettings:
    def __init__(self, timeline: Timeline, found: dict[int, Properties], rate: float) -> None:
        self._timeline, self._rate = timeline, rate
        self._uses: list[tuple[int, str]] = []
        motion, nodes = timeline.motion, []
        for node, properties in found.items():
            for key in properties.keyed:
                self._uses.append((node, key))
                if key in properties.dials:
                    nodes.append(properties.dials[key])
                else:
                    nodes.append(motion.dials[node, properties.channels[key]])
                    # The motion knows the value as typed, which may be text or a list.
                    rest = properties.settings.get(key, default(key))
                    motion.rest[0, nodes[-1]] = min(rest, _UNLIMITED)
        self._batch = Batch([timeline], [np.array(nodes, np.intp)])
        self._columns = self._batch.columns[0][nodes]
        self.values = np.full(len(nodes), np.nan)
        """State: those last given. Between changes, a game may set its own."""
        self.drop_caches()

    def drop_caches(self) -> None:
        self._layers: tuple[Layer, ...] = ()
        self._first, self._block = 0, np.empty((0, len(self._uses)))

    def changes(self, step: int) -> dict[int, dict[str, float]]:
        """By node, the settings that have new values at the world time `step / rate`."""
        commanded = self._layers is not self._timeline.layers
        if commanded:
            self._layers = self._timeline.layers
            self._batch.prepare()
        if commanded or not 0 <= step - self._first < len(self._block):
            times = np.arange(step, step + (2 if commanded else BLOCK)) / self._rate
            self._first, self._block = step, self._batch.locals(times)[:, 0, self._columns]
        values, old = self._block[step - self._first], self.values
        self.values = values
        changed: dict[int, dict[str, float]] = {}
        for use in np.flatnonzero(values != old).tolist():
            node, key = self._uses[use]
            # A spline overshoots its keys, so a value out of range is no fault.
            changed.setdefault(node, {})[key] = NUMBERS[key].clamp(float(values[use]))
        return changed
