"""A collider follows keyed scale."""

import numpy as np
import pytest
from support.khr import HINGE_Y, PhysicsScene
from support.scenes import run
from support.wired import in_file, run_for, where

from followrig import World, load_rig

pytestmark = pytest.mark.filterwarnings("error")
approx = pytest.approx


def pillar(heights, times=(0, 0.5, 2), **extras):
    """Its origin is at its foot."""
    scene = PhysicsScene()
    scene.floor()
    foot = scene.add_node("Pillar", scale=(1, heights[0], 1), extras=extras)
    scene.box("Shaft", (0, 0, 0.5), parent=foot)
    scene.key(foot, "scale", times, [(1, height, 1) for height in heights])
    return scene


@pytest.mark.sweep(1)
@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize("extras", [{"mass": 50, "follow_target": "self"}, {"mass": 0}])
def test_a_growing_pillar_lifts_a_box_and_lets_it_down(tmp_path, extras, rate):
    scene = pillar([0.5, 0.5, 1.25, 1.25, 0.5], [0, 0.2, 1.7, 2, 2.5], **extras)
    scene.box("Box", (0, 0, 0.7), (0.4, 0.4, 0.4), mass=1)
    with World(rate=rate) as world:
        rig = load_rig(world, scene.save(tmp_path / "a.glb"))
        rig.play()
        for _ in run_for(world, 2):
            assert rig.body("Box").get_z() - 0.2 == approx(
                rig.target("Pillar").matrix[2][2], abs=0.045
            )
        assert where(rig, "Box") == approx([0, 0, 1.45], abs=0.005)
        run(world, 1)
        assert where(rig, "Box") == approx([0, 0, 0.7], abs=0.01)
        assert where(rig, "Pillar") == approx([0, 0, 0], abs=2e-3)


def test_what_grows_from_nothing_gets_its_true_shape_and_inertia(world, load):
    scene = PhysicsScene()
    cube = scene.box("Cube", scale=(0, 0, 0), mass=12, follow_target="self")
    scene.key(cube, "scale", [0, 0.2], [(0, 0, 0), (1, 3, 2)])
    rig = load(scene)
    rig.root.set_scale(2)
    rig.play()
    run(world, 0.3)
    assert world.bullet.ray_test_closest((0, 1.9, 9), (0, 1.9, 0)).get_hit_pos().z == approx(
        3, abs=0.01
    )
    assert tuple(rig.body("Cube").node().get_inertia()) == approx((52, 40, 20), rel=0.01)


def test_a_joint_keeps_to_its_point_of_a_body_that_grows(world, load):
    scene = pillar([1, 1, 2], (0, 0.1, 0.6), mass=500, follow_target="self")
    flag = scene.solid("Flag", (0, 1, 0.5), (0.1, 0.1, 0.5), motion={"mass": 1})
    scene.joint("Pin", 1, (0, 1, 1), flag, (0, 0, 0.5), HINGE_Y)
    rig = load(scene)
    rig.play()
    run(world, 0.8)
    assert in_file(rig, "Flag")[3, :3] == approx(np.array([0, 1.5, -1]), abs=0.01)
