"""Humanoids made of boxes, with the features of other people's rigs."""

import numpy as np
from support.scenes import turns

from followrig import load_actor
from followrig.formats.builder import GltfBuilder


def _bones(details, loose_feet, shield):
    """Name, parent, head, and its box's centre and size, in glTF's axes: a T pose that faces +Z."""
    yield "Root", None, (0, 0, 0), None, None
    yield "Pelvis", "Root", (0, 0.95, 0), (0, 0.97, 0), (0.3, 0.18, 0.2)
    yield "Back", "Pelvis", (0, 1.06, 0), (0, 1.14, 0), (0.28, 0.16, 0.18)
    yield "Ribs", "Back", (0, 1.22, 0), (0, 1.35, 0), (0.32, 0.26, 0.2)
    yield "Skull", "Ribs", (0, 1.52, 0), (0, 1.64, 0), (0.18, 0.24, 0.2)
    for side, x in (("L", 1), ("R", -1)):
        yield f"Collar{side}", "Ribs", (x * 0.04, 1.44, 0), (x * 0.12, 1.47, 0), (0.14, 0.1, 0.1)
        parent = f"Collar{side}"
        for name, start, span in (("Upper", 0.2, 0.28), ("Lower", 0.48, 0.24), ("Paw", 0.72, 0.1)):
            box = (x * (start + span / 2), 1.44, 0), (span, 0.08, 0.09)
            yield f"{name}{side}", parent, (x * start, 1.44, 0), *box
            parent = f"{name}{side}"
        for n in range(4 * details):
            box = (x * 0.89, 1.44, 0.025 * n - 0.04), (0.14, 0.02, 0.02)
            yield f"Digit{n}{side}", parent, (x * 0.82, 1.44, 0.025 * n - 0.04), *box
        yield f"Femur{side}", "Pelvis", (x * 0.1, 0.9, 0), (x * 0.1, 0.7, 0), (0.13, 0.4, 0.14)
        yield f"Calf{side}", f"Femur{side}", (x * 0.1, 0.5, 0), (x * 0.1, 0.3, 0), (0.1, 0.4, 0.1)
        boot = (x * 0.1, 0.1, 0), (x * 0.1, 0.05, 0.06), (0.1, 0.1, 0.25)
        yield f"Boot{side}", "Root" if loose_feet else f"Calf{side}", *boot
    if shield:
        yield "Slot", "PawL", (0.8, 1.44, 0), (0.8, 1.44, 0.1), (0.6, 0.7, 0.12)
    if details:
        yield "Shutter", "Skull", (0, 1.68, 0), (0, 1.68, 0.08), (0.16, 0.06, 0.06)
        yield "LeftCheek", "Skull", (0.05, 1.6, 0), (0.13, 1.6, 0.08), (0.15, 0.1, 0.1)
        yield "LowerLip", "Skull", (0, 1.56, 0), (0, 1.55, 0.15), (0.16, 0.07, 0.1)


def figure(
    folder, *, walk=True, details=False, skinned=None, loose_feet=False, heading=0, shield=False
):
    """Its only clip swings the legs stiffly. Bones that are not in `skinned` carry their meshes."""
    builder, nodes, heads = GltfBuilder(), {}, {None: np.zeros(3)}
    half = np.radians(heading) / 2
    nodes[None] = builder.add_node("Armature", rotation=(0, np.sin(half), 0, np.cos(half)))
    corners = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]) / 2
    faces = [(0, 1, 3), (0, 3, 2), (4, 6, 7), (4, 7, 5)]
    skin, bones = None, list(_bones(details, loose_feet, shield))
    for number, (name, parent, head, centre, size) in enumerate(bones):
        heads[name] = np.array(head, float)
        offset = heads[name] - heads[parent]
        nodes[name] = builder.add_node(name, parent=nodes[parent], translation=offset)
        if size and (skinned is None or name in skinned):
            weights = {"joints": [(number, 0, 0, 0)] * 8, "weights": [(1, 0, 0, 0)] * 8}
            skin = builder.add_mesh(corners * size + centre, faces, extend=skin, **weights)
        elif size:
            mesh = builder.add_box(size, centre - heads[name])
            builder.add_node(f"{name}Mesh", parent=nodes[name], mesh=mesh)
    binds = np.tile(np.eye(4), (len(bones), 1, 1))
    binds[:, :3, 3] = [-heads[name] for name, *_ in bones]
    joints = builder.add_skin([nodes[name] for name, *_ in bones], binds)
    builder.add_node("Skin", parent=nodes[None], mesh=skin, skin=joints)
    if skinned:
        builder.add_node("Scenery", parent=nodes[None], mesh=builder.add_box((9, 1, 9), (0, -9, 0)))
    if walk:
        clip = builder.add_clip("Walk")
        for side, x in (("L", 15), ("R", -15)):
            swing = turns(np.radians([x, -x, x]), (1, 0, 0))
            builder.add_channel(clip, nodes[f"Femur{side}"], "rotation", [0, 0.5, 1], swing)
    return load_actor(builder.save(folder / "figure.glb"))
