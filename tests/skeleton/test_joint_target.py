import numpy as np
import pytest
from direct.actor.Actor import Actor
from panda3d.core import Filename, NodePath
from support.actors import (  # noqa: F401
    chain_file,
    joint_matrices,
    panda,
    panda_file,
    tick,
    two_parts,
)
from support.axes import every_system, using
from support.scenes import box, box_mesh, position, run, velocity

from followrig import (
    FloatingFollow,
    FollowRigError,
    JointTarget,
    Limbs,
    Ragdoll,
    World,
    load_actor,
    model_path,
)
from followrig.base.axes import BLENDER
from followrig.skeleton.skeleton import Skeleton

FOOT = "Bone_lf_foot"


def place(target):
    return np.array(target.matrix.get_row3(3))


def bent(degrees):
    """The end of a two-bone chain whose second bone is bent about X."""
    return np.array([0, np.sin(np.radians(degrees)), -1 - np.cos(np.radians(degrees))])


@pytest.fixture
def chain(tmp_path):
    return load_actor(chain_file(tmp_path / "chain.glb"))


@pytest.mark.parametrize("kind", ["egg", "bam"])
def test_it_agrees_with_an_exposed_joint_however_the_actor_is_placed(kind, tmp_path):
    actor = panda()
    if kind == "bam":
        file = Filename.from_os_specific(str(tmp_path / "panda.bam"))
        actor.getPart("modelRoot").write_bam_file(file)
        actor = Actor(file, {"walk": panda_file("panda-walk4")})
    actor.reparent_to(parent := NodePath("parent"))
    parent.set_pos_hpr_scale((1, 2, 3), (30, 10, 0), (2, 2, 2))
    actor.set_scale(0.005, 0.004, 0.003)
    actor.getPart("modelRoot").set_pos_hpr(100, 0, 0, 45, 0, 0)
    actor.hide()
    target = JointTarget(actor, FOOT)
    for frame in (0, 7, 30):
        actor.pose("walk", frame)
        got = np.array(target.matrix)
        exposed = actor.exposeJoint(None, "modelRoot", FOOT)
        actor.update(force=True)
        assert got == pytest.approx(np.array(exposed.get_mat(NodePath())), abs=1e-3)


def test_loop_play_pose_intervals_and_blends(chain, tick):  # noqa: F811
    target, period = JointTarget(chain, "End"), chain.getDuration("Swing")
    chain.loop("Swing")
    tick(period + 0.25)
    assert place(target) == pytest.approx(bent(30), abs=1e-3)
    chain.play("Swing", fromFrame=0, toFrame=120)
    tick(5)
    assert place(target) == pytest.approx(bent(60), abs=1e-3)
    chain.pose("Swing", 20.5)
    assert place(target) == pytest.approx(bent(10.25), abs=1e-3)
    chain.actorInterval("Swing").setT(0.125)
    assert place(target) == pytest.approx(bent(15), abs=1e-3)

    actor = panda()
    actor.loadAnims({"again": panda_file("panda-walk4")})
    actor.enableBlend()
    for clip, frame in (("walk", 0), ("again", 20)):
        actor.setControlEffect(clip, 0.5)
        actor.pose(clip, frame)
    got = place(JointTarget(actor, FOOT))
    assert got == pytest.approx(joint_matrices(actor, [FOOT])[0, 3, :3], abs=1e-2)


def test_a_finished_clip_stays_on_its_last_frame(tick):  # noqa: F811
    actor = panda()
    actor.pose("walk", 20)
    wanted = joint_matrices(actor, [FOOT])[0, 3, :3]
    actor.play("walk", fromFrame=0, toFrame=20)
    tick(20.5 / actor.getFrameRate("walk"))
    for _ in range(2):
        assert place(JointTarget(actor, FOOT)) == pytest.approx(wanted, abs=1e-2)
        tick(5)


def test_a_24_fps_clip_moves_a_body_smoothly_and_the_actor_still_steps(world, tick):  # noqa: F811
    speeds = {}
    for blended in (False, True):
        actor = panda()
        actor.set_scale(0.005)
        actor.setBlend(frameBlend=blended)
        actor.setPlayRate(24 / actor.getFrameRate("walk"), "walk")
        actor.loop("walk")
        exposed, target = actor.exposeJoint(None, "modelRoot", FOOT), JointTarget(actor, FOOT)
        body = box(world, place(target))
        FloatingFollow(world, body, target)
        looks, speeds[blended] = set(), []
        for _ in range(119):
            tick(1 / 120)
            world.step()
            looks.add(tuple(exposed.get_pos()))
            speeds[blended].append(velocity(body))
        assert len(looks) == (119 if blended else 24)
        assert position(body) == pytest.approx(place(target), abs=2e-3)
        world.remove_body(body)
    assert np.array(speeds[False]) == pytest.approx(np.array(speeds[True]), abs=0.01)
    assert np.linalg.norm(speeds[False], axis=1).min() > 0.01  # it never waits for a frame


