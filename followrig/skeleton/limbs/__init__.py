"""Anatomy, inverse kinematics, planted feet, reaching and looking."""
