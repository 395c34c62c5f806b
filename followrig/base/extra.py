"""The libraries of the `meshes` extra are imported when a file first needs one."""

from collections.abc import Iterator
from contextlib import contextmanager

from followrig.base.errors import FollowRigError


@contextmanager
def meshes_extra(need: str) -> Iterator[None]:
    """Around an import statement, which `build_apps` can see. `need` is as "images[0] is WebP"."""
    try:
        yield
    except ImportError:
        raise FollowRigError(
            f"{need}, which needs the meshes extra: pip install 'followrig[meshes]'"
        ) from None
