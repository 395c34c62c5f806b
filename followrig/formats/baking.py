"""Writes sampled motion into a copy of a document, as one ordinary clip. Axes are glTF's."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from followrig.base.errors import FollowRigError, FollowRigWarning
from followrig.base.spatial import Array, Indices
from followrig.base.thinning import thin
from followrig.base.transforms import Track, compose, decompose, unflipped
from followrig.formats.builder import GltfBuilder
from followrig.formats.document import INTERPOLATIONS, Document
from followrig.formats.draco import DRACO
from followrig.formats.extensions import INSTANCING, PHYSICS, POINTER, VISIBILITY, VRM_0
from followrig.formats.fields import JsonObject
from followrig.formats.levers import levers
from followrig.formats.limits import MAX_KEYS
from followrig.formats.meshopt import MESHOPT
from followrig.formats.repack import drop_extensions
from followrig.formats.trimming import trimmed

BAKED_KEY = "followrig_baked"
"""In `asset.extras`, marks a baked file. In a node's extras, holds the properties that it had."""

_PATHS = ("translation", "rotation", "scale")
_SHEAR = 2e-4
"""Metres a metre. Beyond this a matrix is not a translation, a rotation and a scale."""
_SKIN_SHEAR = 0.02
"""The same for a bone. Rigs are full of slightly uneven scales, and less than this is not seen."""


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
        drop_extensions(node, PHYSICS)
    drop_extensions(root, PHYSICS)
    # The rest of VRM 0.x's one extension is the avatar's licence, humanoid and expressions.
    springs = JsonObject(root).child("extensions").child(VRM_0).child("secondaryAnimation")
    springs.data.update(boneGroups=[], colliderGroups=[])
    extras = root["asset"].get("extras")
    root["asset"]["extras"] = (extras if isinstance(extras, dict) else {}) | {BAKED_KEY: True}


def hide_meshes(builder: GltfBuilder, nodes: Sequence[int]) -> None:
    """Keeps these nodes' own rigid meshes in the file, unseen. Each moves to a hidden child, as
    KHR_node_visibility would hide the node's other children too."""
    for index in nodes:
        node = builder.json["nodes"][index]
        if (
            node.get("mesh") is not None
            and node.get("skin") is None
            and not _is_morphed(builder, node)
        ):
            child = builder.add_node(f"{node.get('name') or index} (hidden)", parent=index)
            hidden = {"mesh": node.pop("mesh"), "extensions": {VISIBILITY: {"visible": False}}}
            builder.json["nodes"][child] |= hidden
            builder.use(VISIBILITY)


def _is_morphed(builder: GltfBuilder, node: dict[str, Any]) -> bool:
    """Its weights, and any keys of them, must stay with the mesh."""
    primitives = builder.json["meshes"][node["mesh"]].get("primitives") or ()
    return any(primitive.get("targets") for primitive in primitives)


def add_motion(
    builder: GltfBuilder,
    document: Document,
    clip: int,
    times: Array,
    keyed: Mapping[int, Track],
    placed: Mapping[int, Array],
    tolerance: float = 0.0,
) -> None:
    """`keyed` nodes move with their parents. `placed` ones have a (keys, 4, 4) matrix in the
    file's space, whatever their parents do. Keys are dropped while all stays within `tolerance`."""
    skins = document.json.get("skins") or ()
    bones = {joint for skin in skins for joint in skin.get("joints") or ()}
    tracks = dict(keyed)
    matrices, distorted = dict(placed), []
    for node in sorted(placed, key=lambda node: document.depths[node]):
        parent = int(document.parents[node])
        above = _file_matrices(document, parent, keyed, matrices)
        shear = _SKIN_SHEAR if node in bones else _SHEAR
        tracks[node], fits = _relative(above, placed[node], shear)
        if not fits and parent >= 0:
            # Turning under an uneven scale would shear the node, so a spacer undoes that scale.
            scales = np.linalg.norm(above[:, :3, :3], axis=1)
            undo = 1 / np.where(scales == 0, 1, scales)
            unscaled = above * np.insert(undo, 3, 1, axis=1)[:, None]
            track, fits = _relative(unscaled, placed[node], shear)
            if fits:
                tracks[node] = track
                spacer = _insert_spacer(builder, parent, node, undo[0])
                if not np.allclose(undo, undo[0], 1e-6, 0):
                    builder.add_channel(clip, spacer, "scale", times, undo)
        if not fits:
            distorted.append(node)
    _warn_of_shear(document, distorted, bones)
    kept = _thinned(document, times, tracks, keyed, matrices, bones, tolerance) if tolerance else {}
    for node, track in sorted(tracks.items()):
        rest = _rest(document, node) if node in bones else None
        _add_track(builder, clip, node, times, track, rest, kept.get(node, slice(None)))


def _warn_of_shear(document: Document, distorted: list[int], bones: set[int]) -> None:
    for node in distorted:
        parent = int(document.parents[node])
        name, above = (document.names[one] or one for one in (node, parent))
        if node not in bones:
            text = f"the scale of the parents of {name!r} distorts it in the baked file:"
            text += " apply their scale before exporting"
        elif parent not in distorted:  # One word serves for a whole limb.
            text = f"the bone {name!r} is distorted in the baked file, as {above!r} is stretched:"
            text += " key the same scale on its three axes, or turn its stretching off"
        else:
            continue
        warnings.warn(text, FollowRigWarning, stacklevel=3)


