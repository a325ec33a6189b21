import math
from itertools import groupby

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectral import AccuracyWarning, Architecture, InputError, nngp, ntk, spectrum
from tests.oracles import closed_forms as known

pytestmark = pytest.mark.usefixtures("many_digits")
PHI = ntk(Architecture())


def check(found, expected, tolerance=1e-12):
    """Each value is accurate, and its error estimate is not an underestimate."""
    errors = np.array(known.relative_errors(found, expected))
    assert errors.max() <= tolerance
    assert np.all(errors <= found.relative_errors[list(expected)] + 1e-31)


@pytest.mark.parametrize(
    ("options", "highest", "tolerance"),
    [
        ({}, 1000, 1e-12),
        ({"digits": 30}, 100, 1e-30),
        ({"method": "series"}, 100, 1e-12),
        ({"method": "quadrature"}, 100, 1e-12),
    ],
)
def test_reference_table(reference, options, highest, tolerance):
    tables = groupby(
        reference("eigenvalues.csv"), lambda r: (int(r["depth"]), r["layers"], int(r["dim"]))
    )
    for (depth, layers, dim), rows in tables:
        expected = {k: mp.mpf(row["eigenvalue"]) for k, row in enumerate(rows) if k <= highest}
        kernel = ntk(Architecture(depth), layers=None if layers == "all" else [depth])
        check(spectrum(kernel, dim=dim, max_degree=max(expected), **options), expected, tolerance)


@pytest.mark.parametrize("dim", [2, 3, 4, 5, 100, 10_000])
def test_closed_forms_up_to_degree_ten_thousand(dim):
    degrees = [*range(12), 99, 100, 1000, 5002, 9999, 10_000]
    shallow = Architecture(depth=1)
    check(
        spectrum(ntk(shallow), dim=dim, max_degree=10_000),
        {k: known.depth1_ntk(k, dim) for k in degrees},
    )
    check(
        spectrum(nngp(shallow), dim=dim, max_degree=10_000),
        {k: known.kappa1(k, dim) / 2 for k in degrees},
    )


@pytest.mark.parametrize("dim", [2, 10_000])
@pytest.mark.slow
def test_depth_one_hundred_reaches_twelve_digits_at_every_degree(dim):
    found = spectrum(ntk(Architecture(depth=100)), dim=dim, max_degree=10_000)
    assert found.relative_errors.max() < 1e-12
    precise = spectrum(found.kernel, dim=dim, max_degree=150, digits=20)
    check(found, dict(enumerate(precise.eigenvalues)))


@pytest.mark.parametrize("dim", [2, 3, 50, 784])
@pytest.mark.parametrize("method", ["auto", "quadrature"])
def test_classical_kernels(dim, method):
    cases = {
        "gaussian(0.5)": lambda k: known.gaussian(0.5, k, dim),
        "polynomial(7)": lambda k: known.binomial(7, k, dim),
        "arc_cosine(0)": lambda k: known.kappa0(k, dim),
        "arc_cosine(1)": lambda k: known.kappa1(k, dim),
        "max(t, 0)": lambda k: known.ramp(1, k, dim),
    }
    for name, value in cases.items():
        check(
            spectrum(name, dim=dim, max_degree=30, method=method), {k: value(k) for k in range(31)}
        )


def test_two_hundred_digits():
    found = spectrum(ntk(Architecture(depth=1)), dim=7, max_degree=12, digits=200)
    with mp.workdps(230):
        assert (
            max(known.relative_errors(found, {k: known.depth1_ntk(k, 7) for k in range(13)}))
            < 1e-200
        )
    assert isinstance(found.eigenvalues[0], mp.mpf)


