"""The custom properties that wire a scene: format version 1. A name never changes its meaning.

The reader and the Blender add-on's panel are both made from `PROPERTIES`. A new name must begin
with `follow_`: any other may already be a game's own property in somebody's file.
"""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from followrig.base.axes import BLENDER
from followrig.bullet.coordinates import game_axes
from followrig.follow.drive import PRESETS, WHEN_LOST, Drive
from followrig.rig.plan.values import word

FORMAT_VERSION = 1
VERSION_KEY = "followrig_version"
"""On the scene or on any node. A file without it is version 1."""

PREFIX = "follow_"
AXES = ("_x", "_y", "_z")
SURFACE_VELOCITY = "follow_surface_velocity"
START_VELOCITY, START_SPIN = "follow_start_velocity", "follow_start_spin"


class NumberRange(NamedTuple):
    low: float
    high: float
    unlimited: bool = False
    """Whether infinity is allowed, as "no limit"."""

    def clamp(self, value: float) -> float:
        return min(max(value, self.low), self.high)


_SHARE = NumberRange(0.0, 1.0)
_AMOUNT = NumberRange(0.0, 1e12)
_LIMIT = NumberRange(0.0, math.inf, unlimited=True)
_BREAKING = NumberRange(1e-6, math.inf, unlimited=True)
_LENGTH = NumberRange(0.0, 1e6)

Kind = Literal["number", "flag", "vector", "flags", "choice", "node", "nodes"]
Group = Literal["body", "follower", "trigger", "tether", "joint", "limbs", "ragdoll", "spring"]


@dataclasses.dataclass(frozen=True)
class KeySpec:
    key: str
    kind: Kind
    """A "vector" is three numbers and "flags" three flags, along Blender's X, Y and Z."""
    group: Group
    default: Any
    help: str
    range: NumberRange | None = None
    unit: str = ""
    choices: tuple[str, ...] = ()
    keyable: bool = False
    on: tuple[str, ...] = ("object",)
    """What may carry it in Blender: "object" (of any type), "armature" or "bone"."""


_DRIVE_FIELDS = {field.name: field for field in dataclasses.fields(Drive)}
_CHARACTER, _BONE = ("armature", "bone"), ("bone",)


def _number(
    key: str, group: Group, default: Any, span: NumberRange, unit: str, text: str, **more: Any
) -> KeySpec:
    kind: Kind = "vector" if isinstance(default, tuple) else "number"
    more.setdefault("keyable", True)
    return KeySpec(key, kind, group, default, text, span, unit, **more)


def _drive(name: str, unit: str, text: str) -> KeySpec:
    """Its default and its range are those of the `Drive` setting. A slider needs finite ends."""
    field = _DRIVE_FIELDS[name]
    high, positive, infinite = field.metadata["bounds"]
    span = NumberRange(1e-6 * positive, high if infinite else min(float(high), 1e12), infinite)
    return _number(PREFIX + name, "follower", field.default, span, unit, text)


def _spring(name: str, default: float, span: NumberRange, unit: str, text: str) -> KeySpec:
    key = f"follow_spring_{name}"
    return _number(key, "spring", default, span, unit, text, on=_BONE, keyable=False)


def _choice(key: str, group: Group, default: Any, choices: Iterable[str], text: str) -> KeySpec:
    return KeySpec(key, "choice", group, default, text, choices=tuple(choices))


def _lock(key: str, text: str) -> KeySpec:
    return KeySpec(key, "flags", "body", (False,) * 3, text, _SHARE, keyable=True)


_COLLIDERS = ("auto", "box", "sphere", "capsule", "hull", "compound", "concave", "mesh", "none")

