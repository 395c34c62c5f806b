"""Contact events, against momentum and free fall."""

import math

import pytest
from panda3d.bullet import BulletGhostNode, BulletSphereShape
from support.scenes import G, box, box_mesh, floor, marker, mesh, run, velocity

from followrig import World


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
