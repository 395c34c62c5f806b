"""C types for `tension.py`."""

from followrig.base.vectors cimport (
    Vector, across, along, as_vector, cross, distance, dot, norm, scaled, unit,
)
from followrig.rope.ends cimport End, world_frame
from followrig.rope.tether_law cimport outward_speed, tightest_orbit
