"""All the spring bones of one world: what moves them, and when they sleep."""

from collections.abc import Sequence

import numpy as np

from followrig.base.saved import saved_system
from followrig.base.spatial import Array, Flags, Indices, length
from followrig.base.teleports import teleported
from followrig.bullet.transfer import UNKNOWN, read_poses
from followrig.skeleton.columns import shared
from followrig.skeleton.posing import PoseStack, Posing
from followrig.skeleton.skeleton import unsmoothed
from followrig.skeleton.springs.bones import scales
from followrig.skeleton.springs.floor import find_floors
from followrig.skeleton.springs.follow_solver import FollowSolver
from followrig.skeleton.springs.group import REST_TIME, Group
from followrig.skeleton.springs.solver import Solver, Step
from followrig.skeleton.springs.vrm_solver import VrmSolver
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

SURGE, SURGE_TURN = 10.0, 3.0
"""A root's margin for `teleported` is SURGE times the character's size a second. A turn of
SURGE_TURN radians counts as one size."""
REST_RATE = 1e-4
"""rad/s under which a bone is still."""
LEAST_RATE = 60
"""Hz. Bones push nothing, so they take several of the world's steps as one, down to this rate."""


@saved_system("springs")
class Springs(System):
    feature = Feature.SPRING_BONES

    def __init__(self, sim: Simulation) -> None:
        self._sim, self._posing = sim, sim.shared(Posing)
        self.stacks: dict[PoseStack, list[Group]] = {}
        self._stride = max(int(sim.rate // LEAST_RATE), 1)
        self._read_at = sim.frame_end
        self._batch: _SpringBatch | None = None

    def add(self, group: Group, stack: PoseStack | None) -> None:
        """To the stack that its Actor has, if any."""
        group.stack = (
            self._posing.push(stack, self) if stack else self._posing.add(group.skeleton, self)
        )
        if not self.stacks:
            self._read_at = self._sim.frame_end
        self.stacks.setdefault(group.stack, []).append(group)
        group.on_remove = self.discard
        self._sim.saved.add(group)
        self.drop_caches()

    def discard(self, group: Group) -> None:
        groups = self.stacks.get(group.stack, [])
        if group in groups:
            groups.remove(group)
            self._sim.saved.discard(group)
            self.drop_caches()
            if not groups:
                del self.stacks[group.stack]
                self._posing.discard(group.stack, self)

    def save(self) -> float:
        return self._read_at

    def load(self, state: float | None) -> None:
        self._read_at = self._sim.frame_end if state is None else state
        self.drop_caches()

    def drop_caches(self) -> None:
        self._batch = None

    def remove(self) -> None:
        for group in [group for groups in self.stacks.values() for group in groups]:
            self.discard(group)

    def audit(self) -> None:
        for stack in [s for s in self.stacks if not s.skeleton.alive and len(s.modifiers) == 1]:
            for group in list(self.stacks[stack]):
                self.discard(group)

    def read_frame(self, end: float) -> None:
        self.audit()
        dt, self._read_at = max(end - self._read_at, 1e-9), end
        if self.stacks:
            self._batched().spread(self._read(frame=True), dt, end)

    def read_clock(self) -> None:
        sim = self._sim
        if self.stacks and sim.clock_time < (sim.steps + 1) / sim.rate:  # after the frame's steps
            self._batched().frames.read[:] = self._read()

    def finish(self) -> None:
        sim = self._sim
        if self.stacks and sim.steps % self._stride == 0:
            ahead = max(self._read_at - sim.time, 0.0)
            self._batched().step(self._read(), self._stride * sim.step_size, ahead)

    def modify(self, joints: Array, behind: float) -> Array:
        stride = self._stride
        for solver, _ in self._batched().solvers:
            solver.show(joints, (behind + stride - 1 - self._sim.steps % stride) / stride)
        return joints

    def _read(self, *, frame: bool = False) -> Array:
        return self._batched().gather(self._posing.input_of(self, frame=frame))

    def _batched(self) -> "_SpringBatch":
        self._batch = self._batch or _SpringBatch(self._sim, self.stacks)
        return self._batch


class _SpringBatch:
    """A cache: the groups side by side, of which their own state is a view."""

    def __init__(self, sim: Simulation, stacks: dict[PoseStack, list[Group]]) -> None:
        self._sim = sim
        self._groups = groups = [group for own in stacks.values() for group in own]
        self.frames = shared([group.state.frames for group in groups])
        self._state = shared([group.state.group for group in groups])
        self._counts = [group.state.frames.read.shape[-1] for group in groups]
        self._starts = starts = np.cumsum([0, *self._counts[:-1]])
        ends = np.cumsum([0, *(len(stack.skeleton.joints) for stack in stacks)])
        joints = np.repeat(ends[:-1], [len(own) for own in stacks.values()])
        self._nodes = [node for group in groups for node in group.nodes]
        places = iter(range(ends[-1], ends[-1] + len(self._nodes)))
        self._sources = np.concatenate(
            [
                [*range(start, start + len(group.carriers)), *(next(places) for _ in group.nodes)]
                for group, start in zip(groups, joints, strict=True)
            ]
        )
        roots = [group.bones.joint[group.bones.parent < 0] for group in groups]
        self._roots = np.concatenate(
            [own + start for own, start in zip(roots, starts, strict=True)]
        )
        self._root_starts = np.cumsum([0, *map(len, roots[:-1])])
        self._sizes = np.array([group.size for group in groups])
        self.solvers: list[tuple[Solver, Indices]] = []
        for kind in (FollowSolver, VrmSolver):
            if len(own := np.flatnonzero([bool(g.vrm) == (kind is VrmSolver) for g in groups])):
                chosen = [groups[number] for number in own]
                solid = [_solid(group, stacks[group.stack]) for group in chosen]
                self.solvers.append((kind(chosen, starts[own], joints[own], solid), own))

    def gather(self, joints: Array) -> Array:
        """Each group's frames. A collider whose NodePath is gone stays where it was."""
        if not self._nodes:
            return joints.take(self._sources, -1)
        held = read_poses(UNKNOWN if node.is_empty() else unsmoothed(node) for node in self._nodes)
        frames = np.concatenate([joints, held], -1).take(self._sources, -1)
        return np.where(np.isfinite(frames).all((0, 1)), frames, self.frames.read)

    def spread(self, frames: Array, dt: float, end: float) -> None:
        """Share what the game has moved among the steps of a frame, unless it was a teleport."""
        state, known = self._state, self.frames
        jumped = self._jumped(known.read, frames, dt, state.pace[0])
        jumped |= end - dt < state.teleported - 1e-9
        state.teleported[jumped] = end
        known.drift[:] = (frames - known.read) * (np.repeat(~jumped, self._counts) / dt)
        known.read[:] = frames

    def step(self, frames: Array, h: float, ahead: float) -> None:
        """`frames` have been moved by the game as far as `ahead` seconds after this step."""
        state, known, sim = self._state, self.frames, self._sim
        known.read[:] = frames
        frames -= known.drift * ahead
        step = Step(h, np.array(tuple(sim.gravity))[:, None], known.stepped, frames)
        moved = np.logical_or.reduceat((frames != known.stepped).any((0, 1)), self._starts)
        state.quiet *= ~moved & (step.gravity == state.gravity).all(0)
        state.gravity[:] = step.gravity
        jumped = self._jumped(known.stepped, frames, h, state.pace[1])
        jumped |= sim.time - h < state.teleported - 1e-9
        sizes = self._sizes * scales(frames[..., self._roots[self._root_starts]])
        state.floor_due *= ~jumped
        for solver, own in self.solvers:
            find_floors(sim, self._groups, state, own, solver, step, sizes[own])
            if (awake := state.quiet[own] < REST_TIME).any():
                turned = solver.step(step, state.floor[..., own], awake, jumped[own])
                stirred = awake & (turned > REST_RATE * h)
                state.quiet[own] = (state.quiet[own] + h * awake) * ~stirred
            else:
                solver.state.last_turn[:] = solver.state.turn
        known.stepped[:] = frames

    def _jumped(self, before: Array, after: Array, dt: float, last_pace: Array) -> Flags:
        """Which groups were teleported. Brings `last_pace` up to date."""
        end = after.take(self._roots, -1)
        moves, scale = length(end - before.take(self._roots, -1))[:, 0], scales(end)
        turn = np.maximum.reduceat(moves[:3].max(0) / scale, self._root_starts) / SURGE_TURN
        travel = np.maximum.reduceat(moves[3], self._root_starts) / (
            self._sizes * scale[self._root_starts]
        )
        pace = np.maximum(turn, travel) / dt
        jumped = teleported(pace, last_pace, SURGE)
        last_pace[:] = pace
        return jumped


def _solid(group: Group, neighbours: Sequence[Group]) -> Flags:
    """Colliders that were fitted to skin which itself swings are not where they seem."""
    swings = np.any([other.carriers >= 0 for other in neighbours], 0)
    solid: Flags = ~(group.colliders.fitted & swings.take(group.colliders.frame, mode="clip"))
    return solid
