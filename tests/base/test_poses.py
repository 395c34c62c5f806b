"""A single `Pose` does what `spatial` does for many."""

import numpy as np
import pytest

from followrig.base import spatial
from followrig.base.poses import Pose, rigid_frame, rows_of, vectors_of


def as_array(pose):
    return rows_of(pose.rows())[..., None]


@pytest.mark.parametrize("angle", [0, 1e-6, 1, np.pi - 1e-4])
def test_poses_agree_with_the_arrays(angle):
    random = np.random.default_rng(0)
    for _ in range(20):
        a, b = (spatial.rigid(spatial.local_poses(random.normal(size=(10, 1)))) for _ in range(2))
        change = random.normal(size=(2, 3, 1))
        change[1] *= angle / np.linalg.norm(change[1])
        first, second = (Pose(*vectors_of(pose[..., 0])) for pose in (a, b))
        end = first.moved(*vectors_of(change[..., 0]))
        assert as_array(first.then(second)) == pytest.approx(spatial.compose(a, b))
        assert as_array(first.within(second)) == pytest.approx(spatial.within(a, b))
        assert as_array(end) == pytest.approx(spatial.moved(a, change))
        assert list(first.rotation_to(end)) == pytest.approx(change[1, :, 0], abs=1e-9)


def test_a_rigid_frame_has_no_scale_shear_or_mirror():
    random = np.random.default_rng(0)
    scaled = spatial.local_poses(random.normal(size=(10, 9)))
    sheared = random.normal(size=(4, 3, 9))
    for rows in np.concatenate([scaled, sheared, np.zeros((4, 3, 1))], -1).transpose(2, 0, 1):
        assert as_array(rigid_frame(rows)) == pytest.approx(spatial.rigid(rows[..., None]))
