import math

import numpy as np
import pytest
from scipy.special import eval_gegenbauer

from spectral import gegenbauer, multiplicity
from spectral.numerics.sphere import multiplicities


def test_high_degrees_are_stable():
    # These are Legendre polynomials, from mpmath's `legendre`. Odd ones are 0 at 0.
    assert gegenbauer(60, 0.9, dim=3) == pytest.approx(0.0317895924174, abs=1e-13)
    assert gegenbauer(87, 0.9, dim=3) == pytest.approx(0.0722418168281, abs=1e-13)
    assert gegenbauer(5, 0.0, dim=5) == 0


@pytest.mark.parametrize("dim", [3, 4, 20])
def test_matches_scipy(dim):
    t = np.linspace(-1, 1, 41)
    expected = eval_gegenbauer(9, dim / 2 - 1, t) / eval_gegenbauer(9, dim / 2 - 1, 1.0)
    np.testing.assert_allclose(gegenbauer(9, t, dim=dim), expected, atol=1e-13)


def test_the_circle_has_chebyshev_polynomials():
    assert gegenbauer(7, np.cos(0.3), dim=2) == pytest.approx(np.cos(2.1))
    assert multiplicities(3, dim=2) == [1, 2, 2, 2]


def test_multiplicities_are_exact_integers():
    # N_k = (2k + d - 2)/k · C(k + d - 3, k - 1).
    assert multiplicity(10, dim=128) == 146 * math.comb(135, 9) // 10
    counts = multiplicities(362, dim=784)
    assert counts == [multiplicity(k, dim=784) for k in range(363)]
    # The list runs past the largest int64, and then past the largest float64.
    assert counts[8] < 2**63 < counts[9]
    assert counts[361] < np.finfo(float).max.item() < counts[362]
