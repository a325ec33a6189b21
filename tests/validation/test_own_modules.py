"""`validate` and `spectral_bias` on users' modules and optimisers."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim import SGD, Adam

from network import Simulation, model_spectrum
from spectral import Architecture, Dataset, DivergenceError, InputError, Problem, spectrum
from tests.oracles.modules import Custom, PapersNetwork, mlp
from validation import load_result, plot_spectra, spectral_bias, validate
from validation.comparison.own import evidence

RUNS = Simulation(runs=8, checkpoints=4, test_points=300)
LINE = Problem("1/2 + x1", dim=3, steps=40, lr=0.1, batch_size=32)


def line():
    """Its kernel is ⟨x, x'⟩ + 1 at all times, with the eigenvalues 1 and 1/3."""
    return nn.Linear(3, 1)


def test_a_fixed_isotropic_kernel_agrees(tmp_path):
    result = validate(LINE, RUNS, model=line)
    assert result.findings["verdict"] == "agrees"
    eigenvalues = [row["eigenvalue"] for row in result.findings["degrees"]]
    np.testing.assert_allclose(eigenvalues, [1, 1 / 3], rtol=1e-5)
    table = result.table
    assert table["step"].tolist() == [0, 10, 20, 30, 40]
    np.testing.assert_allclose(table["linearised"], table["observed"], rtol=1e-4)
    np.testing.assert_allclose(table["predicted"], table["observed"], rtol=0.1)
    assert result.panels[0].title == "SGD, lr 0.1: agrees"
    assert result.settings["model"] == "Linear (4 weights)"
    assert not {"width", "depth", "init"} & set(result.settings)
    result.save(tmp_path)
    assert load_result(tmp_path).findings["verdict"] == "agrees"


@pytest.mark.slow
def test_a_start_that_knows_part_of_the_target_is_predicted():
    module = line()
    with torch.no_grad():
        module.weight.copy_(torch.tensor([[0.9, 0, 0]]))
        module.bias.zero_()
    problem = replace(LINE, noise=0, steps=10, batch_size=4096)
    constant, linear = spectral_bias(problem, RUNS, model=module).findings["degrees"]
    # The error starts as 1/2 + x1/10, and with so large a batch a step scales it by 1 - lr·β.
    whole = np.sqrt(1 / 4 + 1 / 300)
    for row, start, eigenvalue in ((constant, 1 / 2, 1), (linear, 300**-0.5, 1 / 3)):
        expected = start / whole * (1 - 0.1 * eigenvalue) ** 10
        assert row["predicted_final"] == pytest.approx(expected, rel=0.02)
        assert row["final"] == pytest.approx(expected, rel=0.02)


@pytest.mark.slow
def test_a_problems_momentum_reaches_the_modules_and_their_prediction():
    result = validate(replace(LINE, lr=0.03, momentum=0.7), RUNS, model=line)
    assert result.settings["optimiser"] == "SGD(momentum=0.7)"
    assert result.findings["verdict"] == "agrees"


def test_labels_that_are_pure_chance_keep_their_energy():
    result = spectral_bias(replace(LINE, target="random_labels"), RUNS, model=line)
    [constant] = result.findings["degrees"]
    assert constant["eigenvalue"] == pytest.approx(1)
    assert abs(constant["final"] - constant["predicted_final"]) < 3 * constant["final_stderr"]


@pytest.mark.slow
def test_a_kernel_that_favours_some_harmonics_disagrees():
    def uneven():
        return Custom(lambda s, x: s.line(x * torch.tensor([0.2, 1, 1])), line=line())

    result = validate(replace(LINE, target="x1", steps=100), RUNS, model=uneven)
    assert result.findings["verdict"] == "disagrees"
    assert result.findings["spectrum_fails_from_step"] is not None
    assert result.findings["kernel_moves_from_step"] is None


def test_a_kernel_that_moves_agrees_early():
    def growing():
        """(a·x)·b from a = 0, whose kernel b²⟨x, x'⟩ + ... grows with b."""
        return Custom(lambda s, x: x @ s.a * s.b, a=torch.zeros(3), b=torch.tensor(0.5))

    result = validate(replace(LINE, target="2*x1", steps=150), RUNS, model=growing)
    assert result.findings["verdict"] == "agrees early"
    assert 1 < result.findings["kernel_moves_from_step"] <= 75
    assert "their kernel moves" in result.notes[1]


@pytest.mark.slow
def test_a_spectrum_that_is_off_is_caught(monkeypatch):
    measure = evidence.measured_problem

    def doubled(*arguments):
        return replace(measure(*arguments), lr=2 * LINE.lr)

    monkeypatch.setattr(evidence, "measured_problem", doubled)
    assert validate(LINE, RUNS, model=line).findings["verdict"] == "disagrees"


@pytest.mark.parametrize("change", [{"runs": 1}, {"lr": 1e-5}])
@pytest.mark.slow
def test_runs_that_test_nothing_are_inconclusive(change):
    problem, runs = (
        replace(LINE, lr=change.get("lr", 0.1)),
        replace(RUNS, runs=change.get("runs", 4)),
    )
    assert validate(problem, runs, model=line).findings["verdict"] == "inconclusive"


