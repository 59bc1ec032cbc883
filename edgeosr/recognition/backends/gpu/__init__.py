"""The GPU backend: the front end through PyCUDA, and the network through TensorRT.

Only `identity` can be imported on a machine without them.
"""
