"""How a bake is shown: by a last constraint on each object or bone, which copies a hidden Empty.

That *stand-in* holds the keys. The animator's own actions, drivers and constraints are left alone,
so it does not matter how the object was animated, and keys that they set go where they always do.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import bpy

from followrig.app.addon.bake import muting, version_1
from followrig.app.addon.bake.curves import discard_actions
from followrig.app.addon.settings import OVERRIDABLE

NAME = "followrig bake"
"""Of the constraints, and of the collection that holds all that a bake makes."""
_MADE, _VERSION = "followrig_made", 2
"""A custom property of each object and collection that a bake makes: the version of its kind."""


class Override(NamedTuple):
    bone: str
    """Or "" for the object."""
    stand_in: Any
    when: str
    """A driver's expression for the frames on which it acts, or "" for all."""
    adds: bool = False
    """Whether it turns and moves the bone from its own pose, and does not replace that."""
    place: int | None = None
    influence: float = 1.0
    mute: bool = False


class Pause(NamedTuple):
    """Of an IK constraint, which Blender solves after all others. Its work is in the bake."""

    bone: str
    constraint: str
    when: str


class Take(NamedTuple):
    """One object's bake. It may have several ranges of frames."""

    overrides: list[Override]
    pauses: list[Pause]


def is_ours(thing: Any) -> bool:
    """Whether a bake made this object or collection."""
    return _MADE in thing


def is_showing(obj: Any) -> bool:
    return any(_constraints(obj)) or version_1.is_showing(obj)


def is_kept(obj: Any) -> bool:
    return bool(obj.followrig_bake.kept and is_showing(obj))


def add(scene: Any, name: str, data: Any = None) -> Any:
    """A new object in the bake's collection."""
    collection = next(filter(is_ours, scene.collection.children_recursive), None)
    if collection is None:
        collection = bpy.data.collections.new(NAME)
        collection[_MADE] = _VERSION
        scene.collection.children.link(collection)
    obj = bpy.data.objects.new(name, data)
    obj[_MADE] = _VERSION
    collection.objects.link(obj)
    return obj


def put_on(obj: Any, take: Take) -> None:
    mutes: dict[str, list[str]] = {}
    for one in take.overrides:
        constraints = _owner(obj, one.bone).constraints
        constraint = constraints.new("COPY_TRANSFORMS")
        constraint.name, constraint.target, constraint.show_expanded = NAME, one.stand_in, False
        constraint.influence, constraint.mute = one.influence, one.mute
        constraint.owner_space = "LOCAL" if one.bone else "WORLD"
        constraint.mix_mode = "BEFORE_SPLIT" if one.adds else "REPLACE"
        if one.place is not None and one.place < len(constraints) - 1:
            constraints.move(len(constraints) - 1, one.place)
        if one.when:
            mutes[constraint.path_from_id("mute")] = [f"not ({one.when})"]
    for pause in take.pauses:
        constraint = _owner(obj, pause.bone).constraints[pause.constraint]
        mutes.setdefault(constraint.path_from_id("mute"), []).append(pause.when)
    muting.drive(obj, {path: " or ".join(whens) for path, whens in mutes.items()})


def take_off(obj: Any, chosen: Callable[[Override | Pause], bool] = lambda _: True) -> Take:
    """The parts that are chosen. Their stand-ins stay until `sweep`."""
    overrides, pauses = _take_all_off(obj)
    stay = Take([o for o in overrides if not chosen(o)], [p for p in pauses if not chosen(p)])
    put_on(obj, stay)
    return Take([*filter(chosen, overrides)], [*filter(chosen, pauses)])


def during(when: str) -> Callable[[Override | Pause], bool]:
    """Chooses the ranges that a bake of these frames replaces."""
    return lambda part: muting.overlap(part.when, when)


def _take_all_off(obj: Any) -> Take:
    take, mutes = Take([], []), muting.remove(obj)
    for bone, constraint in list(_constraints(obj))[::-1]:
        constraints = _owner(obj, bone).constraints
        driven = mutes.pop(constraint.path_from_id("mute"), None)
        override = Override(
            bone,
            constraint.target,
            driven[len("not (") : -1] if driven else "",
            constraint.mix_mode != "REPLACE",
            constraints.find(constraint.name),
            constraint.influence,
            constraint.mute,
        )
        take.overrides.insert(0, override)
        constraints.remove(constraint)
    for bone in obj.pose.bones if mutes and obj.pose else ():
        for constraint in bone.constraints:
            if whens := mutes.get(constraint.path_from_id("mute")):
                take.pauses.extend(
                    Pause(bone.name, constraint.name, w) for w in whens.split(" or ")
                )
                constraint.mute = False
    return take


def lifted(objects: Iterable[Any], when: str = muting.ALWAYS) -> contextlib.ExitStack:
    """Takes off their bakes of these frames. Closing the result puts them on again."""
    with contextlib.ExitStack() as undo:
        for obj in objects:
            if not obj.library and (is_showing(obj) or muting.is_driven(obj)):
                undo.callback(put_on, obj, take_off(obj, during(when)))
                if version_1.is_showing(obj):
                    version_1.take_off(bpy.context.scene, obj, undo)
        return undo.pop_all()


def sweep(scene: Any, ropes: Iterable[Any] = ()) -> list[str]:
    """Deletes `ropes`, and the stand-ins that nothing uses. Names the actions that it spares."""
    used = set()
    objects = (obj for one in bpy.data.scenes for obj in one.objects)
    for stand_in in (constraint.target for obj in objects for _, constraint in _constraints(obj)):
        while stand_in:
            used.add(stand_in)
            stand_in = stand_in.parent
    idle = [o for o in scene.objects if is_ours(o) and o.type == "EMPTY" and o not in used]
    idle += ropes
    curves = [obj.data for obj in idle if obj.data and obj.data.users == 1]
    spared = discard_actions([*idle, *curves])
    bpy.data.batch_remove([*idle, *curves])
    for collection in list(filter(is_ours, scene.collection.children_recursive)):
        if not (collection.objects or collection.children):
            bpy.data.collections.remove(collection)
    return spared


def settle_simulation(scene: Any) -> None:
    """Blender's own simulation would overrule a bake, so it is off while any is shown."""
    world, record = scene.rigidbody_world, scene.followrig
    if any(map(is_showing, scene.objects)):
        if world and world.enabled:
            world.enabled, record.was_simulating = False, True
    elif record.was_simulating:
        record.property_unset("was_simulating")
        if world:
            world.enabled = True


def _owner(obj: Any, bone: str) -> Any:
    return obj.pose.bones[bone] if bone else obj


def _constraints(obj: Any) -> Iterator[tuple[str, Any]]:
    for owner in (obj, *(obj.pose.bones if obj.pose else ())):
        for one in owner.constraints:
            if one.type == "COPY_TRANSFORMS" and (
                is_ours(one.target) if one.target else one.name.startswith(NAME)
            ):
                yield "" if owner == obj else owner.name, one


class FollowrigBake(bpy.types.PropertyGroup):
    __annotations__ = {
        "kept": bpy.props.BoolProperty(
            description="Later bakes leave this one as it is", options=set(), **OVERRIDABLE
        ),
        "drivers": bpy.props.StringProperty(**OVERRIDABLE),  # See `muting.restore`.
        # What a bake of 0.2 has displaced:
        "action": bpy.props.PointerProperty(type=bpy.types.Action),
        "before": bpy.props.StringProperty(),
    }


def register() -> None:
    bpy.utils.register_class(FollowrigBake)
    bpy.types.Object.followrig_bake = bpy.props.PointerProperty(type=FollowrigBake, **OVERRIDABLE)


def unregister() -> None:
    del bpy.types.Object.followrig_bake
    bpy.utils.unregister_class(FollowrigBake)
