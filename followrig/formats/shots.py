"""What the Blender add-on tells the commands of the scene that it has exported for them."""

from dataclasses import dataclass

from followrig.base.errors import FollowRigError
from followrig.formats.document import Document
from followrig.formats.fields import JsonObject, errors_in

SHOT_KEY = "followrig_shot"
"""In `asset.extras`."""
_VERSION = 1


@dataclass(frozen=True)
class BlenderShot:
    first_frame: float
    """Blender's number for the frame at time 0."""
    fps: float
    pre_roll: float
    gravity: tuple[float, ...]
    """m/s^2, along Blender's axes."""
    obstacles: tuple[int, ...]
    """The bodies and bones that are not to be simulated."""


def read_shot(document: Document) -> BlenderShot | None:
    extras = document.json["asset"].get("extras")
    if not isinstance(extras, dict) or SHOT_KEY not in extras:
        return None
    with errors_in(document.path.name):
        shot = JsonObject(extras[SHOT_KEY], SHOT_KEY)
        if shot.integer("version") != _VERSION:
            raise FollowRigError("the add-on is newer than this followrig: upgrade it")
        first_frame, fps, pre_roll = shot.numbers("timing", 3)
        if not (fps > 0 and pre_roll >= 0):
            raise shot.wrong("timing", "a first frame, a rate above 0 and a pre-roll")
        obstacles = shot.indices("obstacles", len(document.names), "nodes")
        return BlenderShot(
            first_frame, fps, pre_roll, (*shot.numbers("gravity", 3),), (*obstacles,)
        )


def moment(shot: BlenderShot | None, seconds: float, digits: int = 2) -> str:
    """Words for a time: "1.25 s", or for the Blender add-on "frame 1031"."""
    if shot is None:
        return f"{seconds:.{digits}f} s"
    return f"frame {shot.first_frame + seconds * shot.fps:z.0f}"
