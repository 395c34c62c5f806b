"""Keyed settings: the values of dials and pointer channels, step by step."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from followrig.animation.batch import Batch
from followrig.animation.timeline import Layer, Timeline
from followrig.base.events import ignore
from followrig.base.spatial import Array
from followrig.rig.plan.properties import Properties
from followrig.rig.plan.schema import KEYS, NUMBERS, Group
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

BLOCK = 64
"""Steps that are sampled at once, to share numpy's overhead."""

_UNLIMITED = 1e30


class KeyedSettings(System):
    """Calls `apply(node, settings)` with those of some groups of properties that have changed.

    Make it before the things that it sets. A snapshot then restores those after it, so a value
    that the game had set by itself is not overwritten.
    """

    feature = Feature.RIGS
    kind = "keyed"

    def __init__(
        self,
        sim: Simulation,
        timeline: Timeline,
        found: Mapping[int, Properties],
        groups: Collection[Group],
        apply: Callable[[int, dict[str, float]], None],
    ) -> None:
        self._sim, self._timeline, self._apply = sim, timeline, apply
        self.label = f"the keyed {' and '.join(groups)} settings of a rig"
        self._uses: list[tuple[int, str]] = []
        motion, nodes = timeline.motion, []
        for node, properties in found.items():
            for key in (key for key in properties.keyed if KEYS[key].group in groups):
                self._uses.append((node, key))
                if key in properties.dials:
                    nodes.append(properties.dials[key])
                else:
                    nodes.append(motion.dials[node, properties.channels[key]])
                    # The motion has the value as it was typed, maybe as text. This is the number.
                    rest = properties.settings.get(key, KEYS[key].default)
                    motion.rest[0, nodes[-1]] = min(rest, _UNLIMITED)
        if not nodes:
            return
        self._nodes = np.array(nodes, np.intp)
        self.values = np.full(len(nodes), np.nan)
        """The values last applied. Until one changes, the game may set that setting itself."""
        self.drop_caches()
        sim.add(self)
        sim.saved.add(self)

    def drop_caches(self) -> None:
        self._batch: Batch | None = None
        self._layers: tuple[Layer, ...] = ()
        self._first, self._block = 0, np.empty((0, len(self._uses)))

    def prepare(self) -> None:
        self.update(ahead=1)

    def save(self) -> Array:
        return self.values

    def load(self, values: Array) -> None:
        self._set(values)

    def remove(self) -> None:
        self._sim.discard(self)
        self._sim.saved.discard(self)
        self._apply = ignore

    def update(self, ahead: int = 0) -> None:
        """Apply the values for the world's time, or for so many steps later."""
        if self._uses:
            self._set(self._sample(self._sim.steps + ahead))

    def _sample(self, step: int) -> Array:
        self._batch = self._batch or Batch([self._timeline], [self._nodes])
        commanded = self._layers is not self._timeline.layers
        if commanded:
            self._layers = self._timeline.layers
            self._batch.prepare()
        if commanded or not 0 <= step - self._first < len(self._block):
            times = np.arange(step, step + (2 if commanded else BLOCK)) / self._sim.rate
            columns = self._batch.columns[0][self._nodes]
            self._first, self._block = step, self._batch.locals(times)[:, 0, columns]
        values: Array = self._block[step - self._first]
        return values

    def _set(self, values: Array) -> None:
        old, self.values = self.values, values
        if values.tobytes() == old.tobytes():
            return
        changed: dict[int, dict[str, float]] = {}
        for use in (values != old).nonzero()[0].tolist():
            node, key = self._uses[use]
            # A spline overshoots its keys, so a value out of range is no fault.
            changed.setdefault(node, {})[key] = NUMBERS[key].clamp(float(values[use]))
        for node, settings in changed.items():
            self._apply(node, settings)
