"""Steps on a GPU: Triton kernels for one sample, and the replay of recorded steps."""
