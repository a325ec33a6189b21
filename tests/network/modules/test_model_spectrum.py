"""Measured spectra against exact ones, and a module's function split by degree."""

import math

import numpy as np
import pytest
import torch
from torch import nn

from network import initialise, model_spectrum, model_target
from spectral import (
    AccuracyWarning,
    Architecture,
    InputError,
    Problem,
    as_target,
    multiplicity,
    ntk,
    plan,
    predict,
    spectrum,
    stable_lr,
)
from tests.oracles.modules import Custom, PapersNetwork, mlp, planted


def scores(found, exact):
    return (found.eigenvalues - exact) / found.errors


@pytest.mark.parametrize(("dim", "max_degree"), [(2, 8), (3, 6), (5, 6), (30, 2)])
def test_a_planted_spectrum_is_found_within_its_errors(dim, max_degree):
    module, exact, trace = planted(dim, max_degree)
    found = model_spectrum(module, dim=dim, max_degree=max_degree, tolerance=0.05)
    assert np.all(np.abs(scores(found, exact)) < 4)
    assert np.all(found.errors <= 0.05 * found.eigenvalues)
    assert abs(found.trace - trace) < 4 * found.trace_error


@pytest.mark.slow
def test_the_standard_errors_are_as_large_as_the_real_ones():
    module, exact, _ = planted(5, 6)
    found = [model_spectrum(module, dim=5, max_degree=6, tolerance=0.1, seed=s) for s in range(30)]
    every = np.array([scores(own, exact) for own in found])
    assert np.mean(np.abs(every) < 3) > 0.98
    assert 0.8 < every.std() < 1.2


@pytest.mark.slow
def test_the_papers_network_as_a_plain_module_gives_the_known_values():
    found = model_spectrum(lambda: PapersNetwork(5, 256, 2), dim=5, max_degree=6)
    exact = spectrum(ntk(Architecture(depth=2)), dim=5, max_degree=6).eigenvalues
    assert np.all(found.errors <= 0.01 * found.eigenvalues)
    assert np.all(np.abs(scores(found, exact)) < 3.5)


def test_exact_zeros_are_told_from_small_values():
    found = model_spectrum(lambda: PapersNetwork(3, 64, 1), dim=3, max_degree=5, tolerance=0.05)
    # With one layer, the mean kernel is the infinite-width one at any width.
    exact = spectrum(ntk(Architecture(depth=1)), dim=3, max_degree=5).eigenvalues
    assert np.flatnonzero(found.eigenvalues == 0).tolist() == np.flatnonzero(exact == 0).tolist()
    assert np.all(np.abs(scores(found, exact)) < 4)
    assert "cannot be told from 0 at degree 3, 5" in str(found)


def test_high_frequencies_are_not_folded_onto_low_degrees():
    def features(self, x):
        angles = torch.atan2(x[:, 1], x[:, 0])[:, None] * torch.tensor([1, 2, 62])
        return angles.cos() @ self.weight

    found = model_spectrum(Custom(features, weight=torch.ones(3)).double(), dim=2, max_degree=2)
    # cos kθ has the mean square 1/2, which two harmonics share. 64 points would fold 62 onto 2.
    np.testing.assert_allclose(found.eigenvalues, [0, 0.25, 0.25], atol=1e-9)


def test_the_built_in_network_and_a_module_with_its_weights_agree():
    built_in = initialise(Architecture(depth=2), dim=3, width=32, init="gaussian")
    module = PapersNetwork(3, 32, 2)
    with torch.no_grad():
        for number, layer in enumerate(module.layers, start=1):
            layer.weight.copy_(built_in.matrix(number)[0, :-1].T)
        module.readout.copy_(built_in.readout[0, :-1])
    ours, theirs = (
        model_spectrum(m, dim=3, max_degree=3, tolerance=0.1) for m in (built_in, module)
    )
    np.testing.assert_allclose(ours.eigenvalues, theirs.eigenvalues, rtol=1e-3)
    ours, theirs = (model_target(m, dim=3, circles=200).energy for m in (built_in, module))
    assert ours == pytest.approx(theirs, rel=1e-4)


