"""`Snapshot`: taking one, matching it to a world, and putting it back."""

import weakref
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from followrig.base.errors import FollowRigError
from followrig.base.saved import SAVED
from followrig.bullet.coordinates import game_axes
from followrig.world.simulation import Simulation
from followrig.world.snapshots.bodies import BodyTable
from followrig.world.snapshots.constraints import put_in_order, read_order
from followrig.world.snapshots.contacts import find_again, read_impulses
from followrig.world.snapshots.encoding import decode, encode
from followrig.world.snapshots.packing import Packer, Unpacker

MOST_LISTED = 12


class Snapshot:
    """The state of all that a world simulates, at one moment. It holds no models or code.

    checkpoint = world.snapshot()
    Path("save.bin").write_bytes(checkpoint.to_bytes())
    world.restore(Snapshot.from_bytes(Path("save.bin").read_bytes()))
    """

    def __init__(self) -> None:
        raise FollowRigError("get a Snapshot from world.snapshot() or Snapshot.from_bytes(data)")

    _impl: "Record"

    @property
    def time(self) -> float:
        """The world's time when it was taken."""
        return self._impl.content.steps / self._impl.content.rate

    def to_bytes(self) -> bytes:
        return encode(self._impl.content)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise FollowRigError(f"data must be bytes, not a {type(data).__name__}")
        tree = decode(bytes(data))
        kinds = (float, str, int, np.ndarray, tuple, np.ndarray, *[tuple] * 5)
        if type(tree) is not tuple or tuple(map(type, tree)) != kinds or not tree[0] >= 1:
            raise FollowRigError("this snapshot is damaged: it does not hold a world's state")
        snapshot = cls.__new__(cls)
        snapshot._impl = Record(Content(*tree), None)
        return snapshot


class Content(NamedTuple):
    rate: float
    axes: str
    steps: int
    node_ids: Any
    node_labels: tuple[str, ...]
    """Of the rigid bodies, then the character controllers."""
    thing_ids: Any
    thing_labels: tuple[str, ...]
    # The rest is packed.
    clock: tuple[Any, ...]
    bodies: tuple[Any, ...]
    things: tuple[Any, ...]
    systems: tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class Record:
    content: Content
    origin: "weakref.ref[Simulation] | None"
    """The world that it was taken of, unless it has been through bytes."""


def take(sim: Simulation) -> Snapshot:
    nodes, node_ids, node_labels = _nodes(sim)
    things, thing_ids, thing_labels = _things(sim)
    places = dict(zip(nodes, range(len(nodes)), strict=True))
    pack = Packer(places, {id(thing): place for place, thing in enumerate(things)}).pack
    table = BodyTable.read(list(sim.bodies.attached))
    content = Content(
        *(sim.rate, game_axes().name, sim.steps, node_ids, node_labels, thing_ids, thing_labels),
        pack(sim.save()),
        pack((table, read_impulses(sim, places), read_order(sim, places))),
        tuple(pack(thing.save()) for thing in things),
        tuple((type(system).__name__, pack(system.save())) for system in _systems(sim)),
    )
    snapshot = Snapshot.__new__(Snapshot)
    snapshot._impl = Record(content, weakref.ref(sim))
    return snapshot