@pytest.mark.parametrize(
    ("kernel", "dim", "expected"),
    [
        # From data/eigenvalues.csv.
        (PHI, 784, {20: "2.489093651e-43"}),
        # From the closed form `depth1_ntk`.
        (ntk(Architecture(1)), 2, {0: 1 / math.pi**2, 1: 1 / 8, 2: 5 / 9 / math.pi**2, 3: 0}),
        (ntk(Architecture(1)), 5, {0: 9 / 256, 1: 1 / 20, 2: 11 / 1024, 3: 0, 5: 0}),
        # erf gives an odd kernel and abs an even one. The odd part of gelu is linear.
        (ntk(Architecture(3, "erf")), 4, {0: 0, 2: 0, 10: 0}),
        (ntk(Architecture(3, "abs")), 4, {1: 0, 3: 0}),
        (ntk(Architecture(1, "gelu")), 4, {3: 0, 5: 0}),
        # From the Bessel function in `gaussian`.
        ("exp(2t-2)", 784, {k: known.gaussian(1, k, 784) for k in (0, 150)}),
        # By mpmath's quad in the angle, at 30 digits.
        ("exp(-acos(t)^2/4)", 3, {4: "-6.86169334662883e-4"}),
        # The integrals of t·P_k(t) from 0 to 1, for the even Legendre polynomials.
        ("abs(t)", 3, {0: 1 / 2, 1: 0, 2: 1 / 8, 3: 0, 4: -1 / 48}),
        # By mpmath's quad in the distance, at 30 digits.
        ("exp(-sqrt(2-2t))", 3, {10: "4.2979383915295e-4"}),
        ("laplace", 3, {10: "4.2979383915295e-4"}),
        # This is P_2, whose mean square is 1/N_2.
        ("(3t^2-1)/2", 3, {0: 0, 2: 1 / 5}),
    ],
)
def test_cases_that_break_other_tools(kernel, dim, expected):
    found = spectrum(kernel, dim=dim, max_degree=max(expected))
    assert max(known.relative_errors(found, {k: mp.mpf(v) for k, v in expected.items()})) < 1e-9


def test_values_below_float64_keep_their_logarithm():
    found = spectrum("exp(2t-2)", dim=784, max_degree=150)
    assert found.log_eigenvalues[150] == pytest.approx(
        float(mp.log(known.gaussian(1, 150, 784))), rel=1e-14
    )
    assert np.isfinite(spectrum(PHI, dim=784, max_degree=400).traces).all()


@pytest.mark.parametrize(
    ("text", "function", "kinks"),
    [
        ("abs(t - 0.3)", lambda t: abs(t - mp.mpf("0.3")), ["0.3"]),
        ("max(t, 0.75)^2", lambda t: max(t, 0.75) ** 2, ["0.75"]),
        ("(1 - t)^(1/3)", lambda t: mp.cbrt(1 - t), []),
        ("sqrt(abs(t)) + t^3", lambda t: mp.sqrt(abs(t)) + t**3, []),
        ("1/(1 + 25t^2)", lambda t: 1 / (1 + 25 * t * t), ["-0.2", "0.2"]),
        (
            "exp(t) + exp(-2000(t-0.5)^2)",
            lambda t: mp.exp(t) + mp.exp(-2000 * (t - 0.5) ** 2),
            ["0.3", "0.5", "0.7"],
        ),
        ("exp(t) + (1-t^2)t^100", lambda t: mp.exp(t) + (1 - t * t) * t**100, []),
        ("exp(t^40)", lambda t: mp.exp(t**40), []),
    ],
)
def test_awkward_formulas_against_mpmath(text, function, kinks):
    expected = {k: known.integrate(function, k, 4, map(mp.mpf, kinks)) for k in (0, 2, 6)}
    check(spectrum(text, dim=4, max_degree=6), expected)


def test_a_narrow_peak_is_not_missed():
    found = spectrum("exp(2t-2) + exp(20000(t-1))", dim=3, max_degree=20)
    check(found, {k: known.gaussian(1, k, 3) + known.gaussian("1e-4", k, 3) for k in range(21)})


def test_the_series_refuses_a_kink():
    with pytest.raises(InputError, match="kink at t = 0"):
        spectrum("abs(t)", dim=3, max_degree=4, method="series")


def test_an_indefinite_kernel_is_reported():
    assert "indefinite: degree 4" in repr(spectrum("exp(-acos(t)^2/4)", dim=3, max_degree=6))
    assert not spectrum(PHI, dim=3, max_degree=6).indefinite


