"""Kernels on the sphere, and the descriptions of the networks that have them."""
