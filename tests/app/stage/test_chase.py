"""The chase camera, with no window."""

import itertools
import math

import numpy as np
import pytest
from panda3d.core import Camera, LPoint2f, LPoint3f, LVector3f, NodePath
from support.axes import every_system, using
from support.scenes import box, box_mesh, floor
from support.xvfb import play

from followrig import Walker, World
from followrig.app.stage.camera import Shot
from followrig.app.stage.chase import Chase


class Film:
    def __init__(self, world, distance=10, fps=60, pitch=-18):
        self.world, self.dt, self.player = world, 1 / fps, Walker(world)
        self.camera = world.root.attach_new_node(Camera("eye"))
        self.shot = Chase(self.player.body.get_child(0), distance, 0, pitch, mouse_look=False)
        world.step()  # Until then, rays do not find the player.

    def frames(self, seconds):
        for _ in range(round(seconds / self.dt)):
            self.world.advance(self.dt)
            self.shot.apply(self.camera, self.world.root, 16 / 9, self.dt)
            yield self.camera.get_pos()

    def sees(self, height):
        point = self.player.position + self.world.up * height
        return (
            self.camera.node()
            .get_lens()
            .project(self.camera.get_relative_point(self.world.root, point), LPoint2f())
        )

    def clear(self):
        ends = self.camera.get_pos(), self.player.body.get_pos()
        return self.world.bullet.ray_test_closest(*ends).node == self.player.body.node()


@pytest.mark.sweep(1)
@pytest.mark.parametrize("fps", [30, 144])
@pytest.mark.parametrize("shape", ["box", "mesh"])
def test_in_a_room_it_stays_inside_and_keeps_the_player_in_sight(world, shape, fps):
    for axis, side in itertools.product(range(3), (-1, 1)):
        size, at = np.full(3, 9.0), np.array([0, 0, 4.0])
        size[axis], at[axis] = 0.2, at[axis] + side * 4.1
        (wall := box_mesh(size, at)).reparent_to(world.root)
        world.add_body(wall, mass=0, shape=shape)
    film, random = Film(world, fps=fps), np.random.default_rng(fps)
    for _ in range(5):
        film.player.move((*random.normal(size=2), 0))
        film.shot.turn(*random.uniform(-60, 60, 2))
        for eye in film.frames(0.6):
            assert np.abs(eye - LPoint3f(0, 0, 4)).max() < 3.9
            assert film.clear() and film.sees(0.85)


def test_against_a_wall_it_rises_and_away_from_it_eases_back(world):
    floor(world)
    box(world, (0, -0.85, 5), (9, 1, 10), mass=0)
    film = Film(world)
    *_, eye = film.frames(1)
    assert math.dist(eye, film.player.body.get_pos()) > 2.5
    film.player.move((0, 1, 0))
    eyes = np.array([*film.frames(3)])
    assert np.linalg.norm(np.diff(eyes, axis=0), axis=1).max() < 0.5
    assert math.dist(eyes[-1], film.player.body.get_pos()) > 10


@pytest.mark.parametrize("zoom", [1e-3, 0.5, 20])
def test_a_fast_player_is_whole_in_the_picture_at_any_zoom(world, zoom):
    film = Film(world, 15, pitch=-5)
    film.shot.zoom(zoom)
    film.player.velocity = (25, 0, 12)
    assert all(film.sees(0) and film.sees(1.7) for _ in film.frames(3))


@pytest.mark.parametrize("fps", [30, 144])
def test_a_teleport_is_a_cut(world, fps):
    floor(world)
    film = Film(world, fps=fps)
    *_, before = film.frames(0.3)
    film.player.teleport((4, 0, 0))
    *_, after = film.frames(0.04)
    assert tuple(after - before) == pytest.approx((4, 0, 0), abs=0.01)


@pytest.mark.sweep(1)
@every_system
def test_it_swings_round_behind_in_any_axes(axes):
    with using(axes), World() as world:
        film = Film(world, 8)
        world.gravity = (0, 0, 0)
        film.player.velocity = LVector3f.right() * 10
        *_, eye = film.frames(5)
        behind = eye - film.player.body.get_pos()
        assert behind.dot(LVector3f.right()) < -7 and behind.dot(LVector3f.up()) > 3


def test_an_orbit_cannot_be_dragged_below_its_subject():
    root, shot = NodePath("scene"), Shot(LPoint3f(0, 0, 1), 20, 0, -25)
    shot.turn(10, 500)
    shot.apply(camera := root.attach_new_node(Camera("eye")), root, 1, 0.0)
    assert camera.get_z() > 1


def test_mouse_look_turns_the_view_with_no_button(tmp_path):
    source = "stage.chase(stage.root.attach_new_node('hero'), mouse_look=True)"
    with play(source, tmp_path) as game:
        game.nudge(0, 0)
        game.wait_until("stage.cursor is not None and stage.cursor.length() < 0.02")
        start = game.ask("stage.camera.get_h()")
        for turns in (1, 2):
            game.nudge(0.25, 0)
            game.wait_until(f"abs(({start} - stage.camera.get_h()) % 360 - {30 * turns}) < 2")
