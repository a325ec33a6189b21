"""Activations by name and by formula, against integrals over the plane and closed forms."""

import mpmath as mp
import numpy as np
import pytest
from flint import arb
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import expit

from spectral import AccuracyWarning, Architecture, InputError, nngp, ntk, spectrum
from spectral.eigen.methods.angle_rule import AngleRule
from spectral.eigen.methods.estimate import Request
from spectral.eigen.methods.series_sums import Factors
from spectral.kernels.activations import read_activation
from spectral.kernels.activations.composing import Expansions, Survey
from spectral.kernels.activations.hermite import hermite_coefficients, trapezoid_rule
from spectral.numerics.arithmetic import FLOATS, precision
from spectral.numerics.cosine import Cosine
from tests.oracles import closed_forms as known

ALPHA, SCALE = 1.6732632423543772, 1.0507009873554805  # Those of torch.nn.SELU.
WITH_SLOPES = {
    "cos": (np.cos, lambda x: -np.sin(x)),
    "linear": (lambda x: x, np.ones_like),
    "sigmoid": (expit, lambda x: expit(x) * expit(-x)),
    "silu": (lambda x: x * expit(x), lambda x: expit(x) * (1 + x * expit(-x))),
    "softplus": (lambda x: np.logaddexp(0, x), expit),
    "elu(0.5)": (
        lambda x: np.where(x > 0, x, np.expm1(x) / 2),
        lambda x: np.where(x > 0, 1, np.exp(x) / 2),
    ),
    "selu": (
        lambda x: SCALE * np.where(x > 0, x, ALPHA * np.expm1(x)),
        lambda x: SCALE * np.where(x > 0, 1, ALPHA * np.exp(x)),
    ),
    "relu^3": (lambda x: np.maximum(x, 0) ** 3, lambda x: 3 * np.maximum(x, 0) ** 2),
    "relu^1.5": (lambda x: np.maximum(x, 0) ** 1.5, lambda x: 1.5 * np.maximum(x, 0) ** 0.5),
    "min(relu(x), 1)": (lambda x: np.clip(x, 0, 1), lambda x: 1.0 * ((x > 0) & (x < 1))),
}
NODES, WEIGHTS = np.polynomial.legendre.leggauss(100)


def over_the_plane(function, cosine, deviation):
    """E f(u)f(v), as a mean over u of the mean given u. Both are split at 0 and at 1."""
    spread = deviation * np.sqrt(1 - cosine**2)

    def density(x, scale):
        return np.exp(-((x / scale) ** 2) / 2) / (scale * np.sqrt(2 * np.pi))

    def integrand(u):
        edges = np.clip([-99, 0, 1, 99], cosine * u - 10 * spread, cosine * u + 10 * spread)
        # Nodes that crowd at the start of each piece cope with a root there.
        lengths, unit = np.diff(edges)[:, None], (NODES + 1) / 2
        v, weights = edges[:-1, None] + lengths * unit**2, lengths * unit * WEIGHTS
        inner = np.sum(weights * function(v) * density(v - cosine * u, spread))
        return inner * function(np.array(u)) * density(u, deviation)

    return quad(integrand, -15, 15, points=[0, 1], epsabs=1e-13, epsrel=1e-13, limit=200)[0]


