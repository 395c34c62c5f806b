"""A skinned character, 1.7 m tall and facing -Y, with an antenna for spring bones.

Its clips are Walk, Idle, Cheer, GetUpFaceUp and GetUpFaceDown. The walk is on the spot: its feet
keep to the ground when the character moves at `SPEED`.
"""

from collections.abc import Iterator

import numpy as np

from .kit import Model, y_up
from .palette import CYAN_GLOW, INK, ORANGE, SLATE, TEAL, WHITE, Paint
from .shapes import Floats, Shape, box, cylinder, lathe, ring, sphere, turn

SPEED = 1.0  # m/s
STANCE = 0.6  # the share of a stride that a foot is down
HIP, KNEE, ANKLE = 0.84, 0.47, 0.1  # heights
SHOULDER, ELBOW, WRIST = 1.27, 1.02, 0.8
LEG_X, ARM_X = 0.1, 0.255
SIDES = (("L", 1), ("R", -1))
ANTENNA = {"Antenna": 1.32, "Antenna.1": 1.42, "Antenna.2": 1.52, "Antenna.3": 1.62}  # heights
ANTENNA_X, ANTENNA_Y = -0.1, 0.215

# Seconds, then degrees of pitch: hips, back, head, thigh, shin, foot; arm forward, out and bent.
GET_UP = {
    "GetUpFaceUp": [
        (0.0, -62, -13, -20, -24, 2, 25, -22, 20, 10),
        (0.4, -62, -11, -5, -28, 10, 25, -16, 20, 15),
        (1.0, -32, 14, 10, -88, 80, 30, 40, 22, 25),
        (1.45, 2, 16, -5, -132, 132, -2, 45, 14, 25),
        (1.85, 42, 10, -25, -122, 116, -36, 72, 12, 25),
        (2.5, 0, 0, 0, -10, 20, -10, 0, 8, 14),
    ],
    "GetUpFaceDown": [
        (0.0, 90, 0, -12, -3, 8, 35, 0, 20, 10),
        (0.25, 90, 0, -15, -3, 8, 35, -15, 22, 25),
        (0.7, 86, -7, -20, -3, 12, 30, -58, 25, 115),
        (1.2, 72, 0, -25, -72, 103, -5, 76, 10, 10),
        (1.75, 58, 10, -30, -128, 112, -42, 84, 12, 12),
        (2.5, 0, 0, 0, -10, 20, -10, 0, 8, 14),
    ],
}

Angles = tuple[float, float, float]
Pose = tuple[tuple[float, float, float], dict[str, Angles]]
"""How far the hips are from rest, and each joint's heading, pitch and roll."""
Bands = list[tuple[str, float]]
"""From the bottom up: a joint, and the height at which the next one takes over."""


def _joints() -> dict[str, tuple[str | None, tuple[float, float, float]]]:
    """Each joint's parent, and its place at rest."""
    joints: dict[str, tuple[str | None, tuple[float, float, float]]] = {
        "Hips": (None, (0, 0, HIP + 0.04)),
        "Spine": ("Hips", (0, 0, 0.98)),
        "Chest": ("Spine", (0, 0, 1.12)),
        "Neck": ("Chest", (0, 0, 1.34)),
        "Head": ("Neck", (0, 0, 1.39)),
    }
    for side, x in SIDES:
        arm = zip(("UpperArm", "Forearm", "Hand"), (SHOULDER, ELBOW, WRIST), strict=True)
        leg = zip(("Thigh", "Shin", "Foot"), (HIP, KNEE, ANKLE), strict=True)
        for parent, limb, out in (("Chest", arm, ARM_X), ("Hips", leg, LEG_X)):
            for name, height in limb:
                joints[f"{name}.{side}"] = (parent, (x * out, 0, height))
                parent = f"{name}.{side}"
    for (name, height), parent in zip(ANTENNA.items(), ("Chest", *ANTENNA), strict=False):
        joints[name] = (parent, (ANTENNA_X, ANTENNA_Y, height))
    return joints


def _tube(profile: list[tuple[float, float]], paint: Paint, x: float = 0) -> Shape:
    """Rounded at both ends, with rings close enough together to bend smoothly."""
    radii, heights = np.array(profile).T
    along = np.linspace(heights[0], heights[-1], int(np.ptp(heights) / 0.03) + 2)
    arc = np.linspace(0, np.pi / 2, 5)[1:]
    low = np.column_stack([radii[0] * np.cos(arc), heights[0] - 0.7 * radii[0] * np.sin(arc)])
    high = np.column_stack([radii[-1] * np.cos(arc), heights[-1] + 0.7 * radii[-1] * np.sin(arc)])
    middle = np.column_stack([np.interp(along, heights, radii), along])
    return lathe(np.vstack([low[::-1], middle, high]), paint, (x, 0, 0), 16, smooth=True)


