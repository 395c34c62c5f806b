"""What every command shares: printing, one-line errors, checked numbers, and the `tools` extra."""

import argparse
import importlib
import io
import math
import os
import shlex
import subprocess
import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from followrig.base.errors import FollowRigError
from followrig.base.text import printable

_TOOLS = {"PIL": "pillow", "matplotlib": "matplotlib", "tqdm": "tqdm"}  # import name: package


class Parser(argparse.ArgumentParser):
    """Says what is wrong in one line, and keeps the line breaks of an example."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        options.setdefault("allow_abbrev", False)
        super().__init__(*args, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see --help)\n")


def positive(text: str) -> float:
    """An argparse type: a finite number above 0."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number above 0, not {text!r}")
    return value


def report(run: Callable[[], int | None]) -> int:
    """Call `run`, with warnings and bad input each told in one line. Returns the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Its code page may lack some letters of a name.
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        try:
            return run() or 0
        except BrokenPipeError:
            # The reader has gone, as after `| head`. Python would fail again flushing at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        except (FollowRigError, OSError) as error:
            say(str(error))
            return 1
        except KeyboardInterrupt:
            return 130


def show(*lines: str) -> None:
    """Lines on standard output. Each stays one line, whatever the names in it hold."""
    print(*map(printable, lines), sep="\n", flush=True)


def say(message: str) -> None:
    """One line on standard error."""
    print("followrig:", printable(message), file=sys.stderr)


def require(module: str, purpose: str) -> ModuleType:
    """Import a module of the `tools` extra, or raise with the command that installs it.

    The command names the extra's packages and this interpreter, so it works from any folder,
    for a clone and for a wheel alike.
    """
    try:
        return importlib.import_module(module)
    except ImportError:
        words = [sys.executable, "-m", "pip", "install", *_TOOLS.values()]
        command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
        package = _TOOLS[module.partition(".")[0]]
        raise FollowRigError(
            f"{purpose} needs {package}, from the `tools` extra. Install it with: {command}"
        ) from None
