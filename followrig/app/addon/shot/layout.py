"""Moves the nodes of an export to where Blender was seen to have them, frame by frame.

The exporter's own sampling differs by version and by how a thing is animated, cannot go before
frame 0, and loses shear. So it writes only the meshes, the skins and the hierarchy.
"""

from collections import Counter
from collections.abc import Container, Iterator, Mapping
from typing import Any

import numpy as np

from followrig.app.addon import keys
from followrig.app.addon.shot.glb import Glb
from followrig.app.addon.shot.matrices import (
    ROUNDING,
    Y_UP,
    inverse,
    is_sheared,
    parts,
    same_axes,
    sizes,
    unsheared_pair,
)
from followrig.app.addon.shot.sampling import Name, Numbers, Samples
from followrig.app.addon.tree import File, Scene
from followrig.base.transforms import compose, decompose

PATHS = ("translation", "rotation", "scale")


class NodeLayout:
    """The export's hooks call `place` and then `finish`. No node is sheared in the world."""

    def __init__(self, samples: Samples, count: int, unit: float) -> None:
        self.samples, self.unit, self._count = samples, unit, count
        self.nodes: dict[Name, int] = {}
        """Of the scene's own objects and their bones."""
        self.instanced: dict[int, Name] = {}
        """The same for what is in collection instances."""
        self.worlds: dict[int, Numbers] = {}
        """By node, in glTF's axes and Blender's units. What never moves has one row."""
        self.root = 0
        """The node over all others, which scales them to metres."""
        self._channels: list[tuple[int, str, Any]] = []
        self._shears: dict[int, Numbers] = {}

    def place(self, file: File, scene: Scene, extras: Mapping[Any, dict[str, Any]]) -> None:
        """`extras` are by entry."""
        solid: set[int | None] = set()
        for entry, index, name, world in self._seen(file, scene):
            node, parent, own = file.node(index), file.parent(index), extras[entry]
            for key, values in self.samples.settings.get(name, {}).items():
                own[key] = float(values[0])
                self._channels.append((index, key, values))
            if name[1]:
                self._key(file, index, world, rest=file.local(index))
                continue
            if node.skin is not None:  # Its bones place it.
                continue
            world = Y_UP @ world @ (np.eye(4) if node.camera is not None else Y_UP.T)
            plain = compose(*decompose(world))
            body = "mass" in own or "follow_target" in own or entry.blender_object.rigid_body
            if (body or parent in solid) and own.get("collider") != "none":
                solid.add(index)
                if node.mesh is not None and not same_axes(world[:1], plain[:1]):
                    self._shears[index] = inverse(plain[:1]) @ world[:1]
            above = self._world(file, parent)
            if is_sheared(inverse(above) @ plain):  # So a spacer undoes its parent's scale.
                scales = np.insert(np.maximum(sizes(above), 1e-12), 3, 1, axis=1)
                spacer = file.insert_above(scene, index, f"{node.name} spacer")
                self._key(file, spacer, above / scales[:, None])
            # A body starts at its rest pose, and under a bone that is not where its keys begin.
            rest = inverse(np.array([file.world(file.parent(index))])) @ plain[:1] if body else None
            self._key(file, index, plain, rest)

    def finish(self, file: File, scene: Scene) -> None:
        for index, shear in self._shears.items():  # Two more nodes give the mesh its shear.
            node, holder = file.node(index), index
            for matrix in unsheared_pair(shear):
                holder = file.add_child(scene, holder, "", matrix[0])
            file.node(holder).mesh, node.mesh = node.mesh, None
            file.node(holder).weights, node.weights = node.weights, None
        self.root = file.add(children=scene.record.nodes or None, scale=[self.unit] * 3)
        scene.record.nodes = [self.root]
        # This gives the clip its length, even if nothing moves.
        self._channels.append((self.root, "scale", np.full((self._count, 3), self.unit)))

    def add_clip(self, glb: Glb, name: str, fps: float) -> None:
        times = glb.add(np.arange(self._count) / fps)
        channels, samplers = [], list[dict[str, Any]]()
        for node, path, values in self._channels:
            target: dict[str, Any] = {"node": node, "path": path}
            if path not in PATHS:
                pointer = {keys.POINTER: {"pointer": f"/nodes/{node}/extras/{path}"}}
                target = {"path": "pointer", "extensions": pointer}
                used = {*glb.json.get("extensionsUsed", ()), keys.POINTER}
                glb.json["extensionsUsed"] = sorted(used)
            channels.append({"sampler": len(samplers), "target": target})
            kind = "STEP" if values.dtype == bool else "LINEAR"
            samplers.append({"input": times, "output": glb.add(values), "interpolation": kind})
        glb.json["animations"] = [{"name": name, "channels": channels, "samplers": samplers}]

    def nodes_of(self, objects: Container[str], *, instanced: bool) -> list[int]:
        """With their bones."""
        own = [node for name, node in self.nodes.items() if name[0] in objects]
        return own + [*self.instanced] * instanced

    def _seen(self, file: File, scene: Scene) -> Iterator[tuple[Any, int, Name, Numbers]]:
        """From the top down, each entry that was sampled, with its node, its name, and for an
        object its matrices in Blender's world. A bone's are in the file's, with an even scale."""
        entries = [entry for entry, _ in scene.entries() if file.index(entry) is not None]
        instancers = {entry: _instancer(scene, entry) for entry in entries}
        copies = Counter((_name(entry), instancers[entry]) for entry in entries)
        worlds: dict[Any, Numbers] = {}
        for entry in sorted(entries, key=lambda entry: len(scene.line(entry))):
            name, index, instancer = _name(entry), file.index(entry), instancers[entry]
            owner = next(above for above in scene.line(entry) if not above.blender_bone)
            # Particles and the like repeat an object. They stay where the exporter put them.
            known = name[0] in self.samples.worlds and copies[name, instancer] == 1
            if index is None or not known or (instancer and instancer not in worlds):
                continue
            if instancer:
                self.instanced[index] = name
            else:
                self.nodes[name] = index
            if name[1]:
                places, turns, scales = decompose(_brief(self.samples.poses[name]))
                even = np.copysign(np.cbrt(abs(scales.prod(1, keepdims=True))), scales)
                world = self._world(file, file.index(owner)) @ Y_UP @ compose(places, turns, even)
            else:
                world = _brief(self.samples.worlds[name[0]])
                if instancer:
                    shift = np.eye(4)
                    shift[:3, 3] -= instancer.blender_object.instance_collection.instance_offset
                    world = worlds[instancer] @ shift @ world
                worlds[entry] = world
            yield entry, index, name, world

    def _world(self, file: File, index: int | None) -> Numbers:
        if index is None:
            return np.eye(4)[None]
        if index not in self.worlds:
            self.worlds[index] = self._world(file, file.parent(index)) @ file.local(index)
        return self.worlds[index]

    def _key(self, file: File, index: int, world: Numbers, rest: Numbers | None = None) -> None:
        """Adds a channel for each part that leaves `rest`, or else the first frame's."""
        above = self._world(file, file.parent(index))
        track = parts(inverse(above) @ world)
        start = track if rest is None else decompose(rest)
        # Rounding is no motion: it would keep a mesh from being part of the body that it is on.
        far = abs(world[:, :3, 3]).max() + abs(above[:, :3, 3]).max() + 1 / self.unit
        noises = (
            ROUNDING / 20 * far / max(sizes(above).max(0).min(), 1e-12),
            ROUNDING / 4,
            ROUNDING / 2 * abs(track[2]).max(0),
        )
        for path, values, first, noise in zip(PATHS, track, start, noises, strict=True):
            if path == "rotation":
                values = values * np.copysign(1, values[0] @ first[0])
            setattr(file.node(index), path, first[0].tolist())
            if (abs(values - values[0]) <= noise).all():
                values = np.tile(values[0], (self._count, 1))
            if (abs(values - first[0]) > noise).any():
                self._channels.append((index, path, values))
        self.worlds[index] = above @ compose(*track)


def _brief(matrices: Numbers) -> Numbers:
    return matrices[:1] if (matrices == matrices[0]).all() else matrices


def _name(entry: Any) -> Name:
    return entry.blender_object.name_full, entry.blender_bone.name if entry.blender_bone else ""


def _instancer(scene: Scene, entry: Any) -> Any:
    """The entry of the collection instance that it is in, or None."""
    for above in scene.line(entry)[1:]:
        obj = above.blender_object
        collection = getattr(obj, "instance_type", "") == "COLLECTION" and obj.instance_collection
        if collection and entry.blender_object in collection.all_objects.values():
            return above
    return None
