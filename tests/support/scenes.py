"""Small scenes and keyed files, all in Panda3D's axes."""

import numpy as np
from panda3d.bullet import BulletBoxShape
from panda3d.core import (
    Geom,
    GeomNode,
    GeomTriangles,
    GeomVertexData,
    GeomVertexFormat,
    GeomVertexWriter,
    NodePath,
)

from followrig.formats.builder import GltfBuilder

H = 1 / 120
G = 9.81


def run(world, seconds, each=None):
    """Step for a time. Returns what `each()` gave after every step, as an array."""
    seen = []
    for _ in range(round(seconds * world.rate)):
        world.step()
        if each:
            seen.append(each())
    return np.array(seen)


def box(world, at=(0, 0, 0), size=(0.5, 0.5, 0.5), mass=1.0):
    """A box body with no mesh."""
    model = world.root.attach_new_node("box")
    model.set_pos(*at)
    return world.add_body(model, mass=mass, shape=BulletBoxShape(tuple(s / 2 for s in size)))


def floor(world, top=0.0):
    return box(world, (0, 0, top - 0.5), (100, 100, 1), mass=0)


def marker(world, at=(0, 0, 0)):
    path = world.root.attach_new_node("marker")
    path.set_pos(*at)
    return path


def position(path):
    return np.array(path.get_pos(NodePath()))


def velocity(body):
    return np.array(body.node().get_linear_velocity())


def spin(body):
    return np.array(body.node().get_angular_velocity())


def mesh(points, triangles, name="mesh"):
    data = GeomVertexData(name, GeomVertexFormat.get_v3(), Geom.UH_static)
    writer = GeomVertexWriter(data, "vertex")
    for point in points:
        writer.add_data3(*point)
    faces = GeomTriangles(Geom.UH_static)
    for triangle in triangles:
        faces.add_vertices(*map(int, triangle))
    geom, node = Geom(data), GeomNode(name)
    geom.add_primitive(faces)
    node.add_geom(geom)
    return NodePath(node)


def box_mesh(size=(1, 1, 1), centre=(0, 0, 0)):
    corners = (np.array(list(np.ndindex(2, 2, 2))) - 0.5) * size + centre
    quads = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
    return mesh(corners, [t for a, b, c, d in quads for t in ((a, b, c), (a, c, d))])


def y_up(points):
    """Panda3D positions in glTF's axes."""
    return np.asarray(points, float)[..., [0, 2, 1]] * (1, 1, -1)


def turns(radians, axis=(0, 0, 1)):
    """glTF quaternions for turns about an axis given in Panda3D's axes."""
    half = np.asarray(radians, float)[..., None] / 2
    return np.concatenate([np.sin(half) * y_up(axis) / np.linalg.norm(axis), np.cos(half)], -1)


def keyed_file(path, times, positions=None, rotations=None, interpolation="LINEAR"):
    """A file with one Empty, "Target", and one clip, "Move"."""
    builder = GltfBuilder()
    node = builder.add_node("Target", translation=None if positions is None else y_up(positions[0]))
    clip = builder.add_clip("Move")
    if positions is not None:
        builder.add_channel(clip, node, "translation", times, y_up(positions), interpolation)
    if rotations is not None:
        builder.add_channel(clip, node, "rotation", times, rotations, interpolation)
    return builder.save(path)


def figure_eight(path, fps=24, axis=(0, 0, 1)):
    """6 m by 4 m in 4 s, turning once."""
    times = np.linspace(0, 4, 4 * fps + 1)
    phase = times * np.pi / 2
    points = np.stack([3 * np.sin(phase), 2 * np.sin(2 * phase), 0 * phase], 1)
    return keyed_file(path, times, points, turns(phase, axis))