@pytest.mark.parametrize("name", WITH_SLOPES)
def test_averages_match_integrals_over_the_plane(name):
    cosines = np.array([-0.8, 0.3, 0.95])
    found = read_activation(name).dual(Cosine.of_floats(cosines), np.float64(1.2**2), FLOATS)
    for values, function in zip(found, WITH_SLOPES[name], strict=False):
        expected = [over_the_plane(function, cosine, 1.2) for cosine in cosines]
        np.testing.assert_allclose(values, expected, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize(("power", "dim"), [(2, 7), (3, 7), (1.5, 7), (1.5, 2), (1.125, 3)])
def test_a_power_of_relu_has_the_squared_eigenvalues_of_its_ramp(power, dim, many_digits):
    """E σ(w·x)σ(w·x') has the eigenvalues E|w|^2p·β_k[σ]², by the Funk-Hecke formula."""
    moment = 2 ** mp.mpf(power) * mp.rf(mp.mpf(dim) / 2, power)
    expected = {k: moment * known.ramp(mp.mpf(power), k, dim) ** 2 for k in range(9)}
    found = spectrum(nngp(Architecture(1, f"relu^{power}")), dim=dim, max_degree=8)
    assert max(known.relative_errors(found, expected)) <= 1e-12


@pytest.mark.parametrize(("power", "dim"), [(1.5, 5), (1.125, 2)])
def test_crowded_nodes_spare_a_fractional_power_the_costly_rule(power, dim):
    """Tanh-sinh is the reference. Evenly spread Gauss nodes would miss it by 1e-8 or more."""
    request = Request(ntk(Architecture(2, f"relu^{power}", bias_std=0.2)), dim, 10)
    gauss, reference = (
        np.array(AngleRule(request, 80, singular=singular).integrate(), dtype=float)
        for singular in (False, True)
    )
    np.testing.assert_allclose(gauss, reference, rtol=1e-13)


@pytest.mark.parametrize("variance", [1e-12, 0.7, 90, 1e6])
def test_elu_keeps_its_digits_at_any_variance(variance):
    """The closed form changes method with the precision, so two precisions check each other."""
    elu, found = read_activation("selu"), []
    for bits in (80, 400):
        with precision(bits):
            found.append([elu.at(arb(gap), arb(variance)) for gap in (0, 1e-9, 0.9, 1, 1.7, 2)])
    with precision(400):
        errors = (np.array(found[0]) - np.array(found[1])) / np.array(found[1][0])
    assert np.abs(errors.astype(float)).max() < 1e-22


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        ("max(x, x/5)", "leaky_relu(0.2)"),
        pytest.param("relu(x)+exp(min(x,0))-1", "elu", marks=pytest.mark.slow),
    ],
)
def test_a_formula_with_a_kink_has_honest_errors(formula, name):
    exact = spectrum(ntk(Architecture(2, name, bias_std=0.3)), dim=4, max_degree=24).eigenvalues
    with pytest.warns(AccuracyWarning):
        found = spectrum(ntk(Architecture(2, formula, bias_std=0.3)), dim=4, max_degree=24)
    assert np.all(np.abs(found.eigenvalues - exact) <= found.errors)
    assert found.relative_errors.max() < 1e-6


def test_a_formula_with_a_kink_has_twelve_digits_in_a_high_dimension():
    exact, found = (
        spectrum(ntk(Architecture(2, name, bias_std=0.3)), dim=100, max_degree=20).eigenvalues
        for name in ("leaky_relu(0.2)", "max(x, x/5)")
    )
    np.testing.assert_allclose(found, exact, rtol=1e-12)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [("max(0, x)**2", "relu^2"), ("relu²", "relu^2"), ("relu^1", "relu"), ("abs(x)", "abs")],
)
def test_a_formula_that_has_a_name_gets_its_closed_form(spelling, name):
    assert read_activation(spelling) == read_activation(name)


@pytest.mark.parametrize("name", ["softplus", "silu", "2*log(exp(x) + 1)"])
def test_the_odd_part_of_a_soft_ramp_is_linear(name):
    values = spectrum(nngp(Architecture(1, name)), dim=3, max_degree=5).eigenvalues
    assert values[1] > 0
    assert values[3] == values[5] == 0


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Architecture(activation="relu^0.5"), "from 1 to 50"),
        (lambda: Architecture(activation="abs(x)^1.5"), "not from a root"),
        (lambda: Architecture(activation="silo"), "Did you mean 'silu'"),
        (lambda: spectrum(ntk(Architecture(1, "max(x,1)")), dim=3, max_degree=1, digits=20), "64"),
    ],
)
def test_refusals(build, cause):
    with pytest.raises(InputError, match=cause):
        build()


def test_high_hermite_coefficients_keep_their_digits(many_digits):
    """Those of exp(x) are exp(1/2)/√n!, which is 1e-100 at n = 120."""
    with precision(450):
        rule = trapezoid_rule(121, 300, 38.0, 450)
        found, _ = hermite_coefficients(read_activation("exp(x)").formula, arb(1), rule)
    expected = [float(mp.exp(0.5) / mp.sqrt(mp.factorial(n))) for n in range(121)]
    np.testing.assert_allclose(np.array(found, dtype=float), expected, rtol=1e-15)


AS_FORMULAS = {"erf": "erf(x)", "gelu": "x*(1+erf(x/sqrt(2)))/2", "cos": "cos(x)"}


def assert_composition_is_right(network, dim, degree):
    """A closed form given as a formula goes through its Hermite series."""
    formula = Architecture(**network.settings() | {"activation": AS_FORMULAS[network.activation]})
    exact = spectrum(ntk(network), dim=dim, max_degree=degree, method="quadrature")
    found = spectrum(ntk(formula), dim=dim, max_degree=degree)
    assert found.method == "series"
    assert np.all(np.abs(found.eigenvalues - exact.eigenvalues) <= found.errors + exact.errors)
    assert found.relative_errors.max() < 1e-12


