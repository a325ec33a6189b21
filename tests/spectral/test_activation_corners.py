"""Activations where they are easiest to get wrong: in sums, far out, and in how they are spelled."""

import numpy as np
import pytest
from scipy.stats import norm

from spectral import Architecture, InputError, nngp, ntk, spectrum


def test_a_deep_linear_network_adds_to_another_kernel():
    """The linear network's NTK is depth·t, whose only eigenvalue is depth/dim."""
    linear, relu = ntk(Architecture(100, "linear")), ntk(Architecture(100, weight_std=1.4))
    alone, both = (
        spectrum(kernel, dim=5, max_degree=3).eigenvalues for kernel in (relu, relu + linear)
    )
    np.testing.assert_allclose(both, alone + [0, 100 / 5, 0, 0], rtol=1e-12)
