"""The one way in which bodies are put somewhere else, with all that is tied to them."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from panda3d.bullet import BulletConstraint
from panda3d.core import LMatrix4f, NodePath, PandaNode, TransformState, invert

from followrig.bullet.bodies import Body
from followrig.bullet.queries import is_rigid, ray
from followrig.bullet.reading import is_dynamic
from followrig.world.belonging.system import Belonging
from followrig.world.belonging.ties import Bond, Figure, Tie, TieGraph, bodies_of, nodes_of
from followrig.world.simulation import Simulation

TORN = {Bond.JOINT: 0.1, Bond.ROPE: 0.5, Bond.GRIP: math.inf}
"""Metres. A tie that a jump stretches by more would fling its ends together, so it lets go."""

IN_PLACE = 0.05
"""Metres. A character that is teleported by less keeps its joints and ropes to the world."""


def teleport(sim: Simulation, figure: Figure, place: Callable[[], object]) -> None:
    """Have `place` move a character. What is tied to it comes along, at rest, or is let go."""
    graph = sim.shared(Belonging).graph_with(_game_constraints(sim))
    figures = graph.families[figure] if figure is figure.whole else [figure]
    journey = _Journey(sim, graph, bodies_of(figures), nodes_of(figures), halts=True)
    for body in bodies_of(figures):
        sim.smoothing.settle(body)
    place()
    for other in figures[1:]:
        other.go_along()
    journey.finish(severs=True)


@contextmanager
def taking_along(
    sim: Simulation, bodies: Sequence[Body], *, halts: bool, models: Sequence[PandaNode] = ()
) -> Iterator[None]:
    """For any other jump of some bodies. Only a tie that it would tear is let go.

    With `halts`, what comes along is stopped. What is held by one of the `models` comes too.
    """
    graph, nodes = sim.shared(Belonging).graph, [*(body.node for body in bodies), *models]
    if not any(graph.at(node) for node in nodes) and not (halts and graph.family_of(bodies[0])):
        yield
        return
    journey = _Journey(sim, graph, bodies, nodes, halts=halts)
    yield
    journey.finish(severs=False)


class _Journey:
    """Make one just before `bodies` are moved. `nodes` are theirs, and those of their models."""

    def __init__(
        self,
        sim: Simulation,
        graph: TieGraph,
        bodies: Sequence[Body],
        nodes: Sequence[PandaNode],
        *,
        halts: bool,
    ) -> None:
        self._sim, self._graph, self._halts = sim, graph, halts
        self._starts = {body: _matrix(body) for body in bodies if body.alive}
        self._first = nodes
        self._moves: dict[PandaNode, LMatrix4f] = {}
        """Of all that has been moved, in world space."""
        self._anchors: dict[PandaNode, Body] = {}
        """For each of those nodes, the body that it is, or that it goes with."""

    def finish(self, *, severs: bool) -> None:
        for body, start in self._starts.items():
            self._note(body, invert(start) * _matrix(body))
        for lead in list(self._starts)[:1]:
            self._note_models(self._first, lead)
            self._bring_own_limbs(lead)
            while any(self._bring(bond, severs) for bond in Bond):
                pass
        for tie in dict.fromkeys(tie for node in self._moves for tie in self._graph.at(node)):
            near = tie.body.node in self._moves
            far = [node for node in tie.far_end if node in self._moves]
            parted = near != bool(far)
            if tie.bond is Bond.GRIP and parted and not severs:
                continue  # A follower catches up at its own pace.
            tie.restart()
            end = far[0] if far else tie.body.node
            if _is_torn(tie) or (severs and parted and self._left(end)):
                tie.let_go()

    def _bring_own_limbs(self, lead: Body) -> None:
        """If one part of a limp ragdoll is teleported, the rest of it comes."""
        family = self._graph.family_of(lead)
        rest = [body for body in bodies_of(family) if body.node not in self._moves]
        if rest and len(self._starts) == 1 and all(figure.limp for figure in family):
            self._carry(rest, self._moves[lead.node])

    def _bring(self, bond: Bond, severs: bool) -> bool:
        """Move one more group of bodies that is tied in this way, if any can come."""
        # A rope to the world does not keep a thing that is held or worn: the rope lets go.
        bonds = (Bond.JOINT, Bond.ROPE) if bond is Bond.ROPE else (Bond.JOINT,)
        for tie, body in self._graph.leaving(self._moves, bond):
            if (group := self._graph.group(body, bonds, self._moves)) is None:
                continue
            end = next(node for node in (tie.body.node, *tie.far_end) if node in self._moves)
            move, anchor = self._moves[end], self._anchors[end]
            if bond is Bond.GRIP and any(node in self._first for node in tie.above):
                move = tie.move_to_target(turning=not any(map(self._graph.family_of, group)))
            elif bond is Bond.ROPE:
                place = _matrix(anchor).get_row3(3)
                move = LMatrix4f.translate_mat(place - invert(move).xform_point(place))
                if not ((severs or _is_torn(tie)) and self._has_room(anchor, group, move)):
                    continue
            self._carry(group, move)
            return True
        return False

    def _has_room(self, anchor: Body, group: list[Body], move: LMatrix4f) -> bool:
        """Whether a rope's load would arrive on this side of the level's floors and walls."""

        def is_level(node: PandaNode) -> bool:
            return is_rigid(node) and not is_dynamic(node)

        start = _matrix(anchor).get_row3(3)
        ends = ((_matrix(body) * move).get_row3(3) for body in group)
        return not any(ray(self._sim.bullet, start, end, accept=is_level) for end in ends)

    def _carry(self, group: list[Body], move: LMatrix4f) -> None:
        poses = [TransformState.make_mat(_matrix(body) * move) for body in group]
        for body, pose in zip(group, poses, strict=True):
            body.path.set_pos_quat(NodePath(), pose.get_pos(), pose.get_norm_quat())
            body.node.set_active(True)
            if self._halts:
                body.node.set_linear_velocity((0, 0, 0))
                body.node.set_angular_velocity((0, 0, 0))
            self._sim.smoothing.settle(body)
            self._note(body, move)
        for figure, lead in {f: b for b in group for f in self._graph.family_of(b)}.items():
            self._note_models(figure.models, lead)
            figure.was_carried()

    def _note(self, body: Body, move: LMatrix4f) -> None:
        self._moves[body.node], self._anchors[body.node] = move, body

    def _note_models(self, nodes: Sequence[PandaNode], lead: Body) -> None:
        for node in nodes:
            self._moves.setdefault(node, self._moves[lead.node])
            self._anchors.setdefault(node, lead)

    def _left(self, node: PandaNode) -> bool:
        """Whether it is somewhere else now."""
        place = _matrix(self._anchors[node]).get_row3(3)
        return (invert(self._moves[node]).xform_point(place) - place).length() > IN_PLACE


class _GameConstraint(Tie):
    """One of Bullet's, which the game attached. It lets go as Bullet breaks one."""

    bond = Bond.JOINT

    def __init__(self, constraint: BulletConstraint, bodies: list[Body]) -> None:
        self._constraint, self._bodies = constraint, bodies

    @property
    def body(self) -> Body:
        return self._bodies[0]

    @property
    def base(self) -> Body | None:
        return self._bodies[1] if self._bodies[1:] else None

    def let_go(self) -> None:
        self._constraint.set_enabled(False)


def _game_constraints(sim: Simulation) -> Iterator[Tie]:
    bodies = sim.bodies
    for constraint in sim.bullet.get_constraints():
        if constraint not in bodies.links and constraint.is_enabled():
            ends = constraint.get_rigid_body_a(), constraint.get_rigid_body_b()
            paths = [bodies.path_of(node) for node in ends if node in bodies.attached]
            if paths:
                yield _GameConstraint(constraint, [bodies.track("body", path) for path in paths])


def _is_torn(tie: Tie) -> bool:
    return tie.stretch > TORN[tie.bond]


def _matrix(body: Body) -> LMatrix4f:
    return body.path.get_mat(NodePath())
