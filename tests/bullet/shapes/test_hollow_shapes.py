import sys

import numpy as np
import pytest
from panda3d.core import Filename, NodePath, load_prc_file_data, unload_prc_file
from support.scenes import box, box_mesh, floor, mesh, position, run

from followrig import FloatingFollow, FollowRigError, FollowRigWarning, Trigger
from followrig.bullet.shapes.fitting import MAX_ISLANDS
from followrig.bullet.shapes.geometry import Geometry, joined
from followrig.meshes import solids

WALLS = [((1.2, 1.2, 0.1), (0, 0, 0.05))]
WALLS += [((0.1, 1.2, 0.5), (x, 0, 0.35)) for x in (-0.55, 0.55)]
WALLS += [((1.0, 0.1, 0.5), (0, y, 0.35)) for y in (-0.55, 0.55)]


def boxes(parts):
    model = NodePath("bucket")
    for size, centre in parts:
        box_mesh(size, centre).reparent_to(model)
    return model


def moments(parts, mass):
    sizes, centres = map(np.array, zip(*parts, strict=True))
    shares = sizes.prod(1) / sizes.prod(1).sum()
    centre = shares @ centres
    squares = shares @ (sizes**2 / 12 + (centres - centre) ** 2)
    return centre, mass * (squares.sum() - squares)


CHANNEL = [((0.8, 1, 0.2), (0, 0, 0.1))] + [((0.2, 1, 0.8), (x, 0, 0.4)) for x in (-0.5, 0.5)]


def channel():
    """CHANNEL as one closed surface."""
    outline = [(-0.6, 0), (0.6, 0), (0.6, 0.8), (0.4, 0.8)]
    outline += [(0.4, 0.2), (-0.4, 0.2), (-0.4, 0.8), (-0.6, 0.8)]
    cap = [(0, 1, 4), (1, 2, 4), (2, 3, 4), (0, 4, 5), (0, 5, 7), (5, 6, 7)]
    faces = cap + [(c + 8, b + 8, a + 8) for a, b, c in cap]
    for a in range(8):
        b = (a + 1) % 8
        faces += [(a, a + 8, b), (b, a + 8, b + 8)]
    return mesh([(x, y, z) for y in (-0.5, 0.5) for x, z in outline], faces)


@pytest.fixture
def cache(tmp_path):
    page = load_prc_file_data("", f"model-cache-dir {Filename.from_os_specific(str(tmp_path))}")
    yield tmp_path / "followrig"
    unload_prc_file(page)


@pytest.fixture
def no_coacd(monkeypatch):
    monkeypatch.setitem(sys.modules, "coacd", None)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("ground", ["box", "mesh"])
@pytest.mark.parametrize("shape", ["compound", "concave"])
def test_a_followed_bucket_carries_four_balls(world, no_coacd, shape, ground):
    world.add_body(box_mesh((9, 9, 1), (0, 0, -0.5)), mass=0, shape=ground)
    parts = [(size, (x, y, z + 0.001 * i)) for i, (size, (x, y, z)) in enumerate(WALLS)]
    bucket = world.add_body(boxes(parts), mass=20, shape=shape)
    balls = [
        world.add_body(box_mesh((0.3,) * 3, (x, y, 1)), shape="sphere")
        for x in (-0.2, 0.2)
        for y in (-0.2, 0.2)
    ]
    run(world, 1)
    assert [ball.get_z() for ball in balls] == pytest.approx([0.25] * 4, abs=3e-3)
    target = world.root.attach_new_node("target")
    FloatingFollow(world, bucket, target)
    for step in range(1, 241):
        share = (1 - np.cos(np.pi * step / 240)) / 2
        target.set_pos(share, 0, share)
        world.step()
    run(world, 0.5)
    assert [ball.get_z() for ball in balls] == pytest.approx([1.25] * 4, abs=0.01)


@pytest.mark.parametrize("shape", ["compound", "concave", "hull"])
def test_the_centre_and_inertia_are_those_of_the_solid(world, no_coacd, shape):
    parts = [((2, 0.4, 0.2), (1, 0, 0)), ((0.2, 0.3, 1), (0.1, 0, 0.6))]
    model = boxes(parts)
    model.set_pos_hpr(3, 2, 1, 30, 40, 50)
    before = model.get_mat()
    body = world.add_body(model, mass=7, shape=shape)
    centre, inertia = moments(parts, 7)
    assert position(body) == pytest.approx(tuple(before.xform_point(tuple(centre))), abs=1e-5)
    assert tuple(body.get_hpr()) == pytest.approx((30, 40, 50), abs=1e-3)
    assert tuple(body.node().get_inertia()) == pytest.approx(inertia, rel=1e-4)


def test_a_cone_has_the_inertia_of_the_formula_and_an_open_one_that_of_a_shell(world):
    n, turns = 200, np.arange(200) * np.pi / 100
    points = [*zip(np.cos(turns), np.sin(turns), turns * 0, strict=True), (0, 0, 3), (0, 0, 0)]
    side = [(i, (i + 1) % n, n) for i in range(n)]
    solid = world.add_body(mesh(points, side + [(b, a, n + 1) for a, b, _ in side]))
    across = 3 / 20 + 3 / 80 * 9
    assert tuple(solid.node().get_inertia()) == pytest.approx((across, across, 0.3), rel=1e-3)
    shell = world.add_body(mesh(points, side))
    across = 1 / 4 + 9 / 18
    assert tuple(shell.node().get_inertia()) == pytest.approx((across, across, 0.5), rel=1e-3)


