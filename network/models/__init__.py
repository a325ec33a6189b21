"""Finite networks: their weights, outputs and tangent kernels."""
