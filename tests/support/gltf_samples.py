"""A small file that uses most of glTF, and ways to save it."""

import base64
import json

import numpy as np

from followrig.formats.builder import GltfBuilder
from followrig.formats.container import unpack

TIMES = [0.0, 1.0, 2.0]
PATH = [[0.0, 0.0, 0.0], [1.0, 2.0, 3.0], [2.0, 0.0, 0.0]]


def sample():
    """Nodes: 0 Parent, 1 Mover (its child: a keyed box), 2 Fixed (a matrix), 3 Skin."""
    builder = GltfBuilder()
    parent = builder.add_node("Parent", translation=(0, 1, 0))
    box = builder.add_box(material=builder.add_material((1, 0, 0)))
    mover = builder.add_node("Mover", parent=parent, mesh=box, extras={"glow": 1})
    builder.add_node("Fixed", matrix=np.diag([2, 2, 2, 1]))
    triangle = builder.add_mesh(
        np.eye(3), [0, 1, 2], normals=np.eye(3), joints=np.zeros((3, 4)), weights=[[1, 0, 0, 0]] * 3
    )
    builder.add_node("Skin", mesh=triangle, skin=builder.add_skin([parent], [np.eye(4)]))
    clip = builder.add_clip("Move")
    builder.add_channel(clip, mover, "translation", TIMES, PATH)
    builder.add_channel(clip, mover, "rotation", TIMES, [(0, 0, 0, 1), (0, 1, 0, 0), (0, 0, 0, 1)])
    builder.add_channel(
        clip, parent, "scale", [0, 1], [np.outer((0, 1, 0), (1, 1, 1))] * 2, "CUBICSPLINE"
    )
    builder.add_channel(clip, mover, "extras/glow", TIMES, [1, 0, 1], "STEP")
    return builder


def split(builder):
    """(JSON, buffer) of a builder's file, both free to edit."""
    root, binary = unpack(builder.to_bytes())
    return root.data, bytearray(binary)


def save_gltf(path, root, binary=None):
    """Writes a .gltf file, with `binary` embedded as its first buffer."""
    if binary is not None:
        uri = "data:application/octet-stream;base64," + base64.b64encode(binary).decode()
        root["buffers"][0]["uri"] = uri
    path.write_text(json.dumps(root, indent=1), encoding="utf-8")
    return path


def places(value, prefix=()):
    """The key path of every value in some JSON."""
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield (*prefix, key)
        if isinstance(item, dict | list):
            yield from places(item, (*prefix, key))


def put(root, place, value):
    for key in place[:-1]:
        root = root[key]
    root[place[-1]] = value


ODD_VALUES = [
    *(None, True, -1, 0, 1, 2, 3, 7, 5121, 10**6, 2**31, 2**63, 10**400, 0.5, 1e38, 1e300),
    *(float("nan"), "", "x", "VEC4", "MAT3", "\ud800", "\0", [], [0], [[]], [0] * 4, {}, {"a": 1}),
]
