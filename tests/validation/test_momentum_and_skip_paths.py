"""Real networks with momentum or skip paths, against the theory for them."""

from dataclasses import replace

import numpy as np
import pytest

from network import Simulation, train
from spectral import Architecture, Dataset, InputError, Problem, predict, sample_sphere
from validation import compare, needed_steps, sweep, validate

BASE = Problem("x1 + x1*x2", 4, Architecture(2), "mirrored", steps=150, lr=0.03, momentum=0.9)
RESIDUAL = Problem("x1 + x1*x2", 4, Architecture(3, residual=0.5), steps=150, lr=0.2)
POINTS = sample_sphere(40, dim=4, rng=np.random.default_rng(0))
ON_DATA = replace(BASE, target=Dataset(POINTS, POINTS[:, 0]), batch_size=None, lr=0.3, steps=60)


@pytest.mark.slow
@pytest.mark.parametrize(
    "problem",
    [BASE, replace(BASE, batch_size=4, schedule="1 - t/200"), RESIDUAL, ON_DATA],
    ids=["momentum", "schedule", "residual", "data"],
)
def test_runs_agree_with_their_own_theory(problem):
    findings = validate(problem, Simulation(width=200, runs=12), forecast=False).findings
    assert findings["verdict"] in ("agrees", "agrees early")
    for rate in findings["rates"]:
        assert abs(rate["observed_rate"] - rate["eigenvalue"]) < rate["high_95"] - rate["low_95"]
    assert bool(findings["bounds"]) == (problem.momentum == 0)


def test_rates_with_momentum_are_the_eigenvalues_in_a_wide_network():
    problem = replace(BASE, architecture=Architecture(1))
    rates = validate(problem, Simulation(width=8000, runs=6), forecast=False).findings["rates"]
    # One run's kernel varies by about 1/√width, which is 1%.
    assert [r["observed_rate"] / r["eigenvalue"] for r in rates] == pytest.approx([1, 1], abs=0.03)


def test_runs_with_another_momentum_are_told_apart():
    simulation = Simulation(width=200, runs=12)
    simulation = replace(simulation, checkpoints=needed_steps(BASE, simulation))
    runs = train(replace(BASE, momentum=0.7), simulation)
    prediction = predict(BASE, checkpoints=runs.steps)
    assert compare(replace(runs, problem=BASE), prediction).verdict == "disagrees"
    with pytest.raises(InputError, match="another problem"):
        compare(replace(runs, problem=replace(BASE, momentum=0)), prediction)


@pytest.mark.slow
@pytest.mark.parametrize("problem", [replace(BASE, init="symmetric", lr=0.05), RESIDUAL])
def test_the_forecast_covers_real_training(problem):
    problem = replace(problem, steps=400)
    findings = validate(problem, Simulation(width=400, runs=20), forecast=True).findings
    assert findings["forecast"]["verdict"] == "agrees"


def test_a_sweep_takes_momentum_as_an_axis(tmp_path):
    study = {"target": "x1", "momentum": [0, 0.9], "lr": 0.05, "steps": 60, "forecast": False}
    result = sweep(study | {"depth": 1, "width": 64, "runs": 3}, out=tmp_path)
    problem = Problem("x1", architecture=Architecture(1), lr=0.05, steps=60)
    expected = [predict(replace(problem, momentum=own)).error[-1] for own in (0, 0.9)]
    assert result.table["predicted"][result.table["step"] == 60] == pytest.approx(expected)
