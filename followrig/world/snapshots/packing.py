"""State as a tree of plain values, which shares nothing that can change with the live objects.

A container, vector or reference becomes a sequence that starts with its tag, and a `@saved` class
becomes a record: a dict of its tag and fields. Numbers, text, arrays, transforms and settings are
leaves.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from panda3d import core
from panda3d.core import NodePath, PandaNode, TransformState

from followrig.base.saved import BY_CLASS, BY_TAG, TAG
from followrig.base.settings import Settings
from followrig.base.vectors import Vector
from followrig.bullet.bodies import Bodies, Body

_VECTORS: dict[str, Any] = {
    "Vector": Vector,
    "LVecBase3f": core.LVecBase3f,
    "LVector3f": core.LVector3f,
    "LPoint3f": core.LPoint3f,
    "LQuaternionf": core.LQuaternionf,
}
_VECTOR_TAGS = {kind: tag for tag, kind in _VECTORS.items()}
_LEAVES = {type(None), bool, int, float, str, TransformState}
_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}


class Packer:
    """`nodes` and `things` give the place in the snapshot's lists of all that is referred to."""

    def __init__(self, nodes: Mapping[Any, int], things: Mapping[int, int]) -> None:
        self._nodes, self._things = nodes, things

    def pack(self, value: Any) -> Any:
        kind = type(value)
        if kind in _LEAVES or isinstance(value, Settings):
            return value
        if kind in BY_CLASS:
            return self.record(value)
        if kind is list or kind is tuple:
            return kind.__name__, *map(self.pack, value)
        if isinstance(value, np.ndarray | np.generic):
            return value.copy() if isinstance(value, np.ndarray) else value.item()
        if kind in _VECTOR_TAGS:
            return _VECTOR_TAGS[kind], *value
        if kind is core.LMatrix4f:
            return "LMatrix4f", *(x for row in value for x in row)
        if kind is Body:
            return "body", self._nodes.get(value.node, -1)
        if isinstance(value, PandaNode):
            return "node", self._nodes.get(value, -1)
        if kind is set:
            return "set", *sorted(map(self.pack, value))
        if isinstance(value, dict):
            return "dict", *(self.pack(part) for item in value.items() for part in item)
        if id(value) in self._things:
            return "thing", self._things[id(value)]
        raise TypeError(
            f"a snapshot cannot hold a {kind.__name__}: mark it @saved, or leave it out"
        )

    def record(self, value: Any) -> dict[str, Any]:
        declared = next(BY_CLASS[kind] for kind in type(value).__mro__ if kind in BY_CLASS)
        fields = {key: self.pack(getattr(value, name)) for key, name in declared.attributes.items()}
        return {TAG: declared.tag} | fields


class Unpacker:
    """What is referred to but gone becomes None, and takes a dict's entry or a set's with it.

    Nothing misses the nodes at the places in `spare`.
    """

    def __init__(
        self,
        bodies: Bodies | None = None,
        nodes: Sequence[Any] = (),
        things: Sequence[object] = (),
        spare: Collection[int] = (),
    ) -> None:
        self._bodies, self._nodes, self._things, self._spare = bodies, nodes, things, spare
        self.lacks = 0
        """How many references so far were to something that has gone since the snapshot."""

    def unpack(self, tree: Any) -> Any:
        if type(tree) is dict:
            declared = BY_TAG[tree[TAG]]
            return declared.kind(**{k: self.unpack(v) for k, v in declared.read(tree).items()})
        if type(tree) is not tuple and type(tree) is not list:
            return tree.copy() if isinstance(tree, np.ndarray) else tree
        tag, *parts = tree
        if tag in ("body", "node", "thing"):
            return self._find(tag, *parts)
        if tag in _VECTORS:
            return _VECTORS[tag](*parts)
        if tag == "LMatrix4f":
            return core.LMatrix4f(*parts)
        if tag == "dict":
            pairs = zip(map(self.unpack, parts[::2]), map(self.unpack, parts[1::2]), strict=True)
            return {key: value for key, value in pairs if _whole(key)}
        items = map(self.unpack, parts)
        return _CONTAINERS[tag](filter(_whole, items) if tag == "set" else items)

    def _find(self, tag: str, place: int) -> object:
        if place < 0:
            return None  # It had gone already.
        found: Any = (self._things if tag == "thing" else self._nodes)[place]
        self.lacks += found is None and (tag == "thing" or place not in self._spare)
        if tag != "body" or found is None or self._bodies is None:
            return found
        return self._bodies.find(found) or self._bodies.track(tag, NodePath.any_path(found))


def _whole(key: object) -> bool:
    return key is not None and not (isinstance(key, tuple) and any(k is None for k in key))
