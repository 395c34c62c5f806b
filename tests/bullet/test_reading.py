"""What is read from Bullet's memory is what Panda3D's getters give."""

import random

import numpy as np
import pytest
from panda3d import bullet
from panda3d.core import NodePath

from followrig.base.vectors import Vector
from followrig.bullet import reading


def random_body(dice):
    def vector():
        return tuple(dice.uniform(-2, 2) for _ in range(3))

    node = bullet.BulletRigidBodyNode("body")
    node.add_shape(bullet.BulletBoxShape((0.6, 0.8, 1)))
    node.set_mass(dice.choice([0, 0.3, 70]))
    NodePath(node).set_pos_hpr(vector(), tuple(90 * angle for angle in vector()))
    node.set_kinematic(dice.random() < 0.2)
    node.set_collision_response(dice.random() < 0.8)
    node.set_linear_velocity(vector())
    node.set_angular_velocity(vector())
    node.set_gravity(vector())
    node.apply_force(vector(), vector())
    node.set_restitution(dice.random())
    node.set_ccd_motion_threshold(dice.choice([0, 0.1]))
    node.set_active(dice.random() < 0.7, True)
    return node


def test_bodies_read_as_their_getters_do():
    dice = random.Random(0)
    nodes = [random_body(dice) for _ in range(60)]
    for node in nodes:
        assert reading.mass_of(node) == node.get_mass()
        assert reading.restitution_of(node) == node.get_restitution()
        assert reading.is_dynamic(node) == (node.get_mass() > 0 and not node.is_kinematic())
        assert reading.is_solid(node) == node.get_collision_response()
        assert tuple(reading.velocity_of(node)) == tuple(node.get_linear_velocity())
        assert tuple(reading.spin_of(node)) == tuple(node.get_angular_velocity())
        assert tuple(reading.gravity_of(node)) == tuple(node.get_gravity())
        assert tuple(reading.inertia_of(node)) == pytest.approx(tuple(node.get_inertia()))
        assert reading.speed_of(node) == pytest.approx(node.get_linear_velocity().length())
        assert reading.spin_rate_of(node) == pytest.approx(node.get_angular_velocity().length())
        expected = node.get_transform().get_mat().xform_point((1, 2, 3))
        found = reading.body_pose(node).point(Vector(1, 2, 3))
        assert tuple(found) == pytest.approx(tuple(expected), abs=1e-5)
        pose = reading.body_pose(node)
        axes = np.array([tuple(pose.x), tuple(pose.y), tuple(pose.z)])
        assert np.abs(axes @ axes.T - np.eye(3)).max() < 1e-14
        assert tuple(reading.position_of(node)) == tuple(node.get_transform().get_pos())
    assert reading.awake_among(nodes) == [node for node in nodes if node.is_active()]
    assert reading.asleep_among(nodes) == [node for node in nodes if not node.is_active()]
    assert reading.kinematic_among(nodes) == [node for node in nodes if node.is_kinematic()]
    assert reading.static_among(nodes) == [n for n in nodes if n.static and not n.kinematic]
    assert reading.with_ccd(nodes) == [node for node in nodes if node.get_ccd_motion_threshold()]
    loads = sum(n.get_total_force().length() ** 2 + n.total_torque.length() ** 2 for n in nodes)
    assert reading.squared_loads(nodes) == pytest.approx(loads, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("mass", 3),
        ("inertia", (1, 2, 3)),
        ("gravity", (0, 1, 0)),
        ("linear_damping", 0.1),
        ("angular_damping", 0.1),
        ("linear_factor", (1, 0, 1)),
        ("angular_factor", (1, 1, 0)),
        ("kinematic", True),
    ],
)
def test_each_setting_shows_and_motion_does_not(name, value):
    node = bullet.BulletRigidBodyNode("body")
    node.add_shape(bullet.BulletSphereShape(1))
    node.set_mass(1)
    before = reading.settings_of(node)
    node.set_linear_velocity((1, 2, 3))
    assert reading.settings_of(node) == before
    setattr(node, name, value)
    assert reading.settings_of(node) != before


def test_a_scan_follows_manifolds_as_bodies_come_and_go():
    dice, world, scanner = random.Random(1), bullet.BulletWorld(), reading.Scanner()
    direction, seen = Vector(0.6, 0, -0.8), 0
    for _ in range(80):
        world.attach(random_body(dice))
        if world.get_num_rigid_bodies() > 10:
            world.remove(dice.choice(world.get_rigid_bodies()))
        world.do_physics(0.01, 0)
        pairs = scanner.scan(world)
        for (a, b, own), manifold in zip(pairs, world.get_manifolds(), strict=True):
            assert (a, b) == (manifold.get_node0(), manifold.get_node1())
            points = manifold.get_manifold_points()
            assert reading.least_gap(own) == min((p.distance for p in points), default=float("inf"))
            most = max((p.normal_world_on_b.dot(tuple(direction)) for p in points), default=-1)
            assert reading.most_along(own, direction) == pytest.approx(most, abs=1e-6)
            assert ((a, b, own) in reading.with_points(pairs)) == bool(points)
            seen += len(points)
    assert seen > 100


def test_what_is_no_rigid_body_is_refused_and_not_read():
    ghost = bullet.BulletGhostNode("ghost")
    assert not reading.is_dynamic(ghost)
    assert not reading.is_solid(ghost)
    for read in (reading.mass_of, reading.velocity_of, reading.least_gap):
        with pytest.raises((TypeError, AttributeError)):
            read(ghost)
