"""Limbs are found by a rig's build."""

import pytest
from support.actors import chain_file, panda
from support.characters import figure
from support.limbs import character
from support.mixamo import mixamo

from followrig import FollowRigError, Limbs, load_actor

ENDS = {
    "astronaut": "Foot.L Foot.R, Hand.L Hand.R, Head",
    "hero": "Foot.L Foot.R, Palm.L Palm.R, Head",
    "fox": "b_LeftFoot02_018 b_RightFoot02_022 b_LeftHand_011 b_RightHand_08, , b_Head_05",
    "figure": "node9 node5, node18 node15, node20",
    "knight": "foot.l foot.r, wrist.l wrist.r, head",
}


def ends(limbs):
    return f"{' '.join(limbs.legs)}, {' '.join(limbs.arms)}, {limbs.head}"


@pytest.mark.parametrize("name", [*list(ENDS)[:-1], pytest.param("knight", marks=pytest.mark.slow)])
def test_the_cast(world, name):
    assert ends(Limbs(world, character(world, name))) == ENDS[name]


@pytest.mark.sweep(3)
@pytest.mark.parametrize("skin", [True, False])
@pytest.mark.parametrize("walk", [True, False])
@pytest.mark.parametrize("twist", [False, True])
def test_a_rig_in_centimetres_with_twist_bones_and_helpers(world, tmp_path, twist, walk, skin):
    actor = load_actor(mixamo(tmp_path / "m.glb", twist=twist, walk=walk, skin=skin))
    found = ends(Limbs(world, actor)).replace("mixamorig:", "")
    assert found == "LeftFoot RightFoot, LeftHand RightHand, Head"


def test_feet_that_hang_from_the_root_and_an_egg_file(world, tmp_path):
    assert Limbs(world, figure(tmp_path, loose_feet=True, heading=70)).legs == ("BootL", "BootR")
    assert Limbs(world, panda()).legs == tuple(
        f"Bone_{leg}_foot" for leg in ("lr", "rr", "lf", "rf")
    )


def test_named_joints_override_what_is_found(world):
    limbs = Limbs(world, character(world, "astronaut"), legs=[], arms=["Antenna.3"], head="Neck")
    assert ends(limbs) == ", Antenna.3, Neck"
    world.advance(0.1)


def test_bad_rigs_and_names_are_refused(world, tmp_path):
    with pytest.raises(FollowRigError, match="has no limbs"):
        Limbs(world, load_actor(chain_file(tmp_path / "chain.glb")))
    actor = character(world, "astronaut")
    for options, message in (
        ({"legs": "Foot.L"}, "must be a list"),
        ({"legs": ["Fot.L"]}, "no joint named"),
        ({"arms": ["Hips"]}, "cannot end a limb"),
        ({"arms": ["Hand.L", "Hand.L"]}, "twice"),
    ):
        with pytest.raises(FollowRigError, match=message):
            Limbs(world, actor, **options)
    assert not actor.is_hidden()
    Limbs(world, actor)
    with pytest.raises(FollowRigError, match="has Limbs already"):
        Limbs(world, actor)
