"""The players' robot: 1.7 m tall, standing on its origin and facing +Y.

Its meshes are parented to its bones, so the node "Hero" also serves as a plain model. "Hand" is
where it holds a rope. It has a clip for each of a walker's actions, and a scarf for spring bones.
The clips are on the spot: the feet keep to the ground when it runs at `RUN_SPEED`, and the hands
to a rope, which lies along the Z axis, when it climbs at `CLIMB_SPEED`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from panda3d.core import LMatrix3f, LQuaternionf

from . import palette as paint
from .kit import Model
from .shapes import Floats, Shape, box, capsule, cylinder, join, ring, sphere, turn

RUN_SPEED, RUN_TIME = 6.0, 0.5  # m/s, and seconds for two paces
CLIMB_SPEED, CLIMB_TIME = 1.2, 0.6
STANCE = 0.19  # the share of a run's cycle that a foot is down
LEG, ARM = 0.27, 0.3  # the length of each half
HIPS, ANKLE, FOOT_X = 0.66, 0.13, 0.16
SCARF, SCARF_BONE = 6, 0.16
SIDES = (("L", -1), ("R", 1))

Triple = Sequence[float]


def _joints() -> dict[str, tuple[str, Triple, Shape]]:
    """Each joint's parent, its place in that, and its mesh. Limbs lie along their own -Z."""
    head = box((0.66, 0.54, 0.5), paint.WHITE, (0, 0, 0.28), 0.17)
    head += box((0.52, 0.16, 0.27), paint.INK, (0, 0.215, 0.28), 0.08)
    head += cylinder(0.018, 0.16, paint.INK, (-0.17, -0.1, 0.58), sides=6)
    head += sphere(0.055, paint.RED_GLOW, (-0.17, -0.1, 0.68), 10)
    for _, x in SIDES:
        head += capsule(0.048, 0.17, paint.CYAN_GLOW, (0.11 * x, 0.265, 0.29), 8)
        head += cylinder(0.13, 0.08, paint.RED).turned(r=90).moved((0.34 * x, 0, 0.28))
    reel = cylinder(0.14, 0.26, paint.INK)
    reel += join(cylinder(0.18, 0.04, paint.YELLOW, (0, 0, z)) for z in (-0.14, 0.14))
    chest = box((0.54, 0.4, 0.4), paint.RED, (0, 0, 0.19), 0.14)
    chest += reel.turned(r=90).moved((0, -0.27, 0.1)) + ring(0.17, 0.12, paint.TEAL, (0, 0, 0.4))
    joints: dict[str, tuple[str, Triple, Shape]] = {
        "Hips": ("Hero", (0, 0, HIPS), box((0.44, 0.32, 0.2), paint.WHITE, (0, 0, 0.02), 0.08)),
        "Chest": ("Hips", (0, 0, 0.1), chest),
        "Head": ("Chest", (0, 0, 0.41), head),
    }

    def rod(radius: float, length: float) -> Shape:
        return capsule(radius, length + 2 * radius, paint.INK, (0, 0, -length / 2), 10)

    for side, x in SIDES:
        shoulder, cuff = (
            sphere(0.1, paint.RED, sides=12),
            cylinder(0.085, 0.12, paint.RED, sides=12),
        )
        boot = box((0.21, 0.35, 0.17), paint.RED, (0, 0.06, 0.085 - ANKLE), 0.07)
        parent = "Chest"
        for name, place, shape in [
            ("UpperArm", (0.31 * x, 0, 0.29), rod(0.055, ARM) + shoulder),
            ("Forearm", (0, 0, -ARM), rod(0.05, ARM - 0.1) + cuff.moved((0, 0, -0.17))),
            ("Palm", (0, 0, -ARM), sphere(0.095, paint.WHITE, sides=12)),
            ("Thigh", (FOOT_X * x, 0, -0.02), rod(0.075, LEG)),
            ("Shin", (0, 0, -LEG), rod(0.065, LEG) + sphere(0.095, paint.WHITE, sides=12)),
            ("Foot", (0, 0, -LEG), boot),
        ]:
            joints[f"{name}.{side}"] = ("Hips" if name == "Thigh" else parent, place, shape)
            parent = f"{name}.{side}"
    launcher = cylinder(0.115, 0.16, paint.YELLOW, (0, 0, 0.11), top=0.1, sides=12)
    joints["Hand"] = ("Palm.R", (0, 0, 0), launcher)
    parent, at = "Chest", (0.0, -0.2, 0.42)
    for bone in range(SCARF):
        size = (0.17 + 0.015 * bone, 0.075, SCARF_BONE + 0.06)
        cloth = box(size, paint.WHITE if bone == 4 else paint.TEAL, (0, 0, -SCARF_BONE / 2), 0.03)
        joints[name := f"Scarf.{bone}" if bone else "Scarf"] = (parent, at, cloth)
        parent, place = name, (0, 0, -SCARF_BONE)
    return joints


