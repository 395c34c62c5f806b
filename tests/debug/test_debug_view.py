import numpy as np
import pytest
from panda3d.bullet import (
    BulletBoxShape,
    BulletCapsuleShape,
    BulletDebugNode,
    BulletSphereShape,
    XUp,
    ZUp,
)
from panda3d.core import GeomVertexReader, NodePath
from PIL import Image
from support.axes import every_system, using
from support.programs import run_source

from followrig import DebugView, Drive, FloatingFollow, FollowRigError, Joint, World
from followrig.debug import debug_view, joints


def follow(world, goal, drive=None):
    body = world.add_body(world.root.attach_new_node("model"), shape=BulletSphereShape(0.5))
    target = world.root.attach_new_node("target")
    target.set_pos(NodePath(), goal)
    return FloatingFollow(world, body, target, drive)


def lines(world):
    """Each line that is drawn, as (start, end, colour) in the world."""
    path, found = world.root.find("debug view/lines"), []
    for geom in path.node().get_geoms():
        vertex, color = (GeomVertexReader(geom.get_vertex_data(), c) for c in ("vertex", "color"))
        while not vertex.is_at_end():
            ends = [NodePath().get_relative_point(path, vertex.get_data3()) for _ in range(2)]
            color.get_data3()
            found.append([*ends, tuple(color.get_data3())])
    return np.array(found).reshape(-1, 3, 3)


def labels(world):
    return [path.node().text for path in world.root.find_all_matches("debug view/+TextNode")]


def test_a_target_is_axes_and_the_error_a_line_wherever_the_root_is(world):
    world.root.set_pos_hpr((5, 0, 0), (90, 0, 0))
    DebugView(world, size=2)
    follower = follow(world, (1, 2, 3))
    world.step()
    *axes, error = lines(world)
    tips = np.array([(1, 4, 3), (-1, 2, 3), (1, 2, 5)])
    assert np.array(axes)[:, 1] == pytest.approx(tips, abs=1e-5)
    expected = np.array([follower.body.get_pos(NodePath()), (1, 2, 3), debug_view.FREE])
    assert error == pytest.approx(expected, abs=0.005)


def test_the_line_tells_saturated_blocked_and_idle(world):
    DebugView(world, targets=False)
    follower = follow(world, (4, 0, 0), Drive(max_speed=1))
    wall = world.root.attach_new_node("wall")
    wall.set_x(2)
    world.add_body(wall, mass=0, shape=BulletSphereShape(0.5))
    for seconds, strength, color, texts in [
        (0.5, 1, debug_view.SATURATED, ["max_speed"]),
        (1.5, 1, debug_view.BLOCKED, None),
        (0.1, 0, debug_view.IDLE, []),
    ]:
        follower.strength = strength
        for _ in range(round(seconds * 60)):
            world.advance(1 / 60)
        assert lines(world)[0, 2] == pytest.approx(color, abs=0.005)
        assert texts is None or labels(world) == texts


def test_lines_of_your_own_last_a_frame_and_cost_nothing_when_off(world):
    view, calls = DebugView(world), []
    view.on_draw.connect(lambda view: calls.append(view.line((0, 0, 0), (1, 2, 3), (1, 0, 1))))
    view.line((4, 4, 4), (5, 5, 5))
    world.step()
    assert lines(world)[:, 1].tolist() == [[5, 5, 5], [1, 2, 3]]
    world.step()
    assert lines(world).tolist() == [[[0, 0, 0], [1, 2, 3], [1, 0, 1]]]
    view.toggle()
    world.step()
    assert (len(lines(world)), len(calls)) == (0, 2)
    with pytest.raises(FollowRigError, match="nan"):
        view.line((0, 0, float("nan")), (0, 0, 0))


@pytest.mark.parametrize("part", ["body", "target"])
def test_a_node_may_be_removed_before_a_frame_that_takes_no_step(world, part):
    DebugView(world)
    follower = follow(world, (9, 0, 0), Drive(max_acceleration=1))
    world.step()
    getattr(follower, part).remove_node()
    world.advance(0)
    assert len(lines(world)) == 0


