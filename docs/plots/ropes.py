"""Draws the pictures of docs/ropes.md, and prints its figures: `python -m docs.plots.ropes`."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from panda3d.bullet import BulletSphereShape
from PIL import Image

from demos import rope
from followrig import Stage, Tether, World

IMAGES = Path(__file__).parents[1] / "images"
G, LENGTH, SECONDS = 9.81, 5.0, 60


def exact(degrees, times):
    """The angle, sin(a / 2) = k cd(t sqrt(g / L), k), and the period: by Landen's descent."""
    k = math.sin(math.radians(degrees) / 2)
    a, b, ratios = 1.0, math.sqrt(1 - k * k), []
    for _ in range(8):
        ratios.append((a - b) / (a + b))
        a, b = (a + b) / 2, math.sqrt(a * b)
    phase = 2 ** len(ratios) * (a * times * math.sqrt(G / LENGTH) + math.pi / 2)
    for ratio in reversed(ratios):
        phase = (phase + np.arcsin(ratio * np.sin(phase))) / 2
    return np.degrees(2 * np.arcsin(k * np.sin(phase))), math.tau * math.sqrt(LENGTH / G) / a


def swing(degrees):
    """Times, angles, and the worst errors of energy and of length."""
    with World() as world:
        model, angle = world.root.attach_new_node("bob"), math.radians(degrees)
        model.set_pos(LENGTH * math.sin(angle), 0, -LENGTH * math.cos(angle))
        bob = world.add_body(model, mass=80, shape=BulletSphereShape(0.3))
        Tether(world, bob, (0, 0, 0), LENGTH)
        points = []
        while world.time < SECONDS:
            world.step()
            points.append(tuple(bob.get_pos()))
    points, h = np.array(points), world.step_size
    speeds = np.linalg.norm(points[2:] - points[:-2], axis=1) / (2 * h)
    energy = (speeds**2 / 2 + G * (points[1:-1, 2] + LENGTH)) / (G * LENGTH * (1 - math.cos(angle)))
    return (
        h * np.arange(1, len(points) + 1),
        np.degrees(np.arctan2(points[:, 0], -points[:, 2])),
        np.abs(energy - 1).max(),
        np.linalg.norm(points, axis=1).max() / LENGTH - 1,
    )


def draw_swings():
    figure = Figure((8, 4.4), layout="constrained")
    panels = figure.subplot_mosaic("ab;cc", height_ratios=(3, 2))
    for number, degrees in enumerate((10, 40, 85)):
        times, angles, energy, stretch = swing(degrees)
        truth, period = exact(degrees, times)
        ups = np.flatnonzero((angles[:-1] < 0) & (angles[1:] >= 0))
        crossings = [np.interp(0, angles[i : i + 2], times[i : i + 2]) for i in ups]
        off = np.diff(crossings).mean() / period - 1
        print(f"{degrees}: period {off:.4%}, energy {energy:.4%}, stretch {stretch:.5%}")
        for axes in (panels["a"], panels["b"]):
            axes.plot(times, truth, "k", lw=0.8, label=None if number else "exact")
            axes.plot(times[::16], angles[::16], f"C{number}.", ms=5, label=f"{degrees}°")
        panels["c"].plot(times, angles - truth, f"C{number}", lw=1)
    panels["a"].set(xlim=(0, 6), ylabel="angle (°)", title="the first 6 s")
    panels["b"].set(xlim=(SECONDS - 6, SECONDS), title="the last 6 s")
    panels["c"].set(xlim=(0, SECONDS), xlabel="time (s)", ylabel="error (°)")
    figure.legend(*panels["a"].get_legend_handles_labels(), loc="outside right upper")
    for axes in panels.values():
        axes.grid(alpha=0.3)
    figure.savefig(IMAGES / "ropes-swing.png", dpi=100)


def draw_demo():
    with Stage(size=(1600, 900), headless=True) as stage:
        rope.show(stage, autoplay=True)
        stage.run(7.85, screenshot=IMAGES / "ropes.png")
    Image.open(IMAGES / "ropes.png").convert("RGB").reduce(2).save(IMAGES / "ropes.png")


if __name__ == "__main__":
    draw_swings()
    draw_demo()
