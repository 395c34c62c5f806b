"""What differs between the versions of Bullet that builds of Panda3D link.

PyPI's Panda3D has Bullet 2.84, and conda-forge's has 3.25.
"""

from panda3d.bullet import get_bullet_version

BULLET_VERSION = divmod(get_bullet_version(), 100)
"""Major and minor, such as (3, 25)."""

HIDES_BAD_SPIN = BULLET_VERSION >= (2, 87)
"""Whether a body whose spin is not finite keeps its rotation, so that its pose shows no fault."""


def motor_limit_per_impulse(h: float) -> float:
    """The `max_motor_force` that lets a 6-DoF motor apply a unit impulse in a step of `h` seconds.

    Bullet reads that limit as an impulse up to 2.87, and as a force from 2.88. A constraint's
    breaking threshold, which caps the rows of joints and ropes, is an impulse in every version.
    """
    return 1 / h if BULLET_VERSION >= (2, 88) else 1.0
