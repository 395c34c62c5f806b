"""`followrig check`: simulates a file with no window, and says how well its followers keep up."""

import argparse
import dataclasses
import json
import math
import re
import warnings
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from followrig.app.commands.check.characters import CharacterWatch
from followrig.app.commands.check.findings import Finding
from followrig.app.commands.check.hollows import sealed_hollows
from followrig.app.commands.check.joints import JointWatch
from followrig.app.commands.check.limits import Advice, advise
from followrig.app.commands.check.plot import plot
from followrig.app.commands.check.scene import scene_findings
from followrig.app.commands.check.strays import StrayWatch
from followrig.app.commands.check.trace import FollowerWatch, Trace, chases_keys
from followrig.app.console import positive, require, say, show
from followrig.app.loading import (
    add_playing_options,
    check_output,
    open_rig,
    play,
    pre_roll_seconds,
    world_for,
)
from followrig.base.errors import FollowRigWarning
from followrig.base.spatial import Array
from followrig.formats.document import Document
from followrig.formats.fields import quote
from followrig.formats.reader import read_gltf
from followrig.formats.shots import moment, read_shot
from followrig.rig.live.scene import RigScene
from followrig.rig.starting import pre_roll

Report = dict[str, Any]

# A string as `repr` writes it. Matches may overlap, since an apostrophe looks like an opening.
_STRING = re.compile(r"""(?=('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))""")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "check",
        help="simulate a file, and report how well its followers track",
        description="Simulate a file with no window. For each follower, report its error, what\n"
        "blocked it, which limits it reached, and the smallest limits that would do. Report\n"
        "joints that stretch or break, and bodies that leave the scene.",
        epilog="example: followrig check door.glb --plot door.png --max-error 0.005",
    )
    add_playing_options(parser)
    add = parser.add_argument
    add("--json", action="store_true", help="print the report as JSON")
    add("--plot", type=Path, metavar="FILE.png", help="plot the errors over time")
    add(
        "--max-error",
        type=positive,
        metavar="METRES",
        help="exit with 1 if any error or stretch is larger, a joint breaks or a body leaves",
    )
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
        plot(arguments.plot, report, traces)
    if arguments.json:
        print(json.dumps(report, indent=2))
    else:
        show(*_lines(report))
    if failures:
        say(failures[0] + (f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""))
    return int(bool(failures))


def _check(document: Document, arguments: argparse.Namespace) -> tuple[Report, list[Trace]]:
    shot = read_shot(document)
    with world_for(document) as world, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", FollowRigWarning)
        rig, note = open_rig(world, document, visuals=False, ragdoll=arguments.ragdoll)
        seconds = play(rig, arguments)
        scene, steps = rig._impl, max(math.ceil(seconds * world.rate - 1e-3), 1)
        found = [*scene_findings(scene), *sealed_hollows(scene)]
        pre_roll(scene, pre_roll_seconds(document, arguments.pre_roll))
        followers, strays = FollowerWatch(scene, steps), StrayWatch(scene, steps)
        joints, characters = JointWatch(scene), CharacterWatch(scene)
        for step in range(steps):
            world.step()
            for watch in (followers, strays, joints, characters):
                watch.read(step)
        traces = followers.traces
        advice = advise(scene, [t for t in traces if chases_keys(t.follower)])
        found += [
            Finding(
                t.name,
                f"no limits let {t.name} track its target at {moment(shot, at)}: it jumps there",
            )
            for t, one in advice.items()
            if (at := one.untracked) is not None
        ]
        found += [*joints.findings(shot), *strays.findings(shot)]
        said = dict.fromkeys(str(warning.message) for warning in caught)
        quoted = {form(name): name for name in rig.nodes for form in (repr, quote)}
        found[:0] = [Finding(_first_named(message, quoted), message) for message in said]
        report = {
            "file": str(arguments.file),
            "clips": list(rig.playing),
            "seconds": seconds,
            "rate": world.rate,
            "note": note,
            "followers": [_summary(scene, trace, advice.get(trace)) for trace in traces],
            "joints": joints.summaries(),
            "characters": characters.summaries(),
            "warnings": [finding.message for finding in found],
            "findings": [dataclasses.asdict(finding) for finding in found],
        }
    return report, traces


def _first_named(message: str, quoted: dict[str, str]) -> str:
    """The node that one of the library's warnings is about, given the quoted names."""
    return next((quoted[text] for text in _STRING.findall(message) if text in quoted), "")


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
        ("followers", "worst_error", arguments.max_error, "m off", "--max-error"),
        ("joints", "worst_stretch", arguments.max_error, "m apart", "--max-error"),
        ("followers", "worst_angle_error", arguments.max_angle, "degrees off", "--max-angle"),
    )
    fatal = [one["message"] for one in report["findings"] if one["fatal"] and arguments.max_error]
    return fatal + [
        f"{one['name']} is {one[key]:.3g} {unit} at {one[f'{key}_time']:.2f} s,"
        f" more than {option} {limit:g}"
        for kind, key, limit, unit, option in gates
        for one in sorted(report[kind], key=lambda one: -one[key])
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
            "",
            f"{one['name']} follows {target}",
            f"  position         worst {one['worst_error'] * 1000:.2f} mm"
            f" at {one['worst_error_time']:.2f} s, rms {one['rms_error'] * 1000:.2f} mm",
            f"  rotation         worst {one['worst_angle_error']:.2f} degrees"
            f" at {one['worst_angle_error_time']:.2f} s, rms {one['rms_angle_error']:.2f} degrees",
            f"  blocked by       {'; '.join(blockers) or 'nothing'}",
            f"  saturated        {'; '.join(saturated) or 'no limit'}",
            f"  smallest limits  {limits[0] if limits else 'no advice'}",
            *(" " * 19 + limit for limit in limits[1:]),
        ]
    if not report["followers"]:
        lines.append("There are no followers.")
    if joints := report["joints"]:
        loaded, wide = (
            max(joints, key=itemgetter(key)) for key in ("worst_force", "worst_stretch")
        )
        lines += [
            "",
            f"{len(joints)} joint{'s' * (len(joints) > 1)}",
            f"  force            worst {loaded['worst_force']:,.0f} N, in {loaded['name']}",
            f"  stretch          worst {wide['worst_stretch'] * 1000:.2f} mm"
            f" at {wide['worst_stretch_time']:.2f} s, in {wide['name']}",
        ]
    for one in report["characters"]:
        lines += [
            "",
            f"{one['name']} is a character",
            f"  off its keys     worst {one['worst_error'] * 1000:.1f} mm"
            f" at {one['worst_error_time']:.2f} s, in {one['worst_bone']}",
        ]
    return lines + [""] * bool(report["warnings"]) + [f"warning: {w}" for w in report["warnings"]]
