"""Writes sampled motion into a copy of a document, as one ordinary clip. Axes are glTF's."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from followrig.base.errors import FollowRigWarning
from followrig.formats.builder import GltfBuilder
from followrig.formats.document import Document
from followrig.formats.nodes import Floats, compose, decompose

Track = tuple[Floats, Floats, Floats]
"""A node's translations, rotations and scales, relative to its parent: one row a key."""

BAKED_KEY = "followrig_baked"
"""In `asset.extras`, marks a baked file. In a node's extras, holds the properties that it had."""

_PATHS = ("translation", "rotation", "scale")
_PHYSICS = "BLENDER_physics"
_POINTER = "KHR_animation_pointer"
_SHEAR = 2e-4
"""Metres a metre. Beyond this a matrix is not a translation, a rotation and a scale."""


def is_baked(document: Document) -> bool:
    extras = document.json["asset"].get("extras")
    return isinstance(extras, dict) and extras.get(BAKED_KEY) is True


def unwire(builder: GltfBuilder, is_wiring: Callable[[str], bool]) -> None:
    """Puts away all that would have the file simulated again, and marks it as baked."""
    root = builder.json
    for node in root.get("nodes", ()):
        extras = node.get("extras")
        if isinstance(extras, dict) and any(map(is_wiring, extras)):
            extras[BAKED_KEY] = {key: extras.pop(key) for key in list(extras) if is_wiring(key)}
        if isinstance(node.get("extensions"), dict):
            node["extensions"].pop(_PHYSICS, None)
    extras = root["asset"].get("extras")
    root["asset"]["extras"] = (extras if isinstance(extras, dict) else {}) | {BAKED_KEY: True}


def add_motion(
    builder: GltfBuilder,
    document: Document,
    clip: int,
    times: Floats,
    keyed: Mapping[int, Track],
    placed: Mapping[int, Floats],
) -> None:
    """`keyed` nodes move with their parents. `placed` ones have a (keys, 4, 4) matrix in the
    file's space, whatever their parents do."""
    tracks = dict(keyed)
    matrices = dict(placed)
    for node in sorted(placed, key=lambda node: document.depths[node]):
        parent = int(document.parents[node])
        above = _file_matrices(document, parent, keyed, matrices)
        tracks[node], fits = _relative(above, placed[node])
        if not fits and parent >= 0:
            # Turning under an uneven scale would shear the node, so a spacer undoes that scale.
            scales = np.atleast_2d(
                tracks[parent][2] if parent in tracks else document.scales[parent]
            )
            undo = 1 / np.where(scales == 0, 1, scales)
            track, fits = _relative(above * np.insert(undo, 3, 1, axis=1)[:, None], placed[node])
            if fits:
                tracks[node] = track
                spacer = _insert_spacer(builder, parent, node, undo[0])
                if (undo != undo[0]).any():
                    builder.add_channel(clip, spacer, "scale", times, undo)
        if not fits:
            warnings.warn(
                f"the scale of the parents of {document.names[node] or node!r} distorts it in the"
                " baked file: apply their scale before exporting",
                FollowRigWarning,
                stacklevel=2,
            )
    for node, track in sorted(tracks.items()):
        _add_track(builder, clip, node, times, track)


