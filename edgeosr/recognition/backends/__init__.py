"""The hardware that holds samples and runs the network."""
