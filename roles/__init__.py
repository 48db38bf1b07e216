"""Ready teams, built on the public names alone."""
