"""Checked reads of the numbers in KHR and OMI physics."""

import math

from followrig.formats.fields import FLOAT32_MAX, JsonObject
from followrig.formats.physics import Vector

LARGEST = 1e12
"""Of any amount. Bullet's single precision overflows when it multiplies larger ones."""


def number(data: JsonObject, key: str, default: float, low: float = -LARGEST) -> float:
    """Exporters write the largest float for "no limit", so what is larger than we take is cut."""
    if key not in data:
        return float(default)
    value = data.data[key]
    if type(value) not in (int, float) or not abs(value) <= 1.01 * FLOAT32_MAX or value < 0 <= low:
        raise data.wrong(key, "a number of at least 0" if low == 0 else "a finite number")
    return float(min(max(value, low), LARGEST))


def positive(data: JsonObject, key: str, default: float) -> float:
    if (value := number(data, key, default)) <= 0:
        raise data.wrong(key, "a number above 0")
    return value


def unlimited(data: JsonObject, key: str) -> float:
    """Infinite if it is absent or, as OMI spells it, negative. Godot may also write 1e99999."""
    value = math.inf if data.data.get(key) == math.inf else number(data, key, math.inf)
    return value if 0 <= value < LARGEST else math.inf


def vector(data: JsonObject, key: str, size: int = 3, low: float = -LARGEST) -> Vector | None:
    if key not in data:
        return None
    values = tuple(map(float, data.numbers(key, size)))
    if not low <= min(values) <= max(values) <= LARGEST:
        raise data.wrong(key, f"{size} numbers from {low:g} to {LARGEST:g}")
    return values
