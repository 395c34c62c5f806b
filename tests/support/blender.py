"""Real Blender with the add-on installed: Debian's program, and PyPI's `bpy`.

One process of each serves many tests, as it is slow to start. `blender.run(source)` runs source in
it, with the names of blender_scenes.py, and gives back the value of its last expression.
"""

import contextlib
import json
import os
import select
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
from support.programs import REPO, environment

from followrig.app import cli

KINDS = ("blender", "bpy")
SCENES = Path(__file__).with_name("blender_scenes.py")
PATIENCE = 300  # seconds: only a failing test waits this long


def command(kind, script, *arguments):
    """The words that run a script in that kind of Blender. Skips the test if there is none."""
    if kind == "bpy":
        if not os.environ.get("FOLLOWRIG_BPY"):
            pytest.skip("set FOLLOWRIG_BPY to a Python that has bpy")
        return [os.environ["FOLLOWRIG_BPY"], "-P", script, "--", *arguments]
    if not shutil.which("blender"):
        pytest.skip("needs Blender")
    options = ["--background", "--factory-startup", "--python-exit-code", "1"]
    return ["blender", *options, "--python", script, "--", *arguments]


def validator_errors(path):
    """What Khronos's validator finds in an export, if it is installed."""
    if not os.environ.get("FOLLOWRIG_VALIDATOR"):
        return []
    words = ["node", REPO / "tests/support/validate.js", path]
    return json.loads(subprocess.run(words, capture_output=True, check=True).stdout)


class Blender:
    def __init__(self, process, answers):
        self._process, self._answers = process, answers

    def run(self, source, **names):
        self._process.stdin.write(json.dumps([textwrap.dedent(source), names], default=str) + "\n")
        self._process.stdin.flush()
        assert select.select([self._answers], [], [], PATIENCE)[0], "Blender does not answer"
        answer = self._answers.readline()
        assert answer, "Blender has ended"
        value, error = json.loads(answer)
        assert not error, error
        return value


def own_settings(folder):
    """An environment in which `folder` takes the place of the user's Blender settings."""
    for name in ("scripts", "config"):
        (folder / name).mkdir()
    return environment(
        BLENDER_USER_RESOURCES=str(folder),
        BLENDER_USER_SCRIPTS=str(folder / "scripts"),
        BLENDER_USER_CONFIG=str(folder / "config"),
        TMPDIR=str(folder),
    )


@contextlib.contextmanager
def started(kind, folder):
    read, write = os.pipe()
    words = command(kind, SCENES, folder / "followrig.zip", str(write))
    assert cli.main(["addon", "-o", str(folder / "followrig.zip")]) == 0
    variables = own_settings(folder)
    options = {"stdin": subprocess.PIPE, "text": True, "pass_fds": [write], "env": variables}
    with os.fdopen(read) as answers, subprocess.Popen(words, **options) as process:
        os.close(write)
        try:
            yield Blender(process, answers)
        finally:
            process.kill()
