"""A humanoid that is built as Mixamo's are: in centimetres, under an armature that is scaled by
0.01 and turned, in a T pose, with toe and end bones and fingers."""

import numpy as np
from support.scenes import turns

from followrig.formats.builder import GltfBuilder

PACE, THIGH, SHIN, HIP, ANKLE = 1.2, 44.0, 42.0, 95.0, 9.0
"""In m/s, and then in centimetres."""


def _bones(twist):
    """Name, parent, head and the thickness of its skin, in glTF's axes."""
    trunk = [("Hips", 100), ("Spine", 110), ("Spine1", 122), ("Spine2", 135), ("Neck", 150)]
    lines = [(None, [(name, (0, y, 0), 10 if name == "Neck" else 26) for name, y in trunk])]
    lines += [("Neck", [("Head", (0, 158, 0), 19), ("HeadTop_End", (0, 180, 0), 0)])]
    for side, x in (("Left", 1), ("Right", -1)):
        arm = [("Shoulder", 6), ("Arm", 18), ("ArmTwist", 32), ("ForeArm", 46)]
        arm += [("ForeArmTwist", 59), ("Hand", 72)]
        leg = [("UpLeg", HIP, 0), ("UpLegTwist", HIP - 22, 0), ("Leg", HIP - THIGH, 0)]
        leg += [("Foot", ANKLE, 0), ("ToeBase", 3, 12), ("Toe_End", 3, 19)]
        thick = {"Foot": 0, "ToeBase": 6, "Toe_End": 0}
        lines += [("Spine2", [(side + n, (x * at, 144, 0), 8) for n, at in arm])]
        lines += [("Hips", [(side + n, (x * 9, y, z), thick.get(n, 11)) for n, y, z in leg])]
        for finger in range(5):
            joints = [
                (f"{side}Finger{finger}{n}", (x * (81 + 3 * n), 144, 2 * finger - 4))
                for n in range(4)
            ]
            lines += [(side + "Hand", [(*joint, 1.5) for joint in joints])]
        if twist:  # Such rigs often keep their helpers for inverse kinematics too.
            lines += [(None, [(side + "FootIK", (x * 9, ANKLE, 0), 0)])]
            lines += [(side + "FootIK", [(side + "Pole", (x * 9, 50, 50), 0)])]
    for parent, line in lines:
        for name, head, thickness in line:
            if twist or "Twist" not in name:
                yield name, parent, np.array(head, float), thickness
                parent = name


def mixamo(path, *, twist=False, walk=True, skin=True):
    builder, bones = GltfBuilder(), list(_bones(twist))
    quarter = np.sqrt(0.5)
    armature = builder.add_node("Armature", rotation=(quarter, 0, 0, quarter), scale=(0.01,) * 3)
    nodes, heads, mesh = {None: armature}, {None: np.zeros(3)}, None
    corners = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)])
    faces = [(0, 1, 3), (0, 3, 2), (4, 6, 7), (4, 7, 5), (0, 4, 5), (0, 5, 1), (2, 3, 7), (2, 7, 6)]
    for number, (name, parent, head, thickness) in enumerate(bones):
        heads[name], (x, y, z) = head, head - heads[parent]
        own = {"translation": (x, z, -y), "rotation": (-quarter, 0, 0, quarter)}
        own = {"translation": (x, y, z)} if parent else own
        nodes[name] = builder.add_node(f"mixamorig:{name}", parent=nodes[parent], **own)
        ends = np.array([head, *[at for _, above, at, _ in bones if above == name][:1]])
        low, high = ends.min(0) - thickness / 2, ends.max(0) + thickness / 2
        if name.endswith("Foot"):
            low, high, thickness = head - (4, ANKLE, 6), np.add(head, (4, 0, 12)), 1
        if thickness and skin:
            weights = {"joints": [(number, 0, 0, 0)] * 8, "weights": [(1, 0, 0, 0)] * 8}
            mesh = builder.add_mesh(low + corners * (high - low), faces, extend=mesh, **weights)
    binds = np.tile(np.eye(4), (len(bones), 1, 1))
    binds[:, :3, 3] = [-head for _, _, head, _ in bones]
    joints = builder.add_skin([nodes[name] for name, *_ in bones], binds)
    if skin:
        builder.add_node("Body", parent=armature, mesh=mesh, skin=joints)
    if walk:
        _add_walk(builder, nodes)
    return builder.save(path)


def _add_walk(builder, nodes):
    clip, times, sink = builder.add_clip("Walk"), np.linspace(0, 1, 61), 9
    builder.add_channel(clip, nodes["Hips"], "translation", [0, 1], [(0, 0, sink - 100)] * 2)
    for side, phase in (("Left", times), ("Right", (times + 0.5) % 1)):
        swing, half = np.clip((phase - 0.6) / 0.4, 0, 1), 30 * PACE
        ahead = half - 100 * PACE * phase + 100 * PACE * swing**2 * (3 - 2 * swing)
        drop = HIP - sink - ANKLE - 10 * np.sin(np.pi * swing) ** 2
        span = np.hypot(ahead, drop)
        hip = np.arctan2(ahead, drop) + np.arccos(
            (THIGH**2 + span**2 - SHIN**2) / (2 * THIGH * span)
        )
        knee = np.pi - np.arccos((THIGH**2 + SHIN**2 - span**2) / (2 * THIGH * SHIN))
        for name, angles in (("UpLeg", -hip), ("Leg", knee), ("Foot", hip - knee)):
            builder.add_channel(
                clip, nodes[side + name], "rotation", times, turns(angles, (1, 0, 0))
            )
