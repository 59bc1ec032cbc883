"""The parts of tools/qualify."""
