import gc
import itertools
import math

import numpy as np
import pytest
from support.axes import every_system, using
from support.scenes import G, box, floor, marker, position, run, spin, velocity

from followrig import FloatingFollow, FollowRigError, Joint, World

Y, Z = (0, 1, 0), (0, 0, 1)


def period(values, rate):
    """From the rising crossings of zero."""
    at = np.flatnonzero((values[:-1] < 0) & (values[1:] >= 0))
    times = at + values[at] / (values[at] - values[at + 1])
    return (times[-1] - times[0]) / (len(times) - 1) / rate


def door(world, **options):
    """20 kg, 1 m wide, on a hinge at the origin. Its inertia there is 6.67 kg m^2."""
    body = box(world, (0.5, 0, 0), (1, 0.05, 2), 20)
    return body, Joint.hinge(world, body, pivot=(0, 0, 0), axis=Z, **options)


DOOR = 20 * (1 / 3 + 0.05**2 / 12)


@pytest.mark.sweep(1)
@every_system
@pytest.mark.parametrize("rate", [60, 120])
def test_a_hinged_rod_swings_with_the_period_of_the_formula(axes, rate):
    up, forward = np.array(axes.up), np.array(axes.forward)
    with using(axes), World(rate=rate, gravity=-G * up) as world:
        rod = box(world, -0.5 * up, 0.1 + 0.9 * abs(up))
        hinge = Joint.hinge(world, rod, pivot=(0, 0, 0), axis=forward)
        rod.node().set_angular_velocity(tuple(0.3 * forward))
        rod.node().set_linear_velocity(tuple(np.cross(0.3 * forward, -0.5 * up)))
        angles = run(world, 8, lambda: hinge.position)
    inertia = (1 + 0.1**2) / 12 + 0.25
    assert angles[0] > 0
    assert period(angles, rate) == pytest.approx(math.tau * (inertia / (G / 2)) ** 0.5, rel=0.002)
    assert angles[-2 * rate :].max() > 0.97 * angles.max()


@pytest.mark.parametrize("speed", [-12, 12])
def test_a_slammed_door_stops_at_its_limit_and_does_not_bounce(world, speed):
    body, hinge = door(world, limits=(-30, 200))
    body.node().set_angular_velocity((0, 0, speed))
    body.node().set_linear_velocity((0, speed / 2, 0))
    angles = run(world, 1, lambda: hinge.position)
    assert angles.min() > -30.2 and angles.max() < 200.2
    assert angles[-1] == pytest.approx(200 if speed > 0 else -30, abs=2)


def test_a_hinge_reads_the_weight_and_the_moment_that_it_holds(world):
    _, hinge = door(world)
    run(world, 3)
    assert (hinge.force, hinge.torque) == pytest.approx((20 * G, 20 * G * 0.5), rel=0.005)


def test_a_slider_falls_along_its_axis_to_its_limit(world):
    body = box(world, mass=3)
    slider = Joint.slider(world, body, axis=(3, 0, -4), limits=(0, 2))
    run(world, 0.5)
    assert velocity(body) == pytest.approx(np.array((0.6, 0, -0.8)) * 0.8 * G * 0.5, abs=1e-3)
    assert slider.force == pytest.approx(3 * G * 0.6, rel=1e-3)
    run(world, 1)
    assert slider.position == pytest.approx(2, abs=1e-4)
    assert slider.force == pytest.approx(3 * G, rel=1e-3)


def test_a_slider_on_a_turning_body_keeps_the_angular_momentum():
    with World(gravity=(0, 0, 0)) as world:
        rail, bead = box(world, size=(2, 0.2, 0.2), mass=5), box(world, (0.2, 0, 0))
        slider = Joint.slider(world, bead, rail, axis=(1, 0, 0), limits=(-2, 2))
        rail.node().set_angular_velocity((0, 0, 2))

        def momentum():
            return sum(
                b.node().get_inertia().z * spin(b)[2]
                + b.node().get_mass() * np.cross(position(b), velocity(b))[2]
                for b in (rail, bead)
            )

        before = momentum()
        run(world, 4)
        assert slider.position == pytest.approx(2, abs=0.002)
        assert momentum() == pytest.approx(before, rel=0.01)


def test_a_ball_joint_keeps_its_pivot_and_turns_any_way(world):
    body = box(world, (0.5, 0, 0), (1, 0.2, 0.2))
    ball = Joint.ball(world, body, pivot=(0, 0, 0))
    body.node().set_angular_velocity((5, 0, 0))
    seen = run(world, 3, lambda: (body.get_mat().xform_point((-0.5, 0, 0)).length(), ball.position))
    assert seen[:, 0].max() < 0.002 and seen[:, 1].max() > 150


