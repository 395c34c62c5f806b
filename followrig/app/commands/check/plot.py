"""The followers' errors over time, as a picture."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from followrig.app.commands.check.trace import Trace
from followrig.app.console import require
from followrig.base.text import printable
from followrig.formats.files import write_atomically

MAX_PLOTTED = 8
_LONGEST_LABEL = 40  # letters; a longer one would leave no room for the plot


def plot(path: Path, report: dict[str, Any], traces: list[Trace]) -> None:
    figure = require("matplotlib.figure", "--plot").Figure((8, 5), layout="constrained")
    position, rotation = figure.subplots(2, sharex=True)
    worst = sorted(traces, key=lambda trace: -np.nan_to_num(trace.errors[:, 0]).max())
    lines = []
    for trace in worst[:MAX_PLOTTED]:
        times = np.arange(1, len(trace.errors) + 1) / report["rate"]
        lines += position.plot(times, trace.errors[:, 0] * 1000)
        rotation.plot(times, trace.errors[:, 1])
        blocked = np.isin(np.arange(len(times)), [s for at in trace.blockers.values() for s in at])
        for axes in (position, rotation):
            band = {"color": lines[-1].get_color(), "alpha": 0.15, "linewidth": 0}
            axes.fill_between(times, 0, 1, blocked, transform=axes.get_xaxis_transform(), **band)
    for axes, quantity, least in ((position, "error (mm)", 1), (rotation, "error (degrees)", 0.1)):
        top = max(axes.get_ylim()[1], least)
        axes.set(ylabel=quantity, xlim=(0, report["seconds"]), ylim=(0, top))
        axes.grid(alpha=0.3)
    rotation.set_xlabel("time (s); shaded while blocked")
    position.set_title(_label(Path(report["file"]).name), parse_math=False)
    if lines:
        # The names go in afterwards, or matplotlib would drop any that starts with "_".
        legend = figure.legend(lines, ["name"] * len(lines), loc="outside right upper")
        for label, trace in zip(legend.get_texts(), worst, strict=False):
            label.set(text=_label(trace.name), parse_math=False)
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=100)
    write_atomically(path, picture.getvalue())


def _label(name: str) -> str:
    fonts = require("matplotlib.font_manager", "--plot")
    text = printable(name, fonts.get_font(fonts.findfont(fonts.FontProperties())).get_char_index)
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 3]}...{text[-half:]}"
