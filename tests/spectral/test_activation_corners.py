"""Activations where they are easiest to get wrong: in sums, far out, and in their spelling."""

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


def test_an_activation_that_outgrows_the_rule_is_refused():
    """E max(exp(u), 1)² is 1/2 + exp(2s²)·Φ(2s), and its mass lies near u = 2s²."""
    found = nngp(Architecture(1, "max(exp(x), 1)", weight_std=2)).trace
    assert found == pytest.approx(4 * (0.5 + np.exp(8) * norm.cdf(4)), rel=1e-13)
    for weight_std in (4, 6):
        with pytest.raises(InputError, match="grows so fast"):
            nngp(Architecture(1, "max(exp(x), 1)", weight_std=weight_std))


@pytest.mark.parametrize(
    ("spelling", "mean_square"),
    [
        ("relu^2(x)", 3 / 2),  # Half the normal law's fourth moment.
        ("relu²(x)", 3 / 2),
        ("relu^(3/2)(x)", np.sqrt(2 / np.pi)),  # Half its third absolute moment.
        ("relu**2 (x - 1)", 10 * norm.sf(1) - 6 * norm.pdf(1)),  # By parts.
    ],
)
def test_brackets_after_a_power_of_relu_hold_its_argument(spelling, mean_square):
    assert nngp(Architecture(1, spelling)).trace == pytest.approx(mean_square, rel=1e-12)


def test_nested_brackets_after_a_power_of_relu_are_refused():
    with pytest.raises(InputError, match="after its argument"):
        Architecture(1, "relu^2(x*(x + 1))")
