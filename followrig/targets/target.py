"""What a body can chase, and how its pose at each step is found."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Protocol, Self

from panda3d.core import LMatrix4f, NodePath

from followrig.base.spatial import Array
from followrig.bullet.scene_graph import Watched
from followrig.bullet.transfer import UNKNOWN, net_matrix

JUMP_SPEED = 100.0
"""m/s or rad/s. Anything faster has jumped, however many steps in a row it does so."""


class Target(ABC):
    """Base of the targets that are not NodePaths."""

    __slots__ = ()

    _per_step: ClassVar[bool] = False
    """Read before every step, instead of once for each call of `step` or `advance`."""

    @property
    @abstractmethod
    def matrix(self) -> LMatrix4f:
        """The pose in world space, for the present time."""

    @property
    def _alive(self) -> bool:
        return True

    def _followed(self) -> None:  # noqa: B027
        """A follower has taken this target."""

    @classmethod
    def _read_many(cls, targets: Sequence[Self]) -> list[LMatrix4f]:
        """The matrices of all bound targets of this class, for those that can share work."""
        return [target.matrix for target in targets]


class Feed(Protocol):
    """Samples one kind of target for each step."""

    motion: Array
    """(6, 3, n): rigid poses at the end of the step, then linear and angular velocity during it.
    Replaced, never changed in place, so that `is` tells whether anything moved."""

    def unbind(self, binding: "Binding") -> None: ...

    def rewound(self, binding: "Binding", matrix: LMatrix4f) -> LMatrix4f:
        """A target's present `matrix`, less the part of its motion that no step has reached yet."""


class Dependent(Protocol):
    def _target_gone(self) -> None:
        """The binding has been released, because its target no longer exists."""


class Binding:
    """One use of a target, by a follower or a tether."""

    __slots__ = ("bound", "column", "feed", "owner", "source")

    def __init__(self, source: Watched | Target, feed: Feed, owner: Dependent) -> None:
        self.source, self.feed, self.owner = source, feed, owner
        self.column = -1
        """Its place in `feed.motion`, from the first step after binding."""
        self.bound = True

    @property
    def target(self) -> NodePath | Target:
        return self.source.given if isinstance(self.source, Watched) else self.source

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
    def stepped_matrix(self) -> LMatrix4f:
        """Its pose at the world's time, which is up to a step before the end of a frame."""
        return self.feed.rewound(self, self.matrix)

    @property
    def motion(self) -> Array:
        """(6, 3) for the step being taken: see `Feed.motion`."""
        return self.feed.motion[..., self.column]

    def release(self) -> None:
        if self.bound:
            self.bound = False
            self.feed.unbind(self)

    def lose(self) -> None:
        """Release, and tell the owner why."""
        if self.bound:
            self.release()
            self.owner._target_gone()
