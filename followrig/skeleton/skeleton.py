"""An Actor's joints, across all its parts, and where they are now."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat
from operator import mul
from typing import Protocol

import numpy as np
from direct.actor.Actor import Actor
from panda3d.core import CharacterJoint, CharacterSlider, LMatrix4f, NodePath, PartBundle, PartGroup

from followrig.base.errors import FollowRigError, nearest
from followrig.base.spatial import Array
from followrig.bullet.pictures import unsmoothed
from followrig.bullet.transfer import net_matrix, read_poses, run, write_poses
from followrig.skeleton.hierarchy import composed, hops
from followrig.world.sync.actors import SyncedActor

Place = Callable[[NodePath], LMatrix4f]
_BEND = "followrig_bend"
"""The attribute under which an Actor keeps it, for all skeletons of that Actor to find."""


class Bending(Protocol):
    """An Actor's limbs."""

    def bent(self, poses: Array) -> None:
        """Change the poses that `Skeleton.placed` gives, in place."""

    def inputs(self) -> object:
        """A value that is equal to the last only if `bent` would do the same to the same poses."""


@dataclass(frozen=True, eq=False)
class SkeletonPart:
    """One of an Actor's parts, at its first level of detail."""

    name: str
    character: NodePath
    bundle: PartBundle
    joints: list[CharacterJoint]
    buffers: list[LMatrix4f]
    """The joints' matrices in `character`, as of the last `Skeleton.update`."""
    sliders: list[CharacterSlider]


