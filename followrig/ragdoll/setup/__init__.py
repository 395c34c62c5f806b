"""How an Actor is cut into bodies and joints."""
