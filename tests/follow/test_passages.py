"""Doors and lifts that start wedged, and followers that pass through the level."""

from itertools import product

import numpy as np
import pytest
from panda3d.bullet import BulletCylinderShape
from support.levels import add, add_level, box_triangles, hull
from support.scenes import box, floor, marker, position, run
from support.state import differences, state_of
from support.wired import Scene

from followrig import Drive, FloatingFollow, World, load_rig

pytestmark = pytest.mark.filterwarnings("error")

GROUND = ((0, 0, -0.5), (18, 18, 1))
KINDS = pytest.mark.parametrize("kind", ["boxes", "hulls", "meshes", "one mesh"])


def build(world, kind, blocks):
    """Static blocks, each a centre and a size."""
    meshes = [box_triangles(np.divide(size, 2)) + at for at, size in blocks]
    if kind == "one mesh":
        add_level(world, np.concatenate(meshes))
    for (at, size), mesh in zip(blocks, meshes, strict=True):
        if kind == "boxes":
            box(world, at, size, mass=0)
        elif kind == "hulls":
            add(world, hull(mesh.reshape(-1, 3)), mass=0)
        elif kind == "meshes":
            add_level(world, mesh)


def doorway(gap):
    """For a door that is 1 m wide and 2 m high. Each wall is two modules."""
    walls = [((side * (x + gap), 0, 1.5), (0.6, 0.4, 3)) for side in (-1, 1) for x in (0.8, 1.4)]
    return [*walls, ((0, 0, 2.5 + gap), (1, 0.4, 1))]


def hinged(world, height=1.0, **options):
    door, hinge = box(world, (0, 0, height), (1, 0.1, 2), mass=30), marker(world, (-0.5, 0, 0))
    target = hinge.attach_new_node("target")
    target.set_pos(0.5, 0, height)
    return FloatingFollow(world, door, target, **options), hinge


def worst_error(world, follower, move, seconds=1.5):
    """Metres, at a door's edge, over a move there and back. `move` takes the share of the way."""
    start = world.time

    def step():
        move((1 - np.cos(2 * np.pi * (world.time - start) / seconds)) / 2)
        world.step()
        return follower.error + np.radians(follower.angle_error) / 2

    return max(step() for _ in range(round(seconds * world.rate)))


@KINDS
@pytest.mark.parametrize("gap", [-0.05, 0, 0.01])
@pytest.mark.parametrize("slides", [False, True])
def test_a_wedged_door_opens_and_shuts_as_keyed(kind, gap, slides):
    with World(rate=60) as world:
        door, hinge = hinged(world)
        build(world, kind, [GROUND, *doorway(gap)])
        move = (lambda s: hinge.set_x(s - 0.5)) if slides else (lambda s: hinge.set_h(90 * s))
        assert worst_error(world, door, move) < 0.003


@pytest.mark.parametrize("frame", ["one hull", "posts", "one jamb", "sunk"])
def test_other_frames(world, frame):
    floor(world)
    door, hinge = hinged(world, 0.98 if frame == "sunk" else 1.0)
    if frame == "one hull":
        box(world, (0, 0, 1.5), (3, 0.4, 3), mass=0)
    elif frame == "posts":
        for x in (-0.68, 0.68):
            add(world, BulletCylinderShape(0.2, 3), (x, 0, 1.5), mass=0)
    else:
        build(world, "meshes", doorway(-0.02)[: 2 if frame == "one jamb" else 5])
    assert worst_error(world, door, lambda share: hinge.set_h(90 * share)) < 0.003


@KINDS
def test_a_loose_thing_stops_a_wedged_door_and_one_that_is_let_go_stays_up(world, kind):
    build(world, kind, [GROUND, *doorway(-0.02)])
    box(world, (0.3, 0.9, 0.5), (0.8, 0.8, 1), mass=20000)
    door, hinge = hinged(world)
    assert worst_error(world, door, lambda share: hinge.set_h(90 * share), 1) > 0.1
    hinge.set_h(90)
    run(world, 0.7)
    edge = world.root.get_relative_point(door.body, (-0.5, 0, -1))
    assert door.blocked and door.body.get_h() < 45 and edge.almost_equal((-0.5, 0, 0), 0.05)
    door.strength = 0
    run(world, 0.3)
    assert door.body.get_z() > 0


@pytest.mark.parametrize("kind", ["boxes", "meshes"])
def test_the_rest_of_the_level_stops_a_wedged_door(world, kind):
    build(world, kind, [GROUND, *doorway(-0.02), ((0.2, 0.7, 1), (0.2, 0.2, 2))])
    door, hinge = hinged(world)
    assert worst_error(world, door, lambda share: hinge.set_h(90 * share), 1) > 0.1
    assert worst_error(world, door, lambda share: hinge.set_z(-share), 1) > 0.9


@KINDS
@pytest.mark.parametrize("sunk", [0, 0.03])
@pytest.mark.parametrize("half", [0.02, 0.1])
def test_one_that_stands_on_tiles_or_is_sunk_in_them_still_collides(world, kind, sunk, half):
    tiles = product((-0.3, 0, 0.3), repeat=2)
    build(world, kind, [((x, y, -0.5), (0.3, 0.3, 1)) for x, y in tiles])
    slab = box(world, (0, 0, half - sunk), (0.8, 0.8, 2 * half))
    FloatingFollow(world, slab, marker(world, (0, 0, -1)))
    run(world, 0.3)
    assert slab.get_z() == pytest.approx(half, abs=0.035)


