"""Animations: the channels that move nodes or key their custom properties."""

import re
from typing import cast

import numpy as np
from numpy.typing import NDArray

from followrig.base.errors import FollowRigError
from followrig.formats.accessors import Accessors
from followrig.formats.document import INTERPOLATIONS, VISIBLE, Channel, Clip, Property
from followrig.formats.extensions import POINTER, VISIBILITY
from followrig.formats.fields import JsonObject, errors_in, quote
from followrig.formats.limits import MAX_KEYS
from followrig.formats.nodes import SHORTEST_QUATERNION

_WIDTHS = {"translation": 3, "rotation": 4, "scale": 3, "extras": 1}
_PLAYED = re.compile(
    r"/nodes/([0-9]{1,18})/"
    rf"(?:(translation|rotation|scale)|extras/(.+)|(extensions/{VISIBILITY}/visible))"
)
_LOOKS = re.compile(
    r"/(materials|cameras|extensions/KHR_lights_punctual)/.*|/(nodes|meshes)/[0-9]+/weights.*"
)
"""What is known, and left unplayed because it moves nothing."""


def read_clips(
    root: JsonObject, accessors: Accessors, node_count: int
) -> tuple[tuple[Clip, ...], list[str]]:
    """The clips, and a warning for each unknown path that a channel has."""
    reader = _ClipReader(accessors, node_count)
    animations = root.children("animations")
    reader.check_size(animations)
    clips = tuple(reader.clip(animation, index) for index, animation in enumerate(animations))
    return clips, [
        f"{place} keys {quote(path)}, which is not known and is not played"
        for path, place in reader.unknown.items()
    ]


