"""Runs inside Blender: followers that are animated in every way at once, by a seed."""

import random

import bpy


def tangle(seed, count, box, empty, key, attach, assign):
    """Followers that touch nothing, so that each must keep to its keys. The rest of the arguments
    are from blender_scenes.py."""
    chance, scene = random.Random(seed), bpy.context.scene
    first, last = scene.frame_start, scene.frame_end

    def three(low, high):
        return [chance.uniform(low, high) for _ in range(3)]

    def keyed(obj, path, spread):
        now = list(getattr(obj, path))
        later = [value + change for value, change in zip(now, three(-spread, spread), strict=True)]
        key(obj, path, (first, now), (last, later))
        return obj

    def layers(obj):
        data = keyed(obj, "location", 0.5).animation_data
        track = data.nla_tracks.new()
        track.strips.new("Base", first, data.action)
        data.action, track.is_solo = None, chance.random() < 0.3
        keyed(obj, "location", 0.3)
        data.action_blend_type = chance.choice(["COMBINE", "ADD", "REPLACE"])
        data.action_influence = chance.choice([0.5, 1])

    def driver(obj):
        path = chance.choice(["location", "delta_location", "rotation_euler"])
        obj.driver_add(path, 0).driver.expression = f"sin((frame - {first}) / 20) / 2"

    def constraint(obj):
        kind = chance.choice(["COPY_LOCATION", "COPY_ROTATION", "DAMPED_TRACK", "CHILD_OF"])
        target = keyed(empty("Target", (0, 0, 9)), "location", 0.5)
        target.hide_viewport = chance.random() < 0.5
        assign(obj.constraints.new(kind), target=target, influence=0.3)

    def parent(obj):
        above = box("Parent", three(0.5, 2), three(-1, 1))
        above.rotation_euler, above.scale.x = (
            three(-1, 1),
            above.scale.x * chance.choice([1, 1, -1]),
        )
        if chance.random() < 0.6:
            keyed(keyed(above, "rotation_euler", 0.4), "location", 0.5)
        if chance.random() < 0.3:
            chance.choice([driver, parent])(above)
        how = chance.choice(["kept", "kept", "plain", "vertex"])
        if how == "kept":
            attach(obj, above)
        else:
            assign(obj, parent=above, parent_type="VERTEX" if how == "vertex" else "OBJECT")

    ways = [
        lambda obj: keyed(obj, "rotation_euler", 0.8),
        lambda obj: keyed(obj, "delta_location", 0.5),
        lambda obj: keyed(obj, "delta_rotation_euler", 0.5),
        layers,
        driver,
        constraint,
        parent,
        parent,
    ]
    made = []
    for index in range(count):
        obj = box(f"Thing{index}", three(0.2, 0.8), three(-1, 1), "FOLLOWER")
        obj.rotation_euler = three(-1, 1)
        for way in chance.sample(ways, 4):
            way(obj)
        if made and not obj.parent and chance.random() < 0.5:
            attach(obj, chance.choice(made))
        for other in made:
            obj.followrig.add_follow_ignore = other
        made.append(obj)
    return made