def test_an_actor_is_read_once_a_frame_for_any_number_of_joints(world, chain, monkeypatch):
    for number, joint in enumerate(("Top", "Middle", "End")):
        FloatingFollow(world, box(world, (number, 0, 0)), JointTarget(chain, joint))
    reads, read = [], Skeleton.update
    monkeypatch.setattr(Skeleton, "update", lambda self: reads.append(1) or read(self))
    world.advance(1 / 20)
    assert len(reads) == 1


def test_limbs_a_ragdoll_and_a_prop_share_one_update_in_each_step(world, monkeypatch):
    actor = world.sync(load_actor(model_path("astronaut.glb")))
    actor.reparent_to(world.root)
    actor.loop("Walk")
    FloatingFollow(world, box(world, (2, 0, 1)), JointTarget(actor, "Hand.R"))
    Ragdoll(world, Limbs(world, actor))
    world.advance(2 / world.rate)
    reads, read = [], Skeleton.update
    monkeypatch.setattr(Skeleton, "update", lambda self: reads.append(1) or read(self))
    world.advance(2 / world.rate)
    assert len(reads) == 2


def test_a_sample_is_kept_until_the_actor_or_its_limbs_change(world):
    box(world, (0, 0, -0.4), (4, 4, 1), mass=0)  # Its top is above the soles.
    actor = world.sync(load_actor(model_path("astronaut.glb")))
    actor.reparent_to(world.root)
    actor.pose("Idle", 0)
    limbs = Limbs(world, actor)
    run(world, 0.6)
    skeleton = limbs._impl.skeleton
    foot, first = skeleton.index("Foot.L"), skeleton.sample()
    assert skeleton.sample() is first
    limbs.strength = 0
    assert first[3, 2, foot] - skeleton.sample()[3, 2, foot] == pytest.approx(0.1, abs=0.01)
    actor.set_x(1)
    assert skeleton.sample()[3, 0, foot] - first[3, 0, foot] == pytest.approx(1, abs=0.01)


def test_a_part_attached_to_another_goes_with_it(tmp_path):
    actor = two_parts(tmp_path)
    actor.pose("Swing", 120, partName="body")
    bone = bent(60) - (0, 0, -1)
    assert place(JointTarget(actor, "Hand")) == pytest.approx(bent(60) + 2 * bone, abs=1e-3)


def test_a_name_in_two_parts_needs_its_part(tmp_path):
    actor = two_parts(tmp_path, ("Top", "Middle", "End"))
    with pytest.raises(FollowRigError, match="'body/End', 'arm/End'"):
        JointTarget(actor, "End")
    assert place(JointTarget(actor, "arm/End")) == pytest.approx((0, 0, -4))


def test_a_follower_lets_go_when_the_actor_is_cleaned_up(world, chain):
    target, released = JointTarget(chain, "End"), []
    FloatingFollow(world, box(world), target).on_released.connect(lambda *_: released.append(1))
    world.step()
    chain.cleanup()
    world.step()
    assert len(released) == 1
    with pytest.raises(FollowRigError, match="cleaned up"):
        _ = target.matrix


def test_an_unknown_joint_gets_the_nearest_few_and_the_count():
    actor = panda()
    with pytest.raises(FollowRigError, match=f"of its {len(actor.getJoints())} joints") as error:
        JointTarget(actor, "neck")
    offered = str(error.value).split("nearest are ")[1].split(", ")
    assert len(offered) == 5
    assert "'Bone_neck'" in offered


def test_errors_say_what_the_model_has(chain):
    with pytest.raises(FollowRigError, match=r"no joint named 'Midle'.*'Middle'"):
        JointTarget(chain, "Midle")
    crate = NodePath("crate")
    box_mesh().reparent_to(crate)
    for model in (crate, Actor(crate)):
        with pytest.raises(FollowRigError, match=r"no skeleton.*1 meshes.*'mesh'"):
            JointTarget(model, "Hand")
    with pytest.raises(FollowRigError, match="must be an Actor, not 'panda'"):
        JointTarget("panda", "Hand")


def test_two_worlds_follow_one_actor_each_in_its_own_time(world, chain):
    with World() as other:
        bodies = [box(own, (0, 0, -2)) for own in (world, other)]
        for own, body, frame in zip((world, other), bodies, (120, 60), strict=True):
            FloatingFollow(own, body, JointTarget(chain, "End"))
            chain.pose("Swing", frame)
            for _ in range(120):
                own.step()
        assert position(bodies[0]) == pytest.approx(bent(60), abs=2e-3)
        assert position(bodies[1]) == pytest.approx(bent(30), abs=2e-3)


@pytest.mark.sweep(1)
@every_system
def test_a_joint_is_in_the_same_place_in_every_coordinate_system(axes):
    def followed():
        with World() as world:
            actor = world.sync(load_actor(model_path("astronaut.glb")))
            actor.loop("Walk")
            target = JointTarget(actor, "Hand.R")
            body = box(world, place(target))
            FloatingFollow(world, body, target)
            return run(world, 0.7, lambda: position(body))

    wanted = followed()
    with using(axes):
        got = followed()
    assert np.ptp(wanted, axis=0).max() > 0.2
    assert got == pytest.approx(BLENDER.to(axes).vector(wanted), abs=1e-3)
