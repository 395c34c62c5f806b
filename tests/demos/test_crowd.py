"""Plays the scene of the `crowd` demo."""

import numpy as np
import pytest
from panda3d.core import LMatrix4f, LPoint3f

from demos.crowd import COUNT, Scene
from followrig import model_path
from models.crowd import LOOP, RINGS


@pytest.fixture(scope="module")
def scene():
    scene = Scene()
    yield scene
    scene.world.close()


def errors_after(scene, seconds):
    for _ in range(round(seconds * scene.world.rate)):
        scene.world.step()
    return np.array([dart.error for dart in scene.darts])


@pytest.mark.slow
def test_the_crowd_is_disturbed_and_forms_up_again(scene):
    away = LPoint3f(30, 30, 30)
    scene.steer_ball(away)
    assert len(scene.darts) == COUNT == 1000
    assert errors_after(scene, 0.5).max() < 1e-3

    scene.steer_ball(scene.darts[500].body.get_pos())
    scene.ball.teleport()
    assert 5 < np.sum(errors_after(scene, 0.5) > 0.3) < 200

    scene.steer_ball(away)
    scene.set_strength(0)
    assert np.median(errors_after(scene, 1)) > 3
    scene.set_strength(1)
    assert np.mean(errors_after(scene, 4) < 0.05) > 0.99
    assert scene.step_cost > 0


def test_the_darts_are_few_draw_calls_that_show_their_smoothed_poses(scene):
    scene.world.advance(1.5 * scene.world.step_size)
    geoms = scene.swarm.node().get_internal_scene().node().get_geoms()
    assert len(geoms) <= RINGS
    drawn, matrix = set(), LMatrix4f()
    for geom in geoms:
        for blend in geom.get_vertex_data().get_transform_blend_table().get_blends():
            for transform in blend.get_transforms():
                transform.get_matrix(matrix)
                drawn.add(tuple(matrix.get_row3(3)))
    drawn = np.array(list(drawn))
    for dart in scene.darts[::50]:
        shown = dart.body.find("**/Dart").get_pos(scene.swarm)
        assert np.linalg.norm(drawn - shown, axis=1).min() < 1e-4
        assert (shown - dart.body.get_pos()).length() > 1e-3


def test_the_formation_is_small_and_keeps_off_the_floor(scene):
    assert model_path("crowd.glb").stat().st_size < 350_000
    for time in np.arange(0, LOOP, 0.5):
        scene.rig.seek(time)
        assert min(dart.target.matrix[3][2] for dart in scene.darts[::5]) > 0.3
