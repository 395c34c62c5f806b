"""Keyframed animation and Bullet physics, working together in Panda3D."""

import importlib
from typing import TYPE_CHECKING

from followrig import _loading  # noqa: F401
from followrig.base.errors import FollowRigError, FollowRigWarning
from followrig.character.course import Course
from followrig.character.grapple.player import GrapplePlayer
from followrig.character.grapple.settings import GrappleSettings
from followrig.character.grapple.spin import SpinDirection, spin_angle, spin_direction
from followrig.character.settings import WalkerSettings
from followrig.character.walker import Walker
from followrig.debug.debug_view import DebugView
from followrig.follow.drive import ClassicDrive, Drive
from followrig.follow.floating_follow import FloatingFollow
from followrig.joints.joint import Joint
from followrig.ragdoll.ragdoll import Ragdoll
from followrig.ragdoll.setup.setup import RagdollSetup
from followrig.rig.rig import Rig, load_rig
from followrig.rope.drawn_rope import DrawnRope
from followrig.rope.pendulum.pendulum_rope import PendulumRope
from followrig.rope.pendulum.settings import RopeSettings
from followrig.rope.tether import Tether
from followrig.skeleton.actor_loader import load_actor
from followrig.skeleton.joint_target import JointTarget
from followrig.skeleton.limbs.limbs import Limbs
from followrig.skeleton.springs.spring_bones import SpringBones
from followrig.world.contact_events import Contact
from followrig.world.snapshots.rewind import Rewind
from followrig.world.snapshots.snapshot import Snapshot
from followrig.world.trigger import Trigger
from followrig.world.world import World

if TYPE_CHECKING:
    from followrig.app.demo.hero import Hero
    from followrig.app.demo.runner import run_demo
    from followrig.app.package import model_path
    from followrig.app.stage.controls import PlayerControls
    from followrig.app.stage.stage import Stage

_LOADED_ON_USE = {
    "Hero": "followrig.app.demo.hero",
    "PlayerControls": "followrig.app.stage.controls",
    "Stage": "followrig.app.stage.stage",
    "model_path": "followrig.app.package",
    "run_demo": "followrig.app.demo.runner",
}

__all__ = [
    "ClassicDrive",
    "Contact",
    "Course",
    "DebugView",
    "DrawnRope",
    "Drive",
    "FloatingFollow",
    "FollowRigError",
    "FollowRigWarning",
    "GrapplePlayer",
    "GrappleSettings",
    "Hero",
    "Joint",
    "JointTarget",
    "Limbs",
    "PendulumRope",
    "PlayerControls",
    "Ragdoll",
    "RagdollSetup",
    "Rewind",
    "Rig",
    "RopeSettings",
    "Snapshot",
    "SpinDirection",
    "SpringBones",
    "Stage",
    "Tether",
    "Trigger",
    "Walker",
    "WalkerSettings",
    "World",
    "load_actor",
    "load_rig",
    "model_path",
    "run_demo",
    "spin_angle",
    "spin_direction",
]


def __getattr__(name: str) -> object:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module 'followrig' has no attribute {name!r}")
    return getattr(importlib.import_module(_LOADED_ON_USE[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_LOADED_ON_USE]
