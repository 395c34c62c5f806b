"""`followrig bake`: the simulated motion, written back as ordinary glTF animation."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from followrig.app.console import positive, require, say, show
from followrig.app.loading import LONGEST, add_playing_options, check_output, open_rig, play
from followrig.base.checks import number
from followrig.base.errors import FollowRigError
from followrig.formats.reader import read_gltf
from followrig.formats.repack import repack
from followrig.rig.bake import bake
from followrig.world.world import World

MAX_FPS = 1000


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
    add(
        "--pre-roll",
        type=float,
        default=0.0,
        metavar="S",
        help="seconds to let things settle before the first key, with the clips held (default: 0)",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.fps > MAX_FPS:
        raise FollowRigError(f"--fps must be at most {MAX_FPS}, not {arguments.fps:g}")
    pre_roll = number("--pre-roll", arguments.pre_roll, 0, LONGEST)
    document = read_gltf(arguments.file)
    check_output(arguments.output, document, (".glb",))
    builder = repack(document, arguments.output)
    with World() as world:
        rig, note = open_rig(world, document, visuals=False, ragdoll=arguments.ragdoll)
        seconds = play(rig, arguments)
        if note:
            show(note)
        keys = bake(
            rig._impl,
            document,
            builder,
            seconds,
            arguments.fps,
            pre_roll=pre_roll,
            progress=_progress,
        )
    builder.save(arguments.output)
    show(f"Saved {arguments.output}: {seconds:.4g} s in {keys:,} keys")


def _progress(work: list[float], doing: str) -> Iterable[float]:
    try:
        bar: Iterable[float] = require("tqdm", "A progress bar").tqdm(work, doing, unit="frame")
    except FollowRigError as error:
        say(str(error))
        return work
    return bar
