"""Notices followers that an optimiser may have taken off their targets."""

import numpy as np

from followrig.animation.motion import Motion
from followrig.formats.document import Document
from followrig.rig.plan.properties import Properties, warn

_APART = 2e-3
"""Metres. Less than this is the rounding of quantized positions."""


def warn_of_moved_origins(document: Document, motion: Motion, found: dict[int, Properties]) -> None:
    """glTF-Transform moves the origin of a quantized mesh's node to the middle of the mesh, and
    keeps no record. A follower that no longer starts on its target may be such a case."""
    if not document.recentred:
        return
    origins = motion.in_file(motion.rest_poses)[3]
    for node, properties in found.items():
        target = properties.target
        if target is None or document.recentred.isdisjoint((node, target)):
            continue
        if (gap := np.linalg.norm(origins[:, node] - origins[:, target])) > _APART:
            warn(
                document,
                node,
                f"starts {gap:.3g} m from its target, and quantizing may have moved the origin of"
                " either: put the properties on an Empty that holds the mesh, or optimise with"
                " `gltfpack -kn -ke`",
            )
