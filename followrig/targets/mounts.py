"""Finds the moving body that a target rides on, and reads the target in that body's frame."""

from collections.abc import Sequence
from typing import Self

from panda3d.core import LMatrix4f, NodePath, invert

from followrig.bullet.queries import is_dynamic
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


class SourceOnMount(Source):
    """A source whose `read_many` leaves smoothing out, in the frame of a mount."""

    def __init__(self, sim: Simulation, source: Source, mount: Mount) -> None:
        self.sim, self.source, self.on = sim, source, mount

    def __repr__(self) -> str:
        return repr(self.source)

    @property
    def matrix(self) -> LMatrix4f:
        return self.read_many([self])[0]

    @property
    def alive(self) -> bool:
        return self.source.alive

    @classmethod
    def read_many(cls, sources: Sequence[Self]) -> list[LMatrix4f]:
        read: dict[Source, LMatrix4f] = {}
        for kind in dict.fromkeys(type(one.source) for one in sources):
            alike = [one.source for one in sources if type(one.source) is kind]
            read |= zip(alike, kind.read_many(alike), strict=True)
        return [read[one.source] * invert(one.on.matrix(one.sim)) for one in sources]
