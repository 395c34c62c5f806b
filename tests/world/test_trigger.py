import random
from collections import Counter

import pytest
from panda3d.bullet import (
    BulletBoxShape,
    BulletCapsuleShape,
    BulletCharacterControllerNode,
    BulletSphereShape,
)
from panda3d.core import NodePath, Vec3
from support.scenes import box, box_mesh, floor, marker, run, velocity

from followrig import FollowRigError, Trigger, World
from followrig.bullet.queries import ray


@pytest.fixture
def space():
    with World(gravity=(0, 0, 0)) as world:
        yield world


def watched(world, model, **options):
    trigger, told = Trigger(world, model, **options), []
    trigger.on_entered.connect(lambda _, body: told.append(("in", body, world.time)))
    trigger.on_exited.connect(lambda _, body: told.append(("out", body, world.time)))
    return trigger, told


def zone(world, size, at=(0, 0, 0)):
    model = box_mesh(size)
    model.reparent_to(world.root)
    model.set_pos(*at)
    return model


def ball(world, at, radius=0.1, speed=(0, 0, 0)):
    body = world.add_body(marker(world, at), shape=BulletSphereShape(radius))
    body.node().set_linear_velocity(speed)
    return body


def test_a_body_enters_and_leaves_on_time_and_is_not_slowed(space):
    trigger, told = watched(space, zone(space, (2, 2, 2)))
    body = ball(space, (-2, 0, 0), speed=(2, 0, 0))
    run(space, 1)
    assert trigger.bodies == (body,)
    assert ray(space.bullet, Vec3(0.5, -5, 0), Vec3(0.5, 5, 0)) is None
    run(space, 1)
    times = [pytest.approx(t + 0.005, abs=0.006) for t in (0.45, 1.55)]
    assert told == [("in", body, times[0]), ("out", body, times[1])]
    assert (trigger.bodies, velocity(body)[0]) == ((), 2)


def test_the_shape_counts_and_not_its_bounding_box(space):
    model = zone(space, (4, 0.2, 1))
    model.set_h(45)
    inside, _ = ball(space, (1, 1, 0)), ball(space, (1, -1, 0))
    trigger = Trigger(space, model)
    sphere = Trigger(space, marker(space, (0.2, 0.2, 0)), shape=BulletSphereShape(1))
    space.step()
    assert (trigger.bodies, sphere.bodies) == ((inside,), ())


@pytest.mark.parametrize("shape", ["box", "hull", "sphere", "capsule"])
@pytest.mark.parametrize("make", [ball, box])
def test_a_body_in_the_very_middle_is_inside(space, shape, make):
    trigger, body = Trigger(space, zone(space, (9, 9, 12)), shape=shape), make(space, (0, 0, 0))
    space.step()
    assert trigger.bodies == (body,)


@pytest.mark.parametrize("speed", [30, 170, 900])
def test_a_fast_body_is_noticed_but_not_one_that_misses_or_is_teleported(space, speed):
    _, told = watched(space, zone(space, (0.01, 1, 1)))
    through = ball(space, (-3.1, 0.49, 0), 0.02, (speed, 0, 0))
    ball(space, (-3.1, 0, 0.56), 0.02, (speed, 0, 0))
    jumper = ball(space, (-1, -0.3, 0))
    space.step()
    jumper.set_x(1)
    run(space, 0.2)
    assert [entry[:2] for entry in told] == [("in", through), ("out", through)]


@pytest.mark.parametrize("fps", [30, 144])
def test_it_moves_with_its_model_and_notices_what_it_sweeps_over(space, fps):
    model, body = zone(space, (0.02, 1, 1), (-4.03, 0, 0)), ball(space, (0, 0, 0), 0.02)
    _, told = watched(space, model)
    for _ in range(fps):
        model.set_x(model, 8 / fps)
        space.advance(1 / fps)
    model.set_x(-4)
    space.advance(0.1)
    assert [entry[:2] for entry in told] == [("in", body), ("out", body)]
    model.set_sx(500)
    space.step()
    assert told[-1][:2] == ("in", body)


