"""Every kind of shape, on every kind of level, is where Bullet's own queries say it is."""

import numpy as np
import pytest
from panda3d import bullet
from panda3d.core import LPoint3f, PNMImage, PTA_float, PTA_LVecBase3f, TransformState
from support.axes import every_system, using
from support.levels import CUBE, add, add_level, cut, hull, launch, mesh_shape, terrain, to_world
from support.scenes import floor, position, run, velocity

from followrig import World
from followrig.collision.level.meshes import flat_outline


def balls(*radii):
    places = PTA_LVecBase3f([(-0.2, -0.1, 0), (0.2, -0.1, 0), (0, 0.2, 0)])
    return bullet.BulletMultiSphereShape(places, PTA_float(radii))


SHAPES = {
    "ball": lambda: bullet.BulletSphereShape(0.2),
    "box": lambda: bullet.BulletBoxShape((0.3, 0.2, 0.1)),
    "log": lambda: bullet.BulletCapsuleShape(0.1, 0.5, bullet.X_up),
    "barrel": lambda: bullet.BulletCylinderShape(0.2, 0.6, bullet.Y_up),
    "wheel": lambda: bullet.BulletCylinderShape(0.2, 0.6, bullet.X_up),
    "puck": lambda: bullet.BulletCylinderShape(0.3, 0.2),
    "cone": lambda: bullet.BulletConeShape(0.3, 0.4),
    "hull": lambda: hull(CUBE * (0.2, 0.3, 0.1), 0.04),
    "sheet": lambda: hull(CUBE * (0.2, 0.3, 0), 0.01),
    "balls": lambda: balls(0.1, 0.1, 0.1),
    "unlike balls": lambda: balls(0.1, 0.15, 0.12),
    "cloud": lambda: bullet.BulletConvexPointCloudShape(PTA_LVecBase3f(list(map(tuple, CUBE / 5)))),
    "table": lambda: [
        (bullet.BulletBoxShape((0.4, 0.3, 0.05)), (0, 0, 0.1)),
        *((bullet.BulletSphereShape(0.05), (x * 0.3, y * 0.2, -0.2)) for x, y, _ in CUBE[::2]),
    ],
}


@pytest.mark.sweep(5)
@pytest.mark.parametrize("scale", [1, 1.5])
@pytest.mark.parametrize("kind", SHAPES)
def test_a_shape_rests_on_a_mesh_just_where_bullet_finds_it_touching(world, kind, scale):
    add_level(world, terrain(8, 0.4))
    body = add(world, SHAPES[kind](), (0.1, 0.05, 0.5), scale=scale)
    size = body.node().get_shape_bounds().get_radius()
    run(world, 1.5)
    assert np.linalg.norm(velocity(body)) < 0.002
    plane = bullet.BulletRigidBodyNode("plane")
    plane.add_shape(bullet.BulletPlaneShape((0, 0, 1), 0.01))
    found = world.bullet.contact_test_pair(body.node(), plane).get_contacts()[-1]
    sampled = "balls" in kind or kind == "cloud"  # These are taken as hulls of points on them.
    assert found.get_manifold_point().get_distance() == pytest.approx(
        -0.01, abs=0.004 * scale if sampled else 0.001
    )
    assert body.node().get_shape_bounds().get_radius() == pytest.approx(size)


def heightfield(random, up, diamonds=False):
    image = PNMImage(40, 23, 1, 65535)
    for x, y in np.ndindex(40, 23):
        image.set_gray(x, y, 0.5 + 0.3 * np.sin(x / 3) * np.cos(y / 2) + random.uniform(0, 0.1))
    shape = bullet.BulletHeightfieldShape(image, 2, up)
    shape.set_use_diamond_subdivision(diamonds)
    return shape


