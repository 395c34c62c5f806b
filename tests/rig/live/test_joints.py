"""Machines that a file's joints make."""

import math

import numpy as np
import pytest
from support.axes import every_system, using
from support.khr import HINGE_Y, PhysicsScene
from support.scenes import run
from support.wired import in_file, run_for

from followrig import World, load_rig

pytestmark = pytest.mark.filterwarnings("error")
approx = pytest.approx
BALL = HINGE_Y[:1]


def pendulum(**extras):
    scene = PhysicsScene()
    bob = scene.solid("Bob", (1, 0, 2), 0.1, motion={"mass": 2})
    scene.joint("Pivot", None, (0, 0, 2), bob, (-1, 0, 0), HINGE_Y, **extras)
    return scene


@pytest.mark.parametrize("scale", [1, 3])
def test_a_joint_goes_with_a_rig_that_is_placed(world, load, scale):
    rig = load(pendulum())
    joint = rig.joints["Pivot"]
    rig.root.set_pos_hpr_scale((10, 0, 0), (90, 0, 0), scale)
    places = np.array([rig.body("Bob").get_pos() for _ in run_for(world, 1.5)])
    assert np.linalg.norm(places - (10, 0, 2 * scale), axis=1) == approx(scale, rel=0.01)
    assert places[:, 0] == approx(10, abs=0.01)
    assert places[:, 2].min() == approx(scale, abs=0.02 * scale)
    assert rig.joints == {"Pivot": joint}


def test_a_joint_breaks_at_its_force(world, load):
    """A pendulum that is let go level pulls with three times its weight at the bottom."""
    broken = []
    for share in (2.5, 3.5):
        rig = load(pendulum(follow_joint_break_force=share * 2 * 9.81))
        rig.joints["Pivot"].on_broken.connect(lambda _, share=share: broken.append(share))
        run(world, 1)
        rig.close()
    assert broken == [2.5]
    assert world.bullet.get_num_constraints() == 0


@every_system
def test_one_sided_limits_and_drives_keep_their_sense(axes, tmp_path):
    scene, still = PhysicsScene(), {"min": 0, "max": 0}
    slide = [{"linearAxes": [0, 1]} | still, {"angularAxes": [0, 1, 2]} | still]
    push = {"mode": "acceleration", "axis": 2, "velocityTarget": 2, "damping": 50}
    ram = scene.solid("Ram", motion={})
    stop = {"linearAxes": [2], "min": -3, "max": 0.5}
    scene.joint(
        "Rail", None, (0, 0, 0), ram, (0, 0, 0), [*slide, stop], [push | {"type": "linear"}]
    )
    wheel = scene.solid("Wheel", (5, 0, 0), motion={})
    limits = [*HINGE_Y, {"angularAxes": [2], "min": -2, "max": 0.5}]
    scene.joint("Axle", None, (5, 0, 0), wheel, (0, 0, 0), limits, [push | {"type": "angular"}])
    with using(axes), World() as world:
        rig = load_rig(world, scene.save(tmp_path / "a.glb"))
        run(world, 1)
        assert in_file(rig, "Ram")[3, :3] == approx([0, 0, 0.5], abs=0.01)
        assert in_file(rig, "Wheel")[0, :3] == approx([math.cos(0.5), math.sin(0.5), 0], abs=0.02)


def test_a_drawbridge_that_is_let_go_swings_down_on_its_hinge(world, load):
    scene = PhysicsScene()
    scene.box("Bank", (4, 0, -0.6), (2, 4, 1), mass=0)
    raised = (0, 0, math.sin(0.6), math.cos(0.6))
    scene.dial("Grip", [0, 0.5], [1, 0])
    extras = {"mass": 400, "follow_target": "self", "follow_strength": "Grip"}
    deck = scene.add_node("Deck", rotation=raised, extras=extras)
    scene.box("Planks", (2, 0, 0), (4, 2, 0.2), parent=deck)
    scene.joint("Hinge", None, (0, 0, 0), deck, (0, 0, 0), HINGE_Y)
    rig = load(scene)
    rig.play()
    poses = np.array([in_file(rig, "Deck") for _ in run_for(world, 3.5)])
    assert poses[55, 0, 1] == approx(math.sin(1.2), abs=1e-3)
    assert abs(poses[:, 3, :3]).max() < 0.03
    assert poses[-1] == approx(np.eye(4), abs=0.01)


@pytest.mark.parametrize("hook_is_a_body", [False, True])
def test_a_keyed_crane_swings_a_heavy_load_on_a_chain(world, load, hook_is_a_body):
    scene = PhysicsScene()
    hook = scene.solid("Hook", size=0.05) if hook_is_a_body else scene.empty("Hook")
    scene.move(hook, [0, 1], [(0, 0, 0), (1, 0, 0)])
    above, end = hook, (0, 0, 0)
    for link in range(11):
        mass = {"mass": 100 if link == 10 else 1}
        below = scene.solid(
            f"Link{link}", (0, 0, -0.1 - 0.2 * link), (0.05, 0.05, 0.2), motion=mass
        )
        scene.joint(f"Joint{link}", above, end, below, (0, 0, 0.1), BALL)
        above, end = below, (0, 0, -0.1)
    rig = load(scene)
    rig.play()
    ends = np.array(
        [
            [in_file(rig, n)[3, :3] for n in ("Hook" if hook_is_a_body else "Joint0", "Link10")]
            for _ in run_for(world, 2)
        ]
    )
    assert np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) == approx(2.1, rel=0.02)
    assert ends[-1, 0] == approx([1, 0, 0], abs=0.02)
    assert ends[:, 1, 0].max() > 1.2


def test_filters_part_whole_groups(world, load):
    scene = PhysicsScene()
    scene.ground()
    debris = {"collisionSystems": ["debris"], "notCollideWithSystems": ["debris"]}
    both = {"collisionSystems": ["debris", "prop"], "collideWithSystems": ["debris", "other"]}
    for name, z, given in (("A", 0.5, debris), ("B", 1.6, debris), ("C", 2.7, both)):
        scene.solid(name, (0, 0, z), motion={}, filter=given)
    rig = load(scene)
    run(world, 2)
    assert [rig.body(name).get_z() for name in "ABC"] == approx([0.5, 0.5, 1.5], abs=0.02)
