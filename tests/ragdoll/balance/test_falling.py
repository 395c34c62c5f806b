"""What cannot be saved shields its head, relaxes, and gets up where it lies."""

import numpy as np
import pytest
from support.ragdolls import play, worst_gap
from support.scenes import floor, position
from support.shoves import SIDES, Subject


@pytest.fixture
def subject(world):
    floor(world)
    return Subject(world)


@pytest.mark.parametrize("sides", [(0, 180), pytest.param(SIDES, marks=pytest.mark.slow)])
def test_it_shields_its_head_and_does_no_handstand(subject, sides):
    outcomes = [subject.shove(4, side, seconds=1.8) for side in sides]
    assert all(outcome.events == ["stumbled", "knocked_down"] for outcome in outcomes)
    assert np.mean([outcome.head_speed for outcome in outcomes]) < 1.2
    assert max(outcome.overturned for outcome in outcomes) < 0.35


@pytest.mark.sweep(1)
@pytest.mark.parametrize("side", [0, 90, 180])
def test_with_no_clip_it_gets_its_feet_under_it_and_rises(subject, side):
    subject.shove(4, side, seconds=1.8)
    lying = subject.centre

    def measure():
        feet = np.array([subject.place_of(foot) for foot in ("Foot.L", "Foot.R")])
        off = np.linalg.norm((feet.mean(0) - subject.centre)[:2])
        return subject.centre[2], feet[:, 2].min(), off

    heights, feet, off = play(subject.world, 3, measure).T
    assert subject.events[-1] == "recovered"
    assert feet[heights > 0.7].max() < 0.15
    assert off[heights > 0.8].max() < 0.25
    assert position(subject.actor) == pytest.approx([*lying[:2], 0], abs=0.2)
    assert worst_gap(subject.ragdoll) < 0.02


@pytest.mark.sweep(1)
@pytest.mark.parametrize("side", [0, 180])
@pytest.mark.parametrize("clips", ["GetUpFaceUp", ("GetUpFaceDown", "GetUpFaceUp")])
def test_it_gets_up_by_its_clips_and_one_is_enough(subject, side, clips):
    ragdoll, actor = subject.ragdoll, subject.actor
    subject.shove(4, side, seconds=1.7)
    ragdoll.get_up_clips = clips
    wanted = "GetUpFaceUp" if ragdoll.face_up or isinstance(clips, str) else "GetUpFaceDown"
    seen = play(subject.world, 4.4, lambda: (actor.getCurrentAnim() or "", ragdoll.face_up))
    start = list(seen[:, 0]).index(wanted)
    assert seen[start, 1] == str(wanted == "GetUpFaceUp")  # It has rolled over if it had to.
    assert subject.events[-1] == "recovered"
    assert actor.getCurrentAnim() == "Idle"


@pytest.mark.slow
def test_a_strength_that_comes_back_slowly_does_not_hoist_it(subject):
    ragdoll = subject.ragdoll
    ragdoll.strength = 0
    play(subject.world, 2)
    for strength in np.linspace(0, 0.5, 15):
        ragdoll.strength = strength
        assert play(subject.world, 0.1, lambda: subject.centre[2]).max() < 0.4
    ragdoll.strength = 1
    play(subject.world, 2.5)
    assert subject.events == ["knocked_down", "recovered"]
