"""Targets whose future is unknown: read once a call, and spread over the steps in between.

What the world's own clock moves is read for each step instead. One target may be moved both ways.
"""

from collections.abc import Callable, Sequence
from itertools import chain, compress
from operator import attrgetter

import numpy as np
from numpy import count_nonzero as count
from panda3d.core import LMatrix4f, NodePath

from followrig.base.spatial import (
    IDENTITY,
    Array,
    displacement,
    length,
    moved,
    rigid,
    turn_between,
    turned,
)
from followrig.base.teleports import teleported
from followrig.bullet.pose_reader import PoseReader
from followrig.bullet.scene_graph import Watched
from followrig.bullet.transfer import read_poses, to_matrix
from followrig.targets.target import JUMP_SPEED, JUMP_SURGE, Binding, Source

SURGE = np.array([1.0, 4.0])[:, None, None]
"""Times a binding's surge, this gives a target's margins for `teleported`, in m/s and rad/s."""

NUDGE = 0.4
"""m/s. The default surge up or down under a rider: it throws one by v^2 / 2g, under 1 cm."""

JOINT_SURGE = np.array([10.0, 30.0])[:, None, None]
JOINT_LEAP = np.array([0.15, 0.8])[:, None, None]
"""Limbs do start that suddenly. They may surge by this speed, or this distance between readings."""

FIRST_SPEED = np.array([6.5, 18.0])[:, None, None]
"""Taken for the last speed of a new target, which may well be under way."""

SAVED_ROWS = {"pose": 12, "velocity": 6, "speed": 2, "travel": 6}
SAVED_ROWS |= {"clock_velocity": 6, "clock_speed": 2, "clocked": 6}
SAVED_HEIGHT = sum(SAVED_ROWS.values())

_LEAST_SURGE = SURGE * 1e-3


