"""The drawn rope, read back from its vertices."""

import math

import numpy as np
import pytest
from support.scenes import position, run
from support.swings import ball, hanging, off_rope, rope_line, rope_rows

from followrig import DrawnRope, FollowRigError, Tether, World


def drawn_length(rope):
    return np.linalg.norm(np.diff(rope_line(rope.path), axis=0), axis=1).sum()


def test_it_is_a_round_tube_with_outward_normals_and_faces():
    rope = DrawnRope(World(), radius=0.05)
    corners = [(0, 0, 0), (0, 0, -2), (1, 3, -2), (4, 0, 1)]
    rope.draw(corners, 0.5)
    points, normals = rope_rows(rope.path)
    assert points - points.mean(1, keepdims=True) == pytest.approx(normals * 0.05, abs=1e-5)
    assert np.linalg.norm(normals, axis=2) == pytest.approx(1, abs=1e-5)
    assert max(off_rope(rope.path, corner) for corner in corners) < 1e-5
    faces = np.array(rope.path.node().get_geom(0).get_primitive(0).get_vertex_list()).reshape(-1, 3)
    faces = faces[(faces >= 6).all(1) & (faces < 6 + points.size // 3).all(1)] - 6
    a, b, c = points.reshape(-1, 3)[faces.T]
    assert ((np.cross(b - a, c - a) * normals.reshape(-1, 3)[faces[:, 0]]).sum(1) > 0).mean() > 0.97
    bounds = rope.path.node().get_bounds()
    assert all(bounds.contains(tuple(point)) for point in points.reshape(-1, 3))


@pytest.mark.parametrize("end", [(5, 0, 0), (3, 1, -4), (0, 0, -5), (0, 0, 3), (0, 0, 0)])
@pytest.mark.parametrize("slack", [0.01, 0.5, 6])
def test_a_slack_rope_is_drawn_at_its_whole_length(end, slack):
    rope = DrawnRope(World())
    rope.draw([(0, 0, 0), end], slack)
    assert drawn_length(rope) - math.hypot(*end) == pytest.approx(slack, rel=0.05)
    assert rope_line(rope.path)[-1] == pytest.approx(end, abs=1e-5)


def test_it_sags_along_gravity_as_a_parabola_does():
    rope = DrawnRope(World(gravity=(0, 5, 0)))
    rope.draw([(0, 0, 0), (10, 0, 0)], 0.1)
    line = rope_line(rope.path)
    assert line[:, 1].max() == pytest.approx(math.sqrt(3 * 10 * 0.1 / 8), rel=0.02)
    assert np.abs(line[:, 2]).max() < 1e-5


def test_a_wave_lasts_while_loose_and_dies_once_taut():
    world = World()
    rope = DrawnRope(world)

    def height(taut):
        rope.draw([(0, 0, 0), (10, 0, 0)], taut=taut)
        line = rope_line(rope.path)
        assert line[[0, -1], 1:] == pytest.approx(0, abs=1e-5)
        return np.abs(line[:, 1:]).max()

    rope.whip(0.5)
    assert run(world, 0.3, lambda: height(False)).min() > 0.25
    assert run(world, 0.4, lambda: height(True))[-1] < 1e-3


@pytest.mark.sweep(1)
@pytest.mark.parametrize("fps", [25, 144])
def test_it_meets_the_smoothed_model_and_its_tail_comes_to_hang(fps):
    world = World()
    body = ball(world, hanging(4, 60))
    body.node().set_linear_damping(0.75)
    rope = DrawnRope(world, Tether(world, body, (0, 0, 0)), tail=2)
    for _ in range(12 * fps):
        world.advance(1 / fps)
        assert off_rope(rope.path, position(body.find("**/marker"))) < 1e-4
        assert drawn_length(rope) == pytest.approx(6, abs=0.01)
    assert rope_line(rope.path)[-1] == pytest.approx((0, 0, -6), abs=0.02)


def test_it_is_drawn_in_world_space_and_goes_with_its_tether():
    world = World()
    world.root.set_pos_hpr_scale((5, 0, 0), (90, 0, 0), 2)
    tether = Tether(world, ball(world, (0, 0, -1)), (5, 0, 0))
    rope = DrawnRope(world, tether)
    assert rope_line(rope.path)[[0, -1]] == pytest.approx(
        np.array([(5, 0, 0), (5, 0, -2)]), abs=1e-5
    )
    tether.remove()
    world.step()
    assert not rope.path.node().get_num_geoms()
    world.close()
    assert rope.path.is_empty()


def test_bad_input_is_named():
    world = World()
    rope = DrawnRope(world)
    for call, message in [
        (lambda: rope.draw([(0, 0, 0)]), "two or more points"),
        (lambda: rope.draw([(0, 0, 0), (0, math.nan, 0)]), "nan"),
        (lambda: DrawnRope(world, "rope"), "Tether or None, not 'rope'"),
        (lambda: DrawnRope(world, color=(1, 1)), r"color .* not \(1, 1\)"),
    ]:
        with pytest.raises(FollowRigError, match=message):
            call()
    assert world.root.get_num_children() == 1
