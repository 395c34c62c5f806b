"""An Actor's joints, across all its parts, and where they are now."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, repeat
from operator import mul

import numpy as np
from direct.actor.Actor import Actor
from panda3d.core import CharacterJoint, CharacterSlider, LMatrix4f, NodePath, PartBundle, PartGroup

from followrig.base.errors import FollowRigError, nearest
from followrig.base.spatial import Array
from followrig.bullet.queries import is_rigid
from followrig.bullet.transfer import net_matrix, read_poses, run, write_poses
from followrig.skeleton.hierarchy import composed, hops
from followrig.world.sync.actors import SyncedActor

Bend = Callable[[list[LMatrix4f]], list[LMatrix4f]]
_BEND = "followrig_bend"
"""The attribute under which an Actor keeps it, for all skeletons of that Actor to find."""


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
        self.latest: list[LMatrix4f] = []
        """The matrices that a world last took for its targets."""
        self.changes = 0
        """Counts the calls of `update`."""
        self._changes: tuple[int, list[float]] | None = None
        """The synced Actor's own count, and its weights, as of the last."""
        self._poses: Array | None = None
        for name, character, bundle in _parts(actor):
            self._add_part(name, character, bundle)
        self.key = (id(actor), *(part.bundle for part in self.parts))
        """Equal for skeletons that have the same joints."""
        self.joints = [joint for part in self.parts for joint in part.joints]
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
        return self.placed(net_matrix)

    def drawn(self, joint: int) -> LMatrix4f:
        """A joint's matrix in world space, as Panda3D will draw it: perhaps at a whole frame."""
        matrix = LMatrix4f()
        part = next(part for part in self.parts if self.joints[joint] in part.joints)
        part.bundle.force_update()
        self.joints[joint].get_net_transform(matrix)
        return matrix * net_matrix(part.character)

    def sample(self) -> list[LMatrix4f]:
        """`read`, for a step: where the joints truly are, however they are smoothed.

        Any limbs have bent them, so that what follows a joint follows it where it is shown.
        """
        self.refresh()
        matrices, bend = self.placed(unsmoothed), self.bend
        return bend(matrices) if bend else matrices

    @property
    def bend(self) -> Bend | None:
        return vars(self.actor).get(_BEND)

    def set_bend(self, bend: Bend | None) -> None:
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
            buffers = chain.from_iterable(part.buffers for part in self.parts)
            run(map(LMatrix4f.assign, buffers, write_poses(poses)))
            return
        # Panda3D floors frames unless frame blending is on, and does not update a hidden Actor.
        stepped = [part.bundle for part in self.parts if not part.bundle.get_frame_blend_flag()]
        for bundle in stepped:
            bundle.set_frame_blend_flag(True)
        for part in self.parts:
            part.bundle.force_update()
            run(map(CharacterJoint.get_net_transform, part.joints, part.buffers))
        for bundle in stepped:  # back to how the user's Actor looks
            bundle.set_frame_blend_flag(False)
            bundle.force_update()

    @property
    def poses(self) -> Array:
        """(4, 3, joints), each in its part's Character, as of the last `update`."""
        if self._poses is None:
            self._poses = read_poses(chain.from_iterable(part.buffers for part in self.parts))
        return self._poses

    def placed(self, place: Callable[[NodePath], LMatrix4f]) -> list[LMatrix4f]:
        """The joints as of the last `update`, with each part where `place` says it is."""
        matrices: list[LMatrix4f] = []
        for part in self.parts:
            matrices += map(mul, part.buffers, repeat(place(part.character)))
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


def unsmoothed(path: NodePath) -> LMatrix4f:
    """Its matrix in world space, less the offset with which a body that carries it is drawn."""
    nodes = path.get_nodes()
    for depth, node in enumerate(nodes[:-1]):
        if node.name == "smoothed" and is_rigid(nodes[depth + 1]):
            matrix = net_matrix(path.get_ancestor(depth + 1))
            for below in reversed(nodes[:depth]):
                matrix = below.get_transform().get_mat() * matrix
            return matrix
    return net_matrix(path)


def _parts(actor: Actor) -> list[tuple[str, NodePath, PartBundle]]:
    levels = actor.getPartBundleDict()
    first = levels[actor.getLODNames()[0]] if levels else {}
    return [(name, part.partBundleNP, part.getBundle()) for name, part in first.items()]


def _contents(model: NodePath) -> str:
    meshes = model.find_all_matches("**/+GeomNode")
    names = [path.name for path in model.find_all_matches("**") if path.name]
    listed = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
    return f"it has {len(meshes)} meshes, and the nodes {listed or 'have no names'}"