def copy_other_channels(
    builder: GltfBuilder, document: Document, clip: int, sources: Sequence[int], seconds: float
) -> None:
    """Carries over, up to `seconds`, what we do not play: morph weights, material colours."""
    baked = builder.json["animations"][clip]
    seen = set()
    for source in sources:
        animation = document.json["animations"][source]
        for channel in animation.get("channels") or ():
            target = channel["target"]
            if not _is_other(target) or repr(target) in seen:
                continue
            seen.add(repr(target))
            sampler = animation["samplers"][channel["sampler"]]
            times = document.accessors.read(sampler["input"])[:, 0]
            kept = (times >= 0) & (times <= seconds + 1e-5)
            output = sampler.get("output")
            if not kept.any() or output not in range(len(document.accessors)):
                continue
            if not kept.all():
                values = document.accessors.read(int(output))
                if len(values) % len(times):
                    continue
                sampler = sampler | {
                    "input": builder.add_accessor(times[kept], bounds=True),
                    "output": builder.add_accessor(values[kept.repeat(len(values) // len(times))]),
                }
            baked["channels"].append({"sampler": len(baked["samplers"]), "target": target})
            baked["samplers"].append(sampler)


def tidy(builder: GltfBuilder) -> None:
    """Drops a clip in which nothing moves, and the names of extensions that are no longer used."""
    root = builder.json
    root["animations"] = [clip for clip in root["animations"] if clip["channels"]]
    paths = {
        channel["target"]["path"] for clip in root["animations"] for channel in clip["channels"]
    }
    gone = (_PHYSICS, "_meshopt_compression", *([] if "pointer" in paths else [_POINTER]))
    for key in ("extensionsUsed", "extensionsRequired"):
        root[key] = [name for name in root.get(key, ()) if not name.endswith(gone)]
    builder.json = {key: value for key, value in root.items() if value != []}


def _is_other(target: dict[str, Any]) -> bool:
    if target["path"] != "pointer":
        return bool(target["path"] == "weights")
    parts = target["extensions"][_POINTER]["pointer"].split("/")
    return bool(parts[1:2] != ["nodes"] or parts[3:] == ["weights"])


def _file_matrices(
    document: Document, node: int, keyed: Mapping[int, Track], known: dict[int, Floats]
) -> Floats:
    """(1 or keys, 4, 4). Adds the node and its ancestors to `known`."""
    chain = []
    while node >= 0 and node not in known:
        chain.append(node)
        node = int(document.parents[node])
    matrices = known[node] if node >= 0 else np.eye(4)[None]
    for node in reversed(chain):
        if node in document.matrices and node not in keyed:
            local = document.matrices[node]
        else:
            local = compose(*keyed.get(node, _rest(document, node)))
        matrices = known[node] = matrices @ local
    return matrices


def _rest(document: Document, node: int) -> Track:
    rows = slice(node, node + 1)
    return document.translations[rows], document.rotations[rows], document.scales[rows]


def _relative(above: Floats, matrices: Floats) -> tuple[Track, bool]:
    """The track that puts a node at `matrices`, and whether it does so with no distortion."""
    track = decompose(np.linalg.pinv(above, rcond=1e-14) @ matrices)
    miss = np.abs(above @ compose(*track) - matrices)
    size = np.abs(matrices[:, :3, :3]).max()
    return track, bool(miss[:, :3, :3].max() <= _SHEAR * size and miss[:, :3, 3].max() <= _SHEAR)


def _insert_spacer(builder: GltfBuilder, parent: int, node: int, scale: Floats) -> int:
    nodes = builder.json["nodes"]
    name = f"{nodes[node].get('name') or node} (unscaled)"
    spacer = builder.add("nodes", {"name": name, "scale": scale.tolist(), "children": [node]})
    children = nodes[parent]["children"]
    children[children.index(node)] = spacer
    return spacer


def _add_track(builder: GltfBuilder, clip: int, node: int, times: Floats, track: Track) -> None:
    """Makes the first key the node's rest pose, and adds a channel for each part that changes."""
    translations, rotations, scales = track
    # q and -q are one rotation, but not every importer takes the short way between keys.
    flips = np.einsum("ij,ij->i", rotations[1:], rotations[:-1]) < 0
    rotations = rotations * np.cumprod([1, *np.where(flips, -1, 1)])[:, None]
    rotations /= np.linalg.norm(rotations, axis=1, keepdims=True)
    target = builder.json["nodes"][node]
    target.pop("matrix", None)  # glTF forbids animating such a node
    for path, values in zip(_PATHS, (translations, rotations, scales), strict=True):
        target[path] = values[0].tolist()
        if np.ptp(values, axis=0).max() > 1e-6 * (np.abs(values).max() if path == "scale" else 1):
            builder.add_channel(clip, node, path, times, values)
