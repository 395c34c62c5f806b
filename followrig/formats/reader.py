"""Reads a .gltf or .glb file into a `Document`."""

import hashlib
from pathlib import Path
from typing import Any

from followrig.base.errors import FollowRigError
from followrig.formats.accessors import Accessors
from followrig.formats.clips import read_clips
from followrig.formats.container import read_buffers, unpack
from followrig.formats.document import Document
from followrig.formats.extensions import VISIBILITY, check_required
from followrig.formats.fields import JsonObject, errors_in
from followrig.formats.files import DISK, FileSystem, as_path
from followrig.formats.limits import MAX_NODES
from followrig.formats.nodes import read_hierarchy, read_rest_pose
from followrig.formats.optimisers import dequantize, expand_instances
from followrig.formats.references import check_references

_MAX_REMARKS = 20


def read_gltf(path: Any, files: FileSystem = DISK) -> Document:
    """Reads a file, named by a `str`, `Path` or `Filename`. All faults are `FollowRigError`s."""
    file = as_path(path)
    return parse_gltf(files.read(file), file.absolute(), files)


def parse_gltf(data: bytes, path: Path, files: FileSystem = DISK) -> Document:
    """Reads a file's bytes. `path` is where its URIs start from, and names it in errors."""
    try:
        with errors_in(path.name):
            return _parse(data, path, files)
    except MemoryError:
        raise FollowRigError(f"{path.name}: there is not enough memory to read it") from None


def _parse(data: bytes, path: Path, files: FileSystem) -> Document:
    root, binary = unpack(data)
    count = len(root.array("nodes"))
    if count > MAX_NODES:
        raise FollowRigError(f"the file has {count:,} nodes; the limit is {MAX_NODES:,}")
    nodes: list[JsonObject] = root.children("nodes")
    hierarchy = read_hierarchy(root, nodes)
    rest = read_rest_pose(nodes)
    remarks = check_required(root)
    buffers = read_buffers(root, binary, files, path)
    accessors = Accessors(root, buffers)
    check_references(root, nodes, accessors)
    clips, unplayed = read_clips(root, accessors, count)
    meshes = len(root.array("meshes"))
    expand_instances(root, accessors)
    recentred = dequantize(root, accessors, clips)
    if (count, meshes) != (len(root.array("nodes")), len(root.array("meshes"))):
        nodes = root.children("nodes")
        hierarchy, rest = read_hierarchy(root, nodes), read_rest_pose(nodes)
    document = Document(
        path=path,
        files=files,
        checksum=hashlib.sha256(data).digest(),
        json=root.data,
        buffers=buffers,
        names=tuple(node.text("name", "") for node in nodes),
        parents=hierarchy.parents,
        depths=hierarchy.depths,
        translations=rest.translations,
        rotations=rest.rotations,
        scales=rest.scales,
        matrices=rest.matrices,
        clips=clips,
        in_scene=hierarchy.in_scene,
        invisible=frozenset(i for i, node in enumerate(nodes) if not _is_visible(node)),
        recentred=frozenset(recentred),
        accessors=accessors,
    )
    for remark in (*remarks, *unplayed)[:_MAX_REMARKS]:
        document.warn(remark)
    return document


def _is_visible(node: JsonObject) -> bool:
    visibility = node.child("extensions").child(VISIBILITY)
    return "visible" not in visibility or visibility.flag("visible")
