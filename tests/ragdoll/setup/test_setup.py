import copy
import json
import random
from pathlib import Path

import numpy as np
import pytest
from panda3d.bullet import BulletGenericConstraint
from support.actors import chain_file, panda
from support.ragdolls import astronaut
from support.scenes import box_mesh, position, run

from followrig import FollowRigError, Ragdoll, RagdollSetup, load_actor

STORED = Path(__file__).with_name("ragdoll_setup_v1.json")


@pytest.fixture(scope="module")
def actor():
    return astronaut()


@pytest.fixture
def chain(tmp_path):
    return load_actor(chain_file(tmp_path / "chain.glb"))


def collide(ragdoll, a, b):
    return ragdoll.bodies[a].node().check_collision_with(ragdoll.bodies[b].node())


def test_tiny_bones_merge_and_the_masses_sum_to_the_total(actor):
    masses = RagdollSetup.fit(actor, mass=90).masses
    assert sum(masses.values()) == pytest.approx(90)
    assert len(masses) == 16
    assert "Neck" not in masses
    assert masses["Chest"] > masses["Thigh.L"] > masses["Hand.L"]
    assert masses["Thigh.L"] == pytest.approx(masses["Thigh.R"], rel=0.1)


def test_limits_are_the_clips_range_plus_the_margin(chain):
    for margin, spare in ((None, 5), (20, 20)):
        spans = np.ptp(RagdollSetup.fit(chain, margin=margin).limits["Middle"], axis=1)
        assert spans == pytest.approx((60 + 2 * spare, 2 * spare, 2 * spare), abs=0.1)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("load", [astronaut, panda])
def test_bullet_sees_the_clips_fill_the_limits_and_never_pass_them(world, load):
    actor = load()
    actor.set_scale(1 if load is astronaut else 0.002)
    ragdoll = Ragdoll(world, actor, RagdollSetup.fit(actor, margin=0))
    joints = {
        c.get_rigid_body_b().name: c
        for c in world.bullet.get_constraints()
        if isinstance(c, BulletGenericConstraint)
    }

    def angles():
        ragdoll.teleport()
        world.bullet.do_physics(1e-6, 0)
        return [[-np.degrees(joint.get_angle(i)) for i in range(3)] for joint in joints.values()]

    seen = [angles()]
    for clip in actor.getAnimNames():
        for frame in np.linspace(0, actor.getNumFrames(clip) - 1, 61):
            actor.pose(clip, frame)
            seen.append(angles())
    reached = np.stack([np.min(seen, 0), np.max(seen, 0)], -1)
    room = (np.array([ragdoll.setup.limits[joint] for joint in joints]) - reached) * (-1, 1)
    assert room.min() > -0.5
    # A person's joints, and an animal's legs, have their natural ranges as well.
    acted = [load is panda and "_leg_" not in joint and "_foot" not in joint for joint in joints]
    assert room[acted].max(initial=0) < 0.5


def test_parts_that_overlap_in_a_clip_pass_through_each_other(world, tmp_path):
    for degrees, collides in ((30, True), (178, False)):
        file = chain_file(tmp_path / "chain.glb", ("A", "B", "C", "D"), degrees)
        ragdoll = Ragdoll(world, load_actor(file))
        assert not collide(ragdoll, "A", "B")
        assert collide(ragdoll, "A", "C") == collides


def test_each_choice_can_be_overridden(world, actor):
    joints = {
        "Neck": {"body": True},
        "Hand.L": {"body": False},
        "Head": {"mass": 4, "points": [(0, 0, 0.2)], "radius": 0.3, "limits": 10},
        "Shin.L": {"limits": [(0, 90), (-1, 2), (0, 0)], "collides": {"Hand.R": False}},
        "Foot.R": {"margin": 90},
        "Foot.L": {"margin": 100},
    }
    setup, plain = RagdollSetup.fit(actor, joints=joints), RagdollSetup.fit(actor)
    ragdoll = Ragdoll(world, actor, setup)
    assert set(ragdoll.bodies) ^ set(plain.masses) == {"Neck", "Hand.L"}
    assert sum(setup.masses.values()) == pytest.approx(70)
    head = ragdoll.bodies["Head"]
    assert head.node().get_mass() == 4
    top = world.bullet.ray_test_closest((0, 0, 5), (0, 0, 0)).get_hit_pos().z
    assert (position(head)[2], top) == pytest.approx((1.59, 1.89), abs=0.005)
    assert setup.limits["Head"] == [[-10, 10]] * 3
    assert setup.limits["Shin.L"] == [[0, 90], [-1, 2], [0, 0]]
    assert np.ptp(setup.limits["Foot.L"][0]) - np.ptp(setup.limits["Foot.R"][0]) == pytest.approx(
        20, abs=1
    )
    assert not collide(ragdoll, "Shin.L", "Hand.R")
    assert collide(ragdoll, "Shin.R", "Head")
    ragdoll.remove()


