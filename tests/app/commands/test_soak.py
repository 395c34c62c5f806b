import gc

import pytest
from panda3d.core import RenderState
from support.programs import followrig, python

from followrig import load_rig, model_path
from followrig.app.commands.soak import fingerprint


@pytest.mark.slow
def test_a_short_soak_passes():
    result = followrig("soak", "--seconds", 2, "--cycles", 3)
    assert result.returncode == 0, result.stdout + result.stderr
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["ok"] * 3


@pytest.mark.slow
def test_every_feature_repeats_with_asserts_stripped_as_in_a_frozen_game():
    source = "from followrig.app.commands.soak import *; print(fingerprint(5.5, 'everything'))"
    result = python("-OO", "-c", source)
    assert result.stdout.strip() == fingerprint(5.5, "everything"), result.stderr


def test_loading_again_and_again_piles_up_no_render_states(world):
    counts = []
    for _ in range(20):
        load_rig(world, model_path("ball.glb")).close()
        gc.collect()
        counts.append(RenderState.get_num_states())
    assert counts[-1] <= counts[4]


def test_the_fingerprint_tells_runs_apart():
    assert fingerprint(0.1) == fingerprint(0.1) != fingerprint(0.2)
