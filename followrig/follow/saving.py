"""The followers' part of a snapshot. A follower is known by its body, which has one at most."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from panda3d.core import LPoint3f, PandaNode

from followrig.base.saved import saved
from followrig.base.spatial import Array, Indices
from followrig.bullet.bodies import Body
from followrig.bullet.transfer import read_vectors
from followrig.follow.drive import ClassicDrive, Drive
from followrig.follow.follower import Follower
from followrig.follow.impulses import WatchedBody
from followrig.follow.loads import Connection
from followrig.follow.passages import SavedPassages
from followrig.follow.sleep import SavedSleepers
from followrig.follow.table import SavedTable
from followrig.targets.clip_player import ClipAddress
from followrig.targets.system import BindingStates
from followrig.targets.target import address_of
from followrig.world.saved import REMAKERS
from followrig.world.simulation import Simulation
from followrig.world.spawning import Spawns

LENT = "lent"
"""Stands for a target that another feature made, and puts back itself."""


@saved("followers.settings")
@dataclass(slots=True)
class FollowerSettings:
    """What it takes to make a world's followers again. The last axis of each array counts
    followers."""

    bodies: list[PandaNode | None]
    internal: list[int]
    """The places of those that another feature made, and makes again."""
    drives: list[Drive | ClassicDrive]
    drive_places: Indices
    numbers: Array
    """(4, n): the strength, and the control point."""
    targets: list[Any]
    """Addresses, LENT, or None for no target. All the nodes of a rig share one address."""
    target_places: Indices
    """(2, n): the place in `targets`, and a rig's node."""
    holders: dict[int, Body | None] | None = None
    """By place. If this is None, each follower keeps the holder that it has."""
    owners: dict[int, str] = field(default_factory=dict)
    """By place, the key of the spawn that made it."""
    offsets: dict[int, Array | None] = field(default_factory=dict)
    """By place, for those that keep an offset."""
    through_level: list[int] = field(default_factory=list)
    """The places of those that pass through the level."""
    hinges: dict[int, tuple[float, ...]] = field(default_factory=dict)

    @classmethod
    def read(cls, sim: Simulation, followers: Sequence[Follower]) -> Self:
        drives: dict[int, tuple[int, Any]] = {}
        targets: dict[Any, int] = {}
        places, owners = [], sim.saved.owners
        for follower in followers:
            address, node = None, -1
            if follower.binding:
                address = address_of(sim, follower.binding.target) or LENT
            if isinstance(address, ClipAddress):
                address, node = ClipAddress(address.rig, 0, address.hides), address.node
            drive = drives.setdefault(id(follower.drive), (len(drives), follower.drive))[0]
            places.append((drive, targets.setdefault(address, len(targets)), node))
        numbers = np.empty((4, len(followers)))
        if followers:
            numbers[0] = [follower.strength for follower in followers]
            numbers[1:] = read_vectors(follower.control_point for follower in followers)[0]
        table = np.array(places, np.intp).reshape(-1, 3).T
        return cls(
            [follower.body.node for follower in followers],
            [place for place, follower in enumerate(followers) if follower.internal],
            [drive for _, drive in drives.values()],
            table[0],
            numbers,
            list(targets),
            table[1:],
            {place: one.holder for place, one in enumerate(followers) if one.holder},
            {place: owners[one].key for place, one in enumerate(followers) if one in owners},
            {place: one.offset for place, one in enumerate(followers) if one.keep_offset},
            [place for place, one in enumerate(followers) if one.through_level],
            {place: one.hinge for place, one in enumerate(followers) if one.hinge},
        )

    def differences(self, sim: Simulation, present: dict[PandaNode, Follower]) -> list[str]:
        return [
            f"the target {self.targets[self.target_places[0, place]]} of {node.name!r} is gone"
            for node, place in self._own().items()
            if self._target(sim, place, present.get(node)) is False
        ]

    def make_and_remove(self, sim: Simulation, present: dict[PandaNode, Follower]) -> None:
        """Leave each body with a follower of the game's if it had one, and with none if not."""
        wanted, register = self._own(), sim.saved
        for node, follower in present.items():
            if follower.internal == (node in wanted) and node not in register.left_alone:
                follower.remove()
        spawns = {spawn.key: spawn for spawn in sim.shared(Spawns).alive if self.owners}
        for node, place in wanted.items():
            own = present.get(node)
            if own is None or own.removed:
                if (target := self._target(sim, place, None)) is False:
                    continue
                handle = register.handles.pop((register.nodes[node].key, "follower"), None)
                body = sim.bodies.find(node) or sim.bodies.track("body", sim.bodies.path_of(node))
                own = REMAKERS["follower"](sim, (body, target), handle)
            if self.owners or register.owners:
                register.own(own, spawns.get(self.owners.get(place, "")))

    def apply(self, sim: Simulation, followers: list[Follower | None]) -> list[Follower]:
        """Returns those whose settings changed."""
        changed, rows = [], zip(self.drive_places.tolist(), self.numbers.T.tolist(), strict=True)
        through_level = set(self.through_level)
        for place, (follower, (drive, (strength, *point))) in enumerate(
            zip(followers, rows, strict=True)
        ):
            if follower is None:
                continue
            target = self._target(sim, place, follower)
            if target is not False and target is not (follower.binding and follower.binding.target):
                follower.retarget(target)
            holder = follower.holder if self.holders is None else self.holders.get(place)
            settings = self.drives[drive], strength, LPoint3f(*point)
            now = follower.drive, follower.strength, follower.control_point
            options = place in self.offsets, place in through_level
            hinge = self.hinges.get(place)
            special = any((*options, hinge, follower.keep_offset, follower.through_level))
            special = special or follower.hinge is not None
            if settings != now or holder is not follower.holder or special:
                follower.keep_offset, follower.through_level = options
                follower.offset, follower.hinge = self.offsets.get(place), hinge
                follower.drive, follower.strength, follower.control_point = settings
                follower.set_holder(holder)
                changed.append(follower)
        return changed

    def _own(self) -> dict[PandaNode, int]:
        """The places of the game's own followers, for the bodies that are there."""
        internal = set(self.internal)
        return {node: i for i, node in enumerate(self.bodies) if node and i not in internal}

    def _target(self, sim: Simulation, place: int, follower: Follower | None) -> Any:
        """The target that a follower had, None if it had none, or False if it cannot be found."""
        which, node = self.target_places[:, place].tolist()
        address = self.targets[which]
        present = follower.binding.target if follower and follower.binding else None
        if address is None or address == LENT:
            return None if address is None else present
        if isinstance(address, ClipAddress):
            address = ClipAddress(address.rig, node, address.hides)
        found = address.find(sim, (present, follower and follower.last_target))
        return False if found is None else found


@saved("followers")
@dataclass(slots=True)
class SavedFollowers:
    settings: FollowerSettings
    bindings: BindingStates
    awake: SavedTable
    asleep: SavedSleepers
    scales: dict[PandaNode, Array]
    """Of those that a limit held back: see `drive_law.Solution.scales`."""
    ridden: list[PandaNode]
    ties: list[tuple[PandaNode, Connection]] = field(default_factory=list)
    passages: SavedPassages | None = None
    impulses: list[WatchedBody] = field(default_factory=list)
