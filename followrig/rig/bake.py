"""The simulated motion of a rig, written back as ordinary glTF animation."""

import math
from collections.abc import Callable, Collection

import numpy as np

from followrig.animation.keys import ROTATION, SCALE, TRANSLATION
from followrig.base.axes import GLTF
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, to_matrices
from followrig.base.transforms import Track
from followrig.formats import baking
from followrig.formats.builder import GltfBuilder
from followrig.formats.document import Document
from followrig.formats.limits import MAX_KEYS
from followrig.rig.live.scene import RigScene
from followrig.rig.plan.schema import is_ours
from followrig.rig.starting import Progress


def bake(
    scene: RigScene,
    document: Document,
    builder: GltfBuilder,
    seconds: float,
    fps: float,
    *,
    tolerance: float = 0.0,
    obstacles: Collection[int] = (),
    progress: Progress = lambda work, _: work,
    on_key: Callable[[], None] = lambda: None,
) -> int:
    """Simulate a rig that is playing, and key `builder`, a copy of its file. Counts the keys.

    The clip begins now. `obstacles` are nodes that keep their own keys.
    """
    layer, bodies = scene.timeline.layers[-1], scene.bodies
    keyed = sorted({c.node for i in layer.clips for c in document.clips[i].channels if not c.key})
    # A static body needs keys too, if it is under something that moves.
    bones = [node for character in scene.shown.characters for node in character.nodes.tolist()]
    dynamic = [node for node, one in bodies.items() if not one.plan.static]
    moving = np.array([*keyed, *bones, *dynamic], np.intp)
    placed = [node for node in scene.motion.with_descendants(moving).tolist() if node in bodies]
    times = _key_times(seconds, fps, len({*keyed, *bones, *placed}))
    start = layer.clock(scene.sim.time)
    tracks = _sample(scene, keyed, scene.sim.time + times)
    matrices = _simulate(scene, placed, times, progress, on_key) if placed or bones else {}
    for node in obstacles:
        if node not in bodies:  # A body is where its keys have it, even under one that falls.
            matrices.pop(node, None)
    baking.unwire(builder, is_ours)
    carried = scene.motion.with_descendants(np.array([*bodies], np.intp)).tolist()
    baking.hide_meshes(builder, sorted(scene.models.followed.difference(carried)))
    clip = builder.add_clip("Baked")
    baking.add_motion(builder, document, clip, times, tracks, matrices, tolerance)
    period = layer.duration if layer.loop else None
    baking.copy_other_channels(builder, document, clip, layer.clips, start, seconds, period)
    baking.tidy(builder)
    return len(times)


def _key_times(seconds: float, fps: float, nodes: int) -> Array:
    count = max(math.ceil(seconds * fps - 1e-3), 1) + 1
    if 3 * count * nodes > MAX_KEYS:
        raise FollowRigError(
            f"{count:,} keys for each of {nodes:,} nodes would pass the limit of {MAX_KEYS:,}:"
            " lower --fps or --seconds"
        )
    times = np.minimum(np.arange(count) / fps, seconds)
    return times[np.unique(times.astype(np.float32), return_index=True)[1]]


def _sample(scene: RigScene, nodes: list[int], times: Array) -> dict[int, Track]:
    """What the clips do to these nodes at these world times, in glTF's axes."""
    convert = scene.motion.axes.to(GLTF)
    locals_ = np.array([scene.player.locals(time)[:, nodes] for time in times.tolist()])
    tracks = {}
    for node, rows in zip(nodes, locals_.transpose(2, 0, 1), strict=True):
        turns = rows[:, ROTATION] / np.linalg.norm(rows[:, ROTATION], axis=1, keepdims=True)
        rotations = np.roll(convert.quaternion(turns), -1, 1)
        tracks[node] = convert.vector(rows[:, TRANSLATION]), rotations, convert.size(rows[:, SCALE])
    return tracks


def _simulate(
    scene: RigScene, bodies: list[int], times: Array, progress: Progress, on_key: Callable[[], None]
) -> dict[int, Array]:
    """The (keys, 4, 4) matrices of what physics moves, in glTF's axes and layout. Each key is a
    frame of the world, as a viewer would draw it."""
    sim, keys = scene.sim, []
    # Frames are drawn a step late, so the first must run one.
    for steps in progress([1.0, *(np.diff(times) * sim.rate).tolist()], "baking"):
        sim.frame(steps)
        nodes, poses = scene.shown.placed(bodies)
        lost = [node for node in bodies if not scene.bodies[node].body.alive]
        if lost or not np.isfinite(poses).all():
            raise FollowRigError(f"the simulation is no longer finite at {sim.time:g} s")
        keys.append(poses)
        on_key()
    matrices = scene.motion.axes.to(GLTF).transform(to_matrices(np.array(keys)))
    return dict(zip(nodes.tolist(), matrices.transpose(1, 0, 3, 2), strict=True))
