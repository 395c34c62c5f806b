"""Judges an outcome that is chaotic by how often it comes right, over scenes made from seeds."""

import math

import numpy as np
import pytest


def seed_counts(quick, full):
    """Gives a test its `count` of seeds: a few in every run, and many in the slow one."""
    return pytest.mark.parametrize("count", [quick, pytest.param(full, marks=pytest.mark.slow)])


def assert_rate(trial, count, share=1.0):
    """`trial(random)` must pass for this share of the first `count` seeds, rounded down."""
    failures = []
    for seed in range(count):
        try:
            trial(np.random.default_rng(seed))
        except AssertionError as error:
            failures.append(f"seed {seed}: {str(error).partition(chr(10))[0]}")
    report = "\n".join([f"{count - len(failures)} of {count} passed", *failures])
    print(report)
    assert count - len(failures) >= math.floor(share * count + 1e-9), report
