"""What `check` can tell of a scene before it is simulated."""

from collections.abc import Iterator

import numpy as np
from panda3d.core import NodePath

from followrig.animation.batch import Batch
from followrig.animation.timeline import Layer, Timeline
from followrig.app.commands.check.trace import node_name
from followrig.base.spatial import displacement, length, rigid
from followrig.bullet.contacts import TOUCH
from followrig.rig.rig import Rig

APART = np.array([0.001, 0.1])
"""Metres and degrees beyond which two poses differ."""


def scene_warnings(rig: Rig) -> Iterator[str]:
    """For a rig that is playing, and has not yet been stepped."""
    if rig._wiring is None:
        return
    yield from _target_warnings(rig)
    for a, b, gap in rig._wiring.gaps():
        if gap < -TOUCH:
            depth = "" if np.isinf(gap) else f", by {-gap * 1000:.3g} mm"
            ignored = (a.part.node, b.part.node) in rig._wiring.ignored
            yield (
                f"{node_name(rig, a.part.node)} and {node_name(rig, b.part.node)} start inside each"
                f" other{depth}: they {'pass through each other' if ignored else 'will fight'}"
            )


def _target_warnings(rig: Rig) -> Iterator[str]:
    assert rig._wiring is not None
    motion, clips = rig._motion, rig._timeline.layers[-1].clips
    keyed = [motion.clips[clip].node[motion.clips[clip].moves] for clip in clips]
    moving = set(motion.with_descendants(np.concatenate([np.empty(0, np.intp), *keyed])).tolist())

    once = Timeline(motion, lambda: 0.0, lambda: None)
    once.play(Layer(clips, rig.duration), 1.0, None)
    batch = Batch([once], [np.arange(len(motion.parents))])
    batch.prepare()
    start, end = rigid(batch.poses(np.array([0.0, rig.duration])))
    seams = length(displacement(start, end))[:, 0].T * (1, 180 / np.pi)

    seen = set()
    for node, built in rig._wiring.built.items():
        follower, target = built.follower, built.part.properties.target
        if follower is None or target is None or isinstance(follower.target, NodePath):
            continue
        name = node_name(rig, target)
        off = np.array([follower.error, follower.angle_error])
        if follower.active and (off > APART).any():
            yield (
                f"{node_name(rig, node)} starts {_distance(*off)} from its target {name}, and that"
                " counts as error: give both the same origin and rotation"
            )
        if target in seen:
            continue
        seen.add(target)
        if target not in moving:
            yield (
                f"the target {name} never moves in these clips. If it is keyed in Blender, export"
                " with Animation on, and turn off the object's Disable in Viewports"
            )
        elif (seams[target] > APART).any():
            yield (
                f"if this is a loop, its ends do not meet: {name} ends"
                f" {_distance(*seams[target])} from where it starts"
            )


def _distance(metres: float, degrees: float) -> str:
    parts = [f"{metres:.3g} m"] * bool(metres > APART[0])
    return " and ".join(parts + [f"{degrees:.3g} degrees"] * bool(degrees > APART[1]))
