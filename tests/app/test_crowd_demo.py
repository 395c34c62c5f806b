"""Plays the scene of the `crowd` demo."""

import numpy as np
import pytest
from panda3d.core import GeomVertexReader, LPoint3f, Thread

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
    geoms, points = scene.swarm.node().get_internal_scene().node().get_geoms(), []
    assert len(geoms) <= RINGS
    for geom in geoms:
        data = geom.get_vertex_data().animate_vertices(True, Thread.get_current_thread())
        reader = GeomVertexReader(data, "vertex")
        points += [tuple(reader.get_data3()) for _ in range(data.get_num_rows())]
    points = np.array(points)
    bounds = np.array([dart.body.get_tight_bounds(scene.swarm) for dart in scene.darts])
    assert points.min(axis=0) == pytest.approx(bounds[:, 0].min(axis=0), abs=1e-3)
    assert points.max(axis=0) == pytest.approx(bounds[:, 1].max(axis=0), abs=1e-3)


def test_the_formation_is_small_and_keeps_off_the_floor(scene):
    assert model_path("crowd.glb").stat().st_size < 350_000
    for time in np.arange(0, LOOP, 0.5):
        scene.rig.seek(time)
        assert min(dart.target.matrix[3][2] for dart in scene.darts[::5]) > 0.3
