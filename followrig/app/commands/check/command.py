"""`followrig check`: simulates a file with no window, and says how well its followers keep up."""

import argparse
import io
import json
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from panda3d.core import NodePath

from followrig.app.commands.check.limits import Advice, advise
from followrig.app.commands.check.scene import scene_warnings
from followrig.app.commands.check.trace import Trace, record
from followrig.app.console import positive, require, say
from followrig.app.loading import add_playing_options, check_output, open_rig, play
from followrig.base.errors import FollowRigWarning
from followrig.base.spatial import Array
from followrig.formats.document import Document
from followrig.formats.files import write_atomically
from followrig.formats.reader import read_gltf
from followrig.rig.scene import RigScene
from followrig.world.world import World

Report = dict[str, Any]

MOST_PLOTTED = 8


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "check",
        help="simulate a file, and report how well its followers track",
        description="Simulate a file with no window. For each follower, report its error, what\n"
        "blocked it, which limits it reached, and the smallest limits that would do.",
        epilog="example: followrig check door.glb --plot door.png --max-error 0.005",
    )
    add_playing_options(parser)
    add = parser.add_argument
    add("--json", action="store_true", help="print the report as JSON")
    add("--plot", type=Path, metavar="FILE.png", help="plot the errors over time")
    add("--max-error", type=positive, metavar="METRES", help="exit with 1 if any error is larger")
    add("--max-angle", type=positive, metavar="DEGREES", help="the same for the error in rotation")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    document = read_gltf(arguments.file)
    if arguments.plot:
        check_output(arguments.plot, document, (".png", ".svg", ".pdf"))
        require("matplotlib.figure", "--plot")
    report, traces = _check(document, arguments)
    failures = _failures(report, arguments)
    report["passed"] = not failures
    if arguments.plot:
        _plot(arguments.plot, report, traces)
    print(json.dumps(report, indent=2) if arguments.json else "\n".join(_lines(report)))
    if failures:
        say(failures[0] + (f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""))
    return int(bool(failures))


def _check(document: Document, arguments: argparse.Namespace) -> tuple[Report, list[Trace]]:
    with World() as world, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", FollowRigWarning)
        rig, note = open_rig(world, document, visuals=False)
        seconds = play(rig, arguments)
        found = list(scene_warnings(rig._impl))
        traces = record(rig._impl, max(math.ceil(seconds * world.rate - 1e-3), 1))
        keyed = [trace for trace in traces if not isinstance(trace.follower.target, NodePath)]
        advice = advise(rig._impl, keyed)
        found += [
            f"no limits let {trace.name} track its target at {one.untracked:.2f} s: it jumps there,"
            " or turns more sharply than a step can follow"
            for trace, one in advice.items()
            if one.untracked is not None
        ]
        report = {
            "file": str(arguments.file),
            "clips": list(rig.playing),
            "seconds": seconds,
            "rate": world.rate,
            "note": note,
            "followers": [_summary(rig._impl, t, advice.get(t)) for t in traces],
            "warnings": [*dict.fromkeys(str(warning.message) for warning in caught), *found],
        }
    return report, traces


def _summary(scene: RigScene, trace: Trace, advice: Advice | None) -> Report:
    rate = scene.sim.rate

    def measures(kind: str, errors: Array) -> Report:
        held = errors[~np.isnan(errors)]
        return {
            f"worst_{kind}": float(held.max(initial=0)),
            f"worst_{kind}_time": float(np.nan_to_num(errors).argmax() + 1) / rate,
            f"rms_{kind}": math.sqrt(float(held @ held) / max(len(held), 1)),
        }

    blockers = sorted(trace.blockers.items(), key=lambda item: -len(item[1]))
    return {
        "name": trace.name,
        "node": trace.built.plan.node,
        "target": scene.label(trace.built.plan.target),
        **measures("error", trace.errors[:, 0]),
        **measures("angle_error", trace.errors[:, 1]),
        "blocked_by": [
            {"name": scene.label(node), "seconds": len(at) / rate, "from": (at[0] + 1) / rate}
            for node, at in blockers
        ],
        "saturated": {name: steps / rate for name, steps in trace.saturated.most_common()},
        "suggested_limits": advice.limits if advice else {},
    }