def test_each_child_gets_the_simplest_shape_along_its_own_axes(world):
    model, plank, trough = NodePath("model"), box_mesh((2, 0.2, 0.2)), channel()
    plank.set_pos_hpr_scale((0, 0, 3), (45, 0, 0), (-1, 1, 1))
    plank.reparent_to(model)
    trough.reparent_to(model)
    for mass, second in ((1, "ConvexHull"), (0, "TriangleMesh")):
        body = world.add_body(model.copy_to(world.root), mass=mass, shape="compound")
        kinds = sorted(type(shape).__name__ for shape in body.node().get_shapes())
        assert kinds == ["BulletBoxShape", f"Bullet{second}Shape"]
        for x, y, top in ((0.6, 0.6, 3.1), (0, -0.4, 0.8 if mass else 0.2)):
            hit = world.bullet.ray_test_closest((x, y, 9), (x, y, -9))
            assert hit.get_hit_pos().z == pytest.approx(top, abs=2e-3)
        world.remove_body(body)


@pytest.mark.slow
def test_a_concave_mesh_is_cut_the_same_each_time_and_once(world, cache, monkeypatch):
    def outline(body):
        node = body.node()
        return [tuple(node.get_shape_pos(i)) for i in range(node.get_num_shapes())]

    floor(world)
    body = world.add_body(channel(), mass=5, shape="concave")
    centre, inertia = moments(CHANNEL, 5)
    assert position(body) == pytest.approx(centre, abs=1e-5)
    assert tuple(body.node().get_inertia()) == pytest.approx(inertia, rel=1e-4)
    first, crate = outline(body), box(world, (0, 0, 1))
    run(world, 1.5)
    assert body.get_z() == pytest.approx(centre[2], abs=2e-3)
    assert crate.get_z() == pytest.approx(0.45, abs=0.03)

    (stored,) = cache.iterdir()
    stored.write_bytes(stored.read_bytes()[:100])
    assert outline(world.add_body(channel(), shape="concave")) == first
    monkeypatch.setitem(sys.modules, "coacd", None)
    assert outline(world.add_body(channel(), shape="concave")) == first


def test_without_the_extra_the_error_names_it(world, cache, no_coacd):
    with pytest.raises(FollowRigError, match=r"concave.*followrig\[meshes\]"):
        world.add_body(channel(), shape="concave")
    assert not world.bullet.get_num_rigid_bodies()


def test_a_compound_trigger_is_empty_between_its_parts(world):
    world.gravity = 0, 0, 0
    model = boxes([((1, 1, 1), (x, 0, 0)) for x in (-2, 2)])
    model.reparent_to(world.root)
    trigger = Trigger(world, model, shape="compound")
    inside, _between = box(world, (2, 0, 0)), box(world, (0, 0, 0))
    run(world, 0.1)
    assert list(trigger.bodies) == [inside]


def one_mesh(*parts):
    """With a point for each corner of each face, as exporters write flat faces."""
    solid = joined(parts)
    points = solid.points[solid.triangles].reshape(-1, 3)
    return mesh(points, np.arange(len(points)).reshape(-1, 3))


@pytest.mark.parametrize("mass", [0, 50])
@pytest.mark.parametrize("faces", [slice(None), slice(2, None)], ids=["closed", "open"])
@pytest.mark.parametrize("winding", [1, -1], ids=["outward", "inside out"])
def test_each_island_of_a_compound_gets_its_own_shape(world, mass, faces, winding):
    left, right = (solids.box((0.1, 2, 0.3), (x, 0, 0)) for x in (-1, 1))
    mirrored = Geometry(right.points, right.triangles[faces, ::winding])
    stray_edge = Geometry(np.array([(-1.0, 5, 0), (1, 5, 0)]), np.array([(0, 1, 1)]))
    body = world.add_body(one_mesh(left, mirrored, stray_edge), mass=mass, shape="compound")
    hits = [world.bullet.ray_test_closest((x, 0.1, 5), (x, 0.1, -5)).has_hit() for x in (-1, 0, 1)]
    assert (body.node().get_num_shapes(), hits) == (2, [True, False, True])


def test_the_lining_of_a_cavity_is_no_island(world):
    outer, inner = solids.box(1), solids.box(0.5)
    lining = Geometry(inner.points, inner.triangles[:, ::-1])
    node = world.add_body(one_mesh(outer, lining), mass=7, shape="compound").node()
    assert node.get_num_shapes() == 1
    assert tuple(node.get_inertia()) == pytest.approx([(8 * 4 - 1) / 6] * 3, rel=1e-3)


def test_too_many_islands_are_told(world):
    beads = [solids.box(0.1, (x, 0, 0)) for x in range(MAX_ISLANDS + 1)]
    with pytest.warns(FollowRigWarning, match="more than 1,000 separate parts"):
        assert (
            world.add_body(one_mesh(*beads), mass=1, shape="compound").node().get_num_shapes() == 1
        )
