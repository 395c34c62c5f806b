"""Active ragdolls: fitted to an Actor, driven by it, and shown by a copy of it."""
