"""A game that uses Bullet itself keeps all that it had, and sees as little of ours as can be."""

import ctypes
from array import array

import numpy as np
import pytest
from panda3d import bullet
from panda3d.core import BitMask32, NodePath, PythonCallbackObject, TransformState
from support.levels import add, add_level, box_triangles, configured, launch, terrain
from support.programs import run_source
from support.scenes import G, run

from followrig import World
from followrig.bullet.layout import CAPACITY, FIELDS
from followrig.collision.writing.manifold_memory import ManifoldMemory

CORNER = np.concatenate([terrain(8, 1), np.add(box_triangles((0.1, 4, 2)), (1, 0, 0))])


def crate(world, at=(0, 0, 0.3)):
    return add(world, bullet.BulletBoxShape(0.2), at)


def press_into_the_corner(world):
    """The crate then needs more points than a manifold has."""
    level, body = add_level(world, CORNER), crate(world, (0.6, 0, 0.2))
    world.before_step.connect(lambda _: body.node().apply_central_force((50, 0, 0)))
    return level, body


@pytest.mark.parametrize("algorithm", ["mask", "groups-mask", "callback"])
def test_each_filter_algorithm_decides_what_meets_a_mesh(algorithm):
    asked = set()

    def choose(pair):
        asked.update(names := {pair.get_node_0().name, pair.get_node_1().name})
        pair.set_collide("ghostly" not in names)

    with configured(f"bullet-filter-algorithm {algorithm}"), World() as world:
        if algorithm == "callback":
            world.bullet.set_filter_callback(PythonCallbackObject(choose))
        level, solid = press_into_the_corner(world)
        level.set_collide_mask(BitMask32.bit(0))
        ghostly = crate(world, (-2, 0, 9))  # Bullet filters a pair as it first comes near.
        ghostly.set_name("ghostly")
        ghostly.set_collide_mask(BitMask32.bit(1))
        launch(ghostly, (0, 0, -20))
        run(world, 1)
        assert ghostly.get_z() < -10
        assert tuple(solid.get_pos()) == pytest.approx((0.7, 0, 0.2), abs=2e-3)
        assert asked <= {"level", "body", "ghostly"}


def test_a_game_s_own_constraints_and_exclusions_are_kept(world):
    level = add_level(world, terrain(8, 1))
    linked, excluded, intangible, plain = (crate(world, (x, 0, 0.2)) for x in range(4))
    run(world, 0.2)
    link = bullet.BulletSphericalConstraint(linked.node(), level.node(), (0, 0, 0), (0, 0, 0))
    link.set_enabled(False)
    world.bullet.attach_constraint(link, True)
    world.set_colliding(excluded, level, False)
    intangible.node().set_collision_response(False)
    run(world, 0.5)
    assert [body.get_z() < -0.5 for body in (linked, excluded, intangible)] == [True] * 3
    assert plain.get_z() == pytest.approx(0.2, abs=1e-3)
    assert world.bullet.get_num_constraints() == 2
    assert plain.node().check_collision_with(level.node())


def test_a_game_that_reads_manifolds_finds_the_pair_and_its_load(world):
    level, body = add_level(world, terrain(8, 1)), crate(world)
    run(world, 0.5)
    (manifold,) = (m for m in world.bullet.get_manifolds() if m.get_num_manifold_points())
    assert {manifold.get_node0(), manifold.get_node1()} == {level.node(), body.node()}
    load = sum(point.get_applied_impulse() for point in manifold.get_manifold_points())
    assert load * world.rate == pytest.approx(G, rel=1e-3)


def test_a_pair_that_asks_for_callbacks_gets_them():
    program = """
        import os, sys
        sys.path.insert(0, "tests")
        from panda3d import bullet, core
        from support.levels import add, add_level, terrain
        from followrig import World

        world, met = World(), set()
        note = lambda data: met.add(frozenset((data.get_node0().name, data.get_node1().name)))
        world.bullet.set_contact_added_callback(core.PythonCallbackObject(note))
        add_level(world, terrain(8, 1))
        asking, other = (add(world, bullet.BulletBoxShape(0.2), (x, 0, 1)) for x in (0, 2))
        asking.set_name("asking")
        asking.node().notify_collisions(True)
        while world.time < 1:
            world.step()
        print([sorted(pair) for pair in met], round(asking.get_z(), 1), round(other.get_z(), 3))
        world.bullet.clear_contact_added_callback()
    """
    assert run_source(program).strip() == "[['asking', 'level']] 0.2 0.2"


def test_no_helper_shows_in_events_queries_ghosts_or_snapshots(world):
    met = set()
    world.on_contact.connect(lambda _, hit: met.update(body.name for body in hit.bodies))
    add(world, bullet.BulletPlaneShape((0, 0, 1), -5), mass=0)
    _, body = press_into_the_corner(world)
    ghost = bullet.BulletGhostNode("ghost")
    ghost.add_shape(bullet.BulletBoxShape(1e5))
    run(world, 0.1)
    world.bullet.attach(ghost)
    run(world, 0.4)
    assert world._impl.manifolds.overflow
    assert met == {"level", "body"}
    touching = (m for m in world.bullet.get_manifolds() if m.get_num_manifold_points())
    assert "followrig contacts" not in {manifold.get_node0().name for manifold in touching}
    assert {node.name for node in ghost.get_overlapping_nodes()} == {"level", "body"}
    assert world.bullet.get_num_rigid_bodies() == 3 and not world.bullet.get_constraints()
    assert {n.name for pair in world._impl.manifolds.pairs() for n in pair[:2]} <= met | {"ghost"}
    for helper in set(world.bullet.get_ghosts()) - {ghost}:
        place = helper.get_transform().get_pos()
        reach = type(place)(0, 0, 3)
        hits = world.bullet.ray_test_all(place - reach, place + reach).get_hits()
        assert helper not in [hit.get_node() for hit in hits]
    assert b"followrig contacts" not in repr(world.snapshot()._impl.content.to_tree()).encode()
    assert body.get_x() == pytest.approx(0.7, abs=1e-3)


