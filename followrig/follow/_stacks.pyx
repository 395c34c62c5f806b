"""The compiled twin of `stacks.py`."""

from followrig.base._algebra cimport Vec, cross, dot, length, minus, maximum, plus, times, vec, zero
from followrig.bullet._floats cimport floats, read

from panda3d import bullet, core

from followrig.follow import stacks as plain

cdef double RESTING = plain.RESTING
cdef object Triple = core.LVecBase3f, Node = bullet.BulletRigidBodyNode
cdef object any_path = core.NodePath.any_path, get_net_transform = core.NodePath.get_net_transform
cdef object get_points = bullet.BulletPersistentManifold.get_manifold_points
cdef object get_normal = bullet.BulletManifoldPoint.get_normal_world_on_b
cdef object get_mass = Node.get_mass, get_gravity = Node.get_gravity, get_inertia = Node.get_inertia
cdef object is_dynamic = plain.is_dynamic, is_solid = plain.is_solid


cdef inline Vec _vec(value) except *:
    return read(floats(value, Triple))


def riders(node, dict contacts, up):
    cdef list found = []
    cdef Vec upward = _vec(up)
    cdef double sign
    for other, sign, manifold in contacts.get(node, ()) if is_solid(node) else ():
        if is_solid(other):
            found.append(None)
            for point in get_points(manifold) if is_dynamic(other) else ():
                if dot(_vec(get_normal(point)), upward) * sign < -RESTING:
                    found[-1] = other
                    break
    return found


def weigh(nodes, point, double h):
    cdef double mass = 0, inertia = 0, max_moment = 0, body_mass
    cdef Vec origin = vec(point[0], point[1], point[2]), weight = zero(), moment = zero()
    cdef Vec lever, impulse, moments
    for node in nodes:
        if is_dynamic(node):
            body_mass, pose = get_mass(node), get_net_transform(any_path(node))
            lever, moments = minus(_vec(pose.get_pos()), origin), _vec(get_inertia(node))
            impulse = times(_vec(get_gravity(node)), body_mass * h)
            mass, weight = mass + body_mass, plus(weight, impulse)
            moment = plus(moment, cross(lever, impulse))
            inertia += (
                body_mass * dot(lever, lever) + maximum(maximum(moments.x, moments.y), moments.z)
            )
            max_moment += length(lever) * length(impulse)
    return [
        mass, inertia, weight.x, weight.y, weight.z, moment.x, moment.y, moment.z, 0.0, max_moment
    ]
