"""`followrig view`."""

import argparse
from pathlib import Path
from typing import Any

from followrig.app.loading import add_ragdoll_option
from followrig.app.stage.options import add_stage_options, run_stage

SECONDS = 2.0  # with no window


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "view",
        help="play a glTF file with its physics, and tune it",
        description="Play a glTF file with its physics. It reloads each time that it is exported.",
        epilog="examples:\n  followrig view door.glb\n"
        "  followrig view door.glb --clip Open --headless --seconds 3 --record door.gif",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a .glb or .gltf file")
    add("--clip", action="append", default=[], metavar="NAME", help="play this clip (repeatable)")
    add(
        "--camera",
        nargs="?",
        const="",
        metavar="NAME",
        help="look through this camera of the file's, or with no name its first",
    )
    add_ragdoll_option(parser)
    add_stage_options(parser)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from followrig.app.viewer.controls import Viewer
    from followrig.app.viewer.session import Session

    # The file is read first, so that no window opens for a bad one.
    with Session(arguments.file, arguments.clip, arguments.camera, arguments.ragdoll) as session:
        run_stage(arguments, arguments.file.stem, lambda stage: Viewer(stage, session), SECONDS)
