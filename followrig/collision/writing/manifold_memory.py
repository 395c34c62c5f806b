"""The only code that writes into Bullet's memory. Panda3D has no setter for a contact's place.

`bullet/layout.py` finds each offset. Here it is proved, by writing there and asking the getter
again. No address is kept: each call takes it from a wrapper that the caller has just fetched.
"""

from __future__ import annotations

from array import array
from ctypes import c_char, memmove
from typing import Any, TypeAlias

from panda3d.bullet import BulletPersistentManifold, BulletRigidBodyNode

from followrig.base.indices import Index
from followrig.bullet.layout import (
    CAPACITY,
    FIELDS,
    FLOAT,
    INT,
    POINTER,
    ManifoldLayout,
    floats_of,
    probe_manifolds,
    require,
)
from followrig.bullet.reading import address

Floats: TypeAlias = "array[float]"


class ManifoldMemory:
    """Making one finds and proves the layout, or raises `UnknownLayout`."""

    def __init__(self) -> None:
        self.layout = layout = ManifoldLayout()
        self._block = c_char * layout.size
        self._bodies = slice(layout.bodies, layout.bodies + 2 * POINTER.size)
        self._first_point, self._count = layout.first_point, layout.count
        self._point_size, self._stride = layout.point_size, layout.stride
        self._counts = array("i", range(CAPACITY + 1))
        self._counts_at = self._counts.buffer_info()[0]
        """Each number of points that a manifold can have, to be copied from."""
        with probe_manifolds() as (_, manifold, other):
            self._prove(manifold, other.get_node0(), other.get_node1())

    def read(self, manifold: Any, floats: Floats) -> Index:
        """Copy its points, as they lie, into a buffer that has room. Returns how many there are."""
        count: Index = manifold.get_num_manifold_points()
        if count:
            start = address(manifold) + self._first_point
            memmove(floats.buffer_info()[0], start, self._size_of(count, floats))
        return count

    def write(self, manifold: Any, floats: Floats, count: Index) -> None:
        """Replace its points by the first `count` in a buffer, in which all but `FIELDS` is 0."""
        manifold.clear_manifold()  # This frees what Panda3D has hung on Bullet's own points.
        if count:
            start, size = address(manifold), self._size_of(count, floats)
            memmove(start + self._first_point, floats.buffer_info()[0], size)
            memmove(start + self._count, self._counts_at + 4 * count, 4)

    def move(self, source: BulletPersistentManifold, target: BulletPersistentManifold) -> None:
        """Give all of one manifold's points to another. They must be ones that we wrote."""
        layout, old, new = self.layout, self._view(source), self._view(target)
        points = slice(layout.first_point, layout.first_point + CAPACITY * layout.point_size)
        new[points] = old[points]
        INT.pack_into(new, layout.count, source.get_num_manifold_points())
        INT.pack_into(old, layout.count, 0)

    def set_threshold(self, manifold: BulletPersistentManifold, gap: float) -> None:
        """The solver passes over the points that have a wider gap."""
        FLOAT.pack_into(self._view(manifold), self.layout.threshold, gap)

    def lend(
        self, manifold: BulletPersistentManifold, a: BulletRigidBodyNode, b: BulletRigidBodyNode
    ) -> bytes:
        """Make it a manifold of these two. Before either can go, pass the result to `take_back`."""
        memory, address_of = self._view(manifold), self.layout.body_address
        own = bytes(memory[self._bodies])
        memory[self._bodies] = POINTER.pack(address_of(a)) + POINTER.pack(address_of(b))
        return own

    def take_back(self, manifold: BulletPersistentManifold, own: bytes) -> None:
        self._view(manifold)[self._bodies] = own

    def _size_of(self, count: Index, floats: Floats) -> Index:
        """The bytes of so many points, which must fit both a manifold and the buffer."""
        if not (0 <= count <= CAPACITY and count * self._stride <= len(floats)):
            raise IndexError(f"{count} points do not fit")
        return count * self._point_size

    def _view(self, manifold: BulletPersistentManifold) -> Any:
        return self._block.from_address(address(manifold))

    def _prove(self, manifold: BulletPersistentManifold, a: Any, b: Any) -> None:
        stride, fields = self.layout.stride, self.layout.places()
        places = [point * stride + at for point in range(CAPACITY) for at in fields]
        floats = array("f", [0.0] * (CAPACITY * stride))
        for value, place in enumerate(places):
            floats[place] = value
        self.write(manifold, floats, CAPACITY)
        self.set_threshold(manifold, 0.125)
        own = self.lend(manifold, b, a)
        lent = manifold.get_node0(), manifold.get_node1()
        self.take_back(manifold, own)
        points = manifold.get_manifold_points()
        read = [value for point in points for name in FIELDS for value in floats_of(point, name)]
        require(read == list(range(len(places))), "points that read back as written")
        require(manifold.get_contact_processing_threshold() == 0.125, "a threshold to write")
        require(lent == (b, a), "bodies that read back as written")
