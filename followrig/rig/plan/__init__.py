"""Turns a file into plain descriptions of what to build. Nothing here touches a world."""
