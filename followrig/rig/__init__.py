"""A glTF file made into a live scene, and baked back."""
