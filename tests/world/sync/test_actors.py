import gc
import weakref

import numpy as np
import pytest
from panda3d.core import NodePath
from support.actors import chain_file, joint_matrices, panda, tick, two_parts  # noqa: F401
from support.scenes import box, floor, position, velocity

from followrig import (
    FloatingFollow,
    FollowRigError,
    JointTarget,
    Ragdoll,
    RagdollSetup,
    Snapshot,
    World,
    load_actor,
    model_path,
)


def blend(actor):
    actor.enableBlend()
    for clip, weight in (("walk", 0.3), ("again", 0.7)):
        actor.setControlEffect(clip, weight)
    actor.loop("walk")
    actor.loop("again", fromFrame=20)


SCRIPTS = {
    "loop": [lambda a: a.loop("walk")],
    "range": [lambda a: a.loop("walk", fromFrame=10, toFrame=22)],
    "play": [lambda a: a.play("walk", fromFrame=5, toFrame=20), lambda a: a.play("walk")],
    "pingpong": [lambda a: a.pingpong("walk", fromFrame=3, toFrame=12)],
    "stop": [lambda a: a.loop("walk"), lambda a: a.stop(), lambda a: a.loop("walk", restart=0)],
    "pose": [lambda a: a.loop("walk"), lambda a: a.pose("walk", 7.5)],
    "rates": [
        lambda a: a.loop("walk"),
        lambda a: a.setPlayRate(-0.6, "walk"),
        lambda a: a.setPlayRate(0, "walk"),
        lambda a: a.setPlayRate(2.3, "walk"),
    ],
    "backwards": [lambda a: (a.setPlayRate(-3, "walk"), a.play("walk"))],
    "change": [lambda a: a.loop("walk"), lambda a: a.play("again"), lambda a: a.loop("walk")],
    "blend": [blend, lambda a: a.setControlEffect("walk", 1), lambda a: a.disableBlend()],
    "control": [lambda a: a.getAnimControl("walk").loop(True, 4, 9), lambda a: a.stop("walk")],
}


def state(actor):
    controls = actor.getAnimControls(["walk", "again"])
    effects = [actor.getPartBundle("modelRoot").get_control_effect(c) for c in controls]
    return actor.getCurrentAnim(), [c.is_playing() for c in controls], effects


def two_clips():
    actor = panda()
    actor.loadAnims({"again": actor.getAnimFilename("walk")})
    actor.setBlend(frameBlend=True)
    return actor


@pytest.mark.sweep(3)
@pytest.mark.parametrize("synced_at", [0, 0.4])
@pytest.mark.parametrize("name", SCRIPTS)
def test_it_plays_as_it_would_by_the_global_clock(world, tick, name, synced_at):  # noqa: F811
    ours, theirs, dt = two_clips(), two_clips(), 0.0371
    for number, command in enumerate(SCRIPTS[name]):
        for frame in range(27):
            if number == 0 and frame == round(synced_at / dt):
                assert world.sync(ours) is ours
            if frame == 0:
                command(ours), command(theirs)
            tick(dt)
            world.advance(dt)
            assert state(ours) == state(theirs)
            if frame % 4 == 0:
                assert joint_matrices(ours) == pytest.approx(joint_matrices(theirs), abs=0.02)
    world.close()
    tick(0.2)
    assert state(ours) == state(theirs)
    if name != "pingpong":  # which Panda3D can only resume on its way out
        frames = [actor.getAnimControl("walk").get_full_fframe() for actor in (ours, theirs)]
        assert frames[0] == pytest.approx(frames[1], abs=1)


@pytest.fixture
def chain(tmp_path, world):
    return world.sync(load_actor(chain_file(tmp_path / "chain.glb")))


def test_it_obeys_pause_scale_and_step_and_not_the_global_clock(world, chain, tick):  # noqa: F811
    chain.loop("Swing")
    end = chain.exposeJoint(None, "modelRoot", "End")
    tick(0.3)
    assert chain.getCurrentFrame() == 0
    world.advance(0.101)
    world.paused = True
    world.advance(0.1)
    assert chain.getCurrentFrame() == 24
    world.paused, world.time_scale = False, 0.5
    world.advance(0.1)
    assert chain.getCurrentFrame() == 36
    for _ in range(12):
        world.step()
    assert end.get_y() == pytest.approx(np.sin(np.radians(30)), abs=1e-3)


