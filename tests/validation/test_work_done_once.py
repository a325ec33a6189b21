"""One command computes each of a problem's spectra and Gram matrices once."""

import sys
from collections import Counter
from unittest.mock import Mock

import pytest

from network import Simulation
from spectral import Problem, limits, plan, predict, spectrum
from spectral.domains.data import basis
from spectral.eigen.matrices.entries import Entries
from spectral.predictions import curve
from validation import reproduce, spectral_bias, sweep, validate, width_study
from validation.forecasting import spending

SIMULATION = Simulation(width=32, runs=3)
COMMANDS = {
    "predict": lambda problem: predict(problem).table(),
    "plan": plan,
    "validate": lambda problem: validate(problem, SIMULATION),
    "width_study": lambda problem: width_study(problem, SIMULATION, widths=[16, 32, 48]),
}


@pytest.fixture
def work(monkeypatch):
    """Count the spectra by kernel and highest degree, and the Gram matrices by kernel."""
    counts = Counter()
    prepare = Entries.__init__

    def counted_spectrum(kernel, **options):
        counts[kernel.name, options["max_degree"]] += 1
        return spectrum(kernel, **options)

    def counted_entries(entries, kernel, count):
        counts[kernel.name, "gram"] += 1
        prepare(entries, kernel, count)

    for name, module in list(sys.modules.items()):
        if name.startswith(("spectral", "validation")) and vars(module).get("spectrum") is spectrum:
            monkeypatch.setattr(module, "spectrum", counted_spectrum)
    monkeypatch.setattr(Entries, "__init__", counted_entries)
    return counts


@pytest.mark.parametrize("command", COMMANDS)
def test_on_the_sphere(command, work):
    COMMANDS[command](Problem("x1 + x1*x2", steps=60))
    assert set(work.values()) == {1}
    # A spectrum is computed again only to reach further, and never for degrees that are known.
    for name in {name for name, _ in work}:
        cuts = [cut for other, cut in work if other == name]
        assert cuts == sorted(cuts)


@pytest.mark.parametrize("command", COMMANDS)
def test_on_data(command, work, two_classes):
    COMMANDS[command](Problem(two_classes, steps=60, batch_size=4))
    # One is the last layer's kernel, which trains. The other is the whole, for the stable step.
    assert list(work.values()) == [1, 1]


def test_on_data_that_is_not_diagonalised(work, two_classes, monkeypatch):
    monkeypatch.setattr(basis, "ALWAYS_WHOLE", 0)
    monkeypatch.setattr(limits, "WHOLE_SPECTRUM_POINTS", 0)
    plan(Problem(two_classes, steps=60, batch_size=None))
    assert list(work.values()) == [1, 1]


def test_validate_with_a_forecast_makes_one_curve_and_one_table(monkeypatch):
    monkeypatch.setattr(spending, "_LEAST_BUDGET", 0)
    monkeypatch.setattr(spending, "_MOST_RUNS", 12)
    spies = {name: Mock(wraps=getattr(curve, name)) for name in ("curve_table", "stable_lr")}
    for name, spy in spies.items():
        monkeypatch.setattr(curve, name, spy)
    result = validate(Problem("x1", steps=20), SIMULATION, forecast=True)
    assert result.findings["forecast"] is not None
    # Each call of `predict` asks once for the stable step.
    assert [spy.call_count for spy in spies.values()] == [1, 1]


def test_spectral_bias(work):
    spectral_bias(Problem("x1 + x1*x2", steps=60), SIMULATION, degrees=[0, 1, 2, 3])
    assert list(work.values()) == [1, 1]


def test_a_sweep_cell(work, tmp_path, undrawn):
    sweep({"target": "x1", "steps": 60, "width": 32, "runs": 3}, tmp_path)
    assert set(work.values()) == {1}


@pytest.mark.parametrize(("name", "problems"), [("demo", 2), ("figure1", 1), ("figure4", 3)])
def test_a_figure_asks_once_for_each_of_its_problems(name, problems, work, tiny_networks):
    reproduce(name, quick=True)
    assert max(work.values()) <= problems


def test_figure_6(work, two_classes, tiny_networks):
    reproduce("figure6", quick=True, data=two_classes)
    assert list(work.values()) == [1, 1]
