"""The yard of the `follow` demo.

Custom properties make all of its bodies and followers, as they would in a file from Blender.
"""

import itertools

import numpy as np

from . import palette as paint
from .kit import Model, spline
from .shapes import Shape, beam, box, capsule, crate, cylinder, join, lathe, ring, sphere

CLIP, LOOP = "Tour", 12.0  # seconds
STATIC = {"mass": 0, "collider": "mesh", "friction": 0.8}
UP = np.array([0, 0, 1])
WALL, STACK = np.array([-5.6, -0.6, 0]), np.array([0.4, -3.0, 0])
LIFT, PIT = np.array([7.2, 3.6, 0]), np.array([-3.7, 3.25, 0])

# Seconds, position, (heading, pitch, roll). The target goes through the wall, then steps aside:
# the chaser slides off the wall's end, and is still catching up when it meets the crates.
PATH = [
    (0.0, (-8.0, 1.6, 1.7), (-175, -15, -15)),
    (0.8, (-7.4, -0.3, 1.1), (-115, -10, -15)),
    (1.6, (-5.0, -0.5, 1.0), (-90, 0, 0)),
    (2.5, (-3.0, -0.7, 1.0), (-100, 0, 0)),
    (3.2, (-1.3, -2.9, 0.8), (-125, 0, 10)),
    (3.6, (1.4, -3.2, 0.85), (-115, 0, 0)),
    (4.15, (4.8, -3.0, 1.9), (-135, 8, -8)),
    (5.2, (7.2, -1.2, 2.6), (-20, 10, -20)),
    (6.4, (5.2, 1.0, 3.6), (45, 15, -10)),
    (7.8, (2.0, 3.4, 4.4), (75, 5, -15)),
    (9.3, (-2.2, 4.2, 3.8), (95, -10, -5)),
    (10.8, (-6.2, 3.6, 2.7), (115, -10, -10)),
    (LOOP, (-8.0, 1.6, 1.7), (185, -15, -15)),
]


def build() -> Model:
    model = Model()
    add_island(model)
    add_chaser(model)
    add_crates(model)
    add_wall(model)
    add_lift(model)
    add_paddle(model)
    return model


def add_island(model: Model) -> None:
    tiles = join(
        box((2, 2, 0.5), (paint.SAND, paint.SAND_DARK)[(i + j) % 2], (2 * i - 8, 2 * j - 5, -0.25))
        for i, j in itertools.product(range(9), range(6))
    )
    model.node("Floor", tiles, extras=STATIC | {"collider": "box"})
    lawn = box((21.5, 15, 0.5), paint.GRASS, (0, 0.3, -0.4), 0.16)
    model.node("Lawn", lawn, extras=STATIC | {"collider": "box"})
    random = np.random.RandomState(3)  # its stream is the same in every numpy
    rock = Shape()
    for i, j in itertools.product(range(-3, 4), range(-2, 3)):
        depth = 1.6 + 1.3 * min(3 - abs(i), 2 - abs(j)) + random.uniform(0, 1.3)
        rock += box((3, 2.9, depth), paint.EARTH, (3 * i, 0.3 + 2.9 * j, -0.4 - depth / 2), 0.2)
    model.node("Rock", rock)
    puffs = [(0, 0, 0, 1.0), (1.1, 0.1, -0.2, 0.75), (-1.1, -0.1, -0.25, 0.7), (1.9, 0, -0.4, 0.45)]
    cloud = join(sphere(r, paint.CLOUD, (x, y, z), 16) for x, y, z, r in puffs).scaled(
        (1.5, 1.3, 1)
    )
    for at, heading in [
        ((-25, 21, 1), 20),
        ((-4, 30, -1), 200),
        ((7, 25, 2.5), 10),
        ((20, -6, -5), 80),
    ]:
        model.node("Cloud", cloud, at, (heading, 0, 0))
    trees = [(-9.8, 6.6, 1.2), (-9.9, 4.2, 0.9), (-9.8, -5.6, 0.75), (-5.4, 7.0, 0.65)]
    trees += [(9.9, 4.4, 0.7), (9.8, 6.7, 1.05), (-7.6, 7.0, 0.85)]
    pine = cylinder(0.16, 0.8, paint.EARTH, (0, 0, 0.3), sides=8) + join(
        cylinder(1.0 - 0.22 * tier, 1.3, paint.LEAF, (0, 0, 1.25 + 0.7 * tier), top=0, sides=9)
        for tier in range(3)
    )
    wood = join(pine.scaled(size).moved((x, y, -0.15)) for x, y, size in trees)
    model.node("Trees", wood, extras=STATIC)


