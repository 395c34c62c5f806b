"""`followrig bake`: the simulated motion, written back as ordinary glTF animation."""

import argparse
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from followrig.app.console import positive, require, say
from followrig.app.loading import add_playing_options, check_output, open_rig, play
from followrig.base.errors import FollowRigError
from followrig.base.spatial import Array, compose, rigid, to_matrices
from followrig.bullet.transfer import read_poses
from followrig.formats import baking
from followrig.formats.limits import MAX_KEYS
from followrig.formats.reader import read_gltf
from followrig.formats.repack import repack
from followrig.kernel.keys import ROTATION, SCALE, TRANSLATION
from followrig.meshes.solids import TO_PANDA
from followrig.rig.rig import Rig
from followrig.rig.schema import is_ours
from followrig.world.world import World

MAX_FPS = 1000

_TO_PANDA = np.eye(4)
_TO_PANDA[:3, :3] = TO_PANDA


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "bake",
        help="write the simulated motion back as glTF animation",
        description="Simulate a file, and save it with its motion as one ordinary clip.",
        epilog="example: followrig bake door.glb -o door-baked.glb --seconds 8 --fps 30",
    )
    add_playing_options(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, metavar="OUT.glb", help="the file to write")
    add("--fps", type=positive, default=60.0, help="keys per second (default: 60)")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.fps > MAX_FPS:
        raise FollowRigError(f"--fps must be at most {MAX_FPS}, not {arguments.fps:g}")
    document = read_gltf(arguments.file)
    check_output(arguments.output, document, (".glb",))
    builder = repack(document, arguments.output)
    with World() as world:
        rig, note = open_rig(world, document, visuals=False)
        seconds = play(rig, arguments)
        if note:
            print(note)
        clips = rig._timeline.layers[-1].clips
        keyed = sorted({c.node for i in clips for c in document.clips[i].channels if not c.key})
        placed = _placed_nodes(rig, keyed)
        times = _key_times(seconds, arguments.fps, len({*keyed, *placed}))
        tracks = _sample(rig, keyed, times)
        matrices = _simulate(world, rig, placed, times)

    baking.unwire(builder, is_ours)
    clip = builder.add_clip("Baked")
    baking.add_motion(builder, document, clip, times, tracks, matrices)
    baking.copy_other_channels(builder, document, clip, clips, seconds)
    baking.tidy(builder)
    builder.save(arguments.output)
    print(f"Saved {arguments.output}: {seconds:.4g} s in {len(times):,} keys")


def _placed_nodes(rig: Rig, keyed: list[int]) -> list[int]:
    """The bodies that need keys: all that move, and static ones under something that does."""
    built = rig._wiring.built if rig._wiring else {}
    moving = [*keyed, *(node for node, one in built.items() if not one.part.static)]
    return [
        n for n in rig._motion.with_descendants(np.array(moving, np.intp)).tolist() if n in built
    ]


def _key_times(seconds: float, fps: float, nodes: int) -> Array:
    count = max(math.ceil(seconds * fps - 1e-3), 1) + 1
    if 3 * count * nodes > MAX_KEYS:
        raise FollowRigError(
            f"{count:,} keys for each of {nodes:,} nodes would pass the limit of {MAX_KEYS:,}:"
            " lower --fps or --seconds"
        )
    times = np.minimum(np.arange(count) / fps, seconds)
    return times[np.unique(times.astype(np.float32), return_index=True)[1]]


def _sample(rig: Rig, nodes: list[int], times: Array) -> dict[int, baking.Track]:
    """What the clips do to these nodes, in glTF's axes."""
    locals_ = np.array([rig._player.locals(time)[:, nodes] for time in times.tolist()])
    tracks = {}
    for node, rows in zip(nodes, locals_.transpose(2, 0, 1), strict=True):
        turn = rows[:, ROTATION] / np.linalg.norm(rows[:, ROTATION], axis=1, keepdims=True)
        rotations = np.column_stack([turn[:, 1:] @ TO_PANDA.T, turn[:, 0]])
        tracks[node] = (
            rows[:, TRANSLATION] @ TO_PANDA.T,
            rotations,
            rows[:, SCALE] @ abs(TO_PANDA.T),
        )
    return tracks


def _simulate(world: World, rig: Rig, nodes: list[int], times: Array) -> dict[int, Array]:
    """These bodies' (keys, 4, 4) matrices, in glTF's axes and layout."""
    wiring = rig._wiring
    if wiring is None or not nodes:
        return {}
    built = [wiring.built[node] for node in nodes]

    def read() -> Array:
        return read_poses(one.body.path.get_net_transform().get_mat() for one in built)

    before = after = read()
    keys = []
    for time in _progress(times.tolist()):
        due = math.ceil(time * world.rate - 1e-4)
        while world._impl.steps < due:
            before = read() if world._impl.steps == due - 1 else before
            world.step()
            after = read() if world._impl.steps == due else after
        if not np.isfinite(after).all():
            raise FollowRigError(f"the simulation is no longer finite at {world.time:g} s")
        # A key between two steps is blended from them, as a smoothed model is.
        bodies = rigid(after + (before - after) * max(due - time * world.rate, 0))
        wiring.show(time)
        keys.append(compose(read_poses(one.model.get_mat() for one in built), bodies))
    matrices = (_TO_PANDA @ to_matrices(np.array(keys)) @ _TO_PANDA.T).transpose(1, 0, 3, 2)
    return dict(zip(nodes, matrices, strict=True))


def _progress(times: list[float]) -> Iterable[float]:
    try:
        bar: Iterable[float] = require("tqdm", "A progress bar").tqdm(times, "baking", unit="key")
    except FollowRigError as error:
        say(str(error))
        return times
    return bar
