import csv
import io
import json
from decimal import Decimal

import mpmath as mp
import numpy as np
import pytest
from scipy.special import eval_gegenbauer

from spectral import Architecture, Table, multiplicity, ntk, spectrum, spectrum_grid

PHI = ntk(Architecture())


def read(table):
    return list(csv.DictReader(io.StringIO(table.render("csv"))))


@pytest.mark.parametrize(("digits", "tolerance"), [(None, 1e-12), (25, 5e-25)])
def test_printed_values_lie_within_the_printed_error(reference, many_digits, digits, tolerance):
    exact = [r["eigenvalue"] for r in reference("eigenvalues.csv") if r["dim"] == "784"]
    rows = read(spectrum(PHI, dim=784, max_degree=30, digits=digits).table())
    for row, value in zip(rows, map(mp.mpf, exact), strict=True):
        assert abs(mp.mpf(row["eigenvalue"]) - value) <= mp.mpf(row["error"]) <= tolerance * value


def test_numbers_outside_float64_survive_every_format():
    table = spectrum("exp(2t-2)", dim=784, max_degree=150).table()
    # β_150 is 1.22262066111326e-401, by the Bessel function in `closed_forms.gaussian`.
    for style in ("text", "csv", "json", "markdown"):
        assert "1.2226206611133e-401" in table.render(style)
    assert r"1.2226206611133 \times 10^{-401}" in table.render("latex")
    assert json.loads(table.render("json"))["rows"][150]["eigenvalue"] == "1.2226206611133e-401"
    frame = table.to_pandas()
    assert frame.eigenvalue[150] == Decimal("1.2226206611133e-401")
    assert frame.multiplicity[150] == multiplicity(150, dim=784)


@pytest.mark.slow
def test_multiplicities_with_thousands_of_digits():
    last = read(spectrum(PHI, dim=10_000, max_degree=6000).table())[-1]
    assert Decimal(last["multiplicity"]) == multiplicity(6000, dim=10_000) > 10**4300


def test_positions_follow_size_and_allow_for_later_degrees():
    shallow = spectrum(ntk(Architecture(1)), dim=5, max_degree=3).table().columns
    # β_1 = 1/20 comes 5 times, then β_0 = 9/256 once, then β_2 = 11/1024 14 times. β_3 is 0.
    assert shallow["first_position"] == [6, 1, 7, None]
    assert shallow["last_position"] == [6, 5, 20, None]
    # Degree 14 outranks degree 13, and lies outside this table.
    assert (
        spectrum(ntk(Architecture(2)), dim=5, max_degree=13).table().columns["first_position"][13]
        is None
    )


def test_coefficients_and_surface_measure():
    found = spectrum("exp(t)", dim=5, max_degree=16)
    table = found.table(coefficients=True, measure="surface")
    assert table["gegenbauer_coefficient"] @ eval_gegenbauer(
        np.arange(17), 1.5, 0.4
    ) == pytest.approx(np.exp(0.4))
    assert found.truncated_kernel(0.4) == pytest.approx(np.exp(0.4))
    assert table["trace_share"].sum() == pytest.approx(1, abs=1e-5)
    # The area of S^4 is 8π²/3.
    np.testing.assert_allclose(table["eigenvalue"], found.eigenvalues * 8 * np.pi**2 / 3)
    assert "surface" in table.render()


def test_layers_add_up():
    table = spectrum_grid(Architecture(), dims=[5], max_degree=3, by_layer=True)
    np.testing.assert_allclose(
        table["eigenvalue"].reshape(4, 4).sum(axis=0),
        spectrum(PHI, dim=5, max_degree=3).eigenvalues,
    )


def test_text_stays_text():
    table = Table.of(
        {"name": ["=1+1", r"\input{x}_%", "<b>|"], "value": [-1.5, 2, None]}, "a\n\\evil"
    )
    assert [row["name"] for row in read(table)][0] == "'=1+1"
    assert read(table)[0]["value"] == "-1.5"
    assert r"\textbackslash{}input\{x\}\_\%" in table.render("latex")
    assert table.render("latex").startswith("% a \\evil\n")
    assert "<b>" not in table._repr_html_()
    assert r"\<b\>\|" in table.render("markdown")
