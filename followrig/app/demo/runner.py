"""`followrig demo`, and the functions that a demo file calls."""

import argparse
import ast
import runpy
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from followrig.app.console import Parser, report
from followrig.app.package import data_folder
from followrig.app.stage.options import add_stage_options, run_stage
from followrig.base.errors import FollowRigError

DEFAULT = "follow"


def run_demo(
    show: Callable[..., object], *, seconds: float = 4.0, flags: Mapping[str, str] | None = None
) -> None:
    """Run this program as a demo: read its command line, open a `Stage`, and call `show(stage)`.

    `seconds` is how long it plays with no window, unless --seconds says otherwise. `flags` maps
    each option of its own, such as "--autoplay" or "--model FILE", to a line of help; `show` gets
    their values as keyword arguments. Bad input ends the program with a one-line cause.
    """
    program = sys.modules["__main__"].__dict__
    file = Path(sys.argv[0])
    command = program.get("__command__", file.name)
    parser = Parser(
        prog=command,
        description=program.get("__doc__"),
        epilog=f"example: {command} --headless --seconds 3 --screenshot {file.stem}.png",
    )
    add_stage_options(parser)
    own_options = []
    for flag, text in (flags or {}).items():
        option, _, value = flag.partition(" ")
        kind: dict[str, Any] = {"metavar": value} if value else {"action": "store_true"}
        own_options.append(parser.add_argument(option, help=text, **kind).dest)
    arguments = parser.parse_args()
    values = {name: getattr(arguments, name) for name in own_options}
    status = report(
        lambda: run_stage(arguments, file.stem, lambda stage: show(stage, **values), seconds)
    )
    if status:
        sys.exit(status)


def demos() -> dict[str, Path]:
    """Every demo by name, the default one first."""
    files = sorted(
        data_folder("demos").glob("[!_.]*.py"), key=lambda f: (f.stem != DEFAULT, f.stem)
    )
    return {file.stem: file for file in files}


class _DemoParser(Parser):
    """Picks out the demo's name and --list, and passes all other options on to the demo."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = list(args)
        if words and not words[0].startswith("-"):
            name, listing = words.pop(0), "--list" in words
        else:
            known, _ = super().parse_known_args(words)
            name, listing = known.name or DEFAULT, known.list
            if known.name:
                words.remove(name)
        return argparse.Namespace(run=_run, name=name, list=listing, options=words), []


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "demo",
        help="play a demo",
        description="Play a demo. `followrig demo NAME --help` adds the options of that demo.",
        epilog="examples:\n  followrig demo\n  followrig demo crowd --headless --record crowd.gif",
    )
    parser.__class__ = _DemoParser  # argparse gives all subparsers the same class.
    parser.add_argument("name", nargs="?", metavar="NAME", help=f"the demo (default: {DEFAULT})")
    parser.add_argument("--list", action="store_true", help="list the demos")
    add_stage_options(parser)


def _run(arguments: argparse.Namespace) -> None:
    files = demos()
    if arguments.list:
        for name, file in files.items():
            summary = ast.get_docstring(ast.parse(file.read_bytes())) or ""
            print(f"{name:<12}{summary.partition(chr(10))[0]}")
        return
    if arguments.name not in files:
        raise FollowRigError(f"no demo named {arguments.name!r}; there are: {', '.join(files)}")
    file = files[arguments.name]
    original, sys.argv = sys.argv, [str(file), *arguments.options]
    try:
        runpy.run_path(str(file), {"__command__": f"followrig demo {file.stem}"}, "__main__")
    finally:
        sys.argv = original
