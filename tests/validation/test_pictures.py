"""What is drawn is what the numbers say."""

import math
from itertools import combinations

import matplotlib
import numpy as np
import pytest

from spectral import (
    Architecture,
    Dataset,
    InputError,
    ListedSpectrum,
    as_kernel,
    gram_spectrum,
    ntk,
    spectrum,
)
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
    assert len({line.get_marker() for line in left.lines[:4]}) == 4
    assert "are not drawn" in " ".join(result.notes)  # Depth 1 has no odd degree above 1.
    *points, guide = result.panels[0].series
    assert np.diff(guide.y) / np.diff(np.log10(guide.x)) == pytest.approx(-5)
    line = np.interp(np.log10(range(10, 41)), np.log10(guide.x), guide.y)
    assert all(np.all(line > own.y[10:] + 0.2) for own in points)


def test_a_short_list_beside_a_short_table_is_one_plain_panel():
    listed = ListedSpectrum([0.5, 0.1, 0.01, 0.001], dim=5, complete=True)
    computed = spectrum(ntk(Architecture(2)), dim=5, max_degree=3)
    [axes] = plot_spectra(listed, computed, labels=["mine", "theirs"]).figure().axes
    assert [line.get_label() for line in axes.lines] == ["mine", "theirs"]
    assert [tick for tick in axes.get_xticks() if 0 <= tick <= 3] == [0, 1, 2, 3]


def test_a_steep_guide_takes_only_half_the_height_of_the_eigenvalues():
    result = plot_spectra(spectrum(ntk(Architecture(2)), dim=1000, max_degree=20))
    points, guide = result.panels[0].series
    assert np.diff(guide.y) / np.diff(np.log10(guide.x)) == pytest.approx(-1000)
    assert np.ptp(guide.y) == pytest.approx(np.ptp(points.y) / 2)


def wordy(*labels_by_panel):
    panels = []
    for labels in labels_by_panel:
        lines = [Series(label, [0, 20_000], [1, 2 + n], colour=n) for n, label in enumerate(labels)]
        panels.append(Panel("A heading that is too long for a narrow panel", "x", "y", lines))
    return Result("kind", "A title of many words, " * 4, {}, panels)


WORDS = ["SGD, with a 95% band over runs", "exact curve", "a label that runs on and on, " * 3]


@pytest.mark.parametrize(
    ("size", "labels", "legends"),
    [(3.4, [WORDS, WORDS], 1), ((7, 3.5), [WORDS, WORDS[::-1], ["", ""]], 2)],
)
def test_at_a_papers_size_all_text_is_on_the_page_and_none_overlaps(size, labels, legends):
    """Panels share a legend only if their lines mean the same."""
    figure = wordy(*labels).figure(size=size)
    figure.draw_without_rendering()
    assert tuple(figure.get_size_inches())[: np.size(size)] == tuple(np.ravel(size))
    found = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
    assert len(found) == legends
    parts = [*found, *figure.texts]
    for axes in figure.axes:
        low, high = axes.get_xlim()
        parts += [axes.title, axes.xaxis.label, axes.yaxis.label, axes.patch]
        parts += [tick for tick in axes.get_xticklabels() if low <= tick.get_position()[0] <= high]
    boxes = [part.get_window_extent() for part in parts]
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_a_users_font_size_is_kept():
    with matplotlib.rc_context({"font.size": 9}):
        [axes] = wordy(["line"]).figure(size=3.4).axes
    assert axes.xaxis.label.get_fontsize() == axes.get_xticklabels()[0].get_fontsize() == 9


def test_a_pdf_for_a_column_has_its_size_and_fonts_that_publishers_take(tmp_path):
    paths = [tmp_path / "first.pdf", tmp_path / "second.pdf"]
    for path in paths:
        wordy(["a"], ["b"]).save_figure(path, panel=1, size=(3.5, 2), title=False)
    first, second = (path.read_bytes() for path in paths)
    assert b"/MediaBox [ 0 0 252 144 ]" in first  # A point is 1/72 of an inch.
    assert b"/Type3" not in first and b"/FontFile2" in first
    assert first == second


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 800}, "in inches"),
        ({"size": (3.4, -1)}, "above 0"),
        ({"size": (1, 2, 3)}, "a width and a height"),
        ({"size": (3.4, 1)}, "needs a height of at least"),
        ({"panel": 1}, "panels are 0 to 0"),
    ],
)
def test_a_figure_that_cannot_be_drawn_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        wordy(["line"]).figure(**options)


def test_relative_spectra_lose_their_scale():
    kernel = ntk(Architecture())
    small, large = (spectrum(factor * kernel, dim=5, max_degree=12) for factor in (1, 40))
    listed = ListedSpectrum(7 * small.eigenvalues, dim=5, trace=7 * kernel.trace)
    result = plot_spectra(small, large, listed, relative=True)
    for series in result.panels[0].series[:3]:
        # The default kernel has h(1) = depth/2^depth.
        np.testing.assert_allclose(10**series.y, small.eigenvalues / (4 / 16), rtol=1e-12)
    assert result.table["y_is"][0] == "log₁₀ |eigenvalue/h(1)|"


def test_a_short_table_shows_only_known_digits():
    rows = [
        {"step": 0, "value": 1.0, "value_stderr": 5e-17, "bound": None},
        {"step": 9, "value": 0.943923, "value_stderr": 0.000612, "bound": None},
        {"step": 20, "value": None, "value_stderr": None, "bound": None},
    ]
    result = Result("validate", "", {}, [], rows=rows)
    lines = result.short_table().render("csv").splitlines()
    assert lines == ["step,value,value_stderr", "0,1.0,0.0", "9,0.9439,0.00061", "20,,"]
    assert list(result.short_table("value", "step").columns) == ["value", "step"]
