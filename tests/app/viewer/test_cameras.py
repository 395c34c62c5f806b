"""Looking through a file's cameras."""

import math

import numpy as np
import pytest
from panda3d.core import Camera, LPoint2f, LPoint3f, NodePath
from support.axes import every_system, using
from support.programs import followrig, refusal
from support.scenes import y_up
from support.wired import Scene

from followrig import FollowRigError
from followrig.app.viewer.cameras import CameraShot
from followrig.app.viewer.session import Session
from followrig.base.axes import BLENDER

LENSES = {
    "Wide": {
        "type": "perspective",
        "perspective": {"yfov": math.pi / 2, "znear": 0.1, "aspectRatio": 2},
    },
    "Flat": {
        "type": "orthographic",
        "orthographic": {"xmag": 8, "ymag": 4, "znear": 0, "zfar": 99},
    },
}


def filmed(path, lenses=LENSES):
    """Cameras that look along Blender's Y, 4 m behind a crate that drops 1 m."""
    scene = Scene()
    scene.floor()
    crate = scene.box("Crate", (0, 0, 1.5), mass=1)
    for name, lens in lenses.items():
        node = scene.add_node(name, parent=crate, translation=y_up((0, -4, 0)))
        scene.json["nodes"][node]["camera"] = scene.add("cameras", lens)
    return scene.save(path)


@pytest.mark.sweep(4)
@every_system
@pytest.mark.parametrize(
    ("aspect", "seen"), [(2, (0.25, 0.5)), (4, (0.125, 0.5)), (1, (0.25, 0.25))]
)
def test_a_camera_rides_on_its_body_and_shows_its_whole_picture(tmp_path, axes, aspect, seen):
    with using(axes), Session(filmed(tmp_path / "a.glb")) as session:
        for _ in range(60):
            session.advance(1 / 60)
        point = LPoint3f(*BLENDER.to(axes).vector(np.array([2, 0, 2.5])))
        for one in session.cameras.values():
            camera, on_screen = NodePath(Camera("eye")), LPoint2f()
            CameraShot(one, session.rig._impl, point, 1, print).apply(
                camera, session.root, aspect, 0
            )
            camera.node().get_lens().project(
                camera.get_relative_point(session.root, point), on_screen
            )
            assert tuple(on_screen) == pytest.approx(seen, abs=0.002), one.name


def test_cameras_go_round_and_outlast_a_reload(tmp_path):
    with Session(filmed(tmp_path / "a.glb"), camera="") as session:
        assert session.camera == "Wide"
        session.next_camera()
        session.reload()
        assert session.camera == "Flat"
        session.next_camera()
        assert session.camera is None


def test_a_missing_or_damaged_camera_is_refused(tmp_path):
    path = tmp_path / "a.glb"
    assert "nearest: 'Wide'" in refusal(followrig("view", filmed(path), "--camera", "Wid"))
    with pytest.raises(FollowRigError, match="Include > Cameras"):
        Session(filmed(path, {}), camera="")
    with pytest.raises(FollowRigError, match=r"perspective\.yfov must be a number between 0 and 3"):
        Session(
            filmed(path, {"Bad": {"type": "perspective", "perspective": {"yfov": 7}}}), camera=""
        )
