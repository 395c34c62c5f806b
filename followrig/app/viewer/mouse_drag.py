"""Takes hold of a point of a body and pulls it about, as a mouse does in an editor."""

import numpy as np
from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LPoint3f, LVector3f, NodePath

from followrig.bullet.queries import ray
from followrig.world.world import World

RATE = 18.0
"""rad/s, of the critically damped spring between the point and the hand."""
STRENGTH = 250.0
"""m/s^2, times the body's mass: enough to pull a default follower off its target."""
STEADYING = 5.0
"""Per second: the damping of spin, without which what is held by a corner would flail."""


class Hand:
    def __init__(self, world: World) -> None:
        self._world = world
        self.body: NodePath | None = None
        self.goal = LPoint3f()
        """Where the point that is held should go."""
        self._local = LPoint3f()
        world.before_step.connect(self._pull)

    @property
    def point(self) -> LPoint3f:
        """Where the point that is held is."""
        return (
            self.goal
            if self.body is None
            else NodePath().get_relative_point(self.body, self._local)
        )

    def take(self, near: LPoint3f, far: LPoint3f) -> NodePath | None:
        """Hold the first thing on a line, if that is a dynamic body. Returns the body."""
        hit = ray(self._world.bullet, near, far)
        self.body = None
        if hit and mass_of(hit.body) > 0:
            self.body, self.goal = hit.body, hit.point
            self._local = self.body.get_relative_point(NodePath(), self.goal)
        return self.body

    def _pull(self, world: World) -> None:
        node = self.body.node() if self.body is not None and self.body.has_parent() else None
        if self.body is None or not isinstance(node, BulletRigidBodyNode) or not node.get_mass():
            self.body = None
            return
        node.set_angular_velocity(node.get_angular_velocity() / (1 + STEADYING * world.step_size))
        arm = self.point - self.body.get_pos(NodePath())
        velocity = node.get_linear_velocity() + node.get_angular_velocity().cross(arm)
        change = ((self.goal - self.point) * RATE**2 - velocity * (2 * RATE)) * world.step_size
        # An impulse J at the point changes its velocity by J / m + (I^-1 (arm x J)) x arm.
        cross = np.cross(np.eye(3), np.array(arm))
        turning = cross @ np.array(node.get_inv_inertia_tensor_world()) @ cross.T
        impulse = np.linalg.solve(np.eye(3) / node.get_mass() + turning, np.array(change))
        most = STRENGTH * node.get_mass() * world.step_size
        node.set_active(True)
        node.apply_impulse(
            LVector3f(*impulse * (most / max(float(np.linalg.norm(impulse)), most))), arm
        )


def throw(body: NodePath, velocity: LVector3f, radius: float) -> None:
    """Set a ball flying, swept so that it cannot pass through thin things."""
    node = body.node()
    assert isinstance(node, BulletRigidBodyNode)
    node.set_ccd_motion_threshold(radius / 2)
    node.set_ccd_swept_sphere_radius(0.8 * radius)
    node.set_linear_velocity(velocity)


def mass_of(body: NodePath) -> float:
    node = body.node()
    return node.get_mass() if isinstance(node, BulletRigidBodyNode) else 0.0
