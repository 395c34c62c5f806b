"""Where this build of Bullet keeps the fields of its manifolds and rigid bodies.

No offset is fixed. Each is found in a small world of our own, by looking for the bytes of a value
that a public getter gives.
"""

import ctypes
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from panda3d.bullet import BulletBoxShape, BulletPersistentManifold, BulletRigidBodyNode
from panda3d.core import LVecBase3f, TransformState

from followrig.bullet.worlds import make_bullet_world

Node = BulletRigidBodyNode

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
"""What is found of a point, by the name of its getter, with its number of floats."""

BODY_FIELDS = (
    *("linear_velocity", "angular_velocity", "total_force", "total_torque", "gravity"),
    *("inv_mass", "inv_inertia_diag_local", "linear_factor", "angular_factor"),
    *("linear_damping", "angular_damping", "restitution", "ccd_motion_threshold"),
)
"""What is found of a rigid body, by the name of its getter."""

STATIC, KINEMATIC, NO_RESPONSE = 1, 2, 4
"""Bullet's collision flags."""

AWAKE, ASLEEP, NEVER_SLEEPS, NOT_SIMULATED = 1, 2, 4, 5
"""Bullet's activation states. Those below `NOT_SIMULATED` are awake, except for `ASLEEP`."""

INT, FLOAT, POINTER = struct.Struct("i"), struct.Struct("f"), struct.Struct("P")

_MAX_SIZE = 4096
"""Bytes. No manifold or body is larger, and a node has its pointer to the body within as many."""

_ROW = 4 * FLOAT.size
"""Bytes. A transform is three rows of a matrix and then the origin, each padded to four floats."""


class UnknownLayout(Exception):
    """This build of Bullet is not understood, so its memory must be left alone."""


class ManifoldLayout:
    """Making one finds the offsets, which are in bytes, or raises `UnknownLayout`."""

    def __init__(self) -> None:
        with probe_manifolds() as manifolds:
            self._measure(manifolds)
            self._find_fields(manifolds)
            self._find_bodies(manifolds)

    def body_address(self, node: Any) -> int:
        return ctypes.c_size_t.from_address(node.this + self.body_in_node).value

    def places(self) -> list[int]:
        """Of each float of `FIELDS` within a point, in floats."""
        return [self.starts[name] + at for name, length in FIELDS.items() for at in range(length)]

    def _measure(self, manifolds: Sequence[BulletPersistentManifold]) -> None:
        """Bullet takes manifolds from one array, so the distance between two is the size of one."""
        counts = [manifold.get_num_manifold_points() for manifold in manifolds]
        require(counts == [CAPACITY] * 3, "three full manifolds")
        first, second, third = map(address, manifolds)
        require(second - first == third - second < _MAX_SIZE, "an array of manifolds")
        points = list(map(address, manifolds[0].get_manifold_points()))
        self.size, self.first_point = second - first, points[0] - first
        self.point_size = size = points[1] - points[0]
        evenly = points == [points[0] + index * size for index in range(CAPACITY)]
        require(evenly and first <= points[0] < points[-1] <= second - size, "its points")

    def _find_fields(self, manifolds: Sequence[BulletPersistentManifold]) -> None:
        points = manifolds[0].get_manifold_points()
        for index, point in enumerate(points):  # Otherwise these would equal other fields.
            point.set_combined_friction(11.5 + index)
            point.set_combined_restitution(21.5 + index)
            point.set_applied_impulse(31.5 + index)
        blocks = [ctypes.string_at(address(point), self.point_size) for point in points]
        self.starts: dict[str, int] = {}
        self.stride = self.point_size // FLOAT.size
        """Where each field is within a point, and the size of a point, in floats."""
        for name in FIELDS:
            values = [_packed(floats_of(point, name)) for point in points]
            self.starts[name] = _only_offset(name, blocks, values) // FLOAT.size
        require(len(set(self.places())) == sum(FIELDS.values()), "fields that do not overlap")

        manifolds[1].clear_manifold()
        blocks = self._blocks(manifolds)
        sizes = [INT.pack(manifold.get_num_manifold_points()) for manifold in manifolds]
        gaps = [FLOAT.pack(manifold.get_contact_processing_threshold()) for manifold in manifolds]
        self.count = _only_offset("the count", blocks, sizes)
        self.threshold = _only_offset("the threshold", blocks, gaps)

    def _find_bodies(self, manifolds: Sequence[BulletPersistentManifold]) -> None:
        """Two pointers lie side by side in a manifold, and each also lies in its body's node."""
        size, blocks = POINTER.size, self._blocks(manifolds)
        nodes: list[Any] = [n for one in manifolds for n in (one.get_node0(), one.get_node1())]

        def pointers(at: int) -> list[bytes]:
            return [block[start : start + size] for block in blocks for start in (at, at + size)]

        def one_for_each_node(at: int) -> bool:
            found = pointers(at)
            return len(set(found)) == len(set(zip(nodes, found, strict=True))) == len(set(nodes))

        after_points = range(self.first_point + CAPACITY * self.point_size, self.size - size, size)
        places = list(filter(one_for_each_node, after_points))
        require(bool(places), "pointers to the bodies")
        self.bodies = places[0]
        starts = [node.this for node in nodes]
        self.body_in_node = _first_offset("a node's body", starts, pointers(self.bodies))

    def _blocks(self, manifolds: Sequence[BulletPersistentManifold]) -> list[bytes]:
        return [ctypes.string_at(address(manifold), self.size) for manifold in manifolds]