@dataclass
class Pose:
    """Places are in the model's frame, and pairs are left, then right. Angles are degrees."""

    hips: Triple
    """From where they rest."""
    hands: Sequence[Triple]
    feet: Sequence[Triple] = ((-FOOT_X, 0, 0), (FOOT_X, 0, 0))
    """Of the soles."""
    toes: Sequence[float] = (0, 0)
    """Pitch, upward."""
    lean: float = 0
    """Forward, of the hips and again of the chest."""
    twist: float = 0
    head: Triple = (0, 0, 0)
    flutter: tuple[float, float] = (0, 0)
    """Of the scarf: its amplitude, and its phase in turns."""


def _axes(hpr: Triple) -> Floats:
    return np.array([tuple(turn(hpr).xform(tuple(axis))) for axis in np.eye(3)], float)


def _limb(start: Floats, end: Floats, front: Floats, half: float, bend: int) -> list[Floats]:
    """The axes of two bones that reach for `end`, and bend to the `front` or, with -1, away."""
    way = (end - start) / np.linalg.norm(end - start)
    side = np.cross(way, front)
    side /= np.linalg.norm(side)
    angle = bend * np.arccos(min(float(np.linalg.norm(end - start)) / (2 * half), 0.995))
    bones = (way * np.cos(a) + np.cross(side, way) * np.sin(a) for a in (angle, -angle))
    return [np.array([side, np.cross(side, bone), -bone]) for bone in bones]


def _angles(pose: Pose, joints: dict[str, tuple[str, Triple, Shape]]) -> dict[str, Triple]:
    """Each joint's heading, pitch and roll in its parent."""
    axes = {"Hero": np.eye(3), "Hips": _axes((-pose.twist / 2, -pose.lean, 0))}
    axes["Chest"], axes["Head"] = _axes((pose.twist, -2 * pose.lean, 0)), _axes(pose.head)
    hips = np.add(joints["Hips"][1], pose.hips)
    chest = hips + joints["Chest"][1] @ axes["Hips"]
    for (side, x), hand, foot, toe in zip(SIDES, pose.hands, pose.feet, pose.toes, strict=True):
        shoulder = chest + joints[f"UpperArm.{side}"][1] @ axes["Chest"]
        inward = (-0.6 * x, 0.7, 0.6) @ axes["Chest"]  # Elbows point out, back and down.
        upper, lower = _limb(shoulder, np.array(hand), inward, ARM, -1)
        axes |= {f"UpperArm.{side}": upper, f"Forearm.{side}": lower}
        hip = hips + joints[f"Thigh.{side}"][1] @ axes["Hips"]
        ankle = np.add(foot, (0, 0, ANKLE))
        thigh, shin = _limb(hip, ankle, np.cross((1, 0, 0), ankle - hip), LEG, 1)
        axes |= {f"Thigh.{side}": thigh, f"Shin.{side}": shin, f"Foot.{side}": _axes((0, toe, 0))}
    angles: dict[str, Triple] = {}
    for name, (parent, _, _) in joints.items():
        if name in axes:
            rotation = LQuaternionf()
            rotation.set_from_matrix(LMatrix3f(*(axes[name] @ axes[parent].T).ravel()))
            angles[name] = tuple(np.round(np.array(rotation.get_hpr()), 2))
    amplitude, phase = pose.flutter
    for bone, name in enumerate(name for name in joints if name.startswith("Scarf")):
        wave = amplitude * (0.4 + 0.2 * bone) * np.sin(2 * np.pi * (phase - bone / 5))
        angles[name] = (0, round((-75, 20, 25, 12, 5, 0)[bone] + wave, 2), round(wave / 2, 2))
    return angles