def add_chaser(model: Model) -> None:
    times, points, turns = zip(*PATH, strict=True)
    target = model.node("Target", at=points[0], hpr=turns[0])
    model.key(CLIP, target, times, at=points, hpr=turns, interpolation="CUBICSPLINE")
    hoop = ring(0.76, 0.12, paint.RED_GLOW, sides=36)
    fins = join(
        cylinder(0.11, 0.26, paint.RED_GLOW, (0, 0, 0.92), top=0, sides=8).turned(r=roll)
        for roll in (0, 90, 180, 270)
    )
    cage = hoop.turned(p=90) + fins + sphere(0.17, paint.RED_GLOW, sides=16)
    model.node("Marker", cage, parent=target)
    dot = sphere(0.055, paint.RED_GLOW, sides=8)
    model.node("Path", join(dot.moved(point) for point in spline(times, points, 96)))

    # A ball with a visor. The visor is a patch of a slightly larger sphere, so the collider fits.
    def cap(degrees: float, radius: float, color: paint.Paint) -> Shape:
        angles = np.radians(np.linspace(degrees, 0, 7))
        profile = radius * np.column_stack([np.sin(angles), np.cos(angles)])
        return lathe(profile, color, sides=32, smooth=True).turned(p=-90)

    eye = capsule(0.065, 0.26, paint.CYAN_GLOW, sides=12).scaled((1, 0.4, 1)).moved((0, 0.6, 0))
    face = cap(50, 0.606, paint.WHITE) + cap(43, 0.612, paint.INK)
    face += eye.turned(16, 5) + eye.turned(-16, 5)
    extras = {"mass": 20, "collider": "sphere", "friction": 0.1, "restitution": 1}
    extras |= {"follow_target": "Target", "follow_max_force": 1500, "follow_catch_up_speed": 3}
    shape = sphere(0.6, paint.GREEN, sides=40) + face
    model.node("Chaser", shape, points[0], turns[0], extras=extras)


def add_crates(model: Model) -> None:
    """Each crate follows its place in the stack, with a strength that a keyed dial turns up.

    The places spread out in the air first, so that the crates can get past one another.
    """
    dial = model.node("Restack")
    strengths = [(0, 0), (6.8, 0), (7.8, 1), (11.6, 1), (11.9, 0), (LOOP, 0)]
    model.key(CLIP, dial, [t for t, _ in strengths], at=[(x, 0, 0) for _, x in strengths])
    stack = model.node("Stack", at=STACK, hpr=(-22, 0, 0))
    size, shape = 0.7, crate(0.7)
    places = [(row, column) for row in range(5) for column in range(5 - row)]
    for number, (row, column) in enumerate(places, 1):
        offset = np.array([0, (column - (4 - row) / 2) * (size + 0.06), (row + 0.5) * size])
        spread = offset * (1, 1.9, 1.2) + (1.3 * (2 - row), 0, 0.5)
        place = model.node(f"Place {number}", at=offset, parent=stack)
        times, keys = [0, 5, 6, 9.6, 11.2, LOOP], [offset, offset, spread, spread, offset, offset]
        model.key(CLIP, place, times, at=keys, interpolation="CUBICSPLINE")
        extras = {"mass": 3, "collider": "box", "friction": 0.7, "restitution": 0.5}
        extras |= {"follow_frequency": 1.5, "follow_when_lost": "teleport"}  # if it fell off
        extras |= {"follow_lost_distance": 11, "follow_lost_time": 0.3, "follow_catch_up_speed": 6}
        extras |= {"follow_target": f"Place {number}", "follow_strength": "Restack"}
        model.node(f"Crate {number}", shape, offset, parent=stack, extras=extras)


