"""`followrig bake`: the simulated motion, written back as ordinary glTF animation."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from followrig.app.commands.rope_paths import RopePaths
from followrig.app.console import positive, require, say, show
from followrig.app.loading import (
    add_playing_options,
    check_output,
    node_indices,
    open_rig,
    play,
    pre_roll_seconds,
    world_for,
)
from followrig.base.checks import number
from followrig.base.errors import FollowRigError
from followrig.formats.reader import read_gltf
from followrig.formats.repack import repack
from followrig.formats.shots import SHOT_KEY, read_shot
from followrig.rig.bake import bake
from followrig.rig.obstacles import KeyedObstacles, all_but
from followrig.rig.starting import pre_roll

MAX_FPS = 1000
_LATEST = 1e6
"""Seconds. A file's key times have single precision, which is spent long before this."""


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
        "--start",
        type=float,
        default=0.0,
        metavar="S",
        help="the time in the clips at which the simulation, and the baked clip, begin",
    )
    add(
        "--only",
        action="append",
        default=[],
        metavar="NODE",
        help="simulate only this body or character (repeatable); the rest are keyed obstacles",
    )
    add(
        "--tolerance",
        type=float,
        default=0.0,
        metavar="METRES",
        help="drop keys, as long as nothing strays farther than this (default: keep all)",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.fps > MAX_FPS:
        raise FollowRigError(f"--fps must be at most {MAX_FPS}, not {arguments.fps:g}")
    start = number("--start", arguments.start, 0, _LATEST)
    tolerance = number("--tolerance", arguments.tolerance, 0)
    document = read_gltf(arguments.file)
    settling, shot = pre_roll_seconds(document, arguments.pre_roll), read_shot(document)
    check_output(arguments.output, document, (".glb",))
    builder, progress = repack(document, arguments.output), _counted if shot else _progress
    with world_for(document) as world:
        rig, note = open_rig(world, document, visuals=False, ragdoll=arguments.ragdoll)
        scene, seconds = rig._impl, play(rig, arguments, start)
        obstacles = {*shot.obstacles} if shot else set()
        if arguments.only:
            others = all_but(scene, node_indices(rig, arguments.only)) - obstacles
            KeyedObstacles(scene, others)
            obstacles |= others
        if note:
            show(note)
        pre_roll(scene, settling, progress)
        ropes = RopePaths(scene)
        keys = bake(
            scene,
            document,
            builder,
            seconds,
            arguments.fps,
            tolerance=tolerance,
            obstacles=obstacles,
            progress=progress,
            on_key=ropes.read if shot else lambda: None,
        )
        if shot:
            builder.json["asset"]["extras"][SHOT_KEY]["ropes"] = ropes.written(builder)
    builder.save(arguments.output)
    show(f"Saved {arguments.output}: {seconds:.4g} s in {'up to ' * bool(tolerance)}{keys:,} keys")


def _counted(work: list[float], doing: str) -> Iterable[float]:
    """For the Blender add-on, which has a progress bar of its own."""
    for done, piece in enumerate(work):
        show(f"{doing} {done} of {len(work)}")
        yield piece


def _progress(work: list[float], doing: str) -> Iterable[float]:
    try:
        bar: Iterable[float] = require("tqdm", "A progress bar").tqdm(work, doing, unit="frame")
    except FollowRigError as error:
        say(str(error))
        return work
    return bar
