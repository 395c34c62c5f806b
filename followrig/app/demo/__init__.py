"""The runner of the demos, and the hero whom they share."""
