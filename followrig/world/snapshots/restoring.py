"""Puts a world back to a snapshot: all of it, or with an error none of it.

Spawners are the game's own code and may fail, so they run first, while all that they could replace
is still there. Nothing is removed until everything has been matched.
"""

import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from followrig.base.errors import FollowRigError, FollowRigWarning
from followrig.base.saved import SYSTEM_CLASSES, SYSTEMS
from followrig.bullet.coordinates import game_axes
from followrig.world.saved import REMAKERS, Identity, Scope, split_key
from followrig.world.simulation import Simulation
from followrig.world.snapshots import migration
from followrig.world.snapshots.constraints import put_in_order
from followrig.world.snapshots.contacts import find_again
from followrig.world.snapshots.content import Content, SavedBodies, saved_systems
from followrig.world.snapshots.encoding import encode
from followrig.world.snapshots.matching import Matching, SpawnPlan
from followrig.world.snapshots.packing import Unpacker
from followrig.world.spawning import Spawn, Spawns

MAX_LISTED = 12
MADE_UP = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError)
"""Bytes with a good checksum may still have been made up, and fail anywhere with one of these."""


def restore(sim: Simulation, content: Content, *, partial: bool, trusted: bool) -> None:
    """`trusted` says that the content has not been through bytes."""
    if sim.saved.scope is not sim.saved.level:
        raise FollowRigError("a world cannot be restored from within a spawner")
    if (content.rate, content.axes) != (sim.rate, axes := game_axes().name):
        raise FollowRigError(
            f"the snapshot is of a world at {content.rate:g} Hz in {content.axes} axes,"
            f" and this one is at {sim.rate:g} Hz in {axes}"
        )
    sim.audit()
    restoration = None
    try:
        restoration = _Restoration(sim, content, partial=partial)
        if sim.busy:
            sim.after_frame(lambda: restore(sim, content, partial=partial, trusted=trusted))
        else:
            restoration.run(trusted=trusted)
    except BaseException as error:
        sim.saved.going = sim.saved.left_alone = ()
        if restoration is not None:
            restoration.undo()
        if isinstance(error, MADE_UP) and not trusted:
            raise FollowRigError(f"this snapshot does not fit this world: {error!r}") from error
        raise
    finally:
        sim.saved.going = sim.saved.left_alone = ()
    for message in restoration.skipped:
        warnings.warn(message, FollowRigWarning, stacklevel=3)


