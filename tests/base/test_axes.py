"""Conversions, against Panda3D's own."""

import numpy as np
import pytest
from panda3d.core import LMatrix3f, NodePath, get_default_coordinate_system
from support.axes import every_system, using

from followrig.base.axes import BLENDER, GLTF
from followrig.base.spatial import quaternion_axes
from followrig.bullet.coordinates import game_axes


@every_system
def test_the_setting_is_read_and_converted_to_as_panda3d_does(axes):
    zup_right, yup_right = 1, 2
    with using(axes):
        assert game_axes() == axes
        for source, code in ((BLENDER, zup_right), (GLTF, yup_right)):
            theirs = np.array(LMatrix3f.convert_mat(code, get_default_coordinate_system()))
            assert (source.to(axes).matrix == theirs).all()
            assert source.to(axes).handedness == np.linalg.det(theirs)
    assert game_axes() == BLENDER


@every_system
def test_one_heading_pitch_and_roll_are_one_turn_in_every_system(axes):
    def placed(position, scale):
        path = NodePath("")
        path.set_pos_hpr_scale(tuple(position), (31, 47, -68), tuple(scale))
        return np.array(path.get_mat()), np.array(path.get_quat())

    convert = BLENDER.to(axes)
    matrix, quaternion = placed((1, 2, 3), (4, 5, 6))
    with using(axes):
        theirs = placed(convert.vector((1, 2, 3)), convert.size((4, 5, 6)))
    assert convert.transform(matrix) == pytest.approx(theirs[0], abs=1e-5)
    turns = quaternion_axes(np.stack([convert.quaternion(quaternion), theirs[1]], -1))
    assert turns[..., 0] == pytest.approx(turns[..., 1], abs=1e-5)


@every_system
def test_a_spin_moves_a_point_the_same_way_in_every_system(axes):
    convert, spin, arm = GLTF.to(axes), (1, -2, 3), (0.5, 4, -1)
    velocity = np.cross(convert.spin(spin), convert.vector(arm))
    assert velocity == pytest.approx(convert.vector(np.cross(spin, arm)))
