"""Plays a rig, and records step by step how its followers do."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from panda3d.core import NodePath, PandaNode

from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, Flags, displacement, length, rigid
from followrig.bullet import contacts
from followrig.bullet.transfer import net_matrices, read_poses
from followrig.follow.drive import Drive
from followrig.follow.floating_follow import FloatingFollow
from followrig.rig.rig_body import RigBody
from followrig.rig.scene import RigScene

HELD = 0.001
"""Metres. A contact holds a follower back once the point of contact is this far from its goal."""

OPPOSED = 0.3
"""The cosine beyond which a contact pushes against the way that its point has to go."""

MAX_SAMPLES = 20_000_000
"""Steps times followers."""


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


def record(scene: RigScene, steps: int) -> list[Trace]:
    sim, everything = scene.sim, scene.bodies
    chasing = [(node, one, one.follower) for node, one in everything.items() if one.follower]
    if steps * len(chasing) > MAX_SAMPLES:
        raise FollowRigError(
            f"{len(chasing):,} followers over {steps:,} steps pass the limit of {MAX_SAMPLES:,}"
            " samples: give a shorter --seconds"
        )
    errors = np.full((len(chasing), steps, 2), np.nan)
    traces = [Trace(scene.label(n), b, f, errors[i]) for i, (n, b, f) in enumerate(chasing)]
    if not traces:
        return traces
    nodes: dict[PandaNode, int] = {one.body.node: node for node, one in everything.items()}
    places: dict[PandaNode, int] = {t.built.body.node: place for place, t in enumerate(traces)}
    frames = [trace.built.frame for trace in traces]
    targets = [trace.built.plan.target for trace in traces]
    chased = {i: t.follower.target for i, t in enumerate(traces)}
    bodies = {i: target for i, target in chased.items() if isinstance(target, NodePath)}

    for step in range(steps):
        sim.frame(None)
        goals = rigid(scene.player.poses()[..., targets])
        if bodies:
            goals[..., list(bodies)] = read_poses(net_matrices(list(bodies.values())))
        poses = read_poses(net_matrices(frames))
        if not (np.isfinite(poses).all() and np.isfinite(goals).all()):
            raise FollowRigError(f"the simulation is no longer finite at {sim.time:g} s")
        gaps = displacement(poses, goals) * driven_axes(t.follower for t in traces)
        gaps[..., [not t.follower.active for t in traces]] = np.nan
        errors[:, step] = length(gaps)[:, 0].T * (1, 180 / np.pi)
        for trace in traces:
            trace.saturated.update(trace.follower.saturated)
            trace.heaviest = max(trace.heaviest, trace.follower._impl.traits.values.mass)
        pushes = (
            (pushed, pusher, p.get_position_world_on_a(), p.get_normal_world_on_b() * sign)
            for pushed, pusher, sign, points in contacts.manifolds(sim.bullet, places)
            for p in points
            if p.get_applied_impulse() > 0
        )
        for pushed, pusher, point, way in pushes:
            place = places[pushed]
            move, turn = gaps[..., place]
            wanted = move + np.cross(turn, np.array(point) - poses[3, :, place])
            distance = np.linalg.norm(wanted)
            if distance > HELD and wanted @ np.array(way) < -OPPOSED * distance:
                held = traces[place].blockers.setdefault(nodes[pusher], [])
                held += [step] if held[-1:] != [step] else []
    return traces


def driven_axes(followers: Iterable[FloatingFollow]) -> Flags:
    """(2, 3, n): the axes of position and of rotation that each is meant to track."""
    drives = (cast(Drive, follower.drive) for follower in followers)
    return (
        np.array([(d.position_weights, d.rotation_weights) for d in drives]).transpose(1, 2, 0) > 0
    )
