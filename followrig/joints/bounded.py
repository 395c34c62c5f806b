"""Solves for the impulses of rows that have bounds: a box-constrained complementarity problem.

`matrices[n, i, j]` is the speed that a unit impulse in row j of system n gives its row i. The other
arrays are (systems, rows). `slack` is added to the diagonal, to keep a system solvable.
"""

import numpy as np

from followrig.base.spatial import Array, Flags

NEAR = 0.01
"""m/s or rad/s. The solver's first guess is that a stop is active if the free motion comes within
this of reaching it."""

RELEASE_ROUNDS = 8
"""Pivoting can cycle. After this many rounds, a row that is at a bound stays there."""

SELF_STRESS = 1e-8
"""Impulses that together move the bodies by less than this share of what each would alone are
taken only to strain against each other."""


def solve_bounded(
    matrices: Array,
    compliance: Array,
    slack: Array,
    changes: Array,
    low: Array,
    high: Array,
    *,
    redundant: bool,
) -> Array:
    """Impulses from `low` to `high` that change each row's speed as asked, unless it is at a bound.

    A row falls short by its `compliance` times its impulse. `redundant` rows share their load.
    """
    free = (low < high) & ((low < 0) | (changes > -NEAR))
    impulses, rounds = low, 0
    while True:
        known = np.where(free, changes, impulses)
        impulses = _solve(_pinned(matrices, compliance + slack, free), known)
        if redundant:
            # Find the smallest impulses that make the same changes.
            known = np.where(free, _times(matrices, impulses) + compliance * impulses, known)
            least = compliance + SELF_STRESS * (matrices.diagonal(0, 1, 2) + slack)
            impulses = _solve(_pinned(matrices, least, free), known)
        wrong = free & ((impulses < low) | (impulses > high))
        if not free.all():
            impulses = np.where(free, impulses, known)
            if rounds < RELEASE_ROUNDS:
                short = _times(matrices, impulses) + compliance * impulses < changes
                wrong |= ~free & np.where(short, impulses < high, impulses > low)
        if not wrong.any():
            return impulses
        free, impulses, rounds = free ^ wrong, impulses.clip(low, high), rounds + 1


def inverse_masses(matrices: Array, slack: Array, locked: Flags) -> Array:
    """The speed that a unit impulse in each row gives it, while the `locked` rows hold."""
    units = np.eye(locked.shape[1]) * ~locked[..., None]
    impulses = np.linalg.solve(_pinned(matrices, slack, locked), units)
    result: Array = (matrices * impulses.swapaxes(1, 2)).sum(2)
    return result


def _pinned(matrices: Array, diagonal: Array, free: Flags) -> Array:
    """The equations of the free rows. Each other row only says that its impulse is as given."""
    pinned: Array = matrices * free[..., None]
    pinned.reshape(len(pinned), -1)[:, :: free.shape[1] + 1] += np.where(free, diagonal, 1.0)
    return pinned


def _solve(matrices: Array, vectors: Array) -> Array:
    return np.asarray(np.linalg.solve(matrices, vectors[..., None])[..., 0], np.float64)


def _times(matrices: Array, vectors: Array) -> Array:
    result: Array = (matrices @ vectors[..., None])[..., 0]
    return result