LEVELS = {
    "mesh": lambda random: mesh_shape(terrain(20, 1, lambda x, y: random.uniform(0, 1, x.shape))),
    "heightfield, x up": lambda random: heightfield(random, bullet.X_up),
    "heightfield, y up": lambda random: heightfield(random, bullet.Y_up),
    "heightfield, z up": lambda random: heightfield(random, bullet.Z_up),
    "diamonds, z up": lambda random: heightfield(random, bullet.Z_up, diamonds=True),
    "plane": lambda random: bullet.BulletPlaneShape((0, 0.6, 0.8), 0.5),
    "hull": lambda random: hull(CUBE * (9, 9, 1) + random.uniform(-0.5, 0.5, (8, 3))),
}


@pytest.mark.sweep(5)
@pytest.mark.parametrize("scale", [(1, 1, 1), (0.5, 1.3, 0.8), (-1, 1, 2)])
@pytest.mark.parametrize("kind", LEVELS)
def test_a_shot_stops_where_a_ray_meets_a_level_that_is_placed_anyhow(kind, scale):
    random, radius = np.random.default_rng(3), 0.005
    if scale[0] < 0 and kind != "mesh":
        scale = np.abs(scale)  # Bullet's own rays miss these when they are mirrored.
    normal = np.eye(3)["xyz".index(kind[-4]) if "up" in kind else 2]
    with World(gravity=(0, 0, 0)) as world:
        shapes = [(LEVELS[kind](random), (0.3, -0.2, 0.4))]
        level = add(world, shapes, (3, -2, 1), (30, 20, -50), 0, 10, tuple(scale))
        world.step()
        for _ in range(8):
            aim = random.uniform(-3, 3, 3) * (1 - normal)
            start, end = to_world(level, [aim + normal * 7, aim - normal * 7])
            hit = world.bullet.ray_test_closest(LPoint3f(*start), LPoint3f(*end))
            if "up" in kind:  # Bullet 3's rays cut a heightfield otherwise than its contacts do.
                poses = (TransformState.make_pos(tuple(point)) for point in (start, end))
                hit = world.bullet.sweep_test_closest(bullet.BulletSphereShape(radius), *poses)
            ball = add(world, bullet.BulletSphereShape(radius), start)
            launch(ball, shot := (end - start) / np.linalg.norm(end - start) * 40)
            while np.allclose(velocity(ball), shot, atol=0.01) and world.time < 9:
                world.step()
            height = (position(ball) - hit.get_hit_pos()) @ np.array(hit.get_hit_normal())
            assert height == pytest.approx(radius, abs=0.002)
            world.remove_body(ball)


@every_system
def test_a_crate_slides_on_a_mesh_in_any_axes(axes):
    frame = np.array([axes.right, axes.forward, axes.up], float)
    with using(axes), World() as world:
        add_level(world, terrain(30, 0.5, lambda x, y: 0.001 * np.sin(x * y)) @ frame)
        crate = add(world, bullet.BulletBoxShape(0.2), frame[2] * 0.202, friction=0)
        launch(crate, frame[0] * 4)
        run(world, 1)
        assert position(crate) @ frame.T == pytest.approx((4, 0, 0.2), abs=0.02)


def test_a_level_that_is_moved_reshaped_or_removed_is_met_where_it_now_is(world):
    level, crate = (
        add_level(world, terrain(4, 1)),
        add(world, bullet.BulletBoxShape(0.2), (0, 0, 1)),
    )

    def rest():
        crate.set_z(3)
        run(world, 1.2)
        return crate.get_z() - 0.2

    assert rest() == pytest.approx(0, abs=1e-3)
    level.set_z(0.5)
    assert rest() == pytest.approx(0.5, abs=1e-3)
    level.node().add_shape(mesh_shape(terrain(2, 1)), TransformState.make_pos((0, 0, 0.5)))
    assert rest() == pytest.approx(1, abs=1e-3)
    level.set_sz(2)
    assert rest() == pytest.approx(1.5, abs=1e-3)
    world.remove_body(level)
    floor(world)
    assert rest() == pytest.approx(0, abs=1e-3)