@pytest.mark.parametrize(("tilt", "stop"), [(90, -20), (-90, 50)])
def test_given_limits_are_right_handed_turns_from_the_rest_pose(world, chain, tilt, stop):
    chain.set_p(tilt)
    limits = {"Middle": {"limits": [(-20, 50), (0, 0), (0, 0)]}}
    ragdoll = Ragdoll(world, chain, RagdollSetup.fit(chain, joints=limits))
    ragdoll.set_strength("Middle", 0)
    run(world, 2)
    assert ragdoll.bodies["Middle"].get_p(ragdoll.bodies["Top"]) == pytest.approx(stop, abs=1)


def test_a_saved_setup_loads_back_and_fits_any_scale(world, actor, tmp_path):
    first, second = tmp_path / "é first.json", tmp_path / "second.json"
    RagdollSetup.fit(actor).save(first)
    RagdollSetup.load(str(first)).save(second)
    assert first.read_bytes() == second.read_bytes()
    giant, twin = astronaut(), astronaut()
    giant.set_scale(3)
    twin.set_scale(3)
    loaded = Ragdoll(world, giant, RagdollSetup.load(first), mass=500)
    fitted = Ragdoll(world, twin, mass=500)
    assert loaded.setup.masses == pytest.approx(fitted.setup.masses, rel=0.1)
    for name, body in loaded.bodies.items():
        assert position(body) == pytest.approx(position(fitted.bodies[name]), abs=0.1)


def test_a_stored_version_1_file_still_means_the_same(world, chain):
    chain.set_p(90)
    ragdoll = Ragdoll(world, chain, RagdollSetup.load(STORED))
    assert {name: b.node().get_mass() for name, b in ragdoll.bodies.items()} == pytest.approx(
        {"Top": 30, "Middle": 4, "End": 2}
    )
    assert position(ragdoll.bodies["Middle"]) == pytest.approx((0, 1.5, 0), abs=1e-4)
    assert not collide(ragdoll, "Top", "End")
    ragdoll.set_strength("Middle", 0)
    run(world, 2)
    assert ragdoll.bodies["Middle"].get_p(ragdoll.bodies["Top"]) == pytest.approx(-15, abs=1)


def test_a_damaged_or_newer_file_is_refused_by_place(tmp_path):
    sound, file, chance = json.loads(STORED.read_text()), tmp_path / "bad.json", random.Random(1)
    file.write_text(json.dumps(sound | {"version": 3}))
    with pytest.raises(
        FollowRigError, match="version must be at most 2, or followrig must be updated"
    ):
        RagdollSetup.load(file)
    for text in ("", "[]", "{", "[" * 100_000, STORED.read_text()[:300]):
        file.write_text(text)
        with pytest.raises(FollowRigError, match=r"bad\.json is not a ragdoll set-up"):
            RagdollSetup.load(file)
    for _ in range(200):
        data, part = copy.deepcopy(sound), chance.randrange(3)
        key = chance.choice(["mass", "points", "radius", "parent", "axes", "limits"])
        data["parts"][part][key] = chance.choice([-1, "x", [], [[0]] * 3, {}, float("nan"), True])
        file.write_text(json.dumps(data))
        with pytest.raises(FollowRigError, match=rf"parts\[{part}\]\.{key}"):
            RagdollSetup.load(file)


@pytest.mark.parametrize(
    ("joints", "message"),
    [
        ({"Hed": {}}, "no joint named 'Hed'.*'Head'"),
        ({"Head": {"weight": 3}}, "'mass'.*not 'weight'"),
        ({"Head": {"mass": 80}}, "80 kg.*70 kg"),
        ({"Head": {"limits": [(0, 1), (-90, 0), (0, 1)]}}, "80 about Y"),
        ({"Head": {"body": False, "mass": 1}}, "'Head' has no body"),
        ({"Head": {"collides": {"Chest": True}}}, "are joined"),
        ({"Head": 3}, "must be a dict, not 3"),
    ],
)
def test_bad_overrides_are_named(chain, actor, joints, message):
    with pytest.raises(FollowRigError, match=message):
        RagdollSetup.fit(actor, joints=joints)


def test_what_cannot_be_a_ragdoll_leaves_the_world_as_it_was(world, chain, actor):
    with pytest.raises(FollowRigError, match=r"no skeleton.*'mesh'"):
        Ragdoll(world, box_mesh())
    with pytest.raises(FollowRigError, match=r"no joint named 'Top'.*'Hips'"):
        Ragdoll(world, actor, RagdollSetup.load(STORED))
    chain.set_sz(0)
    with pytest.raises(FollowRigError, match="flat or not finite"):
        Ragdoll(world, chain)
    assert world.bullet.get_num_rigid_bodies() == world.root.get_num_children() == 0
    assert not chain.is_hidden()
