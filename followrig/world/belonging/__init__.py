"""What belongs to whom, and what goes along in a teleport."""
