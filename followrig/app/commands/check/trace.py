"""Records step by step how a rig's followers do. The arithmetic is done for many steps at once."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from panda3d.core import NodePath, PandaNode

from followrig.animation.batch import Batch
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, Flags, Indices, displacement, length, rigid
from followrig.bullet.transfer import UNKNOWN, net_poses, read_poses
from followrig.follow.drive import Drive
from followrig.follow.floating_follow import FloatingFollow
from followrig.rig.live.rig_body import RigBody
from followrig.rig.live.scene import RigScene
from followrig.skeleton.joint_target import JointTarget

HELD = 0.001
"""Metres. A contact holds a follower back once the point of contact is this far from its goal."""

OPPOSED = 0.3
"""The cosine beyond which a contact pushes against the way that its point has to go."""

MAX_SAMPLES = 20_000_000
"""Steps times followers."""

_BLOCK = 128
"""Steps."""


@dataclass(eq=False)
class Trace:
    """One follower's run."""

    name: str
    built: RigBody
    follower: FloatingFollow
    errors: Array
    """(steps, 2): metres and degrees, on the driven axes. NaN while it has let go."""
    heaviest: float = 0.0
    saturated: Counter[str] = field(default_factory=Counter)
    """Steps, by limit."""
    blockers: dict[int, list[int]] = field(default_factory=dict)
    """By node, the steps in which it held the follower back."""


def chases_keys(follower: FloatingFollow) -> bool:
    """Whether its target is moved by the clips alone, and not by a body or a ragdoll."""
    return not isinstance(follower.target, NodePath | JointTarget)


class Goals:
    """Where the clips put some followers' targets."""

    def __init__(self, scene: RigScene, traces: list[Trace]) -> None:
        targets = np.array([trace.built.plan.target for trace in traces], np.intp)
        self._batch, self._rate = Batch([scene.timeline], [targets]), scene.sim.rate
        self._batch.prepare()
        self._since = scene.timeline.layers[-1].since
        self._columns = self._batch.columns[0][targets]

    def at(self, steps: Indices) -> Array:
        """(steps, 4, 3, followers), after that many steps."""
        blocks = np.array_split(self._since + steps / self._rate, len(steps) // _BLOCK + 1)
        return np.concatenate([rigid(self._batch.poses(t)[..., self._columns]) for t in blocks])


class FollowerWatch:
    def __init__(self, scene: RigScene, steps: int) -> None:
        chasing = [(n, one, one.follower) for n, one in scene.bodies.items() if one.follower]
        if steps * len(chasing) > MAX_SAMPLES:
            raise FollowRigError(
                f"{len(chasing):,} followers over {steps:,} steps pass the limit of {MAX_SAMPLES:,}"
                " samples: give a shorter --seconds"
            )
        self._sim, self._errors = scene.sim, np.full((len(chasing), steps, 2), np.nan)
        self.traces = traces = [
            Trace(scene.label(node), built, follower, errors, built.body.node.get_mass())
            for (node, built, follower), errors in zip(chasing, self._errors, strict=True)
        ]
        self._nodes: dict[PandaNode, int] = {b.body.node: n for n, b in scene.bodies.items()}
        self._places: dict[PandaNode, int] = {t.built.body.node: i for i, t in enumerate(traces)}
        bindings = enumerate(trace.follower._impl.binding for trace in traces)
        self._chased = {i: b for i, b in bindings if b and not chases_keys(traces[i].follower)}
        self._paths = [trace.built.frame for trace in traces]
        self._goals = Goals(scene, traces) if traces else None
        self._keyed = [i for i, trace in enumerate(traces) if trace.built.plan.properties.keyed]
        self._driven = driven_axes(trace.follower for trace in traces)
        # Of the steps that are not yet worked out:
        self._rows: list[tuple[Array, Flags, list[bool]]] = []
        self._pushes: list[tuple[float, ...]] = []

    def read(self, step: int) -> None:
        """Call this after each step, counting from 0."""
        if not self.traces:
            return
        if self._keyed:
            self._driven = self._driven.copy()
            self._driven[..., self._keyed] = driven_axes(
                self.traces[i].follower for i in self._keyed
            )
            for trace in (self.traces[i] for i in self._keyed):
                trace.heaviest = max(trace.heaviest, trace.built.body.node.get_mass())
        active = [trace.follower.active for trace in self.traces]
        chased = read_poses(b.stepped_matrix if b.bound else UNKNOWN for b in self._chased.values())
        poses = np.concatenate([net_poses(self._paths), rigid(chased)], -1)
        self._rows.append((poses, self._driven, active))
        for trace in self.traces:
            for limit in trace.follower.saturated:
                trace.saturated[limit] += 1
        self._pushes += (
            (step, self._places[pushed], self._nodes[pusher], sign, *place, *normal)
            for pushed, pusher, sign, points in self._sim.manifolds.of(self._places)
            if pusher in self._nodes
            for point in points
            if point.get_applied_impulse() > 0
            for place, normal in [(point.get_position_world_on_a(), point.get_normal_world_on_b())]
        )
        if len(self._rows) == _BLOCK or step + 1 == self._errors.shape[1]:
            self._work_out(step + 1 - len(self._rows))

    def _work_out(self, first: int) -> None:
        assert self._goals is not None
        poses, driven, active = map(np.array, zip(*self._rows, strict=True))
        steps, count = np.arange(first, first + len(poses)), len(self.traces)
        goals = self._goals.at(steps + 1)
        goals[..., list(self._chased)], poses = poses[..., count:], poses[..., :count]
        finite = np.isfinite(poses + goals).all((1, 2, 3))
        if not finite.all():
            time = (steps[finite.argmin()] + 1) / self._sim.rate
            raise FollowRigError(f"the simulation is no longer finite at {time:g} s")
        gaps = np.where(active[:, None, None], displacement(poses, goals) * driven, np.nan)
        self._errors[:, steps] = length(gaps)[:, :, 0].transpose(2, 0, 1) * (1, 180 / np.pi)

        pushes = np.array(self._pushes).reshape(-1, 10)
        who, points, normals = (
            pushes[:, :3].astype(int),
            pushes[:, 4:7],
            pushes[:, 7:] * pushes[:, 3:4],
        )
        rows, places = who[:, 0] - first, who[:, 1]
        arms = points - poses[rows, 3, :, places]
        wanted = gaps[rows, 0, :, places] + np.cross(gaps[rows, 1, :, places], arms)
        distances = np.linalg.norm(wanted, axis=1)
        against = (distances > HELD) & ((wanted * normals).sum(1) < -OPPOSED * distances)
        for step, place, pusher in np.unique(who[against], axis=0).tolist():
            self.traces[place].blockers.setdefault(pusher, []).append(step)
        self._rows, self._pushes = [], []


def driven_axes(followers: Iterable[FloatingFollow]) -> Flags:
    """(2, 3, n): the axes of position and of rotation that each is meant to track."""
    drives = (cast(Drive, follower.drive) for follower in followers)
    weights = np.array([(d.position_weights, d.rotation_weights) for d in drives])
    return weights.reshape(-1, 2, 3).transpose(1, 2, 0) > 0
