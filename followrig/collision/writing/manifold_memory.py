"""The only code that writes into Bullet's memory. Panda3D has no setter for a contact's place.

No offset is fixed. Each is found in a small world of our own, by looking for the bytes of a value
that a public getter gives. It is then proved by writing there and asking the getter again. No
address is kept: each call takes it from a wrapper that the caller has just fetched.
"""

import ctypes
import struct
from array import array
from collections.abc import Sequence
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

_FLOATS = sum(FIELDS.values())

_MAX_SIZE = 4096
"""Bytes. No manifold is larger, and a node has its pointer to Bullet's body within as many."""

_INT, _FLOAT, _POINTER = struct.Struct("i"), struct.Struct("f"), struct.Struct("P")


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

    def read(self, manifold: BulletPersistentManifold, floats: "array[float]") -> int:
        """Copy its points, as they lie, into a buffer that has room. Returns how many there are."""
        if count := manifold.get_num_manifold_points():
            start = _address(manifold) + self._first_point
            ctypes.memmove(floats.buffer_info()[0], start, self._size_of(count, floats))
        return count

    def write(self, manifold: BulletPersistentManifold, floats: "array[float]", count: int) -> None:
        """Replace its points by the first `count` in a buffer, in which all but `FIELDS` is 0."""
        manifold.clear_manifold()  # This frees what Panda3D has hung on Bullet's own points.
        if count:
            address, size = _address(manifold), self._size_of(count, floats)
            ctypes.memmove(address + self._first_point, floats.buffer_info()[0], size)
            ctypes.c_int.from_address(address + self._count).value = count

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

    def _size_of(self, count: int, floats: "array[float]") -> int:
        """The bytes of so many points, which must fit both a manifold and the buffer."""
        if not (count <= CAPACITY and count * self.stride <= len(floats)):
            raise IndexError(f"{count} points do not fit")
        return count * self._stride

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
        self.starts: dict[str, int] = {}
        self.stride = self._stride // 4
        """Where each field is within a point, and the size of a point, in floats."""
        for name, length in FIELDS.items():
            values = [struct.pack(f"{length}f", *_floats(point, name)) for point in points]
            self.starts[name] = _only_offset(name, blocks, values) // 4
        _require(len(set(self._places())) == _FLOATS, "fields that do not overlap")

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

    def _places(self) -> list[int]:
        """Of each float of `FIELDS`, within a point."""
        return [self.starts[name] + at for name, length in FIELDS.items() for at in range(length)]

    def _prove(self, manifold: BulletPersistentManifold, a: Any, b: Any) -> None:
        written = [float(index) for index in range(CAPACITY * _FLOATS)]
        floats = array("f", [0.0] * (CAPACITY * self.stride))
        places = (point * self.stride + at for point in range(CAPACITY) for at in self._places())
        for place, value in zip(places, written, strict=True):
            floats[place] = value
        self.write(manifold, floats, CAPACITY)
        self.set_threshold(manifold, 0.125)
        own = self.lend(manifold, b, a)
        lent = manifold.get_node0(), manifold.get_node1()
        self.take_back(manifold, own)
        points = manifold.get_manifold_points()
        read = [value for point in points for name in FIELDS for value in _floats(point, name)]
        _require(read == written, "points that read back as written")
        _require(manifold.get_contact_processing_threshold() == 0.125, "a threshold to write")
        _require(lent == (b, a), "bodies that read back as written")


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
