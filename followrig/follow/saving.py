"""The followers' part of a snapshot."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from panda3d.core import LPoint3f, NodePath, PandaNode

from followrig.base.saved import saved
from followrig.base.spatial import Array, Indices
from followrig.bullet.transfer import read_vectors
from followrig.follow.drive import ClassicDrive, Drive
from followrig.follow.follower import Follower
from followrig.targets.clip_player import ClipPlayer, ClipSource
from followrig.targets.target import Binding, Target

LENT = "lent"
"""Stands for a target that another feature made, and puts back itself."""


@saved
@dataclass(slots=True)
class FollowerSettings:
    """All that the game, a clip or a release may have changed. The last axis counts followers."""

    bodies: list[PandaNode | None]
    internal: list[int]
    """The places of those that another feature made, and makes again."""
    drives: list[Drive | ClassicDrive]
    drive_places: Indices
    numbers: Array
    """(4, n): the strength, and the control point."""
    targets: list[Any]
    """The rigs, and the names of other targets. None is no target."""
    target_places: Indices
    """(2, n): the place in `targets`, and a rig's node."""

    @classmethod
    def read(cls, followers: list[Follower]) -> Self:
        drives: dict[int, tuple[int, Any]] = {}
        targets: dict[Any, int] = {}
        places = []
        for follower in followers:
            name, node = _name(follower.binding)
            drive = drives.setdefault(id(follower.drive), (len(drives), follower.drive))[0]
            places.append((drive, targets.setdefault(name, len(targets)), node))
        numbers = np.empty((4, len(followers)))
        if followers:
            numbers[0] = [follower.strength for follower in followers]
            numbers[1:] = read_vectors(follower.control_point for follower in followers)[0]
        table = np.array(places, np.intp).reshape(-1, 3).T
        return cls(
            [follower.body.node for follower in followers],
            [place for place, follower in enumerate(followers) if follower.internal],
            [drive for _, drive in drives.values()],
            table[0],
            numbers,
            list(targets),
            table[1:],
        )

    def differences(self, present: dict[PandaNode, Follower], root: NodePath) -> list[str]:
        internal = set(self.internal)
        listed = {node: i for i, node in enumerate(self.bodies) if node and i not in internal}
        found = [f"the follower of {node.name!r} is gone" for node in listed if node not in present]
        for node, follower in present.items():
            if node not in listed:
                found += [f"the follower of {node.name!r} is new"] * (not follower.internal)
            elif self._target(listed[node], follower, root) is False:
                name = self.targets[self.target_places[0, listed[node]]]
                found.append(f"the target {name} of {node.name!r} is gone")
        return found

    def apply(self, followers: list[Follower | None], root: NodePath) -> list[Follower]:
        """Returns those whose settings changed."""
        changed, rows = [], zip(self.drive_places.tolist(), self.numbers.T.tolist(), strict=True)
        for place, (follower, (drive, (strength, *point))) in enumerate(
            zip(followers, rows, strict=True)
        ):
            if follower is None:
                continue
            target = self._target(place, follower, root)
            if target is not False and target is not (follower.binding and follower.binding.target):
                follower.retarget(target)
            settings = self.drives[drive], strength, LPoint3f(*point)
            if settings != (follower.drive, follower.strength, follower.control_point):
                follower.drive, follower.strength, follower.control_point = settings
                changed.append(follower)
        return changed

    def _target(self, place: int, follower: Follower, root: NodePath) -> Any:
        """The target that a follower had, None if it had none, or False if it cannot be found."""
        name, node = self.targets[self.target_places[0, place]], self.target_places[1, place]
        if name is None:
            return None if node < 0 else False
        for target in (follower.binding and follower.binding.target, follower.last_target):
            source = target._impl if isinstance(target, Target) else None
            if isinstance(source, ClipSource):
                if source.player is name and source.node == node:
                    return target
            elif target and str(target) == name and (source is None or source.alive):
                return target
        if isinstance(name, ClipPlayer):
            return Target(ClipSource(name, int(node), "", None))
        if name == LENT:
            return follower.binding and follower.binding.target
        matches = [
            p for p in root.get_top().find_all_matches(name.partition("/")[2]) if str(p) == name
        ]
        return matches[0] if len(matches) == 1 else False


def _name(binding: Binding | None) -> tuple[ClipPlayer | str | None, int]:
    """How a target is known in any world that is built in the same way."""
    if binding is None:
        return None, -1
    if isinstance(binding.source, ClipSource):
        return binding.source.player, binding.source.node
    return LENT if type(binding.target) is Target else str(binding.target), -1
