"""The simulated motion of a rig, written back as ordinary glTF animation."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, compose, rigid, to_matrices
from followrig.bullet.transfer import read_poses
from followrig.formats import baking
from followrig.formats.builder import GltfBuilder
from followrig.formats.document import Document
from followrig.formats.limits import MAX_KEYS
from followrig.kernel.keys import ROTATION, SCALE, TRANSLATION
from followrig.meshes.solids import TO_PANDA
from followrig.rig.scene import RigScene
from followrig.rig.schema import is_ours

Progress = Callable[[list[float]], Iterable[float]]

_TO_PANDA = np.eye(4)
_TO_PANDA[:3, :3] = TO_PANDA


def bake(
    scene: RigScene,
    document: Document,
    builder: GltfBuilder,
    seconds: float,
    fps: float,
    progress: Progress = iter,
) -> int:
    """Simulate a rig that is playing, and key `builder`, a copy of its file. Counts the keys."""
    clips, bodies = scene.timeline.layers[-1].clips, scene.bodies
    keyed = sorted({c.node for i in clips for c in document.clips[i].channels if not c.key})
    # A static body needs keys too, if it is under something that moves.
    moving = np.array([*keyed, *(n for n, one in bodies.items() if not one.plan.static)], np.intp)
    placed = [node for node in scene.motion.with_descendants(moving).tolist() if node in bodies]
    times = _key_times(seconds, fps, len({*keyed, *placed}))
    tracks = _sample(scene, keyed, times)
    matrices = _simulate(scene, placed, progress(times.tolist())) if placed else {}
    baking.unwire(builder, is_ours)
    clip = builder.add_clip("Baked")
    baking.add_motion(builder, document, clip, times, tracks, matrices)
    baking.copy_other_channels(builder, document, clip, clips, seconds)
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


def _sample(scene: RigScene, nodes: list[int], times: Array) -> dict[int, baking.Track]:
    """What the clips do to these nodes, in glTF's axes."""
    locals_ = np.array([scene.player.locals(time)[:, nodes] for time in times.tolist()])
    tracks = {}
    for node, rows in zip(nodes, locals_.transpose(2, 0, 1), strict=True):
        turn = rows[:, ROTATION] / np.linalg.norm(rows[:, ROTATION], axis=1, keepdims=True)
        rotations = np.column_stack([turn[:, 1:] @ TO_PANDA.T, turn[:, 0]])
        places, sizes = rows[:, TRANSLATION] @ TO_PANDA.T, rows[:, SCALE] @ abs(TO_PANDA.T)
        tracks[node] = places, rotations, sizes
    return tracks


def _simulate(scene: RigScene, nodes: list[int], times: Iterable[float]) -> dict[int, Array]:
    """These bodies' (keys, 4, 4) matrices, in glTF's axes and layout."""
    sim, built = scene.sim, [scene.bodies[node] for node in nodes]

    def read() -> Array:
        return read_poses(one.body.path.get_net_transform().get_mat() for one in built)

    before = after = read()
    keys = []
    for time in times:
        due = math.ceil(time * sim.rate - 1e-4)
        while sim.steps < due:
            before = read() if sim.steps == due - 1 else before
            sim.frame(None)
            after = read() if sim.steps == due else after
        if not np.isfinite(after).all():
            raise FollowRigError(f"the simulation is no longer finite at {sim.time:g} s")
        # A key between two steps is blended from them, as a smoothed model is.
        bodies = rigid(after + (before - after) * max(due - time * sim.rate, 0))
        scene.wiring.show(time)
        keys.append(compose(read_poses(one.model.get_mat() for one in built), bodies))
    matrices = (_TO_PANDA @ to_matrices(np.array(keys)) @ _TO_PANDA.T).transpose(1, 0, 3, 2)
    return dict(zip(nodes, matrices, strict=True))
