"""Plays a `Stage` in a real window, on an Xvfb of its own, with real key and mouse events.

    with play("from demos.follow import show; scene = show(stage)", tmp_path) as game:
        game.key("2")
        game.wait_until("scene.mode == 'classic'")

The source runs with `stage` already open. Key names are xdotool's ("space", "Left", "Escape");
buttons are 1 to 3, and 4 and 5 for the wheel; the pointer goes from (-1, -1) to (1, 1), as
`stage.cursor` does. The program keeps real time, so wait for conditions and never for a time.
"""

import ast
import contextlib
import os
import select
import shutil
import subprocess
import sys
import textwrap
import time

import pytest
from support.programs import environment

PATIENCE = 40.0

_PROGRAM = """
import os, select, sys
from followrig import Stage

stage = Stage(size={size}, software={software})
assert not stage.headless, "no window opened"

def on_screen(point):
    from panda3d.core import LPoint2f, LPoint3f
    seen = LPoint2f()
    stage.camera.node().get_lens().project(
        stage.camera.get_relative_point(stage.root, LPoint3f(*point)), seen
    )
    return tuple(seen)

{source}

def _answer(dt):
    if select.select([sys.stdin], [], [], 0)[0]:
        question = sys.stdin.readline()
        if not question:
            sys.exit()
        os.write({answers}, (repr(eval(question, globals())) + "\\n").encode())

stage.each_frame(_answer)
stage.run()
stage.close()
"""


class Game:
    def __init__(self, process, answers, display, size):
        self.process, self._answers, self._display, self._size = process, answers, display, size

    def ask(self, expression):
        """The value of an expression in the program, between two frames. Its repr must be a
        literal. `on_screen(point)` gives the place of a point of the scene, for `move`."""
        self.process.stdin.write(expression + "\n")
        self.process.stdin.flush()
        assert select.select([self._answers], [], [], PATIENCE)[0], "the program does not answer"
        answer = self._answers.readline()
        assert answer, "the program has ended: see its standard error"
        return ast.literal_eval(answer)

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not self.ask(f"bool({condition})"):
            assert time.monotonic() < deadline, f"never true: {condition}"

    def key(self, name):
        self._send("key", name)

    def key_down(self, name):
        self._send("keydown", name)

    def key_up(self, name):
        self._send("keyup", name)

    def click(self, button=1):
        self._send("click", button)

    def button_down(self, button=1):
        self._send("mousedown", button)

    def button_up(self, button=1):
        self._send("mouseup", button)

    def nudge(self, x, y):
        width, height = self._size
        self._send("mousemove", round((1 + x) * width / 2), round((1 - y) * height / 2))

    def move(self, x, y):
        """Move the pointer, and wait until the program has seen it arrive."""
        self.nudge(x, y)
        height = self._size[1]
        self.wait_until(
            f"stage.cursor is not None and (stage.cursor - ({x}, {y})).length() < {4 / height}"
        )

    def _send(self, *words):
        command = ["xdotool", *map(str, words)]
        subprocess.run(command, env=environment(DISPLAY=self._display), check=True, timeout=60)


@contextlib.contextmanager
def _started(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def xvfb(size=(480, 270)):
    """The DISPLAY of a new virtual screen. Skips the test if Xvfb or xdotool is missing."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp"]
    command += ["-screen", "0", "{}x{}x24".format(*size)]
    with _started(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        number = server.stdout.readline().strip()
        assert number, "Xvfb did not start"
        yield f":{number}"


@contextlib.contextmanager
def play(source, folder, size=(480, 270), software=True):
    """A `Game` for `source`, run in `folder`. The software renderer is the quicker with no GPU."""
    with xvfb(size) as display:
        read, write = os.pipe()
        program = _PROGRAM.format(
            size=size, software=software, source=textwrap.dedent(source), answers=write
        )
        options = {"cwd": folder, "env": environment(DISPLAY=display), "pass_fds": [write]}
        command = [sys.executable, "-c", program]
        with (
            os.fdopen(read) as answers,
            _started(command, stdin=subprocess.PIPE, text=True, **options) as process,
        ):
            os.close(write)
            game = Game(process, answers, display, size)
            game.ask("None")
            game.move(0.01, 0.01)  # with no window manager, keys go where the pointer is
            yield game
