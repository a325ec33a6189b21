"""Kernels with huge parts, sharp spikes, great depth or a very high dimension."""

import subprocess
import sys

import mpmath as mp
import numpy as np
import pytest

from spectral import AccuracyWarning, Architecture, as_kernel, nngp, ntk, spectrum
from spectral.runtime import heartbeat
from tests.oracles import closed_forms as known

pytestmark = pytest.mark.usefixtures("many_digits")


def assert_twelve_digits(found, expected):
    assert max(known.relative_errors(found, expected)) <= 1e-12


def test_a_sine_network_with_large_weights():
    kernel = ntk(Architecture(1, "sin", weight_std=30))
    # h(t) = 900² t cosh(900t) exp(-900), and β_1 = ∫ t h dt/2 follows by parts.
    assert kernel.trace == pytest.approx(900**2 / 2, rel=1e-14)
    beta = (900 - 2 + mp.mpf(2) / 900) / 2
    assert_twelve_digits(spectrum(kernel, dim=3, max_degree=1), {0: 0, 1: beta})


def test_a_sine_network_with_tiny_weights():
    # The NNGP is s² sinh(s² t) exp(-s²), which is s⁴ t here.
    kernel = nngp(Architecture(1, "sin", weight_std=1e-20))
    assert kernel(-0.5) == pytest.approx(-0.5e-80, rel=1e-14, abs=0)


def test_gelu_with_a_variance_whose_square_overflows():
    # At this scale gelu is relu.
    gelu, relu = (nngp(Architecture(2, name, weight_std=1e45)) for name in ("gelu", "relu"))
    np.testing.assert_allclose(gelu([0.3, 1]), relu([0.3, 1]), rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("exp(1000t)/exp(1000)", lambda t: mp.exp(1000 * (t - 1))),
        ("log(1 + exp(1000t))", lambda t: mp.log(1 + mp.exp(1000 * t))),
        ("exp(700t)/(1 + exp(720t))", lambda t: mp.exp(700 * t) / (1 + mp.exp(720 * t))),
    ],
)
def test_a_part_of_a_formula_may_overflow(text, function):
    expected = [float(function(mp.mpf(t))) for t in (0.5, 1)]
    np.testing.assert_allclose(as_kernel(text)([0.5, 1]), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("scale", "dim"), [("1e-8", 2), ("1e-8", 3), ("1e-8", 1000), ("1e-100", 3)]
)
def test_a_sharp_gaussian(scale, dim):
    found = spectrum(f"gaussian({scale})", dim=dim, max_degree=2)
    with mp.workdps(150):
        assert_twelve_digits(found, {k: known.gaussian(scale, k, dim) for k in range(3)})


def test_a_sharp_laplace_kernel():
    # In dim 3 the distance r has the density r/2, and t = 1 - r²/2. These are its moments.
    scale = mp.mpf("1e-8")
    expected = {0: scale**2 / 2, 1: scale**2 / 2 - 3 * scale**4 / 2}
    assert_twelve_digits(spectrum("laplace(1e-8)", dim=3, max_degree=1), expected)


def test_a_deep_network_against_its_float_values():
    kernel = ntk(Architecture(200, weight_std=1.4142))
    found = spectrum(kernel, dim=3, max_degree=1)
    assert found.relative_errors.max() < 1e-12
    nodes, weights = np.polynomial.legendre.leggauss(600)
    angles = (nodes + 1) * np.pi / 2
    values = kernel(np.cos(angles)) * np.sin(angles) * weights * np.pi / 4
    np.testing.assert_allclose(
        found.eigenvalues, [values.sum(), values @ np.cos(angles)], rtol=1e-9
    )


@pytest.mark.parametrize("dim", [3, 784, 100_000])
def test_profiles_of_one_linear_form(dim):
    def ramp(order, k):
        return known.ramp(order, k, dim)

    def exponential(c, k):
        """β_k of exp(c·t), which is a Bessel function of c."""
        half = mp.mpf(dim) / 2
        return (c / 2) ** k / mp.rf(half, k) * mp.hyp0f1(half + k, c * c / 4)

    cases = {
        "sign(7t)": lambda k: 2 * ramp(0, k) if k % 2 else 0,
        "(t + abs(t))/2": lambda k: ramp(1, k),
        "abs(7t)": lambda k: 0 if k % 2 else 14 * ramp(1, k),
        "exp(7t + 1)": lambda k: mp.e * exponential(mp.mpf(7), k),
        "sin(30t + 1)": lambda k: (mp.expj(1) * exponential(mp.mpc(0, 30), k)).imag,
        "relu(t + 2)": lambda k: {0: 2, 1: mp.mpf(1) / dim}.get(k, 0),
    }
    for text, value in cases.items():
        assert_twelve_digits(spectrum(text, dim=dim, max_degree=6), {k: value(k) for k in range(7)})


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("sign(300t - 1)", lambda t: mp.sign(300 * t - 1)),
        ("tanh(300t + 0.5)", lambda t: mp.tanh(300 * t + 0.5)),
        ("1/(1 + exp(-300t))", lambda t: 1 / (1 + mp.exp(-300 * t))),
    ],
)
def test_shifted_profiles_in_a_high_dimension(text, function):
    with mp.workdps(20):
        edges = [mp.mpf(n) / 300 for n in (-14, -5, -2, 1, 3, 6, 14)]
        expected = {k: known.integrate(function, k, 100_000, edges) for k in (0, 3)}
    assert_twelve_digits(spectrum(text, dim=100_000, max_degree=3), expected)


@pytest.mark.parametrize(
    ("text", "dim", "degree"),
    [
        ("cos(pi*t)", 3, 0),  # A whole period has the mean 0.
        ("sign(t - 0.5)", 2, 3),  # β_k is a multiple of sin(kπ/3).
    ],
)
def test_a_zero_by_coincidence_gets_a_tiny_bound(text, dim, degree):
    with pytest.warns(AccuracyWarning):
        found = spectrum(text, dim=dim, max_degree=4)
    assert found.inaccurate_degrees == [degree]
    assert np.isnan(found.eigenvalues[degree])
    assert found.errors[degree] < 1e-30


def test_long_work_shows_its_stage(monkeypatch):
    stages = []

    class Bar:
        def set_description_str(self, text, refresh):
            stages.append(text)

        def update(self):
            pass

        def close(self):
            stages.append("closed")

    monkeypatch.setattr(heartbeat, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(heartbeat, "progress_bar", lambda **options: Bar())
    spectrum("abs(t)", dim=3, max_degree=2, progress=False)
    assert stages == []
    spectrum("abs(t)", dim=3, max_degree=2)
    assert "dim 3: quadrature" in stages[-2]
    assert stages[-1] == "closed"


def test_a_small_table_loads_no_heavy_library():
    script = (
        "import sys, spectral; print(spectral.spectrum('abs(t)', dim=3, max_degree=4).table()); "
        "sys.exit(bool({'tqdm', 'scipy', 'sympy', 'pandas', 'torch'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
