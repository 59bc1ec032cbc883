"""From samples to verdicts, with no threads and no sockets."""
