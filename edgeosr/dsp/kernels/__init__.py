"""The front end's CUDA kernels. Each .cu file is the twin of a Python module, which is its reference."""
