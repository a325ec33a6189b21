"""Forecasts against real training, and their estimator against planted laws."""

from dataclasses import replace

import numpy as np
import pytest

from network import Simulation, train
from spectral import Architecture, Dataset, DivergenceError, InputError, Problem, predict
from spectral import sample_sphere as sphere
from validation import forecast, forecast_cost, forecast_curves, load_result
from validation.forecasting import spending
from validation.forecasting.design import Design, Shape, first_design, widened
from validation.forecasting.extrapolation import extrapolate
from validation.forecasting.measuring import Measurements
from validation.forecasting.record import Status
from validation.reporting.statistics import normalised_error

QUICK = {"checkpoints": 3, "progress": False}
LARGE = Problem("25*x1", dim=3, architecture=Architecture(2), steps=45, lr=0.3)
SHALLOW = Problem("x1", dim=3, architecture=Architecture(1), init="mirrored", steps=30)


def test_a_forecast_meets_real_training_where_the_exact_curve_does_not():
    [ours] = forecast_curves(LARGE, width=1200, precision=0.2, **QUICK)
    runs = train(LARGE, Simulation(1200, runs=30, checkpoints=3), progress=False)
    real = normalised_error(runs.records["squared_error"])
    assert ours.status is Status.STAND_INS
    assert max(shape.width for shape in ours.stand_ins) <= 600
    assert ours.precision <= 0.2
    within = (ours.low - real.margin() <= real.value) & (real.value <= ours.high + real.margin())
    assert within[1:].all()
    assert ours.exact[-1] > ours.high[-1] + real.margin()[-1]
    # A large target wakes the silent layer, which speeds learning up.
    assert ours.movement[-1] < -5 * abs(ours.randomness[-1])
    np.testing.assert_allclose(ours.exact + ours.movement + ours.randomness, ours.value)


@pytest.mark.parametrize("init", ["symmetric", "gaussian"])
def test_a_width_beyond_any_memory_gives_the_exact_curve(init):
    problem = replace(LARGE, target="x1", init=init)
    [ours] = forecast_curves(problem, width=10**7, precision=0.3, **QUICK)
    np.testing.assert_allclose(ours.value, predict(problem, checkpoints=3).error, rtol=0.005)


def test_full_batches_on_data_with_a_schedule(rng):
    points = sphere(12, dim=3, rng=rng)
    problem = Problem(
        Dataset(points, 20 * points[:, 0] * points[:, 1]),
        architecture=Architecture(1),
        steps=30,
        lr=4,
        schedule="1-t/30",
        batch_size=None,
    )
    [ours] = forecast_curves(problem, width=4000, precision=0.3, **QUICK)
    runs = train(problem, Simulation(4000, runs=12, checkpoints=3), progress=False)
    assert ours.status is Status.STAND_INS
    np.testing.assert_allclose(
        ours.value, normalised_error(runs.records["squared_error"]).value, rtol=0.05
    )


def test_narrow_widths_are_trained_until_the_precision_is_met():
    rough, fine = (
        forecast_curves(SHALLOW, width=64, precision=precision, **QUICK)[0]
        for precision in (0.3, 0.05)
    )
    assert rough.status is fine.status is Status.TRAINED
    assert rough.runs < fine.runs
    assert fine.precision <= 0.05 < rough.precision


def test_a_forecast_depends_on_its_seed_but_not_on_threads_or_other_widths():
    def at_4000(**options):
        return forecast_curves(SHALLOW, precision=0.5, **QUICK, **options)[-1].value

    alone = at_4000(width=4000, threads=1)
    np.testing.assert_array_equal(alone, at_4000(width=[8000, 4000], threads=2))
    assert not np.array_equal(alone, at_4000(width=4000, seed=1))


def test_the_result_has_its_columns_and_says_what_it_is(tmp_path):
    result = forecast(SHALLOW, width=[64, 4000], precision=0.5, **QUICK)
    assert list(result.rows[0])[:6] == [
        *("step", "predicted", "forecast", "forecast_low", "forecast_high", "width")
    ]
    assert [row["status"] for row in result.findings["forecasts"]] == ["trained", "from stand-ins"]
    assert "trained for real" in repr(result)
    assert "measured on narrow networks, not derived" in repr(result)
    result.save(tmp_path)
    assert load_result(tmp_path).rows == result.rows


def test_a_step_that_only_the_infinite_network_survives_diverges():
    problem = replace(LARGE, target="1000*x1", lr=2)
    with pytest.raises(DivergenceError):
        train(problem, Simulation(600, runs=2), progress=False)
    result = forecast(problem, width=600, precision=0.5, **QUICK)
    assert result.findings["forecasts"][0]["status"] == "diverges"
    assert np.isnan(result.rows[-1]["forecast"])
    assert "diverges" in result.notes[0]


