"""From scores to p-values and verdicts."""
