"""A tether as a system: its two ends, its saving, and how it lets go."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from panda3d.core import LPoint3f, NodePath, PandaNode

from followrig.base.events import callbacks_of
from followrig.base.saved import saved
from followrig.base.vectors import along
from followrig.bullet.bodies import Body
from followrig.rope.attachments import BodyAttachment, SavedAttachment, attach
from followrig.rope.hoist import Hoist, TetherSettings, TetherState
from followrig.rope.series import Series
from followrig.rope.tension import SavedSolver
from followrig.rope.wrapping import Route
from followrig.targets.target import Address, Target, address_of
from followrig.world.belonging.system import Belonging
from followrig.world.belonging.ties import Bond, Tie
from followrig.world.simulation import Simulation
from followrig.world.system import Feature, System


@saved("tether.ends")
class TetherEnds(NamedTuple):
    body: Body | None
    point: LPoint3f
    anchor: Address | None
    """None for a fixed point."""


@saved("tether")
class SavedTether(NamedTuple):
    settings: TetherSettings
    state: TetherState
    attached: bool
    anchor: SavedAttachment
    ends: TetherEnds | None = None
    """None if another feature makes it."""
    solver: SavedSolver | None = None

    def can_be_remade(self, sim: Simulation) -> bool:
        ends = self.ends
        return bool(ends and ends.body and (not ends.anchor or ends.anchor.find(sim) is not None))


class TetherSystem(Hoist, System):
    feature = Feature.TETHERS
    kind = "tether"

    def __init__(
        self,
        sim: Simulation,
        handle: Any,
        settings: TetherSettings,
        body: tuple[Body, LPoint3f],
        anchor: tuple[object, LPoint3f],
    ) -> None:
        self.handle = handle
        self._belonging = sim.shared(Belonging)
        given = anchor[0]
        self._belonging.wake_up(given.get_nodes() if isinstance(given, NodePath) else ())
        far = attach(sim, "anchor", *anchor, partial(self.release, "anchor gone"))
        self._target = anchor[0] if isinstance(anchor[0], NodePath | Target) else None
        """The anchor as it was given, unless it is a fixed point."""
        near = BodyAttachment(*body, partial(self.release, "body gone"))
        super().__init__(sim, settings, near, far)
        self._removed = False
        """A broken one keeps its ends until they or it are removed, for a restore to mend it."""
        self._tell_owner: Callable[[str], object] | None = None
        self.label = f"the tether of {self.body.node.name!r}"
        self._series = sim.shared(Series)
        self._series.add(self)
        sim.add(self)
        sim.saved.add(self)
        self._belonging.add_tie(RopeTie(self))

    def own(self, tell: Callable[[str], object]) -> None:
        """For a feature that made it, and saves it. `tell` is called with why it has let go."""
        self._tell_owner, self.tuned = tell, True
        self._sim.saved.unlist(self)

    @property
    def nodes(self) -> list[PandaNode]:
        """All that it hangs on."""
        above = self._target.get_nodes() if isinstance(self._target, NodePath) else ()
        return [self.body.node, *above]

    def shown_way(self) -> list[LPoint3f]:
        """The anchor and the bends, at the time that models show."""
        back, points = -self._sim.behind, [self.anchor.shown()]
        for bend in self.state.route.bends:
            points.append(LPoint3f(*along(bend.point, bend.shift, back)))
        return points

    def restart(self) -> None:
        """After a teleport of either end, the rope runs straight."""
        self.anchor.restart()
        self.state.route = Route(self.anchor.place(), self.body.place())

    def save(self) -> SavedTether:
        ends, anchor, solver = None, self.anchor.save(), self.solver.save()
        if self._tell_owner is None:
            address = None if self._target is None else address_of(self._sim, self._target)
            ends = TetherEnds(self.body.body, self.body.point, address)
        return SavedTether(self.settings, self.state, self.attached, anchor, ends, solver)

    def fits(self, record: SavedTether) -> bool:
        if (ends := record.ends) is None:
            return True
        if ends.body is not self.body.body or (ends.anchor is None) != (self._target is None):
            return False
        return ends.anchor is None or ends.anchor.find(self._sim, [self._target]) is self._target

    def load(self, record: SavedTether) -> None:
        self.settings, self.state, self.attached = record.settings, record.state, record.attached
        self.state.route.bends = [bend for bend in self.state.route.bends if bend.node]
        self.body.point = record.ends.point if record.ends else self.body.point
        self.body.drop_caches()
        self.anchor.load(record.anchor)
        self.solver.load(record.solver)
        (self._belonging.add_tie if self.attached else self._belonging.discard_tie)(RopeTie(self))
        (self._series.add if self.attached else self._series.discard)(self)

    def remove(self) -> None:
        self._let_go("released")
        if not self._removed:
            self._removed = True
            self.body.release()
            self.anchor.release()
            self._sim.discard(self)
            self._sim.saved.discard(self)
            self.handle = None

    def _let_go(self, why: str) -> None:
        if self.attached:
            self.attached, self.state.tension = False, 0.0
            self.restore_inertias()
            self.solver.remove()
            self._series.discard(self)
            self._belonging.discard_tie(RopeTie(self))
            if self._tell_owner:
                self._tell_owner(why)

    def release(self, why: str) -> None:
        handle, events, attached = self.handle, self._sim.events, self.attached
        self._let_go(why)
        if why != "broken":
            self.remove()
        if attached:
            if why == "broken":
                events.post(handle.on_broken, handle)
            events.post(handle.on_released, handle, why)
            if why == "anchor gone" and not (callbacks_of(handle.on_released) or self._tell_owner):
                events.warn(f"{handle!r} lets go, because its anchor is gone")


@dataclass(frozen=True)
class RopeTie(Tie):
    """A tether, as a tie from its body to its anchor."""

    tether: TetherSystem
    bond = Bond.ROPE

    @property
    def body(self) -> Body:
        return self.tether.body.body

    @property
    def base(self) -> Body | None:
        return getattr(self.tether.anchor, "body", None)

    @property
    def above(self) -> Sequence[PandaNode]:
        return self.tether.anchor.ancestors

    @property
    def stretch(self) -> float:
        return self.tether.span() - self.tether.state.paid_out

    def restart(self) -> None:
        self.tether.restart()

    def let_go(self) -> None:
        self.tether.release("teleported")
