"""An anatomy, as it lies on one Actor: sets of joints, and points in those joints' own frames."""

import numpy as np

from followrig.base.axes import BLENDER
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, rigid
from followrig.base.vectors import ZERO, Vector, as_vector
from followrig.bullet.coordinates import game_axes
from followrig.bullet.transfer import net_matrix, read_poses
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.limbs.anatomy import Anatomy, Limb
from followrig.skeleton.limbs.build import unit
from followrig.skeleton.limbs.feet.foot import Foot
from followrig.skeleton.limbs.two_bone import Hinge, LimbChain
from followrig.skeleton.skeleton import Skeleton
from followrig.skeleton.skin import armature_bones
from followrig.skeleton.survey import scale_of

SPINE_SHARE = 0.3
"""Of a person's look, what the spine turns by."""


class LimbLayout:
    """The Actor's own node counts as one more joint, `frame`, after the skeleton's."""

    def __init__(self, skeleton: Skeleton, anatomy: Anatomy) -> None:
        self.frame = frame = len(skeleton.joints)
        self._scale, self._parents = scale_of(skeleton), anatomy.parents
        present = read_poses([*skeleton.read(), net_matrix(skeleton.actor)])
        if not np.isfinite(present).all():
            raise FollowRigError("the Actor has a joint whose pose is not finite")
        self._present, self._rigid = JointArray(present), rigid(present)
        self._rest = np.concatenate([anatomy.rest, np.eye(4, 3)[..., None]], -1)

        limbs = anatomy.legs + anatomy.arms
        hips = _ancestors(anatomy.parents, limbs[0].upper)
        bones = armature_bones(skeleton)
        self.base = base = next((joint for joint in hips if not bones[joint]), frame)
        """What the clip's floor goes with: the armature's object, or else the Actor."""
        self.body = list(range(frame)) if base == frame else self.below(base)
        self.basis = [self._direction(frame, axis) for axis in np.eye(3)]
        """A survey's axes, in the Actor's frame."""
        self.up, self.forward = (self._direction(base, v) for v in (anatomy.up, anatomy.forward))
        origin = self._rest[3, :, base]
        self.floor = self._point(base, origin + anatomy.up * (anatomy.floor - origin @ anatomy.up))
        heights = [anatomy.rest[3, :, limb.upper] @ anatomy.up for limb in anatomy.legs or limbs]
        self.hip_height = max(float(np.mean(heights)) - anatomy.floor, limbs[0].length / 2)
        middle = np.mean([anatomy.rest[3, :, limb.upper] for limb in anatomy.legs or limbs], axis=0)
        self.radius = (
            float(np.linalg.norm(anatomy.rest[3].T - middle, axis=1).max()) / self.hip_height
        )
        """How far the joints are from its middle, in heights of the hips."""

        self.legs = [self._chain(limb) for limb in anatomy.legs]
        self.arms = [self._chain(limb) for limb in anatomy.arms]
        self.sides = [limb.side for limb in anatomy.arms]
        self.feet = [
            self._foot(number, limb, anatomy.forward, anatomy.up)
            for number, limb in enumerate(anatomy.legs)
        ]

        self.head = anatomy.head
        spine = anatomy.spine if len(anatomy.legs) < 3 else ()
        rest = 1 - SPINE_SHARE * bool(spine)
        shares = [(joint, SPINE_SHARE / len(spine)) for joint in spine]
        shares += [(joint, rest / len(anatomy.neck)) for joint in anatomy.neck]
        self.looking = [(joint, self.below(joint), share) for joint, share in shares]
        """The joints that turn in a look, each with all below it and its share of the turn."""
        above = anatomy.parents[shares[0][0]] if shares else -1
        self.trunk = frame if above < 0 else above
        """What a look is measured from."""
        self.trunk_axes = [self._direction(self.trunk, v) for v in (anatomy.forward, anatomy.up)]
        head = frame if anatomy.head is None else anatomy.head
        self.facing = self._direction(head, anatomy.forward)
        self.face = [self._point(head, point) for point in anatomy.face]
        del self._present, self._rigid, self._rest

    def below(self, top: int) -> list[int]:
        """A joint and all that it carries."""
        return [joint for joint in range(self.frame) if top in _ancestors(self._parents, joint)]

    def _chain(self, limb: Limb) -> LimbChain:
        places = self._rest[3].T
        bone = unit(places[limb.hinge] - places[limb.upper])
        outward = np.cross(bone, limb.axis @ self._rest[:3, :, limb.upper])
        knee = self._hinge(limb.upper, limb.hinge, outward)
        hock = None if limb.hock is None else self._hinge(limb.upper, limb.hock, -outward)
        if limb.end is None:
            return LimbChain(knee, hock, limb.hinge, self._point(limb.hinge, limb.tip), [])
        return LimbChain(knee, hock, limb.end, ZERO, self.below(limb.end))

    def _hinge(self, top: int, joint: int, outward: Array) -> Hinge:
        below = self.below(joint)
        above = [own for own in self.below(top) if own not in below]
        return Hinge(top, joint, above, below, self._direction(top, outward))

    def _foot(self, number: int, limb: Limb, forward: Array, up: Array) -> Foot:
        sole = sorted(limb.sole, key=lambda own: own[1] @ forward)
        points = [self._point(joint, point) for joint, point in sole]
        ahead = [float((point - limb.tip) @ forward) / limb.length for _, point in sole]
        owners, ends = [joint for joint, _ in sole], (ahead[0], max(ahead[-1], ahead[0] + 0.04))
        drop = max(float((limb.tip - point) @ up) for _, point in sole) / limb.length
        return Foot(
            number,
            self.legs[number],
            owners,
            points,
            ends,
            drop,
            self._direction(limb.last, forward),
        )

    def _direction(self, joint: int, surveyed: Array) -> Vector:
        """A vector of the surveyed rest pose, in a joint's frame."""
        own = BLENDER.to(game_axes()).vector(surveyed @ self._rest[:3, :, joint].T)
        world = own @ self._rigid[:3, :, joint] * self._scale
        return self._present.local_direction(joint, as_vector(world))

    def _point(self, joint: int, surveyed: Array) -> Vector:
        return self._direction(joint, surveyed - self._rest[3, :, joint])


def _ancestors(parents: tuple[int, ...], joint: int) -> list[int]:
    return [joint, *_ancestors(parents, parents[joint])] if joint >= 0 else []
