"""Timing whole commands on this machine."""
