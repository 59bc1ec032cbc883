"""OSSG_TW: a transformer, and a Wasserstein distance to reciprocal points. See docs/papers.md for its paper."""
