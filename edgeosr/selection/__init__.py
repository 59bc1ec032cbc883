"""Choosing the backend and the precision for a bundle on this machine, by trying them."""
