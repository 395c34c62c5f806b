"""The `followrig` command.

Each subcommand is a module in commands/ with `add_parser(subparsers)`. That adds its parser,
with an example as the epilog, and sets the default `run`: a function of the parsed arguments that
returns the exit status, or None for 0.
"""

import importlib
import importlib.metadata
from collections.abc import Sequence

from followrig.app.console import Parser, report
from followrig.base.compiled import COMPILED
from followrig.bullet.versions import BULLET_VERSION

COMMANDS = {
    "demo": "demo.runner",
    "view": "commands.view",
    "check": "commands.check.command",
    "bake": "commands.bake",
    "addon": "commands.addon",
    "soak": "commands.soak",
}
"""The module of `followrig.app` that has each command."""


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(
        prog="followrig",
        description="Keyframed animation and Bullet physics, working together in Panda3D.",
        epilog="example: followrig demo",
    )
    parser.add_argument("--version", action="version", version=_version())
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMANDS.values():
        importlib.import_module(f"followrig.app.{module}").add_parser(subparsers)
    arguments = parser.parse_args(argv)
    return report(lambda: arguments.run(arguments))


def _version() -> str:
    kind = "compiled" if COMPILED else "plain Python"
    bullet = "Bullet {}.{:02}".format(*BULLET_VERSION)
    try:
        return f"followrig {importlib.metadata.version('followrig')} ({kind}), {bullet}"
    except importlib.metadata.PackageNotFoundError:
        return f"followrig (not installed, {kind}), {bullet}"
