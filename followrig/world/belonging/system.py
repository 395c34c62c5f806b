"""The world's one record of what belongs to whom.

Features tell it of their characters and their ties. All else is worked out from those, so it is
right after any spawn, removal or restore.
"""

from collections.abc import Collection, Iterable, Sequence
from weakref import WeakSet

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import NodePath, PandaNode

from followrig.base.saved import saved_system
from followrig.bullet.bodies import Body
from followrig.bullet.filters import Release
from followrig.bullet.queries import is_rigid, last_contact
from followrig.bullet.reading import is_solid
from followrig.world.belonging.owners import Owners
from followrig.world.belonging.ties import Bond, Figure, Tie, TieGraph, bodies_of, nodes_of
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

_OPEN: "WeakSet[Belonging]" = WeakSet()


@saved_system("props")
class Belonging(System):
    """It also lets what a character holds or wears pass through that character. Such a thing is
    inside the hand and the capsule, and would shove the very target that it chases. One that is let
    go passes through until it is clear of them all."""

    feature = Feature.FOLLOWERS
    _graph: TieGraph | None
    _owners: Owners | None
    _settled: bool
    """Whether the pairs that pass through each other are just those that owners call for."""

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._figures: dict[Figure, None] = {}
        self._ties: dict[Tie, None] = {}
        self._passing: dict[Body, dict[Body, Release]] = {}
        self.changes = 0
        """Counts the changes to characters, after which a target may ride on another body."""
        self.drop_caches()
        _OPEN.add(self)

    def drop_caches(self) -> None:
        self._by_node: dict[PandaNode, Figure] | None = None
        self._near: dict[Tie, None] | None = None
        """The ties that reach a body or a character. Most followers chase neither."""
        self._forget()

    @property
    def inhabited(self) -> bool:
        return bool(self._figures)

    def add_figure(self, figure: Figure) -> None:
        self._figures[figure] = None
        self.note_change()

    def discard_figure(self, figure: Figure) -> None:
        """Call before its bodies go."""
        others = [one for one in self._figures if one is not figure and one.whole is figure]
        self._figures.pop(figure, None)
        self.note_change()
        for other in others:
            other.lose_player(figure.bodies[0])

    def note_change(self) -> None:
        """Call when a character gains or loses a body or a player, or is switched on or off."""
        self.changes += 1
        self.drop_caches()

    def add_tie(self, tie: Tie) -> None:
        """Call again when its ends change."""
        self.discard_tie(tie)
        self._ties[tie] = None
        if self._near is not None and self._reaches(tie):
            self._near[tie] = None
            self._forget()

    def discard_tie(self, tie: Tie) -> None:
        self._ties.pop(tie, None)
        if self._near and tie in self._near:
            del self._near[tie]
            self._forget()

    def note_driven(self, body: Body) -> None:
        """Call when a follower starts or stops. What it drives is not free to be worn."""
        if self._graph and self._graph.at(body.node):
            self._forget()

    @property
    def graph(self) -> TieGraph:
        self._graph = self._graph or self.graph_with(())
        return self._graph

    def graph_with(self, more: Iterable[Tie]) -> TieGraph:
        if self._near is None:
            self._near = dict.fromkeys(filter(self._reaches, self._ties))
        return TieGraph([*self._near, *more], self._figures, self._sim.followers)

    @property
    def owners(self) -> Owners:
        self._owners = self._owners or Owners(self.graph)
        return self._owners

    def owner(self, node: PandaNode) -> Figure | None:
        return self.owners.of.get(node) if self._figures else None

    def figure_at(self, node: PandaNode) -> Figure | None:
        """The player or the ragdoll that a node is a body or a model of."""
        if self._by_node is None:
            self._by_node = {node: one for one in self._figures for node in nodes_of([one])}
        return self._by_node.get(node)

    def wake_up(self, nodes: Iterable[PandaNode]) -> None:
        """Call before tying anything to these."""
        for figure in dict.fromkeys(filter(None, map(self.figure_at, nodes))):
            figure.wake_up()

    def outlines(self) -> dict[PandaNode, BulletRigidBodyNode]:
        """See `Figure.outline`."""
        return {one.bodies[0].node: shape for one in self._figures if (shape := one.outline())}

    def carried_by(self, node: PandaNode) -> set[PandaNode]:
        """The bodies of the character that owns a node, and all that this holds or wears."""
        if (owner := self.owner(node)) is None:
            return set()
        bodies = *bodies_of(self.graph.families[owner]), *self.owners.loads[owner]
        return {body.node for body in bodies}

    def dangling(self) -> Collection[Body]:
        """The bodies whose followers would drag their own targets along, through the character
        that those are on. The two would fly off together, ever faster."""
        looped = self.owners.looped if self._figures else None
        if not looped:
            return ()
        return [tie.body for tie, parts in looped if any(self._tows(tie, part) for part in parts)]

    def prepare(self) -> None:
        if self._settled or not (self._figures or self._passing):
            return
        for player in [figure for figure in self._figures if figure.pivot]:
            # A ragdoll keeps up with its capsule, so a joint between them tows it, ever faster.
            while loops := self.graph.joined_parts(player.bodies[0], player):
                loops[0][0].let_go()
        wanted: dict[Body, list[Body]] = {}
        for owner, loads in self.owners.loads.items():
            own = bodies_of(self.graph.families[owner]) if loads else []
            for body in loads:
                wanted.setdefault(body, []).extend(own)
        self._settled = True
        for body, others in self._passing.items():
            former = [other for other in others if other not in wanted.get(body, ())]
            if body.alive and any(self._overlap(body, other) for other in former):
                wanted.setdefault(body, []).extend(former)
                self._settled = False
        self._pass(wanted)

    def save(self) -> list[list[PandaNode]]:
        rows = ([body, *others] for body, others in self._passing.items() if body.alive)
        return [[body.node for body in row if body.alive] for row in rows]

    def load(self, state: list[list[PandaNode | None]] | None) -> None:
        find = self._sim.bodies.find
        rows = ([find(node) if node else None for node in row] for row in state or ())
        self._pass({body: [*filter(None, others)] for body, *others in rows if body})
        self.drop_caches()

    def remove(self) -> None:
        self._pass({})
        self._figures, self._ties = {}, {}
        self.drop_caches()
        _OPEN.discard(self)

    def _forget(self) -> None:
        self._graph, self._owners, self._settled = None, None, False

    def _reaches(self, tie: Tie) -> bool:
        near = (is_rigid(node) or self.figure_at(node) for node in tie.far_end)
        return tie.bond is not Bond.GRIP or any(near)

    def _tows(self, grip: Tie, part: Body) -> bool:
        """Whether a follower that pulls on a part of a character moves its target by that."""
        if grip.mount is None or part is grip.base:  # A holder is pushed back as it is pulled.
            return False
        figure, carrier = self.graph.figures[part.node], self.figure_at(grip.mount.node)
        # A ragdoll that is on its feet passes no pull on to its capsule.
        on_capsule = carrier is not None and carrier.pivot is not None and carrier is not figure
        return not on_capsule or figure.limp or grip.base is not None

    def _overlap(self, a: Body, b: Body) -> bool:
        solid = b.alive and is_solid(b.node)
        hit = last_contact(self._sim.bullet, a.node, b.node)[0] if solid else None
        return hit is not None and hit.distance < 0

    def _pass(self, wanted: dict[Body, list[Body]]) -> None:
        old, self._passing, exclude = self._passing, {}, self._sim.filters.exclude
        for body in sorted(wanted, key=lambda body: body.id):
            before = old.get(body, {})
            self._passing[body] = {
                other: before.pop(other) if other in before else exclude(body, other.node)
                for other in dict.fromkeys(wanted[body])
                if other.alive
            }
        for ended in old.values():
            for release in ended.values():
                release()


def carried_with(path: NodePath) -> Collection[PandaNode]:
    """`Belonging.carried_by`, in any open world, for a node that is on a character."""
    nodes: Sequence[PandaNode] = path.get_nodes()
    found = (belonging.carried_by(node) for belonging in _OPEN for node in nodes)
    return next(filter(None, found), ())
