"""The room of the `hands` demo. Its floor and walls are one triangle mesh."""

import itertools

from . import palette as paint
from .kit import Model
from .shapes import box, crate, cylinder, join, sphere

STATIC = {"mass": 0, "collider": "mesh", "friction": 0.8}
TABLE = 0.75  # metres, to its top


def build() -> Model:
    model = Model()
    room = join(
        box((1, 1, 0.2), (paint.SAND, paint.SAND_DARK)[(i + j) % 2], (i - 3.5, j - 2.5, -0.1), 0)
        for i, j in itertools.product(range(8), range(6))
    )
    room += box((8.4, 0.2, 2.8), paint.WHITE, (0, 3.1, 1.2), 0)
    room += box((8, 0.04, 0.9), paint.TEAL, (0, 2.98, 0.45), 0)
    room += box((8.4, 0.2, 0.45), paint.SLATE, (0, -3.1, 0.025), 0)
    for side in (-1, 1):
        room += box((0.2, 6, 2.8), paint.WHITE, (side * 4.1, 0, 1.2), 0)
        room += box((0.04, 6, 0.9), paint.TEAL, (side * 3.98, 0, 0.45), 0)
    model.node("Room", room, extras=STATIC)

    table = box((2.6, 1.1, 0.08), paint.WOOD, (0, 0, TABLE - 0.04), 0.015)
    for x, y in itertools.product((-1.15, 1.15), (-0.42, 0.42)):
        table += box((0.09, 0.09, TABLE - 0.08), paint.WOOD_DARK, (x, y, TABLE / 2 - 0.04), 0.01)
    model.node("Table", table, (-1.9, -0.6, 0), extras=STATIC)

    shape, body = crate(0.34), {"mass": 2, "collider": "box", "friction": 0.8}
    crates = [(-2.8, -0.5, TABLE), (-2.2, -0.35, TABLE), (-2.2, -0.35, TABLE + 0.341)]
    crates += [
        (-2.6 + 0.38 * (i + row / 2), 2, 0.341 * row) for row in range(3) for i in range(3 - row)
    ]
    for number, (x, y, z) in enumerate(crates):
        model.node(f"Crate {number}", shape, (x, y, z + 0.17), extras=body)
    body = {"mass": 1.5, "collider": "sphere", "restitution": 0.4, "angular_damping": 0.7}
    for number, colour in enumerate((paint.RED, paint.BLUE)):
        at = (-1.55 + 0.35 * number, -0.3, TABLE + 0.13)
        model.node(f"Ball {number}", sphere(0.13, colour), at, extras=body)

    # Its origin is the grip, and it points along +Y.
    sword = box((0.07, 1, 0.025), paint.CLOUD, (0, 0.62, 0), 0.01)
    sword += box((0.2, 0.04, 0.04), paint.YELLOW, (0, 0.11, 0), 0.01)
    sword += box((0.04, 0.2, 0.04), paint.INK, bevel=0.01)
    at, body = (-1.9, -0.95, TABLE + 0.021), {"mass": 3, "collider": "hull", "friction": 0.4}
    model.node("Sword", sword, at, (-90, 0, 0), extras=body)

    post = cylinder(0.025, 1.9, paint.ORANGE, (0, 0, 0.95), bevel=0, sides=12)
    post += cylinder(0.16, 0.06, paint.SLATE, (0, 0, 0.03)) + sphere(
        0.05, paint.WHITE, (0, 0, 1.9), 12
    )
    for number, at in enumerate([(0.3, 0.4, 0), (0.9, 1.5, 0), (-0.3, 1.7, 0)]):
        model.node(f"Post {number}", post, at, extras=STATIC)
    model.node("Hand", sphere(0.07, paint.GREEN, sides=16), (0, 0, -1))
    return model
