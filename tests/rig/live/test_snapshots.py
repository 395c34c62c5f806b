"""A rig's own state comes back with a snapshot."""

import numpy as np
import pytest
from support.khr import PhysicsScene
from support.scenes import run
from support.state import differences, state_of

from followrig import Snapshot, World, load_rig

pytestmark = pytest.mark.filterwarnings("error")


def yard():
    scene = PhysicsScene()
    scene.ground(material={"dynamicFriction": 0.2})
    scene.dial("Switch", [0, 0.4], [1, 0]), scene.dial("Weight", [0, 0.4], [2, 9])
    scene.box("Dropped", (3, 0, 2), follow_target="self", follow_strength="Switch")
    scene.box("Freed", (6, 0, 2), mass="Weight", follow_lock_position="Switch")
    grown = scene.box("Grown", (9, 0, 3), mass=5, follow_target="self")
    scene.key(grown, "scale", [0, 0.7], [(1, 1, 1), (1, 2, 1)])
    scene.solid("Puck", (12, 0, 0.5), motion={"linearVelocity": [2, 0, 0]}, material={})
    scene.solid("Balloon", (15, 0, 2), motion={"gravityFactor": -0.1})
    return scene


def places(world):
    nodes = sorted(world.bullet.get_rigid_bodies(), key=lambda node: node.name)
    return run(world, 0.5, lambda: [tuple(node.get_transform().get_pos()) for node in nodes])


@pytest.mark.sweep(1)
@pytest.mark.parametrize("moment", [0, 0.2, 0.55])
def test_keyed_settings_and_sizes_come_back(tmp_path, moment):
    path = yard().save(tmp_path / "yard.glb")
    with World() as world:
        load_rig(world, path).play()
        run(world, moment)
        snapshot, state = world.snapshot(), state_of(world)
        first = places(world)
        world.restore(snapshot)
        assert moment == 0 or differences(state_of(world), state) == []
        assert np.abs(places(world) - first).max() < 1e-3
    with World() as world:
        load_rig(world, path)
        world.restore(Snapshot.from_bytes(snapshot.to_bytes()))
        assert np.abs(places(world) - first).max() < 1e-3


def test_what_a_game_set_between_keys_comes_back(world, load):
    rig = load(yard())
    rig.play()
    run(world, 0.1)
    rig.followers["Dropped"].strength = 0.5
    snapshot = world.snapshot()
    run(world, 0.5)
    world.restore(snapshot)
    world.step()
    assert (rig.followers["Dropped"].strength, rig.body("Freed").node().get_mass()) == (0.5, 2)


def test_a_rig_that_was_rescaled_has_its_old_size_again(world, load):
    rig = load(yard())
    snapshot = world.snapshot()
    rig.root.set_scale(3)
    world.step()
    world.restore(snapshot)
    world.step()
    assert world.bullet.ray_test_closest((3, 0, 9), (3, 0, 0)).get_hit_pos().z == pytest.approx(
        2.5, abs=0.01
    )
