"""The forecast beside real runs, in `validate` and in sweeps."""

from dataclasses import replace

import numpy as np
import pytest

from network import Simulation, train
from spectral import Architecture, InputError, Problem, predict
from validation import compare, forecast_curves, load_result, needed_steps, sweep, validate
from validation.forecasting import spending
from validation.forecasting.curves import forecast_beside

LARGE = Problem("25*x1", dim=3, architecture=Architecture(2), steps=60, lr=0.3)
SIMULATION = Simulation(width=200, runs=40, checkpoints=3)


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(spending, "_LEAST_BUDGET", 0)


def labels(result):
    return [series.label for series in result.panels[0].series]


def test_the_report_leads_with_the_answer_and_names_the_cause(tmp_path):
    result = validate(LARGE, SIMULATION, forecast=True, progress=False)
    assert result.findings["verdict"] == "agrees early"
    # A large target wakes the silent layer, and the starting kernel is as random for any target.
    assert result.findings["forecast"]["cause"] == "movement"
    assert result.findings["forecast"]["verdict"] == "agrees"
    last = result.rows[-1]
    assert last["forecast_low"] < last["forecast"] < last["forecast_high"] < last["predicted"]
    assert last["forecast"] != last["observed"]
    assert result.notes[0].startswith(f"In 60 steps the error fell to {last['observed']:.3g}")
    assert ["Corollary 4" in note for note in result.notes].count(True) == 1

    result.save(tmp_path)
    plain = load_result(tmp_path).without_bounds()
    assert labels(plain) == [
        "SGD, with 95% band over runs",
        "forecast for width 200",
        "exact curve",
    ]
    assert plain.rows == load_result(tmp_path).rows


def test_a_wrong_forecast_disagrees_and_one_with_gaps_is_inconclusive():
    steps = np.union1d([20, 40, 60], needed_steps(LARGE, SIMULATION))
    runs = train(LARGE, replace(SIMULATION, checkpoints=steps), progress=False)
    prediction = predict(LARGE, checkpoints=steps)
    [right] = forecast_curves(LARGE, width=200, checkpoints=3, progress=False)

    def verdict(factor):
        wrong = replace(right, value=right.value * factor, high=right.high * factor)
        return compare(runs, prediction, wrong).whole_curve.verdict

    assert verdict(np.ones(4)) == "agrees"
    assert verdict(np.array([1, 1, 1, 2])) == verdict(np.array([1, 0.6, 1, 1])) == "disagrees"
    assert verdict(np.array([1, 1, 1, np.nan])) == "inconclusive"
    with pytest.raises(InputError, match="another problem or width"):
        compare(runs, prediction, replace(right, width=400))


def test_by_default_a_forecast_is_made_only_if_it_costs_no_more_than_the_runs():
    exact = predict(LARGE, checkpoints=SIMULATION.checkpoints)
    assert forecast_beside(exact, replace(SIMULATION, runs=4), None, False) is None
    many = replace(SIMULATION, runs=1000)
    assert forecast_beside(exact, many, None, False).width == 200
    assert forecast_beside(exact, many, False, False) is None


def test_a_sweep_draws_forecasts_on_request(tmp_path, undrawn):
    study = {"target": "x1", "depth": 1, "steps": 20, "width": [32, 64], "runs": 4}
    assert "forecast" not in sweep(study, tmp_path, progress=False).rows[0]
    result = sweep(study | {"forecast": True}, tmp_path, progress=False)
    assert {"32, forecast", "64, forecast"} <= set(labels(result))
    assert result.findings["cells"][1]["final_forecast"] == result.rows[-1]["forecast"]
    with pytest.raises(InputError, match="true or false"):
        sweep(study | {"forecast": "yes"}, tmp_path)
