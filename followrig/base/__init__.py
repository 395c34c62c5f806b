"""What all else stands on: errors, checks, events, settings and vector maths."""
