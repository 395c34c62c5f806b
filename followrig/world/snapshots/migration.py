"""Opens snapshots of version 1. No other file knows that format.

Version 1 was a tuple of eleven parts. A record was a class's name, then its fields' names and
values, and many states were bare tuples. Every name and layout in this file is frozen.
"""

import ast
import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from followrig.base.saved import TAG, split_rows
from followrig.world.saved import split_key
from followrig.world.simulation import Simulation
from followrig.world.snapshots.content import Content

Record = dict[str, Any]

_TAGS = {
    "Action": "walker.action",
    "Bend": "tether.bend",
    "BindingStates": "bindings",
    "BodyTable": "bodies.table",
    "CarrierState": "ragdoll.carrier",
    "CharacterState": "walker.state",
    "ClassicDrive": "drive.classic",
    "ClipState": "actor.clip",
    "Cooldown": "pendulum.cooldown",
    "Drive": "drive",
    "Escape": "ragdoll.escape",
    "Facing": "walker.facing",
    "FollowerSettings": "followers.settings",
    "GrappleSettings": "grapple.settings",
    "GrappleState": "grapple.state",
    "Hook": "grapple.hook",
    "IntervalState": "interval",
    "JointState": "ragdoll.joints",
    "KinematicState": "kinematic",
    "LastSample": "attachment.sample",
    "Layer": "timeline.layer",
    "LedgeClimb": "walker.ledge",
    "Locomotion": "walker.locomotion",
    "LooseRope": "pendulum.loose",
    "Move": "move",
    "Pace": "pace",
    "PartState": "ragdoll.parts",
    "PendulumState": "pendulum.state",
    "Playback": "actor.playback",
    "Progress": "course",
    "RagdollRecord": "ragdoll",
    "RagdollState": "ragdoll.state",
    "RootMotion": "timeline.root_motion",
    "RopeLook": "drawn_rope.look",
    "RopeSettings": "pendulum.settings",
    "Route": "tether.route",
    "SavedJoint": "joint",
    "Script": "pendulum.script",
    "SensorState": "trigger.state",
    "Spot": "spot",
    "SpringBoneState": "springs.bones",
    "SpringFrames": "springs.frames",
    "SpringGroupState": "springs.group",
    "SpringSettings": "springs.settings",
    "SpringState": "springs.state",
    "Support": "walker.support",
    "SwingState": "grapple.swing",
    "Tail": "drawn_rope.tail",
    "TetherSettings": "tether.settings",
    "TetherState": "tether.state",
    "Tie": "followers.tie",
    "WakingState": "waking",
    "WalkerSettings": "walker.settings",
    "WarmStart": "tether.warm_start",
    "WiringState": "rig.wiring.state",
}
_DROPPED_SYSTEMS = ("MeshLevels", "Sweeps")
"""They held only what the solver finds again."""

_RUNNING = dict.fromkeys(("expected", "last", "fed", "pushed", "trim", "base", "status"), 6)
_POLLED = {"pose": 12, "velocity": 6, "speed": 2, "travel": 6}
_POLLED |= {"clock_velocity": 6, "clock_speed": 2, "clocked": 6}
_TOUCH = {"point": 3, "normal": 3, "impulse": 3, "speed": 1, "hit_steps": 1, "apart_steps": 1}
_WHEEL = (
    *("steering", "engine_force", "brake", "rotation", "delta_rotation"),
    *("skid_info", "wheels_suspension_force", "world_transform"),
)
_RAGDOLL = re.compile(r"the ragdoll of (\d+) parts and (\d+) joints from (.*)", re.DOTALL)


