"""Targets whose future is unknown: read once a call, and spread over the steps in between.

What the world's own clock moves is read for each step instead. One target may be moved both ways.
"""

from collections.abc import Sequence
from dataclasses import fields
from itertools import chain, compress
from operator import is_

import numpy as np
from panda3d.core import LMatrix4f, NodePath

from followrig.base.spatial import IDENTITY, Array, moved, rigid
from followrig.bullet.pose_reader import PoseReader
from followrig.bullet.scene_graph import Watched
from followrig.bullet.transfer import read_poses, to_matrix
from followrig.targets import readings
from followrig.targets.readings import FIRST_SPEED, Readings
from followrig.targets.target import Binding, Source, SourceReader
from followrig.world.simulation import Simulation

SAVED_ROWS = {"pose": 12, "velocity": 6, "speed": 2, "travel": 6}
SAVED_ROWS |= {"clock_velocity": 6, "clock_speed": 2, "clocked": 6}
SAVED_HEIGHT = sum(SAVED_ROWS.values())


class PolledFeed:
    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self.motion = np.empty((6, 3, 0))
        self.layout = 0
        """Changes when bindings get new columns."""
        self.rehomed: list[Binding] = []
        """Those whose NodePath was found under other ancestors, until this is cleared."""
        # State
        self._bindings: list[Binding] = []
        self._joining: dict[Binding, LMatrix4f] = {}
        self._faulty: set[Binding] = set()
        self._time = 0.0
        self._readings = Readings.first(np.empty((4, 3, 0)), [])
        self._given: list[NodePath] = []
        """The NodePaths among the bindings, which come first."""
        self.drop_caches()

    def drop_caches(self) -> None:
        sources = (binding.source for binding in self._bindings)
        self._reader = PoseReader([s.path for s in sources if isinstance(s, Watched)])
        self._others: list[SourceReader] = []
        self._parts: Sequence[Array | None] = [None]
        """What each reader last gave. It gives the same array while nothing moves."""
        self._looked = -1
        """`sim.disturbances`, when the NodePaths were last checked."""
        self._unchecked = list(self._bindings)
        """Those that joined after the last look, and so may be gone without the reader knowing."""
        self._stale, self._still = True, False

    def bind(self, binding: Binding) -> None:
        self._joining[binding] = LMatrix4f(binding.matrix)
        self._stale = True

    def unbind(self, binding: Binding) -> None:
        self._joining.pop(binding, None)
        self._faulty.discard(binding)
        self._stale = True

    @property
    def bindings(self) -> list[Binding]:
        return [binding for binding in (*self._bindings, *self._joining) if binding.bound]

    def audit(self) -> None:
        self._drop_gone([*self._bindings, *self._joining])

    def save(self, bindings: Sequence[Binding]) -> Array:
        """(SAVED_HEIGHT, n), and NaN for those that have yet to be read."""
        saved = np.full((SAVED_HEIGHT, len(bindings)), np.nan)
        known = [binding not in self._joining for binding in bindings]
        columns = [binding.column for binding in compress(bindings, known)]
        parts = [array.take(columns, -1) for array in self._saved_arrays()]
        if columns:
            saved[:, known] = np.concatenate([part.reshape(-1, len(columns)) for part in parts])
        return saved

    def load(self, bindings: Sequence[Binding], saved: Array) -> None:
        if self._stale:
            self.arrange()
        columns = [binding.column for binding in bindings]
        own, self._still, self._parts = self._readings, False, [None]
        own.raw, own.pose = own.raw.copy(), own.pose.copy()
        start, fresh = 0, np.isnan(saved[0])
        if fresh.any():
            saved = np.nan_to_num(saved)
            saved[:12, fresh] = read_poses(b.matrix for b in compress(bindings, fresh)).reshape(
                12, -1
            )
        for array in self._saved_arrays():
            rows = len(array) * len(array[0])
            array[..., columns] = saved[start : start + rows].reshape(*array.shape[:2], -1)
            start += rows
        for speed in (own.speed, own.clock_speed):
            speed[..., np.compress(fresh, columns)] = FIRST_SPEED
        own.pose[..., columns] = rigid(own.raw.take(columns, -1))

    def set_time(self, time: float) -> None:
        self._time = time

    def _saved_arrays(self) -> tuple[Array, ...]:
        own = self._readings
        by_frame = own.velocity, own.speed, own.travel
        return own.raw, *by_frame, own.clock_velocity, own.clock_speed, own.clocked

    def rewound(self, binding: Binding, matrix: LMatrix4f) -> LMatrix4f:
        own, travel, clocked = (
            np.s_[..., [binding.column]],
            self._readings.travel,
            self._readings.clocked,
        )
        if binding in self._joining or not (ahead := travel[own] + clocked[own]).any():
            return matrix
        pose = read_poses([matrix])
        if not np.isfinite(pose).all():
            return matrix
        return to_matrix(moved(pose, -ahead)[..., 0])

    def read(self, time: float, *, stalled: bool = False) -> None:
        """Take the targets' present poses as where they are meant to be at `time`.

        Over a stall nobody knows by which clock they moved, so their last velocity stands.
        """
        last, self._time = self._time, time
        move = self._move()
        if move is None and self._still:
            return
        own, dt = self._readings, max(time - last, 1e-9)
        if stalled:
            own.travel += own.velocity * dt
        else:
            move = np.zeros(own.travel.shape) if move is None else move
            readings.add_frame(own, move, dt, self._bindings)

    def read_clock(self) -> None:
        """Take what has moved since the last reading as part of the coming step alone."""
        if (move := self._move()) is not None:
            readings.add_clocked(self._readings, move)

    def sample(self, time: float, h: float) -> None:
        """Set `motion` for the step of `h` seconds that ends at `time`."""
        if self._stale:
            self.arrange()
        if not self._still:
            left = max(self._time - time, 0.0)
            self.motion, self._still = readings.step(self._readings, left, h, self._bindings)

    def _move(self) -> Array | None:
        """Read the poses. Gives the (2, 3, n) move since the last reading, or None if all rest."""
        if not (self._bindings or self._stale):
            return None
        self._tidy()
        parts = [self._reader.read()] if self._given else []
        parts += self._read_others()
        if not parts or all(map(is_, parts, self._parts)):
            return None
        self._parts, raw = parts, parts[0] if len(parts) == 1 else np.concatenate(parts, -1)
        differs, finite = readings.compare(raw, self._readings.raw)
        if not differs:
            return None
        if self._faulty or not finite:
            raw = self._hold_faulty(raw.copy())
        pose = raw if self._reader.rigid and not (self._others or self._faulty) else rigid(raw)
        self._still = False
        return readings.take(self._readings, raw, pose)

    def _tidy(self) -> None:
        """Drop the targets that are gone."""
        if self._stale:
            self.arrange()
        suspects, self._unchecked = self._unchecked, []
        if self._given and self._looked != self._sim.disturbances:
            self._looked = self._sim.disturbances
            rehomed = [self._bindings[place] for place in self._reader.rehomed()]
            self.rehomed += rehomed
            suspects += chain(
                rehomed, compress(self._bindings, map(NodePath.is_empty, self._given))
            )
        for reader in self._others:
            if not reader.all_alive():
                suspects += self._bindings[len(self._given) :]
        if suspects:
            self._drop_gone(suspects)
        if self._stale:
            self.arrange()

    def _drop_gone(self, suspects: Sequence[Binding]) -> None:
        for binding in suspects:
            source = binding.source
            if source.gone(self._sim.root) if isinstance(source, Watched) else not source.alive:
                binding.lose()

    def arrange(self) -> None:
        """Give columns to the bindings that there are now."""
        known = len(self._bindings)
        stays = [binding.bound for binding in self._bindings[: len(self._given)]]
        new = [b.source.path for b in self._joining if isinstance(b.source, Watched)]
        self._reader.rearrange(new, np.flatnonzero(stays + [True] * len(new)))
        self._unchecked += self._joining
        for place, binding in enumerate(self._joining, known):
            binding.column = place
        paths: list[Binding] = []
        kinds: dict[type[SourceReader], list[Binding]] = {}
        for binding in chain(self._bindings, self._joining):
            if not binding.bound:
                continue
            if isinstance(binding.source, Watched):
                paths.append(binding)
            else:
                kinds.setdefault(binding.source.reader, []).append(binding)
        self._bindings = list(chain(paths, *kinds.values()))
        order = np.array([binding.column for binding in self._bindings], np.intp)
        for place, binding in enumerate(self._bindings):
            binding.column = place

        raw = read_poses(self._joining.values())
        raw = np.where(np.isfinite(raw).all((0, 1)), raw, IDENTITY)
        sudden = [isinstance(b.source, Source) and b.source.sudden for b in self._joining]
        both = self._readings, Readings.first(raw, sudden)
        self._readings = Readings(
            *(
                np.concatenate([getattr(part, field.name) for part in both], -1).take(order, -1)
                for field in fields(Readings)
            )
        )

        self._given = [b.source.given for b in paths if isinstance(b.source, Watched)]
        self._others = [
            kind(self._sim, [b.source for b in group if isinstance(b.source, Source)])
            for kind, group in kinds.items()
        ]
        self._joining.clear()
        self._stale = self._still = False
        self._parts, self._looked = [None], -1
        self.layout += 1

    def _read_others(self) -> list[Array]:
        try:
            return [reader.read() for reader in self._others]
        except AssertionError:  # Panda3D has met NaN.
            return [read_poses([binding.matrix for binding in self._bindings[len(self._given) :]])]

    def _hold_faulty(self, raw: Array) -> Array:
        """Keep targets that are NaN or infinite at their last good pose, and say so once."""
        bad = np.flatnonzero(~np.isfinite(raw).all((0, 1)))
        raw[..., bad] = self._readings.raw[..., bad]
        faulty = [self._bindings[column] for column in bad]
        for binding in faulty:
            if binding not in self._faulty:
                self._sim.events.warn(
                    f"the target {binding.target} is not finite: using its last good pose"
                )
        self._faulty = set(faulty)
        return raw
