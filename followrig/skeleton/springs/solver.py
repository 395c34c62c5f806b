"""One step of one group's bones, whatever their law, as plain numbers."""

from __future__ import annotations

from math import inf
from typing import Any, cast

from followrig.base.indices import Index
from followrig.base.turns import Quaternion, normalised
from followrig.base.vectors import (
    ZERO,
    Vector,
    along,
    as_vector,
    distance,
    dot,
    height_over,
    norm,
    scaled,
    unit,
    xyz,
)
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.springs.obstacle import Obstacle

SURGE_TURN = 3.0
"""Radians of a root's turn that count as one size of travel."""


class BoneColumns:
    """A view of (3, bones) vectors, or of (4, bones) quaternions."""

    __slots__ = ("rows",)

    def __init__(self, values: Any) -> None:
        self.rows = cast(Any, memoryview(values))

    def put(self, bone: Index, v: Vector) -> None:
        self.rows[0, bone], self.rows[1, bone], self.rows[2, bone] = v.x, v.y, v.z

    def get_turn(self, bone: Index) -> Quaternion:
        return normalised(
            self.rows[0, bone], self.rows[1, bone], self.rows[2, bone], self.rows[3, bone]
        )

    def eased_turn(self, last: BoneColumns, bone: Index, behind: float, share: float) -> Quaternion:
        """A share of a bone's turn, as that was `behind` (0 to 1) of the way back to its `last`."""
        new, old = share * (1 - behind), share * behind
        return normalised(
            self.rows[0, bone] * new + last.rows[0, bone] * old + 1 - share,
            self.rows[1, bone] * new + last.rows[1, bone] * old,
            self.rows[2, bone] * new + last.rows[2, bone] * old,
            self.rows[3, bone] * new + last.rows[3, bone] * old,
        )

    def put_turn(self, bone: Index, turn: Quaternion) -> None:
        self.rows[0, bone], self.rows[1, bone] = turn.w, turn.x
        self.rows[2, bone], self.rows[3, bone] = turn.y, turn.z


class SpringBone:
    """A bone's set-up, and what is worked out for it within one step."""

    def __init__(self, group: Any, number: Index, above: SpringBone | None) -> None:
        bones = group.bones
        self.number, self.joint, self.above = number, int(bones.joint[number]), above
        self.root = cast(Index, self.joint if above is None else cast(Any, above).root)
        self.carried: list[Index] = (group.carriers == number).nonzero()[0].tolist()
        self.local_tip = as_vector(bones.tip[:, number])
        self.reach, self.share = float(bones.reach[number]), float(bones.along[number])
        self.local_radius = float(bones.radius[number])
        self.obstacles: list[Obstacle] = []
        self.near: list[Obstacle] = []
        # As its animation has it, at the end of the step:
        self.keyed_head = self.keyed_aim = self.keyed_tip = self.keyed_velocity = ZERO
        self.length = self.scale = self.strength = 0.0
        # As it swings:
        self.head = self.aim = self.tip = self.swing = self.free = ZERO
        # As the last step left it. These are kept from the group's state, to spare reading that.
        state = group.state.bones
        self.last_aim, self.last_swing, self.last_tip = (
            as_vector(own[:, number]) for own in (state.aim, state.swing, state.tip)
        )
        self.last_keyed_aim, self.last_keyed_tip, self.last_keyed_velocity = (
            as_vector(own[:, number])
            for own in (state.keyed_aim, state.keyed_tip, state.keyed_velocity)
        )
        self.turn, self.touched = normalised(1.0, 0.0, 0.0, 0.0), False

    def hang(self) -> None:
        """Begin where the bone above has taken it."""
        above = self.above
        if above is None:
            self.head = self.keyed_head
        else:
            offset = along(self.keyed_head, above.keyed_head, -1.0)
            self.head = along(above.head, above.turn.of(offset), 1.0)


