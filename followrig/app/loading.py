"""How the commands open and play a file."""

import argparse
from collections.abc import Container, Iterable
from pathlib import Path

from panda3d.core import NodePath

from followrig.app.console import positive
from followrig.base.axes import BLENDER
from followrig.base.checks import number
from followrig.base.errors import FollowRigError
from followrig.bullet.coordinates import game_axes
from followrig.formats.baking import is_baked
from followrig.formats.document import Document
from followrig.formats.files import check_writable
from followrig.formats.repack import source_files
from followrig.formats.shots import read_shot
from followrig.rig.building import asks_for_physics
from followrig.rig.obstacles import KeyedObstacles
from followrig.rig.plan.properties import read_properties
from followrig.rig.rig import Rig, build_rig
from followrig.rig.starting import start_at
from followrig.world.world import World

STILL_SECONDS = 5.0
"""How long a file with no clips is simulated."""
LONGEST = 3600.0
_RATE = 120
"""Steps a second, as in a default `World`."""


def world_for(document: Document, root: NodePath | None = None) -> World:
    """For the Blender add-on it has the scene's gravity, and each frame falls on a step."""
    if (shot := read_shot(document)) is None:
        return World(root)
    rate = shot.fps * max(round(_RATE / shot.fps), 1)
    return World(root, gravity=tuple(BLENDER.to(game_axes()).vector(shot.gravity)), rate=rate)


def open_rig(
    world: World, document: Document, *, visuals: bool = True, ragdoll: bool = False
) -> tuple[Rig, str]:
    """Loads a file, making it physical if it has no properties.

    The text tells the user of that, or is empty.
    """
    found, shot = read_properties(document), read_shot(document)
    wired, name = asks_for_physics(document, found), document.path.name
    rig = build_rig(
        world._impl, document, found, visuals, not (wired or is_baked(document)), ragdoll
    )
    if shot and shot.obstacles:
        KeyedObstacles(rig._impl, shot.obstacles)
    if wired:
        return rig, ""
    if is_baked(document):
        return rig, f"{name} is already baked, so it is played and not simulated again."
    outcome = ": each animated mesh follows its own animation, and still meshes are static"
    if not rig._impl.bodies:
        outcome = ", but it has no rigid mesh to simulate"
    return rig, (
        f"{name} has no follow_target or mass properties, so it is made physical{outcome}."
        " (If it should have some, export with Include > Custom Properties.)"
    )


def add_playing_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a .glb or .gltf file")
    add("--clip", action="append", metavar="NAME", help="a clip to play; repeat it to play several")
    add("--seconds", type=positive, metavar="S", help="how long to simulate (default: the clips)")
    add_ragdoll_option(parser)
    add("--loop", action="store_true", help="loop the clips, instead of holding their last keys")
    add(
        "--pre-roll",
        type=float,
        metavar="S",
        help="seconds in which things settle first, with the clips held (default: 0)",
    )


def pre_roll_seconds(document: Document, given: float | None = None) -> float:
    shot = read_shot(document)
    return number(
        "--pre-roll", (shot.pre_roll if shot else 0) if given is None else given, 0, LONGEST
    )


def add_ragdoll_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ragdoll", action="store_true", help="make a ragdoll of each character")


def clip_indices(rig: Rig, typed: Iterable[str]) -> list[int]:
    return list(map(rig._impl.motion.clip_names.index, _numbered(typed, rig.clips)))


def node_indices(rig: Rig, typed: Iterable[str]) -> list[int]:
    return list(map(rig._impl.motion.node_names.index, _numbered(typed, rig.nodes)))


def _numbered(typed: Iterable[str], names: Container[str]) -> list[str | int]:
    """A number stands for an index, unless it is a name."""
    return [int(n) if n.isdecimal() and len(n) < 10 and n not in names else n for n in typed]


def play(rig: Rig, arguments: argparse.Namespace, start: float = 0.0) -> float:
    """Starts the chosen clips at a time, and returns the seconds to simulate."""
    rig.play(*clip_indices(rig, arguments.clip or ()), loop=arguments.loop)
    if start:
        if start >= rig.duration and not (arguments.loop and rig.duration):
            raise FollowRigError(f"--start {start:g} is past the clips' end, at {rig.duration:g} s")
        start_at(rig._impl, start)
    left = rig.duration - (0 if arguments.loop else start)
    seconds: float = arguments.seconds or left or STILL_SECONDS
    if seconds > LONGEST:
        raise FollowRigError(
            f"{seconds:g} s is longer than the {LONGEST:g} s that a command simulates:"
            " give a shorter --seconds"
        )
    return seconds


def check_output(path: Path, document: Document, suffixes: tuple[str, ...]) -> None:
    """Refuses, before any work is done, a file that cannot or must not be written."""
    if path.exists() and any(path.samefile(source) for source in source_files(document)):
        raise FollowRigError(f"{str(path)!r} is part of the input, which is never overwritten")
    if path.suffix.lower() not in suffixes:
        raise FollowRigError(f"the name {str(path)!r} must end in {' or '.join(suffixes)}")
    check_writable(path)
