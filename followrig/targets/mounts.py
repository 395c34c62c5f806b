"""Finds the moving body that a target rides on, and reads the target in that body's frame."""

from panda3d.core import LMatrix4f, NodePath

from followrig.bullet.reading import is_dynamic
from followrig.bullet.scene_graph import Watched
from followrig.targets.target import Mount, Source
from followrig.world.belonging.system import Belonging
from followrig.world.simulation import Simulation


def mount_above(sim: Simulation, path: NodePath) -> Mount | None:
    """The nearest body at or above a node that physics moves."""
    for above in path.get_ancestors():
        if is_dynamic(node := above.node()) and node in sim.bodies.attached:
            body = sim.bodies.find(node) or sim.bodies.track("body", NodePath(above))
            figure = sim.shared(Belonging).figure_at(node)
            if figure and figure.pivot and figure.pivot.is_ancestor_of(path):
                return Mount(body, figure.pivot, figure)
            drawn = body.picture is not None and body.picture.is_ancestor_of(path)
            return Mount(body, body.picture if drawn and body.picture else body.path)
    return None


class PathOnMount(Source):
    """A NodePath, in the frame of its mount."""

    sudden = False

    def __init__(self, watched: Watched, mount: Mount) -> None:
        self._watched, self._frame = watched, mount.frame

    def __repr__(self) -> str:
        return str(self._watched.path)

    @property
    def matrix(self) -> LMatrix4f:
        scale = self._frame.get_net_transform().get_scale()
        return self._watched.path.get_mat(self._frame) * LMatrix4f.scale_mat(scale)

    @property
    def alive(self) -> bool:
        return not self._watched.given.is_empty()
