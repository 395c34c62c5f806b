import sys

import numpy as np
import pytest
from support.programs import run_source

from followrig.bullet.transfer import read_poses, read_vectors, write_poses, write_vectors


def test_values_come_back_as_they_went():
    values = np.random.default_rng(0).normal(size=(4, 3, 5)).astype(np.float32).astype(float)
    assert (read_poses(write_poses(values)) == values).all()
    assert (read_vectors(*map(write_vectors, values)) == values).all()
    store = write_vectors(values[1])  # An element points into it, and does not keep it alive.
    assert tuple(store[1]) == tuple(values[1, :, 1])


@pytest.mark.skipif(sys.platform != "linux", reason="needs the resident memory")
def test_crossing_to_numpy_leaks_nothing():
    """A numpy view of a PTA leaks 32 bytes or more, which would be 4 MB here."""
    grown = run_source("""
        import numpy as np
        from panda3d.core import TransformState
        from followrig.app.commands.soak import _memory
        from followrig.bullet import transfer

        values, states = np.ones((4, 3, 1)), [TransformState.make_pos((1, 2, 3))]
        for repeat in range(17_000):
            if repeat == 1000:
                before = _memory()
            transfer.read_poses(transfer.write_poses(values))
            transfer.read_vectors(*map(transfer.write_vectors, values))
            transfer.read_rigid_poses(states)
        print(_memory() - before)
    """)
    assert float(grown) < 0.3
