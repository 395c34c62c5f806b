"""The world's own part of a snapshot: its clock, and what it knows of the game's objects."""

from dataclasses import dataclass

from panda3d.bullet import BulletRigidBodyNode
from panda3d.core import LVector3f, PandaNode

from followrig.base.saved import saved
from followrig.bullet.vehicles import WheelState
from followrig.collision.level_contacts import LevelState
from followrig.collision.sweeps import SweepState
from followrig.world.frame_inputs import Loads, SavedControllers
from followrig.world.kinematics import KinematicState
from followrig.world.smoothing import SavedSmoothing
from followrig.world.waking import WakingState


@saved("world")
@dataclass(slots=True)
class WorldState:
    spare: float
    frame_end: float
    clock_time: float
    behind: float
    gravity: LVector3f
    smoothing: SavedSmoothing
    waking: WakingState
    forces: Loads
    filters: list[tuple[PandaNode, ...]]
    controllers: SavedControllers
    kinematics: dict[BulletRigidBodyNode, KinematicState]
    vehicles: list[tuple[BulletRigidBodyNode, list[WheelState]]]
    level: LevelState | None = None
    sweeps: SweepState | None = None
