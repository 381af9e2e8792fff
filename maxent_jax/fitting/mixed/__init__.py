"""Random effects, between the user's columns and `core.mixed`."""