def from_version_1(tree: Sequence[Any]) -> Record:
    rate, axes, steps, node_ids, node_labels, _, labels, world, bodies, things, systems = tree
    states = {name: _tagged(state) for name, state in systems if name not in _DROPPED_SYSTEMS}
    saved_bodies = _record("bodies", "table ~impulses ~constraint_order", _tagged(bodies))
    roster = [(label, *_thing(label, _tagged(s))) for label, s in zip(labels, things, strict=True)]
    for _, (_, label, state) in _items(states["Clock"][1]) if "Clock" in states else ():
        roster.append((label, "actor", _record("actor", "place clips", state)))

    keys, thing_labels, ragdolls = [], [], []
    for place, (label, kind, state) in enumerate(roster):
        keys.append(f"{kind} {-1 - place}")  # No present thing has such a key: see `identify`.
        if kind == "ragdoll" and (found := _RAGDOLL.fullmatch(label)):
            ragdolls.append((keys[-1], int(found[1]), found[3], state))
            label = f"the ragdoll of {found[2]} joints"
        thing_labels.append(label)
    node_keys = _node_keys(node_ids.tolist(), node_labels, ragdolls, saved_bodies)
    numbers = [split_key(key)[2] for key in node_keys if key.startswith("body")]
    made = _dict({"body": max(numbers, default=-1) + 1})
    return {
        TAG: "snapshot",
        "rate": rate,
        "axes": axes,
        "steps": steps,
        "node_keys": node_keys,
        "node_labels": node_labels,
        "birthplaces": [0] * len(node_keys),
        "thing_keys": keys,
        "thing_labels": thing_labels,
        "numbered": False,
        "things": [state for _, _, state in roster],
        "made": made,
        "built": made,
        "parts": _dict({}),
        "spawns": _dict({}),
        "world": _world(_tagged(world)),
        "bodies": saved_bodies,
        "systems": {TAG: "systems"} | dict(map(_system, states, states.values())),
        "extra": None,
    }


def identify(content: Content, sim: Simulation) -> Content:
    """Give a migrated snapshot the keys that its things have in this world.

    Version 1 paired things that had the same labels in the same order, whatever had come and gone.
    So does this, except where the bodies' numbers show that pairing to be wrong.
    """
    register = sim.saved
    present = {
        thing: (f"{thing.kind} {thing.label}", own)
        for thing, own in register.things.items()
        if thing not in register.owners
    }
    kinds = [split_key(key)[1] for key in content.thing_keys]
    names = [f"{kind} {label}" for kind, label in zip(kinds, content.thing_labels, strict=True)]
    things = _in_order(dict(zip(content.thing_keys, names, strict=True)), present.values())

    saved = dict(zip(content.node_keys, content.node_labels, strict=True))
    parts = {key: key.partition(":") for key in saved if ":" in key}
    saved = {key: label for key, label in saved.items() if key not in parts}
    here = [
        (repr(node.name), own)
        for node, own in register.nodes.items()
        if node not in register.owners and ":" not in own.key
    ]
    numbered = {own.key: own for label, own in here if saved.get(own.key) == label}
    nodes = numbered
    if len(numbered) < len(saved):
        nodes = _in_order(saved, here)
        if any(nodes.get(key, own) is not own for key, own in numbered.items()):
            nodes = numbered

    def node_key(place: int, key: str) -> str:
        if key in parts:
            owner, _, part = parts[key]
            return f"{things[owner].key}:{part}" if owner in things else key
        return nodes[key].key if key in nodes else f"body {-1 - place}"

    def labels(found: Mapping[str, Any], keys: list[str], own: list[str]) -> list[str]:
        return [found[k].label if k in found else label for k, label in zip(keys, own, strict=True)]

    made = content.made if len(numbered) == len(saved) else _dict({})
    return dataclasses.replace(
        content,
        node_keys=[node_key(place, key) for place, key in enumerate(content.node_keys)],
        node_labels=labels(nodes, content.node_keys, content.node_labels),
        thing_keys=[things[key].key if key in things else key for key in content.thing_keys],
        thing_labels=labels(things, content.thing_keys, content.thing_labels),
        made=made,
        built=made,
    )


