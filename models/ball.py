"""A ball 1 m in radius, for throwing. Its stripe shows it spin."""

from .kit import Model
from .palette import ORANGE, WHITE
from .shapes import lathe, sphere


def build() -> Model:
    model = Model()
    stripe = lathe([(0.975, -0.25), (1.008, 0), (0.975, 0.25)], WHITE, sides=24, smooth=True)
    model.node("Ball", sphere(1, ORANGE) + stripe)
    return model
