"""Opens the best output that this machine has: a window, an OpenGL buffer, or a software one."""

import os
import sys
from collections.abc import Iterator
from typing import Any

from panda3d.core import (
    FrameBufferProperties,
    GraphicsEngine,
    GraphicsOutput,
    GraphicsPipe,
    GraphicsPipeSelection,
    WindowProperties,
    load_prc_file_data,
    unload_prc_file,
)

from followrig.base.errors import FollowRigError
from followrig.base.text import printable

# Failing to open one kind of output is expected here, and is not worth the user's attention.
_CENTRED = (-2, -2)
_QUIET = "\n".join(
    f"notify-level-{name} fatal"
    for name in ("display", "x11display", "glxdisplay", "egldisplay", "tinydisplay", "device")
)


def open_display(title: str, size: tuple[int, int], headless: bool, software: bool) -> Any:
    """A ShowBase with its main window open, or with an offscreen buffer in its place."""
    from direct.showbase import ShowBaseGlobal
    from direct.showbase.ShowBase import ShowBase

    if hasattr(ShowBaseGlobal, "base"):
        raise FollowRigError("a Stage makes its own ShowBase, and one is already running")
    quiet = load_prc_file_data("followrig", f"{_QUIET}\naudio-library-name null")
    base = ShowBase(windowType="none")
    try:
        properties = WindowProperties(title=printable(title), size=size, origin=_CENTRED)
        for pipe, onscreen in _pipes(headless, software):
            output = _open(pipe, properties, onscreen)
            if output is not None:
                base.pipe, base.windowType = pipe, "onscreen" if onscreen else "offscreen"
                _adopt(base, output)
                return base
        base.destroy()
        raise FollowRigError("Panda3D could open neither a window nor an offscreen buffer")
    finally:
        unload_prc_file(quiet)


def _pipes(headless: bool, software: bool) -> Iterator[tuple[GraphicsPipe, bool]]:
    """Each working pipe, best first, and whether to open a window on it."""
    selection = GraphicsPipeSelection.get_global_ptr()
    desktop = sys.platform in ("win32", "darwin") or bool(os.environ.get("DISPLAY"))
    choices = [("pandagl", True), ("p3tinydisplay", True)] if desktop and not headless else []
    choices += [("p3headlessgl", False)] + [("pandagl", False)] * desktop
    for module, onscreen in choices:
        if module == "p3tinydisplay" or not software:
            pipe = selection.make_module_pipe(module)
            if pipe is not None and pipe.is_valid():
                yield pipe, onscreen
    # This one needs no system library. Its module's default pipe would need a display.
    pipe = selection.make_pipe("TinyOffscreenGraphicsPipe", "p3tinydisplay")
    if pipe is not None:
        yield pipe, False


def _open(
    pipe: GraphicsPipe, size: WindowProperties, onscreen: bool, samples: int = 4
) -> GraphicsOutput | None:
    engine = GraphicsEngine.get_global_ptr()
    wanted = FrameBufferProperties()
    wanted.rgb_color = True
    wanted.set_rgba_bits(8, 8, 8, 0)
    wanted.depth_bits = 24
    wanted.back_buffers = int(onscreen)
    if pipe.interface_name == "TinyPanda":
        wanted.srgb_color = True  # with OpenGL, our shader does this
    else:
        wanted.multisamples = samples
    flags = GraphicsPipe.BF_require_window if onscreen else GraphicsPipe.BF_refuse_window
    flags |= GraphicsPipe.BF_fb_props_optional
    output: GraphicsOutput | None = engine.make_output(pipe, "stage", 0, wanted, size, flags)
    output = _opened(output)
    if output is None or not wanted.multisamples:
        return output
    # Mesa with no GPU takes thrice as long over a multisampled window or plain buffer, and its
    # edges come out no smoother. They do in a buffer that is hosted on one.
    gsg = output.get_gsg()
    if onscreen and "llvmpipe" in gsg.driver_renderer:
        engine.remove_window(output)
        return _open(pipe, size, onscreen, samples=0)
    if not onscreen:
        hosted = _opened(engine.make_output(pipe, "smooth", 0, wanted, size, flags, gsg, output))
        if hosted is not None:
            output.set_active(False)
            return hosted
    return output


def _opened(output: GraphicsOutput | None) -> GraphicsOutput | None:
    if output is not None:
        output.get_engine().open_windows()
        if not output.is_valid():
            output.get_engine().remove_window(output)
            return None
    return output


def _adopt(base: Any, output: GraphicsOutput) -> None:
    """Do for `output` what ShowBase does for a main window of its own making."""
    base.win = output
    base.winList.append(output)
    base.makeCamera(output)
    if base.windowType == "onscreen":
        base.setupMouse(output)
        base.disableMouse()
    base.makeCamera2d(output)
    base.adjustWindowAspectRatio(base.getAspectRatio())
