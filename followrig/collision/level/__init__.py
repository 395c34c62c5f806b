"""Static and kinematic bodies as faces, in a tree that finds those near a box."""