def test_the_seed_alone_decides_and_torchs_generator_is_untouched():
    def measure(seed):
        found = model_spectrum(lambda: mlp(3, 8), dim=3, max_degree=1, tolerance=0.5, seed=seed)
        return found.eigenvalues.tolist()

    state = torch.get_rng_state()
    first = measure(1)
    assert torch.equal(state, torch.get_rng_state())
    torch.manual_seed(5)
    assert measure(1) == first != measure(2)


def test_a_measured_spectrum_predicts_with_its_error():
    found = model_spectrum(lambda: PapersNetwork(3, 64, 1), dim=3, max_degree=8, tolerance=0.1)
    for init in ("mirrored", "gaussian"):
        exact = Problem("x1*x2 + x3", 3, Architecture(depth=1), init=init, steps=200)
        measured = predict(Problem("x1*x2 + x3", init=init, steps=200, kernel=found))
        assert np.all(measured.error_stderr[1:] > 0)
        assert np.all(np.abs(measured.error - predict(exact).error) <= 4 * measured.error_stderr)
    planned = plan(Problem("x1", kernel=found), error=0.5).rows()[0]
    limit = stable_lr(Problem("x1", 3, Architecture(depth=1)))
    assert abs(float(planned["value"]) - limit) < 4 * planned["stderr"]


def test_copies_of_one_module_have_no_random_start():
    module = mlp(3, 8)
    assert model_spectrum(lambda: module, dim=3, max_degree=1, tolerance=0.5).start is None


def test_a_tolerance_that_is_out_of_reach_is_reported():
    with pytest.warns(AccuracyWarning, match="After 192 circles.*degree 0, 1"):
        model_spectrum(mlp(3, 8), dim=3, max_degree=1, tolerance=1e-4, max_circles=192)


def test_a_modules_function_splits_as_the_same_polynomial_does():
    module = Custom(
        lambda s, x: s.line(x)[:, 0] + x[:, 0] * x[:, 1] * x[:, 2], line=nn.Linear(4, 1)
    )
    with torch.no_grad():
        module.line.weight.copy_(torch.tensor([[0.0, 0, 0, 0.5]]))
        module.line.bias.fill_(0.25)
    found, exact = model_target(module, dim=4), as_target("1/4 + x4/2 + x1*x2*x3", dim=4)
    assert list(found.energies) == list(exact.energies)
    for degree, energy in exact.energies.items():
        assert abs(found.energies[degree] - energy) < 4 * found.stderrs[degree]
    nn.init.zeros_(module.line.bias)
    assert found(np.eye(4)).tolist() == [0.25, 0.25, 0.25, 0.75]


def test_multiplicities_and_traces_come_with_the_eigenvalues():
    found = model_spectrum(nn.Linear(7, 3), dim=7, max_degree=2, output=1)
    assert found.multiplicities == [multiplicity(k, dim=7) for k in range(3)]
    assert math.isclose(found.trace, 2, rel_tol=1e-6)  # H = ⟨x, x'⟩ + 1


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (mlp(4), {}, "takes 4 coordinates"),
        (lambda: nn.Sequential(nn.Dropout(), mlp(3)), {}, "module.eval"),
        (lambda width: mlp(3, width), {}, "no arguments"),
        (lambda: None, {}, "must return a torch module"),
        ("resnet", {}, "not str"),
        (mlp(3), {"max_degree": 65}, "max_degree"),
        (mlp(3), {"max_circles": 10}, "max_circles"),
        (Custom(lambda s, x: 0 * s.inner(x), inner=mlp(3)), {}, "cannot learn"),
        (initialise(Architecture(), dim=4, width=8), {}, "for dim 4"),
    ],
)
def test_what_cannot_be_measured_is_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        model_spectrum(model, **{"dim": 3, "max_degree": 2} | options)
