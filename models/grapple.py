"""The course of the `grapple` demo: a horseshoe of floating islands that fits one fixed view.

The demo finds things by name: "Checkpoint N", "Flag N", "Anchor N", "Glass N" and "Rope".
"""

from collections.abc import Sequence

import numpy as np

from . import palette as paint
from .kit import Model
from .shapes import Shape, beam, box, crate, cylinder, join, lathe, ring, sphere

CLIP, LOOP = "Course", 8.0  # seconds
SOLID = {"mass": 0, "friction": 0.8}
FRONT, BACK = -13.0, 13.0  # the y of the two rows
GOLD = paint.YELLOW_GLOW

Point = Sequence[float]


def build() -> Model:
    model = Model()
    islands = [
        ((-30, FRONT, 0), 5.5),
        ((-3, FRONT, 0), 4.5),
        ((26, FRONT, 0), 5.0),
        ((28, BACK, 3), 4.5),
        ((4, BACK, 3), 4.5),
    ]
    for number, (at, radius) in enumerate(islands):
        add_island(model, number, at, radius)
        add_checkpoint(model, number, at)
    add_tower(model, 5, (-8, BACK, 11), 3.2, 15)
    add_tower(model, 6, (-31, BACK, 10), 4.0, 9)
    add_checkpoint(model, 5, (-8, BACK, 11))
    add_checkpoint(model, 6, (-31, BACK, 10), finish=True)

    add_anchor(model, 1, [(-16, FRONT, 9.5)])
    add_anchor(model, 2, [(11, FRONT - 2.5, 10), (11, FRONT + 2.5, 10)] * 2)
    add_anchor(model, 3, [(-5.2, BACK, 16.8)])
    add_anchor(model, 4, [(-21, BACK, 19), (-19, BACK, 19.5)] * 2)
    add_ferry(model)
    add_gantry(model, (17.5, BACK, 14.5))
    add_props(model)
    return model


def add_island(model: Model, number: int, at: Point, radius: float) -> None:
    turf = cylinder(radius, 0.7, paint.GRASS, (0, 0, -0.35), sides=28, bevel=0.12)
    turf += cylinder(0.62 * radius, 0.02, paint.SAND, (0, 0, 0), sides=28)
    profile = np.array([(0, -1.15), (0.3, -0.95), (0.42, -0.62), (0.8, -0.42), (0.94, -0.1)])
    rock = lathe(profile * radius, paint.EARTH, sides=9).turned(40 * number)
    model.node(f"Island {number}", turf + rock, at, extras=SOLID | {"collider": "hull"})


def add_tower(model: Model, number: int, top: Point, radius: float, height: float) -> None:
    shaft = cylinder(radius, 0.8, paint.SAND, (0, 0, -0.4), sides=12, bevel=0.1)
    courses = round(height / 2)
    for course in range(courses):
        color = (paint.BRICK, paint.SAND_DARK)[course % 4 == 3]
        shaft += cylinder(radius - 0.25, 2, color, (0, 0, -1.8 - 2 * course), sides=12, bevel=0.06)
    for course in range(0, courses - 1, 2):
        window = box((0.7, 0.3, 1.3), paint.INK, (0, 0.42 - radius, -2.6 - 2 * course), 0.1)
        shaft += join(window.turned(heading) for heading in range(15, 360, 60))
    base = -0.8 - 2 * courses
    shaft += lathe(
        [(0, base - 4), (0.5 * radius, base - 2.6), (radius, base), (0, base)], paint.EARTH, sides=9
    )
    model.node(f"Tower {number}", shaft, top, extras=SOLID | {"collider": "hull"})


def add_checkpoint(model: Model, number: int, at: Point, *, finish: bool = False) -> None:
    """A pad, and a pole behind it. The demo shows the green flag once the pad is reached."""
    model.node(f"Checkpoint {number}", ring(1.1, 0.12, paint.TEAL), at)
    behind = np.add(at, (0, 2.0, 0))
    post = cylinder(0.08, 3.4, paint.WHITE, (0, 0, 1.7), sides=8)
    post += sphere(0.17, paint.YELLOW, (0, 0, 3.5), 10)
    if finish:
        arch = join(cylinder(0.16, 4.6, paint.WHITE, (x, 0, 2.3), sides=8) for x in (-2.3, 2.3))
        arch += join(
            box(
                (0.55, 0.1, 0.55),
                (paint.INK, paint.WHITE)[(i + j) % 2],
                (0.55 * i - 1.925, 0, 3.75 + 0.55 * j),
                0,
            )
            for i in range(8)
            for j in range(2)
        )
        model.node("Finish", arch, behind)
        stars = join(sphere(0.42, paint.GREEN, (x, 0, 4.9), 12) for x in (-2.3, 2.3))
        model.node(f"Flag {number}", stars, behind)
    else:
        model.node(
            f"Pole {number}", post + box((1.1, 0.05, 0.7), paint.STONE, (0.62, 0, 2.9)), behind
        )
        model.node(f"Flag {number}", box((1.5, 0.12, 0.95), paint.GREEN, (0.8, 0, 2.85)), behind)


