"""The pendulum rope."""