class Solver:
    """A cache, which works on its group's state. `solid` says which of the colliders count."""

    def __init__(self, group: Any, solid: Any) -> None:
        state, colliders = group.state.bones, group.colliders
        self.settings = group.settings
        self._state, self._size = state, float(group.size)
        self._aims, self._swings, self._tips = map(BoneColumns, (state.aim, state.swing, state.tip))
        self.turns, self._last_turns = BoneColumns(state.turn), BoneColumns(state.last_turn)
        self._keyed_aims, self._keyed_tips, self._keyed_velocities = map(
            BoneColumns, (state.keyed_aim, state.keyed_tip, state.keyed_velocity)
        )
        self._weight, self._wind = float(self.settings.gravity), as_vector(self.settings.wind)
        every = [
            Obstacle(
                int(colliders.frame[n]),
                int(colliders.shape[n]),
                as_vector(colliders.start[:, n]),
                as_vector(colliders.end[:, n]),
                float(colliders.radius[n]),
                colliders.fitted[n] or colliders.authored[n],
            )
            for n in range(len(solid))
        ]
        self.floor = every[0]
        self.obstacles = [every[n] for n in range(1, len(every)) if solid[n]]
        self.bones: list[SpringBone] = []
        for number, parent in enumerate(group.bones.parent.tolist()):
            bone = SpringBone(group, number, self.bones[parent] if parent >= 0 else None)
            bone.obstacles = [every[n] for n in (group.meets[number] & solid).nonzero()[0]]
            self.bones.append(bone)

    def size(self, frames: JointArray) -> float:
        """The character's, in metres."""
        return self._size * frames.scale(self.bones[0].joint)

    def travel(self, before: JointArray, after: JointArray) -> float:
        """The most sizes by which a chain's root has moved."""
        most, size = 0.0, self.size(after)
        for bone in self.bones:
            if bone.above is None:
                joint = bone.joint
                turn = max(
                    after.change(before, joint, 0),
                    after.change(before, joint, 1),
                    after.change(before, joint, 2),
                )
                move = after.change(before, joint, 3)
                most = max(most, move / size, turn / after.scale(joint) / SURGE_TURN)
        return most

    def clearance(self, point: Vector, normal: Vector, up: Vector, seconds: float) -> float:
        """The least height of a tip over a plane, after its keys have gone on sinking so long."""
        least = inf
        for bone in self.bones:
            sinking = min(dot(bone.last_keyed_velocity, up), 0.0) * seconds
            least = min(least, height_over(bone.last_tip, point, normal) + sinking)
        return least

    def overhead(self, before: JointArray, after: JointArray, up: Vector) -> Vector:
        """Over the middle of the tips, and as high as the highest root."""
        middle, top = ZERO, -inf
        for bone in self.bones:
            root = after.place(bone.root)
            tip = along(along(bone.last_tip, root, 1.0), before.place(bone.root), -1.0)
            middle, top = along(middle, tip, 1 / len(self.bones)), max(top, dot(root, up))
        return along(middle, up, top - dot(middle, up))

    def step(
        self, before: JointArray, after: JointArray, h: float, gravity: Vector, jumped: object
    ) -> float:
        """Returns the greatest turn of a bone, in radians. Lay the `floor` first."""
        self._read(before, after, h, jumped)
        for obstacle in self.obstacles:
            obstacle.place(after if jumped else before, after)
        self.solve(before, after, h, gravity, jumped)
        turned, self._state.last_turn[:] = 0.0, self._state.turn
        for bone in self.bones:
            number = bone.number
            turned = max(turned, distance(bone.aim, bone.last_aim))
            bone.last_aim, bone.last_swing, bone.last_tip = bone.aim, bone.swing, bone.tip
            bone.last_keyed_aim, bone.last_keyed_tip = bone.keyed_aim, bone.keyed_tip
            bone.last_keyed_velocity = bone.keyed_velocity
            self.turns.put_turn(number, bone.turn)
            self._aims.put(number, bone.aim)
            self._swings.put(number, bone.swing)
            self._tips.put(number, bone.tip)
            self._keyed_aims.put(number, bone.keyed_aim)
            self._keyed_tips.put(number, bone.keyed_tip)
            self._keyed_velocities.put(number, bone.keyed_velocity)
        return turned

    def solve(
        self, before: JointArray, after: JointArray, h: float, gravity: Vector, jumped: object
    ) -> None:
        """Give each bone its new `aim`, `swing`, `turn` and `tip`."""
        raise NotImplementedError

    def pull(self, bone: SpringBone, gravity: Vector) -> Vector:
        """As with a follower, it is strength that bears a bone's weight."""
        return along(self._wind, gravity, 1 + (self._weight - 1) * bone.strength)

    def show(self, joints: JointArray, behind: float) -> None:
        """Turn these joints as the bones were turned `behind` (0 to 1) of their last step ago."""
        blends = self._state.blend.tolist()
        for bone in self.bones:
            bone.keyed_head = joints.place(bone.joint)
        for bone in self.bones:
            bone.turn = self.turns.eased_turn(
                self._last_turns, bone.number, behind, blends[bone.number]
            )
            bone.hang()
            joints.carry(bone.carried, bone.keyed_head, bone.turn, bone.head)

    def _read(self, before: JointArray, after: JointArray, h: float, jumped: object) -> None:
        strengths = self._state.strength.tolist()
        for bone in self.bones:
            line = after.direction(bone.joint, bone.local_tip)
            bone.keyed_head, bone.scale = after.place(bone.joint), after.scale(bone.joint)
            bone.length, bone.strength = norm(line) + 1e-30, strengths[bone.number]
            bone.keyed_aim = scaled(line, 1 / bone.length)
            bone.keyed_tip = along(bone.keyed_head, line, 1.0)
            tip, last = bone.keyed_tip, bone.last_keyed_tip
            bone.keyed_velocity = xyz(
                (tip.x - last.x) / h, (tip.y - last.y) / h, (tip.z - last.z) / h
            )
            if jumped:
                _carry(bone, before, after, h)


def _carry(bone: SpringBone, before: JointArray, after: JointArray, h: float) -> None:
    """Take a bone along with its root, as if that had kept its course."""
    root = bone.root
    bone.last_aim = _turned(bone.last_aim, root, before, after)
    bone.last_keyed_aim = _turned(bone.last_keyed_aim, root, before, after)
    bone.last_swing = _turned(bone.last_swing, root, before, after)
    bone.keyed_velocity = _turned(bone.last_keyed_velocity, root, before, after)
    bone.last_keyed_velocity = bone.keyed_velocity
    tip = after.point(root, before.local_point(root, bone.last_tip))
    bone.last_tip = along(tip, bone.keyed_velocity, -h)


def _turned(v: Vector, joint: Index, before: JointArray, after: JointArray) -> Vector:
    """A vector, turned as a joint has turned."""
    return scaled(unit(after.direction(joint, before.local_direction(joint, v)), 0.0), norm(v))
