from itertools import product

import numpy as np
import pytest

from spectral import Architecture, Dataset, gram_matrix, gram_spectrum, ntk

CUBE = np.array(list(product([-1.0, 1.0], repeat=9)))
KERNEL = ntk(Architecture(1))


@pytest.mark.parametrize("count", [3, 10, 11, 25])
def test_leading_eigenvalues_keep_their_multiplicity(count):
    found = gram_spectrum(KERNEL, CUBE, count=count)
    dense = np.linalg.eigvalsh(gram_matrix(KERNEL, CUBE) / len(CUBE))[::-1]
    np.testing.assert_allclose(found.eigenvalues, dense[:count], rtol=0, atol=6 * found.error)
    # The kernel's odd part is t/4, which gives each of the nine coordinates the eigenvalue 1/36.
    np.testing.assert_allclose(found.eigenvalues[:9], 1 / 36, rtol=1e-13)
    assert found.error < 1e-14


@pytest.mark.parametrize("count", [1, 4, 10, 12, 512])
def test_the_first_copy_has_the_whole_eigenspaces_share(count):
    labels = 2 * CUBE[:, 0] + CUBE[:, 5] + 3 + 4 * CUBE[:, 1] * CUBE[:, 2]
    # Products of coordinates are orthonormal eigenvectors, in the order of degrees 1, 0 and 2.
    expected = np.zeros(512)
    expected[[0, 9, 10]] = 2**2 + 1, 3**2, 4**2
    found = gram_spectrum(KERNEL, Dataset(CUBE, labels), count=count)
    np.testing.assert_allclose(found.label_energies, expected[:count], atol=1e-10)


def test_leading_eigenvalues_beyond_the_rank_are_zero():
    found = gram_spectrum("t", CUBE, count=15)
    # The kernel t has the nine coordinates as eigenvectors, and its trace is 1.
    np.testing.assert_allclose(found.eigenvalues, [1 / 9] * 9 + [0] * 6, rtol=1e-13)
