"""From the data that a user names to recordings whose pulses are labelled."""