class _Restoration:
    """Making one changes nothing, and raises what can be foreseen."""

    def __init__(self, sim: Simulation, content: Content, *, partial: bool) -> None:
        self._sim, self._partial, self._spawns = sim, partial, sim.shared(Spawns)
        self._content = content if content.numbered else migration.identify(content, sim)
        self._plan = SpawnPlan(sim, self._content)
        self._backup: Content | None = None
        self._respawned: list[Spawn] = []
        self.skipped: list[str] = []
        names = (self._plan.saved[key].name for key in self._plan.missing)
        unknown = [name for name in names if name not in self._spawns.spawners]
        self._check([f"the spawner {name!r} is not registered" for name in unknown])

    def run(self, *, trusted: bool) -> None:
        if self._plan.missing or not trusted:
            self._backup = Content.read(self._sim)
        if self._plan.missing:
            self._respawn()
            self._check([], spawned=True)
        self._respawned = []
        self._remove_and_remake()
        self._load()

    def undo(self) -> None:
        sim = self._sim
        self._spawns.remove_all(self._respawned, wake=False)
        if self._backup is not None:
            sim.audit()
            # A restore disturbs contacts, so it is used only if something else was changed.
            if encode(Content.read(sim).to_tree()) != encode(self._backup.to_tree()):
                _Restoration(sim, self._backup, partial=True).run(trusted=True)

    def _respawn(self) -> None:
        plan, register = self._plan, self._sim.saved
        register.going = register.left_alone = ()
        for key in plan.missing:
            saved, parent = plan.saved[key], plan.parent(key)
            if parent is None or plan.keep(key) or saved.name not in self._spawns.spawners:
                continue
            register.respawning = True
            try:
                spawn = self._spawns.call(Spawn(key, name=saved.name, values=saved.values), parent)
            except Exception as error:
                message = f"the spawner {saved.name!r} raised {error!r}"
                if not self._partial:
                    raise FollowRigError(f"{message}, so nothing was restored") from error
                self.skipped.append(f"{message}, so what it makes was not restored")
            else:
                self._respawned.append(spawn)
                plan.add(spawn)
            finally:
                register.respawning = False

    def _check(self, differences: list[str], *, spawned: bool = False) -> None:
        """Match everything, and unpack the states, unless spawns have yet to be made."""
        sim, content = self._sim, self._content
        match = self._match = Matching(sim, content, self._plan)
        sim.saved.going, sim.saved.left_alone = match.going, match.left_alone
        sim.addresses.forget_layout()
        of_things, of_bodies = match.differences()
        differences += of_things
        if spawned or not self._plan.missing:
            differences += self._check_ties()
            self._unpack()
            for owner, state in self._states.items():
                differences += owner.differences(state) if hasattr(owner, "differences") else ()
        differences += of_bodies  # Last, since one ragdoll has enough of them to fill the list.
        if differences and not self._partial:
            raise FollowRigError(
                f"this world is not made as the snapshot's was: {_listed(differences)}."
                " Pass partial=True to restore what matches"
            )

    def _check_ties(self) -> list[str]:
        """Find the ties that must be made again, and list those that cannot be."""
        match, content, unpacker = self._match, self._content, self._unpacker()
        self._ties: dict[int, Any] = {}
        for place, thing in enumerate(match.things):
            is_tie = thing is not None and thing.kind in REMAKERS
            if is_tie and not thing.fits(unpacker.unpack(content.things[place])):
                match.going[thing], match.things[place] = None, None
                match.missing_ties.append(place)
        lost = []
        for place in sorted(match.missing_ties):
            state = unpacker.unpack(content.things[place])
            if state.can_be_remade(self._sim):
                self._ties[place] = state
            else:
                lost.append(f"{content.thing_labels[place]} is gone")
        return lost

    def _unpacker(self) -> Unpacker:
        return Unpacker(self._sim.bodies, self._match.nodes, self._match.things, self._match.spare)

    def _unpack(self) -> None:
        sim, content, unpacker = self._sim, self._content, self._unpacker()
        self._world = unpacker.unpack(content.world)
        self._bodies: SavedBodies = unpacker.unpack(content.bodies)
        self._states: dict[Any, Any] = {}
        for thing, tree in zip(self._match.things, content.things, strict=True):
            lacked, state = unpacker.lacks, unpacker.unpack(tree)
            if thing is not None and unpacker.lacks == lacked:
                self._states[thing] = state
        trees = SYSTEMS.read(content.systems)
        for name in trees:
            sim.shared(SYSTEM_CLASSES[name])
        for name, system in saved_systems(sim).items():
            self._states[system] = unpacker.unpack(trees.get(name))

    def _remove_and_remake(self) -> None:
        sim, register, match, content = self._sim, self._sim.saved, self._match, self._content
        register.start_play()
        self._spawns.remove_all(match.going)
        register.going = ()
        sim.note_arrivals()
        sim.addresses.forget_layout()
        for place, state in self._ties.items():
            key, label = content.thing_keys[place], content.thing_labels[place]
            owner, kind, _ = split_key(key)
            register.scope = Scope()  # So that it uses up no number.
            try:
                tie = REMAKERS[kind](sim, state, register.handles.pop((key, label), None))
            finally:
                register.scope = register.level
            match.things[place], register.things[tie] = tie, Identity(key, label)
            register.own(tie, self._plan.scopes[owner])
        if self._ties:
            self._unpack()

        assert register.built is not None
        _count_on(register.built, match.built)
        for key, scope in self._plan.scopes.items():
            _count_on(scope.made, self._plan.saved[key].made if key else match.made)
        # A world goes on in the same way only if its things are in the same order.
        order = [thing for thing in match.things if thing in register.things]
        register.things = _reordered(register.things, order)
        self._spawns.alive = _reordered(self._spawns.alive, [*self._plan.scopes.values()][1:])

    def _load(self) -> None:
        sim, matched, saved = self._sim, self._match.nodes, self._bodies
        kept = np.array([node is not None for node in matched[: len(saved.table.awake)]], np.bool_)
        table = saved.table if kept.all() else saved.table.only(kept)
        nodes = [node for node in matched[: len(kept)] if node is not None]
        systems = set(saved_systems(sim).values())
        states = [pair for pair in self._states.items() if self._is_there(pair[0], systems)]
        jump = self._content.steps / sim.rate - sim.time

        sim.saved.afterwards.clear()
        table.place(nodes)
        sim.load(self._content.steps, self._world)
        table.set_going(nodes)
        for owner, state in states:
            if hasattr(owner, "arrange"):
                owner.arrange(state)
        find_again(sim, matched, saved.impulses)
        for thing in sim.saved.things:
            if thing not in self._states and hasattr(thing, "skip_time"):
                thing.skip_time(jump)
        for owner, state in states:
            owner.load(state)
        while sim.saved.afterwards:
            sim.saved.afterwards.pop(0)()
        table.set_going(nodes)
        put_in_order(sim, matched, saved.constraint_order)
        sim.addresses.forget_layout()
        sim.show_restored()

    def _is_there(self, owner: Any, systems: Collection[Any]) -> bool:
        """A thing may have gone with something that the restore removed."""
        return owner in self._sim.saved.things or owner in systems


def _count_on(own: dict[str, int], saved: dict[str, int]) -> None:
    """Numbers that either world has given out are not given out again."""
    own |= {kind: max(own.get(kind, 0), int(count)) for kind, count in saved.items()}


def _reordered(entries: dict[Any, Any], first: Sequence[Any]) -> dict[Any, Any]:
    return {key: entries[key] for key in first if key in entries} | entries


def _listed(differences: list[str]) -> str:
    counted = [text + f" ({n} of them)" * (n > 1) for text, n in Counter(differences).items()]
    more = f"; and {len(counted) - MAX_LISTED} more" * (len(counted) > MAX_LISTED)
    return "; ".join(counted[:MAX_LISTED]) + more