def body_layout(manifolds: ManifoldLayout) -> dict[str, int]:
    """The bytes from the start of a rigid body to each of `BODY_FIELDS`, and to its "transform",
    "flags" and "activation". Raises `UnknownLayout`."""
    nodes = [_moving_body(index) for index in range(4)]
    starts = [manifolds.body_address(node) for node in nodes]

    def find(name: str, value: Callable[[Node], Any]) -> int:
        return _first_offset(name, starts, [_packed(value(node)) for node in nodes])

    found = {name: find(name, lambda n, name=name: floats_of(n, name)) for name in BODY_FIELDS}  # type: ignore[misc]
    found["transform"] = find("origin", lambda node: node.get_transform().get_pos()) - 3 * _ROW
    for node, start in zip(nodes, starts, strict=True):
        stored = struct.unpack("3f4x" * 3, ctypes.string_at(start + found["transform"], 3 * _ROW))
        matrix = node.get_transform().get_mat().get_upper_3()
        columns = chain.from_iterable(map(matrix.get_col, range(3)))
        require(all(abs(a - b) < 1e-5 for a, b in zip(stored, columns, strict=True)), "a rotation")

    nodes[1].set_static(True)
    nodes[2].set_kinematic(True)
    nodes[3].set_collision_response(False)
    flags = map(INT.pack, (0, STATIC, KINEMATIC, NO_RESPONSE))
    found["flags"] = _first_offset("flags", starts, list(flags))
    nodes[1].set_active(False, True)
    nodes[2].set_deactivation_enabled(False)
    states = map(INT.pack, (AWAKE, ASLEEP, NEVER_SLEEPS, AWAKE))
    found["activation"] = _first_offset("activation", starts, list(states))
    return found


@contextmanager
def probe_manifolds() -> Iterator[list[BulletPersistentManifold]]:
    """Those of three boxes on a floor, in the order in which they lie in memory."""
    world = make_bullet_world("bullet-filter-algorithm mask", "bullet-broadphase-algorithm aabb")
    bodies = [_probe_body(index) for index in range(4)]
    for body in bodies:
        world.attach(body)
    try:
        world.do_physics(0.01, 0)
        yield sorted(world.get_manifolds(), key=address)
    finally:
        for body in bodies:
            world.remove(body)


def address(wrapper: Any) -> int:
    """Panda3D's wrapper of a manifold or a point begins with the pointer to it."""
    return ctypes.c_size_t.from_address(wrapper.this).value


def floats_of(thing: Any, name: str) -> list[float]:
    value = getattr(thing, f"get_{name}")()
    return [value] if isinstance(value, float) else list(value)


def require(condition: bool, expected: str) -> None:
    if not condition:
        raise UnknownLayout(f"expected {expected}")


def _probe_body(index: int) -> Node:
    """A floor, or a box on it. All is askew, so that no two fields have the same value."""
    body, half = Node("probe"), 0.2 + 0.1 * index if index else 5.0
    body.add_shape(BulletBoxShape((half, half, half)))
    body.set_mass(float(index > 0))
    body.set_contact_processing_threshold(9.25 - index)
    place = TransformState.make_pos((2 * index - 4, 0.7, 4.99 + half) if index else (0, 0, 0))
    body.set_transform(TransformState.make_pos_hpr((1, 2, 3), (11, 7, 5)).compose(place))
    return body


def _moving_body(index: int) -> Node:
    """A dynamic body in which each of `BODY_FIELDS` has a value of its own."""
    body, own = _probe_body(index + 1), 1 + index / 8
    vector = LVecBase3f(3, 5, 7) * own
    body.set_mass(13 * own)
    body.set_inertia(vector * 17)
    body.set_linear_velocity(vector * 2)
    body.set_angular_velocity(vector * 3)
    body.set_gravity(vector * 4)
    body.set_linear_factor(vector * 5)
    body.set_angular_factor(vector * 6)
    body.apply_central_force(vector * 7)
    body.apply_torque(vector * 8)
    body.set_linear_damping(0.11 * own)
    body.set_angular_damping(0.23 * own)
    body.set_restitution(0.37 * own)
    body.set_ccd_motion_threshold(0.41 * own)
    return body


def _packed(floats: Any) -> bytes:
    return b"".join(map(FLOAT.pack, floats))


def _only_offset(name: str, blocks: list[bytes], values: list[bytes]) -> int:
    """The one offset at which each block of memory holds its own value."""
    offsets = range(0, len(blocks[0]), 4)
    found = [at for at in offsets if all(map(bytes.startswith, blocks, values, [at] * len(blocks)))]
    require(len(found) == 1, f"one place for {name}")
    return found[0]


def _first_offset(name: str, starts: list[int], values: list[bytes]) -> int:
    """As `_only_offset`, for objects of an unknown size. Nothing is read beyond what is found."""
    for at in range(0, _MAX_SIZE, 4):
        if ctypes.string_at(starts[0] + at, len(values[0])) == values[0]:
            found = [ctypes.string_at(start + at, len(values[0])) for start in starts]
            if found == values:
                return at
    raise UnknownLayout(f"expected a place for {name}")
