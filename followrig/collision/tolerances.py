"""What the narrow phase takes for too small to matter. Each length is a multiple of the slop."""

SLOP = 0.0005
"""Metres. Surfaces that are this close are touching."""

WELD = 4 * SLOP
"""Faces that come this close count as joined, and a step this low is a seam and not an obstacle."""

NEAR = 20 * SLOP
"""A contact is kept within this gap even if it is not closing, in case the solver closes it."""

FLAT = SLOP / 2
"""Triangles that lie this close to one plane are merged into one face."""

LEAN = 0.02
"""Radians that the normal at an edge may lean over a face beside it, and still count."""

LANDING = 0.25
"""Metres a second. A body that meets a face faster than this lands on it, and may bounce. Bullet 3
itself bounces nothing under 0.2."""
