"""Keyframed animation and Bullet physics, working together in Panda3D."""

from followrig.errors import FollowRigError, FollowRigWarning

__all__ = ["FollowRigError", "FollowRigWarning"]
