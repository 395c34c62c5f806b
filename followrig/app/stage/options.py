"""The options that the demos and the viewer share, and how they are carried out."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from followrig.app.console import positive, show
from followrig.app.stage.recorder import check_gif, check_picture
from followrig.app.stage.stage import Stage


def add_stage_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--headless", action="store_true", help="open no window, and save a picture")
    add("--seconds", type=positive, metavar="S", help="stop after this long")
    add("--screenshot", type=Path, metavar="FILE", help="save the last frame (.png or .jpg)")
    add("--record", type=Path, metavar="FILE.gif", help="save an animated GIF")
    add("--size", type=_size, default=(1280, 720), metavar="WxH", help="pixels (default: 1280x720)")
    add("--software", action="store_true", help="draw without OpenGL, and without shadows")


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{2,4})x([0-9]{2,4})", text.lower())
    if not match or not all(16 <= int(side) <= 4096 for side in match.groups()):
        raise argparse.ArgumentTypeError(f"must be like 1280x720, from 16 to 4096, not {text!r}")
    return int(match[1]), int(match[2])


def run_stage(
    arguments: argparse.Namespace, name: str, fill: Callable[[Stage], object], seconds: float
) -> None:
    """Open a stage, fill it through `fill` and play it, for `seconds` if there is no window."""
    screenshot, record = arguments.screenshot, arguments.record
    if screenshot:
        check_picture(screenshot)
    if record:
        check_gif(record)
    with Stage(
        f"followrig: {name}",
        size=arguments.size,
        headless=arguments.headless,
        software=arguments.software,
    ) as stage:
        if stage.headless and not arguments.headless:
            show("There is no display, so this is drawn offscreen.")
        if stage.headless and not (screenshot or record):
            screenshot = check_picture(Path(f"followrig-{name}.png"))
        fill(stage)
        length = arguments.seconds or (seconds if stage.headless else None)
        stage.run(length, screenshot=screenshot, record=record)
    for path in filter(None, (screenshot, record)):
        show(f"Saved {path.resolve()}")
