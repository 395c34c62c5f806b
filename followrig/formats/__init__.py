"""glTF bytes to checked arrays, and back."""
