"""The only code that writes into Bullet's memory. Panda3D has no setter for a contact's place.

No offset is fixed. Each is found in a small world of our own, by looking for the bytes of a value
that a public getter gives. It is then proved by writing there and asking the getter again. No
address is kept: each call takes it from a wrapper that the caller has just fetched.
"""

import ctypes
import struct
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from panda3d.bullet import BulletBoxShape, BulletPersistentManifold, BulletRigidBodyNode
from panda3d.core import TransformState

from followrig.bullet.worlds import make_bullet_world

CAPACITY = 4
"""Points in a manifold."""

FIELDS = {
    "local_point_a": 3,
    "local_point_b": 3,
    "position_world_on_a": 3,
    "position_world_on_b": 3,
    "normal_world_on_b": 3,
    "distance": 1,
    "combined_friction": 1,
    "combined_restitution": 1,
    "applied_impulse": 1,
}
"""What is written of a point, by the name of its getter, with its number of floats."""

READ_FIELDS = "local_point_a", "local_point_b", "normal_world_on_b", "applied_impulse"

_FLOATS = sum(FIELDS.values())

_MAX_SIZE = 4096
"""Bytes. No manifold is larger, and a node has its pointer to Bullet's body within as many."""

_INT, _FLOAT, _POINTER = struct.Struct("i"), struct.Struct("f"), struct.Struct("P")

_Reorder = Callable[[Sequence[float]], tuple[float, ...]]
_Packing = tuple[struct.Struct, _Reorder, _Reorder]


class UnknownLayout(Exception):
    """This build of Bullet is not understood, so nothing may be written into it."""


class ManifoldMemory:
    """Making one finds and proves the layout, or raises `UnknownLayout`."""

    def __init__(self) -> None:
        world = make_bullet_world(
            "bullet-filter-algorithm mask", "bullet-broadphase-algorithm aabb"
        )
        bodies = [_probe_body(index) for index in range(4)]
        for body in bodies:
            world.attach(body)
        try:
            world.do_physics(0.01, 0)
            manifolds = sorted(world.get_manifolds(), key=_address)
            self._measure(manifolds)
            self._find_fields(manifolds)
            self._find_bodies(manifolds)
            self._prove(manifolds[1], manifolds[2].get_node0(), manifolds[2].get_node1())
        finally:
            for body in bodies:
                world.remove(body)

    def read(self, manifold: BulletPersistentManifold) -> tuple[float, ...]:
        """For each of its points in turn, the floats of `READ_FIELDS`."""
        if not (count := manifold.get_num_manifold_points()):
            return ()
        packing, _, in_read_order = self._points[count]
        return in_read_order(packing.unpack_from(self._view(manifold), self._first_point))

    def write(self, manifold: BulletPersistentManifold, fields: Sequence[float]) -> None:
        """Replace its points, given the floats of `FIELDS` for each in turn. The rest is zeroed."""
        manifold.clear_manifold()  # This frees what Panda3D has hung on Bullet's own points.
        if count := len(fields) // _FLOATS:
            (packing, in_memory_order, _), memory = self._points[count], self._view(manifold)
            packing.pack_into(memory, self._first_point, *in_memory_order(fields))
            _INT.pack_into(memory, self._count, count)

    def move(self, source: BulletPersistentManifold, target: BulletPersistentManifold) -> None:
        """Give all of one manifold's points to another. They must be ones that we wrote."""
        count, points = source.get_num_manifold_points(), self._all_points
        old, new = self._view(source), self._view(target)
        new[points] = old[points]
        _INT.pack_into(new, self._count, count)
        _INT.pack_into(old, self._count, 0)

    def set_threshold(self, manifold: BulletPersistentManifold, gap: float) -> None:
        """The solver passes over the points that have a wider gap."""
        _FLOAT.pack_into(self._view(manifold), self._threshold, gap)

    def lend(
        self, manifold: BulletPersistentManifold, a: BulletRigidBodyNode, b: BulletRigidBodyNode
    ) -> bytes:
        """Make it a manifold of these two. Before either can go, pass the result to `take_back`."""
        memory = self._view(manifold)
        own = bytes(memory[self._bodies])
        memory[self._bodies] = self._pointer_in(a) + self._pointer_in(b)
        return own

    def take_back(self, manifold: BulletPersistentManifold, own: bytes) -> None:
        self._view(manifold)[self._bodies] = own

    def _view(self, manifold: BulletPersistentManifold) -> Any:
        return self._block.from_address(_address(manifold))

    def _pointer_in(self, body: Any) -> bytes:
        return ctypes.string_at(body.this + self._body_in_node, _POINTER.size)

    def _measure(self, manifolds: Sequence[BulletPersistentManifold]) -> None:
        """Bullet takes manifolds from one array, so the distance between two is the size of one."""
        counts = [manifold.get_num_manifold_points() for manifold in manifolds]
        _require(counts == [CAPACITY] * 3, "three full manifolds")
        first, second, third = map(_address, manifolds)
        _require(second - first == third - second < _MAX_SIZE, "an array of manifolds")
        points = list(map(_address, manifolds[0].get_manifold_points()))
        self._first_point, self._stride = points[0] - first, points[1] - points[0]
        evenly = points == [points[0] + index * self._stride for index in range(CAPACITY)]
        _require(evenly and first <= points[0] < points[-1] <= second - self._stride, "its points")
        self._all_points = slice(self._first_point, self._first_point + CAPACITY * self._stride)
        self._block = ctypes.c_char * (second - first)

    def _find_fields(self, manifolds: Sequence[BulletPersistentManifold]) -> None:
        points = manifolds[0].get_manifold_points()
        for index, point in enumerate(points):  # Otherwise these would equal other fields.
            point.set_combined_friction(11.5 + index)
            point.set_combined_restitution(21.5 + index)
            point.set_applied_impulse(31.5 + index)
        blocks = [ctypes.string_at(_address(point), self._stride) for point in points]
        offsets: dict[str, range] = {}
        for name, length in FIELDS.items():
            values = [struct.pack(f"{length}f", *_floats(point, name)) for point in points]
            start = _only_offset(name, blocks, values)
            offsets[name] = range(start, start + 4 * length, 4)
        _require(len(set(chain(*offsets.values()))) == _FLOATS, "fields that do not overlap")
        counts = range(1, CAPACITY + 1)
        self._points = {count: _packing(offsets, self._stride, count) for count in counts}

        manifolds[1].clear_manifold()
        blocks = [bytes(self._view(manifold)) for manifold in manifolds]
        sizes = [_INT.pack(manifold.get_num_manifold_points()) for manifold in manifolds]
        gaps = [_FLOAT.pack(manifold.get_contact_processing_threshold()) for manifold in manifolds]
        self._count = _only_offset("the count", blocks, sizes)
        self._threshold = _only_offset("the threshold", blocks, gaps)

    def _find_bodies(self, manifolds: Sequence[BulletPersistentManifold]) -> None:
        """Two pointers lie side by side in a manifold, and each also lies in its body's node."""
        size, points_end = _POINTER.size, self._all_points.stop
        blocks = [bytes(self._view(manifold)) for manifold in manifolds]
        nodes = [node for one in manifolds for node in (one.get_node0(), one.get_node1())]

        def pointers(at: int) -> list[bytes]:
            return [block[start : start + size] for block in blocks for start in (at, at + size)]

        def one_for_each_node(at: int) -> bool:
            found = pointers(at)
            return len(set(found)) == len(set(zip(nodes, found, strict=True))) == len(set(nodes))

        places = list(filter(one_for_each_node, range(points_end, len(blocks[0]) - size, size)))
        _require(bool(places), "pointers to the bodies")
        self._bodies = slice(places[0], places[0] + 2 * size)
        for self._body_in_node in range(0, _MAX_SIZE, size):
            if list(map(self._pointer_in, nodes)) == pointers(places[0]):
                return
        _require(False, "a pointer to its body in each node")

    def _prove(self, manifold: BulletPersistentManifold, a: Any, b: Any) -> None:
        written = [float(index) for index in range(CAPACITY * _FLOATS)]
        self.write(manifold, written)
        self.set_threshold(manifold, 0.125)
        own = self.lend(manifold, b, a)
        lent = manifold.get_node0(), manifold.get_node1()
        self.take_back(manifold, own)
        points = manifold.get_manifold_points()
        read = [value for point in points for name in FIELDS for value in _floats(point, name)]
        _require(read == written, "points that read back as written")
        _require(manifold.get_contact_processing_threshold() == 0.125, "a threshold to write")
        _require(lent == (b, a), "bodies that read back as written")


