"""What the operator changes on a sensor, and the state in which it is kept."""