def _in_order(saved: Mapping[str, str], present: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """By saved key, the present identity. Those of a label pair up only if they are as many."""
    groups = defaultdict[str, tuple[list[str], list[Any]]](lambda: ([], []))
    for key, label in saved.items():
        groups[label][0].append(key)
    for label, identity in present:
        groups[label][1].append(identity)
    even = [group for group in groups.values() if len(group[0]) == len(group[1])]
    return {key: identity for group in even for key, identity in zip(*group, strict=True)}


def _node_keys(
    ids: list[int], labels: list[str], ragdolls: list[tuple[str, int, str, Record]], bodies: Record
) -> list[str]:
    """A ragdoll's parts had consecutive ids, from that of the part which its label names."""
    joined = set(bodies["~constraint_order"][:, :2].ravel().tolist())
    keys, starts, place = dict[int, str](), list[tuple[int, int]](), 0
    for owner, count, root, state in ragdolls:
        places = range(place, len(ids))
        first = next((p for p in places if labels[p] == root and (p in joined or count == 1)), None)
        if first is None:
            state["names"] = None
            continue
        names, place = list[str | None]([None] * min(count, 2**16)), first
        while place < len(ids) and 0 <= ids[place] - ids[first] < len(names):
            name = names[ids[place] - ids[first]] = ast.literal_eval(labels[place])
            keys[place], place = f"{owner}:{name}", place + 1
        state["names"] = ["list", *names]
        starts.append((ids[first], count))
    first_controller = min(ids, default=0)
    for place, number in enumerate(ids):
        if number < 0:
            keys[place] = f"controller {number - first_controller}"
        elif place not in keys:
            keys[place] = f"body {number - sum(n for start, n in starts if start < number)}"
    return [keys[place] for place in range(len(ids))]


def _tagged(tree: Any) -> Any:
    """With each class's record under its tag. Bare tuples stay as they were."""
    if isinstance(tree, dict):
        values = {k: ["tuple", *v] if isinstance(v, list) else v for k, v in tree["values"]}
        return {TAG: _TAGS[tree["settings"]]} | values
    if not isinstance(tree, list):
        return tree
    if tree[0] not in _TAGS:
        return [tree[0], *map(_tagged, tree[1:])]
    record = {TAG: _TAGS[tree[0]]} | dict(zip(tree[1::2], map(_tagged, tree[2::2]), strict=True))
    if record[TAG] == "bindings":
        record["rows"] = _rows(record["rows"], _POLLED)
    return record


def _world(state: list[Any]) -> Record:
    _, times, gravity, smoothing, host = state
    record = _record("world", "spare frame_end clock_time behind", times) | dict(_items(host))
    vehicles = [
        [
            "tuple",
            chassis,
            ["list", *(_dict(dict(zip(_WHEEL, w[1:], strict=True))) for w in wheels)],
        ]
        for _, chassis, (_, *wheels) in record["vehicles"][1:]
    ]
    return record | {
        "gravity": gravity,
        "smoothing": _record("smoothing", "nodes way_back", smoothing),
        "controllers": _record("controllers", "transforms stepped", record["controllers"]),
        "vehicles": ["list", *vehicles],
    }


def _system(name: str, state: Any) -> tuple[str, Any]:
    match name:
        case "Clock":
            intervals = {f"interval {number - 1}": own for number, own in _items(state[2])}
            playing = ["list", *(f"interval {number - 1}" for number in state[3][1:])]
            return "clock", {TAG: "clock", "intervals": _dict(intervals), "playing": playing}
        case "Targets":
            return "targets", _record("rig.placements", "rigs poses speeds drift", state)
        case "ContactEvents":
            record = _record("contacts", "everything heard nodes touches", state)
            return "contacts", record | {"touches": _rows(state[4].reshape(-1, 12).T, _TOUCH)}
        case "Followers":
            return "followers", _followers(state)
    return {"Props": "props", "Springs": "springs"}[name], state


def _followers(state: list[Any]) -> Record:
    record = _record("followers", "settings bindings awake asleep ~ties scales ridden", state)
    settings = record["settings"]
    settings["targets"] = ["list", *map(_address, settings["targets"][1:])]
    awake = record["awake"] = _record("followers.awake", "nodes running drowsy joining", state[3])
    awake["running"] = _rows(awake["running"], _RUNNING)
    awake["joining"][2::2] = [
        own if own is None else _rows(own, _RUNNING) for own in awake["joining"][2::2]
    ]
    asleep = record["asleep"] = _record("followers.asleep", "nodes rows", state[4])
    asleep["rows"] = _rows(asleep["rows"].reshape(-1, 54).T, {"goal": 12} | _RUNNING)
    return record


def _address(target: Any) -> Any:
    """A target was a rig, None, "lent", or the text that printing it gave."""
    if isinstance(target, list):
        return {TAG: "address.clip", "rig": target, "node": 0, "hides": False}
    if target is None or target == "lent":
        return target
    if found := re.fullmatch(r"JointTarget\((['\"].*['\"])\)", target, re.DOTALL):
        return {TAG: "address.joint", "actor": None, "joint": ast.literal_eval(found[1])}
    return {TAG: "address.node", "landmark": "", "names": ["tuple", *target.split("/")]}


def _thing(label: str, state: Any) -> tuple[str, Any]:
    """Its kind, which only its label told, and its state."""
    match label.split(" ")[1]:
        case "rig":
            timeline = _record("timeline", "layers started heard fresh finishing", state[1])
            return "rig", {TAG: "rig", "timeline": timeline, "place": state[2]}
        case "wiring":
            return "wiring", _record("rig.wiring", "state fits", state)
        case "keyed":
            return "keyed", state
        case "trigger":
            return "trigger", _record("trigger", "place state", state)
        case "joint":
            return "joint", _joint(state)
        case "tether":
            return "tether", _tether(state)
        case "drawn":
            return "drawn_rope", {TAG: "drawn_rope", "look": state}
        case "pendulum":
            return "pendulum", _pendulum(state)
        case "walker":
            return "walker", _record("walker", "settings state up rope", state)
        case "grapple":
            return "walker", _grapple(state)
        case "course":
            return "course", state
        case "ragdoll":
            return "ragdoll", state
    return "springs", _record("springs", "state settings radii place", state)


def _joint(record: Record) -> Record:
    limit = "joint.limit", "axes low high stiffness damping"
    motor = "joint.motor", "axis position speed stiffness damping max_force per_mass"
    return record | {
        "limits": ["list", *(_record(*limit, one) for one in record["limits"][1:])],
        "motors": ["list", *(_record(*motor, one) for one in record["motors"][1:])],
    }


def _tether(state: list[Any]) -> Record:
    record = _record("tether", "settings state attached anchor ~solver", state)
    return record | {
        "anchor": _attachment(record["anchor"]),
        "~solver": _record("tether.solver", "warm_start rows", record["~solver"]),
    }


def _attachment(state: Any) -> Record:
    if isinstance(state, list):
        return _record("attachment", "sample arm target", state)
    return {TAG: "attachment", "sample": state}


def _pendulum(state: list[Any]) -> Record:
    record = _record("pendulum", "cooldowns settings state swing pivot look", state)
    _, scripted, motion = record.pop("swing") or ("tuple", False, None)
    record |= {"pivot": _attachment(record["pivot"]), "scripted": None, "physical": None}
    if scripted:
        swing = record["scripted"] = _record(
            "pendulum.scripted", "script may_sleep borrowed", motion
        )
        if borrowed := swing["borrowed"]:
            swing["borrowed"] = _record(
                "pendulum.borrowed", "drive strength control_point", borrowed
            )
    elif motion:
        record["physical"] = _tether(motion)
    return record


def _grapple(state: list[Any]) -> Record:
    record = _record("grapple", "walker state swing look", state)
    _, swing, tether = record["swing"] or ("tuple", None, None)
    walker = _record("walker", "settings state up rope", record["walker"])
    return record | {"walker": walker, "swing": swing, "tether": tether and _tether(tether)}


def _record(tag: str, fields: str, packed_tuple: Any) -> Record:
    return {TAG: tag} | dict(zip(fields.split(), packed_tuple[1:], strict=True))


def _items(packed_dict: list[Any]) -> list[tuple[Any, Any]]:
    return list(zip(packed_dict[1::2], packed_dict[2::2], strict=True))


def _dict(entries: Mapping[str, Any]) -> list[Any]:
    return ["dict", *(part for item in entries.items() for part in item)]


def _rows(table: Any, heights: Mapping[str, int]) -> list[Any]:
    return _dict(split_rows(np.ascontiguousarray(table), heights))