def add_wall(model: Model) -> None:
    """Glass, so that both the chaser and its target stay in sight."""
    pane = box((0.08, 3.0, 1.9), paint.GLASS, (0, 0, 1.2), 0)
    sill = join(
        box((0.22, 0.3, 0.3), (paint.YELLOW, paint.INK)[i % 2], (0, 0.3 * i - 1.35, 0.15), 0.02)
        for i in range(10)
    )
    posts = join(box((0.22, 0.2, 2.3), paint.SLATE, (0, y, 1.15)) for y in (-1.6, 1.6))
    rail = box((0.16, 3.0, 0.14), paint.SLATE, (0, 0, 2.2))
    extras = {"mass": 0, "collider": "box", "friction": 0.1}
    model.node("Wall", pane + sill + posts + rail, WALL, extras=extras)


def add_lift(model: Model) -> None:
    tower = join(box((0.26, 0.26, 4.6), paint.SLATE, (x, 1.45, 2.3)) for x in (-1, 1))
    for level in range(4):
        side = (-1) ** level
        tower += beam(
            (side, 1.45, 0.1 + 1.1 * level), (-side, 1.45, 1.2 + 1.1 * level), 0.11, paint.STONE
        )
    tower += box((2.6, 0.44, 0.3), paint.YELLOW, (0, 1.45, 4.65))
    model.node("Tower", tower, LIFT, extras=STATIC)
    deck = box((2.5, 2.4, 0.26), paint.BLUE, bevel=0.06) + box(
        (2.1, 2.0, 0.27), paint.WHITE, bevel=0
    )
    extras = {"mass": 50, "collider": "box", "friction": 0.9, "follow_target": "self"}
    low, high = LIFT + 0.2 * UP, LIFT + 2.7 * UP
    lift = model.node("Lift", deck, low, extras=extras)
    keys = [low, high, high, low, low, high, high, low, low]
    model.key(
        CLIP, lift, [0, 2.2, 3, 5.2, 6, 8.2, 9, 11.2, LOOP], at=keys, interpolation="CUBICSPLINE"
    )
    top = low + 0.135 * UP
    load = {"collider": "box", "friction": 0.9}
    model.node(
        "Load",
        crate(1.05),
        np.add(top, (-0.4, 0.25, 0.525)),
        (12, 0, 0),
        extras=load | {"mass": 55},
    )
    hoops = join(cylinder(0.37, 0.06, paint.WHITE, (0, 0, z)) for z in (-0.2, 0.2))
    drum = cylinder(0.36, 0.9, paint.ORANGE, bevel=0.04) + hoops
    model.node(
        "Drum",
        drum,
        np.add(top, (0.65, -0.45, 0.45)),
        extras=load | {"mass": 25, "collider": "hull"},
    )


def add_paddle(model: Model) -> None:
    rim = [(2.75, 0), (2.75, 0.56), (2.69, 0.62), (2.56, 0.62), (2.5, 0.56), (2.5, 0)]
    model.node("Pit", lathe(rim, paint.WHITE, sides=40), PIT, extras=STATIC)
    model.node("Pit floor", cylinder(2.5, 0.02, paint.SLATE, sides=40), PIT)
    blade = box((4.7, 0.2, 0.66), paint.PURPLE, bevel=0.06)
    extras = {"mass": 40, "collider": "box", "follow_target": "self"}
    paddle = model.node("Paddle", blade, PIT + 0.4 * UP, extras=extras)
    hub = cylinder(0.26, 0.86, paint.INK, (0, 0, 0.02)) + cylinder(
        0.17, 0.96, paint.YELLOW, (0, 0, 0.02)
    )
    model.node("Hub", hub, PIT + 0.4 * UP)
    model.key(CLIP, paddle, np.linspace(0, LOOP, 9), hpr=[(90 * i, 0, 0) for i in range(9)])
    colors = (paint.YELLOW, paint.BLUE, paint.ORANGE, paint.TEAL)
    balls = [sphere(0.28, color, sides=20) for color in colors]
    for number in range(16):
        angle = np.pi * (number % 2) + 0.45 + 0.3 * (number // 2)
        at = PIT + (1.25, 2.0)[number // 2 % 2] * np.array([np.cos(angle), np.sin(angle), 0])
        extras = {"mass": 1, "collider": "sphere", "restitution": 0.4, "friction": 0.2}
        model.node(f"Ball {number + 1}", balls[number // 2 % 4], at + 0.28 * UP, extras=extras)