def restore(sim: Simulation, snapshot: Snapshot, *, partial: bool) -> None:
    record = snapshot._impl
    if sim.busy:
        _Restoring(sim, record, partial=partial)  # to raise now what there is to raise
        sim.after_frame(lambda: restore(sim, snapshot, partial=partial))
        return
    if record.origin is not None:
        _Restoring(sim, record, partial=partial).apply()
        return
    # Bytes with a good checksum may still have been made up, and fail anywhere.
    backup = take(sim)._impl
    try:
        _Restoring(sim, record, partial=partial).apply()
    except (
        ArithmeticError,
        AssertionError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        _Restoring(sim, backup, partial=False).apply()
        raise FollowRigError(f"this snapshot does not fit this world: {error!r}") from error


class _Restoring:
    """Making one changes nothing."""

    def __init__(self, sim: Simulation, record: Record, *, partial: bool) -> None:
        self._sim, content = sim, record.content
        if (content.rate, content.axes) != (sim.rate, axes := game_axes().name):
            raise FollowRigError(
                f"the snapshot is of a world at {content.rate:g} Hz in {content.axes} axes,"
                f" and this one is at {sim.rate:g} Hz in {axes}"
            )
        sim.bodies.audit()
        same, differences = bool(record.origin and record.origin() is sim), list[str]()
        nodes = _match(content.node_ids, content.node_labels, _nodes(sim), same, differences)
        of_bodies, differences = [f"the body {difference}" for difference in differences], []
        things = _match(content.thing_ids, content.thing_labels, _things(sim), same, differences)
        unpacker = Unpacker(sim.bodies, nodes, things)
        self._steps, self._clock = content.steps, unpacker.unpack(content.clock)
        table, self._impulses, self._order = unpacker.unpack(content.bodies)
        self._matched = nodes
        kept = np.array([node is not None for node in nodes[: len(table.awake)]], np.bool_)
        self._bodies: BodyTable = table if kept.all() else table.only(kept)
        self._nodes = [node for node in nodes[: len(kept)] if node is not None]

        self._states: list[tuple[Any, Any]] = []
        for thing, tree in zip(things, content.things, strict=True):
            lacked, state = unpacker.lacks, unpacker.unpack(tree)
            if thing is not None and unpacker.lacks == lacked:
                self._states.append((thing, state))
        states = {sim.shared(SAVED[name]): unpacker.unpack(tree) for name, tree in content.systems}
        self._states += [(system, states.get(system)) for system in _systems(sim)]
        for owner, state in self._states:
            differences += owner.differences(state) if hasattr(owner, "differences") else ()
        differences += of_bodies  # Last, since one ragdoll has enough of them to fill the list.
        if differences and not partial:
            counted = [
                text + f" ({n} of them)" * (n > 1) for text, n in Counter(differences).items()
            ]
            more = f"; and {len(counted) - MOST_LISTED} more" * (len(counted) > MOST_LISTED)
            raise FollowRigError(
                f"this world is not made as the snapshot's was: {'; '.join(counted[:MOST_LISTED])}"
                f"{more}. Pass partial=True to restore what matches"
            )

    def apply(self) -> None:
        sim = self._sim
        sim.saved.afterwards.clear()
        self._bodies.place(self._nodes)
        sim.load(self._steps, self._clock)
        self._bodies.set_going(self._nodes)
        find_again(sim, self._matched, self._impulses)
        for owner, state in self._states:
            owner.load(state)
        while sim.saved.afterwards:
            sim.saved.afterwards.pop(0)()
        self._bodies.set_going(self._nodes)
        put_in_order(sim, self._matched, self._order)
        sim.show_restored()


_Roster = tuple[list[Any], Any, tuple[str, ...]]
"""Objects, their ids and their labels."""


def _nodes(sim: Simulation) -> _Roster:
    attached, controllers = sim.bodies.attached, sim.bullet.get_characters()
    nodes: list[Any] = [*attached, *controllers]
    ids = np.array([*attached.values(), *range(-len(controllers), 0)], np.int32)
    return nodes, ids, tuple(repr(node.name) for node in nodes)


def _things(sim: Simulation) -> _Roster:
    things = sim.saved.things
    return list(things), np.array([*things.values()], np.int32), tuple(t.label for t in things)


def _systems(sim: Simulation) -> list[Any]:
    return [system for system in sim.in_order() if type(system).__name__ in SAVED]


def _match(
    ids: Any, labels: Sequence[str], present: _Roster, same_world: bool, differences: list[str]
) -> list[Any]:
    """For each of the snapshot's, the present one or None."""
    objects, now_ids, now_labels = present
    # Another world may have come to the same things by another history, and so by other ids.
    if np.array_equal(ids, now_ids) if same_world else labels == now_labels:
        return objects
    keys = zip(now_ids.tolist(), now_labels, strict=True)
    left = {
        (i, "" if same_world else label): (o, label)
        for (i, label), o in zip(keys, objects, strict=True)
    }
    found = []
    for i, label in zip(ids.tolist(), labels, strict=True):
        found.append(left.pop((i, "" if same_world else label), (None,))[0])
        differences += [f"{label} is gone"] * (found[-1] is None)
    differences += [f"{label} is new" for _, label in left.values()]
    return found
