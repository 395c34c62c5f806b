"""State as a tree of plain values, which shares nothing that can change with the live objects.

A container, vector or reference becomes a tuple that starts with its tag. Numbers, text, arrays,
transforms and settings are leaves.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from panda3d import core
from panda3d.core import NodePath, PandaNode, TransformState

from followrig.base.saved import SAVED
from followrig.base.settings import Settings
from followrig.base.vectors import Vector
from followrig.bullet.bodies import Bodies, Body

_VECTORS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (Vector, core.LVecBase3f, core.LVector3f, core.LPoint3f, core.LQuaternionf)
}
_LEAVES = {type(None), bool, int, float, str, TransformState}
_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}


class Packer:
    """`nodes` and `things` give the place in the snapshot's lists of all that is referred to."""

    def __init__(self, nodes: Mapping[Any, int], things: Mapping[int, int]) -> None:
        self._nodes, self._things = nodes, things

    def pack(self, value: Any) -> Any:
        kind, name = type(value), type(value).__name__
        if kind in _LEAVES or isinstance(value, Settings):
            return value
        if isinstance(value, np.ndarray | np.generic):
            return value.copy() if isinstance(value, np.ndarray) else value.item()
        if name in _VECTORS:
            return name, *value
        if kind is core.LMatrix4f:
            return name, *(x for row in value for x in row)
        if kind is Body:
            return "body", self._nodes.get(value.node, -1)
        if isinstance(value, PandaNode):
            return "node", self._nodes.get(value, -1)
        if kind is set:
            return name, *sorted(map(self.pack, value))
        if name in _CONTAINERS:
            return name, *map(self.pack, value)
        if isinstance(value, dict):
            return "dict", *(self.pack(part) for item in value.items() for part in item)
        if id(value) in self._things:
            return "thing", self._things[id(value)]
        if SAVED.get(name) is not kind:
            raise TypeError(f"a snapshot cannot hold a {name}: mark it @saved, or leave it out")
        return name, *(p for f in _fields(kind) for p in (f, self.pack(getattr(value, f))))


class Unpacker:
    """What is referred to but gone becomes None, and takes a dict's entry or a set's with it."""

    def __init__(self, bodies: Bodies, nodes: Sequence[Any], things: Sequence[object]) -> None:
        self._bodies, self._nodes, self._things = bodies, nodes, things
        self.lacks = 0
        """How many references so far were to something that has gone since the snapshot."""

    def unpack(self, tree: Any) -> Any:
        if type(tree) is not tuple:
            return tree.copy() if isinstance(tree, np.ndarray) else tree
        tag, *parts = tree
        if tag in _VECTORS:
            return _VECTORS[tag](*parts)
        if tag == "LMatrix4f":
            return core.LMatrix4f(*parts)
        if tag in ("body", "node", "thing"):
            return self._find(tag, *parts)
        if tag == "dict":
            pairs = zip(map(self.unpack, parts[::2]), map(self.unpack, parts[1::2]), strict=True)
            return {key: value for key, value in pairs if _whole(key)}
        if tag in _CONTAINERS:
            items = map(self.unpack, parts)
            return _CONTAINERS[tag](filter(_whole, items) if tag == "set" else items)
        return SAVED[tag](**dict(zip(parts[::2], map(self.unpack, parts[1::2]), strict=True)))

    def _find(self, tag: str, place: int) -> object:
        if place < 0:
            return None  # It had gone already.
        found: Any = (self._things if tag == "thing" else self._nodes)[place]
        self.lacks += found is None
        if tag != "body" or found is None:
            return found
        return self._bodies.find(found) or self._bodies.track(tag, NodePath.any_path(found))


def _whole(key: object) -> bool:
    return key is not None and not (isinstance(key, tuple) and any(k is None for k in key))


def _fields(kind: Any) -> Sequence[str]:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(kind.__match_args__)
