"""Real networks and real regression on the cube, against the theory for it."""

from dataclasses import replace

import numpy as np
import pytest

from network import DegreeProbe, Simulation, train
from spectral import Architecture, Problem, predict, spectrum
from validation import ridge, sweep, validate

PROBLEM = Problem("x1 + 2*x1*x2", 4, Architecture(1), "mirrored", steps=100, domain="cube")


def test_a_wide_network_learns_at_the_cubes_rates_and_not_the_spheres():
    findings = validate(PROBLEM, Simulation(width=8000, runs=8), forecast=False).findings
    assert findings["verdict"] == "agrees"
    rate = findings["rates"][1]
    # One run's kernel varies by about 1/√width, which is 1%.
    assert rate["observed_rate"] == pytest.approx(rate["eigenvalue"], rel=0.03)
    assert rate["eigenvalue"] > 1.3 * replace(PROBLEM, domain="sphere").dynamics.eigenvalue(2)


def test_a_spectrum_can_be_the_kernel_under_test():
    doubled = spectrum(2 * PROBLEM.whole_kernel, dim=4, max_degree=1, domain="cube")
    result = validate(PROBLEM, Simulation(width=500, runs=8), kernel=doubled)
    assert result.findings["verdict"] == "disagrees"


def test_the_measured_error_by_degree_follows_the_exact_one():
    simulation = Simulation(width=500, runs=60, checkpoints=1)
    found = train(PROBLEM, simulation, probes=[DegreeProbe(5)]).records["degree_energy"][:, -1]
    expected = PROBLEM.dynamics.by_degree(PROBLEM.step_sizes, np.array([100]), range(6))[0]
    assert np.all(np.abs(found.mean(axis=0) - expected) <= 4 * found.std(axis=0) / 60**0.5)


def test_real_regression_follows_the_estimate_past_the_number_of_points():
    problem = Problem("sign(x1 + x2 + x3)", 7, noise=0.2, domain="cube")
    table = ridge(problem, sizes=[30, 128, 300], runs=10, test_points=500).table
    assert table["observed"] == pytest.approx(table["predicted"], rel=0.1)


def test_a_sweep_takes_the_domain_as_an_axis(tmp_path):
    study = {"target": "x1*x2", "domain": ["sphere", "cube"], "steps": 30, "forecast": False}
    table = sweep(study | {"depth": 1, "width": 64, "runs": 2}, out=tmp_path).table
    problems = (Problem("x1*x2", 5, Architecture(1), steps=30, domain=d) for d in study["domain"])
    expected = [predict(problem).error[-1] for problem in problems]
    assert table["predicted"][table["step"] == 30] == pytest.approx(expected)


@pytest.mark.slow
def test_the_forecast_covers_real_training():
    problem = Problem("sqrt(8)*x1", 8, Architecture(2), steps=400, domain="cube")
    findings = validate(problem, Simulation(width=400, runs=20), forecast=True).findings
    assert findings["forecast"]["verdict"] == "agrees"
