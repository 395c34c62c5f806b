"""Draws the plots of docs/tuning.md from real runs: `python docs/plots/tuning.py`."""

import math
from pathlib import Path

from matplotlib.figure import Figure
from panda3d.bullet import BulletBoxShape

from followrig import Drive, FloatingFollow, World

IMAGES = Path(__file__).parents[1] / "images"


def cube(world, mass, x=0.0, z=0.0):
    model = world.root.attach_new_node("cube")
    model.set_pos(x, 0, z)
    return world.add_body(model, mass=mass, shape=BulletBoxShape((0.5, 0.5, 0.5)))


def trace(drive, seconds, scene):
    """`scene(world, body, target)` sets things up, and returns what to read after each step."""
    with World() as world:
        body, target = cube(world, 50), world.root.attach_new_node("target")
        FloatingFollow(world, body, target, drive)
        read = scene(world, body, target)
        times, values = [], []
        while world.time < seconds:
            world.step()
            times.append(world.time)
            values.append(read())
    return times, values


def jump(world, body, target):
    target.set_x(1)
    return body.get_x


def sway(world, body, target):
    def read():
        error = target.get_x() - body.get_x()
        target.set_x(1 - math.cos(math.pi * (world.time + world.step_size)))
        return error

    return read


def rider(world, body, target):
    cube(world, 80, z=1)
    return lambda: body.get_z() * 1000


def freed(world, body, target):
    wall = cube(world, 0, x=1)
    target.set_x(5)

    def read():
        if world.time >= 0.5:
            world.remove_body(wall)
        return body.node().get_linear_velocity().x

    return read


def plot(name, scene, seconds, label, *panels, limits=None):
    figure = Figure((8, 2.8), layout="constrained")
    for axes, changes in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        for change in changes:
            text = ", ".join(f"{key} = {value:g}" for key, value in change.items())
            axes.plot(*trace(Drive(**change), seconds, scene), label=text)
        axes.set(xlabel="time (s)", xlim=(0, seconds))
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.axes[0].set(ylabel=label, ylim=limits)
    figure.savefig(IMAGES / f"tuning-{name}.png", dpi=100)


def each(name, *values):
    return [{name: value} for value in values]


plot(
    "jump",
    jump,
    1.5,
    "position (m)",
    each("frequency", 1, 2.5, 8),
    each("damping_ratio", 0.3, 1, 2),
)
plot(
    "lag",
    sway,
    4,
    "behind the target (m)",
    each("feed_forward", 1, 0.5, 0),
    [{"max_speed": 3.2}, {"max_speed": 2.5}, {"max_acceleration": 8.5}],
)
plot(
    "load",
    rider,
    2,
    "height (mm)",
    each("load_compensation", 1, 0),
    each("max_force", 1500, 1300, 1200),
    limits=(-120, 20),
)
plot(
    "freed",
    freed,
    2.5,
    "speed (m/s)",
    each("catch_up_speed", 12, 3),
    each("catch_up_acceleration", 60, 10),
)
