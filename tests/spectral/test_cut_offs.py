"""No answer may depend on the degree at which a spectrum or a target is cut."""

import math
from functools import cache

import numpy as np
import pytest
from scipy.optimize import brentq

from spectral import (
    Architecture,
    InputError,
    Problem,
    as_kernel,
    as_target,
    ntk,
    plan,
    predict,
    ridge_curve,
    spectrum,
    steps_to_error,
)
from tests.oracles.closed_forms import gaussian, ramp
from tests.oracles.recursion import plain_recursion

DESCENT = {"init": "mirrored", "noise": 0, "lr": 1, "batch_size": None}
CIRCLE_DEGREES = np.arange(3_000_000.0)
TILTED = ntk(Architecture(depth=1)) * as_kernel("1 + t")


@cache
def tilted_on_the_circle():
    """β_k of (1 + t)·t·(1 - θ/π)/2 at dim 2, from the Fourier series of a triangle wave."""

    def times_t(values):
        return (np.append(values[1], values[:-2]) + values[1:]) / 2

    triangle = np.zeros(len(CIRCLE_DEGREES) + 2)
    triangle[0], triangle[1::2] = 1 / 2, 2 / (math.pi * np.arange(1, len(triangle), 2)) ** 2
    shallow = times_t(triangle) / 2
    return shallow[:-1] + times_t(shallow)


@pytest.mark.parametrize("steps", [10**3, 10**8])
@pytest.mark.parametrize("edge", [0, 0.3])
@pytest.mark.slow
def test_a_step_on_the_circle_matches_three_million_degrees(edge, steps):
    # sign(cos θ - edge) has the Fourier coefficients 4 sin(kα)/πk, with cos α = edge.
    angle, k = math.acos(edge), CIRCLE_DEGREES[1:]
    energies = np.append((2 * angle / math.pi - 1) ** 2, 8 * (np.sin(k * angle) / math.pi / k) ** 2)
    learned = -np.expm1(2 * steps * np.log1p(-tilted_on_the_circle()))
    problem = Problem(f"sign(x1 - {edge})", dim=2, kernel=TILTED, steps=steps, **DESCENT)
    assert predict(problem).error[-1] == pytest.approx(math.sqrt(1 - energies @ learned), rel=1e-5)


def test_a_rough_target_has_no_false_floor():
    problem = Problem("sign(x1)", steps=10**8, **DESCENT)
    prediction = predict(problem)
    # sign(t) is twice the ramp of order 0, less a constant.
    found = spectrum(ntk(Architecture()), dim=5, max_degree=1500)
    odd = range(1, 1500, 2)
    energies = np.array([float(4 * ramp(0, k, 5) ** 2 * found.multiplicities[k]) for k in odd])
    learned = -np.expm1(2e8 * np.log1p(-found.eigenvalues[odd]))
    assert prediction.error[-1] == pytest.approx(math.sqrt(1 - energies @ learned), rel=1e-6)
    assert prediction.floor == 0
    assert "eigenvalue 0" not in repr(plan(problem))
    assert prediction.theorem3.best_r[-1] > sum(found.multiplicities[:17])


def test_a_tail_whose_eigenvalues_are_zero_is_a_true_floor():
    # At depth 1 only degree 1 of an odd function is learned, and it holds 45/64 of this one.
    problem = Problem("sign(x1)", architecture=Architecture(1), **DESCENT)
    assert predict(problem).floor == pytest.approx(math.sqrt(19 / 64), rel=1e-10)
    assert steps_to_error(problem, error=0.5) is None


def test_an_eigenvalue_below_float64_is_not_called_zero():
    problem = Problem("harmonic(200)", dim=3, kernel="gaussian(2)", **DESCENT)
    assert gaussian(2, 200, 3) < 1e-320
    assert "never learned" not in repr(predict(problem))
    assert "more than 1e16 steps" in repr(plan(problem))