@pytest.mark.slow
def test_the_papers_network_as_a_module_follows_its_measured_spectrum():
    problem = Problem("x1 + 2*x2*x3", steps=100, lr=2, batch_size=16)
    result = validate(problem, replace(RUNS, runs=12), model=lambda: PapersNetwork(5, 256, 2))
    assert result.findings["verdict"] == "agrees"


@pytest.mark.parametrize("model", [line, None])
@pytest.mark.parametrize("optimiser", [Adam, partial(SGD, weight_decay=0.1)])
def test_where_no_theory_applies_nothing_is_claimed(model, optimiser):
    problem, runs = LINE, replace(RUNS, runs=2)
    if model is None:
        problem, runs = replace(LINE, architecture=Architecture(1)), replace(runs, width=16)
    result = validate(problem, runs, model=model, optimiser=optimiser)
    assert result.findings["verdict"] is None
    assert "predicted" not in result.table.columns and "degree_1" in result.table.columns
    assert all("predicted" not in one.label for panel in result.panels for one in panel.series)
    assert result.notes[0].startswith("No theory applies")


def test_on_data_the_linearised_modules_predict():
    points = np.random.default_rng(0).standard_normal((30, 3))
    problem = Problem(Dataset(points, points[:, 0]), steps=30, lr=0.1, batch_size=None)
    result = validate(problem, RUNS, model=line)
    assert result.findings["verdict"] == "agrees"
    np.testing.assert_allclose(result.table["predicted"], result.table["observed"], rtol=1e-4)


@pytest.mark.slow
def test_on_the_cube_the_linearised_modules_predict_each_degree():
    problem = Problem("x1", dim=8, steps=10, lr=0.8, batch_size=4096, domain="cube")
    result = spectral_bias(problem, RUNS, model=lambda: nn.Linear(8, 1))
    [row] = result.findings["degrees"]
    assert "linearised" in result.notes[0] and "eigenvalue" not in row
    # ⟨x, x'⟩ has the eigenvalue 1/8 on the cube too.
    assert row["predicted_final"] == pytest.approx(row["start"] * 0.9**10, rel=0.02)


def test_classes_and_a_held_out_set_are_reported():
    points = np.random.default_rng(0).standard_normal((90, 3))
    data = Dataset(points, np.eye(3)[points.argmax(axis=1)]).split(0.3)
    result = validate(Problem(data, steps=60, batch_size=None), RUNS, model=lambda: nn.Linear(3, 3))
    assert result.findings["verdict"] == "agrees"
    assert result.table["held_out_accuracy_observed"][-1] > 0.8


def test_optimisers_are_set_side_by_side_on_the_same_start():
    optimisers = [SGD, partial(SGD, momentum=0.5), partial(Adam, lr=0.01)]
    result = spectral_bias(LINE, RUNS, model=line, optimiser=optimisers, degrees=[1])
    labels = ["SGD, lr 0.1", "SGD(momentum=0.5), lr 0.1", "Adam, lr 0.01"]
    assert [panel.title for panel in result.panels] == labels == result.settings["optimiser"]
    plain, heavy, adam = result.findings["degrees"]
    assert plain["start"] == heavy["start"] == adam["start"]
    for row in (plain, heavy):
        assert row["final"] == pytest.approx(row["predicted_final"], rel=0.15)
    assert heavy["final"] < plain["final"] / 2 and "predicted_final" not in adam


def test_a_measured_spectrum_is_drawn_beside_an_exact_one():
    measured, exact = (
        model_spectrum(line(), dim=3, max_degree=2),
        spectrum("1+t", dim=3, max_degree=2),
    )
    ours, theirs = plot_spectra(measured, exact, labels=["module", "1 + t"]).panels[0].series[:2]
    assert (ours.label, theirs.label) == ("module", "1 + t")
    np.testing.assert_allclose(ours.y, [0, np.log10(1 / 3), np.nan], atol=1e-6)
    assert len(plot_spectra(measured).panels) == 1
    with pytest.raises(InputError, match="2 labels"):
        plot_spectra(measured, exact, labels="ab")


def test_what_does_not_apply_is_refused():
    with pytest.raises(DivergenceError, match="stable only below"):
        validate(replace(LINE, lr=5), RUNS, model=line)
    for options in ({"kernel": "exp(t)"}, {"forecast": True}):
        with pytest.raises(InputError, match="only to the built-in network"):
            validate(LINE, RUNS, model=partial(mlp, 3), **options)
    for call in (lambda: Problem(line()), lambda: validate(LINE, line())):
        with pytest.raises(InputError, match="cannot be a torch module.*model="):
            call()
    with pytest.raises(InputError, match="give the module as `model=`"):
        validate(LINE, RUNS, kernel=model_spectrum(line(), dim=3, max_degree=1))
    with pytest.raises(InputError, match="number of optimisers"):
        spectral_bias(LINE, RUNS, model=line, optimiser=[])


def test_a_modules_title_names_the_cube():
    problem = Problem("x1", dim=3, domain="cube", steps=2, lr=0.01)
    result = validate(problem, Simulation(runs=2), model=lambda: torch.nn.Linear(3, 1))
    assert result.title.startswith("Target x1, cube, dim 3")
