"""glTF meshes and skins as Panda3D geometry."""
