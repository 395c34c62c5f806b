"""The course of the `ragdoll` demo: a round track with bags, crates, a sliding deck and a boom,
and beside it a terrace with stairs and a slope.

Custom properties make the bodies. Each bag's origin is the hook that the demo hangs it from.
"""

import itertools

import numpy as np

from . import palette as paint
from .kit import Model
from .shapes import Shape, beam, box, capsule, crate, cylinder, join, lathe, ring, sphere

TRACK, HOOK = 3.2, 2.75  # metres: the track's radius, and the height of the hooks
LOOP = 9  # seconds
TERRACE, WIDTH = (0, -6.6), 2.4  # metres: the middle of its top, which is a square
STEPS, RISE, TREAD, SLOPE = 5, 0.15, 0.35, 20  # a count, metres, metres and degrees
STATIC = {"mass": 0, "collider": "mesh", "friction": 0.8}


def on_track(degrees: float, out: float = 0, up: float = 0) -> tuple[float, float, float]:
    angle = np.radians(degrees)
    return (TRACK + out) * np.cos(angle), (TRACK + out) * np.sin(angle), up


def build() -> Model:
    model = Model()
    ground = cylinder(40, 1, paint.GRASS, (0, 0, -0.512), sides=32)
    ground += cylinder(TRACK + 2.2, 0.2, paint.SAND, (0, 0, -0.106), bevel=0, sides=64)
    for out, width, colour, top in (
        (0, 0.8, paint.SAND_DARK, -0.003),
        (-0.8, 0.03, paint.WHITE, 0),
        (0.8, 0.03, paint.WHITE, 0),
    ):
        edges = [(TRACK + out + width, top), (TRACK + out - width, top)]
        ground += lathe(edges, colour, sides=64)
    model.node("Ground", ground, extras=STATIC | {"collider": "box"})

    colours = itertools.cycle((paint.RED, paint.BLUE, paint.YELLOW, paint.PURPLE))
    hooks = itertools.count()
    for angle, bags in (
        (-58, ((-0.3, 1.2), (0.24, 1.35))),
        (40, ((0.05, 1.45),)),
        (150, ((-0.45, 1.0), (0.0, 1.25), (0.45, 1.0))),
    ):
        feet = [on_track(angle, out) for out in (-1.3, 1.3)]
        tops = [(x, y, HOOK + 0.075) for x, y, _ in feet]
        gate = join(cylinder(0.07, HOOK, paint.SLATE, (x, y, HOOK / 2)) for x, y, _ in feet)
        gate += join(cylinder(0.2, 0.12, paint.STONE, foot, top=0.14) for foot in feet)
        gate += join(sphere(0.12, paint.WHITE, top, 16) for top in tops)
        model.node(None, gate + beam(tops[0], tops[1], 0.12, paint.SLATE), extras=STATIC)
        for out, height in bags:
            body = {"mass": 9, "collider": "hull", "friction": 0.1, "linear_damping": 0.3}
            shape = _bag(HOOK - height, next(colours))
            model.node(f"Bag{next(hooks)}", shape, on_track(angle, out, HOOK), extras=body)

    cube, body = crate(0.4), {"mass": 2, "collider": "box", "friction": 0.5}
    for angle, rows in ((-15, 3), (250, 2)):
        for row in range(rows):
            for place in np.arange(rows - row) - (rows - row - 1) / 2:
                at = on_track(angle, 0.44 * place, 0.2 + 0.401 * row)
                model.node(None, cube, at, (angle, 0, 0), extras=body)
    _add_machines(model)
    _add_terrace(model)
    ball = sphere(0.13, paint.GREEN) + ring(0.122, 0.03, paint.WHITE)
    model.node("Ball", ball, (0, 0, 0.13))  # for the demo to copy and throw
    return model


def _add_terrace(model: Model) -> None:
    """Stairs lead up to it from +X, and a slope from -X."""
    (x, y), height, solid = TERRACE, STEPS * RISE, STATIC | {"collider": "box"}
    top = box((WIDTH, WIDTH, height), paint.STONE, bevel=0.015)
    model.node("Terrace", top, (x, y, height / 2), extras=solid)
    for step in range(1, STEPS):
        tall, colour = height - step * RISE, (paint.STONE, paint.WHITE)[step % 2]
        at = (x + WIDTH / 2 + (step - 0.5) * TREAD, y, tall / 2)
        model.node(f"Step{step}", box((TREAD, WIDTH, tall), colour, bevel=0.015), at, extras=solid)
    angle = np.radians(SLOPE)
    length = height / np.sin(angle)
    # Most of the slab is under the ground, or inside the terrace.
    slab = box((length, WIDTH - 0.01, height), paint.WHITE, bevel=0.015)
    along, normal = np.array(
        [[np.cos(angle), 0, np.sin(angle)], [-np.sin(angle), 0, np.cos(angle)]]
    )
    middle = (x - WIDTH / 2, y, height) - along * length / 2 - normal * height / 2
    model.node("Slope", slab, middle, (0, 0, -SLOPE), extras=solid)


def _add_machines(model: Model) -> None:
    follower = {"collider": "box", "follow_target": "self"}
    slab = box((2.0, 2.2, 0.16), paint.BLUE) + box((1.7, 1.9, 0.17), paint.WHITE, bevel=0)
    ends = [on_track(95, out, 0.11) for out in (-0.5, 0.5, -0.5, 0.5, -0.5)]
    extras = follower | {"mass": 300, "friction": 0.9}
    deck = model.node("Deck", slab, ends[0], (95, 0, 0), extras=extras)
    model.key("Run", deck, np.linspace(0, LOOP, 5), at=ends, interpolation="CUBICSPLINE")

    post = cylinder(0.1, 1.06, paint.SLATE, (0, 0, 0.53)) + cylinder(
        0.35, 0.14, paint.STONE, top=0.2
    )
    model.node(None, post, on_track(205, 1.6), extras=STATIC)
    pad = capsule(0.16, 1.3, paint.RED) + cylinder(0.164, 0.25, paint.WHITE, bevel=0)
    arm = pad.turned(r=90).moved((1.55, 0, 0)) + beam((0, 0, 0), (1, 0, 0), 0.1, paint.INK)
    arm += cylinder(0.16, 0.24, paint.YELLOW)
    sweeper = follower | {"mass": 60, "collider": "hull"}
    boom = model.node("Boom", arm, on_track(205, 1.6, 1.2), (205, 0, 0), extras=sweeper)
    swing = np.linspace(0, 1, 13)
    turns = [(205 + 360 * share * share * (3 - 2 * share), 0, 0) for share in (*swing, 1)]
    model.key("Run", boom, [*(2.2 * swing), LOOP], hpr=turns)


def _bag(drop: float, colour: paint.Paint) -> Shape:
    bag = capsule(0.17, 0.7, colour, (0, 0, -drop))
    bag += cylinder(0.174, 0.1, paint.WHITE, (0, 0, -drop), bevel=0)
    return bag + cylinder(0.012, drop, paint.INK, (0, 0, -drop / 2), bevel=0, sides=8)
