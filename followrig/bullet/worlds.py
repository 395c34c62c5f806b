"""Bullet worlds with settings of their own, which Panda3D takes only from its configuration."""

from panda3d.bullet import BulletWorld
from panda3d.core import load_prc_file_data, unload_prc_file


def make_bullet_world(*settings: str) -> BulletWorld:
    page = load_prc_file_data("followrig", "\n".join(settings))
    try:
        return BulletWorld()
    finally:
        unload_prc_file(page)
