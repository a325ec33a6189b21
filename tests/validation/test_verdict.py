"""The verdict's promises. benchmarks/verdict.py measures their rates over many more seeds."""

import json
from dataclasses import replace

import numpy as np
import pytest

from network import Simulation, train
from spectral import Architecture, Dataset, InputError, Problem, ntk, predict, sample_sphere
from spectral.kernels.named import as_kernel
from validation import Verdict, compare, needed_steps, validate
from validation.comparison.departures import (
    Bound,
    BoundStatus,
    Gaps,
    judge_bound,
    luck_of_draw,
    parting_index,
)
from validation.comparison.words import comparison_notes
from validation.reporting.statistics import Measured

POINTS = sample_sphere(200, dim=5, rng=np.random.default_rng(0))
RARE = Dataset(POINTS, np.arange(200) < 4)
AGREEING = (Verdict.AGREES, Verdict.AGREES_EARLY)


def shallow(target, **more):
    return Problem(target, architecture=Architecture(1), init="mirrored", **more)


def trained(problem, simulation):
    steps = np.union1d(needed_steps(problem, simulation), [problem.steps // 2])
    return train(problem, replace(simulation, checkpoints=steps), progress=False)


def against(runs, kernel=None):
    return compare(runs, predict(replace(runs.problem, kernel=kernel), checkpoints=runs.steps))


def rivals(problem):
    return 1.5 * problem.training_kernel, problem.training_kernel / 1.5


@pytest.mark.parametrize(
    ("problem", "runs", "seeds"),
    [
        (shallow(RARE, steps=200), 20, 6),
        (shallow("x1^20", steps=100, noise=0), 20, 2),
        (shallow("x1^40", steps=100, noise=0), 20, 2),
        (shallow("x1*x2", steps=50), 8, 10),
    ],
    ids=["rare labels", "x1^20", "x1^40", "few runs"],
)
def test_rare_samples_are_not_held_against_the_true_kernel(problem, runs, seeds):
    for seed in range(seeds):
        assert against(trained(problem, Simulation(1000, runs, seed))).verdict == Verdict.AGREES


@pytest.mark.parametrize(
    "problem",
    [
        shallow(RARE, steps=100),
        shallow("x1^40", steps=100, noise=0),
        replace(shallow("abs(x1 - x2*x3)", steps=10, batch_size=300), init="gaussian"),
    ],
    ids=["rare labels", "x1^40", "unknown parts"],
)
def test_the_same_runs_refute_both_rivals(problem):
    runs = trained(problem, Simulation())
    for kernel, speed in zip(rivals(problem), (1 / 1.5, 1.5), strict=True):
        comparison = against(runs, kernel)
        assert comparison.verdict == Verdict.DISAGREES
        assert comparison.speed.value == pytest.approx(speed, rel=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_finite_width_is_no_excuse_for_a_wrong_kernel(seed):
    problem = Problem("x1*x2", dim=10, init="mirrored", noise=0, lr=2, steps=600)
    runs = trained(problem, Simulation(300, 8, seed))
    assert against(runs).verdict != Verdict.DISAGREES
    wrong = against(runs, 1.5 * ntk(problem.architecture))
    assert wrong.verdict not in AGREEING
    assert wrong.finite_width_from_step is None


def test_a_kernel_that_grows_in_training_does_not_pass_for_a_larger_one():
    problem = Problem("30*x1", architecture=Architecture(2), steps=22)
    runs = trained(problem, Simulation(200, 30))
    own = against(runs)
    assert own.rates[0].observed > 1.3 * own.rates[0].eigenvalue
    assert own.verdict == Verdict.AGREES_EARLY
    assert against(runs, 1.5 * problem.training_kernel).verdict == Verdict.DISAGREES


def test_a_wrong_slow_mode_is_blamed_on_the_kernel_and_not_on_the_width():
    points = POINTS[:40]
    problem = shallow(Dataset(points, 1 + points.prod(axis=1) * 50), batch_size=None, lr=2)
    # This spike lifts the slowest modes severalfold, and the fastest hardly at all.
    kernel = problem.training_kernel + 0.1 * as_kernel("exp(100*(t-1))")
    comparison = against(trained(replace(problem, steps=200), Simulation(1000, 8)), kernel)
    assert comparison.speed.verdict == Verdict.AGREES
    assert comparison.verdict == Verdict.DISAGREES
    assert "own kernel explains the gap" in comparison_notes(comparison)[1]


@pytest.mark.parametrize("runs", [1, 2])
def test_few_runs_are_inconclusive_and_the_advised_number_settles_it(runs, tmp_path):
    problem = Problem("x1", architecture=Architecture(2), steps=20)
    result = validate(problem, Simulation(200, runs))
    advised = result.findings["remedy"]["runs"]
    assert result.findings["verdict"] == "inconclusive"
    assert f"About {advised} runs" in result.notes[1]
    assert advised <= 40
    assert validate(problem, Simulation(200, advised, seed=1)).findings["verdict"] == "agrees"
    result.save(tmp_path)
    assert json.loads((tmp_path / "report.json").read_text())["findings"]["remedy"]["runs"]


@pytest.mark.parametrize("width", [2, 8])
def test_a_tiny_network_asks_for_width(width):
    # At width 2 most networks are dead, so the runs do not move and show no spread.
    comparison = against(trained(Problem("x1", steps=5), Simulation(width, 6)))
    assert comparison.verdict == Verdict.INCONCLUSIVE
    assert comparison.remedy.width > width


def test_runs_that_have_met_no_rare_sample_ask_for_steps():
    problem = shallow(Dataset(POINTS, np.arange(200) == 0), steps=2)
    comparison = against(trained(problem, Simulation(100, 3)))
    assert (comparison.speed.runs, comparison.verdict) == (0, Verdict.INCONCLUSIVE)
    assert comparison.remedy.steps > problem.steps
    assert "No run has met a sample" in comparison_notes(comparison)[1]


def test_a_rate_that_no_sample_informs_has_no_interval():
    comparison = against(trained(shallow("x1^40", steps=2, noise=0), Simulation(100, 3)))
    assert comparison.rates[0].verdict == Verdict.INCONCLUSIVE
    assert np.isnan(comparison.rates[0].margin)


def test_a_gap_is_clear_only_beyond_few_runs_rare_samples_and_the_curves_own_error():
    steps, curve, none = np.arange(4), np.array([1, 0.9, 0.4, 0.1]), np.zeros(4)
    observed = Measured(np.array([1, 0.9, 0.4, 0.3]), np.array([0, 0.002, 0.01, 0.03]), runs=3)
    few = Gaps(observed, curve, luck=none, curve_stderr=none)
    many = few.with_runs(20)
    assert (parting_index(few), parting_index(many)) == (None, 3)
    assert parting_index(replace(many, luck=np.full(4, 5.0))) is None
    assert parting_index(replace(many, curve_stderr=np.full(4, 0.1))) is None
    assert judge_bound(few, steps) == Bound(BoundStatus.UNCLEAR, 3)
    assert judge_bound(many, steps) == Bound(BoundStatus.EXCEEDED, 3)
    alone = replace(few, observed=Measured(observed.value, np.full(4, np.nan), runs=1))
    assert judge_bound(alone, steps).status == BoundStatus.UNCLEAR


def test_runs_and_a_prediction_must_belong_together():
    problem = shallow("x1", steps=30)
    runs = trained(problem, Simulation(16, 2))
    with pytest.raises(InputError, match="another problem"):
        compare(runs, predict(replace(problem, lr=0.1), checkpoints=runs.steps))
    with pytest.raises(InputError, match="cover the runs' steps"):
        compare(runs, predict(problem, checkpoints=1))
    with pytest.raises(InputError, match="needs runs with the checkpoints"):
        against(train(problem, Simulation(16, 2, checkpoints=1)))


def test_a_curve_that_stays_level_still_has_the_luck_of_rare_samples():
    # Here SGD adds as much error as it removes, so the curve alone shows no activity.
    runs = trained(shallow("x1^40", steps=400, noise=0), Simulation(200, 60))
    squared = runs.records["squared_error"]
    curve = predict(runs.problem, checkpoints=runs.steps).error
    assert curve[-1] == pytest.approx(1, abs=0.02)
    relative_variance = np.var(squared[:, -1] - squared[:, 0]) / runs.problem.target.energy**2
    assert luck_of_draw(runs, curve)[-1] > relative_variance > 0.01
