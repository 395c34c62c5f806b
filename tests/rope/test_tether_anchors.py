"""What a tether can be tied to, how it lets go, and what it refuses."""

import math

import numpy as np
import pytest
from panda3d.bullet import BulletRigidBodyNode, BulletWorld
from panda3d.core import LVector3f, NodePath
from support.scenes import G, H, box, keyed_file, marker, position, run, velocity
from support.swings import ball, energies, exact_period, hanging, period

from followrig import FloatingFollow, FollowRigError, FollowRigWarning, Tether, World, load_rig

ORIGIN = (0, 0, 0)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind", ["clip", "node", "kinematic", "follower"])
@pytest.mark.parametrize("fps", [30, 120])
def test_under_an_anchor_at_steady_speed_the_swing_is_the_same(kind, fps, tmp_path):
    world = World()
    rig = load_rig(world, keyed_file(tmp_path / "a.glb", [0, 20], [(0, 0, 0), (0, 40, 0)]))
    rig.play()
    anchor = rig.target("Target")
    if kind == "follower":
        anchor = ball(world, mass=5000, velocity=(0, 2, 0))
        FloatingFollow(world, anchor, rig.target("Target"))
    elif kind != "clip":
        anchor = marker(world) if kind == "node" else ball(world, mass=0)
        if kind == "kinematic":
            anchor.node().set_kinematic(True)
    body = ball(world, hanging(5, 40), velocity=(0, 2, 0))
    Tether(world, body, anchor, 5)
    seen = []
    world.on_step.connect(lambda world: seen.append(position(body) - (0, 2 * world.time, 0)))
    for frame in range(1, 12 * fps):
        if kind in ("node", "kinematic"):
            anchor.set_y(2 * frame / fps)
        world.advance(1 / fps)
    points = np.array(seen)
    assert period(points[:, 0], H) == pytest.approx(exact_period(5, 40), rel=1e-3)
    assert energies(points, H) + 5 * G == pytest.approx(G * (5 + hanging(5, 40)[2]), rel=5e-3)
    assert np.linalg.norm(points, axis=1) == pytest.approx(5, abs=1e-3)


def test_an_anchor_point_turns_and_scales_with_its_node():
    world = World()
    wheel = marker(world)
    wheel.set_scale(2)
    tether = Tether(world, ball(world, (2, 0, -3)), wheel, anchor_point=(1, 0, 0))
    for step in range(1, 241):
        wheel.set_h(step * 0.375)
        world.step()
        assert tether.span == pytest.approx(3, abs=1e-4)
    assert tuple(tether.pivot) == pytest.approx((0, 2, 0), abs=1e-5)
    assert tuple(tether.pivot_velocity) == pytest.approx((-math.pi / 2, 0, 0), abs=0.01)


@pytest.mark.parametrize("by_child", [False, True])
def test_a_point_on_a_free_body_is_pulled_and_turns_it(by_child):
    world = World(gravity=ORIGIN)
    crate, body = box(world, size=(1, 1, 1), mass=10), ball(world, (3, 0.5, 0), 10)
    body.node().set_linear_velocity((2, 0, 0))
    ring = crate.find("**/box").attach_new_node("ring")
    ring.set_y(0.5)
    Tether(world, body, ring) if by_child else Tether(world, body, crate, anchor_point=(0, 0.5, 0))
    world.step()
    impulse = 2 / (1 / 10 + 1 / 10 + 0.5**2 / (10 / 6))
    assert velocity(crate)[0] == pytest.approx(impulse / 10, rel=2e-3)
    assert crate.node().get_angular_velocity().z == pytest.approx(-impulse * 0.3, rel=2e-3)


def test_a_body_that_cannot_turn_hangs_from_an_off_centre_point():
    world = World()
    body = ball(world, (-1, 0, -4))
    body.node().set_angular_factor(ORIGIN)
    tether = Tether(world, body, ORIGIN, point=(1, 0, 0))
    run(world, 1)
    assert position(body) == pytest.approx((-1, 0, -4), abs=1e-4)
    assert tether.tension == pytest.approx(80 * G, rel=0.01)


