"""Recognising what commonly goes wrong on a board, and saying what to do."""
