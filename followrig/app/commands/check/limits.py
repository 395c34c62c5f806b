"""Finds the smallest limits that would track a clip, by trying them on copies of each follower
that collide with nothing. Peak speeds and forces alone overstate: a brief peak can be cut short
for less than a millimetre."""

import math
from dataclasses import dataclass

import numpy as np

from followrig.app.commands.check.peaks import PeakRecorder
from followrig.app.commands.check.trace import Trace, driven_axes
from followrig.base.spatial import Array, Flags, displacement, length, rigid, to_world
from followrig.bullet import body_edits
from followrig.bullet.transfer import net_matrices, read_poses
from followrig.follow.floating_follow import FloatingFollow
from followrig.meshes.loader import Meshes
from followrig.rig.scene import RigScene
from followrig.world.world import World

LIMITS = (
    *("max_speed", "max_acceleration", "max_force"),
    *("max_angular_speed", "max_angular_acceleration", "max_torque"),
)
TOLERANCE = np.array([0.0009, math.radians(0.09)])
"""Metres and radians: a little inside the 1 mm and 0.1 degrees that are promised."""

MOST_SEARCHED = 25
"""With more followers than this, the advice is the peaks: enough, but not the least."""

_IDEAL = dict.fromkeys(LIMITS, math.inf) | {
    "feed_forward": 1,
    "gravity_compensation": 1,
    "dead_zone": 0,
}
_HEADROOM = 1.05
_OCTAVES, _ROUNDS, _RUNGS = 8, 3, 4
"""The search covers a factor of 2^8 below the peak, and ends within 2^(8 / 5^3) = 4.5%."""
_TOGETHER = (1.02, 1.1, 1.2, 1.35, 1.5, 1.7, 1.9)
"""Limits that each just suffice may not do so together, so all are raised by one of these."""
_NOISE = np.array([1e-3, 0.1, 0, 2e-3, 0.2, 0])
"""A peak below this is rounding: the clip does not call on that limit."""

Trial = tuple[Trace, dict[str, float]]


@dataclass
class Advice:
    limits: dict[str, float]
    """Only those that the clip calls on."""
    untracked: float | None
    """When even a follower with no limits is first off its target, if it ever is."""


def advise(scene: RigScene, traces: list[Trace]) -> dict[Trace, Advice]:
    """`traces` must be of followers that chase a node's animation."""
    if not traces:
        return {}
    errors, peaks = _try(scene, [(trace, {}) for trace in traces], measure=True)
    # Where no limit could keep up, or the clip has let go, nothing is asked of the limits.
    on_target = (errors < TOLERANCE[:, None] / 2).all(1)
    held = np.array([~np.isnan(trace.errors[:, 0]) for trace in traces]).T
    counted = dict(zip(traces, (on_target & held).T, strict=True))

    def passes(trials: list[Trial]) -> Flags:
        wanted = np.array([counted[trace] for trace, _ in trials]).T
        within = (_try(scene, trials)[0] <= TOLERANCE[:, None]).all(1)
        return np.asarray((within | ~wanted).all(0))

    needed = peaks > _NOISE[:, None]
    needed[5] &= needed[3] | needed[4]
    enough = [
        {name: _round_up(peaks[k, i] * _HEADROOM) for k, name in enumerate(LIMITS) if needed[k, i]}
        for i in range(len(traces))
    ]
    searched = [(i, name) for i, limits in enumerate(enough) for name in limits]
    if searched and len(traces) <= MOST_SEARCHED:
        top = np.log2([enough[i][name] for i, name in searched]) + 1
        span = float(_OCTAVES)
        for _ in range(_ROUNDS):
            span /= _RUNGS + 1
            rungs = top[:, None] - span * np.arange(1, _RUNGS + 1)
            trials = [
                (traces[i], {name: value})
                for (i, name), values in zip(searched, (2**rungs).tolist(), strict=True)
                for value in values
            ]
            top -= span * passes(trials).reshape(-1, _RUNGS).cumprod(1).sum(1)
        least: list[dict[str, float]] = [{} for _ in traces]
        for (i, name), value in zip(searched, (2**top).tolist(), strict=True):
            least[i][name] = value
        trials = [
            (trace, {name: _raised(value, factor, ample[name]) for name, value in limits.items()})
            for trace, limits, ample in zip(traces, least, enough, strict=True)
            for factor in _TOGETHER
        ]
        for i, good in enumerate(passes(trials).reshape(len(traces), -1)):
            if good.any():
                enough[i] = trials[i * len(_TOGETHER) + int(good.argmax())][1]

    missed = held & (errors > TOLERANCE[:, None]).any(1)
    return {
        trace: Advice(limits, float(off.argmax() + 1) / scene.sim.rate if off.any() else None)
        for trace, limits, off in zip(traces, enough, missed.T, strict=True)
    }


def _raised(least: float, factor: float, ample: float) -> float:
    return _round_up(min(least * factor, max(ample, least)))


def _round_up(value: float) -> float:
    """To three figures."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 2)
    return float(f"{math.ceil(value / unit - 1e-9) * unit:.3g}")


def _try(original: RigScene, trials: list[Trial], *, measure: bool = False) -> tuple[Array, Array]:
    """Runs copies of followers along the clips, in an empty world.

    Gives errors (steps, 2, trials) in metres and radians, and each limit's peak (6, trials).
    """
    with World(rate=original.sim.rate) as world:
        scene = RigScene(world._impl, original.asset, Meshes(), [])
        scene.timeline.play(original.timeline.layers[-1], 1.0, None)
        followers = [_copy(world, scene, *trial) for trial in trials]
        bodies, driven = [follower.body for follower in followers], driven_axes(followers)
        targets = [trace.built.plan.target for trace, _ in trials]
        origins = np.array([tuple(follower.control_point) for follower in followers]).T
        errors = np.empty((len(trials[0][0].errors), 2, len(trials)), np.float32)
        recorder = PeakRecorder([follower._impl.body for follower in followers], driven, world)
        for step in range(len(errors)):
            world.step()
            poses = read_poses(net_matrices(bodies))
            poses[3] += to_world(origins, poses)
            goals = rigid(scene.player.poses()[..., targets])
            errors[step] = length(displacement(poses, goals) * driven)[:, 0]
            if measure:
                recorder.read(poses)
    return errors.astype(np.float64), recorder.peaks


def _copy(world: World, scene: RigScene, trace: Trace, limits: dict[str, float]) -> FloatingFollow:
    body = body_edits.phantom(world._impl.bodies, world.root, trace.built.body, trace.heaviest)
    drive = trace.follower.drive.replace(**(_IDEAL | limits), when_lost="chase")
    follower = FloatingFollow(world, body.path, scene.target(trace.built.plan.target), drive)
    follower._impl.swept = False  # There is nothing to tunnel through.
    follower.control_point = trace.built.body.origin
    follower.teleport()
    return follower
