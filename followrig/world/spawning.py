"""Spawners: functions that make things, and that a restore can call again."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from panda3d.core import NodePath, PandaNode

from followrig.base.errors import FollowRigError, nearest
from followrig.base.plain import plain_copy
from followrig.bullet.queries import is_rigid
from followrig.world.saved import Scope
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

REMEMBERED = 4096
"""How many despawned things are recognised, so that despawning one again is no error."""


@dataclass(eq=False)
class Spawn(Scope):
    """One call of a spawner."""

    name: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    finished: bool = False
    """Whether its spawner has returned."""
    result: Any = None
    names: tuple[object, ...] = ()
    """What `despawn` knows it by: the result's id, and its node if it is a NodePath."""

    @property
    def label(self) -> str:
        return f"the spawned {self.name!r}"

    def all_members(self) -> Iterator[Any]:
        """With those of inner spawns."""
        for member in self.members:
            yield member
            yield from member.all_members() if isinstance(member, Spawn) else ()


class Spawns(System):
    feature = Feature.CLOCKS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self.spawners: dict[str, Callable[..., Any]] = {}
        self.alive: dict[Spawn, None] = {}
        """Oldest first, so each comes before those that its spawner made."""
        self._named: dict[object, dict[Spawn, None]] = {}
        self._despawned: deque[int] = deque(maxlen=REMEMBERED)

    def register(self, function: Callable[..., Any]) -> None:
        name = getattr(function, "__name__", "")
        if not (callable(function) and name.isidentifier()):
            raise FollowRigError(f"a spawner must be a function that has a name, not {function!r}")
        if self.spawners.setdefault(name, function) != function:
            raise FollowRigError(f"this world already has another spawner named {name!r}")

    def spawn(self, name: str, values: dict[str, Any]) -> Any:
        self._check_name(name)
        values = {key: plain_copy(key, values[key]) for key in sorted(values)}
        scope = self._sim.saved.scope
        return self.call(Spawn(scope.next_key("spawn"), name=name, values=values), scope).result

    def results(self, name: str | None) -> tuple[Any, ...]:
        if name is not None:
            self._check_name(name)
        self.prepare()
        done = (spawn for spawn in self.alive if spawn.finished)
        return tuple(spawn.result for spawn in done if name in (None, spawn.name))

    def call(self, spawn: Spawn, parent: Scope) -> Spawn:
        """If its spawner raises, what that had made is removed."""
        self._sim.note_arrivals()
        self.alive[spawn] = None
        self._sim.saved.own(spawn, parent)
        values = {key: plain_copy(key, value) for key, value in spawn.values.items()}
        try:
            with self._making(spawn):
                spawn.result = self.spawners[spawn.name](self._sim.world, **values)
        except BaseException:
            self.remove_all([spawn], wake=False)
            raise
        spawn.finished = True
        if spawn.result is not None:
            node = _node_of(spawn.result)
            spawn.names = (id(spawn.result), node) if node else (id(spawn.result),)
        for name in spawn.names:
            self._named.setdefault(name, {})[spawn] = None
        return spawn

    def despawn(self, thing: object) -> None:
        found = self._named.get(id(thing)) or self._named.get(_node_of(thing))
        if found:
            outermost = [spawn for spawn in found if self._sim.saved.owners.get(spawn) not in found]
            if len(outermost) > 1:
                raise FollowRigError(
                    f"{len(outermost)} calls of spawn returned {thing!r}, so it names none of them:"
                    " have the spawner return something that it made"
                )
            self.remove_all(outermost)
        elif not (id(thing) in self._despawned or self._has_left(thing)):
            raise FollowRigError(f"despawn takes what world.spawn returned, and not {thing!r}")

    def remove_all(self, doomed: Iterable[Any], *, wake: bool = True) -> None:
        """Spawns with their members, things and nodes. Each goes before what it was made from."""
        sim, listed = self._sim, dict[Any, None]()
        for one in doomed:
            listed |= dict.fromkeys((one, *(one.all_members() if isinstance(one, Spawn) else ())))
        for one in reversed(listed):
            if isinstance(one, Spawn):
                self._forget(one)
            elif not isinstance(one, PandaNode):
                one.remove()
        nodes = [one for one in listed if isinstance(one, PandaNode)]
        attached = sim.bodies.attached
        paths = [sim.bodies.path_of(node) for node in reversed(nodes) if node in attached]
        sim.bodies.remove(*[sim.bodies.track("body", path) for path in paths], wake=wake)
        others = self._other_objects() if nodes else ()
        for node in nodes:
            if node in others:
                sim.bullet.remove(node)
            sim.saved.landmarks.pop(node, None)
            if not is_rigid(node):
                NodePath.any_path(node).detach_node()
        for one in listed:
            sim.saved.disown(one)

    def prepare(self) -> None:
        while self._sim.saved.emptied:
            self._forget_if_empty(self._sim.saved.emptied.popitem()[0])

    def audit(self) -> None:
        for spawn in reversed(list(self.alive)):
            self._forget_if_empty(spawn)
        self._sim.saved.emptied.clear()

    def remove(self) -> None:
        register = self._sim.saved
        for member in list(register.owners):
            register.disown(member)
            if member in register.landmarks:
                NodePath.any_path(member).detach_node()
        self.spawners, self.alive, self._named = {}, {}, {}

    def _check_name(self, name: object) -> None:
        if not isinstance(name, str):
            raise FollowRigError(f"a spawner goes by its name, not by {name!r}")
        if name not in self.spawners:
            raise FollowRigError(
                f"this world has no spawner named {name!r}; nearest: {nearest(name, self.spawners)}"
            )

    @contextmanager
    def _making(self, spawn: Spawn) -> Iterator[None]:
        """All that enters the world meanwhile becomes a member."""
        sim, saved = self._sim, self._sim.saved
        parents = dict.fromkeys([sim.root.node(), sim.root.get_top().node()])
        children = [parent.children for parent in parents]  # `get_children` would copy them all.
        others, outer, saved.scope = self._other_objects(), saved.scope, spawn
        try:
            yield
        finally:
            sim.note_arrivals()
            saved.scope = outer
            new = [n for pair in zip(parents, children, strict=True) for n in _added(*pair)]
            new += [node for node in self._other_objects() if node not in others]
            new += filter(None, [_node_of(spawn.result)])
            for node in new:
                if not (node in saved.nodes or node in saved.landmarks or node in parents):
                    saved.landmarks[node] = spawn.next_key("node")
                    saved.own(node, spawn)

    def _other_objects(self) -> dict[Any, None]:
        """What Bullet simulates besides rigid bodies."""
        bullet = self._sim.bullet
        return dict.fromkeys(
            (*bullet.get_characters(), *bullet.get_ghosts(), *bullet.get_soft_bodies())
        )

    def _forget_if_empty(self, spawn: Scope) -> None:
        """A game may remove things one by one. Once it has removed all, the spawn is over."""
        if not (isinstance(spawn, Spawn) and spawn in self.alive and spawn.finished and spawn.made):
            return
        if all(self._is_left_over(one, spawn) for one in spawn.members):
            self.remove_all([spawn])

    def _is_left_over(self, member: Any, spawn: Spawn) -> bool:
        """Whether it is a detached node, or an Actor that left the scene with the spawn's body."""
        if member in self._sim.saved.landmarks:
            return not member.get_num_parents()
        is_model = getattr(member, "kind", "") == "actor" and "body" in spawn.made
        return is_model and not member.in_scene(self._sim.root)

    def _forget(self, spawn: Spawn) -> None:
        self.alive.pop(spawn, None)
        self._despawned.extend([id(spawn.result)] if spawn.names else [])
        for name in spawn.names:
            del self._named[name][spawn]
            if not self._named[name]:
                del self._named[name]
        spawn.result, spawn.names = None, ()

    def _has_left(self, thing: object) -> bool:
        """Whether it is a NodePath that is no longer in the scene."""
        return isinstance(thing, NodePath) and not (
            thing and thing.get_top() == self._sim.root.get_top()
        )


def _node_of(thing: object) -> PandaNode | None:
    return thing.node() if isinstance(thing, NodePath) and not thing.is_empty() else None


def _added(parent: PandaNode, before: Any) -> list[PandaNode]:
    """The children that a node has gained. They go last, unless the game gives them a sort."""
    now, count = parent.children, len(before)
    if not count or (len(now) >= count and now[count - 1] == before[count - 1]):
        return [now[place] for place in range(count, len(now))]
    known = set(before)
    return [node for node in now if node not in known]
