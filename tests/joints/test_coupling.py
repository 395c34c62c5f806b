"""Joints as files give them: any limits and motors between two frames."""

import math

import numpy as np
import pytest
from panda3d.core import LMatrix4f
from support.scenes import G, box, position, run, spin

from followrig.joints.joint import join, rejoin
from followrig.joints.settings import ANGULAR, LINEAR, Limit, Motor

PIVOT, WELD = Limit(LINEAR, 0, 0), Limit(ANGULAR, 0, 0)


def joined(world, body, limits, motors=(), swapped=False, on_body=(0, 0, 0)):
    sim = world._impl
    sides = [(None, LMatrix4f.ident_mat())]
    sides.append((sim.bodies.track("body", body), LMatrix4f.translate_mat(*on_body)))
    (a, frame_a), (b, frame_b) = sides[::-1] if swapped else sides
    return join(sim, a, b, frame_a, frame_b, limits, motors)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize("axis", ANGULAR)
def test_any_axis_can_be_the_hinge_and_either_side_the_world(world, axis, swapped):
    body = box(world, (0.3, 0.2, 0.1))
    held = [PIVOT, *(Limit((other,), 0, 0) for other in ANGULAR if other != axis)]
    joint = joined(world, body, held, [Motor(axis, speed=3, damping=math.inf)], swapped)
    spins = run(world, 3, lambda: spin(body))[10:]
    assert abs(spins - np.eye(3)[axis - 3] * (-3 if swapped else 3)).max() < 0.02
    assert joint.position == pytest.approx(math.degrees(9), rel=0.005)


@pytest.mark.parametrize("swapped", [False, True])
def test_a_limit_on_three_linear_axes_is_a_rope(world, swapped):
    body = box(world, (0.5, 0.2, 0))
    joined(world, body, [Limit(LINEAR, high=1)], swapped=swapped, on_body=(0.5, 0.2, 0))
    reach = run(world, 3, lambda: np.linalg.norm(position(body)))
    assert reach[0] < 0.6 and 0.999 < reach.max() < 1.002


def test_a_limit_on_two_angular_axes_is_a_cone(world):
    body = box(world, (0, 0, 0.5), (0.2, 0.2, 1))
    joined(world, body, [PIVOT, Limit((3, 4), high=0.5)])
    body.node().set_angular_velocity((1, 2, 3))
    tilts = run(world, 3, lambda: math.acos(min(body.get_quat().get_up().z, 1)))
    assert tilts.max() < 0.51 and tilts[-1] == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize("stiffness", [200, 2e5])
def test_a_soft_limit_gives_by_hookes_law(world, stiffness):
    body = box(world)
    soft = Limit((2,), -0.1, 0.1, stiffness, 2 * math.sqrt(stiffness))
    joined(world, body, [Limit((0, 1), 0, 0), WELD, soft])
    run(world, 2)
    assert -0.1 - position(body)[2] == pytest.approx(G / stiffness, rel=0.02)


@pytest.mark.parametrize("mass", [0.1, 100])
def test_a_motor_per_mass_moves_any_mass_alike(world, mass):
    body = box(world, mass=mass)
    joined(world, body, [WELD], [Motor(2, position=1, stiffness=100, damping=20, per_mass=True)])
    run(world, 2)
    assert position(body)[2] == pytest.approx(1 - G / 100, abs=1e-3)


def test_frames_that_start_apart_are_pulled_together(world):
    body = box(world, (0.1, 0, 0))
    joint = joined(world, body, [PIVOT, WELD], on_body=(0.1, 0, 0))
    assert joint._impl.stretch() == pytest.approx(0.1)
    run(world, 0.5)
    assert position(body) == pytest.approx((0, 0, 0), abs=1e-4)


def test_a_joint_can_be_given_other_frames(world):
    body = box(world)
    joint = joined(world, body, [PIVOT, WELD])
    body.set_x(3)
    rejoin(joint, *[LMatrix4f.translate_mat(3, 0, 0)] * 2)
    run(world, 0.5)
    assert position(body) == pytest.approx((3, 0, 0), abs=1e-4)
