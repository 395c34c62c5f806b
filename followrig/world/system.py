"""A system is one feature's share of the step. `Simulation` calls its phases in a fixed order."""

from enum import IntEnum, auto
from typing import ClassVar


class Feature(IntEnum):
    """Within each phase, systems run in this order, and then in the order of their making."""

    CLOCKS = auto()
    LIMBS = auto()
    TARGETS = auto()
    FOLLOWERS = auto()
    RIGS = auto()
    JOINTS = auto()
    WALKERS = auto()
    COURSES = auto()
    PENDULUM_ROPES = auto()
    TETHERS = auto()
    RAGDOLLS = auto()
    SPRING_BONES = auto()
    CONTACT_EVENTS = auto()
    TRIGGERS = auto()
    POSING = auto()
    DRAWING = auto()


class System:
    """Override the phases that are needed. No user code runs in any: post events to the queue.

    A system keeps three kinds of data apart. *Settings* are frozen values. *State* is numbers and
    stable ids, and is all that the next step depends on. A *cache* can be dropped at any step.
    """

    feature: ClassVar[Feature]

    def read_frame(self, end: float) -> None:
        """Take in what the game has moved, as of the time at which this frame's steps end."""

    def tick(self, time: float) -> None:
        """Queue what moves synced Actors and intervals on: to the end of a step, or of a frame."""

    def read_clock(self) -> None:
        """Take in what has moved since the last reading as exact, not to be spread over a frame."""

    def prepare(self) -> None:
        """Turn intents and keyed settings into settings for this step."""

    def sample(self) -> None:
        """Find where the targets are at the end of the step."""

    def drive(self) -> None:
        """Set velocities and motors."""

    def constrain(self) -> None:
        """Have the last word on velocities. Bullet steps next."""

    def collect(self) -> None:
        """Read contacts and impulses, as Bullet left them."""

    def finish(self) -> None:
        """Bring state up to the end of the step, and post events."""

    def pose(self) -> None:
        """Once a frame, after smoothing: pose models and skeletons for the display time."""

    def draw(self) -> None:
        """Once a frame, last: draw what hangs on posed models, such as ropes."""

    def audit(self) -> None:
        """Before a snapshot or a restore: let go of what the game has removed unannounced."""

    def drop_caches(self) -> None:
        """Forget all that can be worked out again. It must change no motion."""

    def remove(self) -> None:
        """Release all that it made. Closing the world calls this."""
