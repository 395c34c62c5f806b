"""What a snapshot holds, and reading that from a world."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from followrig.base.plain import plain_copy
from followrig.base.saved import BY_CLASS, SYSTEM_CLASSES, SYSTEMS, TAG, saved
from followrig.base.spatial import Indices
from followrig.bullet.coordinates import game_axes
from followrig.world.saved import split_key
from followrig.world.simulation import Simulation
from followrig.world.snapshots.bodies import BodyTable
from followrig.world.snapshots.constraints import read_order
from followrig.world.snapshots.contacts import read_impulses
from followrig.world.snapshots.packing import Packer, Unpacker
from followrig.world.spawning import Spawns


@saved("spawn")
class SavedSpawn(NamedTuple):
    name: str
    values: dict[str, Any]
    made: dict[str, int]


@saved("bodies")
class SavedBodies(NamedTuple):
    table: BodyTable
    impulses: tuple[NDArray[np.int32], NDArray[np.float32]] = (
        np.empty((2, 0), np.int32),
        np.empty((4, 0), np.float32),
    )
    constraint_order: Indices = np.empty((0, 3), np.intp)


@saved("snapshot")
@dataclass(frozen=True, slots=True)
class Content:
    rate: float
    axes: str
    steps: int
    node_keys: list[str]
    """Of the rigid bodies, then the character controllers. See `world/saved.py`."""
    node_labels: list[str]
    birthplaces: list[int]
    thing_keys: list[str]
    thing_labels: list[str]
    numbered: bool
    """False if the keys are only a guess, so that things must be matched by their labels."""
    things: list[Any]
    """The state of each. These and all that follows are packed."""
    made: Any
    """How many of each kind the level had made."""
    built: Any
    """How many of those it had made before play began."""
    parts: Any
    """By key, for the things that have any: see `Identity.parts`."""
    spawns: Any
    """A `SavedSpawn` by key, each before those within it."""
    world: Any
    bodies: Any
    systems: dict[str, Any]
    extra: Any

    @classmethod
    def read(cls, sim: Simulation, extra: object = None) -> Self:
        register = sim.saved
        nodes = [*sim.bodies.attached, *sim.bullet.get_characters()]
        identities = list(map(register.nodes.__getitem__, nodes))
        places = dict(zip(nodes, range(len(nodes)), strict=True))
        pack = Packer(
            places, {id(thing): place for place, thing in enumerate(register.things)}
        ).pack
        table = BodyTable.read(list(sim.bodies.attached))
        spawns = {s.key: SavedSpawn(s.name, s.values, s.made) for s in sim.shared(Spawns).alive}
        keys = {name: key for key, name in SYSTEMS.attributes.items()}
        systems = {keys[name]: pack(system.save()) for name, system in saved_systems(sim).items()}
        return cls(
            rate=sim.rate,
            axes=game_axes().name,
            steps=sim.steps,
            node_keys=[identity.key for identity in identities],
            node_labels=[identity.label for identity in identities],
            birthplaces=[identity.birthplace for identity in identities],
            thing_keys=[identity.key for identity in register.things.values()],
            thing_labels=[identity.label for identity in register.things.values()],
            numbered=True,
            things=[pack(thing.save()) for thing in register.things],
            made=pack(register.level.made),
            built=pack(register.level.made if register.built is None else register.built),
            parts=pack({own.key: own.parts for own in register.things.values() if own.parts}),
            spawns=pack(spawns),
            world=pack(sim.save()),
            bodies=pack(SavedBodies(table, read_impulses(sim, places), read_order(sim, places))),
            systems={TAG: SYSTEMS.tag} | systems,
            extra=pack(extra),
        )

    @classmethod
    def from_tree(cls, tree: Any) -> Self:
        """Checks the outline. The states within are checked only as they are restored."""
        content = cls(**BY_CLASS[cls].read(tree))
        texts = *content.node_keys, *content.node_labels, *content.thing_keys, *content.thing_labels
        if not (
            (type(content.rate), type(content.steps)) == (float, int)
            and content.rate >= 1
            and 0 <= content.steps < 2**53
            and set(map(type, (content.axes, *texts))) == {str}
            and len(content.node_keys) == len(content.node_labels) == len(content.birthplaces)
            and len(content.thing_keys) == len(content.thing_labels) == len(content.things)
        ):
            raise ValueError("its outline is wrong")
        for key in content.thing_keys:
            split_key(key)
        content.read_extra()
        return content

    def to_tree(self) -> dict[str, Any]:
        declared = BY_CLASS[Content]
        fields = {key: getattr(self, name) for key, name in declared.attributes.items()}
        return {TAG: declared.tag} | fields

    def read_extra(self) -> Any:
        return plain_copy("extra", Unpacker().unpack(self.extra))


def saved_systems(sim: Simulation) -> dict[str, Any]:
    """Those that the world has, by name and in order."""
    names = {kind: name for name, kind in SYSTEM_CLASSES.items()}
    return {names[type(system)]: system for system in sim.in_order() if type(system) in names}
