"""A study's findings and curves are those of its runs, worked out again here by hand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from network import DriftProbe, Simulation, train
from spectral import Architecture, Problem, predict
from validation import (
    kernel_concentration,
    layer_drift,
    reproduce,
    spectral_bias,
    sweep,
    width_study,
)
from validation.reporting.statistics import normalised_error, power_law
from validation.studies import widths

PROBLEM = Problem("x1 + x1*x2", architecture=Architecture(depth=2), steps=60)
SIMULATION = Simulation(width=32, runs=4, checkpoints=2)


def half_width(samples):
    """Student's 95% interval for a mean, from SciPy."""
    return stats.t.ppf(0.975, len(samples) - 1) * stats.sem(samples)


def test_layer_drift_reports_each_layer_at_the_last_step():
    result = layer_drift(PROBLEM, SIMULATION)
    records = train(PROBLEM, SIMULATION, probes=[DriftProbe()]).records
    names = ["weight_movement", "sign_flips", "kernel_drift", "kernel_size"]
    for name, panel in zip(names, result.panels, strict=True):
        for index, row in enumerate(result.findings["final"]):
            last = records[name][:, -1, index]
            assert (row["layer"], row[name]) == (index + 1, pytest.approx(last.mean()))
            assert panel.series[index].y[-1] == pytest.approx(last.mean())
            assert panel.series[index].band[-1] == pytest.approx(half_width(last))


def test_spectral_bias_gives_each_degree_its_own_eigenvalue_and_share(reference):
    known = [row for row in reference("eigenvalues.csv") if row["depth"] == "2"]
    result = spectral_bias(replace(PROBLEM, init="mirrored"), SIMULATION)
    # On the sphere in R^5, E[x1²] = 1/5 and E[x1²x2²] = 1/35, so the shares are 7/8 and 1/8.
    for row, degree, share in zip(result.findings["degrees"], [1, 2], [7 / 8, 1 / 8], strict=True):
        assert row["degree"] == degree == int(known[degree]["degree"])
        assert row["eigenvalue"] == pytest.approx(float(known[degree]["eigenvalue"]))
        assert row["start"] ** 2 == pytest.approx(share)


def test_width_study_measures_each_gap_at_its_own_width():
    exact = predict(PROBLEM).error[-1]
    for row in width_study(PROBLEM, SIMULATION, widths=[16, 64]).findings["gaps"]:
        squared = train(PROBLEM, replace(SIMULATION, width=row["width"])).records["squared_error"]
        observed = np.sqrt(squared[:, -1].mean() / squared[:, 0].mean())
        assert row["gap"] == pytest.approx(abs(observed - exact))


def test_a_gap_within_its_margin_is_left_out_of_the_fit():
    clear = [widths.WidthGap(width, 1 / width, 1e-4) for width in (10, 100, 1000)]
    exponent, _ = widths._fit([*clear, widths.WidthGap(10_000, 0.01, 0.02)])
    assert exponent == pytest.approx(-1)


def test_concentration_is_reported_at_the_largest_width_in_any_order():
    result = kernel_concentration(Architecture(1), dim=3, widths=[64, 4096, 8], runs=3, points=10)
    [row], [line] = result.findings["layers"], result.panels[0].series
    assert row["at_largest_width"] == line.y[1] == min(line.y)


def test_the_sign_polynomials_degrees_stand_in_their_own_columns():
    row = reproduce("sign-polynomial", quick=True).findings["degrees"][1]
    assert (row["gap"], row["tolerance"]) == (0.2, 0.01)
    # The paper takes k = ⌈ln(2/ε)/η²⌉ = 133 terms, and compresses to D = ⌊√(2k·ln(4k/ε))⌋ = 53.
    assert (row["uncompressed"], row["compressed"]) == (2 * 133 + 1, 2 * 53 + 1)
    assert row["stated_bound"] == pytest.approx(15 * np.log(1000))  # It is (3/η)·ln(2/(ηε)).
    assert row["minimax"] < row["minimax_same_error"] < row["compressed"]


def test_the_standard_error_of_a_normalised_error_is_the_jackknifes(rng):
    squared = rng.gamma(5, size=(400, 1)) * [1, 0.3] + rng.gamma(2, 0.1, size=(400, 2))
    others = squared.sum(axis=0) - squared
    left_out = np.sqrt(others[:, 1] / others[:, 0])
    jackknife = np.sqrt((len(squared) - 1) * left_out.var())
    assert normalised_error(squared).stderr[1] == pytest.approx(jackknife, rel=0.01)


def test_a_power_law_through_two_points_claims_no_error():
    exponent, stderr = power_law([4, 16], [2, 4])
    assert exponent == pytest.approx(0.5) and np.isnan(stderr)


@pytest.mark.parametrize(
    ("axis", "predictions"),
    [({"width": [16, 32]}, 1), ({"lr": [0.1, 1.0]}, 2), ({"seed": [0, 1]}, 2)],
    ids=str,
)
def test_a_sweep_draws_and_sums_up_its_table(axis, predictions, tmp_path, undrawn):
    result = sweep({"target": "teacher", "steps": 20, "width": 16, "runs": 3} | axis, tmp_path)
    [(key, values)], [panel] = axis.items(), result.panels
    frame = result.table.to_pandas()
    lines = {series.label: series for series in panel.series}
    assert len(lines) == len(values) + predictions
    for value, summary in zip(values, result.findings["cells"], strict=True):
        rows, observed = frame[frame[key] == value], lines[f"{key} = {value}"]
        np.testing.assert_allclose(observed.y, rows.observed)
        np.testing.assert_allclose(observed.band, stats.t.ppf(0.975, 2) * rows.observed_stderr)
        predicted = lines.get("predicted") or lines[f"{value}, predicted"]
        np.testing.assert_allclose(predicted.y, rows.predicted)
        assert summary["final_observed"] == rows.observed.iloc[-1]
        assert summary["final_predicted"] == rows.predicted.iloc[-1]
