"""The ragdoll, the pendulum rope and the grapple player."""
