"""Class information guided reconstruction (CIR). Equation numbers are those of its paper; see docs/papers.md."""