def _failures(report: Report, arguments: argparse.Namespace) -> list[str]:
    gates = (
        ("worst_error", arguments.max_error, "m", "--max-error"),
        ("worst_angle_error", arguments.max_angle, "degrees", "--max-angle"),
    )
    return [
        f"{one['name']} is {one[key]:.3g} {unit} off at {one[f'{key}_time']:.2f} s,"
        f" more than {option} {limit:g}"
        for key, limit, unit, option in gates
        for one in sorted(report["followers"], key=lambda one: -one[key])
        if limit is not None and one[key] > limit
    ]


def _lines(report: Report) -> list[str]:
    lines = [report["note"]] if report["note"] else []
    clips = ", ".join(report["clips"][:5]) + (", ..." if len(report["clips"]) > 5 else "")
    lines.append(f"{report['file']}: {report['seconds']:.3g} s of {clips or 'no clip'}")
    for one in report["followers"]:
        blockers = (
            f"{blocker['name']} for {blocker['seconds']:.2f} s, from {blocker['from']:.2f} s"
            for blocker in one["blocked_by"]
        )
        saturated = (f"{name} for {seconds:.2f} s" for name, seconds in one["saturated"].items())
        limits = [f"follow_{name} = {value:g}" for name, value in one["suggested_limits"].items()]
        target = "its own animation" if one["target"] == one["name"] else one["target"]
        lines += [
            f"\n{one['name']} follows {target}",
            f"  position         worst {one['worst_error'] * 1000:.2f} mm"
            f" at {one['worst_error_time']:.2f} s, rms {one['rms_error'] * 1000:.2f} mm",
            f"  rotation         worst {one['worst_angle_error']:.2f} degrees"
            f" at {one['worst_angle_error_time']:.2f} s, rms {one['rms_angle_error']:.2f} degrees",
            f"  blocked by       {'; '.join(blockers) or 'nothing'}",
            f"  saturated        {'; '.join(saturated) or 'no limit'}",
            "  smallest limits  " + ("\n" + " " * 19).join(limits or ["no advice"]),
        ]
    if not report["followers"]:
        lines.append("There are no followers.")
    return lines + [""] * bool(report["warnings"]) + [f"warning: {w}" for w in report["warnings"]]


def _plot(path: Path, report: Report, traces: list[Trace]) -> None:
    figure = require("matplotlib.figure", "--plot").Figure((8, 5), layout="constrained")
    position, rotation = figure.subplots(2, sharex=True)
    worst = sorted(traces, key=lambda trace: -np.nan_to_num(trace.errors[:, 0]).max())
    lines = []
    for trace in worst[:MOST_PLOTTED]:
        times = np.arange(1, len(trace.errors) + 1) / report["rate"]
        lines += position.plot(times, trace.errors[:, 0] * 1000)
        rotation.plot(times, trace.errors[:, 1])
        blocked = np.isin(np.arange(len(times)), [s for at in trace.blockers.values() for s in at])
        for axes in (position, rotation):
            band = {"color": lines[-1].get_color(), "alpha": 0.15, "linewidth": 0}
            axes.fill_between(times, 0, 1, blocked, transform=axes.get_xaxis_transform(), **band)
    for axes, label, least in ((position, "error (mm)", 1), (rotation, "error (degrees)", 0.1)):
        top = max(axes.get_ylim()[1], least)
        axes.set(ylabel=label, xlim=(0, report["seconds"]), ylim=(0, top))
        axes.grid(alpha=0.3)
    rotation.set_xlabel("time (s); shaded while blocked")
    position.set_title(Path(report["file"]).name, parse_math=False)
    if lines:
        names = [trace.name.replace("$", r"\$") for trace in worst[:MOST_PLOTTED]]
        figure.legend(lines, names, loc="outside right upper")
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=100)
    write_atomically(path, picture.getvalue())