def _thinned(
    document: Document,
    times: Array,
    tracks: Mapping[int, Track],
    keyed: Mapping[int, Track],
    known: dict[int, Array],
    bones: set[int],
    tolerance: float,
) -> dict[int, Indices]:
    nearest: dict[int, int | None] = {-1: None}
    parents = {}
    for node in np.argsort(document.depths, kind="stable").tolist():
        _file_matrices(document, node, keyed, known)
        nearest[node] = nearest[int(document.parents[node])]
        if node in tracks:
            parents[node], nearest[node] = nearest[node], node
    ordered = {node: tracks[node] for node in parents}
    return thin(times, ordered, parents, levers(document, known, bones), tolerance, slerp=True)


def copy_other_channels(
    builder: GltfBuilder,
    document: Document,
    clip: int,
    sources: Sequence[int],
    start: float,
    seconds: float,
    period: float | None,
) -> None:
    """Carries over what moves no node: morph weights, visibility, material colours. It is cut to
    `seconds` from `start`, and repeated if the clips loop with a `period`."""
    samplers = {}
    for source in sources:
        animation = JsonObject(document.json["animations"][source], f"animations[{source}]")
        own = animation.children("samplers")
        for channel in animation.array("channels"):
            if _is_other(channel["target"]):
                samplers[repr(channel["target"])] = channel["target"], own[channel["sampler"]]
    baked, accessors = builder.json["animations"][clip], document.accessors
    for target, sampler in samplers.values():
        try:
            interpolation = sampler.choice("interpolation", INTERPOLATIONS, "LINEAR")
            times = accessors.read(sampler.data["input"])[:, 0].astype(float)
            values = accessors.read(sampler.index("output", len(accessors), "accessors"))
            rows = len(times), 3 if interpolation == "CUBICSPLINE" else 1
            if len(values) % (rows[0] * rows[1]):
                raise sampler.wrong("output", f"an accessor with values for {len(times):,} keys")
            if period and values.size * (start + seconds) / period > MAX_KEYS:
                raise FollowRigError(f"{sampler.place} would pass {MAX_KEYS:,} keys if looped")
        except FollowRigError as error:
            document.warn(f"{error}; its channel is left out")
            continue
        keys = values.reshape(*rows, -1)
        when, keys = trimmed(times, keys, interpolation, start + seconds, period)
        if start:
            when, keys = trimmed(when.astype(float) - start, keys, interpolation, seconds, None)
        baked["channels"].append({"sampler": len(baked["samplers"]), "target": target})
        baked["samplers"].append(
            {
                "input": builder.add_accessor(when, bounds=True),
                "output": builder.add_accessor(keys.reshape(-1, values.shape[1]), keys.dtype),
                "interpolation": interpolation,
            }
        )


def tidy(builder: GltfBuilder) -> None:
    """Drops a clip in which nothing moves, and the names of extensions that are no longer used."""
    root = builder.json
    root["animations"] = [clip for clip in root["animations"] if clip["channels"]]
    paths = {
        channel["target"]["path"] for clip in root["animations"] for channel in clip["channels"]
    }
    gone = {*PHYSICS, *MESHOPT, DRACO, INSTANCING, *([] if "pointer" in paths else [POINTER])}
    for key in ("extensionsUsed", "extensionsRequired"):
        root[key] = [name for name in root.get(key, ()) if name not in gone]
    builder.json = {key: value for key, value in root.items() if value != []}


def _is_other(target: dict[str, Any]) -> bool:
    if target["path"] != "pointer":
        return bool(target["path"] == "weights")
    parts = target["extensions"][POINTER]["pointer"].split("/")
    return bool(parts[1:2] != ["nodes"] or parts[3:4] == ["weights"] or VISIBILITY in parts) and (
        set(PHYSICS).isdisjoint(parts)
    )


def _file_matrices(
    document: Document, node: int, keyed: Mapping[int, Track], known: dict[int, Array]
) -> Array:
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


def _relative(above: Array, matrices: Array, shear: float) -> tuple[Track, bool]:
    """The track that puts a node at `matrices`, and whether it does so with no distortion."""
    track = decompose(np.linalg.pinv(above, rcond=1e-14) @ matrices)
    miss = np.abs(above @ compose(*track) - matrices)
    size = np.abs(matrices[:, :3, :3]).max()
    return track, bool(miss[:, :3, :3].max() <= shear * size and miss[:, :3, 3].max() <= _SHEAR)


def _insert_spacer(builder: GltfBuilder, parent: int, node: int, scale: Array) -> int:
    nodes = builder.json["nodes"]
    name = f"{nodes[node].get('name') or node} (unscaled)"
    spacer = builder.add("nodes", {"name": name, "scale": scale.tolist(), "children": [node]})
    children = nodes[parent]["children"]
    children[children.index(node)] = spacer
    return spacer


def _add_track(
    builder: GltfBuilder,
    clip: int,
    node: int,
    times: Array,
    track: Track,
    rest: Track | None,
    kept: Any,
) -> None:
    """Adds a channel for each part that leaves the rest pose, which is `rest` or the first key.
    `kept` indexes the keys to write."""
    target = builder.json["nodes"][node]
    target.pop("matrix", None)  # glTF forbids animating such a node
    track = track[0], unflipped(track[1]), track[2]
    for path, values, start in zip(_PATHS, track, rest or track, strict=True):
        still = start[0]
        target[path] = still.tolist()
        if np.abs(values - still).max() > 1e-6 * (np.abs(values).max() if path == "scale" else 1):
            keys = unflipped(values[kept]) if path == "rotation" else values[kept]
            builder.add_channel(clip, node, path, times[kept], keys)
