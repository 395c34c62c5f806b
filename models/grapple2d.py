"""The course of the `grapple2d` demo. It runs along +X, in the plane y = 0.

The demo finds things by name: "Checkpoint N", "Flag N", "Anchor N" and "Glass N".
"""

import numpy as np

from . import palette as paint
from .grapple import CLIP, LOOP, SOLID, add_anchor, add_checkpoint, add_crates, cloud, pine
from .kit import Model
from .shapes import Shape, box, cylinder, join

BOX = SOLID | {"collider": "box"}
DEPTH = 6.0  # metres, from the front of the ground to its back
HAZE = (
    paint.Paint("Hills, near", 0x9CC3D9, glow=0.2),
    paint.Paint("Hills, far", 0xB5D4EA, glow=0.3),
)

# left, right, top; each has a checkpoint
CLIFFS = [
    (-8, 12, 0),
    (28, 38, 0),
    (70, 80, 0),
    (96, 106, 2),
    (117, 130.3, 2),
    (130, 137, 11),
    (156, 168, 10),
]


def build() -> Model:
    model = Model()
    for number, (left, right, top) in enumerate(CLIFFS):
        add_cliff(model, number, left, right, top)
        x = 122 if number == 4 else (left + right) / 2
        add_checkpoint(model, number, (x, 0, top), finish=number == len(CLIFFS) - 1)
    add_anchor(model, 1, [(20, 0, 9.5)])
    add_anchor(model, 2, [(46, 0, 10)])
    add_anchor(model, 3, [(59.5, 0, 10), (62.5, 0, 10.5)] * 2)
    add_anchor(model, 4, [(86.5, 0, 12.5)])
    add_anchor(model, 5, [(130.2, 0, 16.5)])
    add_anchor(model, 6, [(146, 0, 19), (146, 0, 21)] * 2)
    add_block(model, "Corner", (87.8, 0, 7.4), (2.4, 3, 2.4))
    add_block(model, "Lintel", (53, 0, 14.5), (7.2, 3, 1.2))
    add_block(model, "Peg", (149, 0, 16.5), (1.2, 3, 1.2))
    add_block(model, "Wall", (-7.4, 0, 3), (1.2, 3, 6))
    add_block(model, "End wall", (167.4, 0, 13), (1.2, 3, 6))
    add_crates(model, [(-3.8, 0, 0.56), (-2.6, 0, 0.56), (-3.2, 0, 1.67)])

    # Nothing to hook over this gap, which takes a dash.
    roof = box((15, 3, 0.9), paint.GLASS) + join(
        box((0.2, 3.1, 1), paint.WHITE, (x, 0, 0)) for x in np.linspace(-7.4, 7.4, 5)
    )
    roof += join(box((15, 0.1, 0.1), paint.WHITE, (0, -1.5, z)) for z in (-0.45, 0.45))
    model.node("Glass 1", roof, (111.5, 0, 9), extras=BOX)
    deck = box((3, 3, 0.5), paint.BLUE, (0, 0, -0.25), 0.1)
    extras = {"mass": 600, "collider": "box", "follow_target": "self", "follow_preset": "rigid"}
    low, high = (50, 0, -5), (57, 0, -5)
    raft = model.node("Raft", deck, low, extras=extras)
    model.key(CLIP, raft, [0, LOOP / 2, LOOP], at=[low, high, low], interpolation="CUBICSPLINE")
    add_backdrop(model)
    return model


def add_cliff(model: Model, number: int, left: float, right: float, top: float) -> None:
    width, random = right - left, np.random.RandomState(number)
    cliff = box((width, DEPTH, 0.7), paint.GRASS, (0, 0, -0.35), 0.12)
    cliff += box((width - 0.2, DEPTH - 0.3, top + 30), paint.EARTH, (0, 0, -15.5 - top / 2), 0.1)
    for z in np.arange(-2, -top - 28, -1.7):
        size = (random.uniform(0.9, 2.2), 0.3, random.uniform(0.4, 0.8))
        x = random.uniform(-1, 1) * (width / 2 - 1.4)
        cliff += box(
            size,
            (paint.WOOD_DARK, paint.STONE)[random.rand() < 0.3],
            (x, 0.15 - DEPTH / 2, z),
            0.14,
        )
    model.node(f"Cliff {number}", cliff, ((left + right) / 2, 0, top), extras=BOX)
    for x in (left + 1.6, right - 2.2)[: 1 + (width > 8)]:
        model.node("Tree", pine(random.uniform(0.9, 1.6)), (x, 2.4, top))


def add_block(model: Model, name: str, at: tuple[float, ...], size: tuple[float, ...]) -> None:
    """Courses of bricks, whose corners the rope wraps."""
    columns, rows = round(size[0] / 1.2), round(size[2] / 0.6)
    bricks = Shape()
    for column in range(columns):
        for row in range(rows):
            place = (1.2 * column + 0.6 - size[0] / 2, 0, 0.6 * row + 0.3 - size[2] / 2)
            bricks += box(
                (1.2, size[1], 0.6), (paint.BRICK, paint.WOOD)[(row + 2 * column) % 5 == 1], place
            )
    model.node(name, bricks, at, extras=BOX)


def add_backdrop(model: Model) -> None:
    random = np.random.RandomState(7)
    for layer, color in enumerate(HAZE):
        peaks = Shape()
        for x in range(-40, 210, 17):
            height = random.uniform(26, 36) + 9 * layer + max(x - 110, 0) / 5
            peak = cylinder(0.62 * height, height, color, top=0.6, sides=7).turned(
                random.uniform(0, 50)
            )
            peaks += peak.scaled((1, 0.2, 1)).moved(
                (x + 8 * layer, 70 + 14 * layer, height / 2 - 42)
            )
        model.node(f"Hills {layer}", peaks)
    puff = cloud(1.3)
    for x in range(-10, 190, 19):
        model.node(
            "Cloud",
            puff,
            (x + random.uniform(-4, 4), 36, random.uniform(3, 12) + max(x - 110, 0) / 5),
        )
