"""The stored format of snapshots: every record's tag, and the names of its fields.

These names are in players' saved games, and owe nothing to the code's.

- To rename a class, do nothing here. To rename its field, write `@saved(tag, stored="new")`.
- To add a field, declare it and give it a default, which older saves then get.
- To drop a field, move its name to `dropped`. A `warm` one is simply deleted.
- To change what a field means, drop it and add another, or convert it in a migration.
"""

from typing import NamedTuple


class Fields(NamedTuple):
    """Each is a list of names, with spaces between."""

    kept: str = ""
    """What a player would notice. Every later release must understand it."""
    warm: str = ""
    """The solver's warm-start data, which a release that does not know it ignores."""
    dropped: str = ""
    """What older saves hold, and nothing reads any more."""


_ANY_DRIVE = "lost_distance lost_time when_lost dead_zone"
_WALKER = (
    "height radius mass step_height max_slope run_speed ground_acceleration air_acceleration"
    " air_brake slide_deceleration turn_time jump_height jump_cut coyote_time jump_buffer"
    " fall_gravity apex_gravity apex_speed ledge_reach ledge_speed crash_speed max_air_speed"
    " boost_fade crouch_height push_force"
)

FORMAT: dict[str, Fields] = {
    # The whole
    "snapshot": Fields(
        "rate axes steps extra node_keys node_labels birthplaces thing_keys thing_labels made built"
        " numbered parts spawns world bodies things systems"
    ),
    "spawn": Fields("name values made"),
    "systems": Fields("clock targets props followers in_hand springs contacts"),
    # The world and its bodies
    "world": Fields(
        "spare frame_end clock_time behind gravity smoothing waking forces filters controllers"
        " kinematics vehicles level",
        warm="sweeps",
    ),
    "bodies": Fields("table", warm="impulses constraint_order"),
    "bodies.table": Fields("poses odd_poses motion kinematic awake may_sleep calm_time"),
    "smoothing": Fields("nodes way_back"),
    "waking": Fields("gravity moved stirred arrived"),
    "controllers": Fields("transforms stepped"),
    "kinematic": Fields("seen stepped lag by_frame by_step teleported still"),
    "pace": Fields("velocity measured"),
    "move": Fields("shift turn"),
    "level": Fields("arrivals flights", warm="impulses"),
    "contacts": Fields("everything heard nodes touches"),
    "trigger": Fields("place state"),
    "trigger.state": Fields("pose moved_at pace inside"),
    # Actors and intervals
    "clock": Fields("intervals playing"),
    "interval": Fields("calls playing going stage t rate time"),
    "actor": Fields("place clips"),
    "actor.clip": Fields("playback frame rate weight blending"),
    "actor.playback": Fields("mode first last progress time"),
    # Rigs
    "rig": Fields("timeline place"),
    "rig.placements": Fields("rigs poses speeds drift"),
    "rig.wiring": Fields("state fits"),
    "rig.wiring.state": Fields("placement started cued starts"),
    "timeline": Fields("layers started heard fresh finishing"),
    "timeline.layer": Fields(
        "clips duration loop ping_pong since reading speed paused fade faded root"
    ),
    "timeline.root_motion": Fields("nodes up start origin heading travel turn veer"),
    # Targets and followers
    "address.node": Fields("landmark names twins"),
    "address.clip": Fields("rig node hides"),
    "address.joint": Fields("actor joint"),
    "bindings": Fields("places rows poses mounts"),
    "followers": Fields(
        "settings bindings awake asleep scales ridden impulses passages", warm="ties"
    ),
    "followers.settings": Fields(
        "bodies internal drives drive_places numbers targets target_places holders owners offsets"
        " through_level hinges"
    ),
    "followers.awake": Fields("nodes running drowsy joining"),
    "followers.asleep": Fields("nodes rows"),
    "followers.passage": Fields("whole_level passed solid home"),
    "followers.watched": Fields("node velocity recent time_left"),
    "followers.tie": Fields("other joined borne"),
    "drive": Fields(
        f"{_ANY_DRIVE} frequency damping_ratio max_speed max_acceleration max_force"
        " max_angular_speed max_angular_acceleration max_torque catch_up_speed"
        " catch_up_acceleration catch_up_angular_speed catch_up_angular_acceleration feed_forward"
        " gravity_compensation load_compensation position_weights rotation_weights jump_speed"
        " rotation_yields"
    ),
    "drive.classic": Fields(f"{_ANY_DRIVE} max_velocity"),
    # Joints
    "joint": Fields("angle broken breaking readings frames limits motors ends", warm="lags"),
    "joint.ends": Fields("first second collide name"),
    "joint.limit": Fields("axes low high stiffness damping cone_axis"),
    "joint.motor": Fields("axis position speed stiffness damping max_force per_mass"),
    # Tethers and ropes
    "tether": Fields("settings state attached anchor ends", warm="solver"),
    "tether.ends": Fields("body point anchor"),
    "tether.settings": Fields("winch_speed winch_force frequency damping_ratio break_tension wrap"),
    "tether.state": Fields("route length paid_out travel tension"),
    "tether.route": Fields("anchor body bends"),
    "tether.bend": Fields("point edge outward node gap shift"),
    "tether.solver": Fields("warm_start rows"),
    "tether.warm_start": Fields("impulse resistance pressure easing"),
    "attachment": Fields("sample point arm target"),
    "attachment.sample": Fields("position velocity stepped"),
    "drawn_rope": Fields("look radius color tether bodies"),
    "drawn_rope.look": Fields("time line wave tail_length tail"),
    "drawn_rope.tail": Fields("points velocity"),
    "pendulum": Fields("cooldowns settings state scripted physical pivot look riders"),
    "pendulum.rider": Fields("walker foreign hand"),
    "pendulum.settings": Fields(
        "mode amplitude rate pump_acceleration max_angle climb_speed boost lift cooldown"
        " damping_ratio"
    ),
    "pendulum.state": Fields("loose straight pump climb last_climb pivot_velocity rider"),
    "pendulum.loose": Fields("length way last_way turning"),
    "pendulum.cooldown": Fields("until leaving"),
    "pendulum.script": Fields("distance along up amplitude rate start phase stray"),
    "pendulum.scripted": Fields("script may_sleep borrowed"),
    "pendulum.borrowed": Fields("drive strength control_point target"),
    # Characters
    "walker": Fields("settings state up rope"),
    "walker.settings": Fields(_WALKER),
    "walker.state": Fields(
        "facing support locomotion action wish climb ledge impact down rising stumbling"
        " aim ducks crouching",
        dropped="teleports",
    ),
    "walker.facing": Fields("forward heading upright"),
    "walker.support": Fields("platform pose yaw ground hooked"),
    "walker.locomotion": Fields(
        "grounded lift rise ground_velocity nudge sliding stagger sunk landed jumped overspeed"
        " since_ground since_press rising jump_cut strain"
    ),
    "walker.strain": Fields("load effort against time_left"),
    "walker.action": Fields("name time pace rope_length"),
    "walker.ledge": Fields("top inward time_left"),
    "spot": Fields("body point"),
    "course": Fields("reached respawns time"),
    "grapple": Fields("walker state swing tether look"),
    "grapple.settings": Fields(
        f"{_WALKER} hook_range hook_speed retract_speed aim_assist rope spring_stiffness"
        " spring_damping return_speed wrap take_up_slack min_length reel_speed pull_speed reel_spin"
        " swing_catch swing_assist reel_assist steering steer_acceleration steer_time release_boost"
        " dash_speed dash_cooldown dash_time air_dashes"
    ),
    "grapple.state": Fields("hook queued dashed_at dashes"),
    "grapple.hook": Fields("tip last_tip way mark stage flown"),
    "grapple.swing": Fields("anchor plane steering_plane assisted caught met_at"),
    # Limbs
    "limbs": Fields("state place"),
    "limbs.state": Fields(
        "stance time interval by_frame strength plant_feet reaches look gaze hold"
    ),
    "limbs.stance": Fields(
        "feet fresh weight uneven lift lift_rate pitch origin forward hips speed travel clip frame"
        " ascent rearing"
    ),
    "limbs.foot": Fields(
        "planted shift rate level normal twist pitch contact keyed local held carried foothold"
        " toe trail knee toes shuffle platform platform_pose"
    ),
    "limbs.foothold": Fields("point normal overhang tiptoe ball raised expected"),
    "limbs.goal": Fields("joint target rotation wanted progress strength pose"),
    "limbs.hold": Fields("hanging climbing pivot edge inward"),
    # Ragdolls and spring bones
    "ragdoll": Fields("state place carrier bindings names centres tied"),
    "ragdoll.state": Fields(
        "parts joints carrier toughness enabled driven fresh may_sleep escape clip waiting_clips"
        " get_up_clips resume assist shove bumped stumble resting rise"
    ),
    "ragdoll.parts": Fields(
        "pivot pivot_set strength level weakness flinch healing target before depth"
        " down grip limp drift ground lying still standing haste blend",
        dropped="assumed_depth",
    ),
    "ragdoll.joints": Fields("held"),
    "ragdoll.carrier": Fields("pose velocity", dropped="teleports"),
    "ragdoll.stumble": Fields(
        "feet ground surplus time last_group planted calm bumped push falling landed over"
    ),
    "ragdoll.foot": Fields("swing start goal parts points load normal friction"),
    "ragdoll.rise": Fields("poses offsets durations normal time clip"),
    "ragdoll.escape": Fields("least_gap waited passing"),
    "springs": Fields("state settings radii place"),
    "springs.settings": Fields("frequency damping_ratio gravity wind drag max_angle radius"),
    "springs.state": Fields("bones frames group"),
    "springs.bones": Fields(
        "turn last_turn aim keyed_aim swing tip keyed_tip keyed_velocity strength blend"
    ),
    "springs.frames": Fields("read drift stepped"),
    "springs.group": Fields("pace teleported quiet floor floor_due gravity"),
}
