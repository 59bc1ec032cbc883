"""The ways in which commands reach a sensor: a state folder, its daemon's socket, or a signed link."""
