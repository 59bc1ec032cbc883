"""Scoring a recogniser against labelled pulses."""
