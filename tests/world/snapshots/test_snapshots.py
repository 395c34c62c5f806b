"""Snapshots of bodies, followers and rigs, and their bytes."""

import math
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from panda3d.core import NodePath
from support.programs import run_source
from support.scenes import box, floor, keyed_file, marker, position, run, velocity

from followrig import Drive, FloatingFollow, FollowRigError, Rewind, Snapshot, World, load_rig
from followrig.world.snapshots.encoding import MAGIC, decode, encode


def yard(folder):
    """A stack, a loaded lift on a looping clip, a follower of a NodePath, and a thrown box."""
    world = World()
    floor(world)
    for level in range(3):
        box(world, (5, 0, 0.25 + 0.5 * level))
    times = np.linspace(0, 4, 49)
    path = np.outer(1 - np.cos(times * np.pi / 2), (0, 0, 1)) + np.array((0, 0, 0.5))
    rig = load_rig(world, keyed_file(folder / "lift.glb", times, path))
    FloatingFollow(world, box(world, (0, 0, 0.5), (2, 2, 0.2), 20), rig.target("Target"))
    box(world, (0.4, 0, 0.85), mass=100)
    FloatingFollow(world, box(world, (0, 5, 2)), marker(world, (0, 8, 2)), Drive(catch_up_speed=1))
    box(world, (-5, 0, 200)).node().set_angular_velocity((1, 2, 3))
    rig.play(loop=True)
    return world, rig


def places(world):
    return [tuple(node.get_transform().get_pos()) for node in world.bullet.get_rigid_bodies()]


def play(world, seconds):
    return np.array([(world.advance(1 / 50), places(world))[1] for _ in range(round(seconds * 50))])


def readings(world, rig):
    followers = [
        (f.error, f.angle_error, f.blocked, f.saturated, f.active) for f in world.followers
    ]
    shown = [tuple(f.body.get_child(0).get_pos(world.root)) for f in world.followers]
    awake = [node.is_active() for node in world.bullet.get_rigid_bodies()]
    return world.time, world.display_time, rig.time, followers, shown, places(world), awake


def test_taking_one_changes_the_run_by_not_a_bit(tmp_path):
    plain, watched = yard(tmp_path)[0], yard(tmp_path)[0]
    watched.on_step.connect(lambda world: world.snapshot())
    assert (play(plain, 1) == play(watched, 1)).all()


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("at", "way"), [(0, "memory"), (0.5, "bytes"), (1.34, "another world"), (2.7, "memory")]
)
def test_it_comes_back_exactly_and_replays_within_a_millimetre(tmp_path, at, way):
    world, rig = yard(tmp_path)
    play(world, at)
    snapshot, before = world.snapshot(), readings(world, rig)
    first = play(world, 2)
    if way != "memory":
        snapshot = Snapshot.from_bytes(snapshot.to_bytes())
    if way == "another world":
        world, rig = yard(tmp_path)
    world.restore(snapshot)
    assert readings(world, rig) == before
    assert snapshot.time == world.time
    assert np.abs(play(world, 2) - first).max() < 1e-3


def test_fresh_worlds_go_on_bit_for_bit_in_another_process_too(tmp_path):
    world = yard(tmp_path)[0]
    play(world, 1.1)
    (tmp_path / "save").write_bytes(world.snapshot().to_bytes())
    program = f"""
        import runpy, sys
        from pathlib import Path
        sys.path.insert(0, {str(Path(__file__).parents[2])!r})
        tests, folder = runpy.run_path({__file__!r}), Path({str(tmp_path)!r})
        world = tests["yard"](folder)[0]
        world.restore(tests["Snapshot"].from_bytes((folder / "save").read_bytes()))
        print(tests["play"](world, 1)[-1].tolist())
    """
    world = yard(tmp_path)[0]
    world.restore(Snapshot.from_bytes((tmp_path / "save").read_bytes()))
    assert run_source(program).strip() == str(play(world, 1)[-1].tolist())


def test_a_fade_goes_on_and_a_marker_fires_once_for_each_time_that_it_is_passed(tmp_path):
    (world, rig), fired = yard(tmp_path), []
    rig.add_marker(0.3, lambda _: fired.append(world.time))
    play(world, 1)
    rig.play(loop=True, fade=1)
    play(world, 0.5)
    snapshot, first = world.snapshot(), play(world, 1)
    rig.play(speed=3)
    world.restore(snapshot)
    assert np.abs(play(world, 1) - first).max() < 1e-3
    assert fired == pytest.approx([0.3, 1.3], abs=0.01)