class Skeleton:
    """Joints are numbered through all parts, parents first within each part."""

    def __init__(self, actor: Actor) -> None:
        self.actor = actor
        self.parts: list[SkeletonPart] = []
        self.parents: list[int] = []
        """Of each joint, or -1. A part that is attached to a joint of another hangs from it."""
        self.tops: dict[int, int] = {}
        """The part of each joint that has no parent within its own part."""
        self.latest = np.empty((4, 3, 0))
        """The `sample` that a world last took for its targets."""
        self.changes = 0
        """Counts the calls of `update`."""
        self._changes: tuple[int, list[float]] | None = None
        """The synced Actor's own count, and its weights, as of the last."""
        self._poses: Array | None = None
        self._sampled: tuple[object, Array] = None, self.latest
        """The last `sample`, after all that it was worked out from."""
        for name, character, bundle in _parts(actor):
            self._add_part(name, character, bundle)
        self.key = (id(actor), *(part.bundle for part in self.parts))
        """Equal for skeletons that have the same joints."""
        self.joints = [joint for part in self.parts for joint in part.joints]
        self._characters = [part.character for part in self.parts]
        self._buffers = [buffer for part in self.parts for buffer in part.buffers]
        self._owners = [part for part in self.parts for _ in part.joints]
        if not self.joints:
            raise FollowRigError(f"{actor.name!r} has no skeleton: {_contents(actor)}")
        self._exposed = {
            path.node(): index
            for index, joint in enumerate(self.joints)
            for path in joint.get_net_transforms()
        }
        for top, part in self.tops.items():
            self.parents[top] = self.carrier(self.parts[part].character)
        self.names = self._unique_names()
        self._indices = {name: index for index, name in enumerate(self.names)}

    @classmethod
    def of(cls, actor: object) -> "Skeleton":
        """Of what a user gave as an Actor."""
        if not isinstance(actor, Actor):
            if isinstance(actor, NodePath) and not actor.is_empty():
                raise FollowRigError(
                    f"{actor.name!r} is not an Actor, so it has no skeleton to follow:"
                    f" {_contents(actor)}. Load a skinned model with Actor(...) or load_actor(...)"
                )
            raise FollowRigError(f"actor must be an Actor, not {actor!r}")
        if actor.is_empty():
            raise FollowRigError("the Actor has been cleaned up or removed")
        return cls(actor)

    @property
    def alive(self) -> bool:
        return not self.actor.is_empty()

    def index(self, name: object) -> int:
        if not isinstance(name, str):
            raise FollowRigError(f"a joint goes by its name, not by {name!r}")
        if name in self._indices:
            return self._indices[name]
        twins = [own for own, j in zip(self.names, self.joints, strict=True) if j.name == name]
        if twins:
            raise FollowRigError(
                f"{len(twins)} joints are named {name!r}; use one of {', '.join(map(repr, twins))}"
            )
        raise FollowRigError(
            f"the Actor has no joint named {name!r}; of its {len(self.names)} joints"
            f" the nearest are {nearest(name, self.names)}"
        )

    def ancestors(self, joint: int) -> list[int]:
        """The joint itself, and then all above it."""
        found = []
        while joint >= 0:
            found.append(joint)
            joint = self.parents[joint]
        return found

    def copy_actor(self) -> Actor:
        return Actor(other=self.actor, mergeLODBundles=bool(self.actor.mergeLODBundles))

    def carrier(self, path: NodePath) -> int:
        """The nearest exposed joint that `path` rides on, or -1."""
        found = (self._exposed.get(node, -1) for node in path.get_nodes())
        return next((joint for joint in found if joint >= 0), -1)

    def read(self) -> list[LMatrix4f]:
        """Every joint's matrix in world space, between frames if the clip is between frames."""
        self.update()
        return self._matrices(self._frames(net_matrix))[:-1]

    def drawn(self, joint: int) -> LMatrix4f:
        """A joint's matrix in world space, as Panda3D will draw it: perhaps at a whole frame."""
        matrix, part = LMatrix4f(), self._owners[joint]
        if SyncedActor.of(self.actor) is None or self.actor.is_hidden():  # or the clock has done so
            part.bundle.force_update()
        self.joints[joint].get_net_transform(matrix)
        return matrix * net_matrix(part.character)

    def sample(self) -> Array:
        """(4, 3, joints) in world space for a step: where they truly are, however they are drawn.

        Any limbs have bent them, so that what follows a joint follows it where it is shown.
        It is the same array while nothing changes, so it must not be written to.
        """
        self.refresh()
        frames, bend = self._frames(unsmoothed), self.bend
        inputs = self.changes, frames, bend and bend.inputs()
        if inputs != self._sampled[0]:
            poses = read_poses(self._matrices(frames))
            if bend:
                bend.bent(poses)
            self._sampled = inputs, poses[..., :-1].copy()
        return self._sampled[1]

    def matches(self, other: "Skeleton") -> bool:
        return self.key == other.key and self.parents == other.parents

    @property
    def bend(self) -> Bending | None:
        return vars(self.actor).get(_BEND)

    def set_bend(self, bend: Bending | None) -> None:
        vars(self.actor)[_BEND] = bend

    @property
    def posed_anew(self) -> bool:
        """Whether a synced Actor's clips have been moved since the last `update`."""
        synced = SyncedActor.of(self.actor)
        return bool(synced and self._changes and self._changes[0] != synced.changes)

    def refresh(self, *, by_game: bool = True) -> None:
        """`update`, if it may have been posed: by the world's clock, or also `by_game`.

        A synced clip that has only been started does not count: it takes effect with the next step.
        """
        synced = SyncedActor.of(self.actor)
        if synced is None:
            stale = by_game
        else:
            stale = self._changes != (synced.changes, synced.weights()) or bool(synced.source)
            stale = stale or (by_game and any(map(CharacterJoint.get_forced_channel, self.joints)))
        if stale:
            self.update()

    def update(self) -> None:
        """Work out the joints in their parts."""
        synced = SyncedActor.of(self.actor)
        self._changes = (synced.changes, synced.weights()) if synced else None
        self.changes, self._poses = self.changes + 1, None
        if synced and synced.source:
            poses = composed(synced.source(), hops(np.array(self.parents, np.intp)))
            run(map(LMatrix4f.assign, self._buffers, write_poses(poses)))
            return
        restoring = []
        # Panda3D floors frames unless frame blending is on, and does not update a hidden Actor.
        for part in self.parts:
            bundle = part.bundle
            if stepped := not bundle.get_frame_blend_flag():
                bundle.set_frame_blend_flag(True)
            bundle.force_update()
            run(map(CharacterJoint.get_net_transform, part.joints, part.buffers))
            if stepped:
                restoring.append(bundle)
        for bundle in restoring:  # back to how the user's Actor looks
            bundle.set_frame_blend_flag(False)
            bundle.force_update()

    @property
    def poses(self) -> Array:
        """(4, 3, joints), each in its part's Character, as of the last `update`."""
        if self._poses is None:
            self._poses = read_poses(self._buffers)
        return self._poses

    def placed(self, place: Place) -> Array:
        """(4, 3, joints + 1) as of the last `update`, ending with the Actor's own node. `place`
        says where that and each part are."""
        return read_poses(self._matrices(self._frames(place)))

    def _frames(self, place: Place) -> list[LMatrix4f]:
        """Of the parts, and then of the Actor."""
        frames = list(map(place, self._characters))
        frames.append(place(self.actor))
        return frames

    def _matrices(self, frames: list[LMatrix4f]) -> list[LMatrix4f]:
        matrices: list[LMatrix4f] = []
        for part, frame in zip(self.parts, frames, strict=False):
            matrices += map(mul, part.buffers, repeat(frame))
        matrices.append(frames[-1])
        return matrices

    def _add_part(self, name: str, character: NodePath, bundle: PartBundle) -> None:
        joints: list[CharacterJoint] = []
        sliders: list[CharacterSlider] = []
        waiting: list[tuple[PartGroup, int]] = [(bundle, -1)]
        while waiting:
            group, parent = waiting.pop()
            own = -1  # Panda3D restarts from the Character below anything that is not a joint
            if isinstance(group, CharacterJoint):
                own = len(self.parents)
                joints.append(group)
                self.parents.append(parent)
                if parent < 0:
                    self.tops[own] = len(self.parts)
            elif isinstance(group, CharacterSlider):
                sliders.append(group)
            waiting += [(child, own) for child in reversed(group.get_children())]
        buffers = [LMatrix4f() for _ in joints]
        self.parts.append(SkeletonPart(name, NodePath(character), bundle, joints, buffers, sliders))

    def _unique_names(self) -> list[str]:
        """A name that is used twice becomes "part/name", and then "part/name#2"."""
        counts, seen, names = Counter(j.name for j in self.joints), Counter[str](), []
        for part in self.parts:
            for joint in part.joints:
                name = joint.name if counts[joint.name] == 1 else f"{part.name}/{joint.name}"
                seen[name] += 1
                names.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
        return names


def _parts(actor: Actor) -> list[tuple[str, NodePath, PartBundle]]:
    levels = actor.getPartBundleDict()
    first = levels[actor.getLODNames()[0]] if levels else {}
    return [(name, part.partBundleNP, part.getBundle()) for name, part in first.items()]


def _contents(model: NodePath) -> str:
    meshes = model.find_all_matches("**/+GeomNode")
    names = [path.name for path in model.find_all_matches("**") if path.name]
    listed = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
    return f"it has {len(meshes)} meshes, and the nodes {listed or 'have no names'}"
