"""`follow_surface_velocity`, by where it takes a crate."""

import numpy as np
import pytest
from support.axes import every_system, using
from support.scenes import run, turns, velocity
from support.wired import Scene

from followrig import FollowRigError, FollowRigWarning, World, load_rig
from followrig.base.axes import BLENDER


def factory(heading=0, scale=None, **extras):
    scene = Scene()
    hall = scene.add_node("Hall", rotation=turns(np.radians(heading)))
    scene.box("Belt", (0, 0, -0.1), (20, 20, 0.2), parent=hall, scale=scale, mass=0, **extras)
    scene.box("Crate", (0, 0, 0.5), mass=5)
    return scene


@pytest.mark.sweep(5)
@every_system
@pytest.mark.parametrize(
    ("heading", "scale", "expected"),
    [(0, None, (1, -0.5, 0)), (90, (2, 3, 1), (0.5, 1, 0)), (0, (-1, 1, 1), (-1, -0.5, 0))],
)
def test_a_crate_is_carried_along_the_nodes_own_axes(tmp_path, axes, heading, scale, expected):
    path = factory(heading, scale, follow_surface_velocity="1 -0,5 0").save(tmp_path / "a.glb")
    with using(axes), World() as world:
        rig = load_rig(world, path)
        run(world, 1)
        carried = axes.to(BLENDER).vector(velocity(rig.body("Crate")))
    assert carried == pytest.approx(expected, abs=0.02)


def test_a_belt_turns_with_its_rig(world, tmp_path):
    rig = load_rig(world, factory(follow_surface_velocity_x=1).save(tmp_path / "a.glb"))
    for heading, expected in (180, (-1, 0, 0)), (90, (0, 1, 0)):
        rig.root.set_hpr_scale((heading, 0, 0), (1.5, 1.5, 1) if heading == 90 else (1, 1, 1))
        run(world, 1)
        assert velocity(rig.body("Crate")) == pytest.approx(expected, abs=0.02)


def test_keys_start_reverse_and_stop_a_belt_and_a_snapshot_takes_it_back(world, tmp_path):
    scene = factory(30, follow_surface_velocity_y="Switch")
    scene.dial("Switch", [0, 2.5, 3.5, 4.5], [0, 0.5, -0.5, 0])
    rig = load_rig(world, scene.save(tmp_path / "a.glb"))
    crate, along = rig.body("Crate"), np.array((-0.5, np.sqrt(3) / 2, 0))
    rig.play()
    run(world, 2.4)
    assert not crate.node().is_active()
    run(world, 0.6)
    snapshot = world.snapshot()
    for _ in range(2):
        world.restore(snapshot)
        for seconds, speed in (0.4, 0.5), (1, -0.5), (2.5, 0):
            run(world, seconds)
            assert velocity(crate) == pytest.approx(along * speed, abs=0.02)
        assert not crate.node().is_active()


@pytest.mark.parametrize(
    ("value", "advice"), [(2, "needs a direction"), ([-1e4, 0, 0], "from -1000 to 1000")]
)
def test_a_bad_velocity_is_refused(world, tmp_path, value, advice):
    with pytest.raises(FollowRigError, match=f"Belt.*{advice}"):
        load_rig(world, factory(follow_surface_velocity=value).save(tmp_path / "a.glb"))


@pytest.mark.parametrize("extras", [{}, {"mass": 2}])
def test_it_is_not_ignored_in_silence_on_what_is_not_static(world, tmp_path, extras):
    scene = Scene()
    scene.box("Belt", follow_surface_velocity=[1, 0, 0], **extras)
    with pytest.warns(FollowRigWarning, match="Belt.*does nothing without mass = 0"):
        load_rig(world, scene.save(tmp_path / "a.glb"))