class _ClipReader:
    """Decodes each accessor once, however many channels share it."""

    def __init__(self, accessors: Accessors, node_count: int) -> None:
        self._accessors, self._node_count = accessors, node_count
        self.unknown: dict[str, str] = {}
        """Paths, and the first place that has each."""
        self._times: dict[int, NDArray[np.float32]] = {}
        self._values: dict[tuple[int, bool, bool], NDArray[np.float32]] = {}

    def check_size(self, animations: list[JsonObject]) -> None:
        keys = 0
        for animation in animations:
            for channel, sampler in _channels(animation):
                keys += self._accessors.shape(self._accessor(sampler, "input"))[0]
                if keys > MAX_KEYS:
                    raise FollowRigError(
                        f"{channel.place} brings the file to {keys:,} keys;"
                        f" the limit is {MAX_KEYS:,}"
                    )

    def clip(self, animation: JsonObject, index: int) -> Clip:
        channels: dict[tuple[int, Property, str], Channel] = {}
        duration = 0.0
        for channel, sampler in _channels(animation):
            times = self._read_times(sampler)
            duration = max(duration, float(times[-1]))  # an ignored channel still takes its time
            aim = self._aim(channel.child("target"))
            if aim is None:
                continue
            node, name, key = aim
            if name == "extras" and self._accessors.shape(self._accessor(sampler, "output"))[1] > 1:
                channels.update(self._components(node, key, sampler, times))
                continue
            interpolation = sampler.choice("interpolation", INTERPOLATIONS, "LINEAR")
            values = self._read_values(sampler, _WIDTHS[name], len(times), name == "rotation")
            channels[aim] = Channel(node, name, interpolation, times, values, key)
        title = animation.text("name", "") or f"animation_{index}"
        return Clip(title, tuple(channels.values()), duration)

    def _components(
        self, node: int, key: str, sampler: JsonObject, times: NDArray[np.float32]
    ) -> dict[tuple[int, Property, str], Channel]:
        """A keyed vector property, as one channel a component: `key/0`, `key/1` and so on."""
        width = self._accessors.shape(self._accessor(sampler, "output"))[1]
        values = self._read_values(sampler, width, len(times), rotation=False)
        interpolation = sampler.choice("interpolation", INTERPOLATIONS, "LINEAR")
        return {
            (node, "extras", f"{key}/{i}"): Channel(
                node, "extras", interpolation, times, values[..., i : i + 1], f"{key}/{i}"
            )
            for i in range(width)
        }

    def _accessor(self, sampler: JsonObject, key: str) -> int:
        return sampler.index(key, len(self._accessors), "accessors")

    def _aim(self, target: JsonObject) -> tuple[int, Property, str] | None:
        """(node, property, key), or None for what we do not play: morphs, materials and so on."""
        path = target.text("path")
        if path == "pointer":
            extension = target.child("extensions").child(POINTER)
            pointer = extension.text("pointer")
            match = _PLAYED.fullmatch(pointer)
            if match is None:
                if not _LOOKS.fullmatch(pointer):
                    self.unknown.setdefault(pointer, target.place)
                return None
            if int(match[1]) >= self._node_count:
                raise extension.wrong("pointer", f"aimed at one of the {self._node_count} nodes")
            key = VISIBLE if match[4] else (match[3] or "").replace("~1", "/").replace("~0", "~")
            return int(match[1]), cast(Property, match[2] or "extras"), key
        known = path in ("translation", "rotation", "scale")
        if not known and path != "weights":
            self.unknown.setdefault(path, target.place)
        if "node" not in target:
            return None
        node = target.index("node", self._node_count, "nodes")
        return (node, cast(Property, path), "") if known else None

    def _read(self, sampler: JsonObject, key: str) -> NDArray[np.float32]:
        with errors_in(sampler.at(key)):
            values = self._accessors.read(self._accessor(sampler, key))
        return values.astype(np.float32, copy=False)

    def _read_times(self, sampler: JsonObject) -> NDArray[np.float32]:
        index = self._accessor(sampler, "input")
        if index not in self._times:
            if self._accessors.shape(index)[1] != 1:
                raise sampler.wrong("input", "the index of a SCALAR accessor")
            times = self._read(sampler, "input")[:, 0]
            if not (times[1:] > times[:-1]).all():
                times = _part_twins(times, f"{sampler.at('input')}: accessors[{index}]")
            times.flags.writeable = False
            self._times[index] = times
        return self._times[index]

    def _read_values(
        self, sampler: JsonObject, width: int, keys: int, rotation: bool
    ) -> NDArray[np.float32]:
        index = self._accessor(sampler, "output")
        cubic = sampler.data.get("interpolation") == "CUBICSPLINE"
        place = f"{sampler.at('output')}: accessors[{index}]"
        found, wanted = self._accessors.shape(index), (keys * (3 if cubic else 1), width)
        if found != wanted:
            raise FollowRigError(
                f"{place} has {found[0]:,} elements of {found[1]} numbers,"
                f" but its {keys:,} keys need {wanted[0]:,} of {width}"
            )
        cache_key = index, rotation, cubic
        if cache_key not in self._values:
            values = self._read(sampler, "output").reshape((keys, 3, width) if cubic else wanted)
            if rotation:
                poses = values[:, 1] if cubic else values
                lengths = np.sqrt(np.einsum("ij,ij->i", poses, poses, dtype=np.float64))
                if lengths.min() < SHORTEST_QUATERNION:
                    raise FollowRigError(
                        f"{place} has a rotation of zero length at key {lengths.argmin()}"
                    )
                if not cubic:  # a spline's tangents are in the scale of its values
                    values /= lengths[:, None]
            values.flags.writeable = False
            self._values[cache_key] = values
        return self._values[cache_key]


def _channels(animation: JsonObject) -> list[tuple[JsonObject, JsonObject]]:
    samplers = animation.children("samplers")
    return [
        (channel, samplers[channel.index("sampler", len(samplers), "samplers")])
        for channel in animation.children("channels")
    ]


def _part_twins(times: NDArray[np.float32], place: str) -> NDArray[np.float32]:
    """Two keys at one time are a cut: the first moves back by the least that float32 allows."""
    parted = times.copy()
    twins = np.flatnonzero(times[1:] == times[:-1])
    with np.errstate(over="ignore"):
        parted[twins] = np.nextafter(times[twins], np.float32(-np.inf))
    wrong = np.flatnonzero((parted[1:] <= parted[:-1]) | np.isinf(parted[:-1]))
    if len(wrong):
        key = wrong[0] + 1
        raise FollowRigError(
            f"{place} has keys out of order: key {key} at {times[key]:g} s"
            f" comes after {times[key - 1]:g} s"
        )
    return parted
