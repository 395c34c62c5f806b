"""glTF rigs, Actors and debug drawing."""
