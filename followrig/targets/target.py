"""What a body can chase, and how its pose at each step is found."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import ClassVar, NamedTuple, Protocol

from panda3d.core import LMatrix4f, LVector3f, NodePath, PandaNode

from followrig.base.events import ignore
from followrig.base.poses import Pose, rigid_frame
from followrig.base.spatial import Array
from followrig.bullet.bodies import Body
from followrig.bullet.pictures import is_finite, unsmoothed
from followrig.bullet.scene_graph import Watched
from followrig.bullet.transfer import UNKNOWN, net_matrix, read_poses, rigid_matrix
from followrig.world.belonging.ties import Figure
from followrig.world.simulation import Simulation

JUMP_SPEED = 100.0
"""m/s or rad/s. Anything faster has jumped, however many steps in a row it does so."""

JUMP_SURGE = 2.0
"""m/s by which a target may outrun its last speed in a frame, unless its user says otherwise."""


class Address(Protocol):
    """How a snapshot names a target, in any world that is built in the same way."""

    def find(
        self, sim: Simulation, known: Sequence["NodePath | Target | None"] = ()
    ) -> "NodePath | Target | None":
        """The target, or None if it is gone. One of `known` is preferred to an equal one."""


def rigid_pose(matrix: LMatrix4f) -> Pose | None:
    """None if it is not finite."""
    return rigid_frame(read_poses([matrix])[..., 0]) if is_finite(matrix) else None


class Mount(NamedTuple):
    """What a target rides on."""

    body: Body | None
    """None for the world, whose `frame` is empty."""
    frame: NodePath
    """The body, its picture, or the node that turns a player's model."""
    player: Figure | None = None
    """Whose model `frame` turns."""

    @property
    def matrix(self) -> LMatrix4f:
        """Of `frame` in the world, with no smoothing and no scale."""
        return rigid_matrix(unsmoothed(self.frame))


class SourceReader:
    """Reads many sources for the steps. A kind whose sources can share work has its own."""

    def __init__(self, sim: Simulation, sources: Sequence["Source"]) -> None:
        self._sources = sources

    def all_alive(self) -> bool:
        return all(map(attrgetter("alive"), self._sources))

    def read(self) -> Array:
        """(4, 3, sources). It may be the same array as last time, if none has moved."""
        return read_poses([source.sample() for source in self._sources])


class Source(ABC):
    """Where the pose of a target that is not a NodePath comes from."""

    __slots__ = ()

    reader: ClassVar[type[SourceReader]] = SourceReader

    per_step: ClassVar[bool] = False
    """Read before every step, instead of once for each call of `step` or `advance`."""

    places_body: ClassVar[bool] = False
    """Whether it is the very place for a body that another feature moves, so no offset applies."""

    sudden: ClassVar[bool] = True
    """Whether it may start as suddenly as a limb does, and not have jumped."""

    @property
    @abstractmethod
    def matrix(self) -> LMatrix4f:
        """The pose in world space, for the present time."""

    @property
    def alive(self) -> bool:
        return True

    @property
    def actor(self) -> NodePath | None:
        """The Actor that it is a joint of."""
        return None

    def sample(self) -> LMatrix4f:
        """The pose that a step chases."""
        return self.matrix

    def drawn(self, sim: Simulation) -> LMatrix4f:
        """The pose in world space that is seen in this frame."""
        return self.matrix

    def mount(self, sim: Simulation) -> "tuple[Mount, Source] | None":
        """What it rides on, and itself as seen from there. None if it is read in the world."""
        return None

    def address(self, sim: Simulation) -> Address | None:
        """None for a target that another feature made, and puts back itself."""
        return None

    def followed(self) -> None:  # noqa: B027
        """A follower has taken this target."""


class Target:
    """The user's handle on a `Source`."""

    __slots__ = ("_impl",)

    def __init__(self, source: Source) -> None:
        self._impl = source

    def __repr__(self) -> str:
        return repr(self._impl)

    @property
    def matrix(self) -> LMatrix4f:
        """The pose in world space, for the present time."""
        return self._impl.matrix


def address_of(sim: Simulation, target: NodePath | Target) -> Address | None:
    if isinstance(target, Target):
        return target._impl.address(sim) if target._impl.alive else None
    return None if target.is_empty() else sim.addresses.of(target)


class Feed(Protocol):
    """Samples one kind of target for each step."""

    motion: Array
    """(6, 3, n): rigid poses at the end of the step, then linear and angular velocity during it.
    Replaced, never changed in place, so that `is` tells whether anything moved."""

    def unbind(self, binding: "Binding") -> None: ...

    def rewound(self, binding: "Binding", matrix: LMatrix4f) -> LMatrix4f:
        """A target's present `matrix`, less the part of its motion that no step has reached yet."""


class Binding:
    """One use of a target, by a follower or a tether."""

    __slots__ = ("bound", "column", "down", "feed", "gone", "holder", "source", "surge", "target")

    def __init__(self, target: NodePath | Target, feed: Feed, gone: Callable[[], object]) -> None:
        """`gone` is called once it has been released because the target no longer exists."""
        self.target, self.feed, self.gone = target, feed, gone
        self.source = target._impl if isinstance(target, Target) else Watched(target)
        self.column = -1
        """Its place in `feed.motion`, from the first step after binding."""
        self.bound = True
        self.surge = JUMP_SURGE
        self.holder: Body | None = None
        """The body whose every move takes its follower along."""
        self.down: LVector3f | None = None
        """The way of gravity, while its follower has riders that a nudge would throw."""

    @property
    def matrix(self) -> LMatrix4f:
        """The target's pose now, or NaN if it is broken."""
        if isinstance(self.source, Watched):
            return net_matrix(self.source.path)
        try:
            return self.source.matrix
        except AssertionError:
            return UNKNOWN

    @property
    def actor(self) -> NodePath | None:
        return None if isinstance(self.source, Watched) else self.source.actor

    @property
    def ancestors(self) -> tuple[PandaNode, ...]:
        """The target's node, or its Actor's, and all above that."""
        path = self.source.path if isinstance(self.source, Watched) else self.source.actor
        return path.get_nodes() if path else ()

    @property
    def stepped_matrix(self) -> LMatrix4f:
        """Its pose at the world's time, which is up to a step before the end of a frame."""
        return self.feed.rewound(self, self.matrix)

    @property
    def motion(self) -> Array:
        """(6, 3) for the step being taken: see `Feed.motion`."""
        return self.feed.motion[..., self.column]

    def release(self) -> None:
        if self.bound:
            self.bound, self.gone = False, ignore
            self.feed.unbind(self)

    def lose(self) -> None:
        """Release, and tell the owner why."""
        if self.bound:
            gone = self.gone
            self.release()
            gone()
