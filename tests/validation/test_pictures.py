"""What is drawn is what the numbers say."""

import math

import numpy as np
import pytest

from spectral import Architecture, Dataset, as_kernel, gram_spectrum, ntk, spectrum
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


def test_four_depths_have_a_short_legend_and_one_clear_guide():
    spectra = [spectrum(ntk(Architecture(depth)), dim=5, max_degree=40) for depth in (1, 2, 3, 4)]
    result = plot_spectra(*spectra)
    left, right = result.figure().axes
    assert result.title == "NTK, relu, dim 5"
    entries = [text.get_text() for text in left.get_legend().get_texts()]
    assert entries == ["depth 1", "depth 2", "depth 3", "depth 4", "limiting slope −5"]
    assert right.get_legend() is None
    *points, guide = result.panels[0].series
    assert np.diff(guide.y) / np.diff(np.log10(guide.x)) == pytest.approx(-5)
    line = np.interp(np.log10(range(10, 41)), np.log10(guide.x), guide.y)
    assert all(np.all(line > own.y[10:] + 0.2) for own in points)
