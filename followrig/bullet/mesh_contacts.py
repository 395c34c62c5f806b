"""Mends a step that Bullet got wrong against a triangle mesh.

Bullet takes each triangle for a solid of its own, and finds one point on it a step. So a body
trips on the seams between triangles, and one that lies or is pressed on a large triangle rocks
from corner to corner, and can grind its way through. Panda3D lets us change neither a contact's
normal nor their number. What Bullet applied can be read, though, so it is taken back, and the
body's step is solved again against the surface that is really there.
"""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter, itemgetter

from panda3d.bullet import BulletManifoldPoint, BulletRigidBodyNode, BulletWorld
from panda3d.core import LPoint3f, LQuaternionf, LVecBase3f, LVector3f, NodePath, PandaNode

from followrig.bullet.contacts import applied_impulse
from followrig.bullet.dynamics import lever_arm, point_velocity
from followrig.bullet.impulses import ContactSolver, Grip, square_to
from followrig.bullet.queries import Hit, blocks, contacts, is_dynamic, is_solid
from followrig.bullet.supports import lowest_points, surface_normal

NEAR, FAR = 0.002, 0.03
"""Metres from a contact that the surface is looked for. Bullet's point is sometimes well off it."""
SAME_WAY = math.cos(math.radians(0.5))
"""Two normals with a larger dot product than this are the same."""
ALIKE = math.cos(math.radians(15))
"""And with this, they belong to one stretch of ground."""
SLOP = 0.00003
"""Metres that a corner may sink in a step unmended."""
LEAN = 0.0001
"""Metres that a mended corner is left sunk, so that Bullet finds it next, and keeps it."""
FULL_SIZE = 0.4
"""Metres. Those two shrink for a body of a smaller radius, which they would tip further."""
SLIDING = 0.25
"""Metres a second. Any slower, and a seam cannot throw a body more than 3 mm."""
TILT = 0.1
"""A body's corners are its lowest points on ground that is tilted by this much, four ways."""
REACH = 0.0003
"""Metres. Bullet solves a mesh's contacts only within this gap. It then trips on few seams, which
matters because what a trip passes on to other bodies cannot be taken back."""
ERP, SHALLOW = 0.2, 0.005
"""A step undoes this share of an overlap of up to so many metres, and all of a deeper one."""

Footing = tuple[int, tuple[float, float, float]]
"""Which of a body's shapes lies on a mesh, and the mesh's normal there."""


Velocities = tuple[LVector3f, LVector3f]
"""Linear and angular."""

_Face = tuple[BulletRigidBodyNode, LPoint3f, LVector3f]


@dataclass(slots=True)
class _Contact:
    mesh: BulletRigidBodyNode
    own: LPoint3f
    """On the body."""
    place: LPoint3f
    """On the mesh."""
    normal: LVector3f
    """Out of the mesh."""

    @property
    def gap(self) -> float:
        return (self.own - self.place).dot(self.normal)

    def ground_velocity(self) -> LVector3f:
        if not self.mesh.is_kinematic():
            return LVector3f()
        return point_velocity(self.mesh, lever_arm(self.mesh, self.place))


