"""The table, the figure and the findings of `validate` tell the same story as their sources."""

import numpy as np
import pytest

from network import Simulation, train
from spectral import Problem
from validation import validate

PROBLEM = Problem("x1*x2", schedule="inverse", lr=2.0, steps=300)
SIMULATION = Simulation(width=128, runs=6, checkpoints=[50, 300])


@pytest.fixture(scope="module")
def result():
    return validate(PROBLEM, SIMULATION, axis="lr-sum")


@pytest.fixture
def eigenvalues(reference):
    """The independently computed eigenvalues of the paper's network, by layers and degree."""
    rows = [row for row in reference("eigenvalues.csv") if (row["depth"], row["dim"]) == ("4", "5")]
    return {(row["layers"], int(row["degree"])): float(row["eigenvalue"]) for row in rows}


def test_each_row_of_the_table_belongs_to_its_step(result, eigenvalues):
    table, squared = result.table, train(PROBLEM, SIMULATION).records["squared_error"].mean(axis=0)
    assert table["step"].tolist() == [0, 50, 300]
    np.testing.assert_allclose(table["observed"], np.sqrt(squared / squared[0]))
    for row in table.rows():
        rates = 2.0 / np.arange(1, row["step"] + 1)
        noiseless = np.prod(1 - rates * eigenvalues["last", 2])
        assert row["lr_sum"] == pytest.approx(rates.sum())
        assert row["corollary4"] == pytest.approx(noiseless)
    exact = result.panels[0].series[1]
    drawn = np.interp(table["lr_sum"], exact.x, exact.y)
    np.testing.assert_allclose(table["predicted"], drawn)


def test_each_curve_of_the_figure_ends_at_its_column(result):
    last = list(result.table.rows())[-1]
    columns = {
        "SGD, with 95% band over runs": "observed",
        "exact curve": "predicted",
        "Corollary 4, sound rate": "corollary4",
        "Corollary 4, as stated": "corollary4_paper",
    }
    ends = {series.label: (series.x[-1], series.y[-1]) for series in result.panels[0].series}
    for label, column in columns.items():
        assert ends[label] == pytest.approx((last["lr_sum"], last[column]))


def test_a_rate_stands_in_its_interval_beside_both_eigenvalues(result, eigenvalues):
    [rate], speed = result.findings["rates"], result.findings["speed"]
    assert rate["low_95"] < rate["observed_rate"] < rate["high_95"]
    assert speed["low_95"] < speed["observed"] < speed["high_95"]
    assert rate["low_95"] + rate["high_95"] == pytest.approx(2 * rate["observed_rate"])
    assert speed["low_95"] + speed["high_95"] == pytest.approx(2 * speed["observed"])
    assert rate["eigenvalue"] == pytest.approx(eigenvalues["last", 2])
    assert rate["paper_eigenvalue"] == pytest.approx(eigenvalues["all", 2])