@settings(max_examples=10)
@given(
    st.builds(
        Architecture,
        st.integers(1, 5),
        st.sampled_from(list(AS_FORMULAS)),
        st.sampled_from([0.3, 1.0, 1.4]),
        st.sampled_from([0.0, 0.1, 1.0]),
        st.booleans(),
        st.sampled_from([None, 0.5]),
    ),
    st.sampled_from([2, 3, 10, 500]),
)
def test_composed_series_match_closed_forms(network, dim):
    assert_composition_is_right(network, dim, 16)


@pytest.mark.parametrize(
    ("formula", "dim"),
    [("x/sqrt(1+x^2)", 10), ("x*tanh(softplus(x))", 100), ("tanh(x) + 1e-6/(1+x^2)", 10)],
)
def test_a_sparing_first_round_has_honest_errors(formula, dim):
    """At depth 1 the NNGP is Σ a_n² t^n. Here the a_n come from a far finer rule."""
    with precision(200):
        rule = trapezoid_rule(700, 700, 26.0, 200)
        coefficients, _ = hermite_coefficients(read_activation(formula).formula, arb(1), rule)
        factors = Factors.of([a * a for a in coefficients], arb(dim) / 2)
        expected = np.array([sum(factors.terms(k)) for k in range(13)], dtype=float)
    found = spectrum(nngp(Architecture(1, formula)), dim=dim, max_degree=12)
    assert np.all(np.abs(found.eigenvalues - expected) <= found.errors)
    assert found.relative_errors.max() < 1e-13


def test_the_noise_of_hermite_coefficients_covers_a_coarse_rule():
    """With no margin, the rule's own error is far above rounding. A full margin removes it."""
    formula, survey = read_activation("1/(1+x^2)").formula, Survey()
    with precision(92):
        survey(formula, [], arb(1))
        survey.settled = 1
        coarse, fine = (Expansions(survey, 60, bits)(formula, [], arb(1)) for bits in (0, 64))
    errors = np.abs(coarse.sizes - fine.sizes)
    assert errors.max() > 1e-15
    assert np.all(errors <= coarse.noise)


@pytest.mark.slow
def test_composed_series_keep_their_digits_to_degree_300():
    assert_composition_is_right(Architecture(3, "erf"), 3, 300)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["silu", "softplus"])
def test_activations_with_poles_agree_between_methods(name):
    kernel = ntk(Architecture(3, name))
    exact = spectrum(kernel, dim=3, max_degree=12, method="quadrature").eigenvalues
    found = spectrum(kernel, dim=3, max_degree=300)
    np.testing.assert_allclose(found.eigenvalues[:13], exact, rtol=1e-12)
    assert found.relative_errors.max() < 1e-12


@pytest.mark.parametrize(
    "network",
    [
        Architecture(40, "erf", 2),
        pytest.param(Architecture(40, "gelu", 1.6, 0.1), marks=pytest.mark.slow),
        Architecture(20, "sin", 2, residual=0.3),
        Architecture(20, "cos", 2),
        pytest.param(Architecture(100, "erf", 2, 0.3), marks=pytest.mark.slow),
        Architecture(30, "sin", 1.5, 0.2),
    ],
    ids=str,
)
def test_the_trapezoid_rule_agrees_with_quadrature_on_deep_networks(network):
    exact = spectrum(ntk(network), dim=3, max_degree=8, method="quadrature")
    found = spectrum(ntk(network), dim=3, max_degree=8)
    assert np.all(np.abs(found.eigenvalues - exact.eigenvalues) <= found.errors + exact.errors)
    if np.finfo(np.longdouble).eps < 1e-18:
        assert found.method == "trapezoid rule"


def test_a_constant_that_dwarfs_the_rest_costs_no_digits():
    """Here β_1 is 1e-20 of β_0. The series cancels nothing, and quadrature takes out h(0)."""
    kernel = ntk(Architecture(30, "erf", 0.5, 1))
    summed, found = (spectrum(kernel, dim=4, max_degree=6, method=m) for m in ("series", "auto"))
    assert found.eigenvalues[1] < 1e-20 * found.eigenvalues[0]
    assert "quadrature" in found.method
    np.testing.assert_allclose(found.eigenvalues, summed.eigenvalues, rtol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("bias", [1e-5, 1e-11])
def test_a_nearly_odd_network_keeps_its_digits(bias):
    """Its even degrees come from how the layers magnify a tiny distance from t = -1."""
    kernel = ntk(Architecture(60, "erf", 3, bias))
    exact = spectrum(kernel, dim=2, max_degree=3, method="quadrature")
    found = spectrum(kernel, dim=2, max_degree=3)
    assert np.all(np.abs(found.eigenvalues - exact.eigenvalues) <= found.errors + exact.errors)