def _pieces() -> Iterator[tuple[Shape, Bands]]:
    waist = [(0.165, 0.86), (0.16, 0.93), (0.15, 1.0), (0.18, 1.13), (0.195, 1.23)]
    trunk = _tube(waist, ORANGE) + cylinder(0.174, 0.06, INK, (0, 0, 0.93), sides=16)
    yield trunk.scaled((1.05, 0.78, 1)), [("Hips", 0.99), ("Spine", 1.11), ("Chest", 9)]
    yield box((0.07, 0.03, 0.05), WHITE, (0, -0.13, 0.93), 0.01), [("Hips", 9)]
    chest = box((0.19, 0.06, 0.12), WHITE, (0, -0.135, 1.2), 0.025)
    chest += sphere(0.026, CYAN_GLOW, (0.045, -0.158, 1.2), 12)
    chest += box((0.06, 0.02, 0.045), SLATE, (-0.035, -0.16, 1.2), 0.008)
    chest += box((0.26, 0.13, 0.26), TEAL, (0, 0.175, 1.19), 0.045)
    yield chest + ring(0.095, 0.06, SLATE, (0, 0, 1.36), 20), [("Chest", 9)]
    names, heights = list(ANTENNA), list(ANTENNA.values())
    whip = _tube([(0.008, heights[0]), (0.006, heights[-1])], INK)
    whip += sphere(0.017, CYAN_GLOW, (0, 0, heights[-1]), 12)
    yield whip.moved((ANTENNA_X, ANTENNA_Y, 0)), list(zip(names, (*heights[1:3], 9), strict=False))
    head = sphere(0.175, WHITE, sides=32).scaled((1.06, 1, 0.95))
    head += sphere(0.14, INK, sides=32).scaled((1.1, 0.78, 0.7)).moved((0, -0.09, -0.005))
    for _, x in SIDES:
        head += (
            sphere(0.022, CYAN_GLOW, sides=12).scaled((1, 0.6, 1.6)).moved((x * 0.052, -0.187, 0))
        )
        head += cylinder(0.058, 0.05, TEAL, sides=16).turned(r=90).moved((x * 0.18, 0, 0))
    yield head.moved((0, 0, 1.535)), [("Head", 9)]
    for side, x in SIDES:
        arm = _tube([(0.047, WRIST + 0.02), (0.054, ELBOW), (0.068, SHOULDER)], ORANGE, x * ARM_X)
        yield arm, [(f"Forearm.{side}", ELBOW), (f"UpperArm.{side}", 9)]
        yield (
            sphere(0.085, WHITE, (x * (ARM_X - 0.012), 0, SHOULDER), 16),
            [(f"UpperArm.{side}", 9)],
        )
        glove = sphere(0.066, WHITE, sides=16).scaled((0.8, 1, 1.2)).moved((0, 0, -0.065))
        glove += sphere(0.028, WHITE, (-x * 0.02, -0.06, -0.05), 12) + ring(0.047, 0.035, SLATE)
        yield glove.moved((x * ARM_X, 0, WRIST)), [(f"Hand.{side}", 9)]
        leg = _tube([(0.06, ANKLE + 0.04), (0.072, KNEE), (0.092, HIP)], ORANGE, x * LEG_X)
        yield leg, [(f"Shin.{side}", KNEE), (f"Thigh.{side}", 9)]
        pad = sphere(0.055, WHITE, sides=12).scaled((1, 0.6, 1.15)).moved((0, -0.055, KNEE - 0.03))
        cuff = cylinder(0.072, 0.09, WHITE, (0, 0, ANKLE + 0.07), top=0.078, sides=16)
        yield (pad + cuff).moved((x * LEG_X, 0, 0)), [(f"Shin.{side}", 9)]
        boot = box((0.14, 0.25, 0.115), WHITE, (0, -0.045, 0.075), 0.045)
        boot += box((0.148, 0.26, 0.04), SLATE, (0, -0.045, 0.02), 0.015)
        yield boot.moved((x * LEG_X, 0, 0)), [(f"Foot.{side}", 9)]


def _ease(share: float) -> float:
    share = min(max(share, 0.0), 1.0)
    return share * share * (3 - 2 * share)