def test_it_ignores_the_level_and_its_carrier_and_keeps_a_sleeper_until_it_is_removed(world):
    floor(world)
    carrier, crate = box(world, (0, 0, 0.25)), box(world, (1, 0, 0.25))
    aura = carrier.find("**/box").attach_new_node("aura")
    trigger, told = watched(world, aura, shape=BulletSphereShape(2))
    run(world, 3)
    assert not crate.node().is_active()
    assert trigger.bodies == (crate,)
    world.remove_body(crate)
    world.step()
    assert [entry[:2] for entry in told] == [("in", crate), ("out", crate)]


def test_it_notices_kinematic_bodies_and_character_controllers(space):
    trigger, deck = Trigger(space, zone(space, (4, 4, 4))), box(space, (1, 1, 1), mass=0)
    deck.node().set_kinematic(True)
    player = space.root.attach_new_node(
        BulletCharacterControllerNode(BulletCapsuleShape(0.3, 1), 0.4)
    )
    space.bullet.attach(player.node())
    space.step()
    assert set(trigger.bodies) == {deck, player}


@pytest.mark.parametrize("how", ["remove", "model", "close"])
def test_once_gone_it_is_silent(space, how):
    model = zone(space, (2, 2, 2))
    trigger, told = watched(space, model)
    ball(space, (0, 0, 0), speed=(9, 0, 0))
    space.step()
    {"remove": trigger.remove, "model": model.remove_node, "close": space.close}[how]()
    if how != "close":
        run(space, 0.3)
    assert (len(told), trigger.bodies) == (1, ())
    trigger.remove()


@pytest.mark.parametrize(
    ("model", "shape", "words"),
    [
        (lambda w: NodePath(), "auto", "empty"),
        (marker, "auto", "no geometry"),
        (box, BulletBoxShape(1), "is a body"),
        (lambda w: box_mesh(), "mesh", "no inside"),
        (lambda w: box_mesh(), "cube", "'cube'"),
    ],
)
def test_bad_input_is_named(world, model, shape, words):
    with pytest.raises(FollowRigError, match=words):
        Trigger(world, model(world), shape=shape)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("shape", ["box", "hull", "sphere"])
def test_each_passage_is_told_once_at_any_speed_and_angle(space, shape):
    dice, model = random.Random(1), zone(space, (1, 1, 1))
    model.set_hpr(20, 30, 0)
    _, told = watched(space, model, shape=shape)
    for index in range(40):
        way = Vec3(*(dice.gauss(0, 1) for _ in range(3))).normalized()
        body = ball(space, way * -1.1) if index % 2 else box(space, way * -1.1, (0.2, 0.1, 0.1))
        body.node().set_linear_velocity(way * 10 ** dice.uniform(0.3, 1.5))
        body.node().set_collision_response(False)
    run(space, 1.2)
    counts = Counter((kind, body.node()) for kind, body, _ in told)
    assert list(counts.values()) == [1] * 80


@pytest.mark.parametrize("gap", [0.0003, 0.002])
@pytest.mark.parametrize("make", [ball, lambda world, at: box(world, at, (0.2,) * 3)])
def test_a_body_that_skims_it_is_never_in(space, gap, make):
    _, told = watched(space, zone(space, (4, 4, 1)))
    make(space, (-3, 0, 0.6 + gap)).node().set_linear_velocity((9, 0, 0))
    run(space, 0.7)
    assert told == []


def test_a_pickup_that_removes_itself_is_taken_once(space):
    trigger, told = watched(space, zone(space, (2, 2, 2)))
    trigger.on_entered.connect(lambda trigger, _: trigger.remove())
    first, _ = ball(space, (0, 0, 0)), ball(space, (0.5, 0, 0))
    space.step()
    assert [entry[:2] for entry in told] == [("in", first)]
