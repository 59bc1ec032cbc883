"""Open-set signal recognition for embedded receivers."""
