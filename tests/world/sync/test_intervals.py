import gc

import numpy as np
import pytest
from direct.interval.IntervalGlobal import Func, LerpFunc, Parallel, Sequence, Wait, ivalMgr
from direct.showbase.DirectObject import DirectObject
from direct.showbase.MessengerGlobal import messenger
from direct.task.TaskManagerGlobal import taskMgr
from panda3d.core import NodePath
from support.actors import chain_file, tick  # noqa: F401
from support.programs import run_source
from support.scenes import box, marker, position, velocity

from followrig import FloatingFollow, FollowRigError, JointTarget, Snapshot, World, load_actor

KINDS = {
    "lerp": lambda path: path.posInterval(0.7, (2, 0, 0), (0, 0, 0), blendType="easeInOut"),
    "python": lambda path: LerpFunc(path.set_x, 0.7, 0, 2),
    "sequence": lambda path: Sequence(
        path.posInterval(0.3, (1, 0, 0), (0, 0, 0)), Wait(0.1), LerpFunc(path.set_x, 0.3, 1, 2)
    ),
}
SCRIPTS = {
    "start": [lambda i: i.start(), lambda i: None, lambda i: i.start()],
    "loop": [lambda i: i.loop(), lambda i: None, lambda i: i.loop(0, -1, 1.7)],
    "range": [lambda i: i.loop(0.1, 0.55), lambda i: i.start(0.2, 0.5)],
    "pause": [lambda i: i.loop(), lambda i: i.pause(), lambda i: i.resume(), lambda i: i.finish()],
    "seek": [lambda i: i.start(), lambda i: i.setT(0.05), lambda i: i.setPlayRate(0.25)],
    "backwards": [lambda i: i.start(0, -1, -1), lambda i: None],
}


@pytest.mark.sweep(17)
@pytest.mark.parametrize("synced_at", [0, 5])
@pytest.mark.parametrize("name", SCRIPTS)
@pytest.mark.parametrize("kind", KINDS)
def test_it_plays_as_it_would_by_the_global_clock(world, tick, kind, name, synced_at):  # noqa: F811
    paths = marker(world), marker(world)
    (ours, theirs), dt = map(KINDS[kind], paths), 0.0371

    def frame():
        tick(dt)
        ivalMgr.step()
        taskMgr.mgr.poll()
        if not closed:
            world.advance(dt)
        assert ours.isPlaying() == theirs.isPlaying()
        # Theirs counts in milliseconds, and rests on its end for a frame as it loops.
        if not (theirs.isPlaying() and round(theirs.getT(), 6) in (0.55, 0.7)):
            assert paths[0].get_x() == pytest.approx(paths[1].get_x(), abs=4e-3)

    closed = False
    try:
        for number, command in enumerate(SCRIPTS[name]):
            for count in range(13):
                if number == 0 and count == synced_at:
                    assert world.sync(ours) is ours
                if count == 0:
                    command(ours), command(theirs)
                frame()
        world.close()
        closed = True
        frame()
    finally:
        ours.pause(), theirs.pause()


@pytest.mark.parametrize("kind", KINDS)
def test_it_obeys_pause_scale_and_step_and_not_the_global_clock(world, tick, kind, monkeypatch):  # noqa: F811
    monkeypatch.setattr("builtins.messenger", messenger, raising=False)  # as ShowBase does
    interval, done, listener = world.sync(KINDS[kind](marker(world))), [], DirectObject()
    interval.setDoneEvent("arrived")
    listener.acceptOnce("arrived", lambda: done.append(world.time))
    interval.start()
    tick(0.3)
    ivalMgr.step()
    taskMgr.mgr.poll()
    assert interval.getT() == pytest.approx(0)
    world.advance(0.1)
    world.paused = True
    world.advance(0.1)
    world.paused, world.time_scale = False, 0.5
    world.advance(0.1)
    assert interval.getT() == pytest.approx(0.15, abs=1e-6)
    for _ in range(66):
        assert interval.isPlaying()
        world.step()
    assert not interval.isPlaying()
    assert done == pytest.approx([0.7], abs=1.01 / 120)


@pytest.mark.parametrize("fps", [30, 60, 144])
def test_a_target_is_sampled_for_each_step_while_the_game_moves_its_parent(world, fps):
    deck = marker(world)
    target, body = deck.attach_new_node("target"), box(world)
    FloatingFollow(world, body, target)
    world.sync(Sequence(LerpFunc(lambda t: target.set_z(1 - np.cos(4 * t)), 2, 0, 2))).start()
    gc.collect()  # The world keeps what is playing.
    seen = []
    world.on_step.connect(lambda _: seen.append((world.time, *position(body))))
    for frame in range(fps):
        deck.set_x((frame + 1) / fps)
        world.advance(1 / fps)
    time, x, _, z = np.array(seen)[60:].T
    assert x == pytest.approx(time, abs=2e-5)
    assert z == pytest.approx(1 - np.cos(4 * time), abs=2e-5)


def test_a_sequence_moves_a_follower_at_an_even_speed(world):
    target, body = marker(world), box(world)
    FloatingFollow(world, body, target)
    world.sync(Sequence(Parallel(target.posInterval(2, (2, 0, 0))), Wait(60))).start()
    speeds = []
    world.on_step.connect(lambda _: speeds.append(velocity(body)[0]))
    for _ in range(144):
        world.advance(1 / 144)
    assert speeds[30:] == pytest.approx([1] * 90, abs=1e-3)


