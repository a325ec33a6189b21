"""Plans for a real width: against training, and their readings against planted curves."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from network import Simulation, train
from spectral import Architecture, DivergenceError, InputError, Problem, plan, predict
from validation import plan_at_width
from validation.forecasting import spending
from validation.forecasting.plans import planning
from validation.forecasting.plans.milestones import Banded, crossing, plateau
from validation.forecasting.plans.needed_width import needed_width
from validation.reporting.statistics import normalised_error

STEPS = np.arange(0, 1001, 50)
LARGE = Problem("12*x1", dim=3, architecture=Architecture(2), steps=45, lr=0.3, noise=0)


def planted(value, exact=None, width=1000, reach=1.05):
    band = {"low": value / reach, "high": value * reach}
    return SimpleNamespace(steps=STEPS, value=value, exact=exact, width=width, **band)


def rows(table):
    return {row["quantity"]: row for row in table.rows()}


def real_error(problem, width, runs):
    simulation = Simulation(width, runs=runs, checkpoints=4)
    return normalised_error(train(problem, simulation, progress=False).records["squared_error"])


def test_the_crossing_of_an_exponential_and_of_its_band():
    found = crossing(planted(np.exp(-STEPS / 200)), 0.1)
    # exp(-t/200)·c = 0.1 at t = 200·log(10c).
    assert found == tuple(math.ceil(200 * math.log(10 * c)) for c in (1, 1 / 1.05, 1.05))


def test_no_crossing_is_claimed_beyond_the_curve_or_after_a_gap_in_it():
    curve = np.exp(-STEPS / 200)
    assert not crossing(planted(curve), 0.001).is_known
    curve[3] = np.nan
    assert not crossing(planted(curve), 0.1).is_known


def test_a_plateau_gives_its_level_and_how_fast_it_sinks():
    exact = np.full(len(STEPS), 0.01)
    level = plateau(planted(3 * exact, exact), 0.01)
    assert level.level.value == pytest.approx(0.03)
    assert level.is_level
    sinking = plateau(planted((1.0 + STEPS) ** -0.5, exact), 0.01)
    assert sinking.sinking == pytest.approx(1 - 2**-0.5, rel=0.01)
    assert not sinking.is_level


def test_a_pause_before_a_slow_degree_is_no_floor():
    pause = np.full(len(STEPS), 0.5)
    assert not plateau(planted(pause, pause), 0.01).level.is_known


@pytest.mark.parametrize(("power", "answer"), [(1, 50_000), (0.5, 3000), (0.7, 200)])
def test_the_search_finds_a_planted_width(power, answer):
    exact = np.exp(-STEPS / 200)

    def forecast_at(width):
        gap = 0.1 * (answer / width) ** power * STEPS / 500
        return planted(exact * (1 + gap), exact, width, reach=1.02)

    found = needed_width(forecast_at, forecast_at(1000), 500, 10**7)
    assert found.value == pytest.approx(answer, rel=0.1)
    assert found.low < answer < found.high


def test_the_search_finds_a_width_that_noise_makes_it_step_over():
    exact = np.exp(-STEPS / 200)

    def forecast_at(width):
        luck = 1.3 if width < 2000 else 1 / 1.3
        return planted(exact * (1 + luck * 200 / width), exact, width, reach=1.04)

    # Without the luck the gap is 10% at width 2000. With it, no gap is between 8% and 13%.
    found = needed_width(forecast_at, forecast_at(1000), 500, 10**7)
    assert found.low < 2000 < found.high


def test_the_search_admits_when_no_width_will_do():
    exact = np.exp(-STEPS / 200)

    def forecast_at(width):
        return planted(exact + 0.5, exact, width)

    assert not needed_width(forecast_at, forecast_at(1000), 1000, 10**7).is_known


@pytest.mark.slow
def test_the_steps_and_the_width_hold_in_real_training(monkeypatch):
    monkeypatch.setattr(spending, "_LEAST_BUDGET", 3e10)
    found = rows(plan_at_width(LARGE, width=600, error=0.5, progress=False))
    steps, exact_steps = (found[f"steps_to_error{end}"]["value"] for end in ("", "_infinite"))
    assert steps < 0.9 * exact_steps
    assert found["stable"]["value"] == 1
    reached = real_error(LARGE.with_steps(steps), 600, runs=60)
    assert abs(reached.value[-1] - 0.5) < 0.05 + reached.margin()[-1]

    whole_way = LARGE.with_steps(exact_steps)
    real = real_error(whole_way, found["width_for_10_percent"]["value"], runs=40)
    gap = abs(real.value[-1] / predict(whole_way).error[-1] - 1)
    assert abs(gap - 0.1) < 0.03 + real.margin()[-1] / real.value[-1]


def test_a_step_that_diverges_only_at_this_width_is_called_unstable(monkeypatch):
    monkeypatch.setattr(spending, "_LEAST_BUDGET", 0)
    monkeypatch.setattr(planning, "needed_width", lambda *_: Banded())
    problem = Problem("1000*x1", dim=3, architecture=Architecture(2), steps=45, lr=2, noise=0)
    with pytest.raises(DivergenceError):
        train(problem, Simulation(100, runs=2), progress=False)
    table = plan_at_width(problem, width=100, error=0.5, precision=0.5, progress=False)
    assert rows(table)["stable"]["value"] == 0
    assert rows(table)["steps_to_error"]["value"] is None
    assert "diverges" in table.notes[0]


def test_a_step_that_diverges_at_any_width_is_not_tried():
    table = plan_at_width(Problem("x1", lr=9), width=1000)
    assert rows(table)["stable"]["value"] == 0
    # One-sample SGD is stable below 2/Φ(1), and Φ(1) is 1/4 at depth 4.
    assert rows(table)["stable_lr"]["value"] == pytest.approx(8)


def test_without_a_width_every_line_says_that_it_is_for_infinite_width():
    lines = plan(Problem("x1")).render().split("\n\n")
    answer, body = lines[0], lines[1].splitlines()[2:]
    assert all("infinite width" in line for line in [answer, *body])
    assert "remark5" not in "".join(lines)


@pytest.mark.parametrize("options", [{"width": 1001}, {"width": 0}, {"width": 2, "precision": 5}])
def test_bad_input_is_refused(options):
    with pytest.raises(InputError):
        plan_at_width(Problem("x1"), **options)