def test_parts_and_clips_that_are_bound_later_are_synced_too(world, tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.__dev__", False, raising=False)  # as ShowBase does
    actor = world.sync(two_parts(tmp_path))
    actor.makeSubpart("tip", ["Lower"], parent="arm")
    actor.loop("Swing", partName="body")
    world.advance(0.101)
    actor.loop("Swing", partName="tip")
    world.advance(0.1)
    assert [actor.getCurrentFrame("Swing", part) for part in ("body", "tip")] == [48, 24]


def per_step(fps, build, each_frame=lambda actor, time: None, seconds=1.5):
    with World() as world:
        actor, watch = build(world)
        seen = []
        world.on_step.connect(lambda _: seen.append(watch()))
        for frame in range(round(seconds * fps)):
            each_frame(actor, (frame + 1) / fps)
            world.advance(1 / fps)
        return np.array(seen)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("fps", [30, 144])
@pytest.mark.parametrize("game", ["idle", "moves", "poses", "blends"])
def test_a_joint_is_sampled_for_each_step_and_the_games_moves_are_spread(tmp_path, fps, game):
    def build(world):
        actor = world.sync(load_actor(chain_file(tmp_path / "chain.glb")))
        actor.loop("Swing")
        if game == "blends":  # in a callback, which is exact too
            actor.enableBlend()
            actor.setControlEffect("Swing", 1)
            world.on_step.connect(lambda _: actor.setPlayRate(1 + world.time, "Swing"))
        body = box(world, (0, 0, -2))
        FloatingFollow(world, body, JointTarget(actor, "End"))
        return actor, lambda: (position(body), velocity(body))

    def each_frame(actor, time):
        if game == "moves":
            actor.set_x(1.5 * time)
        elif game == "poses":
            actor.pose("Swing", 40 * time)

    got, exact = (per_step(rate, build, each_frame) for rate in (fps, 120))
    assert np.ptp(exact[:, 0, 1]) > 0.4
    assert got[:, 0] == pytest.approx(exact[:, 0], abs=1e-4)
    assert got[:, 1] == pytest.approx(exact[:, 1], abs=5e-3)


def test_a_ragdolls_motion_does_not_depend_on_the_frame_rate():
    setup = RagdollSetup.fit(load_actor(model_path("astronaut.glb")))

    def build(world):
        floor(world)
        actor = world.sync(load_actor(model_path("astronaut.glb")))
        actor.reparent_to(world.root)
        actor.loop("Walk")
        ragdoll = Ragdoll(world, actor, setup)
        ragdoll.muscle = 0.5
        return actor, lambda: [position(body) for body in ragdoll.bodies.values()]

    def change(actor, time):
        if abs(time - 0.5) < 0.04 and time > 0.501 and actor.getCurrentAnim() == "Walk":
            actor.loop("Idle")

    exact = per_step(120, build, change, 1)
    for fps in (30, 144):
        assert per_step(fps, build, change, 1) == pytest.approx(exact, abs=2e-4)


@pytest.mark.parametrize("fps", [30, 144])
def test_a_joint_on_a_smoothed_body_is_followed_where_it_truly_is(world, chain, fps):
    world.gravity = (0, 0, 0)
    carrier, body = box(world, (0, 0, 5)), box(world, (0, 0, 3))
    chain.reparent_to(carrier.get_child(0))
    FloatingFollow(world, body, JointTarget(chain, "End"))
    carrier.node().set_linear_velocity((1.5, 0, 0))
    speeds = []
    world.on_step.connect(lambda _: speeds.append(velocity(body)[0]))
    for _ in range(fps):
        world.advance(1.013 / fps)
    assert speeds[60:] == pytest.approx([1.5] * len(speeds[60:]), abs=1e-3)


def test_an_actor_that_the_game_drops_is_let_go(world, tmp_path):
    actor = world.sync(load_actor(chain_file(tmp_path / "chain.glb")))
    actor.loop("Swing")
    cleaned = world.sync(panda())
    cleaned.loop("walk")
    world.step()
    cleaned.cleanup()
    alive = weakref.ref(actor)
    del actor
    gc.collect()
    world.step()
    assert alive() is None


def test_what_cannot_be_synced_is_refused(world, chain):
    assert world.sync(chain) is chain
    with World() as other, pytest.raises(FollowRigError, match="synced to another world"):
        other.sync(chain)
    with pytest.raises(FollowRigError, match="an Actor or an interval, not crate"):
        world.sync(NodePath("crate"))
    chain.cleanup()
    with pytest.raises(FollowRigError, match="cleaned up"):
        world.sync(chain)


@pytest.mark.parametrize("name", ["pingpong", "rates", "change", "blend"])
def test_a_snapshot_takes_its_clips_and_its_place_back(name):
    def play(world, actor, frames):
        for frame in frames:
            if frame % 5 == 0 and frame // 5 < len(SCRIPTS[name]):
                SCRIPTS[name][frame // 5](actor)
            actor.set_x(actor, 1)
            world.advance(0.0371)
            yield state(actor), joint_matrices(actor, ["Bone_lf_foot"]).round(2).tolist()

    with World() as world, World() as fresh:
        actor, twin = world.sync(two_clips()), fresh.sync(two_clips())
        list(play(world, actor, range(3)))
        snapshot = world.snapshot()
        wanted = list(play(world, actor, range(3, 20)))
        world.restore(snapshot)
        fresh.restore(Snapshot.from_bytes(snapshot.to_bytes()))
        assert list(play(world, actor, range(3, 20))) == wanted
        assert list(play(fresh, twin, range(3, 20))) == wanted
        actor.cleanup()
        with pytest.raises(FollowRigError, match=r"the Actor .* is gone"):
            world.restore(snapshot)