def _ease(share: float) -> float:
    share = min(max(share, 0.0), 1.0)
    return share * share * (3 - 2 * share)


def _wave(turns: float) -> float:
    return float(np.sin(2 * np.pi * turns))


def _mirrored(x: float, y: float, z: float) -> list[Triple]:
    return [(-x, y, z), (x, y, z)]


def _idle(phase: float) -> Pose:
    breath = 0.012 * _wave(2 * phase)
    return Pose(
        hips=(0, 0, breath + 0.005),
        hands=_mirrored(0.43, 0.08, 0.5 + breath),
        feet=[(-0.19, 0.05, 0), (0.19, -0.05, 0)],
        twist=4 * _wave(phase),
        head=(20 * _wave(phase), 0, 0),
        flutter=(3, 2 * phase),
    )


def _run(phase: float) -> Pose:
    stride, feet, toes = RUN_SPEED * RUN_TIME, list[Triple](), list[float]()
    for _, x in SIDES:
        own = (phase + (x > 0) / 2) % 1
        ahead, lift, toe = stride * (STANCE / 2 - own), 0.0, 0.0
        if own > STANCE:  # It trails, comes through with a high heel, and reaches out.
            marks = np.linspace(STANCE, 1, 9)
            start = stride * STANCE / 2
            ahead = float(
                np.interp(own, marks, [-start, -0.42, -0.4, -0.24, 0, 0.24, 0.38, 0.39, start])
            )
            lift = float(np.interp(own, marks, [0, 0.2, 0.36, 0.36, 0.27, 0.24, 0.2, 0.12, 0]))
            toe = float(np.interp(own, marks, [0, -50, -85, -80, -45, -5, 20, 20, 0]))
        feet.append((0.14 * x, ahead, lift))
        toes.append(toe)
    swing, bounce = _wave(phase + 0.3), -np.cos(4 * np.pi * (phase - STANCE / 2))
    return Pose(
        hips=(0, 0, 0.045 * bounce - 0.07),
        hands=[(0.4 * x, 0.14 + 0.34 * x * swing, 0.7 + 0.12 * x * swing) for _, x in SIDES],
        feet=feet,
        toes=toes,
        lean=10,
        twist=14 * swing,
        head=(0, -6, 0),
        flutter=(11, 2 * phase),
    )


def _jump(phase: float) -> Pose:
    up = _ease(phase / 0.6)
    return Pose(
        hips=(0, 0, 0.04),
        hands=[(-0.5, -0.1 - 0.15 * up, 0.7), (0.48, 0.3 - 0.1 * up, 0.95 + 0.55 * up)],
        feet=[(-0.15, 0.2 * up, 0.05 + 0.27 * up), (0.15, -0.1 - 0.1 * up, 0.04 + 0.04 * up)],
        toes=(-20, -50),
        lean=2 - 4 * up,
        twist=10 * up,
        head=(0, 10, 0),
    )


def _fall(phase: float) -> Pose:
    flail = _wave(phase)
    return Pose(
        hips=(0, 0, 0.02),
        hands=[
            (0.72 * x, 0.05 + 0.1 * x * flail, 1.3 + 0.06 * _wave(phase + 0.25)) for _, x in SIDES
        ],
        feet=[(0.2 * x, -0.12 * x * flail, 0.12 + 0.05 * x * flail) for _, x in SIDES],
        toes=(-25, -25),
        lean=4,
        head=(0, -14, 0),
        flutter=(12, 2 * phase),
    )


def _land(phase: float) -> Pose:
    squat = 1 - _ease((phase - 0.35) / 0.65) * 0.6
    return Pose(
        hips=(0, -0.06 * squat, -0.26 * squat),
        hands=_mirrored(0.52, 0.28 * squat, 0.58 - 0.2 * squat),
        feet=[(-0.21, 0.05, 0), (0.21, -0.05, 0)],
        lean=14 * squat,
        head=(0, -8 * squat, 0),
    )


