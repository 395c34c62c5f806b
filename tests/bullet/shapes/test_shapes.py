import math

import numpy as np
import pytest
from panda3d.bullet import BulletPlaneShape, BulletSphereShape
from panda3d.core import NodePath
from support.scenes import box, box_mesh, floor, mesh, position, run

from followrig import FloatingFollow, FollowRigError, World


def ball(radius, rings=24, stretch=1):
    grid = [(math.pi * i / rings, math.pi * j / rings) for i, j in np.ndindex(rings + 1, 2 * rings)]
    points = [(math.sin(a) * math.cos(b), math.sin(a) * math.sin(b), math.cos(a)) for a, b in grid]
    n, faces = 2 * rings, []
    for i, j in np.ndindex(rings, n):
        a, b = i * n + j, i * n + (j + 1) % n
        faces += [(a, a + n, b), (b, a + n, b + n)]
    return mesh(np.array(points) * radius * (stretch, 1, 1), faces)


def pyramid():
    points = [(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0), (0, 0, 2)]
    return mesh(points, [(0, 2, 1), (0, 3, 2), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)])


@pytest.mark.sweep(8)
@pytest.mark.parametrize("ground", ["box", "mesh", "hull"])
@pytest.mark.parametrize("shape", ["box", "sphere", "capsule", "hull"])
@pytest.mark.parametrize("size", [0.02, 0.5])
def test_nothing_floats_on_a_margin(world, ground, shape, size):
    world.add_body(box_mesh((4, 4, 1), (0.3, 0.1, -0.5)), mass=0, shape=ground)
    model = box_mesh(((1 + 2 * (shape == "capsule")) * size, size, size), (0, 0, size / 2))
    model.set_z(0.01)
    world.add_body(model, shape=shape)
    run(world, 1.5)
    centre = world.root.get_relative_point(model, (0, 0, size / 2))
    assert centre.z == pytest.approx(size / 2, abs=1e-3)


@pytest.mark.parametrize("size", [0.02, 0.05, 0.1])
def test_a_small_hull_comes_to_rest_at_60_hz(size):
    with World(rate=60) as world:
        floor(world)
        model = pyramid()
        model.set_pos_hpr_scale((0, 0, 0.01), (0, 0, 0), (size / 2,) * 3)
        body = world.add_body(model)
        run(world, 1.5)
        assert model.get_z(world.root) == pytest.approx(0, abs=3e-4)
        assert body.node().get_angular_velocity().length() < 0.01


@pytest.mark.parametrize("scale", [(2, 2, 2), (1, 2, 3), (-1, 2, 1)])
def test_scale_is_baked_in_and_the_model_stays_where_it_was(world, scale):
    floor(world)
    parent, model = world.root.attach_new_node("parent"), box_mesh(centre=(0.5, 0, 0.5))
    parent.set_pos_hpr_scale((1, 2, 0), (30, 0, 0), scale)
    model.reparent_to(parent)
    before = np.array(model.get_mat(world.root))
    body = world.add_body(model, mass=12)
    assert np.array(model.get_mat(world.root)) == pytest.approx(before, abs=1e-5)
    assert tuple(body.get_scale()) == (1, 1, 1)
    assert position(body) == pytest.approx((np.array([0.5, 0, 0.5, 1]) @ before)[:3], abs=1e-5)
    x, y, z = np.square(scale)
    assert tuple(body.node().get_inertia()) == pytest.approx((y + z, x + z, x + y), rel=1e-4)
    run(world, 1)
    assert np.array(model.get_mat(world.root)) == pytest.approx(before, abs=2e-3)


def test_a_stretched_root_does_not_stretch_bodies():
    root = NodePath("render").attach_new_node("level")
    root.set_scale(1, 2, 3)
    with World(root) as world:
        floor_model = box_mesh((9, 9, 1), (0, 0, -0.5))
        world.add_body(floor_model, mass=0)
        model = box_mesh(centre=(0, 0, 1))
        body = world.add_body(model)
        run(world, 1)
        assert position(body)[2] == pytest.approx(0.5, abs=1e-3)