def _leg(side: str, back: float, lift: float, tip: float, drop: float) -> dict[str, Angles]:
    """A foot `back` of the hips, `lift` off the ground and tipped toes down by `tip` degrees."""
    # The foot rocks on its toes or its heel, which carries the ankle round.
    edge, angle = (-0.175 if tip > 0 else 0.085), np.radians(tip)
    back += edge * (1 - np.cos(angle)) - ANKLE * np.sin(angle)
    down = HIP - drop - (lift + ANKLE * np.cos(angle) - edge * np.sin(angle))
    bend = np.degrees(np.arccos(min(np.hypot(back, down) / (HIP - ANKLE), 0.999)))
    lean = np.degrees(np.arctan2(back, down))
    pitches = {"Thigh": lean - bend, "Shin": 2 * bend, "Foot": tip - lean - bend}
    return {f"{name}.{side}": (0, pitch, 0) for name, pitch in pitches.items()}


def _arm(side: str, x: int, forward: float, out: float, bend: float) -> dict[str, Angles]:
    return {
        f"UpperArm.{side}": (0, -forward, -x * out),
        f"Forearm.{side}": (0, -bend, 0),
        f"Hand.{side}": (0, -bend / 6, 0),
    }


def _walk(phase: float) -> Pose:
    wave = np.cos(2 * np.pi * phase)
    drop = 0.026 + 0.016 * np.cos(4 * np.pi * (phase - 0.04))
    angles: dict[str, Angles] = {
        "Spine": (4 * wave, 3, 0),
        "Chest": (5 * wave, 1 + 40 * drop, 0),
        "Head": (-7 * wave, -4, 2 * np.sin(2 * np.pi * phase)),
    }
    for side, x in SIDES:
        own = (phase + (x < 0) / 2) % 1
        swing = max(own - STANCE, 0) / (1 - STANCE)
        back = SPEED * (own - 0.28 - _ease(swing))  # at rest on the ground as it lifts and lands
        tip = -14 * (1 - _ease(own / 0.12)) + 42 * _ease((own - 0.36) / 0.3)
        tip -= 56 * _ease((own - 0.66) / 0.32)
        angles |= _leg(side, back, 0.05 * np.sin(np.pi * swing) ** 2, tip, drop)
        angles |= _arm(side, x, -26 * x * wave, 7, 28 - 14 * x * wave)
    return (0, 0, -drop), angles


def _idle(phase: float) -> Pose:
    breath, glance = np.sin(4 * np.pi * phase), np.sin(2 * np.pi * phase)
    drop = 0.012 + 0.005 * breath
    angles: dict[str, Angles] = {"Chest": (5 * glance, breath, 0), "Head": (28 * glance, 0, 0)}
    for side, x in SIDES:
        angles |= _leg(side, 0.04 * x, 0, 0, drop) | _arm(side, x, 0, 8 + breath, 14 + 3 * breath)
    return (0, 0, -drop), angles


def _cheer(phase: float) -> Pose:
    squat = _ease(phase / 0.25) - _ease((phase - 0.25) / 0.2)
    raised = _ease((phase - 0.25) / 0.22) - _ease((phase - 0.72) / 0.28)
    drop, bow = 0.012 + 0.3 * squat, 22 * squat - 8 * raised
    angles: dict[str, Angles] = dict.fromkeys(("Spine", "Chest", "Head"), (0, bow, 0))
    for side, x in SIDES:
        angles |= _leg(side, -0.1 * squat, 0, 0, drop)
        angles |= _arm(side, x, 30 * squat + 20 * raised, 8 + 115 * raised, 14 + 95 * squat)
    return (0, 0.1 * squat, -drop), angles