@KINDS
def test_a_hatch_that_is_flush_in_its_floor(world, kind):
    build(world, kind, [((x, 0, -0.1), (1, 3, 0.2)) for x in (-0.99, 0.99)])
    hatch, hinge = box(world, (0, 0, -0.025), (1, 1, 0.05)), marker(world, (-0.5, 0, -0.025))
    follower = FloatingFollow(world, hatch, hinge, keep_offset=True)
    assert worst_error(world, follower, lambda share: hinge.set_r(90 * share)) < 0.003


@KINDS
def test_a_lift_rises_through_the_lengths_of_its_shaft_with_its_load(kind):
    with World(rate=60) as world:
        sides = [((x, 0), (0.2, 2)) for x in (-1.08, 1.08)] + [((0, 1.08), (2.4, 0.2))]
        walls = [((*at, z), (*size, 2)) for at, size in sides for z in (1, 3, 5)]
        build(world, kind, [GROUND, *walls])
        lift, target = box(world, (0, 0, 0.1), (2, 2, 0.2), mass=200), marker(world, (0, 0, 0.1))
        crate, follower = box(world, (0, 0, 0.45), mass=20), FloatingFollow(world, lift, target)
        assert worst_error(world, follower, lambda s: target.set_z(0.1 + 4 * s), 3.5) < 0.005
        assert crate.get_z() == pytest.approx(0.45, abs=0.01)


@pytest.mark.parametrize(
    "options", [{"drive": Drive.preset("hand")}, {"drive": Drive(position_weights=(1, 1, 0))}]
)
def test_what_is_held_or_needs_its_floor_is_not_let_through_a_mesh(world, options):
    build(world, "one mesh", [GROUND, *doorway(0)])
    door, hinge = hinged(world, **options)
    hinge.set_z(-1)
    run(world, 0.6)
    assert door.body.get_z() == pytest.approx(1, abs=0.02)


def test_a_sensor_is_no_frame(world):
    floor(world)
    box(world, (0, 0, 1), (3, 3, 3), mass=0).node().set_collision_response(False)
    door, hinge = hinged(world, 0.98)
    hinge.set_z(-1)
    run(world, 0.4)
    assert door.body.get_z() == pytest.approx(1, abs=0.025)


def test_one_that_starts_in_a_mesh_wall_meets_that_mesh_again_elsewhere(world):
    build(world, "one mesh", [((-0.73, 0, 0), (1, 4, 4)), ((5, 0, 0), (1, 4, 4))])
    body = box(world)
    FloatingFollow(world, body, marker(world, (7, 0, 0)))
    run(world, 1.2)
    assert body.get_x() == pytest.approx(4.25, abs=0.01)


@pytest.mark.parametrize("kind", ["boxes", "one mesh"])
def test_through_level(world, kind):
    build(world, kind, [GROUND, ((3, 0, 1), (0.2, 4, 2))])
    add(world, BulletCylinderShape(0.5, 3), (5, 0, 1), mass=0)
    body, target = box(world, (0, 0, -0.03)), marker(world, (0, 0, -0.03))
    follower = FloatingFollow(world, body, target, through_level=True)
    assert worst_error(world, follower, lambda share: target.set_x(7 * share)) < 0.003
    box(world, (2, 0, 0.5), (1, 1, 1), mass=1e5)
    assert worst_error(world, follower, lambda share: target.set_x(2 * share), 0.8) > 0.3
    target.set_pos(-3, 0, 1)
    run(world, 1)
    follower.through_level = False
    target.set_z(-1)
    run(world, 0.6)
    assert body.get_z() == pytest.approx(0.25, abs=0.01)


def test_a_snapshot_keeps_the_frame_of_an_open_door():
    def scene(world):
        build(world, "boxes", [GROUND, *doorway(-0.02)])
        return hinged(world)

    with World() as world, World() as fresh:
        door, hinge = scene(world)
        hinge.set_y(2)
        run(world, 0.5)
        snapshot, state = world.snapshot(), state_of(world)
        door.strength = 0
        world.restore(snapshot)
        assert differences(state_of(world), state) == []
        door, hinge = scene(fresh)
        fresh.restore(type(snapshot).from_bytes(snapshot.to_bytes()))
        hinge.set_y(0)
        run(fresh, 1.2)
        assert position(door.body) == pytest.approx((0, 0, 1), abs=1e-3)


@pytest.mark.parametrize("collider", ["box", "hull", "mesh"])
def test_a_file_s_door_and_drill_in_a_rig_that_is_placed(world, tmp_path, collider):
    scene = Scene()
    for number, (at, size) in enumerate([GROUND, *doorway(0)]):
        scene.box(f"Wall{number}", at, size, mass=0, collider=collider)
    hinge = scene.turn(scene.empty("Hinge", (-0.5, 0, 0)), [0, 1], [0, 90])
    scene.box("Door", (0.5, 0, 1), (1, 0.1, 2), parent=hinge, mass=30, follow_target="self")
    drill = scene.box("Drill", (4, 4, 1), follow_target="self", follow_through_level="yes")
    scene.move(drill, [0, 1], [(4, 4, 1), (4, 4, -2)])
    rig = load_rig(world, scene.save(tmp_path / "scene.glb"))
    rig.root.set_pos_hpr((20, 5, 1), (35, 0, 0))
    rig.play()
    assert run(world, 1.1, lambda: [one.error for one in rig.followers.values()]).max() < 0.003
