"""One character's limbs: brings their state up to date, and bends a pose by it."""

from collections.abc import Callable
from dataclasses import replace
from math import isfinite
from typing import Any

from panda3d.core import LMatrix4f, LPoint3f, NodePath, PandaNode

from followrig.base.events import ignore
from followrig.base.spatial import Array
from followrig.base.vectors import Vector, as_vector, distance, unit
from followrig.bullet.pictures import unsmoothed
from followrig.bullet.queries import is_rigid
from followrig.bullet.reading import is_dynamic, is_solid
from followrig.bullet.transfer import UNKNOWN, net_matrix
from followrig.character.character import Character, Characters
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.joint_target import JointSource
from followrig.skeleton.limbs import goals, holds
from followrig.skeleton.limbs.feet.gait import ClipGait, Playing
from followrig.skeleton.limbs.feet.stance import Stance
from followrig.skeleton.limbs.feet.terrain import GroundFinder
from followrig.skeleton.limbs.layout import LimbLayout
from followrig.skeleton.limbs.state import Goal, LimbsState, PlantingState, SavedLimbs, StanceState
from followrig.skeleton.limbs.two_bone import LimbChain
from followrig.skeleton.posing import PoseStack
from followrig.skeleton.skeleton import Skeleton
from followrig.targets.target import Target, address_of
from followrig.world.belonging.system import Belonging
from followrig.world.simulation import Simulation
from followrig.world.sync.actors import SyncedActor

EASE_TIME = 0.4
"""Seconds in which a limb or the head goes to its goal, or back."""
NUDGE = 0.25
"""Of a limb's length. A point that is this near to the last one is the same goal, moving."""
SLIVER = 5e-4
"""Seconds since the last update, within which a frame needs none of its own."""
LIGHTEST = 15.0
"""Kilograms. A loose body that is lighter is kicked aside, and not trodden on."""

Place = Callable[[NodePath], LMatrix4f]


