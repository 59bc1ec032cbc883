"""The file that carries a model to the board."""
