"""The cameras that a file holds, and the view through one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from panda3d.core import (
    Camera,
    Lens,
    LMatrix4f,
    LPoint3f,
    NodePath,
    OrthographicLens,
    PerspectiveLens,
)

from followrig.app.stage.camera import Shot
from followrig.base.spatial import rigid
from followrig.bullet.transfer import to_matrix
from followrig.formats.document import Document
from followrig.formats.fields import JsonObject, errors_in
from followrig.rig.live.scene import RigScene

_DEPTH = 1e5
"""How many times farther than its near plane a camera with no far plane sees."""


@dataclass(frozen=True)
class FileCamera:
    node: int
    name: str
    perspective: bool
    height: float
    """Of its picture: in metres or, with perspective, in metres at a distance of one."""
    aspect: float
    """Width over height, or 0 if the file leaves that to the window."""
    near: float
    far: float

    def lens(self, aspect: float) -> Lens:
        """One that shows the whole of its picture in a window of that shape."""
        height = self.height * max(self.aspect / aspect, 1)
        lens = PerspectiveLens() if self.perspective else OrthographicLens()
        lens.set_film_size(height * aspect, height)
        if self.perspective:
            lens.set_focal_length(1)
        lens.set_near_far(self.near, self.far)
        return lens

    def matrix(self, scene: RigScene) -> LMatrix4f:
        """In the rig's space. It rides on whatever physics moves."""
        above = scene.motion.with_ancestors(np.array([self.node], np.intp)).tolist()
        poses = scene.shown.poses([node for node in above if node in scene.bodies])
        return to_matrix(rigid(poses[..., [self.node]])[..., 0])


def read_cameras(document: Document) -> dict[str, FileCamera]:
    """Those of the default scene, by their nodes' names."""
    root, found = JsonObject(document.json), {}
    cameras = root.children("cameras")
    for node, data in enumerate(root.children("nodes")):
        if "camera" in data and document.in_scene[node]:
            name = document.names[node]
            name = name if name and name not in found else f"node {node}"
            with errors_in(document.path.name):
                found[name] = _camera(node, name, cameras[data.data["camera"]])
    return found


def _camera(node: int, name: str, data: JsonObject) -> FileCamera:
    kind = data.choice("type", ("perspective", "orthographic"))
    fields = data.child(kind)

    def size(key: str, default: float | None = None, low: float = 0, high: float = 1e30) -> float:
        if key not in fields and default is not None:
            return default
        value = fields.data.get(key)
        if type(value) not in (int, float) or not low < abs(value or 0) < high:
            raise fields.wrong(key, f"a number between {max(low, 0):g} and {high:g}")
        return abs(float(value or 0))

    if kind == "orthographic":
        width, height, near = size("xmag"), size("ymag"), size("znear", low=-1)
        return FileCamera(
            node, name, False, 2 * height, width / height, near, size("zfar", low=near)
        )
    height, near = 2 * math.tan(size("yfov", high=math.pi) / 2), size("znear")
    far = size("zfar", near * _DEPTH, low=near)
    return FileCamera(node, name, True, height, size("aspectRatio", 0.0), near, far)


class CameraShot(Shot):
    """Stands in for the orbit round `center`, which still places the shadows."""

    def __init__(
        self,
        camera: FileCamera,
        scene: RigScene,
        center: LPoint3f,
        size: float,
        leave: Callable[[], None],
    ) -> None:
        super().__init__(center, size, 0.0, 0.0)
        self._camera, self._scene, self._center, self._leave = camera, scene, center, leave

    def turn(self, heading: float, pitch: float) -> None:
        if heading or pitch:
            self._leave()

    def apply(
        self, camera: "NodePath[Camera]", root: NodePath, aspect: float, dt: float
    ) -> LPoint3f:
        camera.node().set_lens(self._camera.lens(aspect))
        camera.set_mat(self._scene.root, self._camera.matrix(self._scene))
        return self._center
