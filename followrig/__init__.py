"""Keyframed animation and Bullet physics, working together in Panda3D."""

from followrig.app.controls import PlayerControls
from followrig.app.demo import model_path, run_demo
from followrig.app.stage import Stage
from followrig.control.drive import ClassicDrive, Drive
from followrig.control.grappling import GrappleSettings
from followrig.control.pendulum import RopeSettings
from followrig.control.spin import SpinDirection, spin_angle, spin_direction
from followrig.control.walking import WalkerSettings
from followrig.errors import FollowRigError, FollowRigWarning
from followrig.physics.follow import FloatingFollow
from followrig.physics.tether import Tether
from followrig.physics.world import World
from followrig.rigs.course import Course
from followrig.rigs.grapple.player import GrapplePlayer
from followrig.rigs.ragdoll.ragdoll import Ragdoll
from followrig.rigs.ragdoll.setup import RagdollSetup
from followrig.rigs.rope.pendulum import PendulumRope
from followrig.rigs.walker import Walker
from followrig.scene.actors import load_actor
from followrig.scene.debug import DebugView
from followrig.scene.joint_target import JointTarget
from followrig.scene.rig import Rig, load_rig
from followrig.scene.rope import DrawnRope

__all__ = [
    "ClassicDrive",
    "Course",
    "DebugView",
    "DrawnRope",
    "Drive",
    "FloatingFollow",
    "FollowRigError",
    "FollowRigWarning",
    "GrapplePlayer",
    "GrappleSettings",
    "JointTarget",
    "PendulumRope",
    "PlayerControls",
    "Ragdoll",
    "RagdollSetup",
    "Rig",
    "RopeSettings",
    "SpinDirection",
    "Stage",
    "Tether",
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
