"""Levels of triangles, the shapes that are thrown at them, and exact measures of both."""

import itertools
from contextlib import contextmanager

import numpy as np
from panda3d import bullet
from panda3d.core import (
    LPoint3f,
    NodePath,
    PTA_int,
    PTA_LVecBase3f,
    TransformState,
    load_prc_file_data,
    unload_prc_file,
)

CUBE = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


@contextmanager
def configured(*lines):
    page = load_prc_file_data("", "\n".join(lines))
    try:
        yield
    finally:
        unload_prc_file(page)


def mesh_shape(triangles):
    """Of (n, 3, 3) triangles, which share no vertices."""
    points, corners = PTA_LVecBase3f(), PTA_int()
    points.set_data(np.asarray(triangles, "f4").tobytes())
    corners.set_data(np.arange(3 * len(triangles), dtype="i4").tobytes())
    mesh = bullet.BulletTriangleMesh()
    mesh.add_array(points, corners)
    return bullet.BulletTriangleMeshShape(mesh, dynamic=False)


def cut(points):
    """A (rows, columns, 3) net of points, as triangles."""
    a, b, c, d = points[:-1, :-1], points[1:, :-1], points[1:, 1:], points[:-1, 1:]
    return np.stack([np.stack([a, b, c], 2), np.stack([a, c, d], 2)], 2).reshape(-1, 3, 3)


def terrain(cells, side, height=lambda x, y: 0 * x):
    x, y = np.meshgrid(*[(np.arange(cells + 1) - cells / 2) * side] * 2, indexing="ij")
    return cut(np.stack([x, y, height(x, y)], -1))


def box_triangles(half, random=None):
    """With `random`, each side is cut its own way, so that the sides meet in T-junctions."""
    sides = []
    for a, b, _, d in (CUBE * half)[QUADS]:
        inner = (random.uniform(0, 1, random.integers(4)) if random else () for _ in "uv")
        u, v = np.meshgrid(*(sorted([0, *cuts, 1]) for cuts in inner), indexing="ij")
        sides.append(cut(a + u[..., None] * (b - a) + v[..., None] * (d - a)))
    return np.concatenate(sides)


def hull(points, margin=0.002):
    shape = bullet.BulletConvexHullShape()
    shape.set_margin(margin)
    for point in points:
        shape.add_point(LPoint3f(*point))
    return shape


def add(world, shapes, at=(0, 0, 0), hpr=(0, 0, 0), mass=1.0, friction=0.5, scale=1):
    """A body as a game makes it. `shapes` is one shape, or a list of shapes with their places."""
    node = bullet.BulletRigidBodyNode("level" if mass == 0 else "body")
    for shape, place in shapes if isinstance(shapes, list) else [(shapes, (0, 0, 0))]:
        node.add_shape(shape, TransformState.make_pos(place))
    node.set_mass(mass)
    node.set_friction(friction)
    path = world.root.attach_new_node(node)
    path.set_pos_hpr(tuple(at), tuple(hpr))
    path.set_scale(scale)
    world.bullet.attach(node)
    return path


def add_level(world, triangles, **options):
    return add(world, mesh_shape(triangles), **{"mass": 0, "friction": 1} | options)


def launch(body, velocity, spin=(0, 0, 0)):
    body.node().set_linear_velocity(tuple(velocity))
    body.node().set_angular_velocity(tuple(spin))


def to_world(path, points):
    matrix = np.array(path.get_mat(NodePath()))
    return np.asarray(points) @ matrix[:3, :3] + matrix[3, :3]


def random_shape(random, kind, size):
    """Shapes for `add`, and balls (x, y, z, radius) inside them that reach their surface."""
    half = size * random.uniform(0.3, 1, 3)
    turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    ring = np.stack([np.cos(turn), np.sin(turn), 0 * turn], 1)
    if kind == "ball":
        return bullet.BulletSphereShape(size), np.array([(0, 0, 0, size)])
    if kind == "capsule":
        radius = max(half[0] / 2, 0.04)
        line = np.outer(np.linspace(-size, size, 17), (0, 0, 1))
        return bullet.BulletCapsuleShape(radius, 2 * size), _balls(line, radius)
    if kind in ("cylinder", "cone"):
        make = bullet.BulletCylinderShape if kind == "cylinder" else bullet.BulletConeShape
        shape = make(half[0], 2 * half[2])
        shape.set_margin(margin := 0.005)
        if kind == "cone":
            points = [*(ring * half[0] - (0, 0, half[2])), (0, 0, half[2])]
        else:
            heights = np.outer(np.linspace(-1, 1, 5), (0, 0, half[2] - margin))
            points = (ring * (half[0] - margin) + heights[:, None]).reshape(-1, 3)
        return shape, _balls(points, margin)
    if kind == "hull":
        points = random.normal(size=(12, 3))
        points *= half / np.linalg.norm(points, axis=1, keepdims=True)
        points -= points.mean(0)
        return hull(points), _balls(_between(points), 0.002)
    if kind == "box":
        return bullet.BulletBoxShape(tuple(half)), _balls(_between(CUBE * half), 0)
    pieces = [(half * (1, 0.4, 0.4), (0, 0, half[2] / 2)), (half * (0.4, 0.4, 1), (0, 0, 0))]
    points = np.concatenate([_between(CUBE * own + place) for own, place in pieces])
    return [(bullet.BulletBoxShape(tuple(own)), place) for own, place in pieces], _balls(points, 0)


KINDS = "ball", "box", "capsule", "hull", "cylinder", "cone", "compound"


def depth_in_box(body, balls, solid, half):
    """How deep the deepest of a body's balls is in a solid box, or below 0 how far from it."""
    matrix = np.linalg.inv(np.array(solid.get_mat(NodePath())))
    outside = np.abs(to_world(body, balls[:, :3]) @ matrix[:3, :3] + matrix[3, :3]) - half
    distance = np.linalg.norm(np.maximum(outside, 0), axis=1) + np.minimum(outside.max(1), 0)
    return float((balls[:, 3] - distance).max())


def _between(points):
    pairs = np.array(list(itertools.combinations(points, 2)))
    shares = np.linspace(0, 1, 9)[:, None, None]
    return (pairs[:, 0] * shares + pairs[:, 1] * (1 - shares)).reshape(-1, 3)


def _balls(points, radius):
    return np.c_[points, np.full(len(points), radius)]
