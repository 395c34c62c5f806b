"""Runs programs in processes of their own, with no display."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]


def environment(**changes):
    kept = {key: value for key, value in os.environ.items() if key != "DISPLAY"}
    return kept | {"PYTHONPATH": str(REPO)} | changes


def python(*arguments, cwd=REPO, **variables):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=300,
    )


def followrig(*arguments, cwd=REPO, **variables):
    return python("-m", "followrig", *arguments, cwd=cwd, **variables)


def run_source(source, cwd=REPO):
    """Run Python source that must succeed, and return what it printed."""
    result = python("-c", textwrap.dedent(source), cwd=cwd)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(result):
    """The one line with which a command refused bad input."""
    assert result.returncode != 0
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr
