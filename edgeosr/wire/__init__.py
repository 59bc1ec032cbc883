"""Frames and report records."""
