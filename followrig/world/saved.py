"""What a world's snapshots hold, and the identity of each body and thing.

An identity is a key such as "body 3" or "spawn 7/joint 0": the scope that a thing was made in, its
kind, and how many of that kind the scope had made before. A number is never given out again, so
nothing inherits an identity, and a world that is built in the same way has the same keys.
"""

import sys
import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar
from weakref import WeakSet, WeakValueDictionary

from panda3d.core import NodePath, PandaNode

from followrig.base.events import disconnect_all

Remake = TypeVar("Remake", bound=Callable[..., Any])

REMAKERS: dict[str, Callable[..., Any]] = {}
"""By kind, for the *ties*: things that are plain data, which a restore makes and removes itself."""


def remakes(kind: str) -> Callable[[Remake], Remake]:
    """For `function(sim, state, handle)`, which makes a tie from its saved state and returns it.

    `handle` is the one that the game still holds from before the tie was removed, or None. The
    state has `can_be_remade(sim)`. The tie has its `handle`, the `nodes` that it joins, and
    `fits(state)`, which says whether it joins what the state's did.
    """

    def declare(function: Remake) -> Remake:
        REMAKERS[kind] = function
        return function

    return declare


class Saveable(Protocol):
    """A thing that the game made. A shared system is marked `@saved_system` instead.

    Either may have `differences(state) -> list[str]`, to say what keeps it from loading a state,
    and `arrange(state)`, which is called once bodies are in place and before anything loads. A
    system that the snapshot knows nothing of loads None, and goes back to how it began. Such a
    thing is left as it is, and may have `skip_time(seconds)` to hear that the world's time jumped.
    """

    @property
    def kind(self) -> str:
        """Begins its key, and so is part of the stored format."""

    @property
    def label(self) -> str:
        """As in "the tether of 'crate'". It is stored, to check what a key stands for."""

    def save(self) -> Any:
        """Its state. It is copied at once, so live objects will do: see `snapshots/packing.py`."""

    def load(self, state: Any) -> None:
        """Bodies are in place, and get their velocities and sleep afterwards. Post no event."""

    def remove(self) -> None:
        """Take it out of the world, as the game would. It then lets go of any `handle`."""


@dataclass(eq=False)
class Scope:
    """What things are made in: the level, or one call of a spawner."""

    key: str = ""
    made: dict[str, int] = field(default_factory=dict)
    """How many of each kind it has made."""
    members: dict[Any, None] = field(default_factory=dict)
    """Of a spawn, oldest first: nodes, inner spawns, and things that have `remove`."""

    def next_key(self, kind: str) -> str:
        number = self.made.get(kind, 0)
        self.made[kind] = number + 1
        return f"{self.key}/{kind} {number}" if self.key else f"{kind} {number}"


@dataclass(slots=True)
class Identity:
    key: str
    label: str = ""
    """As it was at the start. The game may rename a node later."""
    birthplace: int = 0
    """For a body that was made by hand during play, a hash of where. Otherwise 0."""
    parts: tuple[str, ...] = ()
    """For a thing, the names of all the parts that it was made with."""


def split_key(key: str) -> tuple[str, str, int]:
    """The scope's key, the kind and the number. For a named part they are its owner's."""
    scope, _, own = key.partition(":")[0].rpartition("/")
    kind, _, number = own.rpartition(" ")
    return scope, kind, int(number)


