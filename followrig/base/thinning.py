"""Drops the keys that interpolation can do without. The Blender add-on carries a copy."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from followrig.base.transforms import Track

Key = TypeVar("Key", bound=Hashable)
_Numbers = NDArray[np.float64]


class Lever(NamedTuple):
    """How an error in a node's keys shows in the world."""

    unit: float
    """Metres, for one unit of its translation."""
    reach: float
    """Metres from its origin to the farthest thing that it carries."""


def thin(
    times: _Numbers,
    tracks: Mapping[Key, Track],
    parents: Mapping[Key, Key | None],
    levers: Mapping[Key, Lever],
    tolerance: float,
    *,
    slerp: bool,
    rest: Track | None = None,
) -> dict[Key, NDArray[np.intp]]:
    """The keys to keep of each track, so that nothing strays by more than `tolerance` metres.

    Errors add up along a chain, so its nodes share the tolerance. `tracks` come parents first, and
    `parents` gives the nearest one above each. Rotations go by `slerp`, or else by component. A
    track that can stay at `rest` keeps no key.
    """
    heights = dict.fromkeys(tracks, 1)
    for node in reversed(list(tracks)):
        if (parent := parents[node]) is not None:
            heights[parent] = max(heights[parent], heights[node] + 1)
    spent: dict[Key | None, _Numbers] = {None: np.zeros(len(times))}
    kept = {}
    for node, track in tracks.items():
        above = spent[parents[node]]
        allowed = (tolerance - above) / heights[node]
        if rest is not None and ((errors := distance(track, rest, levers[node])) <= allowed).all():
            kept[node] = np.empty(0, np.intp)
        else:
            kept[node], errors = _simplified(times, track, levers[node], allowed, slerp)
        spent[node] = above + errors
    return kept


def distance(one: Track, other: Track, lever: Lever) -> _Numbers:
    """At each key, the most by which anything that the node carries differs, in metres."""
    apart = np.linalg.norm(one[0] - other[0], axis=1)
    # Unit quaternions that are a chord c apart move a point by at most 2 c times its distance.
    chord = np.minimum(*(np.linalg.norm(one[1] + sign * other[1], axis=1) for sign in (1, -1)))
    stretch = np.abs(one[2] - other[2]) / (np.abs(one[2]).max(0) + 1e-30)
    result: _Numbers = apart * lever.unit + (2 * chord + stretch.max(1)) * lever.reach
    return result


def _simplified(
    times: _Numbers, track: Track, lever: Lever, allowed: _Numbers, slerp: bool
) -> tuple[NDArray[np.intp], _Numbers]:
    """Ramer-Douglas-Peucker: split each span at its worst key. Also gives the errors left."""
    last = len(times) - 1
    kept, errors, spans = {0, last}, np.zeros(len(times)), [(0, last)]
    while spans:
        start, end = spans.pop()
        if end - start < 2:
            continue
        inside = slice(start + 1, end)
        shares = ((times[inside] - times[start]) / (times[end] - times[start]))[:, None]
        guess = _between(track, start, end, shares, slerp)
        found = distance((track[0][inside], track[1][inside], track[2][inside]), guess, lever)
        if (found <= allowed[inside]).all():
            errors[inside] = found
        else:
            worst = start + 1 + int((found - allowed[inside]).argmax())
            kept.add(worst)
            spans += [(start, worst), (worst, end)]
    return np.array(sorted(kept), np.intp), errors


def _between(track: Track, start: int, end: int, shares: _Numbers, slerp: bool) -> Track:
    places, turns, scales = track
    first, second, weights = turns[start], turns[end], (1 - shares, shares)
    if slerp:
        second = second * np.copysign(1, first @ second)
        angle = max(np.arccos(min(first @ second, 1)), 1e-6)
        weights = np.sin(angle * (1 - shares)), np.sin(angle * shares)
    turn = weights[0] * first + weights[1] * second
    return (
        places[start] + shares * (places[end] - places[start]),
        turn / (np.linalg.norm(turn, axis=1, keepdims=True) + 1e-30),
        scales[start] + shares * (scales[end] - scales[start]),
    )
