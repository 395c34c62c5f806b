"""Lets a prop pass through the character that holds it.

A prop follows a joint, so it is inside the character's own bodies: the hand of its ragdoll, and its
walker's capsule. If it collided with them, it would shove the target that it chases. A prop that is
let go still passes through them, until it is clear of them all.
"""

from collections.abc import Callable, Sequence

from panda3d.core import PandaNode

from followrig.base.saved import saved_system
from followrig.bullet.bodies import Body
from followrig.bullet.filters import Release
from followrig.bullet.queries import last_contact
from followrig.follow.follower import Follower
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

Figure = Callable[[], Sequence[Body]]
"""Gives the bodies that stand for a character."""


@saved_system("props")
class Props(System):
    feature = Feature.FOLLOWERS

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._figures: dict[Figure, Sequence[PandaNode]] = {}
        self._followers: dict[Follower, None] = {}
        self._passing: dict[Body, dict[Body, Release]] = {}

    def add_figure(self, figure: Figure, *models: PandaNode) -> None:
        """It stands for every Actor that is one of `models`, or hangs under one."""
        self._figures[figure] = models

    def discard_figure(self, figure: Figure) -> None:
        self._figures.pop(figure, None)

    def update(self, follower: Follower) -> None:
        if follower.binding and follower.binding.actor is not None:
            self._followers[follower] = None
        else:
            self._followers.pop(follower, None)

    def prepare(self) -> None:
        if not (self._followers or self._passing):
            return
        wanted = self._held() if self._figures else {}
        for prop, others in self._passing.items():
            if prop not in wanted and prop.alive and any(self._overlap(prop, o) for o in others):
                wanted[prop] = list(others)
        self._pass(wanted)

    def save(self) -> list[list[PandaNode]]:
        rows = ([prop, *others] for prop, others in self._passing.items() if prop.alive)
        return [[body.node for body in row if body.alive] for row in rows]

    def load(self, state: list[list[PandaNode | None]] | None) -> None:
        find = self._sim.bodies.find
        rows = ([find(node) if node else None for node in row] for row in state or ())
        self._pass({prop: [*filter(None, others)] for prop, *others in rows if prop})

    def remove(self) -> None:
        self._pass({})

    def _held(self) -> dict[Body, list[Body]]:
        held, of_actors = {}, dict[int, list[Body]]()
        for follower in self._followers:
            actor = follower.binding and follower.binding.actor
            if not actor:
                continue
            if id(actor) not in of_actors:
                above = set(actor.get_nodes())
                own = [f for f, models in self._figures.items() if not above.isdisjoint(models)]
                of_actors[id(actor)] = [body for figure in own for body in figure()]
            if of_actors[id(actor)] and follower.body not in of_actors[id(actor)]:
                held[follower.body] = of_actors[id(actor)]
        return held

    def _overlap(self, a: Body, b: Body) -> bool:
        hit = last_contact(self._sim.bullet, a.node, b.node)[0] if b.alive else None
        return hit is not None and hit.distance < 0

    def _pass(self, wanted: dict[Body, list[Body]]) -> None:
        old, self._passing, exclude = self._passing, {}, self._sim.filters.exclude
        for prop, others in wanted.items():
            before = old.get(prop, {})
            self._passing[prop] = {
                other: before.pop(other) if other in before else exclude(prop, other.node)
                for other in dict.fromkeys(others)
                if other.alive
            }
        for ended in old.values():
            for release in ended.values():
                release()