def _get_up(keys: Floats, times: Floats) -> list[Pose]:
    """The hips go wherever keeps the skin on the ground, and the legs from sliding. It ends on
    the origin."""
    marks = np.interp(times, keys[:, 0], range(len(keys)))
    marks = (marks + np.floor(marks) + np.vectorize(_ease)(marks % 1)) / 2
    frames = []
    for mark in marks:
        values = (float(np.interp(mark, range(len(keys)), column)) for column in keys.T[1:])
        hips, back, head, thigh, shin, foot, *arm = values
        pitches = {"Hips": hips, "Spine": back, "Chest": back, "Head": head}
        for side, _ in SIDES:
            pitches |= {f"Thigh.{side}": thigh, f"Shin.{side}": shin, f"Foot.{side}": foot}
        angles: dict[str, Angles] = {name: (0, pitch, 0) for name, pitch in pitches.items()}
        frames.append(angles | _arm("L", 1, *arm) | _arm("R", -1, *arm))
    lowest = _skins(frames, set(_joints()) - set(ANTENNA))[..., 2].min(1)
    legs = _skins(frames, {name for name in _joints() if name.startswith(("Hips", "Shin", "Foot"))})
    bearing = np.exp((lowest[:, None] - legs[..., 2]) / 0.02)[1:]
    slides = (np.diff(legs[..., 1], axis=0) * bearing).sum(1) / bearing.sum(1)
    ahead = np.append(np.cumsum(slides[::-1])[::-1], 0)
    return [((0, y, -z), frame) for y, z, frame in zip(ahead, lowest, frames, strict=True)]


def _skins(frames: list[dict[str, Angles]], names: set[str]) -> Floats:
    """(frames, vertices, 3) of some joints, with the hips at rest and each vertex on one joint."""
    joints, pieces = _joints(), []
    for shape, bands in _pieces():
        points = np.vstack([part.positions for part in shape.parts])
        band = _weights(points[:, 2], bands).argmax(1)
        pieces += [(name, points[band == index]) for index, (name, _) in enumerate(bands)]
    skins = []
    for angles in frames:
        moved = []
        for name, points in (piece for piece in pieces if piece[0] in names):
            joint: str | None = name
            while joint:
                (parent, place), rotation = joints[joint], turn(angles.get(joint, (0, 0, 0)))
                axes = [tuple(rotation.xform(tuple(axis))) for axis in np.eye(3)]
                points, joint = (points - place) @ axes + place, parent
            moved.append(points)
        skins.append(np.vstack(moved))
    return np.array(skins)


def _weights(heights: Floats, bands: Bands) -> Floats:
    above = [np.vectorize(_ease)((heights - top) / 0.1 + 0.5) for _, top in bands[:-1]]
    steps = np.array([np.ones_like(heights), *above, *np.zeros((5 - len(bands), len(heights)))])
    return np.asarray(np.round(steps[:-1] - steps[1:], 4).T)


def build() -> Model:
    model, joints = Model(), _joints()
    nodes: dict[str, int] = {}
    root = model.node("Astronaut")
    for name, (parent, place) in joints.items():
        offset = np.subtract(place, joints[parent][1] if parent else 0)
        nodes[name] = model.node(name, at=offset, parent=nodes[parent] if parent else root)
    binds = np.tile(np.eye(4), (len(joints), 1, 1))
    binds[:, :3, 3] = -y_up([place for _, place in joints.values()])

    # One primitive for each paint. `by_paint` keeps the vertices of its parts in order.
    whole, skinning = Shape(), dict[Paint, list[Floats]]()
    for shape, bands in _pieces():
        whole += shape
        slots = [*(list(joints).index(name) for name, _ in bands), 0, 0, 0][:4]
        for part in shape.parts:
            weights = _weights(part.positions[:, 2], bands)
            skinning.setdefault(part.paint, []).append(np.stack([slots * (weights > 0), weights]))
    mesh = None
    for part in whole.by_paint():
        indices, weights = np.concatenate(skinning[part.paint], axis=1)
        mesh = model.builder.add_mesh(
            y_up(part.positions),
            part.triangles,
            normals=y_up(part.normals),
            joints=indices,
            weights=weights / weights.sum(axis=1, keepdims=True),
            material=model.material(part.paint),
            extend=mesh,
        )
    model.builder.add_node(
        "Skin", parent=root, mesh=mesh, skin=model.builder.add_skin([*nodes.values()], binds)
    )

    clips: dict[str, tuple[Floats, list[Pose]]] = {}
    for clip, pose, seconds in (("Walk", _walk, 1), ("Idle", _idle, 4), ("Cheer", _cheer, 2)):
        times = np.linspace(0, seconds, 61)
        clips[clip] = times, [pose(time / seconds % 1) for time in times]
    for clip, keys in GET_UP.items():
        times = np.linspace(0, keys[-1][0], 70)
        clips[clip] = times, _get_up(np.array(keys), times)
    for clip, (times, poses) in clips.items():
        shifts, angles = zip(*poses, strict=True)
        model.key(clip, nodes["Hips"], times, at=np.add(shifts, joints["Hips"][1]))
        for name in angles[0]:
            model.key(clip, nodes[name], times, hpr=[frame[name] for frame in angles])
    return model
