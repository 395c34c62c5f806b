"""Characters, and the joints, ropes and followers that tie bodies to them and to each other."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum, auto
from typing import Any, ClassVar

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LMatrix4f, LPoint3f, NodePath, PandaNode

from followrig.bullet.bodies import Body
from followrig.bullet.queries import is_rigid


class Figure:
    """A player or a ragdoll, as the features that it has nothing to do with see it."""

    pivot: NodePath | None = None
    """Only a player has one: the node that turns its model."""

    @property
    def handle(self) -> Any:
        """What `world.owner` gives."""
        raise NotImplementedError

    @property
    def bodies(self) -> Sequence[Body]:
        raise NotImplementedError

    @property
    def models(self) -> Sequence[PandaNode]:
        """A target at or under one of these is in its hand."""
        raise NotImplementedError

    @property
    def whole(self) -> "Figure":
        """The player whose model it is, or else itself."""
        return self

    @property
    def stumbling(self) -> bool:
        return False

    @property
    def limp(self) -> bool:
        """Whether it has no will of its own, so that it goes where it is taken."""
        raise NotImplementedError

    def go_along(self) -> None:
        """Its `whole` has just been teleported."""

    def was_carried(self) -> None:
        """Another's teleport has moved its bodies."""

    def lose_player(self, player: Body) -> None:
        """The capsule of its `whole` is about to be removed."""

    def wake_up(self) -> None:
        """Something is about to be tied to it, so its bodies must be where it is seen."""

    def turn_model(self) -> None:
        """Bring `pivot` up to the last step."""

    def outline(self) -> BulletRigidBodyNode | None:
        """In no world: the shape that a trigger should see in place of its first body's."""
        return None

    def part_at(self, joint: int) -> Body | None:
        """The body that moves a joint of its visible Actor."""
        return None

    def joint_on(self, body: Body, joint: int) -> LMatrix4f:
        """That joint's pose in the frame of that body."""
        raise NotImplementedError

    def drawn(self, body: Body) -> LMatrix4f | None:
        """Where one of its bodies is drawn, if that is not where smoothing has it."""
        return None


class Bond(IntEnum):
    """In the order in which a teleport goes along them."""

    JOINT = auto()
    GRIP = auto()
    ROPE = auto()


class Tie:
    """From `body` to a `base`, to a target that hangs under the nodes `above`, or to the world."""

    bond: ClassVar[Bond]

    @property
    def body(self) -> Body:
        raise NotImplementedError

    @property
    def base(self) -> Body | None:
        """The other body of a joint or a rope, or a follower's holder."""
        raise NotImplementedError

    @property
    def above(self) -> Sequence[PandaNode]:
        return ()

    @property
    def mount(self) -> Body | None:
        """The body that a follower's target moves with, if physics moves it."""
        return None

    @property
    def far_end(self) -> list[PandaNode]:
        return [*self.above, self.base.node] if self.base else [*self.above]

    @property
    def stretch(self) -> float:
        """Metres by which its ends are farther apart than it allows."""
        return 0.0

    @property
    def pivot(self) -> LPoint3f | None:
        """The point in the world that a joint turns about. None if it allows no motion."""
        return None

    def closing(self, body: Body) -> LMatrix4f:
        """The move of one of a joint's bodies, in world space, that undoes the solver's error."""
        return LMatrix4f(LMatrix4f.ident_mat())

    def move_to_target(self, *, turning: bool) -> LMatrix4f:
        """The move, in world space, that puts a follower's body on its target."""
        raise NotImplementedError

    def restart(self) -> None:
        """An end was teleported: forget its speed, and the way that it came."""

    def let_go(self) -> None:
        """For good, and with its event."""
        raise NotImplementedError


class TieGraph:
    """`figures` has each character by its bodies' nodes, and `driven` the bodies' followers."""

    def __init__(
        self, ties: Iterable[Tie], figures: Collection[Figure], driven: Mapping[Body, Any]
    ) -> None:
        self._driven = driven
        self.families: dict[Figure, list[Figure]] = {}
        """Each whole character, with the figures that it is made of."""
        self.figures: dict[PandaNode, Figure] = {}
        """By the nodes of their bodies and their models."""
        for figure in sorted(figures, key=lambda one: one is not one.whole):
            self.families.setdefault(figure.whole, []).append(figure)
            self.figures |= dict.fromkeys(nodes_of([figure]), figure)
        self._at: dict[PandaNode, list[Tie]] = {}
        for tie in sorted(ties, key=lambda tie: (tie.bond, tie.body.id)):
            for node in dict.fromkeys((tie.body.node, *tie.far_end)):
                if is_rigid(node) or node in self.figures:
                    self._at.setdefault(node, []).append(tie)

    def at(self, node: PandaNode) -> Sequence[Tie]:
        return self._at.get(node, ())

    def leaving(self, nodes: Collection[PandaNode], bond: Bond) -> Iterator[tuple[Tie, Body]]:
        """The ties from some nodes to a body that is not among them, each with that body."""
        for tie in dict.fromkeys(tie for node in nodes for tie in self.at(node)):
            other = tie.base if tie.body.node in nodes and bond is not Bond.GRIP else tie.body
            if tie.bond is bond and other and other.node not in nodes:
                yield tie, other

    def family_of(self, body: Body) -> list[Figure]:
        figure = self.figures.get(body.node)
        return self.families[figure.whole] if figure else []

    def joined_parts(self, start: Body, whole: Figure) -> list[tuple[Tie, Body]]:
        """Other bodies of this character that joints lead to from `start`, each with the last of
        those joints. The way goes through any dynamic body but the character's own."""
        reached, waiting, found = {start.node}, [start], []
        for near in waiting:  # grows as it goes
            for tie, body in self.leaving([near.node], Bond.JOINT):
                family = self.family_of(body)
                if body.node in reached:
                    continue
                if whole in family:
                    found.append((tie, body))
                elif body.dynamic:
                    others = bodies_of(family) or [body]
                    reached.update(other.node for other in others)
                    waiting += others
        return found

    def group(
        self, start: Body, bonds: Container[Bond], apart: Container[PandaNode]
    ) -> list[Body] | None:
        """The bodies that must move if `start` does, short of those `apart`. None if the world, a
        follower's target or a character's own will holds any of them in place."""
        found, waiting = {start.node}, [start]
        for body in waiting:  # grows as it goes
            family = self.family_of(body)
            if not (body.dynamic and all(figure.limp for figure in family)):
                return None
            ties = self.at(body.node)
            others = [own for figure in family for own in figure.bodies if own.alive]
            for tie in ties:
                if tie.bond in bonds and tie.bond is not Bond.GRIP:
                    if tie.base:
                        others += tie.body, tie.base
                    elif not any(node in apart for node in tie.above):
                        return None
            if (follower := self._driven.get(body)) and follower.active:
                grips = (tie for tie in ties if tie.bond is Bond.GRIP and tie.body is body)
                if not any(node in apart or node in found for g in grips for node in g.far_end):
                    return None
            for other in others:
                if other.node not in found and other.node not in apart:
                    found.add(other.node)
                    waiting.append(other)
        return waiting


def bodies_of(figures: Iterable[Figure]) -> list[Body]:
    return [body for figure in figures for body in figure.bodies if body.alive]


def nodes_of(figures: Sequence[Figure]) -> list[PandaNode]:
    models = (node for figure in figures for node in figure.models)
    return [*(body.node for body in bodies_of(figures)), *models]
