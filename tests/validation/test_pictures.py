"""What is drawn is what the numbers say."""

import math

import numpy as np
import pytest

from spectral import Dataset, as_kernel, gram_spectrum, spectrum
from validation import Result, plot_gram_spectrum, plot_spectra
from validation.reporting.figures import Panel, Series


def test_a_line_its_band_and_a_mark_are_drawn_where_they_belong():
    line = Series("line", [0, 10], [4, 2], band=[1, 0.5])
    panel = Panel("", "x", "y", [line], mark=(7, "mark"))
    [axes] = Result("kind", "", {}, [panel]).figure().axes
    curve, mark = axes.lines
    assert curve.get_xydata().tolist() == [[0, 4], [10, 2]]
    assert list(mark.get_xdata()) == [7, 7]
    [outline] = axes.collections[0].get_paths()
    assert set(map(tuple, outline.vertices)) == {(0, 3), (0, 5), (10, 1.5), (10, 2.5)}


def test_a_spectrum_is_plotted_in_powers_of_ten_beside_its_expansion():
    eigenvalues, kernels = plot_spectra(spectrum(as_kernel("exp(t)"), dim=3, max_degree=1)).panels
    # In dim 3 the cosine t is uniform, so E[e^t] = sinh 1 and E[t·e^t] = 1/e.
    constant, linear = math.sinh(1), 1 / math.e
    np.testing.assert_allclose(eigenvalues.series[0].y, np.log10([constant, linear]))
    whole, truncated = kernels.series
    np.testing.assert_allclose(whole.y, np.exp(whole.x))
    # Degree 1 has three harmonics.
    np.testing.assert_allclose(truncated.y, constant + 3 * linear * truncated.x)


def test_the_alignment_of_labels_adds_up_from_the_largest_eigenvalue():
    # The kernel t on three copies of one axis and one of another has Gram/n = blocks of 3/4 and
    # 1/4. Labels 1, 1, 1 and 3 have the energies 3 and 9 along those, and none elsewhere.
    data = Dataset([[1, 0], [1, 0], [1, 0], [0, 1]], [1, 1, 1, 3])
    eigenvalues, alignment = plot_gram_spectrum(gram_spectrum("t", data)).panels
    assert eigenvalues.series[0].y == pytest.approx([3 / 4, 1 / 4, 0, 0])
    assert alignment.series[0].y == pytest.approx([3 / 12, 1, 1, 1])