def _packing(offsets: dict[str, range], stride: int, count: int) -> _Packing:
    """The layout of so many points, and the orders in which their floats are written and read."""

    def places(names: Iterable[str]) -> list[int]:
        own = list(chain(*map(offsets.__getitem__, names)))
        return [point * stride + offset for point in range(count) for offset in own]

    given = places(FIELDS)
    in_memory = sorted(given)
    words = ("f" if at in given else "4x" for at in range(0, count * stride, 4))
    to_write, to_read = map(given.index, in_memory), map(in_memory.index, places(READ_FIELDS))
    return struct.Struct("".join(words)), itemgetter(*to_write), itemgetter(*to_read)


def _probe_body(index: int) -> BulletRigidBodyNode:
    """A floor, or a box on it. All is askew, so that no two fields have the same value."""
    body, half = BulletRigidBodyNode("probe"), 0.2 + 0.1 * index if index else 5.0
    body.add_shape(BulletBoxShape((half, half, half)))
    body.set_mass(float(index > 0))
    body.set_contact_processing_threshold(9.25 - index)
    place = TransformState.make_pos((2 * index - 4, 0.7, 4.99 + half) if index else (0, 0, 0))
    body.set_transform(TransformState.make_pos_hpr((1, 2, 3), (11, 7, 5)).compose(place))
    return body


def _address(wrapper: Any) -> int:
    """Panda3D's wrapper of a manifold or a point begins with the pointer to it."""
    return ctypes.c_size_t.from_address(wrapper.this).value


def _floats(point: Any, name: str) -> list[float]:
    value = getattr(point, f"get_{name}")()
    return [value] if isinstance(value, float) else list(value)


def _only_offset(name: str, blocks: list[bytes], values: list[bytes]) -> int:
    """The one offset at which each block of memory holds its own value."""
    offsets = range(0, len(blocks[0]), 4)
    found = [at for at in offsets if all(map(bytes.startswith, blocks, values, [at] * len(blocks)))]
    _require(len(found) == 1, f"one place for {name}")
    return found[0]


def _require(condition: bool, expected: str) -> None:
    if not condition:
        raise UnknownLayout(f"expected {expected}")