def test_it_works_in_an_adopted_world_far_from_the_origin():
    bullet = BulletWorld()
    bullet.set_gravity(0, 0, -G)
    world, pivot = World(bullet=bullet), np.array([300, 200, 50])
    body = ball(world, pivot + hanging(5, 40))
    Tether(world, body, tuple(pivot), 5)
    points = run(world, 20, lambda: position(body) - pivot)
    assert points[-600:, 2].max() == pytest.approx(hanging(5, 40)[2], abs=0.005 * 1.17)


@pytest.mark.parametrize("frequency", [None, 3])
def test_it_breaks_at_its_tension_and_pulls_no_harder(frequency):
    world, events = World(), []
    body = ball(world, (0, 0, -5), velocity=(0, 0, -10))
    tether = Tether(world, body, ORIGIN, break_tension=4000, frequency=frequency)
    tether.on_broken.connect(events.append)
    tether.on_released.connect(lambda *details: events.append(details))
    speeds = run(world, 0.5, lambda: velocity(body)[2])
    assert events == [tether, (tether, "broken")]
    assert not tether.attached
    assert 80 * (np.diff([-10, *speeds]).max() / H + G) == pytest.approx(4000, rel=1e-3)
    assert not world.bullet.get_num_constraints()


@pytest.mark.parametrize(("share", "holds"), [(1.01, True), (0.99, False)])
def test_a_swing_breaks_it_at_the_tension_of_the_lowest_point(share, holds):
    world = World()
    peak = 80 * G * (3 - 2 * math.cos(math.radians(60)))
    tether = Tether(world, ball(world, hanging(5, 60)), ORIGIN, break_tension=peak * share)
    run(world, 3)
    assert tether.attached == holds


@pytest.mark.parametrize("kind", ["node", "static", "dynamic", "child", "rig", "behind our back"])
def test_it_lets_go_of_an_anchor_that_is_removed_and_says_so(kind, tmp_path):
    world, told = World(), []
    holder = ball(world, mass=0 if kind == "static" else 1e4)
    holder.node().set_gravity(ORIGIN)
    node = holder.attach_new_node("ring") if kind == "child" else marker(world)
    rig = load_rig(world, keyed_file(tmp_path / "a.glb", [0, 1], [ORIGIN, ORIGIN]))
    anchor, remove = {
        "node": (node, node.remove_node),
        "child": (node, node.detach_node),
        "rig": (rig.target("Target"), rig.close),
        "behind our back": (holder, lambda: world.bullet.remove(holder.node())),
    }.get(kind, (holder, lambda: world.remove_body(holder)))
    body = ball(world, (0, 0, -3))
    tether = Tether(world, body, anchor)
    tether.on_released.connect(lambda tether, why: told.append(why))
    run(world, 0.1)
    remove()
    run(world, 1)
    assert told == ["anchor gone"]
    assert (tether.attached, tether.tension) == (False, 0)
    assert velocity(body)[2] == pytest.approx(-G, abs=0.02)


def test_the_winch_does_not_break_its_own_rope_unless_told_to_pull_that_hard():
    world = World()
    tethers = [
        Tether(world, ball(world, (x, 0, -5)), (x, 0, 0), 2, break_tension=2000, winch_force=force)
        for x, force in ((0, None), (3, 2500))
    ]
    run(world, 2)
    assert [tether.attached for tether in tethers] == [True, False]
    assert tethers[0].span == pytest.approx(2, abs=1e-3)


def test_with_no_callback_a_lost_anchor_is_a_warning():
    world = World()
    hook = marker(world)
    Tether(world, ball(world, (0, 0, -3)), hook)
    hook.remove_node()
    with pytest.warns(FollowRigWarning, match="anchor is gone"):
        world.step()


