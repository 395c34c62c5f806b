"""The yard of the `machines` demo: a drawbridge, a crane and a digger.

Each has one keyed part, and physics moves the rest. The file holds what the Blender add-on would
write: custom properties for the bodies, and KHR_physics_rigid_bodies for the joints.
"""

import itertools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import palette as paint
from .kit import Model
from .shapes import ORIGIN, Floats, Shape, beam, box, crate, cylinder, join, ring, sphere

CLIP, LOOP = "Work", 14.0  # seconds
TIMES = np.linspace(0, LOOP, 14 * 30 + 1)
STATIC = {"mass": 0, "collider": "compound", "friction": 0.6}
KEYED = {"follow_target": "self", "follow_preset": "rigid"}
PHYSICS = "KHR_physics_rigid_bodies"
BALL, ABOUT_Y, ABOUT_Z = (), (0, 1), (0, 2)  # the glTF axes about which a joint cannot turn

DECK, SILL, LINTEL, LINKS = 3.6, 0.62, 4.1, 10
"""The drawbridge's length, the heights of its hinge and of its arms, and the links in a chain."""
RAISED = 62.0
"""Degrees that the arms turn."""

LIP = np.array([1.0, -0.7])
"""From the bucket's pin to its cutting edge: outward, and up."""
END_WALL, SLOPE = 5.2, 0.07
"""The trough falls toward its end, where the balls gather."""
BALLS = 8

# Seconds; then the lip's reach and height, the bucket's tilt, and the digger's heading.
DIG = [
    (0.0, 3.1, 1.0, 0, 0),
    (1.0, 3.1, 0.2, -4, 0),
    (3.2, END_WALL - 0.04, 0.06, -4, 0),
    (4.8, END_WALL - 0.04, 1.2, 35, 0),
    (5.8, END_WALL - 0.3, 2.7, 35, 0),
    (7.4, END_WALL - 0.3, 2.7, 35, 33),
    (8.6, END_WALL - 0.4, 1.9, -40, 33),
    (9.2, END_WALL - 0.4, 1.9, -40, 33),
    (10.4, 4.2, 3.0, 0, 33),
    (12.0, 3.8, 2.6, 0, 0),
    (LOOP, 3.1, 1.0, 0, 0),
]


def build() -> Model:
    model = Model()
    add_island(model)
    add_drawbridge(model, model.node("Drawbridge", at=(-9.4, 0.6, 0), hpr=(-28, 0, 0)))
    add_crane(model, model.node("Crane", at=(-1.2, 4.2, 0)))
    add_digger(model, model.node("Digger", at=(3.6, -3, 0), hpr=(6, 0, 0)))
    return model


def eased(keys: ArrayLike) -> Floats:
    """Rows of seconds and values, as each value at TIMES. It comes to rest at every key."""
    table = np.asarray(keys, float)
    place = np.interp(TIMES, table[:, 0], np.arange(len(table)))
    place -= np.sin(2 * np.pi * place) / (2 * np.pi)
    return np.array([np.interp(place, np.arange(len(table)), values) for values in table.T[1:]])


def add_joint(model: Model, name: str, held: tuple[int, ...], *ends: tuple[int, ArrayLike]) -> None:
    """Each of the two ends is a node, and the joint's place in it."""
    (first, here), (second, there) = ends
    limits: list[dict[str, Any]] = [{"linearAxes": [0, 1, 2], "min": 0, "max": 0}]
    limits += [{"angularAxes": [axis], "min": 0, "max": 0} for axis in held]
    root = model.builder.json
    if PHYSICS not in root.setdefault("extensionsUsed", []):
        root["extensionsUsed"].append(PHYSICS)
    kinds = root.setdefault("extensions", {}).setdefault(PHYSICS, {"physicsJoints": []})
    if {"limits": limits} not in kinds["physicsJoints"]:
        kinds["physicsJoints"].append({"limits": limits})
    joint = {
        "joint": kinds["physicsJoints"].index({"limits": limits}),
        "connectedNode": model.node(None, at=there, parent=second),
    }
    root["nodes"][model.node(name, at=here, parent=first)]["extensions"] = {
        PHYSICS: {"joint": joint}
    }


def add_compound(
    model: Model, name: str, pieces: list[Shape], parent: int, at: ArrayLike = ORIGIN, **extras: Any
) -> int:
    """A body with a convex collider for each piece."""
    node = model.node(name, at=at, parent=parent, extras=STATIC | extras)
    for piece in pieces:
        model.node(None, piece, parent=node)
    return node


