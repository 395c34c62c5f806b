"""`world.sync`: Actors and intervals on the world's time."""