def test_a_hulls_centre_of_mass_is_its_centroid_and_the_origin_is_what_follows(world):
    model = pyramid()
    body = world.add_body(model)
    assert position(body) == pytest.approx((0, 0, 0.5), abs=1e-6)
    target = world.root.attach_new_node("target")
    target.set_pos_hpr(1, 2, 3, 40, 50, 60)
    FloatingFollow(world, body, target)
    run(world, 2)
    assert np.array(model.get_mat(world.root)) == pytest.approx(
        np.array(target.get_mat()), abs=1e-3
    )


@pytest.mark.parametrize(
    ("make", "mass", "kind"),
    [
        (box_mesh, 1, "Box"),
        (lambda: ball(0.5), 1, "Sphere"),
        (pyramid, 1, "ConvexHull"),
        (pyramid, 0, "TriangleMesh"),
    ],
)
def test_auto_picks_the_simplest_shape_that_fits(world, make, mass, kind):
    shape = world.add_body(make(), mass=mass).node().get_shape(0)
    assert type(shape).__name__ == f"Bullet{kind}Shape"


def test_a_dense_hull_is_thinned_but_keeps_its_size(world):
    world.add_body(ball(0.5, stretch=2))
    for way in np.random.default_rng(1).normal(size=(30, 3)):
        hit = world.bullet.ray_test_closest(tuple(9 * way), (0, 0, 0)).get_hit_pos()
        assert np.linalg.norm(np.array(hit) / (1, 0.5, 0.5)) == pytest.approx(1, abs=0.03)


def test_a_static_mesh_is_hollow_where_the_model_is(world):
    cup = NodePath("cup")
    for x, size in ((0, (3, 3, 0.2)), (-1, (0.2, 3, 4)), (1, (0.2, 3, 4))):
        box_mesh(size, (x, 0, 0)).reparent_to(cup)
    world.add_body(cup, mass=0)
    crate = box(world, (0, 0, 1))
    run(world, 2)
    assert crate.get_z() == pytest.approx(0.35, abs=2e-3)


def test_a_flat_model_and_a_given_shape(world):
    world.add_body(mesh([(-9, -9, 0), (9, -9, 0), (0, 9, 0)], [(0, 1, 2)]), mass=0)
    model = box_mesh(centre=(0, 0, 2))
    body = world.add_body(model, shape=BulletSphereShape(0.5))
    assert body.get_z() == 2
    run(world, 2)
    assert body.get_z() == pytest.approx(0.5, abs=2e-3)


@pytest.mark.parametrize(
    ("make", "options", "words"),
    [
        (box_mesh, {"mass": -1}, "mass.*-1"),
        (box_mesh, {"mass": math.nan}, "mass.*nan"),
        (box_mesh, {"shape": "cube"}, "'box'.*'cube'"),
        (box_mesh, {"shape": "mesh"}, "only be static"),
        (box_mesh, {"shape": BulletPlaneShape((0, 0, 1), 0)}, "only be static"),
        (lambda: NodePath("bare"), {}, "no geometry"),
    ],
)
def test_bad_input_changes_nothing(world, make, options, words):
    model = make()
    model.reparent_to(world.root)
    with pytest.raises(FollowRigError, match=words):
        world.add_body(model, **options)
    assert list(world.root.get_children()) == [model]
    assert not world.bullet.get_num_rigid_bodies()


def test_a_model_gets_one_body_and_a_new_one_after_that_is_removed(world):
    model = box_mesh()
    body = world.add_body(model)
    for again in (model, body):
        with pytest.raises(FollowRigError, match="already has a body"):
            world.add_body(again)
    run(world, 0.5)
    world.remove_body(body)
    assert position(world.add_body(model)) == pytest.approx(position(body), abs=1e-6)