def add_island(model: Model) -> None:
    lawn = box((25, 14, 0.6), paint.GRASS, (-0.4, 0.6, -0.3), 0.16)
    model.node("Lawn", lawn, extras=STATIC | {"collider": "box"})
    random, rock = np.random.RandomState(5), Shape()
    for i, j in itertools.product(range(-4, 4), range(-2, 2)):
        depth = 1.2 + 1.1 * min(3.5 - abs(i + 0.5), 1.5 - abs(j + 0.5)) + random.uniform(0, 1.3)
        rock += box(
            (3, 3.3, depth), paint.EARTH, (3 * i + 1.1, 3.3 * j + 2.25, -0.5 - depth / 2), 0.2
        )
    pine = cylinder(0.16, 0.8, paint.EARTH, (0, 0, 0.3), sides=8) + join(
        cylinder(1.0 - 0.22 * tier, 1.3, paint.LEAF, (0, 0, 1.25 + 0.7 * tier), top=0, sides=9)
        for tier in range(3)
    )
    trees = [(10.6, 6.2, 1.2), (8.4, 6.5, 0.85), (11, 3.6, 0.75), (-6, 6.4, 0.9), (-11.6, -5, 0.7)]
    yard = box((9.4, 7.4, 0.04), paint.SAND, (6, -1.7, 0))
    model.node("Scenery", rock + yard + join(pine.scaled(s).moved((x, y, 0)) for x, y, s in trees))


def add_drawbridge(model: Model, site: int) -> None:
    """The lifting arms are keyed. The deck hangs from them by two chains."""
    towers = [box((1.8, 1.5, 5), paint.STONE, (-1.15, y, 2.5), 0.08) for y in (-2.2, 2.2)]
    stones = [box((1.8, 3, SILL + 0.08), paint.SLATE, (-1.1, 0, SILL / 2 + 0.04))]
    stones.append(box((0.5, 3, 0.8), paint.STONE, (-1.0, 0, LINTEL - 0.8)))
    stones.append(box((0.9, 3, SILL - 0.09), paint.SLATE, (DECK + 0.1, 0, SILL / 2 - 0.045)))
    stones.append(box((0.6, 3, 0.28), paint.SLATE, (DECK + 0.85, 0, 0.14)))
    gate = add_compound(model, "Gate", towers + stones, site)
    roofs = join(
        cylinder(1.35, 1.6, paint.BRICK, (-1.15, y, 5.8), top=0, sides=8) for y in (-2.2, 2.2)
    )
    slits = join(box((0.1, 0.22, 0.8), paint.INK, (-0.27, y, 3.4)) for y in (-2.2, 2.2))
    moat = box((DECK - 0.1, 7.6, 0.06), paint.BLUE, (DECK / 2 - 0.25, 0, 0), 0.03)
    model.node("Moat and roofs", roofs + slits + moat, parent=site)

    planks = join(
        box((DECK / 9 - 0.02, 2.6, 0.16), paint.WOOD, ((i + 0.5) * DECK / 9, 0, 0), 0.02)
        for i in range(9)
    ) + join(box((DECK, 0.16, 0.18), paint.WOOD_DARK, (DECK / 2, y, 0)) for y in (-1.24, 1.24))
    deck = model.node(
        "Deck", planks, (0, 0, SILL), parent=site, extras={"mass": 120, "collider": "box"}
    )
    add_joint(model, "Deck hinge", ABOUT_Y, (gate, (0, 0, SILL)), (deck, ORIGIN))

    beams = [box((DECK + 0.5, 0.2, 0.24), paint.RED, (DECK / 2 - 0.3, y, 0)) for y in (-1.2, 1.2)]
    beams.append(box((0.24, 2.7, 0.24), paint.RED))
    arms = add_compound(model, "Arms", beams, site, (0, 0, LINTEL), mass=400, **KEYED)
    (angles,) = eased([(0, 0), (0.5, 0), (5, RAISED), (7, RAISED), (11, -3), (13, -3), (LOOP, 0)])
    model.key(CLIP, arms, TIMES, hpr=np.outer(angles, (0, 0, -1)))

    reach, top, bottom = DECK - 0.2, LINTEL - 0.12, SILL + 0.09
    pitch = (top - bottom) / LINKS
    hoop = ring(0.075, 0.028, paint.INK, sides=12).turned(p=90).scaled((1, 1, pitch / 0.155))
    hoops = hoop, hoop.turned(h=90)
    for side, y in ("Near", -1.2), ("Far", 1.2):
        above: tuple[int, ArrayLike] = arms, (reach, y, top - LINTEL)
        for i in range(LINKS):
            at, extras = (reach, y, top - (i + 0.5) * pitch), {"mass": 3, "angular_damping": 0.9}
            link = model.node(f"{side} link {i + 1}", hoops[i % 2], at, parent=site, extras=extras)
            add_joint(model, f"{side} pin {i + 1}", BALL, above, (link, (0, 0, pitch / 2)))
            above = link, (0, 0, -pitch / 2)
        add_joint(model, f"{side} shackle", BALL, above, (deck, (reach, y, bottom - SILL)))


