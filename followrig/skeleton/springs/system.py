"""All the spring bones of one world: what moves them, and when they sleep."""

from collections.abc import Iterator, Sequence

import numpy as np

from followrig.base.saved import saved_system
from followrig.base.spatial import Array, Flags
from followrig.base.teleports import teleported
from followrig.base.vectors import as_vector
from followrig.bullet.pictures import unsmoothed
from followrig.bullet.transfer import UNKNOWN, net_matrix, read_poses
from followrig.skeleton.joint_array import JointArray
from followrig.skeleton.posing import PoseStack, Posing
from followrig.skeleton.springs.floor import lay_floor
from followrig.skeleton.springs.follow_solver import FollowSolver
from followrig.skeleton.springs.group import Group
from followrig.skeleton.springs.solver import Solver
from followrig.skeleton.springs.vrm_solver import VrmSolver
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System

SURGE = 10.0
"""A root's margin for `teleported`, in the character's sizes a second."""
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
        self._solvers: dict[Group, Solver] = {}
        self._left: dict[Group, list[object]] = {}
        """How each was placed, as the last frame ended."""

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
            self._left.pop(group, None)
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
        self._solvers = {}

    def remove(self) -> None:
        for group in [group for groups in self.stacks.values() for group in groups]:
            self.discard(group)

    def audit(self) -> None:
        for stack in [s for s in self.stacks if not s.skeleton.alive and len(s.modifiers) == 1]:
            for group in list(self.stacks[stack]):
                self.discard(group)

    def read_frame(self, end: float) -> None:
        """Share what the game has moved among the steps of a frame, unless it was a teleport."""
        self.audit()
        dt, self._read_at = max(end - self._read_at, 1e-9), end
        for stack in self.stacks:
            if stack.skeleton.alive:
                stack.skeleton.refresh()
        by_game = any(stack.changes != stack.skeleton.changes for stack in self.stacks)
        by_game = by_game or any(self._left.get(g) != _placing(g) for g in self._groups())
        for group, frames in self._read() if by_game else ():
            state, known = group.state.group, group.state.frames
            jumped = self._jumped(group, JointArray(known.read), JointArray(frames), dt, 0)
            if jumped := jumped or end - dt < state.teleported[0] - 1e-9:
                state.teleported[0] = end
            known.drift[:] = 0 if jumped else (frames - known.read) / dt
            if group.nodes:
                known.drift[:] *= known.stepped.any((0, 1))
            known.read[:] = frames
        for group in () if by_game else self._groups():
            state = group.state.group
            group.state.frames.drift[:] = state.pace[0] = 0
            if end - dt < state.teleported[0] - 1e-9:
                state.teleported[0] = end

    def read_clock(self) -> None:
        """After a frame's steps: the next frame measures the game's moves from here."""
        sim = self._sim
        stepped = sim.clock_time == sim.time and sim.steps % self._stride == 0
        if sim.clock_time < (sim.steps + 1) / sim.rate and not stepped:
            for group, frames in self._read():
                group.state.frames.read[:] = frames

    def finish(self) -> None:
        sim = self._sim
        if sim.steps % self._stride == 0:
            ahead = max(self._read_at - sim.time, 0.0)
            for group, frames in self._read():
                group.state.frames.read[:] = frames
                if ahead:
                    frames = frames - group.state.frames.drift * ahead
                self._step(group, frames, self._stride * sim.step_size)

    def draw(self) -> None:
        self._left = {group: _placing(group) for group in self._groups()}

    def modify(self, stacks: list[PoseStack], joints: Array, behind: float) -> Array:
        stride, start = self._stride, 0
        behind = (behind + stride - 1 - self._sim.steps % stride) / stride
        for stack in stacks:
            end = start + len(stack.skeleton.joints)
            for group in self.stacks[stack]:
                self._solver(group).show(JointArray(joints[..., start:end]), behind)
            start = end
        return joints

    def _groups(self) -> list[Group]:
        return [group for groups in self.stacks.values() for group in groups]

    def _read(self) -> Iterator[tuple[Group, Array]]:
        """Each group's frames. A collider whose NodePath is gone stays where it was."""
        if not self.stacks:
            return
        joints, start = self._posing.input_of(self), 0
        for stack, groups in self.stacks.items():
            end = start + len(stack.skeleton.joints)
            for group in groups:
                frames = joints[..., start:end]
                if nodes := group.nodes:
                    held = read_poses(UNKNOWN if n.is_empty() else unsmoothed(n) for n in nodes)
                    frames = np.concatenate([frames, held], -1)
                    frames = np.where(
                        np.isfinite(frames).all((0, 1)), frames, group.state.frames.read
                    )
                yield group, frames
            start = end

    def _step(self, group: Group, frames: Array, h: float) -> None:
        sim, state, stepped = self._sim, group.state.group, group.state.frames.stepped
        solver, gravity = self._solver(group), list(sim.gravity)
        before, after = JointArray(stepped), JointArray(frames)
        if state.quiet[0] and (
            state.gravity[:, 0].tolist() != gravity or (frames != stepped).any()
        ):
            group.wake()
        state.gravity[:, 0] = gravity
        jumped = self._jumped(group, before, after, h, 1)
        if jumped := jumped or sim.time - h < state.teleported[0] - 1e-9:
            state.floor_due[0] = 0
        lay_floor(sim, group, solver, before, after)
        if group.asleep:
            group.state.bones.last_turn[:] = group.state.bones.turn
        else:
            stirred = solver.step(before, after, h, as_vector(gravity), jumped) > REST_RATE * h
            state.quiet[0] = 0 if stirred else state.quiet[0] + h
        stepped[:] = frames

    def _jumped(
        self, group: Group, before: JointArray, after: JointArray, dt: float, row: int
    ) -> bool:
        """Whether it was teleported. Brings one row of its `pace` up to date."""
        paces, pace = group.state.group.pace, self._solver(group).travel(before, after) / dt
        last, paces[row, 0] = float(paces[row, 0]), pace
        return teleported(pace, last, SURGE)

    def _solver(self, group: Group) -> Solver:
        solver = self._solvers.get(group)
        if solver is None or solver.settings is not group.settings:
            kind = VrmSolver if group.vrm else FollowSolver
            solver = self._solvers[group] = kind(group, _solid(group, self.stacks[group.stack]))
        return solver


def _placing(group: Group) -> list[object]:
    """All that the game could move it by."""
    paths = [part.character for part in group.skeleton.parts] + group.nodes
    return [None if path.is_empty() else net_matrix(path) for path in paths]


def _solid(group: Group, neighbours: Sequence[Group]) -> Flags:
    """Colliders that were fitted to skin which itself swings are not where they seem."""
    swings = np.any([other.carriers >= 0 for other in neighbours], 0)
    solid: Flags = ~(group.colliders.fitted & swings.take(group.colliders.frame, mode="clip"))
    return solid
