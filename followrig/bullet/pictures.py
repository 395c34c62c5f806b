"""A body's *picture*: the child that holds its models, which smoothing offsets from the body."""

from panda3d.core import LMatrix4f, NodePath

from followrig.bullet.transfer import UNKNOWN, net_matrix

_TAG = "followrig_picture"


def attach_picture(body: NodePath) -> NodePath:
    picture = body.attach_new_node("smoothed")
    picture.set_tag(_TAG, "")
    return picture


def unsmoothed(path: NodePath) -> LMatrix4f:
    """Its matrix in world space, less the offset with which a body that carries it is drawn."""
    picture = path.find_net_tag(_TAG)
    if picture.is_empty():
        return net_matrix(path)
    try:
        return path.get_mat(picture) * net_matrix(picture.get_parent())
    except AssertionError:  # Panda3D has met NaN.
        return UNKNOWN


def is_finite(matrix: LMatrix4f) -> bool:
    return not (matrix * 0.0).is_nan()  # Infinity times 0 is NaN too.