class MeshStep:
    """The step of `h` seconds that a dynamic body has just taken, on or near some of `meshes`.

    Bullet often loses a sliding contact for a step, so `before` is what the last `mend` gave.
    """

    def __init__(
        self,
        bullet: BulletWorld,
        meshes: Container[PandaNode],
        node: BulletRigidBodyNode,
        h: float,
        before: Sequence[Footing],
    ) -> None:
        self._bullet, self._meshes, self._node, self._h = bullet, meshes, node, h
        self._path, self._blocks = NodePath.any_path(node), blocks(bullet, node)
        self._centre = LPoint3f(self._path.get_net_transform().get_pos())
        self._start = self._centre - node.get_linear_velocity() * h
        places = [node.get_shape_pos(part) for part in range(node.get_num_shapes())]
        self._offset = sum(places, LVector3f()) / max(len(places), 1)
        size = min(node.get_shape_bounds().get_radius() / FULL_SIZE, 1.0)
        self._slop, self._lean = SLOP * size, LEAN * size
        self._found: list[tuple[_Contact, _Contact | None, int, BulletManifoldPoint]] = []
        """Bullet's contacts, each with the face past it if it is a seam, its sign and its point."""
        self._edges: list[_Contact] = []
        """Where an edge of the mesh is against a flank of the body, but was not taken for that."""
        self._before = before
        self._footings: list[Footing] = []
        self.jolt = 0.0
        """Metres a second by which seams have held the body back."""
        self.moved = False
        """Whether the body now ends the step elsewhere than Bullet left it."""

    def add(self, mesh: BulletRigidBodyNode, sign: int, point: BulletManifoldPoint) -> None:
        """One of Bullet's points. `sign` turns its normal away from the mesh."""
        if point.get_distance() > mesh.get_contact_processing_threshold():
            _set_impulse(point, 0.0)  # Bullet passed it over, and left an earlier step's.
        a, b = point.get_position_world_on_a(), point.get_position_world_on_b()
        normal = point.get_normal_world_on_b()
        contact = _Contact(mesh, a, b, normal) if sign > 0 else _Contact(mesh, b, a, -normal)
        index = point.get_index0() if sign > 0 else point.get_index1()  # only set for a compound
        part = index if self._node.get_num_shapes() > 1 else 0
        if self._reversed(contact, part):
            contact.normal = -contact.normal
        local = point.local_point_a if sign > 0 else point.local_point_b
        seam = self._past_seam(contact)
        if not self._can_touch(part, local, (seam or contact).normal):
            plain = seam and self._can_touch(part, local, contact.normal)
            seam = None if plain else self._on_flank(contact, local)
            self._edges.append(seam or contact)
        if seam:
            aside = contact.normal.cross(seam.normal).length()
            self.jolt += aside * point.get_applied_impulse() * self._node.get_inv_mass()
        else:
            self._keep_side(contact, local)
        self._found.append((contact, seam, sign, point))
        self._stand(part, (seam or contact).normal)

    def meet(self, hit: Hit) -> None:
        """A face that the step took the body's centre through. A body that was not on it yet is
        put on it with its whole velocity, so that the next step's contact is an ordinary hit."""
        up = hit.normal
        if not any(up.dot(way) > ALIKE for _, way in self._before):
            lowest = lowest_points(self._bullet, self._node, [up])
            depth = max(((hit.point - point).dot(up) for point in lowest), default=0.0)
            self._push_out(up, max(depth - self._lean, 0.0))
        for part in range(self._node.get_num_shapes()):
            self._stand(part, up)

    def coast(self, velocity: LVector3f, spin: LVector3f) -> None:
        """Undo all that the solver did: these are the velocities from before it."""
        self._move(velocity, spin)
        for *_, point in self._found:
            _set_impulse(point, 0.0)

    def mend(self, held: Velocities | None, grip: Grip | None, linked: bool) -> Sequence[Footing]:
        """Solve it again if the body tripped on a seam, or a corner of it sank.

        A body that a motor or a joint holds has its velocities from before Bullet's solver in
        `held`. A motor's `grip` is solved again too. A joint cannot be, so a body that has only
        joints is mended only while it slides, or if it plainly rocks. One that is `linked`
        by joints in a group with a motor has to sink further: mended alone, it shakes the group.
        """
        footings = self._footings or self._before
        lowest = list(self._corners(footings, 0.0))
        # What the body's speed does not explain was there before the step, or was pressed in.
        overlaps = [(corner.gap + max(self._closed(corner), 0.0), corner) for corner in lowest]
        gap, deepest = min(overlaps, key=itemgetter(0), default=(0.0, None))
        if deepest and gap < -SHALLOW:
            self._push_out(deepest.normal, -gap - self._lean)
            lowest = list(self._corners(footings, 0.0))
        sunk = max((min(-corner.gap, self._closed(corner)) for corner in lowest), default=0.0)
        sunk = max([sunk, *(self._closed(edge) - max(edge.gap, 0) for edge in self._edges)])
        jointed = linked or (held is not None and grip is None)
        resting = jointed and (self._centre - self._start).length() < SLIDING * self._h
        rocks = sunk > (SHALLOW if linked else REACH)
        if not (rocks if resting else sunk > self._slop or self.jolt):
            return self._footings
        solver = self._solve([*lowest, *self._corners(footings, TILT)], held, grip)
        if held:
            # Jammed, it bears huge impulses that cancel, and solving some anew could fling it.
            now = self._node.get_linear_velocity(), self._node.get_angular_velocity()
            most = max(self._speed(*held), self._speed(*now)) + SLIDING
            if self._speed(solver.velocity, solver.spin) > most:
                return self._footings
        self._move(solver.velocity, solver.spin)
        self._keep_above(footings, lowest)
        for *_, point in self._found:  # Contact events read these, and Bullet starts from them.
            _set_impulse(point, solver.impulse / len(self._found))
        return footings

    def _reversed(self, contact: _Contact, part: int) -> bool:
        """Bullet now and then turns a shallow contact's normal round, into the floor."""
        normal = contact.normal
        opposed = any(part == other and normal.dot(way) < -ALIKE for other, way in self._before)
        return opposed and (self._middle() - contact.place).dot(normal) < 0

    def _can_touch(self, part: int, local: LPoint3f, normal: LVector3f) -> bool:
        """Whether a point of the body is about its lowest, with that normal as up."""
        if any(part == other and normal.dot(way) > SAME_WAY for other, way in self._before):
            return True
        up = LVector3f(_turn(self._node.get_angular_velocity() * self._h).xform(normal))
        own, lowest = self._now(local), lowest_points(self._bullet, self._node, [up], [part])
        return all((own - point).dot(up) < FAR for point in lowest)

    def _on_flank(self, contact: _Contact, local: LPoint3f) -> _Contact | None:
        """Where a triangle's edge meets the side of a blade, Bullet may give the triangle's normal,
        along which the blade slides on in. This is the contact with the blade's own."""
        turn = _turn(self._node.get_angular_velocity() * self._h)
        outside = self._now(local) - LVector3f(turn.xform(contact.normal)) * NEAR
        if normal := surface_normal(self._bullet, self._node, outside, 2 * NEAR):
            return replace(contact, normal=-LVector3f(turn.conjugate().xform(normal)))
        return None

    def _now(self, local: LPoint3f) -> LPoint3f:
        return self._centre + LVector3f(self._path.get_quat(NodePath()).xform(local))

    def _stand(self, part: int, up: LVector3f) -> None:
        if not any(part == other and up.dot(way) > ALIKE for other, way in self._footings):
            self._footings.append((part, (up.x, up.y, up.z)))

    def _solve(
        self, corners: Sequence[_Contact], held: Velocities | None, grip: Grip | None
    ) -> ContactSolver:
        inertia: LVecBase3f = self._node.get_inertia()
        if held:
            # A free rod would spin about its length at a touch, but one on a joint does not.
            inertia = grip.inertia if grip else LVecBase3f(max(inertia))
        solver = ContactSolver(self._node, inertia)
        for contact, _, sign, point in self._found:
            solver.apply(contact.own - self._start, applied_impulse(point) * -sign)
        if held and grip:
            falling = held[0] + self._node.get_gravity() * self._h
            solver.hold(grip, falling, held[1])
        for contact, seam, *_ in self._found:
            gap = contact.gap
            if seam:
                # It meets a wheel ahead of where the face does, at a point that may roll on down.
                rolling = solver.spin.cross(seam.own - self._start).dot(seam.normal)
                gap = seam.gap + max(-rolling, 0.0) * self._h
            self._add(solver, seam or contact, self._start, gap)
        for corner in corners:
            self._add(solver, corner, self._centre, corner.gap + self._closed(corner) + self._lean)
        solver.solve()
        return solver

    def _speed(self, velocity: LVector3f, spin: LVector3f) -> float:
        """That at which the body would have as much kinetic energy without turning."""
        own = self._path.get_quat(NodePath()).conjugate().xform(spin)
        turning = sum(i * w * w for i, w in zip(self._node.get_inertia(), own, strict=True))
        return math.sqrt(velocity.length_squared() + turning * self._node.get_inv_mass())

    def _corners(self, footings: Sequence[Footing], tilt: float) -> Iterator[_Contact]:
        """The body's lowest points now, each with the face that it is over or under."""
        middle = self._middle()
        for part, normal in footings:
            up = LVector3f(*normal)
            across = square_to(up) * tilt
            along = up.cross(across)
            ups = [up + across + along, up + across - along] if tilt else []
            ups = [*ups, *(up * 2 - way for way in ups)] or [up]
            for own in lowest_points(self._bullet, self._node, ups, [part]):
                # From level with the middle, so as to meet the face from the body's own side.
                start = own + up * max((middle - own).dot(up), NEAR)
                corner = self._first_face(own, start, own - up * FAR)
                if corner and corner.gap < -SHALLOW:
                    # It may have run into the side of a kerb, and not be sunk in its top.
                    corner = self._first_face(own, middle, own)
                if corner and corner.normal.dot(up) > ALIKE:
                    yield corner

    def _middle(self) -> LPoint3f:
        """Of its shapes, as the step began. The centre of mass may be outside them, past a wall."""
        if self._offset == LVector3f.zero():
            return self._start
        turn = self._path.get_quat(NodePath()) * _turn(self._node.get_angular_velocity() * -self._h)
        return self._start + LVector3f(turn.xform(self._offset))

    def _first_face(self, own: LPoint3f, start: LPoint3f, end: LPoint3f) -> _Contact | None:
        faces = [face for face in self._cast(start, end) if face[0] in self._meshes]
        if not faces:
            return None
        mesh, place, normal = min(faces, key=lambda face: (face[1] - start).length_squared())
        return _Contact(mesh, own, place, normal)

    def _keep_side(self, contact: _Contact, local: LPoint3f) -> None:
        """Bullet parts bodies that overlap deeply by moving them, heedless of what is behind."""
        gap = (self._now(local) - contact.place).dot(contact.normal)
        if gap < min(contact.gap, 0) - FAR:
            self._push_out(contact.normal, -gap - self._lean)

    def _keep_above(self, footings: Sequence[Footing], faces: Sequence[_Contact]) -> None:
        """The solver takes corners to move in straight lines, which a fast spin belies."""
        middle = self._middle() + (self._centre - self._start)
        if any((middle - face.place).dot(face.normal) < -face.gap for face in faces):
            corner = min(self._corners(footings, 0.0), key=attrgetter("gap"), default=None)
            if corner and corner.gap < -self._lean:
                self._push_out(corner.normal, -corner.gap - self._lean)

    def _push_out(self, way: LVector3f, distance: float) -> None:
        self._centre += way * distance
        self._start += way * distance
        self.moved = True
        _shove(self._bullet, self._node, way, distance, {self._node})

    def _past_seam(self, contact: _Contact) -> _Contact | None:
        """If a contact is with a seam, the same one with the face that goes on from there."""
        normal = contact.normal
        outward = ((self._middle() - contact.place).normalized() + normal).normalized()
        faces = self._probe(contact.place, outward, NEAR) or self._probe(
            contact.place, outward, FAR
        )
        if any(face.dot(normal) > SAME_WAY for _, _, face in faces):
            return None
        for _, place, face in faces:
            # Past a true edge the surface falls away, and so stays behind the contact's plane.
            beyond = place + (normal - face * normal.dot(face)).normalized() * NEAR
            for _, point, next_face in self._probe(beyond, face, NEAR):
                if (point - place).dot(normal) > 0:
                    return replace(contact, place=point, normal=next_face)
        return None

    def _probe(self, point: LPoint3f, outward: LVector3f, reach: float) -> list[_Face]:
        return self._cast(point + outward * reach, point - outward * reach)

    def _cast(self, start: LPoint3f, end: LPoint3f) -> list[_Face]:
        """The faces on a line. They may be any body's, as a level is often made of tiles."""
        return [
            (node, hit.get_hit_pos(), hit.get_hit_normal())
            for hit in self._bullet.ray_test_all(start, end).get_hits()
            if isinstance(node := hit.get_node(), BulletRigidBodyNode)
            and not is_dynamic(node)
            and is_solid(node)
            and self._blocks(node)
        ]

    def _closed(self, contact: _Contact) -> float:
        """Metres by which the step narrowed the gap at a contact."""
        moving = point_velocity(self._node, contact.own - self._centre)
        return (contact.ground_velocity() - moving).dot(contact.normal) * self._h

    def _add(self, solver: ContactSolver, contact: _Contact, centre: LPoint3f, gap: float) -> None:
        solver.add(
            contact.own - centre,
            contact.normal,
            contact.ground_velocity(),
            parting=-(gap if gap > 0 else ERP * max(gap, -SHALLOW)) / self._h,
            friction=self._node.get_friction() * contact.mesh.get_friction(),
            restitution=self._node.get_restitution() * contact.mesh.get_restitution(),
        )

    def _move(self, velocity: LVector3f, spin: LVector3f) -> None:
        """To where the step would have ended with these velocities."""
        node, h, self.moved = self._node, self._h, True
        self._centre += (velocity - node.get_linear_velocity()) * h
        turn = self._path.get_quat(NodePath()) * _turn(node.get_angular_velocity() * -h)
        turn *= _turn(spin * h)
        turn.normalize()
        self._path.set_pos_quat(NodePath(), self._centre, turn)
        node.set_linear_velocity(velocity)
        node.set_angular_velocity(spin)


def _shove(
    bullet: BulletWorld,
    node: BulletRigidBodyNode,
    way: LVector3f,
    distance: float,
    moved: set[PandaNode],
) -> None:
    """Move a body, and what it is then inside of: that is what pressed it."""
    path = NodePath.any_path(node)
    path.set_pos(NodePath(), path.get_pos(NodePath()) + way * distance)
    for hit in sorted(contacts(bullet, node), key=attrgetter("distance")):
        if is_dynamic(hit.node) and hit.node not in moved and hit.normal.dot(way) < -0.5:
            moved.add(hit.node)
            _shove(bullet, hit.node, way, min(distance, -hit.distance), moved)


def _set_impulse(point: BulletManifoldPoint, impulse: float) -> None:
    point.set_applied_impulse(impulse)
    point.set_applied_impulse_lateral1(0)
    point.set_applied_impulse_lateral2(0)


def _turn(rotation: LVector3f) -> LQuaternionf:
    """From a step's rotation vector. Bullet turns a body by at most 45 degrees in one."""
    half = min(rotation.length(), math.pi / 4) / 2
    return LQuaternionf(math.cos(half), rotation.normalized() * math.sin(half))
