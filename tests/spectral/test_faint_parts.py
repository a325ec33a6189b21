"""Parts of a problem that are tiny, narrow or fast, and still decide the answer."""

import math
from concurrent.futures import CancelledError

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import ive, jv

from spectral import (
    Architecture,
    Dataset,
    InputError,
    Problem,
    RobustInterpolant,
    as_target,
    ntk,
    plan,
    predict,
    ridge_curve,
    spectrum,
    stable_lr,
)
from spectral.runtime.cancellation import cancelled_when
from tests.oracles.closed_forms import gaussian

DESCENT = {"init": "mirrored", "noise": 0, "lr": 1, "batch_size": None}


def energies_on_the_circle(profile, size=2**16):
    """Give the energies of profile(cos θ) from its Fourier transform."""
    values = profile(np.cos(2 * np.pi * np.arange(size) / size))
    energies = 2 * np.abs(np.fft.rfft(values) / size) ** 2
    energies[0] /= 2
    return energies


def descend(energies, eigenvalues, problem):
    """Give the error of gradient descent. Degrees with no eigenvalue given stand still."""
    left = np.ones_like(energies)
    left[: len(eigenvalues)] = (1 - problem.lr * eigenvalues) ** (2 * problem.steps)
    return math.sqrt(energies @ left / energies.sum())


def test_the_last_of_a_narrow_bump():
    problem = Problem("exp(-3000(x1-0.3)^2)", dim=2, steps=10**7, **DESCENT)
    energies = energies_on_the_circle(lambda t: np.exp(-3000 * (t - 0.3) ** 2))
    eigenvalues = spectrum(problem.whole_kernel, dim=2, max_degree=1000).eigenvalues
    expected = descend(energies, eigenvalues, problem)
    assert expected < 1e-4
    assert predict(problem).error[-1] == pytest.approx(expected, rel=1e-5, abs=0)


def test_modes_that_overshoot_are_the_last_to_go():
    # cos(20 cos θ) has the amplitudes 2·J_k(20) at even k, and this kernel has β_k = e^-z·I_k(z).
    degrees = np.arange(200)
    energies = np.where(degrees % 2, 0, 2 * jv(degrees, 20) ** 2)
    energies[0] /= 2
    eigenvalues = ive(degrees, 2 / 0.0005)
    settings = DESCENT | {"lr": 1.999 / eigenvalues[0], "steps": 100}
    problem = Problem("cos(20x1)", dim=2, kernel="gaussian(0.0005)", **settings)
    expected = descend(energies, eigenvalues, problem)
    assert predict(problem).error[-1] == pytest.approx(expected, rel=1e-6)


def test_a_cusp_off_centre():
    problem = Problem("sqrt(abs(x1 - 0.6))", dim=2, steps=1000, **DESCENT)
    energies = energies_on_the_circle(lambda t: np.sqrt(abs(t - 0.6)), size=2**20)
    eigenvalues = spectrum(problem.whole_kernel, dim=2, max_degree=2000).eigenvalues
    expected = descend(energies, eigenvalues, problem)
    assert predict(problem).error[-1] == pytest.approx(expected, rel=1e-5)


def test_label_noise_does_not_hide_the_tail_from_regression():
    # The formula of Bordelon, Canatar and Pehlevan, on this kernel's Bessel eigenvalues.
    size, noise = 80, 0.1
    eigenvalues = np.array([float(gaussian(1, k, 2)) for k in range(80)])
    traces = eigenvalues * np.append(1, np.full(79, 2))
    log_kappa = brentq(lambda x: traces @ (1 / (size * eigenvalues + math.exp(x))) - 1, -200, 1)
    gamma = size * traces @ (eigenvalues / (size * eigenvalues + math.exp(log_kappa)) ** 2)
    problem = Problem("harmonic(1)", dim=2, kernel="gaussian(1)", noise=noise)
    expected = noise * math.sqrt(gamma / (1 - gamma))
    assert ridge_curve(problem, sizes=[size])[0] == pytest.approx(expected, rel=1e-6)


def test_a_tiny_coefficient_is_a_degree_of_the_target():
    # At depth 1 degree 3 is never learned. It has 30 harmonics at dim 5, so P_3 has energy 1/30.
    problem = Problem("zonal(1, 0, 0, 1e-14)", architecture=Architecture(1), **DESCENT)
    assert problem.target.degree == 3
    assert predict(problem).floor == pytest.approx(1e-14 / math.sqrt(30), rel=1e-9, abs=0)


def test_corollary_4_counts_the_degrees_that_are_too_faint_to_list():
    target = RobustInterpolant(Dataset(np.eye(3)[:2], [1, 2]), radius=0.1)
    assert max(target.energies) < target.degree
    prediction = predict(Problem(target, **DESCENT))
    top = spectrum(ntk(Architecture()), dim=3, max_degree=target.degree).eigenvalues[-2:]
    assert prediction.sound_rate == pytest.approx(top.min(), rel=1e-9, abs=0)
    assert "too faint to list" in repr(target.table())


def test_a_fast_wave_is_not_taken_for_a_slow_one():
    # This is a harmonic of degree 500, and a grid of 512 points sees it as degree 12.
    target = as_target(lambda x: np.cos(500 * np.arctan2(x[:, 1], x[:, 0])), dim=2)
    assert target.energies == {}
    assert target.energy == pytest.approx(0.5)


@pytest.mark.parametrize("formula", ["sin(x1)^2 + cos(x1)^2 - 1", "exp(x1)*exp(x2) - exp(x1+x2)"])
def test_rounding_errors_are_no_target(formula):
    with pytest.raises(InputError, match="nothing to learn"):
        as_target(formula, dim=5)


def test_a_floor_that_rests_on_unknown_eigenvalues_is_withheld():
    # math.pow cannot be traced, so nothing shows that degree 3 has the eigenvalue 0.
    problem = Problem("x1^3", kernel=lambda t: math.pow(1 + t, 2) / 4, noise=0)
    assert predict(problem).floor is None
    assert "floor is not known" in repr(predict(problem))
    assert np.isnan(plan(problem)["value"][1])
    assert predict(Problem("x1^2", kernel=problem.kernel, noise=0)).floor == 0


def test_a_sampled_smooth_kernel_serves_a_long_run():
    sampled, exact = (
        predict(Problem("sign(x1)", kernel=kernel, noise=0, steps=10**8)).error
        for kernel in (lambda t: math.exp(t - 1), "exp(t - 1)")
    )
    np.testing.assert_allclose(sampled, exact, rtol=1e-5)


def test_regression_on_a_sampled_kernel_stops_where_its_digits_end():
    sampled, exact = (Problem("x1^3", kernel=k) for k in (lambda t: math.exp(t - 1), "exp(t - 1)"))
    assert ridge_curve(sampled, sizes=1000) == pytest.approx(ridge_curve(exact, sizes=1000), 1e-3)
    with pytest.raises(InputError, match="Give it as a formula"):
        ridge_curve(sampled, sizes=10_000)


@pytest.mark.parametrize("ask", [predict, plan])
@pytest.mark.parametrize("batch", [1, None])
def test_a_long_schedule_can_be_cancelled(ask, batch):
    problem = Problem("x1", schedule="inverse", steps=10**8, batch_size=batch)
    stable_lr(problem)
    checks = iter(range(1000))
    with pytest.raises(CancelledError), cancelled_when(lambda: next(checks) > 3):
        ask(problem)
