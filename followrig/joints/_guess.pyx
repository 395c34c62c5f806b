"""The compiled twin of `guess.py`, with `jacobians.py` and `bounded.py`, which have the reasons."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, atan2, isfinite

from followrig.base._algebra cimport Pose, Vec, along, clip, compose, cross, dot, each, maximum
from followrig.base._algebra cimport minus, nonzero, plus, quaternion_axes, times, to_local
from followrig.base._algebra cimport to_world, vec, zero
from followrig.base._arrays cimport Block, get_pose, index_at, whole
from followrig.bullet._floats cimport floats, read, write

from panda3d import core

from followrig.joints import bounded, guess as plain

cnp.import_array()

cdef double MAX_CFM = plain.MAX_CFM, IMMOVABLE = plain.IMMOVABLE
cdef double NEAR = bounded.NEAR, SELF_STRESS = bounded.SELF_STRESS
cdef int RELEASE_ROUNDS = bounded.RELEASE_ROUNDS
cdef object Triple = core.LVecBase3f, Quadruple = core.LVecBase4f

cdef struct Pair:
    Vec linear, angular

cdef struct Rigid:
    Pose pose
    Pair velocity, free_velocity, factor, gain  # `gain` sums the rows' impulses and spins.
    Vec inverse_inertia
    double inverse_mass
    bint dynamic, restrained

cdef struct Pin:
    Rigid* body
    Pose local, frame

cdef struct Side:
    Rigid* body
    Pair impulse, response

cdef struct Row:
    Side sides[2]
    Py_ssize_t owner, axis, vector, component
    double error_rate, slack_share, inverse_mass
    double target, resistance, damping, low, high, per_mass
    double compliance, slack, diagonal, change, made, impulse
    bint is_lock, in_system, free

cdef struct System:
    Py_ssize_t size
    Row** rows
    bint looped
    # Two matrices and a vector, which all systems share.
    double* matrix
    double* factors
    double* values


@cython.final
cdef class Guess:
    cdef object layout
    cdef list paths, nodes, hinges
    cdef dict memory
    cdef double h
    cdef Py_ssize_t joint_count, lock_count, row_count, system_count
    cdef Rigid* bodies
    cdef Pin* pins
    cdef Row* rows
    cdef System* systems

    def __init__(self, layout, double h):
        self.layout, self.h, self.memory, self.system_count = layout, h, {}, -1
        self.paths = [body.path for body in layout.bodies]
        self.nodes = [body.node for body in layout.bodies]
        self.hinges = layout.hinges.T.tolist()
        self.joint_count, self.lock_count = len(layout.joints), len(layout.erps)
        self.row_count = len(layout.owners)
        cdef Py_ssize_t places = len(self.nodes) + 1, i, side
        self.bodies = <Rigid*>self.zeros("bodies", places * sizeof(Rigid))
        for i, body in enumerate(layout.bodies):
            self.bodies[i].dynamic = body.dynamic
        self.bodies[places - 1].pose = quaternion_axes(1, zero())

        self.pins = <Pin*>self.zeros("pins", 2 * self.joint_count * sizeof(Pin))
        cdef Block frames = whole(layout.frames, 4, 3, 2 * self.joint_count)
        for i in range(frames.count):
            self.pins[i].body = self.bodies + index_at(layout.frame_bodies, i, places)
            self.pins[i].local = get_pose(&frames, i)

        self.rows = <Row*>self.zeros("rows", self.row_count * sizeof(Row))
        vectors, components, signs = layout.error_terms
        rates = (signs * layout.erps / -h).tolist()
        cdef Row* row
        for i in range(self.row_count):
            row = self.rows + i
            row.owner = index_at(layout.owners, i, self.joint_count)
            row.axis, row.is_lock = index_at(layout.axes, i, 6), i < self.lock_count
            for side in range(2):
                row.sides[side].body = (
                    self.bodies + index_at(layout.ends, i + side * self.row_count, places)
                )
            if row.is_lock:
                row.vector, row.component = index_at(vectors, i, 4), index_at(components, i, 3)
                row.error_rate = rates[i]

    def apply(self, list aims not None, list breaking not None):
        cdef Py_ssize_t i
        cdef double h = self.h
        cdef Row* row
        if self.read_bodies() or self.system_count < 0:
            self.plan()
        for i in range(2 * self.joint_count):
            self.pins[i].frame = compose(self.pins[i].local, self.pins[i].body.pose)
        for i in range(self.row_count):
            row = self.rows + i
            if row.is_lock:
                self.place_lock(row, breaking[row.owner][row.axis // 3] * h)
            else:
                place_aimed(row, aims[i - self.lock_count])
            # What a spring per mass moves is known only once its system is weighed.
            if not (row.per_mass and row.in_system):
                pose_problem(row, row.inverse_mass, h)
        for i in range(self.system_count):
            fill_matrix(self.systems + i)
            weigh(self.systems + i, h)
            solve_bounded(self.systems + i)
        self.write_bodies()
        return (
            [self.rows[i].impulse for i in range(self.lock_count)],
            [rest_of(self.rows + i, h) for i in range(self.lock_count, self.row_count)],
            [self.angle(owner, u, v) for owner, u, v in self.hinges],
        )

    cdef void* zeros(self, str name, size_t size) except NULL:
        """Memory that lasts until the name is used again."""
        self.memory[name] = block = bytearray(size + 1)
        return <char*>block

    cdef plan(self):
        cdef Py_ssize_t i, j, largest
        slack, systems = self.layout.systems(
            [i for i in range(len(self.nodes)) if self.bodies[i].restrained]
        )
        for i in range(self.row_count):
            self.rows[i].slack_share = slack[i]
        largest = max([len(own) for own, _ in systems], default=0)
        cdef double* work = <double*>self.zeros("work", 3 * largest * largest * sizeof(double))
        self.systems = <System*>self.zeros("systems", len(systems) * sizeof(System))
        self.system_count = len(systems)
        cdef Row** members
        for i, (own, looped) in enumerate(systems):
            members = <Row**>self.zeros(f"system {i}", len(own) * sizeof(Row*))
            for j in range(len(own)):
                members[j] = self.rows + <Py_ssize_t>own[j]
                members[j].in_system = True
            self.systems[i] = System(
                len(own), members, looped, work, work + largest**2, work + 2 * largest**2
            )

    cdef bint read_bodies(self) except -1:
        """Says whether any has become or ceased to be restrained."""
        cdef bint changed = False, restrained
        cdef Py_ssize_t i
        cdef Rigid* body
        cdef Vec pull, torque, inertia
        cdef float* q
        for i, node in enumerate(self.nodes):
            body, state = self.bodies + i, self.paths[i].get_net_transform()
            rotation = state.get_quat()
            q = floats(rotation, Quadruple)
            body.pose = quaternion_axes(q[0], read(q + 1))
            body.pose.origin = triple(state.get_pos())
            body.velocity = body.free_velocity = Pair(
                triple(node.get_linear_velocity()), triple(node.get_angular_velocity())
            )
            if not body.dynamic:
                continue
            body.factor = Pair(triple(node.get_linear_factor()), triple(node.get_angular_factor()))
            body.inverse_mass = node.get_inv_mass()
            body.inverse_inertia = inertia = triple(node.get_inv_inertia_diag_local())
            pull = each(triple(node.get_gravity()), body.factor.linear)
            pull = along(pull, triple(node.get_total_force()), body.inverse_mass)
            torque = triple(node.get_total_torque())
            body.free_velocity.linear = along(body.velocity.linear, pull, self.h)
            body.free_velocity.angular = along(body.velocity.angular, spin(body, torque), self.h)
            body.gain = Pair(zero(), zero())
            restrained = (
                nonzero(minus(body.factor.linear, vec(1, 1, 1)))
                or nonzero(minus(body.factor.angular, vec(1, 1, 1)))
                or not (inertia.x and inertia.y and inertia.z)
            )
            changed, body.restrained = changed or restrained != body.restrained, restrained
        return changed

    cdef write_bodies(self):
        cdef Py_ssize_t i
        cdef Row* row
        cdef Side* side
        for i in range(2 * self.row_count):
            row = self.rows + i // 2
            side = row.sides + i % 2
            if not isfinite(row.impulse):
                row.impulse = 0
            if row.impulse:
                side.body.gain = Pair(
                    along(side.body.gain.linear, side.impulse.linear, row.impulse),
                    along(side.body.gain.angular, side.response.angular, row.impulse),
                )
        vector = core.LVector3f()
        cdef float* scratch = floats(vector, Triple)
        for i, node in enumerate(self.nodes):
            if self.bodies[i].dynamic:
                write(scratch, times(self.bodies[i].gain.linear, 1 / self.h))
                node.apply_central_force(vector)
                write(scratch, plus(self.bodies[i].velocity.angular, self.bodies[i].gain.angular))
                node.set_angular_velocity(vector)

    cdef void place_lock(self, Row* row, double cap) noexcept:
        cdef Pose* first = &self.pins[row.owner].frame
        cdef Pose* second = &self.pins[row.owner + self.joint_count].frame
        row.target = self.offset(row.owner, row.vector, row.component) * row.error_rate
        row.resistance, row.low, row.high = INFINITY, -cap, cap
        place(row, axis_of(first, row.axis % 3), first.origin, second.origin)

    cdef double offset(self, Py_ssize_t joint, Py_ssize_t vector, Py_ssize_t component) noexcept:
        """An entry of a joint's second frame, as seen from its first."""
        cdef Pose* first = &self.pins[joint].frame
        cdef Pose* second = &self.pins[joint + self.joint_count].frame
        if vector == 3:
            return dot(minus(second.origin, first.origin), axis_of(first, component))
        return dot(axis_of(second, vector), axis_of(first, component))

    cdef double angle(self, Py_ssize_t joint, Py_ssize_t u, Py_ssize_t v) noexcept:
        cdef double sine = self.offset(joint, u, v) - self.offset(joint, v, u)
        return atan2(sine, self.offset(joint, u, u) + self.offset(joint, v, v))


