"""The limits of constraints mean the same on every build of Bullet."""

import pytest
from panda3d.bullet import (
    BulletGenericConstraint,
    BulletRigidBodyNode,
    BulletSphereShape,
    BulletWorld,
)
from panda3d.core import TransformState

from followrig.bullet.versions import motor_limit_per_impulse


@pytest.mark.parametrize("h", [1 / 30, 1 / 240])
@pytest.mark.parametrize("by_threshold", [False, True])
def test_a_capped_motor_applies_the_impulse_that_was_asked_for(h, by_threshold):
    bullet, node = BulletWorld(), BulletRigidBodyNode("ball")
    node.add_shape(BulletSphereShape(1))
    node.set_mass(2)
    bullet.attach(node)
    joint = BulletGenericConstraint(node, TransformState.make_identity(), True)
    joint.set_linear_limit(0, 1, -1)
    linear, angular = joint.get_translational_limit_motor(), joint.get_rotational_limit_motor(0)
    limit = 1e30 if by_threshold else 0.5 * motor_limit_per_impulse(h)
    linear.set_motor_enabled(0, True)
    linear.set_target_velocity((100, 0, 0))
    linear.set_max_motor_force((limit, 0, 0))
    angular.set_motor_enabled(True)
    angular.set_target_velocity(100)
    angular.set_max_motor_force(limit)
    if by_threshold:
        joint.set_breaking_threshold(0.5)
    bullet.attach(joint)
    bullet.do_physics(h, 0)
    bullet.remove(joint)
    assert node.get_linear_velocity().length() * 2 == pytest.approx(0.5)
    assert node.get_angular_velocity().length() * node.get_inertia().x == pytest.approx(0.5)
