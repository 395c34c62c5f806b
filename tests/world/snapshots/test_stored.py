"""A stored snapshot of each version goes on opening. No sample may change."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import stored_scenes
from support.scenes import position, run, velocity
from support.stored_scenes import LATER, SCENES

from followrig import Ragdoll, RagdollSetup, Snapshot, World

SAMPLES = Path(__file__).parent / "samples"


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.snapshot")), ids=lambda path: path.stem)
@pytest.mark.parametrize("played", [False, True])
def test_it_opens_and_goes_on_as_it_did(world, tmp_path, path, played):
    play, read = SCENES[path.stem.rpartition("_")[0]](world, tmp_path)
    if played:
        play()
        run(world, 0.2)
    then, later = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    world.restore(Snapshot.load(path))
    assert read() == pytest.approx(then, abs=1e-6)
    run(world, LATER)
    assert read() == pytest.approx(later, abs=1e-3)


@pytest.mark.parametrize(
    "path", sorted(SAMPLES.glob("characters_*.snapshot")), ids=lambda p: p.stem
)
@pytest.mark.parametrize(
    "joints",
    [
        {"Hand.L": {"body": False}, "Foot.R": {"body": False}},
        {"Neck": {"body": True}},
        {"Chest": {"points": [(0, 0, 0), (0, 0, 0.1)], "radius": 0.1}},
    ],
    ids=["fewer parts", "more parts", "another collider"],
)
@pytest.mark.sweep(1)
def test_it_opens_when_a_ragdoll_is_fitted_differently(tmp_path, monkeypatch, path, joints):
    def load(joints):
        ragdolls = []

        def make(world, actor):
            ragdolls.append(Ragdoll(world, actor, RagdollSetup.fit(actor, joints=joints)))
            return ragdolls[-1]

        monkeypatch.setattr(stored_scenes, "Ragdoll", make)
        with World() as world:
            SCENES["characters"](world, tmp_path)
            world.restore(Snapshot.load(path))
            names = "Hips", "Head", "Hand.R", "Foot.L"
            marks = [r.visible.exposeJoint(None, "modelRoot", n) for r in ragdolls for n in names]
            for ragdoll in ragdolls:
                ragdoll.visible.update(force=True)
            drawn = np.array(list(map(position, marks)))
            settings = [(r.enabled, r.toughness, *r.strength_at("Chest")) for r in ragdolls]
            parts = ragdolls[0].bodies.values()
            speeds = run(world, 0.2, lambda: max(np.linalg.norm(velocity(one)) for one in parts))
        return drawn, settings, speeds.max()

    (drawn, settings, speed), refitted = load({}), load(joints)
    assert refitted[0] == pytest.approx(drawn, abs=0.02)
    assert refitted[1] == settings
    assert refitted[2] < speed + 1