# fmt: off
PROPERTIES = (
    _number("mass", "body", 1.0, _AMOUNT, "kg", "How heavy the body is. At 0 it is static"),
    _choice("collider", "body", "auto", _COLLIDERS, "The shape that is fitted to its meshes"),
    _number("friction", "body", 0.5, _AMOUNT, "", "Those of two bodies that touch are multiplied"),
    _number("restitution", "body", 0.0, _SHARE, "", "Bounce. Those of two bodies are multiplied"),
    _number("linear_damping", "body", 0.0, _SHARE, "", "The share of speed lost in a second"),
    _number("angular_damping", "body", 0.0, _SHARE, "", "The share of spin lost in a second"),
    _lock("follow_lock_position", "The body cannot move along these world axes"),
    _lock("follow_lock_rotation", "The body cannot turn about these world axes"),
    _number(SURFACE_VELOCITY, "body", (0.0, 0.0, 0.0), NumberRange(-1e3, 1e3), "m/s",
            "A static body carries things at this velocity, along its own axes"),
    _number(START_VELOCITY, "body", (0.0, 0.0, 0.0), NumberRange(-1e3, 1e3), "m/s",
            "A free body starts at this velocity, along the world's axes", keyable=False),
    _number(START_SPIN, "body", (0.0, 0.0, 0.0), NumberRange(-1e3, 1e3), "rad/s",
            "A free body starts with this spin, about the world's axes", keyable=False),
    KeySpec("follow_ignore", "nodes", "body", None, "The bodies that this one passes through"),

    KeySpec("follow_target", "node", "follower", None, "What it chases; self is its own keys"),
    _choice("follow_preset", "follower", None, PRESETS, "A starting point for the other settings"),
    _number("follow_strength", "follower", 1.0, _SHARE, "", "From 0, a free body, to 1"),
    KeySpec("follow_keep_offset", "flag", "follower", False,
            "It is held as it stands to its target, each time its strength rises from 0"),
    KeySpec("follow_through_level", "flag", "follower", False,
            "While it is driven, it passes through all static bodies", keyable=True),
    _drive("frequency", "Hz", "How fast it closes a gap: 1 is soft, 8 is hard"),
    _drive("damping_ratio", "", "At 1 it does not overshoot; below that it swings"),
    _drive("max_speed", "m/s", "The fastest that it moves, keyed motion included"),
    _drive("max_acceleration", "m/s^2", "The hardest that it speeds up or brakes"),
    _drive("max_force", "N", "The most that it pushes with, its own weight included"),
    _drive("max_angular_speed", "rad/s", "The fastest that it turns"),
    _drive("max_angular_acceleration", "rad/s^2", "The hardest that its turn changes"),
    _drive("max_torque", "N m", "The most that it twists with"),
    _drive("catch_up_speed", "m/s", "The fastest that it closes a gap"),
    _drive("catch_up_acceleration", "m/s^2", "Times its mass, its push on what blocks it"),
    _drive("catch_up_angular_speed", "rad/s", "The fastest that it turns to catch up"),
    _drive("catch_up_angular_acceleration", "rad/s^2", "How hard it turns to catch up"),
    _drive("feed_forward", "", "The share of the target's velocity matched at once"),
    _drive("gravity_compensation", "", "The share of its own weight that is cancelled"),
    _drive("load_compensation", "", "The share of a rider's weight that is cancelled"),
    _drive("position_weights", "", "Strength along each world axis. At 0 it is free"),
    _drive("rotation_weights", "", "Strength about each world axis. At 0 it is free"),
    _drive("dead_zone", "m", "It stays put while the target is this near"),
    _drive("lost_distance", "m", "Farther from its target than this, it is getting lost"),
    _drive("lost_time", "s", "After this long that far off, it is lost"),
    _drive("jump_speed", "m/s", "A target that gains this much speed at once has jumped"),
    KeySpec("follow_rotation_yields", "flag", "follower", False,
            "When blocked, it gives up its rotation to stay on its target", keyable=True),
    _choice("follow_when_lost", "follower", "chase", WHEN_LOST, "What it does once it is lost"),

    KeySpec("follow_trigger", "flag", "trigger", False, "An unseen volume that reports entries"),

    KeySpec("follow_tether", "node", "tether", None, "A rope ties this point of a body to it"),
    _number("follow_tether_length", "tether", 0.0, _LENGTH, "m", "At 0, as long as it stands"),
    _number("follow_tether_winch_speed", "tether", 5.0, _LIMIT, "m/s", "How fast it is reeled"),
    _number("follow_tether_break_tension", "tether", math.inf, _BREAKING, "N", "What snaps it"),
    _number("follow_tether_radius", "tether", 0.02, _LENGTH, "m",
            "Of the rope as it is drawn. At 0 it is unseen", keyable=False),

    _number("follow_joint_break_force", "joint", math.inf, _BREAKING, "N", "What breaks the joint"),

    KeySpec("follow_limbs", "flag", "limbs", False,
            "Keep its feet on the ground, and let its bones reach", on=("armature",)),
    _number("follow_limbs_strength", "limbs", 1.0, _SHARE, "",
            "From 0, the pose as keyed, to 1", on=("armature",)),
    KeySpec("follow_limbs_plant_feet", "flag", "limbs", True, "Keep its feet on the ground",
            keyable=True, on=("armature",)),
    KeySpec("follow_reach", "node", "limbs", None,
            "What this hand or foot reaches for, or this head looks at", on=_BONE),
    _number("follow_reach_strength", "limbs", 1.0, _SHARE, "",
            "From 0, the pose as keyed, to 1, on the target", on=_BONE),
    KeySpec("follow_reach_rotation", "flag", "limbs", False,
            "It takes the target's rotation too", on=_BONE),

    KeySpec("follow_ragdoll", "flag", "ragdoll", False, "Make it a ragdoll", on=("armature",)),
    _number("follow_ragdoll_mass", "ragdoll", 70.0, NumberRange(1e-3, 1e6), "kg",
            "Of the whole character", on=("armature",), keyable=False),
    _number("follow_ragdoll_strength", "ragdoll", 1.0, _SHARE, "",
            "From 0, limp, to 1. On a bone, of the limb from there down", on=_CHARACTER),

    KeySpec("follow_spring", "flag", "spring", False, "It and the bones below swing", on=_BONE),
    _number("follow_spring_strength", "spring", 1.0, _SHARE, "",
            "From 0, limp, to 1. On the armature, of all its chains", on=_CHARACTER),
    _spring("frequency", 2.5, NumberRange(1e-3, 1e3), "Hz", "How fast the chain swings back"),
    _spring("damping_ratio", 0.3, NumberRange(0.0, 1e3), "", "At 1 it does not overshoot"),
    _spring("gravity", 0.0, NumberRange(0.0, 1e3), "",
            "The share of the world's gravity that it feels"),
    _spring("drag", 0.0, NumberRange(0.0, 1e3), "1/s", "How much the air holds it back"),
    _spring("max_angle", 90.0, NumberRange(0.0, 170.0), "degrees",
            "The most a bone leaves its keys"),
    _spring("radius", 0.0, _LENGTH, "m", "Of its bones, for collisions. At 0 it is fitted"),
)
"""In the order of the add-on's panel."""
# fmt: on

