"""The front end: detect, measure, normalise, view."""
