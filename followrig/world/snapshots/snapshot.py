"""`Snapshot`: a world's state as a value, and as bytes or a file."""

from os import PathLike
from typing import Any, NamedTuple, Self

from panda3d.core import Filename

from followrig.base.errors import FollowRigError
from followrig.base.plain import plain_copy
from followrig.formats.files import DISK, as_path, write_atomically
from followrig.world.simulation import Simulation
from followrig.world.snapshots import migration
from followrig.world.snapshots.content import Content
from followrig.world.snapshots.encoding import MAX_BYTES, VERSION, check_size, decode, encode
from followrig.world.snapshots.restoring import MADE_UP


class Held(NamedTuple):
    content: Content
    trusted: bool
    """False once it has been through bytes."""


class Snapshot:
    """The state of all that a world simulates, at one moment. It holds no models or code.

    world.snapshot(extra={"score": 7}).save("quick.save")
    snapshot = Snapshot.load("quick.save")
    world.restore(snapshot)
    """

    def __init__(self) -> None:
        raise FollowRigError("get a Snapshot from world.snapshot(), Snapshot.load or .from_bytes")

    _impl: Held

    @property
    def time(self) -> float:
        """The world's time when it was taken."""
        return self._impl.content.steps / self._impl.content.rate

    @property
    def extra(self) -> Any:
        """A copy of the game's own data, as it was given to `world.snapshot`."""
        return self._impl.content.read_extra()

    def to_bytes(self) -> bytes:
        return encode(self._impl.content.to_tree())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise FollowRigError(f"data must be bytes, not a {type(data).__name__}")
        version, tree = decode(data if isinstance(data, bytes) else bytes(data))
        snapshot = cls.__new__(cls)
        try:
            tree = tree if version == VERSION else migration.from_version_1(tree)
            snapshot._impl = Held(Content.from_tree(tree), trusted=False)
        except (*MADE_UP, FollowRigError) as error:
            raise FollowRigError(
                f"this snapshot is damaged: it does not hold a world's state ({error})"
            ) from None
        return snapshot

    def save(self, path: str | PathLike[str] | Filename) -> None:
        """Write it to a file. If that fails or is interrupted, the old file stays whole."""
        write_atomically(as_path(path), self.to_bytes())

    @classmethod
    def load(cls, path: str | PathLike[str] | Filename) -> Self:
        file = as_path(path)
        size = file.stat().st_size if DISK.is_file(file) else 0
        data = DISK.read(file, MAX_BYTES) if size <= MAX_BYTES else b""
        try:
            check_size(size)
            return cls.from_bytes(data)
        except FollowRigError as error:
            raise FollowRigError(f"cannot load {str(file)!r}: {error}") from None


def take(sim: Simulation, extra: object = None) -> Snapshot:
    if sim.saved.scope is not sim.saved.level:
        raise FollowRigError("a snapshot cannot be taken from within a spawner")
    extra = plain_copy("extra", extra)
    sim.audit()
    snapshot = Snapshot.__new__(Snapshot)
    snapshot._impl = Held(Content.read(sim, extra), trusted=True)
    sim.addresses.forget_layout()
    return snapshot