def test_a_released_follower_holds_again_and_a_moved_target_is_back(world):
    target = marker(world, (0, 0, 1))
    drive = Drive(when_lost="release", lost_distance=1, lost_time=0)
    follower = FloatingFollow(world, box(world, (0, 0, 1)), target, drive)
    run(world, 0.2)
    snapshot = world.snapshot()
    target.set_x(9)
    follower.strength = 0.5
    run(world, 1)
    assert follower.target is None
    world.restore(snapshot)
    assert (follower.target, follower.strength) == (target, 1)
    assert run(world, 1, lambda: math.dist(position(follower.body), (0, 0, 1))).max() < 1e-4


def test_rays_find_bodies_where_they_were_put_back(world):
    body = box(world)
    snapshot = world.snapshot()
    run(world, 2)
    world.restore(snapshot)
    assert world.bullet.ray_test_closest((-2, 0, 0), (2, 0, 0)).get_node() == body.node()


def test_what_was_added_or_removed_is_listed_and_nothing_changes(tmp_path):
    world, rig = yard(tmp_path)
    play(world, 0.5)
    snapshot, then = world.snapshot(), places(world)
    play(world, 0.5)
    ball = box(world, (9, 9, 9))
    ball.name = "ball"
    world.followers[1].remove()
    world.remove_body(NodePath.any_path(world.bullet.get_rigid_body(3)))
    before = readings(world, rig)
    for given in (snapshot, Snapshot.from_bytes(snapshot.to_bytes())):
        with pytest.raises(FollowRigError, match=r"'box' is gone.*'ball' is new"):
            world.restore(given)
        assert readings(world, rig) == before
    ball.node().set_linear_velocity((1, 0, 0))
    world.restore(snapshot, partial=True)
    assert places(world) == [*then[:3], *then[4:], (9, 9, 9)]
    assert velocity(ball).tolist() == [1, 0, 0]
    assert run(world, 0.5, lambda: world.followers[0].error).max() < 5e-3


def test_a_callback_may_restore(world):
    body, times = box(world), []
    snapshot = world.snapshot()
    world.on_step.connect(lambda _: body.get_z() < -1 and world.restore(snapshot))
    for _ in range(100):
        world.advance(1 / 60)
        times.append(world.time)
    assert times.count(0) == 3
    assert max(times) == pytest.approx(math.sqrt(2 / 9.81), abs=0.02)


def test_another_rate_is_refused(world):
    with World(rate=60) as other, pytest.raises(FollowRigError, match=r"60 Hz.*120 Hz"):
        world.restore(other.snapshot())


def test_damaged_cut_and_foreign_data_is_refused(tmp_path):
    world = yard(tmp_path)[0]
    data, random = world.snapshot().to_bytes(), np.random.default_rng(0)
    bomb = MAGIC + struct.pack("<III", 1, 10, 2**32 - 1) + zlib.compress(bytes(10**6))
    bad = [b"", b"\x80\x04pickle", data + b"!", bomb, encode((1, 2)), "text"]
    bad += [data[:cut] for cut in range(0, len(data), 37)]
    for place in random.integers(0, len(data) - 8, 200):
        bad.append(data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :])
    for given in bad:
        with pytest.raises(FollowRigError):
            Snapshot.from_bytes(given)
    with pytest.raises(FollowRigError, match="version 3"):
        Snapshot.from_bytes(MAGIC + struct.pack("<I", 3) + data[len(MAGIC) + 4 :])


@pytest.mark.parametrize("part", ["world", "bodies", "things", "systems", "spawns"])
def test_made_up_content_is_refused_and_leaves_the_world_as_it_was(tmp_path, part):
    world, rig = yard(tmp_path)
    tree = decode(world.snapshot().to_bytes())[1]
    tree[part] = {"things": [["tuple", 1, 2]], "systems": {"$": "systems", "os.system": 1}}.get(
        part, ["tuple", 1]
    )
    play(world, 0.5)
    before = readings(world, rig)
    with pytest.raises(FollowRigError, match="does not fit"):
        world.restore(Snapshot.from_bytes(encode(tree)))
    assert readings(world, rig) == before


def test_rewind_runs_time_backward_within_its_seconds_and_plays_on(world):
    body, rewind = box(world), Rewind(world, 1, interval=0.1)
    play(world, 3)
    assert rewind.span == pytest.approx((2, 3))
    for _ in range(30):
        rewind.back(1 / 60)
    assert world.time == pytest.approx(2.5)
    rewind.seek(2.85)
    assert velocity(body)[2] == pytest.approx(-9.81 * 2.8, rel=1e-4)
    rewind.back(9)
    play(world, 0.2)
    assert rewind.span == pytest.approx((2, 2.2))


def test_rewind_keeps_within_its_memory(tmp_path):
    world = yard(tmp_path)[0]
    rewind = Rewind(world, math.inf, megabytes=0.02)
    play(world, 2)
    assert 0.015 < rewind.megabytes <= 0.02
    assert rewind.span[0] > 1