def add_crane(model: Model, site: int) -> None:
    """The jib is keyed, and so is the length of the rope that the load hangs by."""
    height, reach, lowest = 7.2, 4.6, 6.05
    corners = [(-0.35, -0.35), (0.35, -0.35), (0.35, 0.35), (-0.35, 0.35)]
    mast = join(beam((x, y, 0.3), (x, y, height - 0.3), 0.11, paint.ORANGE) for x, y in corners)
    for level, side in itertools.product(range(8), range(4)):
        ends = [corners[side], corners[side - 1]][:: 1 if level % 2 else -1]
        low, high = (0.3 + (height - 0.6) * (level + up) / 8 for up in (0, 1))
        mast += beam((*ends[0], low), (*ends[1], high), 0.06, paint.ORANGE)
    foot = add_compound(model, "Mast", [box((1.8, 1.8, 0.4), paint.SLATE, (0, 0, 0.2))], site)
    model.node("Lattice", mast, parent=foot, extras={"mass": 0, "collider": "box"})

    jib = box((reach + 2.4, 0.4, 0.3), paint.ORANGE, (reach / 2 - 0.8, 0, 0))
    jib += box((0.9, 0.8, 0.8), paint.SLATE, (-1.6, 0, -0.2))
    jib += box((0.9, 0.9, 0.5), paint.WHITE, (0, 0, -0.02))
    jib += beam((0, 0, 0), (0.001, 0, 1.3), 0.14, paint.ORANGE)
    jib += join(beam((0, 0, 1.25), (x, 0, 0.15), 0.05, paint.INK) for x in (-1.8, reach - 0.6))
    jib += cylinder(0.55, 0.14, paint.INK, (0, 0, -0.32))
    extras = KEYED | {"mass": 900, "follow_ignore": ["Lattice"]}
    node = model.node("Jib", jib, (0, 0, height), (-100, 0, 0), parent=site, extras=extras)
    (angles,) = eased([(0, -100), (1.2, -100), (5.8, -10), (7.2, -10), (11.2, -100), (LOOP, -100)])
    model.key(CLIP, node, TIMES, hpr=np.outer(angles, (1, 0, 0)))

    under = reach * np.array([np.cos(np.radians(-100)), np.sin(np.radians(-100))])
    damped = {"mass": 60, "collider": "box", "linear_damping": 0.45, "angular_damping": 0.6}
    load = model.node("Load", crate(1.2), (*under, 0.6), parent=site, extras=damped)
    model.node("Hook", at=(0, 0, 0.6), parent=load)
    rope = {"follow_tether": "Hook", "follow_tether_length": lowest, "follow_tether_radius": 0.03}
    sheave = model.node("Sheave", at=(reach, 0, -0.15), parent=node, extras=rope)
    (lengths,) = eased([(0, lowest), (2.2, 3.4), (10.6, 3.4), (12.8, lowest), (LOOP, lowest)])
    model.builder.add_channel(0, sheave, "extras/follow_tether_length", TIMES, lengths.round(4))


