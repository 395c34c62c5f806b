"""The settings of an object or a pose bone, `owner.followrig`, made from the reader's schema."""

import json
import math
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy import props

VERSION = 1
"""Of the settings as a .blend file stores them."""

SCHEMA = json.loads(Path(__file__).with_name("schema.json").read_text(encoding="utf-8"))
ROWS: dict[str, dict[str, Any]] = {row["key"]: row for row in SCHEMA["properties"]}
PRESETS: dict[str, dict[str, float]] = SCHEMA["presets"]
OVERRIDABLE = {"override": {"LIBRARY_OVERRIDABLE"}}
"""Without this, a library override can neither set a property nor save it."""
AXES = ("_x", "_y", "_z")

_ROLES = (
    ("NONE", "None", "No body, unless it has Blender's own Rigid Body", 0),
    ("STATIC", "Static", "Never moves: a floor or a wall", 1),
    ("FREE", "Free", "Falls, and is pushed about", 2),
    ("FOLLOWER", "Follower", "Chases keys, and yields to what is in its way", 3),
)
_UNITS = {
    "kg": "MASS",
    "m": "LENGTH",
    "s": "TIME_ABSOLUTE",
    "m/s": "VELOCITY",
    "m/s^2": "ACCELERATION",
}
IN_RIGID_BODY = ("mass", "friction", "restitution", "linear_damping", "angular_damping")
_LENGTHS = ("m", "m/s", "m/s^2")
_UNSET = "default"
_TUNED = {key for values in PRESETS.values() for key in values}
_FORMER_DEFAULTS = {"follow_jump_speed": 2.05}
"""In 0.2, choosing a preset also stored the default of each number that it does not set."""
_FIRST_LIMIT = 100.0
"""What a limit that is off by default shows."""


class AddonError(Exception):
    """Its text tells the animator what to do."""


class Reference(NamedTuple):
    """An object, or one of its bones."""

    object: Any
    bone: str = ""

    @property
    def name(self) -> str:
        return self.bone or str(self.object.name)


def is_bone(owner: Any) -> bool:
    return isinstance(owner, bpy.types.PoseBone)


def rigid_body(owner: Any) -> Any:
    return None if is_bone(owner) else owner.rigid_body


def is_body(owner: Any) -> bool:
    return owner.followrig.role != "NONE" or rigid_body(owner) is not None


def is_static(owner: Any) -> bool:
    body, role = rigid_body(owner), owner.followrig.role
    return bool(body.type == "PASSIVE" and role != "FOLLOWER" if body else role == "STATIC")


def rows_of(owner: Any, group: str) -> list[dict[str, Any]]:
    """The settings of a group that mean something for this owner, as it is now set."""
    settings = owner.followrig
    kinds = {"bone"} if is_bone(owner) else {"object", owner.type.lower()}
    rows = [row for row in ROWS.values() if row["group"] == group and kinds & set(row["on"])]
    if not rows:
        return []
    if group == "body":
        if not is_body(owner):  # A trigger has a collider too, and a body's part can opt out.
            return [ROWS["collider"]]
        hidden = IN_RIGID_BODY if rigid_body(owner) else ("mass",) * (settings.role == "STATIC")
        hidden += () if is_static(owner) else ("follow_surface_velocity",)
        if is_static(owner) or settings.role == "FOLLOWER":
            hidden += ("follow_start_velocity", "follow_start_spin")
        return [row for row in rows if row["key"] not in hidden]
    if group == "follower":
        return rows if settings.role == "FOLLOWER" else []
    if group == "joint":
        return rows if owner.rigid_body_constraint else []
    # A group that begins with a switch or a picker is off until that is set.
    off = rows[0]["kind"] in ("flag", "node") and not getattr(settings, rows[0]["key"])
    return rows[:1] if off else rows


def all_rows(owner: Any) -> Iterator[dict[str, Any]]:
    for group in dict.fromkeys(row["group"] for row in ROWS.values()):
        yield from rows_of(owner, group)


def is_limit(row: dict[str, Any]) -> bool:
    """Whether it has a tick box, `use_KEY`: a field of Blender's cannot hold infinity."""
    return bool(row["unlimited"])