VECTORS = tuple(p.key for p in PROPERTIES if p.kind in ("vector", "flags"))
"""Each stands for three numbers, which can also be given one by one, as `NAME_x` and so on."""

KEYS = {p.key: p for p in PROPERTIES} | {
    p.key + axis: dataclasses.replace(p, key=p.key + axis, kind="number", default=p.default[index])
    for p in PROPERTIES
    if p.key in VECTORS
    for index, axis in enumerate(AXES)
}
NUMBERS = {key: p.range or _SHARE for key, p in KEYS.items() if p.kind in ("number", "flag")}
SYNONYMS = {"convex_hull": "hull", "convex": "hull", "cube": "box", "triangle_mesh": "mesh"}


def is_ours(key: str) -> bool:
    """Whether a custom property, or the component `key/0` of one, is in the vocabulary."""
    return word(key.partition("/")[0]) in KEYS


def in_game_axes(key: str) -> str:
    """The key of the same component in the game's axes. Stored ones are along Blender's."""
    if key[:-2] not in VECTORS:
        return key
    row = BLENDER.to(game_axes()).matrix[AXES.index(key[-2:])]
    return key[:-2] + AXES[int(abs(row).argmax())]


def make_drive(settings: Mapping[str, Any]) -> Drive:
    """The drive that some properties describe, with vectors given by component."""
    drive = Drive.preset(settings["follow_preset"]) if "follow_preset" in settings else Drive()
    return changed_drive(drive, settings)


def changed_drive(drive: Drive, settings: Mapping[str, Any]) -> Drive:
    changes: dict[str, Any] = {}
    for key, value in settings.items():
        name = key.removeprefix(PREFIX)
        if name in _DRIVE_FIELDS:
            changes[name] = value >= 0.5 if KEYS[key].kind == "flag" else value
        elif name[:-2] in _DRIVE_FIELDS:
            parts = changes.setdefault(name[:-2], list(getattr(drive, name[:-2])))
            parts[AXES.index(name[-2:])] = value
    return drive.replace(**changes) if changes else drive


def drive_properties(drive: Drive, strength: float = 1.0) -> dict[str, Any]:
    """The fewest custom properties that give this drive and strength."""
    settings, to_stored = dataclasses.asdict(drive), game_axes().to(BLENDER)
    for name, value in settings.items():
        if PREFIX + name in VECTORS:
            settings[name] = tuple(to_stored.size(value).tolist())

    def spelled(preset: str | None) -> dict[str, Any]:
        base = dataclasses.asdict(Drive.preset(preset) if preset else Drive())
        return ({"follow_preset": preset} if preset else {}) | {
            PREFIX + name: "inf" if value == math.inf else value
            for name, value in settings.items()
            if value != base[name]
        }

    fewest = min(map(spelled, (None, *PRESETS)), key=len)
    return fewest | ({"follow_strength": strength} if strength != 1 else {})
