"""Loads the compiled part before anything uses it. If any of it fails, none of it is used."""

import sys
import warnings

from followrig.base import compiled


def _import_compiled() -> None:
    """These are statements, so that a tool that freezes a game finds the modules too."""
    # ruff: noqa: F401
    import followrig.base.spatial
    import followrig.base.turns
    import followrig.base.vectors
    import followrig.bullet.transfer
    import followrig.collision.level.static_body
    import followrig.collision.level.tree
    import followrig.collision.mover
    import followrig.collision.narrow_phase.contact
    import followrig.collision.narrow_phase.convex
    import followrig.collision.narrow_phase.face
    import followrig.collision.narrow_phase.seams
    import followrig.collision.narrow_phase.search
    import followrig.collision.narrow_phase.separation
    import followrig.collision.narrow_phase.space
    import followrig.collision.pair
    import followrig.collision.writing.points
    import followrig.follow.law.drive_law
    import followrig.follow.law.drive_motor
    import followrig.follow.law.drive_status
    import followrig.follow.law.motor_batch
    import followrig.follow.stacks
    import followrig.ragdoll.balance.bearing
    import followrig.ragdoll.balance.gait
    import followrig.ragdoll.balance.physique
    import followrig.ragdoll.balance.rotations
    import followrig.ragdoll.balance.stumbling
    import followrig.ragdoll.muscles
    import followrig.ragdoll.tracking
    import followrig.rope.ends
    import followrig.rope.tension
    import followrig.rope.tether_law
    import followrig.rope.tube
    import followrig.skeleton.joint_array
    import followrig.skeleton.limbs.feet.foot
    import followrig.skeleton.limbs.feet.stance
    import followrig.skeleton.limbs.feet.terrain
    import followrig.skeleton.limbs.two_bone
    import followrig.skeleton.springs.follow_solver
    import followrig.skeleton.springs.obstacle
    import followrig.skeleton.springs.solver
    import followrig.skeleton.springs.vrm_solver


def _start_again_plain(error: Exception) -> None:
    for name in [name for name in sys.modules if name.startswith("followrig.")]:
        if name not in (__name__, "followrig.base", compiled.__name__):
            del sys.modules[name]
            package, _, module = name.rpartition(".")
            if package in sys.modules:
                vars(sys.modules[package]).pop(module, None)
    compiled.use_plain_python()
    from followrig.base.errors import FollowRigWarning

    message = f"followrig runs as plain Python, since its compiled part cannot load: {error}"
    warnings.warn(message, FollowRigWarning, stacklevel=2)


if compiled.COMPILED:
    try:
        _import_compiled()
    except (ImportError, ValueError) as error:  # Cython's check of a type's size is a ValueError.
        _start_again_plain(error)