def value_of(owner: Any, row: dict[str, Any], unit: float = 1.0) -> Any:
    """The value in force, where one of Blender's units is `unit` metres."""
    settings, key, kind = owner.followrig, row["key"], row["kind"]
    value = getattr(settings, key)
    if kind == "node":
        armature = value is not None and value.type == "ARMATURE"
        return value and Reference(value, getattr(settings, f"{key}_bone") if armature else "")
    if kind == "nodes":
        return [Reference(item.object) for item in value if item.object] or None
    if kind == "choice":
        return None if value == _UNSET else value
    if is_limit(row) and not getattr(settings, f"use_{key}"):
        return math.inf
    standard = PRESETS.get(settings.follow_preset, {}).get(key, row["default"])
    untouched = plain(value) in (standard, _FORMER_DEFAULTS.get(key))
    if untouched and standard != math.inf and (key in _TUNED or not settings.is_property_set(key)):
        return standard  # It is in metres already.
    scale = metres_in(row, unit)
    return plain(value if scale == 1 else np.multiply(value, scale).tolist())


def metres_in(row: dict[str, Any], unit: float) -> float:
    """What a field's number is multiplied by, as Blender does to show it."""
    return unit if row["unit"] in _LENGTHS else 1.0


def unit_of(scene: Any) -> float:
    """The metres in one of Blender's units."""
    units = scene.unit_settings
    return 1.0 if units.system == "NONE" else float(plain(units.scale_length))


def plain(value: Any) -> Any:
    """Blender's single-precision numbers as they were typed, and its arrays as lists."""
    if isinstance(value, float):
        return float(f"{value:.7g}")
    if isinstance(value, bpy.types.Object):
        return Reference(value)
    return value if isinstance(value, str | int) else [plain(part) for part in value]


def typed_properties(owner: Any) -> dict[str, Any]:
    """Those of ours among its plain custom properties, which need no add-on."""
    holder = owner.bone if is_bone(owner) else owner
    return {
        key: plain(value)
        for key, value in holder.items()
        if (key in ROWS or (key[:-2] in ROWS and key[-2:] in AXES))
        and value is not None
        and not hasattr(value, "to_dict")
    }


def properties(owner: Any, unit: float = 1.0) -> dict[str, Any]:
    """The custom properties that say what its panel does. Defaults are left out."""
    settings = owner.followrig
    if settings.version > VERSION:
        raise AddonError(f"{owner.name} was set up with a newer add-on: install that one")
    preset = PRESETS.get(settings.follow_preset, {})
    found = typed_properties(owner)
    for row in all_rows(owner):
        value = value_of(owner, row, unit)
        if value is not None and value != preset.get(row["key"], row["default"]):
            found[row["key"]] = "inf" if value == math.inf else value
    if settings.role != "NONE" and not rigid_body(owner):
        found["mass"] = 0.0 if settings.role == "STATIC" else plain(settings.mass)
    if settings.role == "FOLLOWER":
        found.setdefault("follow_target", "self")
    return found


def _on_change(then: Callable[[Any], None] | None = None) -> Callable[[Any, Any], None]:
    def update(settings: Any, _: Any) -> None:
        settings.version = max(settings.version, VERSION)
        if then:
            then(settings)

    return update


def _apply_preset(settings: Any) -> None:
    """So that the panel shows the numbers in force."""
    preset = PRESETS.get(settings.follow_preset, {})
    for key in _TUNED:
        if key not in preset:  # A stored default would outlast a change of that default.
            settings.property_unset(key)
            if is_limit(ROWS[key]):
                settings.property_unset(f"use_{key}")
        elif preset[key] == math.inf:
            setattr(settings, f"use_{key}", False)
        else:
            setattr(settings, key, preset[key])


def label_of(row: dict[str, Any]) -> str:
    words = row["key"].removeprefix("follow_").removeprefix(row["group"] + "_")
    return str(words.replace("_", " ").title())