def test_a_fixed_joint_holds_a_cantilever(world):
    post, arm = box(world, mass=0), box(world, (0.6, 0, 0), (1.5, 0.1, 0.1), 10)
    weld = Joint.fixed(world, arm, post)
    run(world, 1)
    assert position(arm) == pytest.approx((0.6, 0, 0), abs=1e-4) and weld.position < 0.05


@pytest.mark.sweep(1)
@pytest.mark.parametrize("stiffness", [50, 5e3, 5e5, 5e7])
def test_a_spring_of_any_stiffness_sags_by_hookes_law(world, stiffness):
    slider = Joint.slider(world, box(world, mass=2), axis=Z)
    slider.set_spring(stiffness, damping=2 * math.sqrt(2 * stiffness), position=0.25)
    run(world, 3)
    assert 0.25 - slider.position == pytest.approx(2 * G / stiffness, rel=0.01, abs=1e-6)


def test_an_undamped_spring_swings_with_its_period_and_keeps_going(world):
    _, hinge = door(world)
    hinge.set_spring(100, position=10)
    angles = run(world, 8, lambda: hinge.position) - 10
    assert period(angles, 120) == pytest.approx(math.tau * (DOOR / 100) ** 0.5, rel=0.005)
    assert angles[-240:].max() == pytest.approx(10, rel=0.03)


def test_a_spring_turns_a_ball_joint_back(world):
    body = box(world)
    ball = Joint.ball(world, body, pivot=(0, 0, 0))
    ball.set_spring(2, damping=0.5)
    body.set_hpr(70, 50, 100)
    run(world, 3)
    assert ball.position < 0.5


def test_a_motor_speeds_up_by_its_torque_and_counts_whole_turns(world):
    body, hinge = door(world)
    hinge.set_motor(2, max_force=10)
    run(world, 1)
    assert spin(body)[2] == pytest.approx(10 / DOOR, rel=0.01)
    run(world, 5)
    assert spin(body)[2] == pytest.approx(2, rel=1e-3)
    assert hinge.position == pytest.approx(math.degrees(2 * (6 - DOOR / 10)), rel=0.01)
    hinge.relax()
    body.node().apply_torque_impulse((0, 0, -DOOR))
    world.step()
    assert spin(body)[2] == pytest.approx(1, rel=0.01)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("most", "lifts"), [(0.9 * G, False), (1.1 * G, True)])
def test_a_slow_motor_lifts_only_what_its_force_allows(world, most, lifts):
    slider = Joint.slider(world, box(world), axis=Z, limits=(0, 1))
    run(world, 3)  # It falls asleep.
    slider.set_motor(0.002, max_force=most)
    run(world, 5)
    assert slider.position == pytest.approx(0.01 * lifts, abs=1e-4)


def test_a_motor_spins_a_ball_joint(world):
    body = box(world)
    Joint.ball(world, body, pivot=(0, 0, 0)).set_motor((1, -2, 3))
    run(world, 3)
    assert spin(body) == pytest.approx((1, -2, 3), abs=0.01)


@pytest.mark.parametrize(("kind", "load"), [("break_force", 20 * G), ("break_torque", 10 * G)])
def test_a_joint_breaks_once_and_only_over_its_limit(world, kind, load):
    body, hinge = door(world)
    calls = []
    hinge.on_broken.connect(calls.append)
    setattr(hinge, kind, 1.05 * load)
    run(world, 3)
    assert not hinge.broken
    setattr(hinge, kind, 0.95 * load)
    run(world, 1)
    assert hinge.broken and calls == [hinge] and position(body)[2] < -4
    assert hinge.force == 0 and world.bullet.get_num_constraints() == 0
    hinge.set_motor(1)
    assert world.bullet.get_num_constraints() == 0


def test_a_joint_that_breaks_takes_no_more_than_its_breaking_force():
    with World(gravity=(0, 0, 0)) as world:
        body = box(world, mass=10)
        Joint.fixed(world, body).break_force = 120
        body.node().set_linear_velocity((5, 0, 0))
        run(world, 0.1)
        assert velocity(body)[0] == pytest.approx(5 - 120 / 120 / 10)


def test_joined_bodies_collide_again_when_the_joint_is_removed(world):
    ground, body = floor(world), box(world, (0, 0, 0.25))
    slider = Joint.slider(world, body, ground, axis=Z, limits=(-0.1, 0))
    run(world, 3)
    assert position(body)[2] == pytest.approx(0.15, abs=1e-3)
    slider.remove()
    run(world, 1)
    assert position(body)[2] == pytest.approx(0.25, abs=0.005)