def _on_rope(heights: Sequence[float], away: Sequence[float], kick: float, phase: float) -> Pose:
    """The body hangs behind the rope, with the feet either side of it."""
    return Pose(
        hips=(0, -0.36, 0),
        hands=[(off * x, 0, z) for (_, x), z, off in zip(SIDES, heights, away, strict=True)],
        feet=[(0.13 * x, -0.08 + 0.05 * x * kick, 0.16 + 0.1 * x * kick) for _, x in SIDES],
        toes=(10, 10),
        lean=-1,
        head=(0, 18, 0),
        flutter=(9, 3 * phase),
    )


def _hang(phase: float) -> Pose:
    return _on_rope((1.38, 1.2), (0, 0), 0.4 * _wave(phase), phase)


def _climb(phase: float) -> Pose:
    stroke, heights, away = CLIMB_SPEED * CLIMB_TIME / 2, list[float](), list[float]()
    for _, x in SIDES:
        own = 2 * ((phase + (x < 0) / 2) % 1)
        heights.append(1.38 - stroke * (own if own < 1 else 1 - _ease(own - 1)))
        away.append(0.0 if own < 1 else 0.16 * _wave((own - 1) / 2))
    return _on_rope(heights, away, _wave(phase), phase * 2 / 3)


def _dash(phase: float) -> Pose:
    return Pose(
        hips=(0, -0.15, 0.1),
        hands=[(-0.45, -0.3, 0.85), (0.3, 0.72, 1.15)],
        feet=[(-0.13, -0.2, 0.32), (0.13, -0.55, 0.3 + 0.03 * _wave(phase))],
        toes=(-60, -95),
        lean=26,
        twist=16,
        head=(0, -12, 0),
        flutter=(10, phase),
    )


def _ledge(phase: float) -> Pose:
    """The hands stay on the edge as the body rises past it, and a knee comes up and over."""
    pull, knee = _ease(phase / 0.65), _ease((phase - 0.25) / 0.35) - _ease((phase - 0.7) / 0.3)
    bow = _ease(phase / 0.5) - 0.7 * _ease((phase - 0.7) / 0.3)
    return Pose(
        hips=(0, -0.05 * bow, -0.2 * bow),
        hands=_mirrored(0.36, 0.42 - 0.1 * pull, 1.3 - 0.95 * pull),
        feet=[(-0.17, -0.15 * knee, 0), (0.19, 0.25 * knee, 0.2 * knee)],
        toes=(-30 * knee, 0),
        lean=17 * bow,
        head=(0, 15 - 25 * bow, 0),
    )


CLIPS: dict[str, tuple[Callable[[float], Pose], float]] = {
    "idle": (_idle, 4.0),
    "run": (_run, RUN_TIME),
    "jump": (_jump, 0.3),
    "fall": (_fall, 0.6),
    "land": (_land, 0.25),
    "hang": (_hang, 1.5),
    "climb": (_climb, CLIMB_TIME),
    "dash": (_dash, 0.25),
    "ledge": (_ledge, 0.4),
}
REST = Pose(hips=(0, 0, 0), hands=[(-0.45, 0.05, 0.5), (0.58, 0.17, 1.38)])


def build() -> Model:
    model, joints = Model(), _joints()
    nodes, rest = {"Hero": model.node("Hero")}, _angles(REST, joints)
    for name, (parent, place, shape) in joints.items():
        nodes[name] = model.node(
            name, shape, place, rest.get(name, (0, 0, 0)), parent=nodes[parent]
        )
    for clip, (pose_at, seconds) in CLIPS.items():
        phases = np.linspace(0, 1, 49 if clip in ("idle", "run") else 25)
        poses = [pose_at(phase) for phase in phases]
        frames = [_angles(pose, joints) for pose in poses]
        places = [np.add(joints["Hips"][1], pose.hips) for pose in poses]
        model.key(clip, nodes["Hips"], phases * seconds, at=places)
        for name in rest:
            model.key(clip, nodes[name], phases * seconds, hpr=[frame[name] for frame in frames])
    return model
