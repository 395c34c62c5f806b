"""The canyon of the `rope` demo: five mesas along X, and ropes over the chasms between them.

The demo finds things by name: "Checkpoint N", "Flag N", and "Pivot N" for each rope.
"""

from itertools import pairwise

import numpy as np

from . import palette as paint
from .grapple import SOLID, add_checkpoint, add_crates, cloud
from .kit import Model
from .palette import Paint
from .shapes import Shape, beam, box, capsule, cylinder, join, lathe, ring

MESAS = [(-3, 7.0, 0), (19.5, 3.5, 0), (40.5, 3.5, 4), (66.5, 3.5, 4), (96, 7.0, 4)]
"""The middle, half the length, and the top."""
GALLOWS = [(8.5, 9), (27.5, 10), (48.5, 13), (56.5, 12.5)]
TROLLEY = (74, 84, 13.5)
"""Where it starts and ends, and its height."""
RIVER = -13.0

STRATA = [
    Paint("Rock", 0xD98F66),
    Paint("Rock, dark", 0xC2755A),
    Paint("Rock, pale", 0xE6AE80),
    Paint("Rock, deep", 0xAE6553),
]
HAZE = [
    Paint("Far rock", 0xDDB3A0, 1.0, glow=0.15),
    Paint("Far rock, dark", 0xD0A498, 1.0, glow=0.15),
]
WATER = Paint("Water", 0x5FB8C9, 0.4)


def build() -> Model:
    model, random = Model(), np.random.default_rng(4)
    for number, (x, half, top) in enumerate(MESAS):
        cap = box((2 * half, 6.4, 0.6), paint.SAND, (0, 0, -0.3), 0.12)
        model.node(f"Mesa {number}", cap, (x, 0.6, top), extras=SOLID | {"collider": "box"})
        cliff = strata((2 * half - 0.5, 5.9), top - 0.6 - RIVER, random)
        model.node(
            f"Cliff {number}", cliff, (x, 0.6, top - 0.6), extras=SOLID | {"collider": "box"}
        )
        last = number == len(MESAS) - 1
        add_checkpoint(model, number, (x - 2 * last - 1, 0, top), finish=last)
    for number, (x, z) in enumerate(GALLOWS):
        add_gallows(model, number, x, z, random)
    add_crane(model, len(GALLOWS))
    add_scenery(model, random)
    return model


def strata(size: tuple[float, float], height: float, random: np.random.Generator) -> Shape:
    """Layers of rock, from the origin down."""
    cuts = np.cumsum(random.uniform(0.5, 1.6, round(height / 1.5)))
    cuts = np.concatenate([[0], cuts / cuts[-1] * (height + 0.5)])
    return join(
        box(
            (*(np.array(size) + random.uniform(-0.45, 0.35, 2)), low - high + 0.1),
            STRATA[layer % 4],
            (0, 0, -(high + low) / 2),
            0.16,
        )
        for layer, (high, low) in enumerate(pairwise(cuts))
    )


def add_gallows(model: Model, number: int, x: float, z: float, random: np.random.Generator) -> None:
    """A timber arm that reaches over the chasm from a pillar behind it."""
    back, foot = 6.0, -z - 2
    timber = box((0.5, 0.5, 1.3 - foot), paint.WOOD_DARK, (0, back, (foot + 1.3) / 2), 0.06)
    timber += box((0.44, back + 1.6, 0.44), paint.WOOD, (0, back / 2, 0.5), 0.06)
    timber += beam((0, back, -2.6), (0, back - 3, 0.4), 0.3, paint.WOOD_DARK)
    timber += join(beam((s, back, foot), (0, back, foot + 2.4), 0.26, paint.WOOD) for s in (-1, 1))
    timber += box((0.52, 0.3, 0.52), paint.SLATE, (0, 0, 0.5))
    timber += ring(0.2, 0.09, paint.SLATE, sides=14).turned(p=90).moved((0, 0, 0.12))
    model.node(f"Pivot {number}", timber, (x, 0, z))
    model.node(f"Pillar {number}", strata((2.9, 2.9), -2 - RIVER, random), (x, back, -2))