@pytest.mark.parametrize(
    ("kernel", "function"),
    [
        (lambda t: math.exp(t), mp.exp),
        (lambda t: max(t, 0.3), lambda t: max(t, mp.mpf("0.3"))),
    ],
)
def test_lost_accuracy_is_admitted_and_bounded(kernel, function):
    with pytest.warns(AccuracyWarning):
        found = spectrum(kernel, dim=5, max_degree=18)
    for k in range(0, 19, 3):
        exact = known.integrate(function, k, 5, [mp.mpf("0.3")])
        assert abs(np.nan_to_num(found.eigenvalues[k]) - exact) <= found.errors[k]
    assert found.relative_errors[0] < 1e-4


def test_noise_is_never_a_value():
    with pytest.warns(AccuracyWarning):
        found = spectrum(lambda t: math.exp(t), dim=5, max_degree=30)
    assert np.isnan(found.eigenvalues[20:]).all()
    assert found.table().columns["eigenvalue"][25] is None


@pytest.mark.parametrize(("closed", "formula"), [("erf", "erf(x)"), ("sin", "sin(x)")])
def test_numerical_activations_keep_twelve_digits(closed, formula):
    exact = spectrum(ntk(Architecture(3, closed, bias_std=0.3)), dim=100, max_degree=25, digits=20)
    found = spectrum(ntk(Architecture(3, formula, bias_std=0.3)), dim=100, max_degree=25)
    check(found, dict(enumerate(exact.eigenvalues)))


@pytest.mark.slow
def test_tanh_agrees_between_methods():
    kernel = ntk(Architecture(2, "tanh"))
    series, quadrature = (
        spectrum(kernel, dim=5, max_degree=9, method=m) for m in ("auto", "quadrature")
    )
    assert series.method == "series"
    np.testing.assert_allclose(series.eigenvalues, quadrature.eigenvalues, rtol=1e-12)


@pytest.mark.parametrize(("kernel", "excess"), [(PHI, 0), (nngp(Architecture()), 2)])
def test_decay_exponents(kernel, excess):
    logs = spectrum(kernel, dim=5, max_degree=10_000).log_eigenvalues
    # With ReLU, β_k falls as k^-d for the NTK and as k^-(d+2) for the NNGP.
    assert kernel.hints.decay_excess == excess
    assert (logs[10_000] - logs[5000]) / math.log(2) == pytest.approx(-5 - excess, abs=0.01)


def test_degree_order_is_not_size_order():
    values = spectrum(ntk(Architecture(2)), dim=5, max_degree=14).eigenvalues
    assert values[14] > values[13]


def networks(*activations):
    scales = st.sampled_from([0.7, 1.0, 1.5]), st.sampled_from([0.0, 0.05, 0.5])
    return st.builds(
        Architecture, st.integers(1, 8), st.sampled_from(activations), *scales, st.booleans()
    )


@given(
    networks("relu", "abs", "leaky_relu(0.2)", "leaky_relu(0.9)"),
    st.sampled_from([2, 3, 9, 300]),
    st.sampled_from([ntk, nngp]),
)
@pytest.mark.slow
def test_contour_agrees_with_quadrature(network, dim, build):
    precise = spectrum(build(network), dim=dim, max_degree=40, digits=30)
    check(spectrum(build(network), dim=dim, max_degree=40), dict(enumerate(precise.eigenvalues)))


@given(networks("erf", "gelu", "sin"), st.sampled_from([3, 9, 300]))
@pytest.mark.slow
def test_series_agrees_with_quadrature(network, dim):
    precise = spectrum(ntk(network), dim=dim, max_degree=12, digits=30, method="quadrature")
    check(
        spectrum(ntk(network), dim=dim, max_degree=12, method="series"),
        dict(enumerate(precise.eigenvalues)),
    )


@given(networks("relu", "leaky_relu(0.2)"), st.integers(2, 12))
def test_trace_identity(network, dim):
    sums = np.cumsum(spectrum(nngp(network), dim=dim, max_degree=1500).traces)
    assert sums[-1] == pytest.approx(nngp(network).trace, rel=1e-5)