cdef inline Vec triple(value) except *:
    return read(floats(value, Triple))


cdef inline Vec axis_of(Pose* frame, Py_ssize_t index) noexcept:
    return frame.x if index == 0 else frame.y if index == 1 else frame.z


cdef inline double power(Pair* a, Pair* b) noexcept:
    return dot(a.linear, b.linear) + dot(a.angular, b.angular)


cdef inline Vec spin(Rigid* body, Vec torque) noexcept:
    return to_world(each(to_local(torque, body.pose), body.inverse_inertia), body.pose)


cdef place_aimed(Row* row, tuple aim):
    cdef Vec direction = vec(aim[0], aim[1], aim[2]), point = vec(aim[3], aim[4], aim[5])
    row.target, row.resistance, row.damping, row.low, row.high, row.per_mass = aim[6:]
    place(row, direction, point, point)


cdef void place(Row* row, Vec direction, Vec first, Vec second) noexcept:
    """`first` and `second` are where it acts on its two bodies."""
    row.inverse_mass = place_side(row.sides, times(direction, -1), first, row.axis >= 3)
    row.inverse_mass += place_side(row.sides + 1, direction, second, row.axis >= 3)
    if not row.inverse_mass > IMMOVABLE:
        row.inverse_mass, row.low, row.high = 1, 0, 0
    row.slack = row.slack_share * row.inverse_mass