class PolledFeed:
    def __init__(self, root: NodePath, warn: Callable[[str], None]) -> None:
        self._root, self._warn = root, warn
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
        self._raw = np.empty((4, 3, 0))
        self._pose = np.empty((4, 3, 0))
        self._velocity = np.empty((2, 3, 0))
        self._speed = np.empty((2, 1, 0))
        """As measured, jumps included."""
        self._travel = np.empty((2, 3, 0))
        """Motion from the end of the last step to the last reading, jumps left out."""
        self._clocked = np.empty((2, 3, 0))
        """Motion by the world's clock since the last step."""
        self._clock_velocity = np.empty((2, 3, 0))
        self._clock_speed = np.empty((2, 1, 0))
        self._given: list[NodePath] = []
        """The NodePaths among the bindings, which come first."""
        self.drop_caches()

    def drop_caches(self) -> None:
        sources = (binding.source for binding in self._bindings)
        self._reader = PoseReader([s.path for s in sources if isinstance(s, Watched)])
        self._others: dict[type[Source], list[Source]] = {}
        self._sudden: list[bool] = []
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
        self._raw, self._pose, self._still = self._raw.copy(), self._pose.copy(), False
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
        for speed in (self._speed, self._clock_speed):
            speed[..., np.compress(fresh, columns)] = FIRST_SPEED
        self._pose[..., columns] = rigid(self._raw.take(columns, -1))

    def set_time(self, time: float) -> None:
        self._time = time

    def _saved_arrays(self) -> tuple[Array, ...]:
        by_frame = self._velocity, self._speed, self._travel
        return self._raw, *by_frame, self._clock_velocity, self._clock_speed, self._clocked

    def rewound(self, binding: Binding, matrix: LMatrix4f) -> LMatrix4f:
        own = np.s_[..., [binding.column]]
        if binding in self._joining or not (ahead := self._travel[own] + self._clocked[own]).any():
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
        if not (self._bindings or self._stale) or (move := self._move()) is None:
            return
        dt = max(time - last, 1e-9)
        if not stalled:
            self._velocity, self._speed = self._judge(move, dt, self._velocity, self._speed)
        self._travel += self._velocity * dt

    def read_clock(self) -> None:
        """Take what has moved since the last reading as part of the coming step alone."""
        if (move := self._move()) is not None:
            earlier = self._clocked[1].copy()
            self._clocked += move
            if earlier.any() and move[1].any():  # Turns about different axes do not add.
                axes = turned(turned(IDENTITY[:3], earlier), move[1])
                self._clocked[1] = turn_between(IDENTITY, axes)

    def sample(self, time: float, h: float) -> None:
        """Set `motion` for the step of `h` seconds that ends at `time`."""
        if self._stale:
            self.arrange()
        if self._still:
            return
        if not self._bindings:
            self.motion, self._still = np.empty((6, 3, 0)), True
            return
        if clocked := count(self._clocked) or count(self._clock_speed):
            last = self._clock_velocity, self._clock_speed
            self._clock_velocity, self._clock_speed = self._judge(self._clocked, h, *last)
            self._travel += self._clock_velocity * h
            self._clocked[:] = 0
        ahead = self._velocity * max(self._time - time, 0.0)
        self.motion = np.concatenate([self._pose, (self._travel - ahead) / h])
        self._still = not (clocked or count(self._speed) or count(self._travel))
        self._travel = ahead
        if self._time - time > 1e-9 and count(ahead):
            self.motion[:4] = moved(self._pose, -ahead)

    def _move(self) -> Array | None:
        """Read the poses. Gives the (2, 3, n) move since the last reading, or None if all rest."""
        if not (self._bindings or self._stale):
            return None
        self._tidy()
        raw = self._reader.read()
        if self._others:
            raw = np.concatenate([raw, read_poses(self._read_others())], -1)
        if raw is self._raw or not count(changed := raw != self._raw):
            return None if self._still else np.zeros_like(self._travel)
        if self._faulty or count(np.isfinite(raw)) < raw.size:
            raw = self._hold_faulty(raw.copy())
            changed = raw != self._raw
        pose = raw if self._reader.rigid and not (self._others or self._faulty) else rigid(raw)
        move: Array = displacement(self._pose, pose) * changed.any((0, 1))
        self._raw, self._pose, self._still = raw, pose, False
        return move

    def _judge(self, move: Array, dt: float, last: Array, last_speed: Array) -> tuple[Array, Array]:
        """The velocity, which over a jump is the `last` one, and the speed as measured."""
        velocity = move / dt
        speed = length(velocity)
        if count(teleported(speed, last_speed, _LEAST_SURGE, JUMP_SPEED)):
            surge = SURGE * np.fromiter(map(attrgetter("surge"), self._bindings), float)
            joints = surge[..., len(self._given) :]
            np.maximum(joints, np.minimum(JOINT_LEAP / dt, JOINT_SURGE) * self._sudden, out=joints)
            for column, binding in enumerate(self._bindings):
                down = binding.down
                if down is not None and abs(velocity[0, :, column] @ tuple(down)) > NUDGE:
                    surge[0, 0, column] *= NUDGE / JUMP_SURGE
            jumps = teleported(speed, last_speed, surge, JUMP_SPEED).any(0)
            velocity = np.where(jumps, last, velocity)
        return velocity, speed

    def _tidy(self) -> None:
        """Drop the targets that are gone."""
        if self._stale:
            self.arrange()
        suspects = [self._bindings[place] for place in self._reader.rehomed()]
        self.rehomed += suspects
        suspects += compress(self._bindings, map(NodePath.is_empty, self._given))
        if not all(kind.all_alive(sources) for kind, sources in self._others.items()):
            suspects += self._bindings[len(self._given) :]
        suspects += self._unchecked
        self._unchecked = []
        self._drop_gone(suspects)
        if self._stale:
            self.arrange()

    def _drop_gone(self, suspects: Sequence[Binding]) -> None:
        for binding in suspects:
            source = binding.source
            if source.gone(self._root) if isinstance(source, Watched) else not source.alive:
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
        kinds: dict[type[Source], list[Binding]] = {}
        for binding in chain(self._bindings, self._joining):
            if not binding.bound:
                continue
            if isinstance(binding.source, Watched):
                paths.append(binding)
            else:
                kinds.setdefault(type(binding.source), []).append(binding)
        self._bindings = list(chain(paths, *kinds.values()))
        order = np.array([binding.column for binding in self._bindings], np.intp)
        for place, binding in enumerate(self._bindings):
            binding.column = place

        raw = read_poses(self._joining.values())
        raw = np.where(np.isfinite(raw).all((0, 1)), raw, IDENTITY)
        rest = np.zeros((2, 3, raw.shape[-1]))

        def arranged(old: Array, new: Array) -> Array:
            return np.concatenate([old, new], -1).take(order, -1)

        self._raw, self._pose = arranged(self._raw, raw), arranged(self._pose, rigid(raw))
        self._velocity, self._travel = arranged(self._velocity, rest), arranged(self._travel, rest)
        self._speed = arranged(self._speed, rest[:, :1] + FIRST_SPEED)
        self._clocked = arranged(self._clocked, rest)
        self._clock_velocity = arranged(self._clock_velocity, rest)
        self._clock_speed = arranged(self._clock_speed, rest[:, :1] + FIRST_SPEED)

        self._given = [b.source.given for b in paths if isinstance(b.source, Watched)]
        self._others = {
            kind: [b.source for b in group if isinstance(b.source, Source)]
            for kind, group in kinds.items()
        }
        self._sudden = [kind.sudden for kind, group in kinds.items() for _ in group]
        self._joining.clear()
        self._stale = self._still = False
        self.layout += 1

    def _read_others(self) -> list[LMatrix4f]:
        try:
            return [m for kind, targets in self._others.items() for m in kind.read_many(targets)]
        except AssertionError:  # Panda3D has met NaN.
            return [binding.matrix for binding in self._bindings[len(self._given) :]]

    def _hold_faulty(self, raw: Array) -> Array:
        """Keep targets that are NaN or infinite at their last good pose, and say so once."""
        bad = np.flatnonzero(~np.isfinite(raw).all((0, 1)))
        raw[..., bad] = self._raw[..., bad]
        faulty = [self._bindings[column] for column in bad]
        for binding in faulty:
            if binding not in self._faulty:
                self._warn(f"the target {binding.target} is not finite: using its last good pose")
        self._faulty = set(faulty)
        return raw
