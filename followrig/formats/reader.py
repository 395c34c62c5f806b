"""Reads a .gltf or .glb file into a `Document`."""

from pathlib import Path
from typing import Any

from followrig.base.errors import FollowRigError
from followrig.formats.accessors import Accessors
from followrig.formats.clips import read_clips
from followrig.formats.container import read_buffers, unpack
from followrig.formats.document import Document
from followrig.formats.fields import Fields
from followrig.formats.files import as_path, read_file
from followrig.formats.limits import MAX_NODES
from followrig.formats.nodes import read_hierarchy, read_rest_pose
from followrig.formats.references import check_references


def read_gltf(path: Any) -> Document:
    """Reads a file, named by a `str`, `Path` or `Filename`. All faults are `FollowRigError`s."""
    file = as_path(path)
    return parse_gltf(read_file(file), file.absolute())


def parse_gltf(data: bytes, path: Path) -> Document:
    """Reads a file's bytes. `path` is where its URIs start from, and names it in errors."""
    try:
        return _parse(data, path)
    except FollowRigError as error:
        raise FollowRigError(f"{path.name}: {error}") from None
    except MemoryError:
        raise FollowRigError(f"{path.name}: there is not enough memory to read it") from None


def _parse(data: bytes, path: Path) -> Document:
    root, binary = unpack(data)
    count = len(root.array("nodes"))
    if count > MAX_NODES:
        raise FollowRigError(f"the file has {count:,} nodes; the limit is {MAX_NODES:,}")
    nodes: list[Fields] = root.children("nodes")
    hierarchy = read_hierarchy(root, nodes)
    rest = read_rest_pose(nodes)
    buffers = read_buffers(root, binary, path)
    accessors = Accessors(root, buffers)
    check_references(root, nodes, accessors)
    return Document(
        path=path,
        json=root.data,
        buffers=buffers,
        names=tuple(node.text("name", "") for node in nodes),
        parents=hierarchy.parents,
        depths=hierarchy.depths,
        translations=rest.translations,
        rotations=rest.rotations,
        scales=rest.scales,
        matrices=rest.matrices,
        clips=read_clips(root, accessors, count),
        in_scene=hierarchy.in_scene,
        accessors=accessors,
    )