def test_moving_a_parent_moves_neither_a_level_nor_a_body(world):
    level, crate = add_level(world, terrain(4, 1)), add(world, bullet.BulletBoxShape(0.2))
    crate.set_z(0.2)
    world.root.set_pos(0.3, 0, 0.1)  # as in Bullet, only the level's picture goes along
    assert np.abs(run(world, 0.5, lambda: position(crate)) - (0, 0, 0.2)).max() < 1e-3
    assert position(level)[2] == pytest.approx(0.1)


def ride(fps, deck_shapes):
    """Where a crate ends up on a kinematic deck that speeds up, rises and turns."""
    with World() as world:
        deck = add(world, deck_shapes, mass=0, friction=1)
        deck.node().set_kinematic(True)
        crate = add(world, bullet.BulletBoxShape(0.2), (0.8, 0, 0.2), friction=1)
        for frame in range(2 * fps + 1):
            ramp = (frame / fps) ** 2 / 2
            deck.set_pos_hpr((ramp, 0, ramp), (20 * ramp, 0, 0))
            world.advance(1 / fps * (frame > 0))
        return tuple(crate.get_pos(deck))


@pytest.mark.parametrize("fps", [30, 144])
def test_a_kinematic_mesh_carries_lifts_and_turns_its_load_as_a_box_does(fps):
    on_mesh = ride(fps, mesh_shape(terrain(8, 0.5)))
    on_box = ride(fps, [(bullet.BulletBoxShape((2, 2, 0.5)), (0, 0, -0.5))])
    assert on_mesh == pytest.approx((0.8, 0, 0.2), abs=0.03)
    assert on_mesh[2] == pytest.approx(0.2, abs=1e-3)
    assert (
        np.abs(np.subtract(on_mesh, (0.8, 0, 0.2))).max()
        < np.abs(np.subtract(on_box, (0.8, 0, 0.2))).max() + 0.002
    )


@pytest.mark.parametrize("solid", [True, False])
def test_a_body_that_is_put_under_a_mesh_floor_is_not_pulled_back_through_it(world, solid):
    add_level(world, np.concatenate([terrain(4, 1), np.add(terrain(4, 1), (0, 0, -9))]))
    crate = add(world, bullet.BulletBoxShape(0.2), (0.3, 0.1, 0.19))
    crate.node().set_collision_response(solid)
    run(world, 0.05)
    crate.set_z(-0.6)
    world.step()
    crate.node().set_collision_response(True)
    assert run(world, 0.2, crate.get_z).max() < -0.6


def test_a_fast_kinematic_mesh_strikes_what_is_in_its_way(world):
    world.gravity = (0, 0, 0)
    bat = add_level(world, terrain(2, 1), at=(0, 0, -5))
    bat.node().set_kinematic(True)
    ball = add(world, bullet.BulletSphereShape(0.03), (0.1, 0.2, 0))
    world.before_step.connect(lambda _: bat.set_z(30 * (world.time + world.step_size) ** 2 - 5))
    assert run(world, 0.6, lambda: ball.get_z() - bat.get_z()).min() > 0.029


def test_flat_triangles_merge_only_if_they_cover_a_convex_polygon_once():
    square = terrain(6, 0.5)
    assert len(flat_outline(square)) == 4
    assert flat_outline(np.delete(square, 30, 0)) is None
    assert flat_outline(square[4:]) is None
    assert flat_outline(np.concatenate([np.delete(square, 30, 0), square[:1]])) is None
    assert flat_outline(terrain(6, 0.5, lambda x, y: 0.002 * (x == 0))) is None


def test_a_small_ball_falls_through_a_hole_in_a_large_floor(world):
    lines = [-50, -1, 0, 0.03, 1, 50]
    x, y = np.meshgrid(lines, lines, indexing="ij")
    add_level(world, np.delete(cut(np.stack([x, y, 0 * x], -1)), [24, 25], 0))
    over, beside = (
        add(world, bullet.BulletSphereShape(0.01), (x, 0.015, 0.1)) for x in (0.015, 0.1)
    )
    run(world, 0.5)
    assert over.get_z() < -0.5 and beside.get_z() == pytest.approx(0.01, abs=1e-4)
