"""Reads the limits and drives of a KHR or OMI joint.

The two drafts have the same words. But OMI's files come from Godot, whose add-on copies its own
joints' numbers in and out as they stand, so there they mean what they mean to Godot.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

from followrig.base.errors import FollowRigError
from followrig.formats.fields import JsonObject
from followrig.formats.physics import JointDrive, JointLimit
from followrig.formats.physics_numbers import number, unlimited

JointSettings = tuple[tuple[JointLimit, ...], tuple[JointDrive, ...]]

MAX_ENTRIES = 32
"""Of one joint's limits, and of its drives."""

GODOT_MAX_SOFTNESS = 16.0
"""Godot writes a bias or a softness as `stiffness`. Those only tune its solver, and the limit is
rigid. Its editor allows none above this, so a greater stiffness is a true spring's, in N/m."""

GODOT_RATE = 60.0
"""Steps a second, by default. Godot gives the strength of a hinge's motor as an impulse a step."""


def khr_joint(data: JsonObject) -> JointSettings:
    limits = []
    for item in _entries(data, "limits"):
        low, high = number(item, "min", -math.inf), number(item, "max", math.inf)
        if low > high:
            raise item.wrong("max", f"at least its min, {low:g}")
        limits += [JointLimit(axes, low, high, *_spring(item)) for axes in _axes(item)]
    return tuple(limits), tuple(map(_drive, _entries(data, "drives")))


def omi_joint(data: JsonObject) -> JointSettings:
    limits = _godot_limits(_entries(data, "limits"), ("min", "max"), math.inf)
    locked = {limit.axes[0] for limit in limits if limit.low == limit.high == 0}
    drives = [_godot_drive(item, locked) for item in _entries(data, "drives")]
    return limits, tuple({drive.axis: drive for drive in drives}.values())


def early_omi_joint(data: JsonObject, shared: JsonObject) -> JointSettings:
    """An earlier draft lists `constraints` on the node, in full or as indices into `shared`."""
    table, constraints = shared.array("constraints"), []
    for place, item in enumerate(data.array("constraints")):
        if type(item) in (int, float) and item in range(len(table)):
            constraints.append(JsonObject(table[int(item)], f"{shared.at('constraints')}[{item}]"))
        else:
            constraints.append(JsonObject(item, f"{data.at('constraints')}[{place}]"))
    return _godot_limits(constraints, ("lowerLimit", "upperLimit"), 0.0), ()


def _godot_limits(
    items: Iterable[JsonObject], keys: tuple[str, str], default: float
) -> tuple[JointLimit, ...]:
    """Godot limits each axis by itself, by the last entry that names it. It measures angles
    clockwise, and frees an axis whose lower limit is above its upper one."""
    by_axis = {}
    for item in items:
        low, high = number(item, keys[0], -default), number(item, keys[1], default)
        stiffness, damping = _spring(item)
        spring = (stiffness, damping) if stiffness > GODOT_MAX_SOFTNESS else (math.inf, 0.0)
        for axis in (axis for axes in _axes(item) for axis in axes):
            span = (low, high) if axis < 3 else (-high, -low)
            by_axis[axis] = JointLimit((axis,), *span, *spring)
    return tuple(limit for _, limit in sorted(by_axis.items()) if limit.low <= limit.high)


def _godot_drive(data: JsonObject, locked: set[int]) -> JointDrive:
    drive = _drive(data)
    if "velocityTarget" in data and not (drive.stiffness or drive.damping):
        drive = replace(drive, damping=math.inf)  # A motor holds its speed, up to its force.
        if drive.axis == 2 and locked == {0, 1, 2, 3, 4}:
            # The add-on calls the motor of a hinge linear, though only the turn about Z is free.
            drive = replace(drive, axis=5, max_force=drive.max_force * GODOT_RATE)
    if drive.axis >= 3:
        drive = replace(drive, position=-drive.position, speed=-drive.speed)
    return drive


def _entries(data: JsonObject, key: str) -> list[JsonObject]:
    if len(data.array(key)) > MAX_ENTRIES:
        raise data.wrong(key, f"a list of at most {MAX_ENTRIES}")
    return data.children(key)


def _axes(limit: JsonObject) -> list[tuple[int, ...]]:
    """Its linear axes and its angular ones, as `JointLimit` numbers them, where it has any."""
    groups = [
        tuple(first + axis for axis in sorted(set(axes)))
        for first, key in ((0, "linearAxes"), (3, "angularAxes"))
        if (axes := limit.indices(key, 3, "axes"))
    ]
    if not groups:
        raise FollowRigError(f"{limit.place} must have linearAxes or angularAxes")
    return groups


def _spring(limit: JsonObject) -> tuple[float, float]:
    return unlimited(limit, "stiffness"), number(limit, "damping", 0, low=0)


def _drive(data: JsonObject) -> JointDrive:
    angular = data.choice("type", ("linear", "angular")) == "angular"
    return JointDrive(
        axis=data.index("axis", 3, "axes") + 3 * angular,
        position=number(data, "positionTarget", 0),
        speed=number(data, "velocityTarget", 0),
        stiffness=number(data, "stiffness", 0, low=0) if "positionTarget" in data else 0.0,
        damping=number(data, "damping", 0, low=0),
        max_force=unlimited(data, "maxForce"),
        per_mass=data.choice("mode", ("force", "acceleration")) == "acceleration",
    )
