"""`followrig addon`: writes the Blender add-on as a zip."""

import argparse
import dataclasses
import io
import json
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

from followrig.app.console import show
from followrig.base import text, thinning, transforms
from followrig.base.errors import FollowRigError
from followrig.follow.drive import PRESETS
from followrig.formats.files import write_atomically
from followrig.rig.plan import schema

MODULE = "followrig_blender"
"""Its name in Blender, whose Python may have followrig itself as well."""

_SOURCE = Path(__file__).parent.with_name("addon")
_SHARED = [Path(str(module.__file__)) for module in (text, thinning, transforms)]


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "addon",
        help="write the Blender add-on",
        description="Write the Blender add-on. Install it in Blender with\n"
        "Edit > Preferences > Add-ons > Install from Disk.",
        epilog="example: followrig addon -o followrig.zip",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("followrig.zip"),
        metavar="OUT.zip",
        help="the file to write (default: followrig.zip)",
    )
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    if arguments.output.suffix.lower() != ".zip":
        raise FollowRigError(f"the name {str(arguments.output)!r} must end in .zip")
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        paths = {path.relative_to(_SOURCE).as_posix(): path for path in _SOURCE.rglob("*.py")}
        paths |= {path.name: path for path in _SHARED}
        for name, path in sorted(paths.items()):
            source = re.sub(r"followrig\.(app\.addon|base)", MODULE, path.read_text("utf-8"))
            archive.writestr(f"{MODULE}/{name}", source)
        archive.writestr(f"{MODULE}/schema.json", json.dumps(_schema(), indent=1))
    write_atomically(arguments.output, data.getvalue())
    show(f"Saved {arguments.output}. In Blender: Edit > Preferences > Add-ons > Install from Disk")


def _schema() -> dict[str, Any]:
    return {
        "python": sys.executable,
        "properties": [_row(row) for row in schema.PROPERTIES],
        "presets": {
            preset: {schema.PREFIX + name: value for name, value in values.items()}
            for preset, values in PRESETS.items()
        },
    }


def _row(row: schema.KeySpec) -> dict[str, Any]:
    span = row.range or schema.NumberRange(0, 1)
    return dataclasses.asdict(row) | dict(zip(("low", "high", "unlimited"), span, strict=True))
