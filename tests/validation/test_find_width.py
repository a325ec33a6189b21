"""The search for a width, and the stand-ins that a plan does without."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from network import Simulation, train
from spectral import Architecture, InputError, Problem, predict
from validation import find_width
from validation.forecasting import spending
from validation.forecasting.design import Arm, Shape, still_width
from validation.forecasting.measuring import Measurements
from validation.forecasting.plans.thrift import thrifty_forecast
from validation.forecasting.plans.width_search import narrowest_that
from validation.reporting.statistics import normalised_error

PRODUCT = Problem("x1*x2", 4, Architecture(1), "mirrored", steps=1, lr=1, noise=0)
DEEP = Problem("x1", 3, Architecture(3), "mirrored", steps=20, lr=1, noise=0)


@pytest.mark.parametrize("needed", [1, 32, 33, 128, 129, 600, 3000, 40_000, 65_536])
def test_the_search_finds_the_narrowest_power_of_two(needed):
    found = narrowest_that(lambda width: width >= needed, 100_000)
    assert found == max(32, 2 ** math.ceil(math.log2(needed)))


def test_the_search_gives_up_at_the_widest_width():
    assert narrowest_that(lambda width: width > 100_000, 100_000) is None


@pytest.fixture
def planted(monkeypatch):
    """Give each stand-in the exact curve plus an excess, times what its movement does."""
    rule = SimpleNamespace(excess=0.0, movement=0.0, trained=[])

    def errors(measurements, arm, first, stop):
        rule.trained.append(arm)
        prediction = measurements.prediction
        started = prediction.steps > 0
        squared = prediction.error**2 + started * rule.excess / arm.shape.total
        moves = arm.acts_as < still_width(prediction.problem)
        return np.tile(squared * (1 + moves * started * rule.movement), (stop - first, 1))

    monkeypatch.setattr(Measurements, "_train", errors)
    return rule


def test_a_planted_excess_decides_the_width_and_the_steps(planted):
    planted.excess = 7
    found = find_width(PRODUCT, error=0.2)
    # The squared error is at least 7/width, which is below 0.2² only from width 175 on.
    assert found.width == 256
    exact = predict(PRODUCT.with_steps(1000), checkpoints=1000).error
    *rows, infinite = found.table().rows()
    assert [row["width"] for row in rows] == [128, 256, 512, 1024]
    assert [row["outcome"] for row in rows] == ["falls short", "chosen", *["reaches it"] * 2]
    for row in rows[1:]:
        expected = np.argmax(exact**2 + 7 / row["width"] <= 0.2**2)
        assert row["steps"] == pytest.approx(expected, rel=0.02)
    assert (infinite["width"], infinite["steps"]) == (math.inf, np.argmax(exact <= 0.2))
    assert (found.steps, rows[1]["work"]) == (rows[1]["steps_high"], 1)
    assert f"with_steps({found.steps}), Simulation(256, runs=20," in found.table().notes[1]


def test_more_steps_let_a_narrower_network_do(planted):
    planted.excess = 5.1
    assert find_width(PRODUCT, error=0.2).width == 256
    assert find_width(PRODUCT.with_steps(2000), error=0.2).width == 128


def test_no_width_is_chosen_if_all_diverge(planted):
    planted.excess = math.nan
    found = find_width(PRODUCT, error=0.2)
    assert (found.width, found.steps) == (None, None)
    assert found.table().notes[0].startswith("At no width")
    assert found.table().rows()[0]["outcome"] == "diverges"


@pytest.mark.parametrize(
    ("problem", "reason"),
    [(Problem("x1", lr=9), "not known to reach"), (Problem("x1", lr=1e-5), "would take too long")],
)
def test_a_hopeless_search_trains_nothing_and_says_what_to_change(problem, reason, planted):
    found = find_width(problem)
    first, _, advice = found.table().notes[:3]
    assert (found.width, found.steps, planted.trained) == (None, None, [])
    assert reason in first
    assert advice.startswith("With --lr")


@pytest.mark.parametrize(("movement", "is_trained"), [(-0.06, False), (-0.3, True)])
def test_the_costliest_stand_in_is_inferred_only_if_the_kernel_hardly_moves(
    movement, is_trained, planted
):
    planted.excess, planted.movement = 5, movement
    measurements = Measurements(predict(DEEP, checkpoints=4), Simulation())
    thrifty = thrifty_forecast(measurements, 4000, False, is_enough=lambda _: True)
    assert (Arm(thrifty.stand_ins[0], 4000) in planted.trained) == is_trained
    whole = spending.Forecaster(measurements, 4000, None, lambda *_: None, most_work=0).forecast()
    np.testing.assert_allclose(thrifty.value, whole.value)
    # What is inferred must cost some of the band.
    assert (thrifty.high[-1] > whole.high[-1] * 1.0001) != is_trained


def test_a_plan_trains_no_twin_of_a_real_network(planted):
    thrifty_forecast(Measurements(predict(DEEP), Simulation()), 64, False)
    assert set(planted.trained) == {Arm(Shape(64, 1), 64)}


def test_shortened_measurements_are_those_of_a_shorter_training():
    longer = Measurements(predict(DEEP, checkpoints=4), Simulation())
    fresh = Measurements(predict(DEEP.with_steps(10), checkpoints=2), Simulation())
    moving, lazy = (Arm(Shape(16, 2), width) for width in (100, still_width(DEEP)))
    for arm in (moving, lazy):
        longer.squared_errors(arm, 2)
    shorter = longer.shortened(np.array([0, 5, 10]))
    shorter._train = None
    np.testing.assert_array_equal(shorter.prediction.steps, fresh.prediction.steps)
    still = Arm(Shape(16, 2), still_width(DEEP.with_steps(10)))
    # The two lazy stand-ins differ by what little their kernels move.
    for arm, tolerance in ((moving, 1e-5), (still, 0.05)):
        kept, trained = shorter.squared_errors(arm, 2), fresh.squared_errors(arm, 2)
        np.testing.assert_allclose(kept, trained, rtol=tolerance)


@pytest.mark.parametrize(
    ("problem", "options"),
    [(PRODUCT, {"error": 2}), (PRODUCT, {"precision": 5}), (Problem("x1", kernel="t"), {})],
)
def test_bad_input_is_refused(problem, options):
    with pytest.raises(InputError):
        find_width(problem, **options)


@pytest.mark.slow
def test_the_width_and_the_steps_hold_in_real_training(monkeypatch):
    monkeypatch.setattr(spending, "_LEAST_BUDGET", 1e10)
    found = find_width(PRODUCT, error=0.1, progress=False)

    def real(width, steps):
        runs = train(PRODUCT.with_steps(steps), Simulation(width, 100), progress=False)
        return normalised_error(runs.records["squared_error"])

    reached = real(found.width, found.steps)
    assert 0.07 < reached.value[-1] < 0.1 + reached.margin()[-1]
    # A quarter of the width is not enough, even in all the steps that were allowed.
    short = real(found.width // 4, found.forecasts[0].problem.steps)
    assert short.value[-1] - short.margin()[-1] > 0.1