cdef double place_side(Side* side, Vec direction, Vec point, bint angular) noexcept:
    """Gives its share of the row's inverse mass."""
    cdef Rigid* body = side.body
    cdef Vec push = zero() if angular else direction
    cdef Vec twist = direction if angular else cross(minus(point, body.pose.origin), direction)
    side.impulse = Pair(push, twist)
    side.response = Pair(times(push, body.inverse_mass), spin(body, twist))
    cdef double inverse_mass = power(&side.impulse, &side.response)
    if body.restrained:
        side.response = Pair(
            each(each(side.response.linear, body.factor.linear), body.factor.linear),
            each(spin(body, each(twist, body.factor.angular)), body.factor.angular),
        )
    return inverse_mass


cdef void pose_problem(Row* row, double inverse_mass, double h) noexcept:
    """Turn its task into what `solve_bounded` needs."""
    cdef double mass = 1 / maximum(inverse_mass, row.slack) if row.per_mass else 1, speed = 0
    cdef int i
    row.change = row.target
    for i in range(2):
        speed += power(&row.sides[i].impulse, &row.sides[i].body.velocity)
        row.change -= power(&row.sides[i].impulse, &row.sides[i].body.free_velocity)
    row.compliance = 1 / (row.resistance * mass * h)
    if row.compliance > MAX_CFM * row.inverse_mass:
        row.low = row.high = clip(
            (row.resistance * row.target - row.damping * speed) * mass * h, row.low, row.high
        )
        row.compliance = 0
    row.impulse = clip(0, row.low, row.high)