def test_funcs_run_once_a_loop_and_start_clips_on_the_same_step_at_any_frame_rate(tmp_path):
    seen = []
    for fps in (30, 144):
        with World() as world:
            actor, calls = world.sync(load_actor(chain_file(tmp_path / "chain.glb"))), []
            script = Sequence(
                Wait(0.201), Func(actor.play, "Swing"), Func(calls.append, 1), Wait(0.1)
            )
            world.sync(script).loop()
            for _ in range(fps):
                world.advance(1 / fps)
            script.pause()
            seen.append((len(calls), JointTarget(actor, "End").matrix[3][1]))
    assert seen[0] == pytest.approx(seen[1])
    assert seen[0][0] == 3
    assert seen[0][1] > 0.3


def test_a_func_may_raise_remove_bodies_or_close_the_world(world):
    body, path = box(world), marker(world)
    world.sync(Sequence(Wait(0.01), Func(lambda: 1 / 0), Wait(1))).start()
    world.sync(path.posInterval(1, (1, 0, 0))).start()
    world.sync(Sequence(Wait(0.02), Func(body.remove_node), Wait(0.1), Func(world.close))).start()
    with pytest.raises(ZeroDivisionError):
        world.advance(0.1)
    assert path.get_x() == pytest.approx(0.1)
    assert world.bullet.get_num_rigid_bodies() == 0
    world.advance(0.1)
    for interval in ivalMgr.getIntervalsMatching("*"):
        interval.pause()
    with pytest.raises(FollowRigError, match="closed"):
        world.step()


def test_an_interval_belongs_to_one_world(world):
    interval = world.sync(NodePath("path").posInterval(1, (1, 0, 0)))
    with World() as other, pytest.raises(FollowRigError, match="synced to another world"):
        other.sync(interval)


@pytest.mark.parametrize("fps", [30, 60, 144])
def test_a_kinematic_body_takes_each_steps_pose_and_carries_its_load(world, fps):
    deck, crate = box(world, size=(4, 4, 0.5), mass=0), box(world, (0, 0, 0.5))
    deck.node().set_kinematic(True)
    world.sync(LerpFunc(lambda t: deck.set_x(0.5 - 0.5 * np.cos(2 * t)), 2, 0, 2)).start()
    seen = []
    world.on_step.connect(lambda _: seen.append((world.time, deck.get_x(), velocity(crate)[0])))
    for _ in range(fps):
        world.advance(1.01 / fps)
    time, x, speed = np.array(seen).T
    assert x == pytest.approx(0.5 - 0.5 * np.cos(2 * time), abs=1e-6)
    assert speed[20:] == pytest.approx(np.sin(2 * (time[20:] - 0.5 / 120)), abs=2e-3)


def test_a_world_may_be_dropped_while_an_interval_plays(world):
    dropped = World()
    dropped.sync(Sequence(marker(dropped).posInterval(2, (6, 0, 0)))).start()
    dropped.advance(0.1)
    del dropped
    gc.collect()
    assert world.step() is None


def test_a_program_may_end_while_an_interval_plays():
    program = """
import builtins, os, followrig
os.dup2(1, 2)
builtins.world = followrig.World()  # as ShowBase keeps `base`
world.sync(world.root.posInterval(1, (1, 0, 0))).loop()
"""
    assert run_source(program) == ""


@pytest.mark.sweep(4)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("saved_at", [0, 8, 31, 70])
def test_a_snapshot_takes_it_back_and_runs_no_func(kind, saved_at):
    def build():
        world, calls = World(), []
        path = marker(world)
        interval = world.sync(KINDS[kind](path))
        bell = world.sync(Sequence(Wait(0.31), Func(calls.append, 1), Wait(0.1)))
        return world, path, interval, bell, calls

    def play(scene, frames):
        world, path, interval, bell, calls = scene
        for frame in frames:
            if frame == 3:
                interval.loop(0.1, 0.6, 1.3), bell.loop()
            elif frame == 30:
                interval.pause()
            elif frame == 34:
                interval.start()
            calls.clear()
            world.advance(1 / 50)
            yield path.get_x(), interval.isPlaying(), len(calls)

    scene = build()
    list(play(scene, range(saved_at)))
    snapshot, place = scene[0].snapshot(), scene[1].get_x()
    wanted = list(play(scene, range(saved_at, 80)))
    for own, state in ((scene, snapshot), (build(), Snapshot.from_bytes(snapshot.to_bytes()))):
        own[-1].clear()
        own[0].restore(state)
        assert (own[1].get_x(), own[-1]) == (pytest.approx(place), [])
        assert np.array(list(play(own, range(saved_at, 80)))) == pytest.approx(
            np.array(wanted), abs=1e-5
        )
        own[0].close()


def test_a_snapshot_brings_back_an_interval_that_has_ended_and_undoes_a_later_one(world):
    first, second = marker(world), marker(world)
    world.sync(first.posInterval(0.2, (2, 0, 0))).start()
    world.advance(0.1)
    snapshot = world.snapshot()
    world.sync(second.posInterval(1, (2, 0, 0))).start()
    world.advance(0.2)
    gc.collect()
    world.restore(snapshot)
    world.advance(0.05)
    assert (first.get_x(), second.get_x()) == pytest.approx((1.5, 0))
