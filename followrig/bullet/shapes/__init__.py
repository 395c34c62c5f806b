"""Colliders: fitting them to a model, their mass, and reading their geometry back."""
