"""Commands, the stage, the viewer and the Blender add-on: the only code that opens a window."""
