"""Keyed settings."""

import numpy as np
import pytest
from support.scenes import run, velocity
from support.wired import Scene, matrix, where

from followrig import World, load_rig

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["dial", "pointer"])
def keyed(request, tmp_path):
    """Saves a hovering cube, one of whose properties is keyed in one of the two ways."""

    def keyed(key, times, values, interpolation="STEP", **extras):
        scene = Scene()
        scene.floor()
        extras = {"follow_target": "self", key: str(values[0])} | extras
        if request.param == "dial":
            scene.dial("Dial", times, values, interpolation)
            scene.box("Cube", (0, 0, 3), **extras | {key: {"name": "Dial", "type": "Object"}})
        else:
            cube = scene.box("Cube", (0, 0, 3), **extras)
            scene.key(cube, f"extras/{key}", times, values, interpolation)
        return scene.save(tmp_path / "scene.glb")

    return keyed


def test_carry_drop_and_pick_up_on_every_pass(world, keyed):
    rig = load_rig(world, keyed("follow_strength", [0, 1, 2.5, 4], [1, 0, 1, 1]))
    rig.play(loop=True)
    for _ in range(2):
        run(world, 0.95)
        assert where(rig, "Cube")[2] == pytest.approx(3, abs=1e-3)
        run(world, 0.55)
        assert where(rig, "Cube")[2] == pytest.approx(3 - 9.81 * 0.5**2 / 2, abs=0.07)
        run(world, 0.95)
        assert where(rig, "Cube")[2] == pytest.approx(0.5, abs=0.01)
        run(world, 1.55)


def test_a_keyed_mass_outgrows_the_force_limit(world, keyed):
    rig = load_rig(world, keyed("mass", [0, 1], [5, 50], follow_max_force=100))
    rig.play()
    run(world, 0.95)
    assert where(rig, "Cube")[2] == pytest.approx(3, abs=1e-4)
    run(world, 0.55)
    assert velocity(rig.body("Cube"))[2] == pytest.approx((100 / 50 - 9.81) * 0.5, abs=0.15)
    assert rig.body("Cube").node().get_inertia()[0] == pytest.approx(50 / 6)


@pytest.mark.parametrize(
    ("key", "read"),
    [
        ("linear_damping", lambda follower: follower.body.node().get_linear_damping()),
        ("friction", lambda follower: follower.body.node().get_friction()),
        ("follow_damping_ratio", lambda follower: follower.drive.damping_ratio),
        ("follow_max_speed", lambda follower: follower.drive.max_speed),
        ("follow_position_weights_y", lambda follower: follower.drive.position_weights[1]),
    ],
)
def test_settings_follow_their_keys(world, keyed, key, read):
    rig = load_rig(world, keyed(key, [0, 1], [0.2, 0.8], "LINEAR"))
    follower = rig.followers["Cube"]
    world.step()
    assert read(follower) == pytest.approx(0.2)
    rig.play()
    run(world, 0.5)
    assert read(follower) == pytest.approx(0.5)
    rig.seek(2)
    world.step()
    assert read(follower) == pytest.approx(0.8)


def test_an_axis_lock_stops_a_fall_and_lets_it_go_on(world, keyed):
    rig = load_rig(
        world, keyed("follow_lock_position_z", [0, 0.3, 4], [0, 1, 0], follow_strength=0)
    )
    rig.play()
    run(world, 3.9)
    assert where(rig, "Cube")[2] == pytest.approx(3 - 9.81 * 0.3**2 / 2, abs=0.02)
    run(world, 1.5)
    assert where(rig, "Cube")[2] == pytest.approx(0.5, abs=0.01)


def test_values_out_of_range_are_clamped(world, keyed):
    rig = load_rig(world, keyed("mass", [0, 0.1, 0.2], [0, -3, 2]))
    rig.play()
    run(world, 0.5)
    assert rig.body("Cube").node().get_mass() == pytest.approx(2)
    assert where(rig, "Cube")[2] == pytest.approx(3, abs=1e-4)


def test_keyed_settings_do_not_depend_on_the_frame_rate(keyed):
    path, states = keyed("follow_strength", [0, 0.4, 1], [1, 0, 1], "LINEAR"), []
    for fps in (30, 144):
        with World() as world:
            rig = load_rig(world, path)
            rig.play()
            seen = []
            world.on_step.connect(lambda _, r=rig, s=seen: s.append(matrix(r.body("Cube"))))
            for _ in range(fps):
                world.advance(1 / fps)
            states.append(np.array(seen))
    assert states[0][:, 3, 2].min() < 2.99
    assert (states[0] == states[1]).all()


def test_a_pointer_may_key_a_whole_vector(world, tmp_path):
    scene = Scene()
    cube = scene.box("Cube", follow_target="self", follow_position_weights=[1, 1, 1])
    scene.key(cube, "extras/follow_position_weights", [0, 1], [(1, 1, 1), (0, 1, 0.5)])
    rig = load_rig(world, scene.save(tmp_path / "scene.glb"))
    assert rig.followers["Cube"].drive.position_weights == (1, 1, 1)
    rig.play()
    run(world, 1)
    assert rig.followers["Cube"].drive.position_weights == (0, 1, 0.5)
