"""Plays the scene of the `machines` demo."""

import numpy as np
import pytest
from support.scenes import run

from demos.machines import Scene
from models.machines import BALLS, DECK, LINTEL, LOOP, RAISED, SILL


@pytest.fixture(scope="module")
def film():
    """By tenth of a second, over one loop: the bodies' places and the joints' worst stretch."""
    scene, frames, stretch = Scene(), [], []
    names = ["Deck", "Load", "Jib", "Bucket", *(f"Ball {i + 1}" for i in range(BALLS))]
    with scene.world as world:
        for _ in range(round(LOOP * 10) + 1):
            bodies = {name: scene.rig.body(name) for name in names}
            frames.append(
                {name: (*body.get_pos(), *body.get_hpr()) for name, body in bodies.items()}
            )
            stretch.append(max(joint._impl.stretch() for joint in scene.rig.joints.values()))
            for _ in range(12):
                world.step()
    return {name: np.array([frame[name] for frame in frames]) for name in names} | {"": stretch}


@pytest.mark.slow
def test_the_chains_raise_the_deck_and_lay_it_down(film):
    # In the plane of a chain, as complex numbers: its two ends are as far apart as they began.
    top, bottom = DECK - 0.2 - 0.12j, DECK - 0.2 + 0.09j
    raised = 1j * LINTEL + top * np.exp(1j * np.radians(RAISED))
    hung = 1j * SILL + bottom * np.exp(-1j * np.radians(film["Deck"][65, 5]))
    assert abs(raised - hung) == pytest.approx(abs(1j * (LINTEL - SILL) + top - bottom), rel=0.006)
    assert film["Deck"][-1] == pytest.approx(film["Deck"][0], abs=0.05)
    assert max(film[""]) < 0.01


@pytest.mark.slow
def test_the_load_is_lifted_swings_and_is_put_back(film):
    load = film["Load"][:, :3]
    assert load[30:100, 2].min() > 2.9
    standing = load[58:73]  # while the jib is still
    assert np.ptp(standing[:, :2], axis=0).max() > 0.5
    assert load[-1, 2] == pytest.approx(0.6, abs=0.02)


@pytest.mark.slow
def test_the_digger_usually_scoops_nearly_all_of_the_balls():
    """A nudge of 1 cm/s changes how they tumble, and now and then the bucket spills them."""
    counts = []
    for seed in range(9):
        scene, random = Scene(), np.random.default_rng(seed)
        with scene.world as world:
            balls = [scene.rig.body(f"Ball {i + 1}") for i in range(BALLS)]
            for ball in balls:
                ball.node().set_linear_velocity((*random.normal(0, 0.01, 2), 0))
            run(world, 6.5)
            counts.append(sum(ball.get_z() > 2 for ball in balls))
    assert np.median(counts) >= 7


@pytest.mark.slow
def test_the_balls_that_the_digger_lifts_all_roll_back(film):
    heights = np.array([film[f"Ball {i + 1}"][:, 2] for i in range(BALLS)])
    assert (heights[:, 65] > 2).any()
    assert (heights[:, -1] < 0.6).all()
    for i in range(BALLS):
        assert (
            np.linalg.norm(film[f"Ball {i + 1}"][-1, :2] - film["Ball 2"][0, :2]) < 3.4
        )  # the trough