class Register:
    def __init__(self) -> None:
        self.level = Scope()
        self.scope = self.level
        """The one that is making things at present."""
        self.built: dict[str, int] | None = None
        """`level.made` as of the first step or restore. None until then."""
        self.nodes: dict[PandaNode, Identity] = {}
        """Rigid bodies and character controllers."""
        self.things: dict[Saveable, Identity] = {}
        """They are loaded in this order, before the shared systems."""
        self.landmarks: dict[PandaNode, str] = {}
        """Other nodes that are known by a key, so that the nodes under them can be found."""
        self.owners: dict[Any, Scope] = {}
        """Of all that a spawner made."""
        self.emptied: dict[Scope, None] = {}
        """Spawns that have lost a member since this was last cleared."""
        self.handles: WeakValueDictionary[tuple[str, str], Any] = WeakValueDictionary()
        """Those of removed ties, by key and label, for as long as the game holds them."""
        self.retired: WeakSet[Any] = WeakSet()
        """The handles of all removed things. A game's callback often holds the handle that it is
        connected to, so closing the world disconnects them."""
        self._landmark_of: dict[Saveable, PandaNode] = {}
        self._unsettled: dict[PandaNode, None] = {}
        self._controllers: Collection[PandaNode] = ()

        # While restoring
        self.respawning = False
        self.going: Collection[Any] = ()
        """The nodes and things that the restore is about to remove."""
        self.left_alone: Collection[Any] = ()
        """Those that the snapshot knows nothing of, and that a partial restore leaves."""
        self.afterwards: list[Callable[[], object]] = []
        """Calls to make once everything else has loaded."""

    def add(self, thing: Saveable, landmark: PandaNode | None = None) -> None:
        key = self.scope.next_key(thing.kind)
        self.things[thing] = Identity(key, thing.label)
        self.own(thing)
        if landmark is not None:
            self.landmarks[landmark], self._landmark_of[thing] = key, landmark

    def discard(self, thing: Any) -> None:
        """When the game removes it. What the simulation itself breaks or ends stays."""
        if (identity := self.things.pop(thing, None)) is None:
            return
        self.disown(thing)
        if thing in self._landmark_of:
            self.landmarks.pop(self._landmark_of.pop(thing), None)
        if (handle := getattr(thing, "handle", None)) is not None:
            self.retired.add(handle)
            if thing.kind in REMAKERS:
                self.handles[identity.key, identity.label] = handle

    def handles_of(self, kind: str) -> list[Any]:
        """Of the ties of a kind."""
        ties: list[Any] = [thing for thing in self.things if thing.kind == kind]
        return [tie.handle for tie in ties]

    def unlist(self, thing: Saveable) -> None:
        """Undo the last `add`, for a thing that its maker saves. It uses up no number."""
        del self.things[thing]
        self.disown(thing)
        self.scope.made[thing.kind] -= 1

    def name_parts(self, thing: Saveable, parts: Mapping[str, PandaNode]) -> None:
        """Know the bodies that were just made by their names within a thing, and not by number.

        A later release may then give the thing other parts.
        """
        for name, node in parts.items():
            self.nodes[node].key = f"{self.things[thing].key}:{name}"
        self.things[thing].parts = tuple(parts)
        self.scope.made["body"] -= len(parts)

    def own(self, member: Any, scope: Scope | None = None) -> None:
        """Have something go with a spawn: by default, with the one that is being made, if any."""
        self.disown(member)
        if (scope := scope or self.scope) is not self.level:
            scope.members[member], self.owners[member] = None, scope

    def disown(self, member: Any) -> None:
        if scope := self.owners.pop(member, None):
            del scope.members[member]
            self.emptied[scope] = None

    def node_arrived(self, node: PandaNode, kind: str = "body") -> None:
        self.nodes[node], self._unsettled[node] = Identity(self.scope.next_key(kind)), None
        self.own(node)

    def node_left(self, node: PandaNode) -> None:
        self.nodes.pop(node, None)
        self._unsettled.pop(node, None)
        self.disown(node)

    def settle(self, controllers: Collection[PandaNode]) -> None:
        """Note the names and places of new nodes, now that the game has had time to set them."""
        if controllers or self._controllers:
            for node in set(self._controllers).difference(controllers):
                self.node_left(node)
            for node in [node for node in controllers if node not in self.nodes]:
                self.node_arrived(node, "controller")
            self._controllers = controllers
        if not self._unsettled:
            return
        unsettled, self._unsettled = self._unsettled, {}
        for node in unsettled:
            self.nodes[node].label = sys.intern(repr(node.name))  # A kit's pieces share names.
            is_part = ":" in self.nodes[node].key
            if self.built is not None and not (is_part or node in self.owners):
                self.nodes[node].birthplace = _hash_of_place(node)

    def start_play(self) -> None:
        if self.built is None:
            self.built = dict(self.level.made)

    def close(self) -> None:
        while self.retired:
            disconnect_all(self.retired.pop())
        for held in (self.nodes, self.things, self.landmarks, self.owners, self.emptied):
            held.clear()
        self._landmark_of, self._unsettled, self._controllers, self.afterwards = {}, {}, (), []


def _hash_of_place(node: PandaNode) -> int:
    place = NodePath.any_path(node).get_transform().get_pos()
    return zlib.crc32(" ".join(f"{x:z.2f}" for x in place).encode()) or 1