def test_it_survives_what_happens_to_followers_and_to_itself(world):
    view = DebugView(world)
    first, second = follow(world, (1, 0, 0)), follow(world, (9, 0, 0))
    first.target = None
    world.remove_body(second.body)
    world.step()
    assert len(lines(world)) == 0
    view.on_draw.connect(lambda view: view.remove())
    world.step()
    world.step()
    assert not world.root.find("debug view") and not world.bullet.has_debug_node()


@pytest.mark.parametrize(
    ("shape", "half"),
    [
        (BulletBoxShape((1, 2, 3)), (1, 2, 3)),
        (BulletSphereShape(2), (2, 2, 2)),
        (BulletCapsuleShape(0.5, 3, XUp), (2, 0.5, 0.5)),
        (BulletCapsuleShape(0.5, 3, ZUp), (0.5, 0.5, 2)),
    ],
)
def test_an_outline_has_its_colliders_size_and_goes_with_it(world, shape, half):
    DebugView(world)
    body = world.add_body(world.root.attach_new_node("model"), shape=shape)
    body.set_pos(4, 5, 6)
    world.step()
    (wire,) = world.root.find_all_matches("debug view/colliders/+GeomNode")
    world.advance(0.1)
    ends = np.array([end - body.get_pos() for end in wire.get_tight_bounds(world.root)])
    assert ends == pytest.approx(np.array([np.negative(half), half]), rel=0.01)
    assert wire.has_parent()
    world.remove_body(body)
    world.step()
    assert not wire.has_parent()


def test_a_games_own_debug_node_is_given_back():
    own = BulletDebugNode("own")
    with World() as world:
        world.bullet.set_debug_node(own)
        view = DebugView(world)
        world.step()
        assert world.bullet.get_debug_node() != own
        view.colliders = False
        world.step()
        assert world.bullet.get_debug_node() == own
        view.colliders = True
        world.step()
    assert world.bullet.get_debug_node() == own
    assert world.root.get_num_children() == 0


def test_colliders_are_drawn_even_if_turned_on_while_paused(tmp_path):
    run_source(
        """
        from panda3d.bullet import BulletBoxShape
        from followrig import DebugView, Stage, World
        stage = Stage(size=(100, 100), software=True)
        world = World(stage.root)
        world.add_body(stage.root.attach_new_node("unseen"), mass=0, shape=BulletBoxShape(1))
        view = DebugView(world, enabled=False)
        stage.orthographic((0, 0, 0), 4)
        stage.each_frame(world.advance)
        stage.run(0.1, screenshot="off.png")
        world.paused = view.enabled = True
        stage.run(0.1, screenshot="on.png")
        """,
        tmp_path,
    )
    off, on = (np.array(Image.open(tmp_path / f"{n}.png").convert("RGB")) for n in ("off", "on"))
    changed = np.argwhere((off != on).any(axis=2))
    assert [*changed.min(axis=0), *changed.max(axis=0)] == pytest.approx([25, 25, 75, 75], abs=1.5)


@every_system
def test_a_hinge_is_a_ring_round_its_axis_and_turns_red_when_stretched(axes):
    with using(axes), World(gravity=(0, 0, 0)) as world:
        view = DebugView(world, size=1)
        model = world.root.attach_new_node("model")
        model.set_pos(2, 2, 3)
        body = world.add_body(model, shape=BulletSphereShape(0.5))
        Joint.hinge(world, body, pivot=(1, 2, 3), axis=(0, 1, 0))
        world.step()
        drawn = lines(world)
        ends = drawn[np.abs(drawn[:, 2] - joints.JOINT).max(1) < 0.01, :2].reshape(-1, 3) - (
            1,
            2,
            3,
        )
        ring, axis = ends[:24], ends[24:26]
        assert np.linalg.norm(ring[:, [0, 2]], axis=1) == pytest.approx(0.3, abs=1e-4)
        assert axis == pytest.approx(np.array([(0, -1, 0), (0, 1, 0)]), abs=1e-4)
        body.set_x(3)
        world.step()
        assert lines(world)[0, 2] == pytest.approx(joints.STRETCHED, abs=0.01)
        view.joints = False
        world.step()
        assert len(lines(world)) == 0