def test_removing_the_body_or_closing_the_world_leaves_no_constraint():
    world, told = World(), []
    tethers = [Tether(world, ball(world, (x, 0, -3)), ORIGIN) for x in (0, 2)]
    tethers[0].on_released.connect(lambda tether, why: told.append(why))
    world.step()
    world.remove_body(tethers[0].body)
    world.step()
    assert (told, world.bullet.get_num_constraints()) == (["body gone"], 1)
    world.close()
    assert not tethers[1].attached
    assert not world.bullet.get_num_constraints()


def test_tied_bodies_still_collide():
    world = World(gravity=ORIGIN)
    a, b = ball(world), ball(world, (3, 0, 0))
    Tether(world, a, b).length = 0
    run(world, 3)
    assert math.dist(position(a), position(b)) == pytest.approx(0.6, abs=0.01)


def test_reeled_all_the_way_it_rests_at_the_anchor():
    world = World()
    body = ball(world, (0.5, 0, -2))
    Tether(world, body, ORIGIN).length = 0
    points = run(world, 8, lambda: position(body))
    assert np.abs(points[-120:]).max() < 0.02


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"length": -1}, "length must be .* not -1"),
        ({"length": math.inf}, "length must be .* not inf"),
        ({"anchor": (0, math.nan, 0)}, r"anchor.* not \(0, nan, 0\)"),
        ({"anchor": NodePath()}, "anchor is an empty NodePath"),
        ({"anchor": NodePath(BulletRigidBodyNode("loose"))}, "anchor loose is not attached"),
        ({"body": NodePath("model")}, "body must be a rigid body"),
        ({"point": 1}, "point must be 3 finite numbers, not 1"),
        ({"winch_speed": -2}, "winch_speed must be .* not -2"),
        ({"winch_force": "strong"}, "winch_force must be .* not 'strong'"),
        ({"frequency": math.inf}, "frequency must be .* not inf"),
        ({"break_tension": 0}, "break_tension must be .* not 0"),
        ({"wrap": "yes"}, "wrap must be True or False, not 'yes'"),
    ],
)
def test_bad_arguments_are_named_and_leave_the_body_free(arguments, message):
    world = World()
    body = ball(world, (0, 0, -1))
    with pytest.raises(FollowRigError, match=message):
        Tether(world, **{"body": body, "anchor": ORIGIN, "length": 1} | arguments)
    run(world, 1)
    assert velocity(body)[2] == pytest.approx(-G, rel=1e-5)


def test_a_static_body_and_a_body_tied_to_itself_are_refused():
    world = World()
    with pytest.raises(FollowRigError, match="must be dynamic"):
        Tether(world, ball(world, mass=0), ORIGIN)
    body = ball(world)
    with pytest.raises(FollowRigError, match="moves with the body"):
        Tether(world, body, body)


@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize(("size", "arm"), [(0.2, 1), (0.04, 0.1), (0.04, 0.5), (0.04, 2)])
@pytest.mark.parametrize("end", ["body", "anchor"])
def test_a_small_body_that_is_tied_well_outside_itself_gains_no_energy(rate, size, arm, end):
    with World(rate=rate) as world:
        body, knot = box(world, size=(size, size / 2, size), mass=2), (0, 0, arm)
        body.set_hpr(0, 15, 20)
        body.set_pos(body.get_quat().xform((0, 0, -arm)) + LVector3f(2.6, 0, -1.5))
        inertia, height = tuple(body.node().get_inertia()), body.get_z()
        if end == "body":
            Tether(world, body, (0, 0, 0), point=knot)
        else:
            post = box(world, size=(0.01, 0.01, 0.01), mass=1)
            post.node().set_linear_factor((0, 0, 0))
            Tether(world, post, body, anchor_point=knot)
        energy = run(world, 3, lambda: G * body.get_z() + velocity(body) @ velocity(body) / 2)
        assert energy.max() - G * height < 0.03 * G * (height + 3 + arm)
        assert tuple(body.node().get_inertia()) == pytest.approx(inertia, rel=1e-4)
