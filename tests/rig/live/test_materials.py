"""Friction and bounce come out as the two materials' combine rules say."""

import numpy as np
import pytest
from support.khr import PhysicsScene
from support.scenes import run
from support.wired import run_for

from followrig import World, load_rig

pytestmark = pytest.mark.filterwarnings("error")
RULES = {"average": 0.5, "minimum": 0.2, "maximum": 0.8, "multiply": 0.16}


def rough(value, rule=None):
    return {"dynamicFriction": value} | ({"frictionCombine": rule} if rule else {})


def friction_felt(world, nodes):
    run(world, 0.1)
    # A slope through every step, since a box rocks from corner to corner on a plane.
    speeds = run(world, 0.4, lambda: [node.get_linear_velocity().x for node in nodes])
    return (np.polyfit(np.arange(len(speeds)) / world.rate, speeds, 1)[0] / -9.81).tolist()


def puck(scene, name, y, material, z=0.1):
    motion = {"mass": 1, "linearVelocity": [6, 0, 0]}
    return scene.solid(name, (0, y, z), (1, 1, 0.2), motion=motion, material=material)


@pytest.mark.parametrize("rate", [60, 120])
def test_each_rule_on_one_floor(tmp_path, rate):
    scene = PhysicsScene()
    scene.ground(material=rough(0.2))
    for row, rule in enumerate(RULES):
        puck(scene, rule, 2 * row, rough(0.8, rule))
    with World(rate=rate) as world:
        rig = load_rig(world, scene.save(tmp_path / "pucks.glb"))
        felt = friction_felt(world, [rig.body(rule).node() for rule in RULES])
    assert felt == pytest.approx([*RULES.values()], abs=0.01)


def test_one_material_on_two_floors_from_two_files(world, load):
    level, props = PhysicsScene(), PhysicsScene()
    level.solid("Ice", (0, 0, -0.5), (20, 2, 1), material=rough(0, "average"))
    level.solid("Glue", (0, 3, -0.5), (20, 2, 1), material=rough(0.9, "maximum"))
    puck(props, "A", 0, rough(0.4)), puck(props, "B", 3, rough(0.4))
    load(level)
    rig = load(props)
    nodes = [rig.body(name).node() for name in "AB"]
    assert friction_felt(world, nodes) == pytest.approx([0.2, 0.9], abs=0.01)


def test_one_material_needs_no_work_each_step(world, load):
    scene = PhysicsScene()
    scene.ground(material=rough(0.25)), puck(scene, "Puck", 0, rough(0.25))
    node = load(scene).body("Puck").node()
    assert friction_felt(world, [node]) == pytest.approx([0.25], abs=0.01)
    assert node.get_friction() == 0.5


def test_a_game_can_set_its_own(world, load):
    scene = PhysicsScene()
    scene.ground(material=rough(0.2)), puck(scene, "Puck", 0, rough(0.8))
    node = load(scene).body("Puck").node()
    world.step()
    node.set_friction(0)
    assert friction_felt(world, [node]) == pytest.approx([0], abs=1e-3)


def test_each_collider_of_a_body_has_its_own(world, load):
    """The weight of a sled rests on two runners equally, and one of them is frictionless."""
    scene = PhysicsScene()
    scene.ground(material=rough(1, "multiply"))
    sled = scene.physics(scene.empty("Sled"), motion={"mass": 4, "linearVelocity": [6, 0, 0]})
    scene.solid("Front", (2, 0, 0.05), (1, 1, 0.1), parent=sled, material=rough(0))
    scene.solid("Back", (-2, 0, 0.05), (1, 1, 0.1), parent=sled, material=rough(0.6))
    node = load(scene).body("Sled").node()
    assert friction_felt(world, [node]) == pytest.approx([0.3], abs=0.05)


def test_a_ball_bounces_by_what_it_lands_on(world, load):
    scene = PhysicsScene()
    scene.ground(material={"restitution": 0})
    scene.solid("Drum", (25, 0, -0.1), (2, 2, 0.2), material={"restitution": 1})
    for name, x in (("Dull", 0), ("Lively", 25)):
        scene.solid(name, (x, 0, 3), 0.3, motion={}, material={"restitution": 0.4})
    rig = load(scene)
    nodes = [rig.body(name).node() for name in ("Dull", "Lively")]
    speeds = zip(
        *([n.get_linear_velocity().z for n in nodes] for _ in run_for(world, 0.9)), strict=True
    )
    dull, lively = (max(each) / -min(each) for each in speeds)
    assert (dull, lively) == pytest.approx((0.2, 0.7), abs=0.01)  # The two are averaged.
