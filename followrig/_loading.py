"""Loads the compiled part before anything uses it. If any of it fails, none of it is used."""

# mypy: disable-error-code="import-not-found,import-untyped"

import sys
import warnings

from followrig.base import compiled


def _import_compiled() -> None:
    """These are statements, so that a tool that freezes a game finds the modules too."""
    # ruff: noqa: F401
    import followrig.base._c_poses
    import followrig.base._c_turns
    import followrig.base._c_vectors
    import followrig.base.spatial
    import followrig.bullet._c_feeler
    import followrig.bullet.reading
    import followrig.bullet.transfer
    import followrig.character._c_appearance
    import followrig.character._c_capsule
    import followrig.character._c_ground
    import followrig.character._c_locomotion
    import followrig.character._c_stepper
    import followrig.collision._c_mover
    import followrig.collision._c_pair
    import followrig.collision._c_squeezes
    import followrig.collision._c_suspects
    import followrig.collision.level._c_static_body
    import followrig.collision.level._c_tree
    import followrig.collision.narrow_phase._c_contact
    import followrig.collision.narrow_phase._c_convex
    import followrig.collision.narrow_phase._c_face
    import followrig.collision.narrow_phase._c_seams
    import followrig.collision.narrow_phase._c_search
    import followrig.collision.narrow_phase._c_separation
    import followrig.collision.narrow_phase._c_space
    import followrig.collision.writing._c_manifold_memory
    import followrig.collision.writing._c_points
    import followrig.collision.writing._c_writer
    import followrig.follow._c_loads
    import followrig.follow._c_motor
    import followrig.follow.law._c_drive_motor
    import followrig.follow.law.drive_law
    import followrig.follow.law.drive_status
    import followrig.follow.law.motor_batch
    import followrig.joints._c_aiming
    import followrig.joints._c_chain_tie
    import followrig.joints._c_rows
    import followrig.joints.guess
    import followrig.ragdoll.balance._c_bearing
    import followrig.ragdoll.balance._c_gait
    import followrig.ragdoll.balance._c_physique
    import followrig.ragdoll.balance._c_stumbling
    import followrig.ragdoll.muscles
    import followrig.ragdoll.posing
    import followrig.ragdoll.tracking
    import followrig.rope._c_edges
    import followrig.rope._c_ends
    import followrig.rope._c_hoist
    import followrig.rope._c_tension
    import followrig.rope._c_tether_law
    import followrig.rope._c_wrapping
    import followrig.rope.tube
    import followrig.skeleton._c_joint_array
    import followrig.skeleton.limbs._c_two_bone
    import followrig.skeleton.limbs.feet._c_foot
    import followrig.skeleton.limbs.feet._c_forecast
    import followrig.skeleton.limbs.feet._c_knees
    import followrig.skeleton.limbs.feet._c_profile
    import followrig.skeleton.limbs.feet._c_stance
    import followrig.skeleton.limbs.feet._c_terrain
    import followrig.skeleton.posed_actor
    import followrig.skeleton.springs._c_colliding
    import followrig.skeleton.springs._c_follow_solver
    import followrig.skeleton.springs._c_obstacle
    import followrig.skeleton.springs._c_solver
    import followrig.skeleton.springs._c_vrm_solver
    import followrig.targets.readings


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
