import gc

import pytest
from panda3d.bullet import BulletBoxShape, BulletGhostNode, BulletSphereShape
from panda3d.core import BitMask32, LPoint3f
from support.scenes import box, marker, mesh

from followrig import World
from followrig.bullet.contacts import gap
from followrig.bullet.queries import blocks, contacts, ray, ray_all, sweep

START, END = LPoint3f(0, 0, 0), LPoint3f(10, 0, 0)
BALL = BulletSphereShape(0.25)


def swept(bullet, *ends, **options):
    return sweep(bullet, BALL, *ends, **options)


@pytest.fixture
def world():
    with World() as world:
        yield world


def walls(world, *places):
    return [box(world, (x, 0, 0), (1, 4, 4), mass=0) for x in places]


def test_hits_come_nearest_first(world):
    walls(world, 7, 3, 9, 5)
    hits = ray_all(world.bullet, START, END)
    assert [hit.distance for hit in hits] == pytest.approx([2.5, 4.5, 6.5, 8.5], abs=0.01)
    assert tuple(hits[0].normal) == pytest.approx((-1, 0, 0), abs=0.01)


def test_a_sweep_stops_a_radius_short(world):
    walls(world, 3)
    hit = swept(world.bullet, START, END)
    assert (hit.distance, hit.point.x) == pytest.approx((2.25, 2.5), abs=0.002)


@pytest.mark.parametrize("cast", [ray, swept])
def test_only_solid_wanted_things_are_hit(world, cast):
    ghost = BulletGhostNode("ghost")
    ghost.add_shape(BulletBoxShape((0.2, 1, 1)))
    world.root.attach_new_node(ghost).set_x(1)
    world.bullet.attach(ghost)
    sensor, ignored, refused, wanted = (w.node() for w in walls(world, 2, 6, 7.5, 9))
    sensor.set_collision_response(False)
    assert world.bullet.ray_test_closest(START, END).get_node() == ghost
    options = {"ignore": [ignored], "accept": lambda n: n != refused}
    assert cast(world.bullet, START, END, **options).node == wanted
    assert ignored.get_into_collide_mask() == ghost.get_into_collide_mask() == BitMask32.all_on()


def test_a_ray_passes_what_its_mask_leaves_out(world):
    masked, wanted = (w.node() for w in walls(world, 4, 9))
    masked.set_into_collide_mask(BitMask32.bit(2))
    assert ray(world.bullet, START, END, mask=BitMask32.bit(1)).node == wanted


@pytest.mark.parametrize("cast", [ray, swept])
def test_a_hit_outlives_its_body(world, cast):
    (wall,) = walls(world, 3)
    hit = cast(world.bullet, START, END)
    world.remove_body(wall)
    del wall
    gc.collect()
    assert hit.body.get_name() == "box"
    assert cast(world.bullet, START, END) is None


@pytest.mark.parametrize("cast", [ray, swept])
@pytest.mark.parametrize("x", [0, float("nan"), float("inf")])
def test_a_cast_with_no_sound_length_hits_nothing(world, cast, x):
    walls(world, 3)
    assert cast(world.bullet, START, LPoint3f(x, 0, 0)) is None


def test_contacts_point_at_the_body_and_obey_masks(world):
    left, right = walls(world, -0.74, 0.74)
    node = box(world).node()
    node.set_into_collide_mask(BitMask32.bit(0))
    left.node().set_into_collide_mask(BitMask32.bit(1))
    hits = contacts(world.bullet, node)
    assert {hit.node for hit in hits} == {right.node()}
    assert (hits[0].normal.x, hits[0].distance) == pytest.approx((-1, -0.01), abs=1e-3)
    stops = blocks(world.bullet, node)
    assert [stops(n) for n in (node, left.node(), right.node())] == [False, False, True]


def test_each_thing_that_touches_has_a_contact_of_its_own(world):
    left, right = walls(world, -0.74, 0.72)
    hits = {hit.node: hit for hit in contacts(world.bullet, box(world).node())}
    found = [(hits[wall.node()].normal.x, hits[wall.node()].distance) for wall in (left, right)]
    assert found == [pytest.approx((1, -0.01), abs=1e-3), pytest.approx((-1, -0.03), abs=1e-3)]


@pytest.mark.parametrize("x", [-0.3, 0.3])
def test_the_gap_to_a_mesh_is_that_of_its_deepest_triangle(world, x):
    points = [(x, y, 0) for x in (-2, 0, 2) for y in (-2, 2)]
    level = world.add_body(mesh(points, [(0, 2, 3), (0, 3, 1), (2, 4, 5), (2, 5, 3)]), mass=0)
    ball = world.add_body(marker(world, (x, 0.7, 0.35)), shape=BulletSphereShape(0.5))
    bodies = (world._impl.bodies.find(path.node()) for path in (level, ball))
    assert gap(world.bullet, *bodies) == pytest.approx(-0.15, abs=1e-3)


def test_a_sweep_from_inside_a_body_finds_what_would_stop_it(world):
    (wall,) = walls(world, 3)
    stops = blocks(world.bullet, box(world).node())
    assert swept(world.bullet, START, END, accept=stops).node == wall.node()
