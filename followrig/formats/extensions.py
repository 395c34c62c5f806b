"""What to do about an extension that a file says it cannot do without."""

from followrig.base.errors import FollowRigError
from followrig.formats.draco import DRACO
from followrig.formats.fields import JsonObject
from followrig.formats.meshopt import MESHOPT

INSTANCING = "EXT_mesh_gpu_instancing"
POINTER = "KHR_animation_pointer"
QUANTIZATION = "KHR_mesh_quantization"
VISIBILITY = "KHR_node_visibility"
VRM_0 = "VRM"
WEBP = "EXT_texture_webp"
PHYSICS = (
    *("BLENDER_physics", "KHR_implicit_shapes", "KHR_physics_rigid_bodies"),
    *("OMI_physics_body", "OMI_physics_joint", "OMI_physics_shape"),
    *("VRMC_springBone", "VRMC_springBone_extended_collider"),
)
"""Those that have a file simulated."""

_IMPLEMENTED = {
    *(DRACO, *MESHOPT, INSTANCING, POINTER, QUANTIZATION, VISIBILITY, WEBP),
    *("KHR_materials_ior", "KHR_texture_transform", VRM_0),
    *PHYSICS,
}
_UNREAD_PHYSICS = (
    *("KHR_collision_shapes", "KHR_rigid_bodies", "MSFT_collision_primitives", "MSFT_physics"),
    *("MSFT_rigid_bodies", "OMI_collider", "OMI_physics_gravity"),
)
"""Earlier drafts of KHR and OMI physics, and OMI's fields of gravity."""
_LOOKS = (
    *("material", "materials", "texture", "technique", "techniques", "lights", "environment"),
    *("audio", "xmp", "selectability", "hoverability", "outline", "lod"),
)
"""Words in the name of an extension that changes neither shape nor motion."""


def check_required(root: JsonObject) -> list[str]:
    """Refuses those that may change shape or motion, and returns a warning for each other one.

    Physics that is not read gets a warning even if the file could do without it.
    """
    unread = [name for name in _UNREAD_PHYSICS if name in root.names("extensionsUsed")]
    missing = [n for n in dict.fromkeys(root.names("extensionsRequired")) if n not in _IMPLEMENTED]
    if refused := [name for name in missing if set(name.split("_")).isdisjoint(_LOOKS)]:
        raise FollowRigError(
            f"it requires {', '.join(map(ascii, refused[:10]))}, which is not supported and may"
            " change shape or motion: export it without"
        )
    return [
        *(f"it uses {name}, which is not supported: that physics is left out" for name in unread),
        *(f"it requires {name!a}, which is not supported: it may look wrong" for name in missing),
    ]
