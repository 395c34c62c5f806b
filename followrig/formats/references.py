"""Checks that meshes, skins and textures point at things that exist, before anyone builds them."""

from followrig.base.errors import FollowRigError
from followrig.formats.accessors import Accessors
from followrig.formats.fields import JsonObject

_KINDS = (
    *("accessors", "bufferViews", "cameras", "images", "materials"),
    *("meshes", "nodes", "samplers", "skins", "textures"),
)


def check_references(root: JsonObject, nodes: list[JsonObject], accessors: Accessors) -> None:
    counts = {kind: len(root.array(kind)) for kind in _KINDS}

    def check(owner: JsonObject, **kinds: str) -> None:
        for key, kind in kinds.items():
            if key in owner:
                owner.index(key, counts[kind], kind)

    for kind in ("cameras", "materials", "samplers"):
        for item in root.children(kind):
            item.text("name", "")
    for node in nodes:
        check(node, mesh="meshes", skin="skins", camera="cameras")
    for mesh in root.children("meshes"):
        mesh.text("name", "")
        for primitive in mesh.children("primitives"):
            check(primitive, indices="accessors", material="materials")
            for attributes in (primitive.child("attributes"), *primitive.children("targets")):
                for key in attributes.data:
                    attributes.index(key, len(accessors), "accessors")
    for skin in root.children("skins"):
        check(skin, skeleton="nodes", inverseBindMatrices="accessors")
        joints = len(skin.indices("joints", len(nodes), "nodes"))
        if "inverseBindMatrices" in skin:
            count, width = accessors.shape(skin.data["inverseBindMatrices"])
            if count < joints or width != 16:
                raise FollowRigError(
                    f"{skin.at('inverseBindMatrices')} must hold a MAT4 for each of {joints}"
                    f" joints, not {count} elements of {width} numbers"
                )
    for texture in root.children("textures"):
        check(texture, source="images", sampler="samplers")
    for image in root.children("images"):
        check(image, bufferView="bufferViews")
        image.text("uri", "")
