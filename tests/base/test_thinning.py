"""Thinned keys, replayed through a chain of nodes."""

from functools import reduce

import numpy as np
import pytest

from followrig.base.thinning import Lever, thin
from followrig.base.transforms import compose


@pytest.mark.parametrize("tolerance", [0.001, 0.02])
def test_the_tip_of_a_chain_stays_within_the_tolerance(tolerance):
    chance, times, tracks = np.random.default_rng(0), np.linspace(0, 1, 200), {}
    for node in range(5):
        turns = np.sin(times[:, None] * chance.uniform(1, 5, 4)) * 0.3 + (0, 0, 0, 1)
        turns /= np.linalg.norm(turns, axis=1, keepdims=True)
        tracks[node] = np.tile([0, 0.4, 0.0], (200, 1)), turns, np.ones((200, 3))
    parents = {node: node - 1 if node else None for node in tracks}
    levers = {node: Lever(1, 0.4 * (5 - node)) for node in tracks}
    kept = thin(times, tracks, parents, levers, tolerance, slerp=False)

    def replayed(track, rows):
        turns = np.column_stack([np.interp(times, times[rows], part[rows]) for part in track[1].T])
        return track[0], turns / np.linalg.norm(turns, axis=1, keepdims=True), track[2]

    exact, thinned = (
        reduce(np.matmul, (compose(*track) for track in chain)) @ (0, 0.4, 0, 1)
        for chain in (tracks.values(), map(replayed, tracks.values(), kept.values()))
    )
    assert tolerance / 10 < np.linalg.norm(exact - thinned, axis=1).max() <= tolerance
    assert sum(map(len, kept.values())) < 0.6 * 5 * 200
