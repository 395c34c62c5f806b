"""The formation of the `crowd` demo: 1,000 places, in 25 rings of 40.

Only the rings are keyed, and the places ride on them. That keeps the file small.
"""

import numpy as np

from . import palette as paint
from .kit import Model, y_up
from .shapes import Floats, join, lathe, ring, sphere

CLIP, LOOP = "Show", 24.0  # seconds
RINGS, PLACES = 25, 40
KEY_RATE = 4  # keys a second
HEIGHT = 10.0  # of the formation's middle
ALONG = np.linspace(-1, 1, RINGS)  # each ring's place on the spine that they are threaded on


def figure(spine: Floats, radius: Floats | float, bend: float = 0, tilt: float = 0) -> Floats:
    """Per ring: metres along the spine, radius, and the spine's curvature and tilt in radians."""
    return np.stack(np.broadcast_arrays(spine, radius, bend, tilt))


GLOBE = figure(8 * np.sin(1.2 * ALONG), 8 * np.cos(1.2 * ALONG), tilt=0.3)
FUNNEL = figure(7 * ALONG, 3 + 2.2 * (ALONG + 1) ** 2)
RIPPLE = figure(1.3 * np.sin(5 * ALONG) - 3, 9 + 6 * ALONG)
VASE = figure(8 * ALONG, 4.6 + 1.6 * np.cos(5 * ALONG))
TORUS = figure(8 * np.pi * ALONG * (RINGS - 1) / RINGS, 3.0, bend=1 / 8, tilt=-0.85)
FIGURES = [(0, GLOBE), (3, GLOBE), (5.5, FUNNEL), (6.5, FUNNEL), (9, RIPPLE), (10.5, RIPPLE)]
FIGURES += [(13.5, VASE), (17.5, TORUS), (20, TORUS), (LOOP, GLOBE)]


def build() -> Model:
    model = Model()
    times = np.arange(LOOP * KEY_RATE + 1) / KEY_RATE
    centers, turns, radii = (np.stack(keys, axis=1) for keys in zip(*map(pose, times), strict=True))
    for number in range(RINGS):
        hoop = model.node(f"Ring {number}", at=centers[number, 0], hpr=turns[number, 0])
        scales = np.round(np.repeat(radii[number, :, None], 3, axis=1), 4)
        model.builder.json["nodes"][hoop]["scale"] = scales[0].tolist()
        model.key(CLIP, hoop, times, at=centers[number], hpr=turns[number])
        model.builder.add_channel(0, hoop, "scale", times, scales)
        spinner = model.node(f"Spinner {number}", parent=hoop)
        quarters = 4  # every ring turns once in a loop
        spin = [(90 * quarter + 4.5 * number, 0, 0) for quarter in range(quarters + 1)]
        model.key(CLIP, spinner, np.linspace(0, LOOP, quarters + 1), hpr=spin)
        for place in range(PLACES):
            angle = 2 * np.pi * place / PLACES
            model.builder.add_node(
                f"Place {number * PLACES + place}",
                parent=spinner,
                translation=np.round(y_up((np.cos(angle), np.sin(angle), 0)), 3),
                rotation=np.round((0, np.sin(angle / 2), 0, np.cos(angle / 2)), 5),
            )

    dart = lathe([(0, -0.28), (0.24, -0.12), (0, 0.5)], paint.WHITE, sides=4).turned(p=-90)
    model.node("Dart", dart)
    floor = join(
        lathe([(radius + 4, 0), (radius, 0)], (paint.SAND, paint.SAND_DARK)[band % 2], sides=64)
        for band, radius in enumerate(range(0, 20, 4))
    )
    floor += lathe([(0, -1.5), (21, -1.5), (21, -0.1), (20.9, 0), (20, 0)], paint.SLATE, sides=64)
    model.node("Floor", floor, extras={"mass": 0, "collider": "hull", "friction": 8})
    stripe = ring(2.2, 0.3, paint.YELLOW_GLOW, sides=40).turned(20, 25)
    model.node("Ball", sphere(2.3, paint.INK, sides=40) + stripe)
    sweep = [(17, -3, 5), (6, -6.5, 11), (-7, -5, 14), (-17, 2, 9), (-5, 5, 6), (9, 6, 12)] * 2
    model.key(
        CLIP,
        model.node("Sweep", at=sweep[0]),
        np.linspace(0, LOOP, len(sweep) + 1),
        at=[*sweep, sweep[0]],
        interpolation="CUBICSPLINE",
    )
    return model


def pose(time: float) -> tuple[Floats, Floats, Floats]:
    """The rings' centres, turns and radii at `time`, eased from one figure to the next."""
    stage = np.interp(time, [start for start, _ in FIGURES], np.arange(len(FIGURES)))
    index = min(int(stage), len(FIGURES) - 2)
    ease = 0.5 - 0.5 * np.cos(np.pi * (stage - index))
    spine, radii, bend, tilt = FIGURES[index][1] * (1 - ease) + FIGURES[index + 1][1] * ease
    angle = spine * bend
    # An arc in the XZ plane. sinc keeps it finite as the curvature goes to 0.
    x, z = spine * angle / 2 * np.sinc(angle / (2 * np.pi)) ** 2, spine * np.sinc(angle / np.pi)
    centers = np.column_stack([x - x.mean(), -z * np.sin(tilt), HEIGHT + z * np.cos(tilt)])
    lowest = np.min(centers[:, 2] - radii * np.sqrt(1 - (np.cos(tilt) * np.cos(angle)) ** 2))
    centers[:, 2] += np.logaddexp(0, 0.8 - lowest)  # rises smoothly to keep off the floor
    return centers, np.degrees(np.column_stack([0 * tilt, tilt, angle])), radii