def _fields(row: dict[str, Any]) -> dict[str, Any]:
    """Blender's properties for one row of the schema."""
    key, kind, default, unit = row["key"], row["kind"], row["default"], row["unit"]
    label = label_of(row)
    common = {
        "name": f"{label} ({unit})" if unit and unit not in _UNITS else label,
        "description": row["help"],
        "options": {"ANIMATABLE"} if row["keyable"] else set(),
        "update": _on_change(_apply_preset if key == "follow_preset" else None),
        **OVERRIDABLE,
    }
    if kind == "choice":
        choices = [_UNSET] * (default is None) + row["choices"]
        # A .blend file stores the number, which so stays the same as choices are added.
        items = [(c, c.title(), "", zlib.crc32(c.encode()) >> 8) for c in choices]
        return {key: props.EnumProperty(items=items, default=default or _UNSET, **common)}
    if kind == "node":
        return {
            key: props.PointerProperty(type=bpy.types.Object, **common),
            f"{key}_bone": props.StringProperty(
                name="Bone", description="A bone of the armature", **OVERRIDABLE
            ),
        }
    if kind == "nodes":
        common["update"] = _on_change(lambda settings: _append(settings, key))
        return {
            key: props.CollectionProperty(
                type=FollowrigListed, override={"LIBRARY_OVERRIDABLE", "USE_INSERTION"}
            ),
            f"add_{key}": props.PointerProperty(type=bpy.types.Object, **common),
        }
    if kind == "flag":
        return {key: props.BoolProperty(default=bool(default), **common)}
    if kind == "flags":
        flags = [bool(part) for part in default]
        return {key: props.BoolVectorProperty(default=flags, subtype="XYZ", **common)}
    common |= {"min": row["low"], "max": min(row["high"], 1e30), "unit": _UNITS.get(unit, "NONE")}
    if kind == "vector":
        return {key: props.FloatVectorProperty(default=default, subtype="XYZ", **common)}
    if not is_limit(row):
        subtype = "FACTOR" if (row["low"], row["high"]) == (0, 1) else "NONE"
        fields = {key: props.FloatProperty(default=default, subtype=subtype, **common)}
        if unit == "kg":  # Blender shows a mass times the cube of Unit Scale. This twin does not.
            fields[f"{key}_kg"] = props.FloatProperty(
                name=f"{label} (kg)",
                description=row["help"],
                options=set(),
                get=lambda settings: getattr(settings, key),
                set=lambda settings, value: setattr(settings, key, value),
                **OVERRIDABLE,
            )
        return fields
    common["update"] = _on_change(lambda settings: setattr(settings, f"use_{key}", True))
    limited = default != math.inf
    return {
        key: props.FloatProperty(default=default if limited else _FIRST_LIMIT, **common),
        f"use_{key}": props.BoolProperty(
            name=label,
            description="Untick for no limit",
            default=limited,
            options=set(),
            **OVERRIDABLE,
        ),
    }


def _append(settings: Any, key: str) -> None:
    """The picker at the end of a list adds to it, and entries that were cleared go."""
    picked, items = getattr(settings, f"add_{key}"), getattr(settings, key)
    if picked is not None:
        for index in reversed([i for i, item in enumerate(items) if item.object in (None, picked)]):
            items.remove(index)
        items.add().object = picked
        setattr(settings, f"add_{key}", None)


class FollowrigListed(bpy.types.PropertyGroup):
    __annotations__ = {
        "object": props.PointerProperty(type=bpy.types.Object, name="Object", **OVERRIDABLE)
    }


class FollowrigSettings(bpy.types.PropertyGroup):
    __annotations__ = {
        "version": props.IntProperty(options={"HIDDEN"}, **OVERRIDABLE),
        "role": props.EnumProperty(
            name="Body",
            description="What physics makes of this",
            items=_ROLES,
            options=set(),
            update=_on_change(),
            **OVERRIDABLE,
        ),
        **{name: field for row in ROWS.values() for name, field in _fields(row).items()},
    }


_register, _unregister = bpy.utils.register_classes_factory((FollowrigListed, FollowrigSettings))


def register() -> None:
    _register()
    for kind in (bpy.types.Object, bpy.types.PoseBone):
        kind.followrig = props.PointerProperty(type=FollowrigSettings, **OVERRIDABLE)


def unregister() -> None:
    del bpy.types.Object.followrig, bpy.types.PoseBone.followrig
    _unregister()