def truss(length: float, width: float) -> Shape:
    """An upright lattice girder, from the origin."""
    bays = round(length / width)
    edge, levels = width / 2, np.linspace(0, length, bays + 1)
    side = box((0.18, 0.18, length), paint.YELLOW, (edge, edge, length / 2), 0)
    for bay in range(bays):
        x = edge * (-1) ** bay
        brace = box((0.1, 0.1, width * 1.41), paint.YELLOW, bevel=0).turned(r=45 * np.sign(x))
        side += brace.moved((0, edge, levels[bay : bay + 2].mean()))
    return join(side.turned(heading) for heading in (0, 90, 180, 270))


def add_crane(model: Model, number: int) -> None:
    """The trolley is keyed: it waits at each end of the jib."""
    near, far, z = TROLLEY
    x, ground, jib = 98.5, MESAS[-1][2], z + 1.2
    crane = truss(x - near + 7, 1.1).turned(r=90).moved((near - 2, 0, jib))
    crane += join(
        beam((x, 0, jib + 3.2), (end, 0, jib + 0.5), 0.08, paint.INK) for end in (82, x + 5)
    )
    crane += box((2.2, 1.6, 1.8), paint.STONE, (x + 4, 0, jib - 0.9), 0.1)
    crane += box((1.7, 1.6, 1.6), paint.RED, (x - 1.3, 0, jib - 1.5), 0.15)
    crane += box((1.3, 1.66, 0.7), paint.CYAN_GLOW, (x - 1.55, 0, jib - 1.3), 0.08)
    model.node("Crane", crane)
    tower = truss(jib - ground + 3.2, 1.4) + box((1.7, 1.7, 1.2), paint.SLATE, (0, 0, 0.6), 0.1)
    model.node("Tower", tower, (x, 0, ground), extras=SOLID | {"collider": "box"})

    wheel = cylinder(0.24, 1.5, paint.INK, sides=12).turned(p=90)
    trolley = box((1.6, 1.3, 0.5), paint.RED, (0, 0, 0.3), 0.1)
    trolley += join(wheel.moved((side, 0, 0.62)) for side in (-0.5, 0.5))
    node = model.node(f"Pivot {number}", trolley, (near, 0, z))
    stops = [(place, 0, z) for place in (near, near, far, far, near)]
    model.key("Crane", node, [0, 2.2, 5.2, 6.4, 9], at=stops, interpolation="CUBICSPLINE")


def cactus(size: float) -> Shape:
    plant = capsule(0.24, 2.4, paint.LEAF, (0, 0, 1), 10)
    for side, z in ((-1, 0.9), (1, 1.25)):
        plant += capsule(0.15, 0.8, paint.LEAF, sides=8).turned(r=90).moved((0.32 * side, 0, z))
        plant += capsule(0.15, 0.85, paint.LEAF, (0.58 * side, 0, z + 0.28), 8)
    return plant.scaled(size)


def butte(radius: float, height: float, color: Paint) -> Shape:
    profile = [(1.7, 0), (1.1, 0.35), (1, 0.7), (0.88, 0.72), (0.84, 1), (0, 1)]
    return lathe(np.array(profile) * (radius, height), color, sides=7)


def add_scenery(model: Model, random: np.random.Generator) -> None:
    model.node("River", box((900, 400, 0.2), WATER, bevel=0), (50, 150, RIVER))
    for number, x in enumerate(map(float, range(-50, 200, 15))):
        far = number % 2
        shape = butte(random.uniform(6, 10), random.uniform(9, 15) + 7 * far, HAZE[far])
        place = (x + random.uniform(-4, 4), 42 + 40 * far + random.uniform(0, 14), RIVER)
        model.node("Butte", shape, place, (random.uniform(0, 50), 0, 0))
    puff = cloud(2.4)
    for x in range(-30, 190, 29):
        model.node("Cloud", puff, (x, random.uniform(60, 90), random.uniform(14, 24)))
    plants = [(0, 1.5, 1.0), (0, -7.5, 1.3), (1, 21.6, 0.9), (2, 42.8, 1.1), (3, 68.8, 0.8)]
    for mesa, x, size in [*plants, (4, 101.5, 1.2)]:
        model.node("Cactus", cactus(size), (x, 2.8, MESAS[mesa][2]))
    add_crates(model, [(-8.6, 0, 0.56), (-7.4, 0, 0.56), (-8, 0, 1.67)])
