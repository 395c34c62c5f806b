"""Plays a rig, and records step by step how its followers do."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from panda3d.core import NodePath, PandaNode

from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, displacement, length, rigid
from followrig.bullet import contacts
from followrig.bullet.transfer import net_matrices, read_poses
from followrig.follow.drive import Drive
from followrig.follow.floating_follow import FloatingFollow
from followrig.rig.rig import Rig
from followrig.rig.wiring import Built
from followrig.world.world import World

HELD = 0.001
"""Metres. A contact holds a follower back once the point of contact is this far from its goal."""

OPPOSED = 0.3
"""The cosine beyond which a contact pushes against the way that its point has to go."""

MAX_SAMPLES = 20_000_000
"""Steps times followers."""


@dataclass
class Trace:
    """One follower's run."""

    name: str
    built: Built
    follower: FloatingFollow
    errors: Array
    """(steps, 2): metres and degrees, on the driven axes. NaN while it has let go."""
    heaviest: float = 0.0
    saturated: Counter[str] = field(default_factory=Counter)
    """Steps, by limit."""
    blockers: dict[int, list[int]] = field(default_factory=dict)
    """By node, the steps in which it held the follower back."""


def node_name(rig: Rig, node: int) -> str:
    return rig.nodes[node] or f"node {node}"


def record(world: World, rig: Rig, steps: int) -> list[Trace]:
    everything = rig._wiring.built if rig._wiring else {}
    chasing = [(node, one, one.follower) for node, one in everything.items() if one.follower]
    if steps * len(chasing) > MAX_SAMPLES:
        raise FollowRigError(
            f"{len(chasing):,} followers over {steps:,} steps pass the limit of {MAX_SAMPLES:,}"
            " samples: give a shorter --seconds"
        )
    errors = np.full((len(chasing), steps, 2), np.nan)
    traces = [Trace(node_name(rig, n), b, f, errors[i]) for i, (n, b, f) in enumerate(chasing)]
    if not traces:
        return traces
    nodes: dict[PandaNode, int] = {one.body.node: node for node, one in everything.items()}
    places: dict[PandaNode, int] = {
        trace.built.body.node: place for place, trace in enumerate(traces)
    }
    frames = [trace.built.frame for trace in traces]
    targets = [trace.built.part.target for trace in traces]
    bodies = {
        i: t.follower.target
        for i, t in enumerate(traces)
        if isinstance(t.follower.target, NodePath)
    }

    for step in range(steps):
        world.step()
        goals = rigid(rig._player.poses()[..., targets])
        if bodies:
            goals[..., list(bodies)] = read_poses(net_matrices(list(bodies.values())))
        poses = read_poses(net_matrices(frames))
        if not (np.isfinite(poses).all() and np.isfinite(goals).all()):
            raise FollowRigError(f"the simulation is no longer finite at {world.time:g} s")
        gaps = displacement(poses, goals) * np.array(
            [_driven(t.follower) for t in traces]
        ).T.reshape(2, 3, -1)
        errors[:, step] = length(gaps)[:, 0].T * (1, 180 / np.pi)
        for trace in traces:
            trace.saturated.update(trace.follower.saturated)
            trace.heaviest = max(trace.heaviest, trace.follower._impl.traits.values.mass)
        pushes = (
            (pushed, pusher, p.get_position_world_on_a(), p.get_normal_world_on_b() * sign)
            for pushed, pusher, sign, points in contacts.manifolds(world.bullet, places)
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


def _driven(follower: FloatingFollow) -> list[float]:
    """1 for each of the six axes that it is meant to track, or NaN for all if it has let go."""
    if not follower.active:
        return [np.nan] * 6
    assert isinstance(follower.drive, Drive)
    return [float(w > 0) for w in follower.drive.position_weights + follower.drive.rotation_weights]
