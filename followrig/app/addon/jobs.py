"""Work that a button does a little at a time, so that Blender can draw its progress.

The work is a generator. Closing it cancels, and so its `finally` blocks put the scene back.
"""

import time
from collections.abc import Generator
from typing import Any, NamedTuple, TypeVar

import bpy

from followrig.app.addon import report
from followrig.app.addon.settings import AddonError
from followrig.base.text import printable

Value = TypeVar("Value")

_SLICE = 0.1
"""Seconds of work between two redraws."""
_LOOKING = ("MOUSEMOVE", "MIDDLEMOUSE", "WHEELUPMOUSE", "WHEELDOWNMOUSE", "TRACKPADPAN")


class Headway(NamedTuple):
    doing: str
    share: float
    editable: bool = False
    """Whether the scene is as the animator left it. They may then edit it or undo, so the work
    must hold names, and none of Blender's data."""

    def __str__(self) -> str:
        return f"{self.doing}: {round(self.share * 20) * 5}%"


Work = Generator[Headway, None, Value]


class Job:
    """The base of an operator. Pressed in a window it runs in slices, and from a script at once."""

    stage: Headway | None = None
    """Of the one job that is running."""
    report: Any

    def work(self, scene: Any) -> Work[str]:
        """Returns the line for the status bar."""
        raise NotImplementedError

    @classmethod
    def poll(cls, _: Any) -> bool:
        return Job.stage is None

    def execute(self, context: Any) -> set[str]:
        self._work = self.work(context.scene)
        try:
            while not (outcome := self._advance()):
                pass
            return outcome
        finally:
            self._work.close()
            Job.stage = None

    def invoke(self, context: Any, _: Any) -> set[str]:
        if bpy.app.background:
            return self.execute(context)
        self._work, Job.stage = self.work(context.scene), Headway("Starting", 0)
        self._timer = context.window_manager.event_timer_add(0.02, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[str]:
        if event.type == "ESC" and event.value == "PRESS":
            self.cancel(context)
            self.report({"INFO"}, "Cancelled: nothing has changed")
            return {"CANCELLED"}
        if event.type != "TIMER":
            free = event.type in _LOOKING or (Job.stage and Job.stage.editable)
            return {"PASS_THROUGH" if free else "RUNNING_MODAL"}
        end, outcome, said = time.monotonic() + _SLICE, {"CANCELLED"}, str(Job.stage)
        try:
            while not (found := self._advance()):
                if time.monotonic() > end or (Job.stage and Job.stage.editable):
                    break
            outcome = found
        finally:
            if outcome:
                self.cancel(context)
        if str(Job.stage) != said:
            _show_stage(context)
        return outcome or {"PASS_THROUGH"}

    def cancel(self, context: Any) -> None:
        """Blender calls this too, before it opens another file or quits."""
        Job.stage = None
        context.window_manager.event_timer_remove(self._timer)
        self._work.close()
        _show_stage(context)

    def _advance(self) -> set[str]:
        """Empty until it is over."""
        try:
            Job.stage = next(self._work)
        except StopIteration as end:
            self.report({"INFO"}, end.value)
            return {"FINISHED"}
        except AddonError as error:
            report.show([report.problem(str(error))])
            self.report({"ERROR"}, printable(report.problem(str(error)).text))
            return {"CANCELLED"}
        return set()


def _show_stage(context: Any) -> None:
    if context.workspace:
        context.workspace.status_text_set(Job.stage and f"{Job.stage}. Esc cancels")
    report.redraw()