def test_a_kinematic_body_carries_off_what_sleeps_on_its_joint(world):
    hook, load = box(world, mass=0), box(world, (0, 0, -1))
    hook.node().set_kinematic(True)
    Joint.fixed(world, load, hook)
    run(world, 3)
    run(world, 1, lambda: hook.set_x(hook.get_x() + 0.01))
    assert position(load) == pytest.approx(position(hook) - Z, abs=0.02)


@pytest.mark.parametrize("order", list(itertools.permutations(range(4))), ids=str)
def test_no_order_of_removal_crashes(order):
    world = World()
    a, b, c = (box(world, (x, 0, 0)) for x in range(3))
    first = Joint.hinge(world, a, pivot=(-0.5, 0, 0), axis=Y, limits=(-10, 10))
    middle, last = (
        Joint.ball(world, *pair, pivot=(x, 0, 0)) for pair, x in (((b, a), 0.5), ((c, b), 1.5))
    )
    middle.set_spring(1)
    steps = middle.remove, lambda: world.remove_body(c), a.remove_node, world.close
    closed = False
    for index in order:
        if not closed:
            run(world, 0.02)
        steps[index]()
        closed |= index == 3
    for joint in (first, middle, last):
        joint.remove()
        assert joint.force == 0 and math.isfinite(joint.position)
    assert world.bullet.get_num_constraints() == 0
    gc.collect(0)


def test_a_body_taken_out_of_bullet_takes_its_joints_along(world):
    body, hinge = door(world, limits=(0, 1))
    world.step()
    world.bullet.remove(body.node())
    world.step()
    assert world.bullet.get_num_constraints() == 0 and not hinge.broken


def test_a_piston_that_follows_a_target_turns_a_crank(world):
    crank = box(world, (0, 0, 0.25), (0.1, 0.1, 0.5), 2)
    rod, piston = box(world, (0.6, 0, 0.25), (0.5, 0.1, 0.1)), box(world, (1.2, 0, 0), mass=5)
    axle = Joint.hinge(world, crank, pivot=(0, 0, 0), axis=Y)
    Joint.hinge(world, rod, crank, pivot=(0, 0, 0.5), axis=Y)
    Joint.hinge(world, piston, rod, pivot=(1.2, 0, 0), axis=Y)
    Joint.slider(world, piston, axis=(1, 0, 0))
    target = marker(world, (1.2, 0, 0))
    FloatingFollow(world, piston, target)
    run(world, 2, lambda: target.set_x(1.2 + 0.4 * min(world.time, 1)))
    # The law of cosines, with a crank of 0.5 m and a rod of 1.3.
    angle = math.degrees(math.asin((0.5**2 + 1.6**2 - 1.3**2) / (2 * 0.5 * 1.6)))
    assert axle.position == pytest.approx(angle, abs=0.5)


def test_a_hinged_follower_with_no_strength_swings_free(world):
    body = box(world, (0.5, 0, 0), (1, 0.5, 0.05), 5)
    hinge = Joint.hinge(world, body, pivot=(0, 0, 0), axis=Y)
    follower = FloatingFollow(world, body, marker(world, (0.5, 0, 0)))
    assert abs(run(world, 1, lambda: hinge.position)).max() < 0.1
    follower.strength = 0
    assert run(world, 1.2, lambda: hinge.position).max() > 160


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda w, b: Joint.hinge(w, b, pivot=(0, 0), axis=Z), "pivot must be 3"),
        (lambda w, b: Joint.hinge(w, b, pivot=Z, axis=(0, 0, 0)), "axis must have a direction"),
        (lambda w, b: Joint.slider(w, b, axis=None), "axis must be 3"),
        (lambda w, b: Joint.slider(w, b, axis=Z, limits=(1, 0)), "the low one and then"),
        (lambda w, b: Joint.slider(w, b, axis=Z, limits=(0, math.nan)), "limits must be"),
        (lambda w, b: Joint.fixed(w, b, b), "to itself"),
        (lambda w, b: Joint.fixed(w, floor(w)), "needs a dynamic body"),
        (lambda w, b: Joint.fixed(w, b, marker(w)), "other must be a rigid body"),
        (lambda w, b: Joint.fixed(World(), b), "not attached"),
        (lambda w, b: Joint(w), "Joint.hinge"),
    ],
)
def test_bad_arguments_are_refused_and_leave_nothing(world, make, words):
    with pytest.raises(FollowRigError, match=words):
        make(world, box(world))
    assert world.bullet.get_num_constraints() == 0


def test_a_spring_or_motor_that_makes_no_sense_is_refused(world):
    with pytest.raises(FollowRigError, match="no free axis"):
        Joint.fixed(world, box(world)).set_motor(1)
    with pytest.raises(FollowRigError, match="only have position 0"):
        Joint.ball(world, box(world), pivot=Z).set_spring(1, position=5)
    with pytest.raises(FollowRigError, match="stiffness"):
        door(world)[1].set_spring(-1)
