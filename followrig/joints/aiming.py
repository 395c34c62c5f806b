"""Aims a joint's limits and motors: where each row acts in a step, and what it is to do there."""

from __future__ import annotations

from collections.abc import Sequence
from math import atan2, inf, remainder, tau
from typing import Any

from followrig.base.indices import Index
from followrig.base.poses import Pose
from followrig.base.vectors import ZERO, Vector, along, as_vector, cross, dot, norm, scaled, unit
from followrig.joints.rows import ERP, Row, closing_speed, pose_of_body
from followrig.joints.settings import ANGULAR, LINEAR, Limit, Motor

Task = tuple[float, float, float, float, float, bool]
"""What an aimed row is to do in one step: push with resistance * (speed - its speed after it).

These are the speed, the resistance, the damping, the least and the greatest impulse, and whether
the rates are per mass. For a spring of stiffness k and damping c, the resistance is c + k h. A
rigid row's is infinite.
"""

IDLE = (0.0, inf, 0.0, 0.0, 0.0, False)

Barriers = list[tuple[bool, Vector, float]]
"""The rigid stops: whether each is angular, its direction and its speed."""


def aim(joint: Any, h: float) -> list[tuple[float, ...]]:
    """Place a `Coupling`'s rows for this step. Gives the direction, point and task of each."""
    first, second = pose_of_body(joint.anchors[0]), pose_of_body(joint.anchors[1])
    on_first: Pose = joint.anchor_poses[0]
    on_second: Pose = joint.anchor_poses[1]
    a, b = on_first.then(first), on_second.then(second)
    point, barriers = b.origin, []
    aims: list[tuple[float, ...]] = []
    row: Row
    direction: Vector
    for stop, row in joint.stops:
        value, direction = measure(joint, stop.axes, a, b, stop.cone_axis)
        # A distance or a swing cannot go under 0, so there it needs no stop.
        low = stop.low if len(stop.axes) == 1 or stop.low > 0 else -inf
        if low < stop.high and stop.high - value < value - low:
            gap, direction = stop.high - value, scaled(direction, -1.0)
        else:
            gap = value - min(low, stop.high)
        task = _stop_task(stop, gap, joint.breaking[row.angular], h) if norm(direction) else IDLE
        if task is not IDLE and stop.stiffness == inf:
            barriers.append((row.angular, direction, task[0]))
        row.place(first, second, point, direction)
        aims.append((direction.x, direction.y, direction.z, point.x, point.y, point.z, *task))
    for motor, row in joint.drives:
        direction = _axis(a, motor.axis)
        task = _motor_task(joint, motor, a, b, barriers, h)
        if motor.damping == inf:
            joint.asked.append((motor.axis, row, task[0]))
            task = (task[0] + ERP * joint.state.lags[motor.axis] / h, *task[1:])
        row.place(first, second, point, direction)
        aims.append((direction.x, direction.y, direction.z, point.x, point.y, point.z, *task))
    return aims


def measure(
    joint: Any, axes: Sequence[int], a: Pose, b: Pose, cone_axis: Sequence[float] | None = None
) -> tuple[float, Vector]:
    """A `Limit`'s measure of two frames, and the unit vector along or about which it grows."""
    if axes[0] in LINEAR:
        offset, part = along(b.origin, a.origin, -1.0), ZERO
        if len(axes) == 1:
            return dot(offset, _axis(a, axes[0])), _axis(a, axes[0])
        for axis in axes:
            part = along(part, _axis(a, axis), dot(offset, _axis(a, axis)))
        return norm(part), unit(part, 0.0)
    if len(axes) == 2:
        middle = as_vector(cone_axis or [axis not in axes for axis in ANGULAR])
        first, second = a.direction(middle), b.direction(middle)
        normal = cross(first, second)
        return atan2(norm(normal), dot(first, second)), unit(normal, 0.0)
    if len(axes) == 3:
        turn = a.rotation_to(b)
        return norm(turn), unit(turn, 0.0)
    u, v = axes[0] + 1, axes[0] + 2
    sine = dot(_axis(b, u), _axis(a, v)) - dot(_axis(b, v), _axis(a, u))
    twist = atan2(sine, dot(_axis(b, u), _axis(a, u)) + dot(_axis(b, v), _axis(a, v)))
    if axes[0] == joint.hinge:
        twist = joint.state.angle + remainder(twist - joint.state.angle, tau)
    return twist, unit(along(_axis(a, axes[0]), _axis(b, axes[0]), 1.0), 0.0)


def _axis(frame: Pose, axis: Index) -> Vector:
    return frame.x if axis % 3 == 0 else frame.y if axis % 3 == 1 else frame.z


def _stop_task(stop: Limit, gap: float, max_force: float, h: float) -> Task:
    """`gap` is how far the limit is from being reached, and is negative once it is passed."""
    cap, two_way = max_force * h, stop.low >= stop.high
    least = -cap if two_way else 0.0
    if gap == inf:
        return IDLE
    if stop.stiffness == inf:
        return -ERP * gap / h if two_way else -closing_speed(gap, h), inf, 0.0, least, cap, False
    resistance = stop.damping + stop.stiffness * h
    if not resistance or (gap > 0 and not two_way):
        return IDLE
    return -stop.stiffness * gap / resistance, resistance, stop.damping, least, cap, False


def _motor_task(joint: Any, motor: Motor, a: Pose, b: Pose, barriers: Barriers, h: float) -> Task:
    angular = motor.axis in ANGULAR
    cap = min(motor.max_force, joint.breaking[angular]) * h
    resistance = motor.damping + motor.stiffness * h
    if not resistance or motor.axis not in joint.free:
        return IDLE
    if resistance < inf:
        offset = motor.position - measure(joint, (motor.axis,), a, b)[0]
        if motor.speed and angular:
            # Whole turns would wind up the spring of a drive that is meant to keep turning.
            offset = remainder(offset, tau)
        speed = (motor.stiffness * offset + motor.damping * motor.speed) / resistance
        return speed, resistance, motor.damping, -cap, cap, motor.per_mass
    speed = motor.speed
    if motor.max_force == inf and barriers:
        # No stop could hold a motor of unlimited force, so it asks only for what they allow.
        velocity = ZERO
        for peer, _ in joint.drives:
            if (peer.axis in ANGULAR) == angular:
                velocity = along(velocity, _axis(a, peer.axis), peer.speed)
        for kind, direction, least in barriers:
            if kind == angular:
                velocity = along(velocity, direction, max(least - dot(velocity, direction), 0.0))
        speed = dot(velocity, _axis(a, motor.axis))
    return speed, inf, 0.0, -cap, cap, False
