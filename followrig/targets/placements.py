"""Where rigs stand, and how fast the game is moving them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from panda3d.core import NodePath

from followrig.base.saved import saved
from followrig.base.spatial import IDENTITY, Array, displacement, length, rigid
from followrig.base.teleports import teleported
from followrig.bullet.pose_reader import PoseReader
from followrig.targets.clip_player import ClipPlayer
from followrig.targets.readings import SURGE
from followrig.targets.target import JUMP_SPEED


@saved("rig.placements")
class SavedPlacements(NamedTuple):
    rigs: list[Any]
    """Each a `ClipPlayer`, or None for one that has gone."""
    poses: Array
    speeds: Array
    drift: Array | None


class Placements:
    def __init__(self, root: NodePath, warn: Callable[[str], None]) -> None:
        self._root, self._warn = root, warn
        # State
        self.places: dict[ClipPlayer, int] = {}
        self._time = 0.0
        self._poses = np.empty((4, 3, 0))
        self.drift: Array | None = None
        """The poses' change per second, while any rig is being moved."""
        self._speeds = np.empty((2, 1, 0))
        self._placed = self._carried = False
        self._faulty: set[ClipPlayer] = set()
        self.drop_caches()

    def drop_caches(self) -> None:
        self._reader = PoseReader([player.root.path for player in self.places])
        self._given, self._unchecked = [player.root.given for player in self.places], True
        self._raw: Array | None = None

    def save(self) -> SavedPlacements:
        rigs = [None if player.closed else player for player in self.places]
        return SavedPlacements(rigs, self._poses, self._speeds, self.drift)

    def load(self, state: SavedPlacements | None, time: float) -> None:
        """A rig that the state knows nothing of is at rest where it stands."""
        present, players = list(self.places), state.rigs if state else []
        self.places = {player: place for place, player in enumerate(players)}
        if state:
            _, self._poses, self._speeds, self.drift = state
        self._time = time
        self.arrange(present)
        self._carried = bool(self.drift is not None or self._speeds.any())

    def at(self, times: Array) -> Array | None:
        """(..., 4, 3, rigs) at these world times, or None if all stand at the origin."""
        if self.drift is None:
            return self._poses if self._placed else None
        return self._poses + self.drift * (times - self._time)[:, None, None, None]

    def arrange(self, players: list[ClipPlayer]) -> None:
        """Keep to these rigs. A new one starts where it stands, at rest."""
        old = np.array([self.places.get(player, -1) for player in players], np.intp)

        def carried(values: Array, blank: Array | float) -> Array:
            padding = np.broadcast_to(blank, (*values.shape[:-1], 1))
            return np.concatenate([values, padding], -1).take(old, -1)

        self.places = {player: place for place, player in enumerate(players)}
        self.drop_caches()
        known = carried(self._poses, IDENTITY)
        self._set(np.where(old < 0, self._finite(self._reader.read(), known), known))
        self._speeds = carried(self._speeds, 0.0)
        self.drift = None if self.drift is None else carried(self.drift, 0.0)

    def read(self, time: float, surge: Callable[[ClipPlayer], float], *, stalled: bool) -> bool:
        """Take the rigs to be where they are meant to be at `time`. Says whether that is news."""
        dt, self._time = max(time - self._time, 1e-9), time
        if not self.places:
            return False
        if self._reader.rehomed() or self._unchecked or any(map(NodePath.is_empty, self._given)):
            self._unchecked = False
            for player in [p for p in self.places if p.root.gone(self._root)]:
                player.close()
        raw = self._reader.read()
        if raw is self._raw and not self._carried:
            return False
        self._raw, old, new = raw, self._poses, self._finite(raw, self._poses)
        if not self._carried and np.array_equal(old, new):
            return False
        speeds = length(displacement(rigid(old), rigid(new))) * (old != new).any((0, 1)) / dt
        surges = SURGE * np.fromiter(map(surge, self.places), float)
        jumps = teleported(speeds, self._speeds, surges, JUMP_SPEED).any((0, 1)) | stalled
        drift = np.where(jumps, 0.0 if self.drift is None else self.drift, (new - old) / dt)
        self._set(new)
        self._speeds, self.drift = speeds, drift if drift.any() else None
        self._carried = bool(drift.any() or speeds.any())
        return True

    def _set(self, poses: Array) -> None:
        self._poses, self._placed = poses, bool((poses != IDENTITY).any())

    def _finite(self, poses: Array, fallback: Array) -> Array:
        good = np.asarray(np.isfinite(poses).all((0, 1)))
        faulty = [player for player, place in self.places.items() if not good[place]]
        for player in faulty:
            if player not in self._faulty:
                self._warn(f"the rig {player.name} has a placement that is not finite: ignoring it")
        self._faulty = set(faulty)
        return np.where(good, poses, fallback)
