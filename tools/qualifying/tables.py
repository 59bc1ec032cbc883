"""Figures as Markdown."""

import numpy as np


def per_cent(successes: np.ndarray, digits: int = 1) -> str:
    return f"{100 * np.mean(successes):.{digits}f}" if len(successes) else "-"


def table(title: str, header: list[str], rows: list[list[object]]) -> str:
    lines = (f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))
    return f"{title}\n\n" + "\n".join(lines) + "\n"


def once(rows: np.ndarray) -> np.ndarray:
    return rows["found"] & (rows["reports"] == 1)


def known_and_unknown(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the pulses that were found."""
    found = rows[rows["found"]]
    return found[found["truth"] >= 0], found[found["truth"] < 0]
