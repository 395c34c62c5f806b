"""Drive laws and swing maths: pure functions, and their settings."""
