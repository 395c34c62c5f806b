"""Cuts a sampler's keys to a span of time, with no change in the curve."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from followrig.base.spatial import Array


def trimmed(
    times: Array, values: NDArray[Any], interpolation: str, seconds: float, period: float | None
) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """Keys from 0 to `seconds`, both included. With a `period`, the curve repeats from 0.

    `values` is (keys, 1, width), or for CUBICSPLINE (keys, 3, width).
    """
    period = period or seconds
    if interpolation == "CUBICSPLINE":  # outer tangents count once there are keys beyond them
        values = values.copy()
        values[0, 0] = values[-1, 2] = 0
    passes: list[NDArray[np.float32]] = []
    rows = []
    for lap in range(max(math.ceil(seconds / period - 1e-6), 1)):
        end = min(period, seconds - lap * period)
        inside = (times > 0) & (times < end)
        ends = [_key_at(times, values, interpolation, time) for time in (0.0, end)]
        if passes:  # two keys at one time are a cut, which glTF spells as two that nearly are
            passes[-1][-1] = np.nextafter(passes[-1][-1], np.float32(0))
        passes.append((np.r_[0, times[inside], end] + lap * period).astype(np.float32))
        rows += [ends[0][None], values[inside], ends[1][None]]
    when, first = np.unique(np.concatenate(passes), return_index=True)
    return when, np.concatenate(rows)[first].astype(values.dtype)


def _key_at(times: Array, values: NDArray[Any], interpolation: str, time: float) -> NDArray[Any]:
    after = int(np.searchsorted(times, np.float32(time), "right"))
    key: NDArray[Any] = values[max(after - 1, 0)].copy()
    cubic = interpolation == "CUBICSPLINE"
    if interpolation == "STEP" or (after and times[after - 1] == np.float32(time)):
        return key
    if after in (0, len(times)):
        return key * np.array([[0], [1], [0]]) if cubic else key
    span = times[after] - times[after - 1]
    u = (time - times[after - 1]) / span
    if not cubic:
        return np.asarray(key + (values[after].astype(float) - key) * u)
    (_, a, leaving), (arriving, b, _) = key, values[after]
    # The Hermite curve as a + m u + c u^2 + d u^3.
    m, n = leaving * span, arriving * span
    c, d = 3 * (b - a) - 2 * m - n, 2 * (a - b) + m + n
    slope = (m + (2 * c + 3 * d * u) * u) / span
    return np.array([slope, a + (m + (c + d * u) * u) * u, slope])
