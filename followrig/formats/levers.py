"""How far an error in each node's keys carries, for `base/thinning.py`."""

from collections.abc import Mapping

import numpy as np

from followrig.base.spatial import Array
from followrig.base.thinning import Lever
from followrig.formats.document import Document
from followrig.formats.fields import JsonObject

_FLESH = 0.25
"""Metres of skin that a bone is taken to carry beyond the bones under it."""
_BARE = 1.0
"""The same for any other node with no mesh, such as a camera."""


def levers(document: Document, matrices: Mapping[int, Array], bones: set[int]) -> dict[int, Lever]:
    """`matrices` are every node's, as (1 or keys, 4, 4) in the file's space."""
    scales = {n: float(np.linalg.norm(m[:, :3, :3], axis=1).max()) for n, m in matrices.items()}
    reaches = dict.fromkeys(matrices, 0.0)
    for node in sorted(matrices, key=lambda node: -document.depths[node]):
        own = _radius(document, node) * scales[node] or (_FLESH if node in bones else _BARE)
        reaches[node] = max(reaches[node], own)
        if (parent := int(document.parents[node])) >= 0:
            arm = np.linalg.norm((matrices[node] - matrices[parent])[:, :3, 3], axis=1).max()
            reaches[parent] = max(reaches[parent], float(arm) + reaches[node])
    return {n: Lever(scales.get(int(document.parents[n]), 1.0), reaches[n]) for n in matrices}


def _radius(document: Document, node: int) -> float:
    """Of its mesh, about its origin."""
    data, meshes = JsonObject(document.json["nodes"][node]), document.json.get("meshes") or []
    radius = 0.0
    if "mesh" in data:
        mesh = JsonObject(meshes[data.index("mesh", len(meshes), "meshes")])
        for primitive in mesh.children("primitives"):
            if "POSITION" in (attributes := primitive.child("attributes")):
                index = attributes.index("POSITION", len(document.accessors), "accessors")
                lengths = np.linalg.norm(document.accessors.read(index), axis=1)
                radius = max(radius, float(lengths.max(initial=0)))
    return radius
