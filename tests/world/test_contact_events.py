"""Contact events, against momentum and free fall."""

import math

import numpy as np
import pytest
from panda3d.bullet import BulletGhostNode, BulletSphereShape
from support.scenes import G, box, box_mesh, floor, marker, mesh, run, velocity

from followrig import FloatingFollow, World


def listen(world):
    told = []
    world.on_contact.connect(lambda _, contact: told.append(("contact", contact)))
    world.on_separated.connect(lambda _, contact: told.append(("separated", contact)))
    return told


def ball(world, at, mass=2.0, radius=0.25):
    return world.add_body(marker(world, at), mass=mass, shape=BulletSphereShape(radius))


def mesh_floor(world):
    corners = [(-9, -8, 0), (11, -8, 0), (11, 9, 0), (-9, 9, 0)]
    return world.add_body(mesh(corners, [(0, 1, 2), (0, 2, 3)]), mass=0)


THINGS = {
    "ball": ball,
    "box": lambda world, at: box(world, at, mass=2),
    "hull": lambda world, at: world.add_body(box_mesh((0.5,) * 3, at), mass=2, shape="hull"),
}


@pytest.mark.sweep(5)
@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize("ground", [floor, mesh_floor])
@pytest.mark.parametrize("thing", THINGS)
@pytest.mark.parametrize("drop", [0.3, 1.37])
def test_a_fall_is_told_once_with_its_speed_and_momentum(rate, ground, thing, drop):
    with World(rate=rate) as world:
        told, under = listen(world), ground(world)
        body = THINGS[thing](world, (0, 0, 0.25 + drop))
        climbs = run(world, 0.3 + math.sqrt(2 * drop / G), lambda: velocity(body)[2])
        settled = len(told)
        run(world, 3)
        assert not body.node().is_active()
    kind, contact = told[0]
    speed = math.sqrt(2 * G * drop)
    assert (kind, contact.bodies) == ("contact", (body, under))
    assert tuple(contact.normal) == pytest.approx((0, 0, 1), abs=0.02)
    assert contact.point.z == pytest.approx(0, abs=0.05)
    assert contact.speed == pytest.approx(speed, abs=1.01 * G / rate)
    assert contact.impulse == pytest.approx(2 * (climbs.max() - climbs.min()), rel=0.2)
    assert (len(told), told[-1][0]) == (settled, "contact")


@pytest.mark.parametrize("restitution", [0, 1])
def test_a_hit_between_two_bodies_passes_the_momentum_that_one_loses(restitution):
    with World(gravity=(0, 0, 0)) as world:
        told, first, second = listen(world), ball(world, (0, 0, 0), 3), ball(world, (1.01, 0, 0), 1)
        for body, speed in ((first, 4), (second, -1)):
            body.node().set_restitution(restitution)
            body.node().set_linear_velocity((speed, 0, 0))
        run(world, 1)
        contact = told[0][1]
        assert contact.bodies == (first, second)
        assert tuple(contact.normal) == pytest.approx((-1, 0, 0), abs=1e-5)
        assert contact.speed == pytest.approx(5, abs=1e-4)
        assert contact.impulse == pytest.approx(3 * (4 - velocity(first)[0]), rel=0.05)
        if restitution:
            assert [kind for kind, _ in told] == ["contact", "separated"]


def test_the_speed_is_that_of_the_point_that_hits():
    with World(gravity=(0, 0, 0)) as world:
        told, bar = listen(world), box(world, size=(2, 0.1, 0.1))
        world.add_body(marker(world, (0, 0.8, 0)), mass=0, shape=BulletSphereShape(0.1))
        bar.node().set_angular_velocity((0, 0, 3))
        run(world, 0.7)
    assert told[0][1].speed == pytest.approx(3 * 0.79, rel=0.03)
    assert told[0][1].impulse > 0


@pytest.mark.parametrize("how", ["jump", "remove", "teleport", "filter"])
def test_separation_is_told_once_however_it_comes(world, how):
    told, ground, crate = listen(world), floor(world), box(world, (0, 0, 0.25))
    run(world, 3)
    crate.node().set_active(how == "jump")
    {
        "jump": lambda: crate.node().set_linear_velocity((0, 0, 5)),
        "remove": lambda: world.remove_body(crate),
        "teleport": lambda: crate.set_z(9),
        "filter": lambda: world.set_colliding(crate, ground, False),
    }[how]()
    run(world, 0.3)
    pair = crate, ground
    assert [(kind, c.bodies) for kind, c in told] == [("contact", pair), ("separated", pair)]


def test_events_come_in_the_order_of_adding_and_a_callback_may_remove_anything(world):
    ground = floor(world)
    crates = [box(world, (x, 0, 0.5)) for x in (3, -5, 0, 7, 1, -2)]
    told = listen(world)
    world.on_contact.connect(lambda _, contact: [*map(world.remove_body, contact.bodies)])
    run(world, 0.5)
    pairs = [(crate, ground) for crate in crates]
    assert [contact.bodies for _, contact in told] == pairs * 2


def test_a_late_listener_is_not_told_of_old_contacts_nor_anyone_of_ghosts(world):
    floor(world)
    crate, ghost = box(world, (0, 0, 0.25)), BulletGhostNode()
    ghost.add_shape(BulletSphereShape(1))
    run(world, 0.5)
    told = listen(world)
    world.bullet.attach(ghost)
    run(world, 0.5)
    assert told == []
    crate.set_z(5)
    run(world, 0.1)
    assert [kind for kind, _ in told] == ["separated"]


