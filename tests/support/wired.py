"""Files with custom properties, described in Panda3D's axes."""

import numpy as np
from panda3d.core import NodePath
from support.scenes import y_up

from followrig.base.axes import GLTF
from followrig.bullet.coordinates import game_axes
from followrig.formats.builder import GltfBuilder


class Scene(GltfBuilder):
    def box(self, name, at=(0, 0, 0), size=(1, 1, 1), *, parent=None, scale=None, **extras):
        mesh = self.add_box(np.abs(y_up(size)))
        scale = None if scale is None else np.array(scale)[[0, 2, 1]]
        return self.add_node(
            name, parent=parent, translation=y_up(at), scale=scale, mesh=mesh, extras=extras
        )

    def empty(self, name, at=(0, 0, 0), *, parent=None, **extras):
        return self.add_node(name, parent=parent, translation=y_up(at), extras=extras)

    def floor(self):
        return self.box("Floor", (0, 0, -0.5), (40, 40, 1), mass=0)

    def key(self, node, path, times, values, interpolation="LINEAR"):
        if "animations" not in self.json:
            self.add_clip("Clip")
        self.add_channel(0, node, path, times, values, interpolation)
        return node

    def move(self, node, times, positions, interpolation="LINEAR"):
        return self.key(node, "translation", times, y_up(positions), interpolation)

    def turn(self, node, times, degrees):
        """About the vertical."""
        half = np.radians(degrees) / 2
        turns = np.column_stack([0 * half, np.sin(half), 0 * half, np.cos(half)])
        return self.key(node, "rotation", times, turns)

    def dial(self, name, times, values, interpolation="STEP"):
        positions = np.outer(values, (1, 0, 0))
        return self.move(self.empty(name, positions[0]), times, positions, interpolation)


def matrix(path):
    return np.array(path.get_mat(NodePath()))


def where(rig, node):
    return matrix(rig.model(node))[3, :3]


def in_file(rig, node):
    """The 4x4 of a body's node, for row vectors, in glTF's axes."""
    node = node if isinstance(node, int) else rig.nodes.index(node)
    return game_axes().to(GLTF).transform(matrix(rig._impl.bodies[node].frame))


def run_for(world, seconds):
    for _ in range(round(seconds * world.rate)):
        world.step()
        yield world.time