cdef tuple rest_of(Row* row, double h):
    cdef double impulse = row.impulse, travel = (row.target - row.compliance * impulse) * h
    return travel, row.high - impulse, impulse - row.low, row.compliance / row.inverse_mass, impulse


cdef void fill_matrix(System* s) noexcept:
    cdef Py_ssize_t i, j
    cdef Side* a
    cdef Side* b
    for i in range(s.size * s.size):
        s.matrix[i] = 0
    for i in range(2 * s.size):
        a = s.rows[i // 2].sides + i % 2
        for j in range(2 * s.size if a.body.dynamic else 0):
            b = s.rows[j // 2].sides + j % 2
            if a.body == b.body:
                s.matrix[i // 2 * s.size + j // 2] += power(&a.impulse, &b.response)


cdef void weigh(System* s, double h) noexcept:
    """Give each spring per mass the mass that it moves while the locks hold."""
    cdef Py_ssize_t i, j
    cdef bint factored = False
    for i in range(s.size):
        if s.rows[i].per_mass:
            if not factored:
                for j in range(s.size):
                    s.rows[j].free, s.rows[j].diagonal = s.rows[j].is_lock, s.rows[j].slack
                factor(s)
                factored = True
            for j in range(s.size):
                s.values[j] = i == j
            substitute(s)
            pose_problem(s.rows[i], product(s, i), h)


cdef void solve_bounded(System* s) noexcept:
    cdef Py_ssize_t i, rounds = 0
    cdef Row* row
    cdef bint wrong = True, flips
    for i in range(s.size):
        row = s.rows[i]
        row.free = row.low < row.high and (row.low < 0 or row.change > -NEAR)
        row.impulse = row.low
    while wrong:
        solve_free(s)
        wrong = False
        for i in range(s.size):
            row = s.rows[i]
            if row.free:
                flips = s.values[i] < row.low or s.values[i] > row.high
                row.impulse = clip(s.values[i], row.low, row.high)
            elif product(s, i) + row.compliance * row.impulse < row.change:
                flips = rounds < RELEASE_ROUNDS and row.impulse < row.high
            else:
                flips = rounds < RELEASE_ROUNDS and row.impulse > row.low
            row.free, wrong = row.free != flips, wrong or flips
        rounds += 1


cdef void solve_free(System* s) noexcept:
    """Leaves the impulses in `values`."""
    cdef Py_ssize_t i
    cdef Row* row
    for i in range(s.size):
        row = s.rows[i]
        row.diagonal = row.compliance + row.slack
        s.values[i] = row.change if row.free else row.impulse
    factor(s)
    substitute(s)
    if s.looped:
        for i in range(s.size):
            row = s.rows[i]
            row.diagonal = row.compliance + SELF_STRESS * (s.matrix[i * s.size + i] + row.slack)
            row.made = product(s, i) + row.compliance * s.values[i]
        for i in range(s.size):
            s.values[i] = s.rows[i].made if s.rows[i].free else s.rows[i].impulse
        factor(s)
        substitute(s)


cdef void factor(System* s) noexcept:
    """Into L and U. The free rows are positive definite, so none need change places."""
    cdef Py_ssize_t n = s.size, i, j, k
    cdef double* own
    cdef double* above
    for i in range(n):
        own = s.factors + i * n
        for j in range(n):
            own[j] = s.matrix[i * n + j] if s.rows[i].free else 0
        own[i] += s.rows[i].diagonal if s.rows[i].free else 1
        for k in range(i):
            if own[k]:
                above = s.factors + k * n
                own[k] /= above[k]
                for j in range(k + 1, n):
                    own[j] -= own[k] * above[j]


cdef void substitute(System* s) noexcept:
    """Solve for `values`, in place."""
    cdef Py_ssize_t n = s.size, i, j
    for i in range(n):
        for j in range(i):
            s.values[i] -= s.factors[i * n + j] * s.values[j]
    for i in reversed(range(n)):
        for j in range(i + 1, n):
            s.values[i] -= s.factors[i * n + j] * s.values[j]
        s.values[i] /= s.factors[i * n + i]


cdef double product(System* s, Py_ssize_t i) noexcept:
    """The speed that the impulses in `values` give a row."""
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(s.size):
        total += s.matrix[i * s.size + j] * s.values[j]
    return total
