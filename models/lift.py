"""The README's example: an Empty that rises and sinks, and a platform to follow it."""

from .kit import Model
from .palette import BLUE
from .shapes import box


def build() -> Model:
    model = Model()
    model.node("Platform", box((2, 2, 0.2), BLUE))
    places = [(0, 0, 0), (1, 0, 3), (0, 0, 0)]
    model.key("Rise", model.node("Lift"), [0, 2, 4], at=places, interpolation="CUBICSPLINE")
    return model
