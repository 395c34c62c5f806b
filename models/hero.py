"""The grapple player's robot: 1.7 m tall, standing on its origin and facing +Y."""

from . import palette as paint
from .kit import Model
from .shapes import beam, box, capsule, cylinder, join, sphere


def build() -> Model:
    model = Model()
    head = box((0.78, 0.68, 0.6), paint.WHITE, (0, 0, 1.38), 0.2)
    head += box((0.6, 0.2, 0.32), paint.INK, (0, 0.27, 1.38), 0.09)
    head += cylinder(0.02, 0.2, paint.INK, (-0.2, -0.1, 1.74), sides=6)
    head += sphere(0.07, paint.RED_GLOW, (-0.2, -0.1, 1.86), 10)
    trunk = box((0.62, 0.5, 0.66), paint.RED, (0, 0, 0.78), 0.18)
    trunk += box((0.5, 0.52, 0.1), paint.WHITE, (0, 0, 0.66))
    reel = cylinder(0.25, 0.36, paint.INK) + join(
        cylinder(0.3, 0.05, paint.YELLOW, (0, 0, z)) for z in (-0.19, 0.19)
    )
    sides = join(
        capsule(0.055, 0.2, paint.CYAN_GLOW, (0.13 * x, 0.34, 1.39), 8)
        + cylinder(0.16, 0.1, paint.RED).turned(r=90).moved((0.4 * x, 0, 1.38))
        + cylinder(0.09, 0.4, paint.INK, (0.17 * x, 0, 0.34), sides=10)
        + box((0.25, 0.4, 0.2), paint.RED, (0.18 * x, 0.05, 0.1), 0.08)
        for x in (-1, 1)
    )
    arms = beam((-0.3, 0, 0.98), (-0.47, 0.03, 0.62), 0.13, paint.INK)
    arms += sphere(0.12, paint.WHITE, (-0.48, 0.03, 0.58), 12)
    arms += beam((0.3, 0, 0.95), (0.55, 0.15, 1.1), 0.13, paint.INK)
    body = head + trunk + reel.turned(r=90).moved((0, -0.42, 0.85)) + sides + arms
    hero = model.node("Hero", body)
    launcher = cylinder(0.13, 0.34, paint.YELLOW, (0, 0, -0.15), top=0.16, sides=12)
    model.node("Hand", launcher, (0.58, 0.17, 1.38), parent=hero)
    return model