def test_an_error_at_the_level_of_rounding_gets_a_bound_and_no_value():
    # Each step halves the error at this one point, where the kernel is 1/2.
    problem = Problem(Dataset([[1, 0]], [1]), None, Architecture(1), steps=90, lr=1)
    result = forecast(problem, width=4000, precision=0.5, **QUICK)
    last = result.rows[-1]
    assert np.isnan(last["forecast"])
    assert last["forecast_low"] <= 0.5**90 <= last["forecast_high"] <= 1e-5
    assert result.findings["forecasts"][0]["runs"] == 12
    assert "Rounding" in result.notes[0]


def planted(shape, acts_as):
    """Give a squared error with a known law in the total, the blocks and the movement."""
    randomness = 1 + 1500 / shape.total
    return 0.01 * randomness * np.exp(-1000 / acts_as) * np.exp(-8 / shape.width)


def test_the_band_covers_a_planted_law(rng):
    design = Design(4000, Shape(256, 4), Shape(64, 16), Shape(64, 4), lazy_width=1e9)
    trials, runs = 400, 16
    exact = np.r_[1, np.full(trials, 0.1)]
    shared = rng.gamma(25, 1 / 25, (runs, trials))
    squared = {}
    for shape in (design.main, design.split, design.small):
        luck = shared * rng.gamma(25, 1 / 25, (runs, trials))
        for arm in (design.matched(shape), design.lazy(shape)):
            own = luck * rng.gamma(100, 1 / 100, (runs, trials)) * planted(*arm)
            squared[arm] = np.column_stack([np.ones(runs), own])
    estimate = extrapolate(design, squared, exact, np.zeros_like(exact))
    gaps = np.log(estimate.value[1:] / planted(Shape(4000, 1), 4000) ** 0.5)
    assert np.mean(np.abs(gaps) <= estimate.margin[1:]) >= 0.93
    # Noise averages out over the trials, to 0.002, and what is left is the estimator's bias.
    assert abs(gaps.mean()) < 0.01
    assert np.median(estimate.margin) < 0.12


class Faulty(Measurements):
    """Gives the exact curve, except that blocks below some width go wrong."""

    def __init__(self, sound_from, fault):
        super().__init__(predict(Problem("x1"), checkpoints=2), Simulation())
        self.sound_from, self.fault = sound_from, fault

    def squared_errors(self, arm, runs):
        factor = 1 if arm.shape.width >= self.sound_from else self.fault(arm)
        return np.tile(self.prediction.error**2 * [1, factor, factor], (runs, 1))


@pytest.mark.parametrize(
    "fault",
    [
        lambda arm: np.nan,
        lambda arm: np.exp(2000 / arm.shape.width) if arm.acts_as == 100_000 else 1,
    ],
    ids=["diverge", "too narrow"],
)
def test_unsound_stand_ins_are_widened_or_give_no_number(fault):
    def outcome(sound_from):
        faulty = Faulty(sound_from, fault)
        return spending.Forecaster(faulty, 100_000, None, lambda done, planned: None).forecast()

    rescued, lost = outcome(sound_from=128), outcome(sound_from=10**6)
    assert rescued.status is Status.STAND_INS
    assert min(shape.width for shape in rescued.stand_ins) >= 128
    np.testing.assert_allclose(rescued.value, rescued.exact)
    assert lost.status is Status.CANNOT_TELL
    assert np.isnan([lost.value[-1], lost.low[-1], lost.high[-1]]).all()


def test_the_cost_does_not_grow_with_the_width():
    problem = Problem("sqrt(5)*x1")
    assert forecast_cost(problem, Simulation(200)) > 1
    assert forecast_cost(problem, Simulation(1000)) < 1
    assert spending.expected_work(problem, 100_000) <= spending.expected_work(problem, 4000)
    assert first_design(problem, 1000, spending.usual_budget(problem)).main.width <= 500


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (LARGE, {"width": []}, "at least one width"),
        (LARGE, {"width": "wide"}, "whole number"),
        (LARGE, {"width": [1000, 0]}, "width must be from"),
        (LARGE, {"width": 4001}, "must be even"),
        (LARGE, {"width": 1000, "precision": 5}, "share of the error"),
        (LARGE, {"width": 1000, "precision": 0}, "above 0"),
        (replace(LARGE, kernel="exp(t)"), {"width": 1000}, "own kernel"),
        (replace(LARGE, batch_size=None), {"width": 1000}, "data set"),
        (replace(LARGE, lr=50), {"width": 1000}, "diverges"),
        ("x1", {"width": 1000}, "of type Problem"),
    ],
)
def test_bad_input(problem, options, message):
    with pytest.raises(InputError, match=message):
        forecast(problem, **options)


@pytest.mark.parametrize("problem", [LARGE, SHALLOW])
def test_every_width_has_a_design_that_widens_into_the_real_network(problem):
    for width in range(500, 3000, 6):
        design = first_design(problem, width, budget=1e30)
        assert 0.95 * width < design.main.total <= width
        for _ in range(5):
            design = widened(problem, design)
        assert design.is_real
