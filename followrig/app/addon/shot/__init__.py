"""The timeline as Blender evaluates it, exported for Preview, Check and Bake."""