def add_digger(model: Model, site: int) -> None:
    """Only the bucket is keyed. It drags the stick, the boom and the cab after it."""
    tracks = [box((2.4, 0.5, 0.55), paint.INK, (0, y, 0.28), 0.22) for y in (-0.7, 0.7)]
    base = add_compound(
        model, "Tracks", [*tracks, box((1.4, 1, 0.4), paint.SLATE, (0, 0, 0.4))], site
    )

    reach, height, tilt, heading = eased(DIG)
    cosine, sine = np.cos(np.radians(tilt)), np.sin(np.radians(tilt))
    out, up = reach - (LIP[0] * cosine - LIP[1] * sine), height - (LIP[0] * sine + LIP[1] * cosine)
    pins = np.column_stack(
        [out * np.cos(np.radians(heading)), out * np.sin(np.radians(heading)), up]
    )
    long, high = LIP[0], -LIP[1]
    plates = [box((long, 1.3, 0.05), paint.SLATE, (long / 2, 0, 0.025 - high), 0.02)]
    plates.append(box((0.06, 1.3, high), paint.SLATE, (0.03, 0, -high / 2), 0.02))
    for y in -0.62, 0.62:
        plates.append(
            box((long - 0.1, 0.06, 0.5), paint.SLATE, (long / 2 - 0.05, y, 0.25 - high), 0.02)
        )
    bucket = add_compound(model, "Bucket", plates, site, pins[0], mass=400, friction=0.2, **KEYED)
    turns = np.column_stack([heading, 0 * tilt, -tilt])
    model.key(CLIP, bucket, TIMES, at=pins, hpr=turns)

    pivot, shoulder, elbow = np.array([(0, 0, 0.65), (0.55, 0, 1.2), (0.95, 0, 3.6)])
    house = box((1.7, 1.6, 0.6), paint.YELLOW, (-0.3, 0, 0.3), 0.1)
    house += box((0.9, 0.56, 0.85), paint.CYAN_GLOW, (-0.05, -0.5, 1), 0.08)
    house += box((1, 0.66, 0.1), paint.YELLOW, (-0.05, -0.5, 1.45))
    house += cylinder(0.07, 0.6, paint.INK, (-0.85, 0.45, 0.85))
    free = {"mass": 25, "collider": "hull"}
    cab = model.node("Cab", house, pivot, parent=site, extras=free | {"follow_ignore": ["Stick"]})
    add_joint(model, "Turntable", ABOUT_Z, (base, pivot), (cab, ORIGIN))
    last, start = cab, pivot
    pin = cylinder(0.2, 0.44, paint.INK).turned(p=90)
    for name, near, far, width in ("Boom", shoulder, elbow, 0.34), ("Stick", elbow, pins[0], 0.26):
        arm = beam(ORIGIN, (far - near).tolist(), width, paint.YELLOW) + pin
        part = model.node(name, arm, near, parent=site, extras=free)
        add_joint(model, f"{name} pin", ABOUT_Y, (last, near - start), (part, ORIGIN))
        last, start = part, near
    add_joint(model, "Bucket pin", ABOUT_Y, (last, pins[0] - start), (bucket, ORIGIN))
    add_trough(model, site)


def add_trough(model: Model, site: int) -> None:
    """What the digger tips on the chute rolls back into the trough, so the work never ends."""
    length, fall = END_WALL - 1.8, float(np.degrees(np.arctan(SLOPE)))
    bed = box((length, 1.5, 0.2), paint.SAND_DARK, (-length / 2, 0, -0.1), 0)
    pieces = [bed.turned(r=fall).moved((END_WALL, 0, 0.03))]
    pieces.append(box((0.16, 1.76, 0.8), paint.BRICK, (END_WALL + 0.08, 0, 0.4)))
    pieces.append(box((length, 0.16, 0.55), paint.BRICK, (END_WALL - length / 2, -0.8, 0.275)))
    pieces.append(box((length, 0.16, 0.6), paint.BRICK, (END_WALL - length / 2, 0.8, 0.3)))
    pieces.append(box((0.16, 1.76, 0.7), paint.BRICK, (END_WALL - length - 0.08, 0, 0.35)))
    chute = [box((2.6, 3.1, 0.1), paint.TEAL, (0, 1.55, 0), 0.02)]
    chute += [box((0.12, 3.1, 0.55), paint.TEAL, (x, 1.55, 0.22)) for x in (-1.3, 1.3)]
    chute.append(box((2.7, 0.12, 0.7), paint.TEAL, (0, 3.1, 0.3)))
    pieces += [piece.turned(p=4).moved((END_WALL - 1.25, 0.85, 0.58)) for piece in chute]
    pieces += [box((0.16, 0.16, 0.75), paint.SLATE, (x, 3.7, 0.37)) for x in (2.8, END_WALL - 0.1)]
    trough = add_compound(model, "Trough", pieces, site)
    # Balls that the bucket heaps up against the end would spill over the walls.
    corner, fenced = np.array([END_WALL + 0.1, -0.8, 0.5]), {"mass": 0, "collider": "box"}
    for name, run in ("Side fence", (-1.2, 0, 0)), ("End fence", (0, 1.6, 0)):
        feet = np.linspace(corner, corner + run, 6)
        bars = join(beam(foot, foot + np.array([0, 0, 1.3]), 0.04, paint.SLATE) for foot in feet)
        rail = beam(feet[0], feet[-1], 0.06, paint.SLATE).moved((0, 0, 1.3))
        model.node(name, bars + rail, parent=trough, extras=fenced)
    paints = paint.RED, paint.BLUE, paint.WHITE, paint.PURPLE, paint.GREEN
    balls = [sphere(0.17, colour, sides=16) for colour in paints]
    for i in range(BALLS):
        back, y = 0.18 + 0.35 * (i // 4), 0.35 * (i % 4 - 1.5)
        at, extras = (END_WALL - back, y, 0.205 + SLOPE * back), {"mass": 2, "collider": "sphere"}
        model.node(f"Ball {i + 1}", balls[i % 5], at, parent=site, extras=extras)
