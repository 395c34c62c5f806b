"""Pendulums, and their exact solution."""

import math

import numpy as np
from panda3d.bullet import BulletSphereShape
from panda3d.core import NodePath
from support.scenes import G, marker

from followrig.rope.tube import SIDES


def ball(world, at=(0, 0, 0), mass=80.0, radius=0.3, velocity=(0, 0, 0)):
    body = world.add_body(marker(world, at), mass=mass, shape=BulletSphereShape(radius))
    body.node().set_linear_velocity(tuple(velocity))
    return body


def hanging(length, degrees):
    """Where a bob is, from its pivot."""
    angle = math.radians(degrees)
    return np.array([length * math.sin(angle), 0, -length * math.cos(angle)])


def exact_period(length, degrees):
    """4 sqrt(L / g) K(sin(a / 2)), with K from the arithmetic-geometric mean."""
    a, b = 1.0, math.cos(math.radians(degrees) / 2)
    for _ in range(10):
        a, b = (a + b) / 2, math.sqrt(a * b)
    return math.tau * math.sqrt(length / G) / a


def period(values, h):
    """The mean time between upward crossings of zero."""
    before = np.flatnonzero((values[:-1] < 0) & (values[1:] >= 0))
    times = (before + values[before] / (values[before] - values[before + 1])) * h
    return (times[-1] - times[0]) / (len(times) - 1)


def energies(positions, h):
    """Per kilogram. Velocities are centred on each position, since Bullet's lag half a step."""
    velocities = (positions[2:] - positions[:-2]) / (2 * h)
    return (velocities**2).sum(1) / 2 + G * positions[1:-1, 2]


def rope_rows(path):
    """A drawn rope's world positions and normals, each (rings, sides, 3), without its two caps."""
    data = path.node().get_geom(0).get_vertex_data().get_array(0).get_handle().get_data()
    rows = np.frombuffer(data, np.float32).reshape(-1, SIDES, 2, 3)[1:-1].astype(float)
    matrix = np.array(path.get_mat(NodePath()))
    return rows[:, :, 0] @ matrix[:3, :3] + matrix[3, :3], rows[:, :, 1]


def rope_line(path):
    return rope_rows(path)[0].mean(1)


def off_rope(path, point):
    """Metres from a point to the middle of a drawn rope."""
    line = rope_line(path)
    steps, offsets = np.diff(line, axis=0), np.array(point) - line[:-1]
    shares = np.clip((offsets * steps).sum(1) / ((steps**2).sum(1) + 1e-20), 0, 1)
    return np.linalg.norm(offsets - shares[:, None] * steps, axis=1).min()
