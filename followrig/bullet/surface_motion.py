"""How a body carries a point through one step. It goes by velocity, so a teleport has none."""

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LPoint3f, LQuaternionf, LVector3f, NodePath


def is_moving(node: BulletRigidBodyNode) -> bool:
    return bool(node.linear_velocity.length_squared() or node.angular_velocity.length_squared())


def is_conveyor(node: BulletRigidBodyNode) -> bool:
    """Whether a body is static and has a velocity, which is then that of its surface alone."""
    return not (node.get_inv_mass() or node.is_kinematic()) and is_moving(node)


def travels(node: BulletRigidBodyNode) -> bool:
    """Whether a body itself moves, and takes along what is tied to it."""
    return is_moving(node) and not is_conveyor(node)


def step_turn(node: BulletRigidBodyNode, h: float) -> LQuaternionf:
    spin, turn = node.get_angular_velocity(), LQuaternionf(LQuaternionf.ident_quat())
    if spin.length() > 1e-9:
        turn.set_from_axis_angle_rad(spin.length() * h, spin.normalized())
    return turn


def surface_velocity(
    node: BulletRigidBodyNode, point: LPoint3f, h: float, *, stepped: bool = False
) -> LVector3f:
    """Along the chord of the point's path: on a turntable, the tangent would spiral out.

    `point` is where the step starts. The body's NodePath is where it ends if it has `stepped`,
    and always if it is kinematic.
    """
    velocity = node.get_linear_velocity()
    lever = point - NodePath.any_path(node).get_pos(NodePath())
    if node.is_kinematic() or (stepped and not is_conveyor(node)):
        lever += velocity * h
    return LVector3f(velocity + (step_turn(node, h).xform(lever) - lever) / h)
