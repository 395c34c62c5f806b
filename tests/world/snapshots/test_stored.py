"""A stored snapshot of each version goes on opening. No sample may change."""

import json
from pathlib import Path

import pytest
from support.scenes import run
from support.stored_scenes import LATER, SCENES

from followrig import Snapshot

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
