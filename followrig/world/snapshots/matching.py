"""Pairs the bodies, things and spawns of a snapshot with those of a world. It changes nothing."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from followrig.world.saved import REMAKERS, Identity, Scope, split_key
from followrig.world.simulation import Simulation
from followrig.world.snapshots.content import Content, SavedSpawn
from followrig.world.snapshots.packing import Unpacker
from followrig.world.spawning import Spawn, Spawns

INERT = ("trigger",)
"""The kinds that move nothing, so one that is newer than the snapshot can simply stay."""

_DIGITS = re.compile(r"\d+")


class SpawnPlan:
    """Which spawns stay, which go, and which must be made again."""

    def __init__(self, sim: Simulation, content: Content) -> None:
        self._sim = sim
        self.saved: dict[str, SavedSpawn] = Unpacker().unpack(content.spawns)
        self.scopes: dict[str, Scope] = {"": sim.saved.level}
        """Those that stay, by key."""
        self._present = {spawn.key: spawn for spawn in sim.shared(Spawns).alive}
        self._wanted: dict[str, set[str]] = {key: set() for key in self.saved}
        """The keys of the members that only its spawner can give each spawn."""
        for key in (*content.node_keys, *content.thing_keys) if self.saved else ():
            scope, kind, _ = split_key(key)
            if scope and kind not in REMAKERS and ":" not in key:
                self._wanted[scope].add(key)
        self.missing = [key for key in self.saved if not self.keep(key)]

    def keep(self, key: str) -> bool:
        """Let the present spawn of that key stay, if it is the saved one and lacks nothing."""
        spawn, saved, register = self._present.get(key), self.saved[key], self._sim.saved
        if spawn is None or register.owners.get(spawn, register.level) is not self.parent(key):
            return False
        identities = (register.nodes.get(one) or register.things.get(one) for one in spawn.members)
        whole = self._wanted[key] <= {identity.key for identity in identities if identity}
        # As text, since NaN is not equal to itself, and 1 is equal to True.
        if whole and (spawn.name, repr(spawn.values)) == (saved.name, repr(saved.values)):
            self.scopes[key] = spawn
        return key in self.scopes

    def parent(self, key: str) -> Scope | None:
        return self.scopes.get(split_key(key)[0])

    def add(self, spawn: Spawn) -> None:
        """One that has just been made again."""
        self.scopes[spawn.key] = spawn
        self._present |= {one.key: one for one in spawn.all_members() if isinstance(one, Spawn)}

    def going(self) -> dict[Any, None]:
        """The spawns that do not stay, and all their members."""
        alive = self._sim.shared(Spawns).alive
        doomed = [spawn for spawn in alive if self.scopes.get(spawn.key) is not spawn]
        return dict.fromkeys(one for spawn in doomed for one in (spawn, *spawn.members))


class Matching:
    """What belongs to a spawn that has yet to be made again is not counted as a difference."""

    def __init__(self, sim: Simulation, content: Content, plan: SpawnPlan) -> None:
        self._register, self._plan, unpack = sim.saved, plan, Unpacker().unpack
        self.made: dict[str, int] = unpack(content.made)
        self.built: dict[str, int] = unpack(content.built)
        self.going = plan.going()
        """All that the restore removes."""
        self.left_alone: dict[Any, None] = {}
        self.spare: set[int] = set()
        """The places of saved parts that their owner is now made without."""
        self.missing_ties: list[int] = []
        self._content, self._built_otherwise = content, False
        self._saved_parts: dict[str, Collection[str]] = unpack(content.parts)

        register = sim.saved
        self.things, new_things = self._pair(
            content.thing_keys, content.thing_labels, [0] * len(content.things), register.things
        )
        self.nodes, new_nodes = self._pair(
            content.node_keys, content.node_labels, content.birthplaces, register.nodes
        )
        self._owners: dict[str, Any] = dict(zip(content.thing_keys, self.things, strict=True))
        self._sort_new({node: register.nodes[node] for node in new_nodes}, new_things)

    def differences(self) -> tuple[list[str], list[str]]:
        """Of the things, and of the bodies. Ties that can be made again are not among them."""
        content, nodes = self._content, self._register.nodes
        of_things, of_bodies = [], []
        for place in [place for place, thing in enumerate(self.things) if thing is None]:
            scope, kind, _ = split_key(content.thing_keys[place])
            if scope in self._plan.scopes and kind in REMAKERS:
                self.missing_ties.append(place)
            elif scope in self._plan.scopes:
                of_things.append(f"{content.thing_labels[place]} is gone")
        for place in [place for place, node in enumerate(self.nodes) if node is None]:
            owner, _, part = content.node_keys[place].partition(":")
            thing = self._owners[owner] if part else None
            if thing and part not in self._register.things[thing].parts:
                self.spare.add(place)
            elif split_key(owner)[0] in self._plan.scopes:
                of_bodies.append(f"the body {content.node_labels[place]} is gone")
        for one in self.left_alone:
            if one in nodes:
                of_bodies.append(f"the body {one.name!r} is new")
            elif one.kind not in INERT:
                of_things.append(f"{one.label} is new")
        return of_things, of_bodies

    def _pair(
        self,
        keys: Sequence[str],
        labels: Sequence[str],
        birthplaces: Sequence[int],
        present: Mapping[Any, Identity],
    ) -> tuple[list[Any], list[Any]]:
        """For each of the snapshot's, the present one or None; and the present ones left over."""
        left = {own.key: one for one, own in present.items() if one not in self.going}
        found = []
        for key, label, birthplace in zip(keys, labels, birthplaces, strict=True):
            one = left.get(key)
            if one is not None and not _agree(present[one], label, birthplace):
                one = None
                self._built_otherwise |= split_key(key)[1] not in REMAKERS
            found.append(None if one is None else left.pop(key))
        return found, list(left.values())

    def _sort_new(self, nodes: Mapping[Any, Identity], things: Sequence[Any]) -> None:
        """What the snapshot lacks was destroyed before it was taken, or is new since."""
        ties = [thing for thing in things if thing.kind in REMAKERS]
        others = {one: self._register.things[one] for one in things if one.kind not in REMAKERS}
        for one, identity in (others | dict(nodes)).items():
            owner, _, part = identity.key.partition(":")
            if part and self._owners.get(owner):
                if part in self._saved_parts.get(owner, ()):
                    self.going[one] = None  # Otherwise its owner puts it in place.
            elif self._was_destroyed(owner):
                self.going[one] = None
            else:
                self.left_alone[one] = None
        for tie in ties:
            if tie.nodes:
                stays = any(node in self.left_alone for node in tie.nodes)
            else:
                stays = not self._was_destroyed(self._register.things[tie].key)
            (self.left_alone if stays else self.going)[tie] = None

    def _was_destroyed(self, key: str) -> bool:
        """Whether the saved world had made it. What this world was built with, so was that."""
        scope, kind, number = split_key(key)
        if scope:
            made = self._plan.saved[scope].made
        else:
            built = self._register.built
            made = self.built if built is None or number < built.get(kind, 0) else self.made
        # Where a key stands for something else here, numbers tell nothing.
        return number < made.get(kind, 0) and not self._built_otherwise


def _agree(identity: Identity, label: str, birthplace: int) -> bool:
    """Whether a present thing can be the saved one that has the same key."""
    if birthplace and identity.birthplace and birthplace != identity.birthplace:
        return False
    if identity.label == label:
        return True
    # A spawner may number its names, from a count that is no part of the snapshot.
    spawned = bool(split_key(identity.key)[0])
    return spawned and _DIGITS.sub("", identity.label) == _DIGITS.sub("", label)
