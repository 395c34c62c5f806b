"""The custom properties that wire a scene: format version 1. A name never changes its meaning."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from followrig.base.errors import FollowRigError
from followrig.follow.drive import PRESETS, WHEN_LOST, Drive
from followrig.rig.values import word

FORMAT_VERSION = 1
VERSION_KEY = "followrig_version"
"""On the scene or on any node. A file without it is version 1."""

PREFIX = "follow_"
AXES = ("_x", "_y", "_z")


class Range(NamedTuple):
    low: float
    high: float
    unlimited: bool = False
    """Whether infinity is allowed, as "no limit"."""

    def clamp(self, value: float) -> float:
        return min(max(value, self.low), self.high)


_SHARE = Range(0.0, 1.0)
_AMOUNT = Range(0.0, 1e12)
_LIMIT = Range(0.0, math.inf, unlimited=True)

_DRIVE_DEFAULTS = dataclasses.asdict(Drive())


def _drive_range(name: str) -> Range:
    def allows(value: float) -> bool:
        try:
            Drive().replace(**{name: value})
        except FollowRigError:
            return False
        return True

    if not allows(0):
        return Range(1e-6, _AMOUNT.high)
    return _LIMIT if allows(math.inf) else _AMOUNT if allows(2) else _SHARE


VECTORS = (
    *(PREFIX + name for name, value in _DRIVE_DEFAULTS.items() if isinstance(value, tuple)),
    "follow_lock_position",
    "follow_lock_rotation",
)
"""Each stands for three numbers, which can also be given one by one, as `NAME_x` and so on."""

NUMBERS = {
    "mass": _AMOUNT,
    "friction": _AMOUNT,
    "restitution": _SHARE,
    "linear_damping": _SHARE,
    "angular_damping": _SHARE,
    "follow_strength": _SHARE,
    **{PREFIX + k: _drive_range(k) for k, v in _DRIVE_DEFAULTS.items() if isinstance(v, float)},
    **{name + axis: _SHARE for name in VECTORS for axis in AXES},
}

CHOICES = {
    "collider": ("auto", "box", "sphere", "capsule", "hull", "mesh", "none"),
    "follow_preset": tuple(PRESETS),
    "follow_when_lost": WHEN_LOST,
}
SYNONYMS = {"convex_hull": "hull", "convex": "hull", "cube": "box", "triangle_mesh": "mesh"}

KEYS = ("follow_target", *CHOICES, *NUMBERS, *VECTORS)


def is_ours(key: str) -> bool:
    """Whether a custom property, or the component `key/0` of one, is in the vocabulary."""
    return word(key.partition("/")[0]) in KEYS


def default(key: str) -> float:
    """The value of a number that is keyed, but not given."""
    name = key.removeprefix(PREFIX)
    if name[:-2] in _DRIVE_DEFAULTS:
        return float(_DRIVE_DEFAULTS[name[:-2]][AXES.index(name[-2:])])
    return float(({"mass": 1, "friction": 0.5, "strength": 1} | _DRIVE_DEFAULTS).get(name, 0))


def make_drive(settings: Mapping[str, Any]) -> Drive:
    """The drive that some properties describe, with vectors given by component."""
    drive = Drive.preset(settings["follow_preset"]) if "follow_preset" in settings else Drive()
    return changed_drive(drive, settings)


def changed_drive(drive: Drive, settings: Mapping[str, Any]) -> Drive:
    changes: dict[str, Any] = {}
    for key, value in settings.items():
        name = key.removeprefix(PREFIX)
        if name in _DRIVE_DEFAULTS:
            changes[name] = value
        elif name[:-2] in _DRIVE_DEFAULTS:
            parts = changes.setdefault(name[:-2], list(getattr(drive, name[:-2])))
            parts[AXES.index(name[-2:])] = value
    return drive.replace(**changes) if changes else drive


def drive_properties(drive: Drive, strength: float = 1.0) -> dict[str, Any]:
    """The fewest custom properties that give this drive and strength."""
    settings = dataclasses.asdict(drive)

    def spelled(preset: str | None) -> dict[str, Any]:
        base = dataclasses.asdict(Drive.preset(preset)) if preset else _DRIVE_DEFAULTS
        return ({"follow_preset": preset} if preset else {}) | {
            PREFIX + name: "inf" if value == math.inf else value
            for name, value in settings.items()
            if value != base[name]
        }

    fewest = min(map(spelled, (None, *PRESETS)), key=len)
    return fewest | ({"follow_strength": strength} if strength != 1 else {})
