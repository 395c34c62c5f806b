"""Keyframed animation and Bullet physics, working together in Panda3D."""

from followrig.app.demo import model_path, run_demo
from followrig.app.stage import Stage
from followrig.errors import FollowRigError, FollowRigWarning

__all__ = ["FollowRigError", "FollowRigWarning", "Stage", "model_path", "run_demo"]