class Bender:
    kind = "limbs"
    stack: PoseStack
    on_remove: Callable[["Bender"], None] = staticmethod(ignore)
    """These two are set as the system takes it in."""

    def __init__(
        self, sim: Simulation, skeleton: Skeleton, layout: LimbLayout, gaits: dict[str, ClipGait]
    ) -> None:
        self._sim, self.skeleton, self.layout = sim, skeleton, layout
        self.state = LimbsState(StanceState([PlantingState() for _ in layout.feet]), sim.clock_time)
        self.chains = {j: c for c in layout.legs + layout.arms for j in (c.last, *c.ends)}
        """By each joint of their hands and feet."""
        self._stance: Stance | None = None
        if layout.legs:
            playing = Playing(skeleton, gaits, layout.legs[0].knee.top)
            terrain = GroundFinder(sim.bullet, self._is_ground)
            self._stance = Stance(layout, playing, terrain, sim.bodies)
        self.drop_caches()

    @property
    def label(self) -> str:
        return f"the limbs that end at {self.skeleton.names[next(iter(self.chains))]!r}"

    def drop_caches(self) -> None:
        self._ancestors: tuple[PandaNode, ...] = ()
        self._player: Character | None = None
        self._grounds: dict[PandaNode, bool] = {}
        if self._stance:
            self._stance.drop_caches()

    def reach(self, goal: Goal) -> None:
        """Lay a goal over the limb's others, unless it is the last of them over again."""
        chain = self.chains[goal.joint]
        own = [old for old in self.state.reaches if self.chains[old.joint] is chain]
        last = own[-1] if own else None
        if last and (last.joint, last.rotation) == (goal.joint, goal.rotation):
            if isinstance(last.target, Vector) and isinstance(goal.target, Vector):
                length = chain.length(JointArray(self.stack.driver))
                same = distance(last.target, goal.target) < NUDGE * length
            else:
                same = _same(last.target, goal.target)
            if same:
                last.target, last.wanted, last.strength = goal.target, True, goal.strength
                return
        self.state.reaches.append(goal)

    def release(self, chain: LimbChain) -> None:
        for goal in self.state.reaches:
            goal.wanted = goal.wanted and self.chains[goal.joint] is not chain

    def goals_of(self, joint: int) -> list[Goal]:
        return [goal for goal in self._goals() if goal.joint == joint]

    def restart(self) -> None:
        """Begin anew from the next pose, with nothing to ease from."""
        self.state.interval = 0.0

    def update(self, *, drawn: bool) -> None:
        """To the clock's time. Bodies are then a step behind, as they are when `drawn`."""
        sim, state, skeleton = self._sim, self.state, self.skeleton
        dt = sim.clock_time - state.time
        if dt <= 0 or not skeleton.alive:
            return
        player = self._find_player()
        if player:
            player.pose()
        if not drawn and (sim.steps + 1) % self._stride():
            return
        place = net_matrix if drawn else unsmoothed
        skeleton.refresh(by_game=drawn)
        poses = skeleton.placed(place)
        if not isfinite(poses.sum()):
            return
        first, joints = not state.interval, JointArray(poses)
        state.time, state.interval = sim.clock_time, dt
        self._plant(state.stance, joints, 0 if first else dt, drawn)
        if player and self.layout.arms:
            holds.update_hold(state.hold, player, dt)
        else:
            state.hold.hanging = state.hold.climbing = 0.0
        if state.reaches:
            self._ease_reaches(joints, place, dt)
        if state.look:
            self._turn_head(state.look, joints, place, dt)

    @property
    def bends(self) -> bool:
        """Whether `bend` would do anything."""
        planting = self._stance is not None and self._stance.bends(self.state.stance)
        return bool(self.state.strength and (planting or self._has_goals()))

    def bend(self, joints: JointArray, *, drawn: bool) -> None:
        """`joints` ends with the Actor's own node. It changes no state."""
        state, layout, share = self.state, self.layout, self.state.strength
        if not share or not self.skeleton.alive:
            return
        place, hold = net_matrix if drawn else unsmoothed, state.hold
        self._bend_trunk(joints, drawn)
        if hold.hanging and (player := self._find_player()):
            holds.hold_rope(joints, layout, hold, as_vector(place(player.pivot).get_row3(3)), share)
        if hold.climbing:
            holds.hold_ledge(joints, layout, hold, as_vector(self._sim.up), share)
        for goal in state.reaches:
            front = unit(joints.direction(layout.base, layout.forward), 0.0)
            point, y, z = self._locate(goal, joints, place) or goal.pose
            chain, weight = (
                self.chains[goal.joint],
                share * goal.strength * goals.eased(goal.progress),
            )
            if weight:
                hand = joints.place(goal.joint) if chain.ends else chain.end(joints)
                goals.reach(joints, chain, hand, point, weight, front)
                if goal.rotation:
                    goals.orient(joints, chain, goal.joint, (y, z), weight, front)

    def bent(self, poses: Array) -> None:
        """In place: the joints as a step sees them, for ragdolls and props to follow."""
        if self.bends and isfinite(poses.sum()):
            self.bend(JointArray(poses), drawn=False)

    def inputs(self) -> object:
        """See `Bending`. Goals and holds are looked up afresh each time."""
        state = self.state
        if self._has_goals():
            return object()
        return state.time, state.interval, state.strength, self._sim.clock_time

    def show_grip(self) -> None:
        """Have the rope that a player hangs from end in its hand."""
        hanging = self.state.hold.hanging and self.state.strength
        if player := self._find_player():
            shown = JointArray(self.stack.shown)
            player.grip = LPoint3f(*self.layout.arms[-1].end(shown)) if hanging else None

    def save(self) -> SavedLimbs:
        def addressed(goal: Goal) -> Goal:
            known = isinstance(goal.target, NodePath | Target)
            return replace(goal, target=address_of(self._sim, goal.target)) if known else goal

        look = self.state.look and addressed(self.state.look)
        state = replace(self.state, reaches=[*map(addressed, self.state.reaches)], look=look)
        return SavedLimbs(
            state, self.skeleton.actor.get_transform() if self.skeleton.alive else None
        )

    def differences(self, record: SavedLimbs) -> list[str]:
        state = record.state
        fits = all(goal.joint in self.chains for goal in state.reaches)
        fits = fits and len(state.stance.feet) == len(self.layout.feet)
        return [] if fits else [f"{self.label} are of another build"]

    def load(self, record: SavedLimbs) -> None:
        """The Actor's node is put back too. A target that has gone is let go of."""
        if self.differences(record):
            return
        known = [goal.target for goal in self._goals() if not isinstance(goal.target, Vector)]
        self.state = record.state
        for goal in self._goals():
            if not (goal.target is None or isinstance(goal.target, Vector)):
                goal.target = goal.target.find(self._sim, known)
        if record.place is not None and self.skeleton.alive:
            self.skeleton.actor.set_transform(record.place)

    def skip_time(self, seconds: float) -> None:
        self.state.time += seconds

    def remove(self) -> None:
        self.on_remove(self)

    def close(self) -> None:
        if self.skeleton.alive:
            self._find_player()
        if self._player:
            self._player.grip = None
        self._stance, self.on_remove = None, ignore
        self.state.reaches, self.state.look = [], None
        self.drop_caches()

    def _has_goals(self) -> bool:
        state = self.state
        return bool(state.reaches or state.look or state.hold.hanging or state.hold.climbing)

    def _stride(self) -> int:
        """How many steps may be taken as one."""
        if self._stance is None or self._has_goals() or not self.state.interval:
            return 1
        return max(int(self._patience() * self._sim.rate + 1e-6), 1)

    def _patience(self) -> float:
        assert self._stance is not None
        return self._stance.patience(self.state.stance, unsmoothed(self.skeleton.actor))

    def _goals(self) -> list[Goal]:
        return [*self.state.reaches, *filter(None, [self.state.look])]

    def _plant(self, state: StanceState, joints: JointArray, dt: float, drawn: bool) -> None:
        if self._stance:
            sim, actor, self._grounds = self._sim, self.skeleton.actor, {}
            smoothed = drawn and net_matrix(actor) != unsmoothed(actor)
            self._stance.terrain.lag = sim.behind * sim.step_size if smoothed else 0.0
            busy = [self.chains[goal.joint] for goal in self.state.reaches if goal.strength > 0.5]
            self._stance.update(state, joints, as_vector(sim.up), dt, self._standing(), busy)

    def _bend_trunk(self, joints: JointArray, drawn: bool = False) -> None:
        """Feet, pelvis and head, which a look is measured after."""
        sim, state = self._sim, self.state
        if self._stance:
            # A rig's character is drawn with the rest of its rig, and not by the clock.
            synced = SyncedActor.of(self.skeleton.actor)
            time = sim.display_time if drawn and synced and synced.source else sim.clock_time
            late = min(max(time - state.time, -state.interval), state.interval)
            stance = state.stance
            if drawn and late > SLIVER and not self._patience():
                # On stairs, going on at the last rate would overshoot. So a copy is brought up
                # to date, and what the steps see does not depend on the frame rate.
                stance = stance.copy()
                self._plant(stance, joints, late, drawn)
                late = 0.0
            self._stance.bend(stance, joints, as_vector(sim.up), state.strength, late)
        if look := state.look:
            share = state.strength * look.strength * goals.eased(look.progress)
            goals.look(joints, self.layout, state.gaze, share)

    def _ease_reaches(self, joints: JointArray, place: Place, dt: float) -> None:
        kept: list[Goal] = []
        for goal in self.state.reaches:
            self._ease(goal, joints, place, dt)
            if goal.progress == 1:  # It hides those under it.
                kept = [g for g in kept if self.chains[g.joint] is not self.chains[goal.joint]]
            if goal.progress:
                kept.append(goal)
        self.state.reaches = kept

    def _turn_head(self, look: Goal, joints: JointArray, place: Place, dt: float) -> None:
        state, begun = self.state, look.progress > 0 and any(look.pose[0])
        self._bend_trunk(joints)
        self._ease(look, joints, place, dt)
        if look.wanted:
            state.gaze = goals.turn_gaze(joints, self.layout, state.gaze, look.pose[0], dt * begun)
        elif not look.progress:
            state.look = None

    def _ease(self, goal: Goal, joints: JointArray, place: Place, dt: float) -> None:
        if pose := self._locate(goal, joints, place):
            goal.pose = pose
        elif _is_gone(goal.target):
            goal.target, goal.wanted = None, False
        goal.progress = min(max(goal.progress + (dt if goal.wanted else -dt) / EASE_TIME, 0), 1)

    def _locate(
        self, goal: Goal, joints: JointArray, place: Place
    ) -> tuple[Vector, Vector, Vector] | None:
        """A target's place, Y axis and Z axis. None if it has gone, or is not finite."""
        target = goal.target
        if isinstance(target, Vector):
            return target, target, target
        if _is_gone(target):
            return None
        if isinstance(target, Target):
            source = target._impl
            own = (self.skeleton.actor, self.stack.visible)
            if isinstance(source, JointSource) and any(source.actor is actor for actor in own):
                return tuple(joints.row(source.index, row) for row in (3, 1, 2))  # type: ignore[return-value]
            try:
                matrix = source.drawn(self._sim) if place is net_matrix else source.matrix
            except AssertionError:  # Panda3D has met NaN.
                matrix = UNKNOWN
        else:
            matrix = place(target)
        point, y, z = (as_vector(matrix.get_row3(row)) for row in (3, 1, 2))
        return (point, y, z) if isfinite(sum((*point, *y, *z))) else None

    def _standing(self) -> bool | None:
        figure = self._sim.shared(Belonging).figure_at(self.skeleton.actor.node())
        if not self.state.plant_feet or (figure and figure.limp):
            return False
        return None if self._player is None else self._player.grounded and not self._player.down

    def _find_player(self) -> Character | None:
        """The walker whose model the Actor is."""
        ancestors = self.skeleton.actor.get_nodes()
        if ancestors != self._ancestors:
            sim, self._ancestors = self._sim, ancestors
            bodies = filter(None, map(sim.bodies.find, ancestors))
            self._player = next(filter(None, map(sim.shared(Characters).of.get, bodies)), None)
        if self._player and not self._player.capsule.body.alive:
            self._player = None
        return self._player

    def _is_ground(self, node: PandaNode) -> bool:
        known = self._grounds.get(node)
        if known is None:
            known = self._grounds[node] = self._bears_feet(node)
        return known

    def _bears_feet(self, node: PandaNode) -> bool:
        """Characters and what they carry do not, nor does what a player passes through."""
        player = self._player
        if not (is_rigid(node) and is_solid(node)) or (
            player and not player.capsule.stopped_by(node)
        ):
            return False
        if not is_dynamic(node):
            return True
        if self._sim.shared(Belonging).owner(node):
            return False
        body = self._sim.bodies.find(node)
        borne = player is not None and body is not None and body is player.state.ground
        return borne or node.get_mass() >= LIGHTEST or body in self._sim.followers


def _is_gone(target: Any) -> bool:
    if isinstance(target, Target):
        return not target._impl.alive
    return target is None or (isinstance(target, NodePath) and target.is_empty())


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, NodePath) and isinstance(second, NodePath):
        return bool(first == second)
    return first is second