def test_nothing_of_ours_outlives_the_world_and_bullet_goes_on_alone():
    own = bullet.BulletWorld()
    with World(NodePath("root"), bullet=own, gravity=(0, 0, -G)) as world:
        level, body = press_into_the_corner(world)
        threshold = level.node().get_contact_processing_threshold()
        run(world, 0.5)
    assert (own.get_num_ghosts(), own.get_num_constraints(), own.get_num_rigid_bodies()) == (
        0,
        0,
        2,
    )
    assert level.node().get_contact_processing_threshold() == threshold
    body.node().set_linear_velocity((-3, 0, 0))
    for _ in range(60):
        own.do_physics(1 / 60)
    assert body.get_x() < 0.3 and body.get_z() == pytest.approx(0.2, abs=0.1)


def test_no_manifold_is_left_lent_when_a_body_is_freed_between_steps():
    program = """
        import gc, sys
        sys.path[:0] = ["tests", "tests/collision"]
        from test_hosts import *

        world = World()
        level = add_level(world, CORNER)
        for _ in range(20):
            body = crate(world, (0.7, 0, 0.2))
            run(world, 0.05)
            world.remove_body(body)
            del body
            gc.collect()
            names = {m.get_node0().name for m in world.bullet.get_manifolds()}
            world.bullet.do_physics(0.01)
        print(names)
    """
    assert run_source(program).strip() == "{'followrig contacts'}"


def test_a_body_with_ccd_obeys_exclusions_and_keeps_its_setting(world):
    world.gravity = (0, 0, 0)
    wall = add(world, bullet.BulletBoxShape((0.05, 3, 3)), (3, 0, 0), mass=0)
    through, stopped = (add(world, bullet.BulletSphereShape(0.1), (0, y, 0)) for y in (0, 1))
    world.set_colliding(through, wall, False)
    for shot in (through, stopped):
        shot.node().set_ccd_motion_threshold(0.0625)
        shot.node().set_ccd_swept_sphere_radius(0.08)
        launch(shot, (40, 0, 0))
    run(world, 0.5)
    assert (through.get_x(), stopped.get_x()) == pytest.approx((20, 2.85), abs=0.01)
    assert through.node().get_ccd_motion_threshold() == 0.0625


def test_with_writing_off_nothing_is_written_and_fast_bodies_are_still_stopped():
    with configured("followrig-write-contacts false"), World() as world:
        add_level(world, terrain(8, 1))
        body, shot = crate(world), add(world, bullet.BulletSphereShape(0.05), (2.3, 0.6, 3))
        launch(shot, (0, 0, -60))
        run(world, 1)
        assert (body.get_z(), shot.get_z()) == pytest.approx((0.2, 0.05), abs=0.02)
        assert not world.bullet.get_ghosts()
        points = [p for m in world.bullet.get_manifolds() for p in m.get_manifold_points()]
        assert all(point.get_life_time() for point in points)  # Ours have none.


def test_if_the_proof_fails_one_warning_says_so_and_bullet_s_contacts_are_used():
    program = """
        import sys, warnings
        sys.path.insert(0, "tests")
        from panda3d import bullet
        from support.levels import add, add_level, terrain
        from followrig import World
        from followrig.bullet import layout

        layout.FIELDS["contact_cfm1"] = 1  # It is 0, like much else, so is not found.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(2):
                world = World()
                add_level(world, terrain(8, 1))
                body = add(world, bullet.BulletBoxShape(0.2), (0.3, 0.6, 1))
                while world.time < 1:
                    world.step()
        print([w.category.__name__ for w in caught], round(body.get_z(), 1), end=" ")
        print(world.bullet.get_num_ghosts())
    """
    assert run_source(program).strip() == "['FollowRigWarning'] 0.2 0"


def test_a_write_stays_inside_its_manifold():
    memory, world = ManifoldMemory(), bullet.BulletWorld()
    for x in range(4):
        node = bullet.BulletRigidBodyNode("box")
        node.add_shape(bullet.BulletBoxShape(0.6))
        node.set_mass(1)
        node.set_transform(TransformState.make_pos((x, 0, 0)))
        world.attach(node)
    world.do_physics(0.01, 0)

    def address(manifold):
        return ctypes.c_size_t.from_address(manifold.this).value

    first, middle, last = sorted(world.get_manifolds(), key=address)
    size = address(middle) - address(first)
    before = [ctypes.string_at(address(manifold), size) for manifold in (first, last)]
    point = [0.0] * memory.layout.stride
    for name, length in FIELDS.items():
        start = memory.layout.starts[name]
        point[start : start + length] = [1.0] * length
    floats = array("f", point * (CAPACITY + 1))
    memory.write(middle, floats, CAPACITY)
    for buffer, count in ((floats, CAPACITY + 1), (floats[: memory.layout.stride], 2)):
        with pytest.raises(IndexError):
            memory.write(middle, buffer, count)
    assert [ctypes.string_at(address(manifold), size) for manifold in (first, last)] == before
