"""Works out whose each body is, from the ties that there are now."""

from collections.abc import Iterator

from panda3d.core import PandaNode

from followrig.bullet.bodies import Body
from followrig.world.belonging.ties import Bond, Figure, Tie, TieGraph, bodies_of


class Owners:
    """A character owns its own bodies, and what it holds or wears.

    It *holds* a body that follows a target on it, or that it is the holder of. It *wears* the
    bodies that are joined to it, unless the world holds those too. Both carry on from what it owns.
    """

    def __init__(self, graph: TieGraph) -> None:
        self.of: dict[PandaNode, Figure] = {n: f.whole for n, f in graph.figures.items()}
        """Whole characters, by the nodes of bodies and models."""
        self.loads: dict[Figure, dict[Body, None]] = {whole: {} for whole in graph.families}
        """What each holds or wears. A character that it has hold of is among that, but is still its
        own owner."""
        self.in_hand: dict[Body, None] = {}
        """The bodies that follow a target on a character, or on what it owns."""
        self.worn: list[tuple[Tie, Body, Body]] = []
        """Joints, each with the body that it bears and the one nearer to the character."""
        self._graph = graph
        while self._take_held() or self._take_worn():
            pass
        self.looped = list(self._loops())
        """Followers of a target on a character, whose bodies are part of it or are joined to it.
        Each comes with those parts."""

    def _loops(self) -> Iterator[tuple[Tie, list[Body]]]:
        graph = self._graph
        for tie in dict.fromkeys(self._ties(Bond.GRIP)):
            if whole := next(filter(None, map(self.of.get, tie.above)), None):
                parts = [tie.body] if whole in graph.family_of(tie.body) else []
                if parts := parts + [part for _, part in graph.joined_parts(tie.body, whole)]:
                    yield tie, parts

    def _take_held(self) -> bool:
        count, graph = len(self.of), self._graph
        for tie in self._ties(Bond.GRIP):
            if owner := next(filter(None, map(self.of.get, tie.far_end)), None):
                if self.of.setdefault(tie.body.node, owner) is not owner:
                    self.loads[owner] |= dict.fromkeys(bodies_of(graph.family_of(tie.body)))
                elif tie.body.node not in graph.figures:
                    self.loads[owner][tie.body] = None
                    if any(map(self.of.get, tie.above)):
                        self.in_hand[tie.body] = None
        return len(self.of) > count

    def _take_worn(self) -> bool:
        count = len(self.of)
        for tie, body in list(self._graph.leaving(self.of, Bond.JOINT)):
            near = tie.base if body is tie.body else tie.body
            if near and body.node not in self.of and self._graph.group(body, [Bond.JOINT], self.of):
                owner = self.of[body.node] = self.of[near.node]
                self.loads[owner][body] = None
                self.worn.append((tie, body, near))
        return len(self.of) > count

    def _ties(self, bond: Bond) -> Iterator[Tie]:
        ties = [tie for node in self.of for tie in self._graph.at(node)]
        return (tie for tie in ties if tie.bond is bond)
