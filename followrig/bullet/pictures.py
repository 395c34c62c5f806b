"""A body's *picture*: the child that holds its models, which smoothing offsets from the body."""

from panda3d.core import LMatrix4f, NodePath

from followrig.bullet.transfer import UNKNOWN

_TAG = "followrig_picture"
_TOP = NodePath()


def attach_picture(body: NodePath) -> NodePath:
    picture = body.attach_new_node("smoothed")
    picture.set_tag(_TAG, "")
    return picture


def unsmoothed(path: NodePath) -> LMatrix4f:
    """Its matrix in world space, less the offset with which a body that carries it is drawn."""
    picture = path.find_net_tag(_TAG)
    try:
        if picture.is_empty():
            return path.get_mat(_TOP)
        return path.get_mat(picture) * picture.get_parent().get_mat(_TOP)
    except AssertionError:  # Panda3D has met NaN.
        return UNKNOWN


def is_finite(matrix: LMatrix4f) -> bool:
    return not (matrix * 0.0).is_nan()  # Infinity times 0 is NaN too.
