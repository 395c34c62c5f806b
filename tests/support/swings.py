"""Pendulums, and their exact solution."""

import math

import numpy as np
from panda3d.bullet import BulletSphereShape
from support.scenes import G, marker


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
