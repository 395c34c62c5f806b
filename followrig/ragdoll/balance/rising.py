"""Leads the pins from where the body is to the driver's pose, through key poses.

Joints turn from key to key, and the whole is set down so that its lowest point is on the ground.
So whatever the build, something always bears the body, and it is never hoisted.
"""

import math
from collections.abc import Iterable

import numpy as np

from followrig.base.spatial import Array, displacement, moved, to_world, within
from followrig.base.vectors import Vector
from followrig.ragdoll.articulation import Articulation
from followrig.ragdoll.balance.physique import FORWARD, SIDE, UP, Physique
from followrig.ragdoll.balance.state import Rise
from followrig.skeleton.hierarchy import composed, hops

FIRST_STRENGTH = 0.7
"""With which the pins take over. It bears the body with some to spare."""
YIELDING = 0.52
"""The strength of arms and tails on the way up, so that the ground can push them aside."""
TOP_SPEED, SAMPLES = 1.15, 5
"""Sizes a second for the hips, and the stretches between two keys on which that is checked."""
EASE = 0.6
"""The share by which the motion slows at each key."""


def begin(
    ragdoll: Articulation,
    body: Physique,
    normal: Vector,
    postures: Iterable[tuple[float, bool]],
    last: float,
) -> Rise:
    """Once the driver is in place. `postures` are as `postures.getting_up` gives them, and `last`
    is the time from the last of them to the driver's pose, in the same unit."""
    parts, up = ragdoll.state.parts, np.array(normal)
    driver, present = ragdoll.acted(), ragdoll.poses()
    offset = _anchor(ragdoll, present, up) - _anchor(ragdoll, driver, up)
    feet = [body.segments.index((leg.ends or leg.lowers)[0]) for leg in body.legs]
    stance = driver[3][:, feet].mean(1) - driver[3] @ ragdoll.weights
    present[3] -= to_world(ragdoll.settings.centre, present)
    poses, offsets, durations = [_on_parents(ragdoll, present)], [offset], []
    for duration, planted in postures:
        key = _on_parents(ragdoll, _posture(body))
        key[3] = parts.pivot
        places = _bodies(ragdoll, key)[3]
        shift = stance - places[:, feet].mean(1) + places @ ragdoll.weights if planted else offset
        poses.append(key)
        offsets.append(shift - up * (shift @ up))
        durations.append(duration)
    unit = math.sqrt(body.height / body.gravity)
    times = [duration * unit for duration in (*durations, last)]
    parts.target[:4], parts.target[4:] = present, 0
    parts.level[:] = np.minimum(np.maximum(parts.level, FIRST_STRENGTH), parts.strength)
    rise = Rise(np.array(poses), np.array(offsets), times, normal)
    rise.durations = [max(time, _least_time(ragdoll, rise, key)) for key, time in enumerate(times)]
    return rise


def _least_time(ragdoll: Articulation, rise: Rise, key: int) -> float:
    """Seconds from a key to the next, for the hips to keep under their top speed."""
    start, driver = sum(rise.durations[:key]), ragdoll.driver_poses()
    times = start + np.linspace(0, rise.durations[key], SAMPLES + 1)
    hips = np.array([_joints_at(ragdoll, rise, time, driver)[3, :, 0] for time in times.tolist()])
    longest = float(np.linalg.norm(np.diff(hips, axis=0), axis=1).max())
    return longest * SAMPLES / (TOP_SPEED * ragdoll.size)


def lead(ragdoll: Articulation, rise: Rise, driver: Array) -> Array:
    """The (6, 3, parts) targets for this step, in place of the driver's own."""
    h = ragdoll.sim.step_size
    before = _joints_at(ragdoll, rise, rise.time, moved(driver[:4], driver[4:] * -h))
    rise.time += h
    if rise.time < sum(rise.durations[:-1]):
        level, bearers = ragdoll.state.parts.level, _bearers(ragdoll)
        firm = level[:, bearers]
        np.minimum(level, YIELDING, out=level)
        level[:, bearers] = firm
    after = _joints_at(ragdoll, rise, rise.time, driver[:4])
    return np.concatenate([after, displacement(before, after) / h])


def _joints_at(ragdoll: Articulation, rise: Rise, time: float, driver: Array) -> Array:
    key = 0
    while key < len(rise.durations) - 1 and time > rise.durations[key]:
        time, key = time - rise.durations[key], key + 1
    share = min(time / rise.durations[key], 1.0)
    ease = EASE if len(rise.durations) > 1 else 1.0
    share += ease * (share * share * (3 - 2 * share) - share)
    start, offset, up = rise.poses[key], rise.offsets[key], np.array(rise.normal)
    if key + 1 < len(rise.poses):
        end, end_offset = rise.poses[key + 1], rise.offsets[key + 1]
    else:
        end, end_offset = _on_parents(ragdoll, driver), np.zeros(3)
    poses = _bodies(ragdoll, moved(start, displacement(start, end) * share))
    place = _anchor(ragdoll, ragdoll.centred(driver), up) + offset + (end_offset - offset) * share
    poses[3] += (place - _anchor(ragdoll, poses, up))[:, None]
    poses[3] -= to_world(ragdoll.settings.centre, poses)
    return poses


def _anchor(ragdoll: Articulation, poses: Array, up: Array) -> Array:
    """The point under the bodies' centre of mass that is level with their lowest point."""
    centre: Array = poses[3] @ ragdoll.weights
    heights, hulls = (poses.swapaxes(1, 2) @ up).T, ragdoll.hulls
    lowest = min(
        (hulls[part].points @ heights[part, :3]).min() + heights[part, 3] - hulls[part].radius
        for part in _bearers(ragdoll)
    )
    return centre + up * float(lowest - centre @ up)


def _bearers(ragdoll: Articulation) -> list[int]:
    return ragdoll.physique.bearers if ragdoll.physique else [0]


def _on_parents(ragdoll: Articulation, joints: Array) -> Array:
    local = within(joints, joints[..., ragdoll.parents])
    local[..., 0] = joints[..., 0]
    return local


def _bodies(ragdoll: Articulation, local: Array) -> Array:
    return ragdoll.centred(composed(local, hops(np.array(ragdoll.parents, np.intp))))


def _posture(body: Physique) -> Array:
    """(4, 3, parts) the joints' axes that the segments' turns call for, all at the origin."""
    turns = [segment.unrest.undone().then(segment.turn) for segment in body.segments]
    poses = np.zeros((4, 3, len(turns)))
    poses[:3] = np.transpose(
        [[[*t.of(axis)] for axis in (SIDE, FORWARD, UP)] for t in turns], (1, 2, 0)
    )
    return poses
