"""Prints what followrig costs, as ratios measured side by side: `python -m benchmarks`."""

import argparse
import multiprocessing
from collections.abc import Callable

from benchmarks.rivals import RIVALS, tracking_error
from benchmarks.scenes import bare
from benchmarks.timing import Timed, ratio
from benchmarks.work import FIGURES


def figure(name: str) -> str:
    entry = FIGURES[name]
    found = entry.measure()
    value, cost = (
        (found.ratio, f"{found.seconds * 1000:.2f} ms") if isinstance(found, Timed) else (found, "")
    )
    bound = f"(at most {entry.at_most})" + ("" if value <= entry.at_most else "  OVER")
    return f"{entry.work:<46}{value:6.2f} {entry.unit:<14}{cost:>9}  {bound}"


def rival(name: str) -> str:
    try:
        error = tracking_error(RIVALS[name])
    except ImportError:
        return f"{name:<46}not installed"
    cost = ratio(RIVALS[name](1000)[0], bare(1000))
    return f"{name:<46}{cost:6.2f} x bare     {error * 1000:9.4f} mm rms"


def show(line: Callable[[str], str], name: str) -> None:
    # A process each: Panda3D's transform cache is global, so one scene would slow the next.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(line, (name,)), flush=True)


def main() -> None:
    names = [*FIGURES, "rivals"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="*", help=f"any of: {', '.join(names)}")
    chosen = parser.parse_args().only or names
    for name in set(chosen) - set(names):
        parser.error(f"no benchmark is named {name!r}")
    for name in chosen:
        if name == "rivals":
            print("\n1,000 bodies on the figure-eight:")
            for other in RIVALS:
                show(rival, other)
        else:
            show(figure, name)
