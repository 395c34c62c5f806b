"""Brings to rest a body that a stalled winch or a stretched rope presses against something.

Bullet has no rolling resistance, and the rope does work on each overlap that Bullet undoes.
Left alone, a round body would rock under a ledge for ever, and ever harder.
"""

import math

from panda3d.core import LVector3f

from followrig.rope.attachments import BodyEnd, End

CALM_SPEED = 2.0
"""m/s. Rocking loses 63% in the time that the pressure would take to give the body this speed."""

WHIRL = 0.25
"""rad/s. A faster anchor is left alone: Bullet's contact spins up a pair that turns as one."""


def calm(body: BodyEnd, anchor: End | None, outward: LVector3f, pressure: float) -> None:
    """Damp spin and motion across the rope, relative to the anchor. A dynamic one feels it too.

    `pressure` is the impulse with which the obstacle held the body back in the last step.
    """
    if not body.body.dynamic:
        return
    node = body.node
    share = 1 - math.exp(-pressure / (node.get_mass() * CALM_SPEED))
    slip, spin = LVector3f(node.get_linear_velocity()), LVector3f(node.get_angular_velocity())
    other, arm = None, LVector3f()
    if isinstance(anchor, BodyEnd) and anchor.body.dynamic:
        other, arm = anchor.node, body.centre - anchor.centre
        if other.get_angular_velocity().length() > WHIRL:
            return
        slip -= other.get_linear_velocity() + other.get_angular_velocity().cross(arm)
        spin -= other.get_angular_velocity()
    elif anchor:
        slip -= anchor.present_velocity()
    slip -= outward * slip.dot(outward)

    way, axis = slip.normalized(), spin.normalized()
    give, turn = 1 / node.get_mass(), node.get_inv_inertia_tensor_world().xform(axis).dot(axis)
    if other:
        inverse, lever = other.get_inv_inertia_tensor_world(), arm.cross(way)
        give += 1 / other.get_mass() + inverse.xform(lever).dot(lever)
        turn += inverse.xform(axis).dot(axis)
    impulse, twist = slip * (share / give), spin * (share / turn if turn > 0 else 0.0)
    node.apply_central_impulse(-impulse)
    node.apply_torque_impulse(-twist)
    if other:
        other.apply_central_impulse(impulse)
        other.apply_torque_impulse(twist + arm.cross(impulse))
