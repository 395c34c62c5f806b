"""Finds and runs the `followrig` command, which lives in a Python of its own."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import bpy

from followrig.app.addon.jobs import Headway, Work
from followrig.app.addon.settings import SCHEMA, AddonError

_COUNT = re.compile(rb"(settling|baking) (\d+) of (\d+)\s")
_HOW = (
    "In Edit > Preferences > Add-ons > followrig, set Program to the followrig command, or to the"
    " Python or the virtual environment in which followrig is installed"
)


class FollowrigPreferences(bpy.types.AddonPreferences):
    bl_idname = __package__
    __annotations__ = {
        "program": bpy.props.StringProperty(
            name="Program",
            subtype="FILE_PATH",
            description="The followrig command, or the Python or virtual environment that has it."
            " If empty: the Python that wrote this add-on, or else followrig on the PATH",
        )
    }

    def draw(self, _: Any) -> None:
        self.layout.prop(self, "program")
        try:
            self.layout.label(text=f"Runs {' '.join(command())}", icon="CHECKMARK")
        except AddonError:
            self.layout.label(text="followrig was not found", icon="ERROR")


def command() -> list[str]:
    given = bpy.context.preferences.addons[__package__].preferences.program.strip().strip('"')
    if given:
        path = Path(bpy.path.abspath(given)).expanduser()
        folders = os.pathsep.join(str(path / folder) for folder in ("", "bin", "Scripts"))
        found = shutil.which(str(path)) or shutil.which("followrig", path=folders)
    else:
        found = shutil.which(SCHEMA["python"]) or shutil.which("followrig")
    if not found:
        raise AddonError(f"followrig was not found{f' at {given}' if given else ''}. {_HOW}")
    return [found] if Path(found).stem == "followrig" else [found, "-m", "followrig"]


def start(*arguments: object, **streams: Any) -> "subprocess.Popen[str]":
    words = [*command(), *map(str, arguments)]
    try:
        return subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            encoding="utf-8",
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            **streams,
        )
    except OSError as error:
        raise AddonError(f"{words[0]} cannot be run: {error.strerror}. {_HOW}") from None


def run(*arguments: object) -> Work[tuple[str, list[str]]]:
    """Returns what it printed, and its warnings."""
    with tempfile.TemporaryDirectory(dir=bpy.app.tempdir) as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        with out.open("w") as printed, err.open("w") as said:
            process = start(*arguments, stdout=printed, stderr=said)
        try:
            while process.poll() is None:
                counted = _COUNT.findall(out.read_bytes()[-80:])
                doing, done, total = counted[-1] if counted else (b"", 0, 1)
                word = "Settling" if doing == b"settling" else "Simulating"
                yield Headway(word, int(done) / int(total), editable=True)
                time.sleep(0.01)
        finally:
            process.kill()
            process.wait()
        output, errors = (path.read_text("utf-8", "replace") for path in (out, err))
    if process.returncode:
        raise failure(errors)
    mark = "followrig: warning: "
    return output, [line.partition(mark)[2] for line in errors.splitlines() if mark in line]


def failure(said: str) -> AddonError:
    """From the standard error of a run that failed."""
    last = said.strip().rpartition("\n")[2]
    if "followrig: " in last:
        return AddonError(last.partition("followrig: ")[2])
    return AddonError(f"followrig did not run ({last or 'it said nothing'}). {_HOW}")


register, unregister = bpy.utils.register_classes_factory((FollowrigPreferences,))
