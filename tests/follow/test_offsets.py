"""A follower that holds its body as that stands to the target."""

import numpy as np
import pytest
from panda3d.core import NodePath
from support.scenes import box, figure_eight, floor, marker, position, run, velocity
from support.state import differences, state_of
from support.wired import Scene, matrix, where

from followrig import FloatingFollow, FollowRigError, World, load_rig

pytestmark = pytest.mark.filterwarnings("error")


def seen_from(target, body):
    pose = target.get_mat(NodePath()) if isinstance(target, NodePath) else target.matrix
    return matrix(body) @ np.linalg.inv(np.array(pose))


def stool_and_hand(world):
    stool, hand = box(world, (0.4, 0.2, 1), mass=4), marker(world, (0, 0, 1.2))
    stool.set_hpr(20, 10, 0)
    hand.set_hpr(125, -30, 40)
    return stool, hand


@pytest.mark.parametrize("scale", [1, 0.01, (-1, 2, 1)])
def test_it_stays_as_it_stands_whatever_the_target_s_scale(world, scale):
    stool, hand = stool_and_hand(world)
    hand.set_scale(scale)
    before, grip = matrix(stool), FloatingFollow(world, stool, hand, keep_offset=True)
    assert run(world, 0.3, lambda: abs(matrix(stool) - before).max()).max() < 1e-4
    assert grip.error < 1e-4 and grip.angle_error < 0.01
    grip.control_point = (0.2, 0, 0.2)
    hand.set_z(2.2)
    run(world, 1.2)
    before[3, 2] += 1
    assert matrix(stool) == pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize("rate", [60, 240])
def test_it_goes_round_with_a_turning_target_as_a_child_would(tmp_path, rate):
    with World(rate=rate) as world:
        rig = load_rig(world, figure_eight(tmp_path / "eight.glb", axis=(1, 0, 1)))
        rig.play()
        body, target = box(world, (1.5, 0.5, 0)), rig.target("Target")
        start, grip = seen_from(target, body), FloatingFollow(world, body, target, keep_offset=True)
        assert run(world, 2, lambda: abs(seen_from(target, body) - start).max()).max() < 1e-3
        body.set_x(9)
        grip.teleport()
        assert seen_from(target, body) == pytest.approx(start, abs=1e-4)


def test_the_offset_is_taken_again_with_strength_or_a_new_target(world):
    floor(world)
    stool, hand = stool_and_hand(world)
    grip = FloatingFollow(world, stool, hand, keep_offset=True)
    grip.strength = 0
    run(world, 1.5)
    for change in ({"strength": 0.5}, {"target": marker(world, (3, 0, 2))}):
        setattr(grip, *change.popitem())
        assert run(world, 0.2, lambda: abs(velocity(stool)).max()).max() < 0.05
    grip.strength, grip.keep_offset = 1, False
    run(world, 1.5)
    assert position(stool) == pytest.approx((3, 0, 2), abs=1e-3)
    with pytest.raises(FollowRigError, match="keep_offset"):
        grip.keep_offset = "yes"


def test_a_snapshot_keeps_the_offset(world):
    stool, hand = stool_and_hand(world)[0], marker(world)
    grip, start = FloatingFollow(world, stool, hand, keep_offset=True), seen_from(hand, stool)
    hand.set_x(2)
    run(world, 0.1)
    snapshot, state = world.snapshot(), state_of(world)
    grip.keep_offset = False
    run(world, 0.1)
    world.restore(snapshot)
    assert differences(state_of(world), state) == []
    grip.remove()
    world.restore(type(snapshot).from_bytes(snapshot.to_bytes()))
    run(world, 1.5)
    assert grip.keep_offset and seen_from(hand, stool) == pytest.approx(start, abs=1e-3)


@pytest.mark.parametrize("exported_at", [(0, 0, 1), (5, 5, 5)])
def test_a_clip_picks_a_thing_up_and_puts_it_down(world, tmp_path, exported_at):
    scene = Scene()
    scene.floor()
    path = [(0, 0, 1), (1, 0, 1), (1, 0, 2), (3, 0, 2), (3, 0, 1), (3, 0, 1), (0, 0, 1)]
    scene.move(scene.empty("Hand", exported_at), np.arange(7) / 2, path)
    scene.dial("Grip", [0, 0.5, 2.25, 3], [0, 1, 0, 0])
    wiring = {"follow_target": "Hand", "follow_keep_offset": True}
    scene.box("Stool", (1.3, 0.2, 0.25), (0.5,) * 3, follow_strength="Grip", **wiring)
    scene.box("Lamp", (0, 2, 3), (0.2,) * 3, **wiring)
    rig = load_rig(world, scene.save(tmp_path / "scene.glb"))
    rig.play()
    run(world, 1.5)
    assert where(rig, "Stool") == pytest.approx((3.3, 0.2, 1.25), abs=0.03)
    assert where(rig, "Lamp") == pytest.approx((3, 2, 4), abs=1e-3)
    run(world, 1.5)
    assert where(rig, "Stool") == pytest.approx((3.3, 0.2, 0.25), abs=0.03)