def add_anchor(model: Model, number: int, path: Sequence[Point]) -> None:
    """A golden ball. With more than one point, it is a follower that tours them."""
    ball = sphere(0.62, GOLD, sides=20) + ring(0.68, 0.1, paint.WHITE).turned(p=90)
    if len(path) == 1:
        model.node(f"Anchor {number}", ball, path[0], extras=SOLID | {"collider": "sphere"})
        return
    extras = {"mass": 400, "collider": "sphere", "follow_target": "self", "follow_preset": "rigid"}
    ball += ring(0.68, 0.1, paint.BLUE)
    anchor = model.node(f"Anchor {number}", ball, path[0], extras=extras)
    times = np.linspace(0, LOOP, len(path) + 1)
    model.key(CLIP, anchor, times, at=[*path, path[0]], interpolation="CUBICSPLINE")
    dots = np.linspace(path[0], path[1], 9)
    model.node(f"Track {number}", join(sphere(0.09, paint.WHITE, dot, 8) for dot in dots))


def add_ferry(model: Model) -> None:
    """It shuttles between the two right-hand islands, and turns as it goes."""
    deck = cylinder(2.8, 0.5, paint.BLUE, (0, 0, -0.26), sides=24, bevel=0.1)
    deck += join(box((4.6, 0.5, 0.1), paint.WHITE, (0, 0, -0.05)).turned(h) for h in (0, 90))
    near, far = (27, -4.8, 0), (28, 5.2, 3)
    extras = {"mass": 600, "collider": "hull", "follow_target": "self", "follow_preset": "rigid"}
    ferry = model.node("Ferry", deck, near, extras=extras)
    dots = np.linspace(near, far, 14) - (0, 0, 0.3)
    model.node("Ferry track", join(sphere(0.09, paint.WHITE, dot, 8) for dot in dots))
    keys = [near, near, far, far, near]
    model.key(CLIP, ferry, [0, 1.2, 4, 5.2, LOOP], at=keys, interpolation="CUBICSPLINE")
    model.key(CLIP, ferry, np.linspace(0, LOOP, 5), hpr=[(90 * i, 0, 0) for i in range(5)])


def add_gantry(model: Model, pivot: Point) -> None:
    """An airship, for the pendulum rope to hang from."""
    hull = sphere(1.5, paint.PURPLE, sides=20).scaled((2.3, 1, 1)).moved((0, 0, 2.3))
    hull += ring(1.5, 0.09, paint.WHITE).turned(r=90).moved((0, 0, 2.3))
    fin = box((1.2, 0.12, 2.8), paint.WHITE, (2.9, 0, 0))
    hull += (fin + fin.turned(p=90)).moved((0, 0, 2.3))
    hull += box((1.7, 0.9, 0.55), paint.WOOD, (0, 0, 0.25), 0.15)
    hull += join(beam((x, 0, 0.4), (1.4 * x, 0, 1.1), 0.08, paint.INK) for x in (-0.7, 0.7))
    model.node("Rope", hull, pivot)


def pine(size: float) -> Shape:
    tree = cylinder(0.16, 0.8, paint.EARTH, (0, 0, 0.3), sides=8)
    for tier in range(3):
        tree += cylinder(
            1 - 0.22 * tier, 1.3, paint.LEAF, (0, 0, 1.25 + 0.7 * tier), top=0, sides=9
        )
    return tree.scaled(size)


def cloud(size: float) -> Shape:
    puffs = [
        ((0, 0, 0), 1.0),
        ((1.2, 0, -0.2), 0.72),
        ((-1.1, 0, -0.25), 0.66),
        ((2, 0, -0.4), 0.4),
    ]
    return join(sphere(r, paint.CLOUD, at, 12) for at, r in puffs).scaled((1.5 * size, size, size))


def add_crates(model: Model, places: Sequence[Point]) -> None:
    shape, extras = crate(1.1), {"mass": 6, "collider": "box", "friction": 0.6}
    for number, place in enumerate(places, 1):
        model.node(f"Crate {number}", shape, place, extras=extras)


def add_props(model: Model) -> None:
    trees = [(-33.6, -10.4, 0, 1.5), (-32, -8.9, 0, 1.0), (-5.4, -10.2, 0, 1.1), (30, -14, 0, 1.2)]
    trees += [(31, 15, 3, 1.4), (6.2, 16, 3, 1.1)]
    for number, (x, y, z, size) in enumerate(trees):
        model.node(f"Tree {number}", pine(size), (x, y, z), extras=SOLID | {"collider": "hull"})
    add_crates(model, [(-32.6, -16, 0.56), (-31.4, -16.4, 0.56), (-32, -16.2, 1.67)])
    pane = box((0.2, 3, 2.4), paint.GLASS, (0, 0, 1.2)) + box(
        (0.4, 3.2, 0.2), paint.SLATE, (0, 0, 0.1)
    )
    model.node("Glass 1", pane, (-0.8, -10.4, 0), (55, 0, 0), extras=SOLID | {"collider": "box"})
    clouds = [(-17, -6, -20, 1.3), (14, -16, -22, 1.3), (-24, 14, -8, 1.6), (13, 20, -12, 1.3)]
    clouds += [(31, 30, 8, 1.5), (-38, 26, -12, 1.2)]
    for x, y, z, size in clouds:
        model.node("Cloud", cloud(size), (x, y, z))
