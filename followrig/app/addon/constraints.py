"""Blender's Rigid Body Constraints, written as the joints of KHR_physics_rigid_bodies.

Both frames of a joint keep the constraint's own axes, so axis 2 is the Z that Blender draws. The
signs and units here are those that Blender's simulation shows, to which the tests hold them.
"""

from collections.abc import Iterator
from typing import Any

import bpy

from followrig.app.addon.settings import Reference, plain
from followrig.app.addon.tree import File, Scene

_AXES = ("lin_x", "lin_y", "lin_z", "ang_x", "ang_y", "ang_z")
_LIMITABLE = {
    "HINGE": ("ang_z",),
    "SLIDER": ("lin_x",),
    "PISTON": ("lin_x", "ang_x"),
    "GENERIC": _AXES,
    "GENERIC_SPRING": _AXES,
}
"""By type, the axes that are free unless their limit is ticked."""
_FREE = {"POINT": _AXES[3:], "MOTOR": _AXES}
_MOTOR_GAIN = 1e4
"""Per second. The draft's motor is a damper, which this makes as good as rigid."""


def ends(obj: Any) -> list[Reference]:
    """The objects that an object's constraint joins."""
    constraint = obj.rigid_body_constraint
    if constraint is None or not constraint.enabled:
        return []
    return [Reference(end) for end in (constraint.object1, constraint.object2) if end]


def notes(obj: Any) -> Iterator[str]:
    constraint = obj.rigid_body_constraint
    if constraint.enabled and not ends(obj):
        yield "its constraint joins nothing: set First or Second"
    if constraint.type == "GENERIC_SPRING" and constraint.spring_type == "SPRING1":
        yield "the damping of a Blender 2.7 spring is not exported: set its Type to Blender 2.8"


def write(file: File, scene: Scene, entry: Any, extras: dict[str, Any], unit: float) -> None:
    """`extras` are the joint's custom properties. A missing end is the world. Limits and
    speeds are multiplied by `unit`, as they do not scale with the nodes."""
    obj = entry.blender_object
    constraint = obj.rigid_body_constraint
    frame = file.world(file.index(entry)) @ file.axes
    first, second = (
        file.add_frame(scene, file.index(end and scene.find(Reference(end), entry)), name, frame)
        for end, name in (
            (constraint.object1, f"{obj.name} joint"),
            (constraint.object2, f"{obj.name} joint end"),
        )
    )
    description = {
        "limits": list(_limits(constraint, unit)),
        "drives": list(_drives(constraint, unit)),
    }
    file.physics(first)["joint"] = {
        "connectedNode": second,
        "joint": file.share("physicsJoints", description),
        "enableCollision": not constraint.disable_collisions,
    }
    if constraint.use_breaking:
        # Blender's threshold is an impulse for each of its substeps.
        render, world = bpy.context.scene.render, bpy.context.scene.rigidbody_world
        rate = render.fps / render.fps_base * (world.substeps_per_frame if world else 10)
        extras = {"follow_joint_break_force": plain(constraint.breaking_threshold * rate)} | extras
    file.node(first).extras = extras or None


def _limits(constraint: Any, unit: float) -> Iterator[dict[str, Any]]:
    kind = constraint.type
    for place, axis in enumerate(_AXES):
        low = high = 0.0
        if axis in _LIMITABLE.get(kind, ()):
            low, high = (getattr(constraint, f"limit_{axis}_{end}") for end in ("lower", "upper"))
            if not getattr(constraint, f"use_limit_{axis}") or low > high:
                continue
            if place >= 3 and kind != "PISTON":  # Blender counts these angles clockwise.
                low, high = -high, -low
        elif axis in _FREE.get(kind, ()):
            continue
        axes, scale = ("angularAxes", 1.0) if place >= 3 else ("linearAxes", unit)
        yield {axes: [place % 3], "min": plain(low * scale), "max": plain(high * scale)}


def _drives(constraint: Any, unit: float) -> Iterator[dict[str, Any]]:
    if constraint.type == "MOTOR":
        for short, kind, scale in (("lin", "linear", unit), ("ang", "angular", 1.0)):
            if getattr(constraint, f"use_motor_{short}"):
                speed = getattr(constraint, f"motor_{short}_target_velocity") * scale
                yield {
                    "type": kind,
                    "mode": "acceleration",
                    "axis": 0,
                    # It is the first body that goes forward, and Max Impulse acts as a force.
                    "velocityTarget": -plain(speed),
                    "maxForce": plain(getattr(constraint, f"motor_{short}_max_impulse")),
                    "damping": _MOTOR_GAIN,
                }
    for place, axis in enumerate(_AXES if constraint.type == "GENERIC_SPRING" else ()):
        name = axis.removeprefix("lin_")
        if getattr(constraint, f"use_spring_{name}"):
            damping = getattr(constraint, f"spring_damping_{name}")
            yield {
                "type": "angular" if place >= 3 else "linear",
                "mode": "force",
                "axis": place % 3,
                "positionTarget": 0.0,
                "velocityTarget": 0.0,
                "stiffness": plain(getattr(constraint, f"spring_stiffness_{name}")),
                "damping": plain(damping) if constraint.spring_type == "SPRING2" else 0.0,
            }
