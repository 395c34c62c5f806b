"""What `check` can tell of a scene before it is simulated."""

from collections.abc import Iterator

import numpy as np

from followrig.app.commands.check.findings import Finding
from followrig.app.commands.check.trace import chases_keys
from followrig.base.spatial import displacement, length, rigid
from followrig.bullet.contacts import TOUCH
from followrig.rig.live.scene import RigScene

APART = np.array([0.001, 0.1])
"""Metres and degrees beyond which two poses differ."""


def scene_findings(scene: RigScene) -> Iterator[Finding]:
    """For a rig that is playing, and has not yet been stepped."""
    yield from _targets(scene)
    joined = {frozenset(pair) for pair in scene.joined.values()}
    for a, b, gap in scene.wiring.gaps():
        if gap < -TOUCH and {a.plan.node, b.plan.node} not in joined:
            depth = "" if np.isinf(gap) else f", by {-gap * 1000:.3g} mm"
            ignored = (a.plan.node, b.plan.node) in scene.wiring.ignored
            yield Finding(
                scene.label(b.plan.node if a.plan.static else a.plan.node),
                f"{scene.label(a.plan.node)} and {scene.label(b.plan.node)} start inside each"
                f" other{depth}: they {'pass through each other' if ignored else 'will fight'}",
            )


def _targets(scene: RigScene) -> Iterator[Finding]:
    motion, playing = scene.motion, scene.timeline.layers[-1]
    keyed = [motion.clips[clip].node[motion.clips[clip].moves] for clip in playing.clips]
    moving = set(motion.with_descendants(np.concatenate([np.empty(0, np.intp), *keyed])).tolist())
    # On a loop, the very end is the start again.
    start, end = (rigid(scene.player.poses(playing.duration * at)) for at in (0, 1 - 1e-12))
    seams = length(displacement(start, end))[:, 0].T * (1, 180 / np.pi)

    seen = set()
    for node, built in scene.bodies.items():
        follower, target = built.follower, built.plan.properties.target
        if follower is None or target is None or not chases_keys(follower):
            continue
        name = scene.label(target)
        off = np.array([follower.error, follower.angle_error])
        if follower.active and (off > APART).any():
            yield Finding(
                scene.label(node),
                f"{scene.label(node)} starts {_distance(*off)} from its target {name}, and that"
                " counts as error: give both the same origin and rotation",
            )
        if target in seen:
            continue
        seen.add(target)
        if target not in moving:
            yield Finding(
                name,
                f"the target {name} never moves in these clips. If it is keyed in Blender, export"
                " with Animation on, and turn off the object's Disable in Viewports",
            )
        elif playing.loop and (seams[target] > APART).any():
            yield Finding(
                name,
                f"the loop's ends do not meet: {name} ends"
                f" {_distance(*seams[target])} from where it starts",
            )


def _distance(metres: float, degrees: float) -> str:
    parts = [f"{metres:.3g} m"] * bool(metres > APART[0])
    return " and ".join(parts + [f"{degrees:.3g} degrees"] * bool(degrees > APART[1]))