@pytest.mark.parametrize(("target", "init"), [("x1", "mirrored"), ("abs(x1)", "gaussian")])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_sgd_on_the_circle_matches_the_recursion_on_every_degree(target, init, noise):
    problem = Problem(target, dim=2, init=init, lr=4, noise=noise, steps=1500)
    found = spectrum(problem.whole_kernel, dim=2, max_degree=20_000)
    k = np.arange(20_001.0)
    if init == "mirrored":
        energies = 0.5 * (k == 1)
    else:  # |cos θ| has the mean 2/π, and the coefficients ±4/π(k² - 1) for even k.
        energies = np.zeros_like(k)
        energies[0], energies[2::2] = 4 / math.pi**2, 8 / (math.pi * (k[2::2] ** 2 - 1)) ** 2
        energies += spectrum(problem.start_kernel, dim=2, max_degree=20_000).traces
    final = plain_recursion(found.eigenvalues, found.traces, energies, problem)
    assert predict(problem).error[-1] == pytest.approx(
        math.sqrt(final.sum() / energies.sum()), rel=2e-6
    )


@pytest.mark.parametrize("batch", [1, None])
def test_a_curve_that_dies_out_keeps_its_digits(batch):
    problem = Problem("x1 + x1*x2", kernel="(1+t)^2", lr=0.2, noise=0, steps=4000, batch_size=batch)
    found, energies = spectrum(problem.kernel, dim=5, max_degree=2), np.array([0, 1 / 5, 1 / 35])
    expected = math.sqrt(
        plain_recursion(found.eigenvalues, found.traces, energies, problem).sum() / energies.sum()
    )
    assert expected < 1e-15
    assert predict(problem).error[-1] == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_ridge_has_no_false_double_descent(noise):
    # For Φ_3 on the circle, real regression's error cannot fall below the noise or rise again.
    problem = Problem("harmonic(3)", dim=2, kernel=ntk(Architecture(3)), noise=noise)
    errors = ridge_curve(problem, sizes=[1e3, 3e4, 1e5, 1e6])
    if noise:  # With β_k ~ k^-2, γ tends to 1/2, so the squared error tends to τ².
        np.testing.assert_allclose(errors, 0.1, rtol=1e-4)
    else:  # κ falls as 1/n, so the error κ/nβ falls as n^-2.
        # The formula summed over many more degrees, apart from this library, gave 9.67e-9 at 1e5.
        np.testing.assert_allclose(errors * np.array([1e3, 3e4, 1e5, 1e6]) ** 2, 96.7, rtol=2e-3)


def test_ridge_matches_its_formula_on_three_million_degrees():
    size, eigenvalues = 20_000, tilted_on_the_circle()
    traces = eigenvalues * np.where(CIRCLE_DEGREES == 0, 1, 2)
    beyond = 1 - traces.sum()  # These degrees stand still: n·β/κ is below 1e-5 there.
    kappa = brentq(
        lambda k: traces @ (1 / (size * eigenvalues + k)) + beyond / k - 1, 1e-6, 1e-3, xtol=1e-15
    )
    gamma = size * (eigenvalues / (size * eigenvalues + kappa) ** 2) @ traces
    expected = kappa / (size * eigenvalues[3] + kappa) / math.sqrt(1 - gamma)
    problem = Problem("harmonic(3)", dim=2, kernel=TILTED, noise=0)
    assert ridge_curve(problem, sizes=[size])[0] == pytest.approx(expected, rel=1e-4, abs=0)


def test_ridge_with_more_samples_than_modes():
    # Least squares on p = 6 features has the error τ·√(p/(n - p)), to leading order.
    problem = Problem("sqrt(5)*x1", kernel="1 + t", noise=0.1)
    assert ridge_curve(problem, sizes=[600])[0] == pytest.approx(0.1 * math.sqrt(6 / 594))


def test_what_cannot_be_resolved_is_refused():
    with pytest.raises(InputError, match="singular"):
        ridge_curve(Problem("x1", dim=2, kernel="gaussian(1)"), sizes=[2000])
    rough = as_target("sign(x1*x2)", dim=5)
    with pytest.raises(InputError, match="too high to estimate"):
        predict(Problem(rough, kernel="laplace(0.05)", steps=10**8, **DESCENT | {"lr": 1e3}))
