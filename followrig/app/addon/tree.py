"""The file that Blender's exporter has gathered, as the add-on reads it and adds to it."""

import inspect
from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Quaternion, Vector

from followrig.app.addon.settings import Reference

PHYSICS = "KHR_physics_rigid_bodies"
Y_UP = Matrix(((1, 0, 0, 0), (0, 0, 1, 0), (0, -1, 0, 0), (0, 0, 0, 1)))
"""From Blender's axes to glTF's."""

_SAME = 1e-5


def make(kind: str, **given: Any) -> Any:
    """One of the exporter's records, with None for each field that is not given."""
    from io_scene_gltf2.io.com import gltf2_io

    record = getattr(gltf2_io, kind)
    return record(**dict.fromkeys(inspect.signature(record).parameters) | given)


def local_matrix(translation: Any, rotation: Any, scale: Any) -> Matrix:
    """From a glTF node's three fields, any of which may be missing."""
    x, y, z, w = rotation or (0, 0, 0, 1)
    return Matrix.LocRotScale(translation, Quaternion((w, x, y, z)).normalized(), scale)


def is_even(scale: Vector) -> bool:
    return bool(max(scale) - min(scale) < _SAME * max(scale))


class Scene:
    """The exporter's tree of one scene. It has an entry for each instance of an object or bone."""

    def __init__(self, tree: Any) -> None:
        self._tree = tree
        self.record: Any = None
        """The glTF scene."""
        self._instances: dict[Reference, list[Any]] = {}
        for entry, owner in self.entries():
            key = Reference(entry.blender_object, owner.name if entry.blender_bone else "")
            self._instances.setdefault(key, []).append(entry)
        self._lines = {entry.uuid: self._line(entry) for entry, _ in self.entries()}

    def entries(self) -> Iterator[tuple[Any, Any]]:
        """Each with its object or pose bone."""
        for entry in self._tree.nodes.values():
            if isinstance(entry.blender_object, bpy.types.Object):
                yield entry, entry.blender_bone or entry.blender_object

    def line(self, entry: Any) -> list[Any]:
        """An entry and those above it, as they were before any was left out."""
        return self._lines[entry.uuid]

    def find(self, reference: Reference, near: Any) -> Any:
        """The instance that shares most parents with `near`, or None."""
        above = set(self.line(near))
        instances = self._instances.get(reference, ())
        return max(
            instances,
            key=lambda one: (len(above.intersection(self.line(one))), -len(self.line(one))),
            default=None,
        )

    def _line(self, entry: Any) -> list[Any]:
        line = [entry]
        while line[-1].parent_uuid is not None:
            line.append(self._tree.nodes[line[-1].parent_uuid])
        return line


class File:
    """For when the nodes have their indices. Matrices are in the file's axes."""

    def __init__(self, gltf: Any, y_up: bool) -> None:
        self._gltf = gltf
        self.axes = Y_UP if y_up else Matrix()
        """From Blender's."""
        self.clips: list[Any] = gltf.animations
        self._indices = {id(node): index for index, node in enumerate(gltf.nodes)}
        self._parents = {c: i for i, node in enumerate(gltf.nodes) for c in node.children or ()}

    def index(self, entry: Any) -> int | None:
        return None if entry is None else self._indices.get(id(entry.node))

    def node(self, index: int) -> Any:
        return self._gltf.nodes[index]

    def parent(self, index: int) -> int | None:
        return self._parents.get(index)

    def local(self, index: int) -> Any:
        """(1, 4, 4), at rest."""
        node = self.node(index)
        return np.array([local_matrix(node.translation, node.rotation, node.scale)], float)

    def world(self, index: int | None) -> Matrix:
        matrix = Matrix()
        while index is not None:
            node = self.node(index)
            # What grows from nothing is measured as it will be at a scale of 1.
            scale = [part if abs(part) > _SAME else 1 for part in node.scale or (1, 1, 1)]
            matrix = local_matrix(node.translation, node.rotation, scale) @ matrix
            index = self._parents.get(index)
        return matrix

    def physics(self, index: int) -> dict[str, Any]:
        """A node's part of the extension."""
        node = self.node(index)
        node.extensions = node.extensions or {}
        self.use(PHYSICS)
        part: dict[str, Any] = node.extensions.setdefault(PHYSICS, {})
        return part

    def use(self, extension: str) -> None:
        if extension not in self._gltf.extensions_used:
            self._gltf.extensions_used.append(extension)

    def share(self, table: str, item: dict[str, Any], extension: str = PHYSICS) -> int:
        """The index of an item in one of an extension's tables. It is added if it is new."""
        self.use(extension)
        tables = self._gltf.extensions.setdefault(extension, {})
        items: list[dict[str, Any]] = tables.setdefault(table, [])
        if item not in items:
            items.append(item)
        return items.index(item)

    def add(self, **fields: Any) -> int:
        """A node that is in no scene."""
        self._gltf.nodes.append(make("Node", **fields))
        return len(self._gltf.nodes) - 1

    def add_frame(self, scene: Scene, parent: int | None, name: str, world: Matrix) -> int:
        """A child that stands at `world` with no scale, whatever the scale of its parent."""
        scale = self.world(parent).to_scale()
        if not is_even(scale):  # A turned child would be sheared, so a spacer undoes the scale.
            undo = Matrix.Diagonal([1 / part for part in scale]).to_4x4()
            parent = self.add_child(scene, parent, f"{name} spacer", undo)
        place, turn, _ = world.decompose()
        frame = Matrix.LocRotScale(place, turn, None)
        return self.add_child(scene, parent, name, self.world(parent).inverted() @ frame)

    def insert_above(self, scene: Scene, index: int, name: str) -> int:
        """A new parent for a node, in that node's place."""
        parent = self.parent(index)
        (scene.record.nodes if parent is None else self.node(parent).children).remove(index)
        spacer = self._parents[index] = self.add_child(scene, parent, name, Matrix())
        self.node(spacer).children = [index]
        return spacer

    def add_child(self, scene: Scene, parent: int | None, name: str, matrix: Any) -> int:
        place, turn, scale = Matrix(matrix).decompose()
        rotation = [turn.x, turn.y, turn.z, turn.w]
        index = self.add(name=name, translation=[*place], rotation=rotation, scale=[*scale])
        if parent is None:
            scene.record.nodes.append(index)
        else:
            self._parents[index] = parent
            self.node(parent).children = [*(self.node(parent).children or ()), index]
        return index
