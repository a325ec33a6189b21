from dataclasses import replace

import numpy as np
import pytest

from network import Simulation, initialise, train
from spectral import Architecture, Dataset, Problem, ntk, predict, sample_sphere
from spectral.dynamics.schedule import Schedule
from validation import (
    compare,
    kernel_concentration,
    needed_steps,
    spectral_bias,
    validate,
    width_study,
)
from validation.comparison.rates import fit_rate
from validation.reporting.statistics import normalised_error

PROBLEM = Problem("x1 + 2*x1*x2", architecture=Architecture(depth=2), init="mirrored", steps=120)
SIMULATION = Simulation(width=500, runs=16, checkpoints=4)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"init": "gaussian"},
        {"init": "symmetric"},
        {"batch_size": 8, "lr": 1.0, "steps": 40},
        {"schedule": "inverse", "lr": 2.0},
        {"target": "teacher"},
        {"target": "random_labels"},
        {"target": "sin(2*x1)"},
    ],
    ids=str,
)
def test_the_right_kernel_agrees(changes):
    assert (
        validate(replace(PROBLEM, **changes), SIMULATION).findings["verdict"].startswith("agrees")
    )


def test_wrong_kernels_disagree():
    # The Laplace kernel's rates are only some 15% from the true ones, so it takes many runs.
    simulation = replace(SIMULATION, runs=100, checkpoints=needed_steps(PROBLEM, SIMULATION))
    runs = train(PROBLEM, simulation)
    for kernel in (ntk(Architecture(4)), 1.4 * ntk(Architecture(2)), "laplace"):
        prediction = predict(replace(PROBLEM, kernel=kernel), checkpoints=runs.steps)
        assert compare(runs, prediction).verdict == "disagrees"


def test_validate_puts_another_kernel_to_the_test():
    result = validate(PROBLEM, replace(SIMULATION, runs=8), kernel=1.5 * ntk(Architecture(2)))
    assert result.findings["verdict"] == "disagrees"


def test_the_report_says_what_symmetric_initialisation_does():
    result = validate(Problem("sqrt(5)*x1", steps=1000), replace(SIMULATION, checkpoints=10))
    [rate] = result.findings["rates"]
    assert (rate["verdict"], rate["paper_verdict"]) == ("agrees", "disagrees")
    # In tests/data/eigenvalues.csv, degree 1 has 0.0028 in the last layer and 0.0117 in all.
    assert rate["low_95"] < rate["observed_rate"] < rate["high_95"] < rate["paper_eigenvalue"] / 3
    # No theory gives this step. The range was measured with this code, and guards against drift.
    assert 200 <= result.findings["finite_width_from_step"] <= 500
    assert "last layer's kernel and not the whole one" in repr(result)
    assert result.findings["bounds"]["corollary4_paper"]["status"] == "exceeded"


def test_rates_do_not_depend_on_checkpoints():
    first, second = (
        validate(PROBLEM, Simulation(32, 3, checkpoints=c)).findings["rates"] for c in (1, 7)
    )
    assert first == second


def test_training_on_data_follows_its_gram_spectrum(rng):
    points = sample_sphere(80, dim=6, rng=rng)
    problem = replace(
        PROBLEM, target=Dataset(points, np.sign(points[:, 0])), dim=6, batch_size=None, lr=1.0
    )
    table = validate(problem, replace(SIMULATION, runs=6)).table
    np.testing.assert_allclose(table["observed"], table["predicted"], rtol=0.05)
    assert np.all(table["observed"] <= table["theorem3"])


def test_intervals_cover_the_truth_as_often_as_they_claim(rng):
    steps, schedule, rates, errors = np.array([10, 40, 100]), Schedule(0.3, "constant"), [], []
    for _ in range(400):
        fit = fit_rate(
            schedule.contraction(0.01 + 0.002 * rng.standard_normal(10), steps).T, steps, schedule
        )
        rates.append(abs(fit.value - 0.01) < fit.margin())
        error = normalised_error(
            rng.gamma(20, size=(10, 1)) * [1, 0.25] * rng.gamma(50, size=(10, 2))
        )
        # The mean square falls to 0.25 of its start, so the error falls to 0.5.
        errors.append(abs(error.value[1] - 0.5) < error.margin()[1])
    # Of 400 intervals 95% should cover, with a standard deviation of 1.1%.
    assert 0.91 < np.mean(rates) < 0.99
    assert 0.91 < np.mean(errors) < 0.99


def test_a_rate_is_fitted_however_little_has_been_learned():
    steps, schedule = np.array([7, 17, 50]), Schedule(1e-9, "constant")
    remaining = np.tile((1 - 1e-9 * 0.05) ** steps, (3, 1))
    assert fit_rate(remaining, steps, schedule).value == pytest.approx(0.05, rel=1e-4)


@pytest.mark.parametrize("centre", [-50, 50])
def test_no_rate_is_read_from_shares_that_are_mostly_noise(rng, centre):
    remaining = centre + 200 * rng.standard_normal((8, 1)) * [0.1, 0.3, 1]
    fit = fit_rate(remaining, np.array([9, 22, 66]), Schedule(0.3, "constant"))
    assert np.isnan(fit.value) and np.isnan(fit.stderr)


def test_error_by_degree_follows_its_prediction():
    problem = replace(PROBLEM, lr=2.0, noise=0.5, steps=60)
    result = spectral_bias(
        problem, replace(SIMULATION, runs=60, test_points=1500), degrees=[0, 1, 2, 4]
    )
    for row in result.findings["degrees"]:  # Degrees 0 and 4 hold only the noise that SGD adds.
        assert (
            abs(row["final"] - row["predicted_final"])
            < 4 * row["final_stderr"]
            < 0.6 * row["final"]
        )


def test_the_gap_closes_with_width():
    result = width_study(
        Problem("sqrt(5)*x1", steps=400),
        Simulation(runs=10, checkpoints=1),
        widths=[250, 500, 1000],
    )
    # A finite network's kernel moves by 1/√width, and its mean curve by 1/width.
    assert -1.5 < result.findings["exponent"] < -0.4


def test_the_kernel_concentrates_as_the_root_of_the_width():
    result = kernel_concentration(
        Architecture(2), dim=4, widths=[64, 256, 1024], runs=20, points=40
    )
    # The kernel is a mean over the units, so the central limit theorem gives the exponent.
    assert [row["exponent"] for row in result.findings["layers"]] == pytest.approx(
        [-0.5, -0.5], abs=0.12
    )


def test_whole_numbers_may_be_written_as_floats():
    whole, floats = (
        kernel_concentration(Architecture(2), dim=3, widths=[8, 16], runs=n).findings
        for n in (2, 2.0)
    )
    assert whole["layers"][0]["at_largest_width"] == floats["layers"][0]["at_largest_width"]
    assert initialise(Architecture(), dim=3.0, width=1e1).matrix(1).shape == (1, 4, 10)