def room(world, shape):
    """One body: a floor, and a wall whose face is at x = 4."""
    level = world.root.attach_new_node("level")
    box_mesh((18, 10, 1), (0, 0, -0.5)).reparent_to(level)
    box_mesh((1, 10, 3), (4.5, 0, 1.5)).reparent_to(level)
    return world.add_body(level, mass=0, shape=shape)


def track(world, slopes, length):
    """One mesh: level for x < 0, then facets of a length, each at so many degrees."""
    angles = np.radians(slopes)
    rises = np.cumsum(length * np.column_stack([np.cos(angles), np.sin(angles)]), 0)
    profile = [(-6, 0), (-4, 0), (-2, 0), (0, 0), *rises]
    corners = [(x, y, z) for x, z in profile for y in (-3, 3)]
    ends = range(0, len(corners) - 2, 2)
    triangles = [t for i in ends for t in ((i, i + 2, i + 1), (i + 1, i + 2, i + 3))]
    return world.add_body(mesh(corners, triangles), mass=0, shape="mesh")


def glider(world, thing, x, speed, y=0):
    body = THINGS[thing](world, (x, y, 0.25))
    body.node().set_friction(0)
    body.node().set_linear_velocity((speed, 0, 0))
    return body


@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize("shape", ["compound", "mesh"])
@pytest.mark.parametrize("thing", ["ball", "box"])
@pytest.mark.parametrize("speed", [0.2, 6])
def test_a_body_on_a_levels_floor_reports_its_hit_on_that_levels_wall(rate, shape, thing, speed):
    with World(rate=rate) as world:
        level, body = room(world, shape), glider(world, thing, 3.75 - 0.61 * speed, speed)
        run(world, 0.2)
        told = listen(world)
        run(world, 1)
        lost = speed - velocity(body)[0]
    assert [(kind, contact.bodies) for kind, contact in told] == [("contact", (body, level))]
    contact = told[0][1]
    assert tuple(contact.normal) == pytest.approx((-1, 0, 0), abs=0.02)
    assert contact.point.x == pytest.approx(4, abs=0.06)
    assert contact.speed == pytest.approx(speed, rel=0.02)
    assert contact.impulse == pytest.approx(2 * lost, rel=0.1)


def test_each_return_to_the_wall_is_a_hit_but_leaning_on_it_is_none(world):
    room(world, "compound")
    told, body = listen(world), glider(world, "ball", 3, 0)
    body.node().set_deactivation_enabled(False)
    for push in (4, -4, 4):
        world.gravity = (push, 0, -G)
        run(world, 0.3 if push < 0 else 2.5)
        world.restore(world.snapshot())
    assert [round(contact.normal.x) for _, contact in told] == [0, -1, -1]
    assert told[1][1].speed == pytest.approx(math.sqrt(2 * 4 * 0.75), abs=0.05)


def test_cargo_reports_its_hit_on_the_cab_of_a_truck_that_brakes(world):
    model, target = world.root.attach_new_node("truck"), marker(world)
    box_mesh((6, 2, 0.4), (0, 0, -0.2)).reparent_to(model)
    box_mesh((1, 2, 2), (2.5, 0, 1)).reparent_to(model)
    truck = world.add_body(model, mass=2000, shape="compound")
    truck.node().set_linear_velocity((3, 0, 0))
    follower, cargo = FloatingFollow(world, truck, target), glider(world, "box", 0, 3)
    target.set_pos(truck.get_pos())
    hits = []
    follower.on_hit.connect(lambda _, contact: hits.append(contact))
    for step in range(240):
        target.set_x(target.get_x() + max(3 - step / 20, 0) / 120)
        world.step()
    assert [contact.bodies for contact in hits] == [(truck, cargo)] * 2
    assert [tuple(np.round(contact.normal, 1)) for contact in hits] == [(0, 0, -1), (1, 0, 0)]
    assert hits[1].speed == pytest.approx(3, rel=0.03)


@pytest.mark.sweep(2)
@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize("thing", ["ball", "box"])
@pytest.mark.parametrize(
    ("slopes", "length"),
    [([0] * 30, 0.4), (np.arange(3, 91, 3), 0.15), ([20, 40, 60, 80], 1.2)],
    ids=["seams", "curve", "facets"],
)
def test_gliding_over_seams_and_up_and_down_a_ramp_reports_nothing(rate, thing, slopes, length):
    for seed in range(3):
        x, y, speed = np.random.default_rng(seed).uniform((-3, -1, 4), (-2, 1, 6.5))
        with World(rate=rate) as world:
            track(world, slopes, length)
            glider(world, thing, x, speed, y)
            run(world, 0.1)
            told = listen(world)
            run(world, 1.8)
        # It may hop at a crease. Only then is there something to report: a parting and a landing.
        kinds = [kind for kind, _ in told]
        assert kinds == (["separated", "contact"] * len(kinds))[: len(kinds)]
        assert not kinds or length > 1


def test_a_steep_ramp_is_hit_at_the_speed_along_its_normal(world):
    track(world, [60], 4)
    glider(world, "ball", -2, 4)
    run(world, 0.1)
    told = listen(world)
    run(world, 0.6)
    assert [contact.speed for _, contact in told] == [
        pytest.approx(4 * math.sin(math.pi / 3), 0.02)
    ]
