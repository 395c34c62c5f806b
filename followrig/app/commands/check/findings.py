"""What `check` has to say against a node."""

from dataclasses import dataclass

from followrig.rig.live.scene import RigScene


def elapsed(scene: RigScene) -> float:
    """Seconds since the clips were set going, which leaves out a pre-roll."""
    return scene.sim.time - scene.timeline.layers[-1].since


@dataclass(frozen=True)
class Finding:
    name: str
    """Of the node, or empty."""
    message: str
    """A whole sentence, with the name in it."""
    fatal: bool = False
    """Whether it fails any `--max-error`."""
