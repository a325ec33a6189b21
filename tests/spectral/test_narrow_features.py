"""Nothing in a formula may hide between its samples."""

import math

import mpmath as mp
import numpy as np
import pytest

from spectral import Architecture, InputError, as_kernel, nngp, spectrum
from tests.oracles import closed_forms as known

pytestmark = pytest.mark.usefixtures("many_digits")


def assert_covered(found, expected):
    """Each value has 12 digits, and lies within its stated error."""
    errors = np.array(known.relative_errors(found, expected))
    assert errors.max() <= 1e-12
    assert np.all(errors <= found.relative_errors[list(expected)] + 1e-31)


def gaussian_bump(centre, squared_width, degree):
    """β_k of exp(-(t - centre)²/squared_width) in dim 3, where t is uniform on [-1, 1]."""
    width = mp.sqrt(mp.mpf(squared_width))

    def integrand(u):
        return mp.exp(-u * u) * mp.legendre(degree, mp.mpf(centre) + width * u)

    return width * mp.quad(integrand, [-12, -4, 0, 4, 12], method="gauss-legendre") / 2


def test_a_bump_beside_a_kink():
    found = spectrum("abs(t)+exp(-(t-0.3)^2/1e-8)", dim=5, max_degree=2)
    # In dim 5 the density is 3(1 - t²)/4. So E|t| = 3/8, and the bump is a Gaussian moment.
    bump = mp.sqrt(mp.pi) * mp.mpf("1e-4") * 3 / 4 * (1 - mp.mpf("0.09") - mp.mpf("0.5e-8"))
    assert_covered(found, {0: mp.mpf(3) / 8 + bump})


@pytest.mark.parametrize(
    ("height", "centre", "squared_width"),
    [
        ("-1", "-0.7", "1e-12"),
        ("1e20", "0.3", "1e-40"),
        ("1", "0", "1e-10"),
        ("1", "0.9999", "1e-14"),
    ],
)
@pytest.mark.parametrize("background", ["abs(t)", "arc_cosine(0)", "gaussian(1)"])
def test_bumps_and_dips_of_any_width(background, height, centre, squared_width):
    bump = as_kernel(f"({height})*exp(-(t-({centre}))^2/{squared_width})")
    closed_form = {
        "abs(t)": lambda k: 2 * known.ramp(1, k, 3) if k % 2 == 0 else 0,
        "arc_cosine(0)": lambda k: known.kappa0(k, 3),
        "gaussian(1)": lambda k: known.gaussian(1, k, 3),
    }[background]
    expected = {
        k: closed_form(k) + mp.mpf(height) * gaussian_bump(centre, squared_width, k) for k in (0, 2)
    }
    assert_covered(spectrum(as_kernel(background) + bump, dim=3, max_degree=2), expected)


def test_a_faint_bump_rules_the_small_eigenvalues():
    found = spectrum("exp(2t-2) + 1e-40*exp(-(t-0.5)^2/5e-4)", dim=3, max_degree=40)
    bump = mp.mpf("1e-40") * gaussian_bump("0.5", "5e-4", 40)
    assert abs(bump) > 1000 * known.gaussian(1, 40, 3)
    assert_covered(found, {40: known.gaussian(1, 40, 3) + bump})


def test_a_faint_high_power_is_not_lost_from_a_series():
    found = spectrum("exp(2t-2) + 1e-60*(1+t)^200/2^200", dim=3, max_degree=50)
    power = known.binomial(200, 50, 3) * mp.mpf("1e-60") / mp.mpf(2) ** 200
    assert_covered(found, {50: known.gaussian(1, 50, 3) + power})


def test_the_series_does_not_pass_over_a_bump():
    with pytest.raises(InputError, match="cannot reach"):
        spectrum("exp(t) + exp(-(t-0.3)^2/1e-30)", dim=3, max_degree=2, method="series")


@pytest.mark.parametrize(
    ("text", "mean"),
    [
        # A plateau of height 2e30 and width 1e-30, under the density 1/2.
        ("1 + 1e30*(sign(t-0.3) - sign(t-0.3-1e-30))", "2"),
        # A triangle of height 1e9 and base 2e-9.
        ("1 + 1e18*relu(1e-9 - abs(t-0.3))", "1.5"),
        # A parabola's cap of height 1.5e9 and base 2e-9 has the area 2.
        ("1 + 1.5e27*relu(1e-18 - (t^2 - 0.6t + 0.09))", "2"),
        # Each of these is |t - 0.3|, whose mean is (1 + 0.3²)/2.
        ("sqrt((t-0.3)^2)", "0.545"),
        ("sqrt(t^2 - 0.6t + 0.09)", "0.545"),
        ("((t-0.3)^4)^(1/4)", "0.545"),
    ],
)
def test_close_and_touching_kinks(text, mean):
    assert_covered(spectrum(text, dim=3, max_degree=0), {0: mp.mpf(mean)})


def test_a_pole_just_off_the_axis():
    found = spectrum("1 + 1e-8/((t-0.3)^2 + 1e-16)", dim=3, max_degree=0)
    # The integral of a Lorentzian is an arc tangent.
    assert_covered(found, {0: 1 + (mp.atan(7 * 10**7) + mp.atan(13 * 10**7)) / 2})


@pytest.mark.parametrize(
    ("text", "mean"),
    [
        # sech² is the derivative of tanh, so this bump has the area 2.
        ("1 + 1e8/cosh(1e8*(t-0.3))^2", "2"),
        # The step is odd about its middle, so it has the area of a sharp step.
        ("1/(1 + exp(-1e8*(t-0.3)))", "0.35"),
    ],
)
def test_features_with_exponential_tails(text, mean):
    assert_covered(spectrum(text, dim=3, max_degree=0), {0: mp.mpf(mean)})


def test_a_kink_at_the_singularity_of_a_root():
    expected = known.integrate(lambda t: abs(t - mp.acos(1 - t * t)), 0, 3)
    assert_covered(spectrum("abs(t - acos(1 - t^2))", dim=3, max_degree=0), {0: expected})


def test_a_formula_that_cannot_be_bounded_is_refused():
    with pytest.raises(InputError, match="varies too fast"):
        spectrum("sin(1e7*t)", dim=3, max_degree=2)


def test_a_tall_bump_where_the_sphere_has_almost_no_mass():
    found = spectrum("1 + 1e250*exp(-(t-0.9)^2/1e-6)", dim=500, max_degree=0)

    def integrand(t):
        return (
            mp.exp(-((t - mp.mpf("0.9")) ** 2) * 10**6) * (1 - t * t) ** mp.mpf("248.5") * 10**250
        )

    # The trapezoid rule is exact to hundreds of digits on a bump that is five steps wide.
    bump = mp.fsum(map(integrand, mp.linspace("0.88", "0.92", 201))) / 5000
    assert_covered(found, {0: 1 + bump / mp.beta(0.5, 249.5)})


def test_every_kink_is_found():
    kinks = [float(kink) for kink in as_kernel("abs(sin(100t)) + sqrt(1 + cos(4t))").kinks()]
    # sin(100t) crosses 0 at multiples of π/100, and 1 + cos(4t) touches it at ±25 of them.
    np.testing.assert_allclose(kinks, np.arange(-31, 32) * math.pi / 100, rtol=0, atol=1e-15)


@pytest.mark.parametrize(
    "text",
    [
        "1/(t-0.3)^2",
        "1/((t-0.3)*(t-0.3000001))",
        "1/(t^2 - 0.6t + 0.09)",
        "sqrt((t-0.3)^2 - 1e-14)",
        "asin(1.0000001*exp(-(t-0.3)^2/1e-8))",
        "tan(1.6*exp(-(t-0.3)^2/1e-8))",
    ],
)
def test_a_narrow_pole_or_gap_is_refused(text):
    with pytest.raises(InputError, match=r"no finite real value near t = 0\.3"):
        as_kernel(text)


@pytest.mark.parametrize("text", ["log(abs(t-0.3))", "abs(t-0.3)^(-0.5)"])
def test_an_integrable_pole_is_found(text):
    assert [pole.place for pole in as_kernel(text).poles] == [pytest.approx(0.3, rel=1e-15)]


@pytest.mark.parametrize(
    "text", ["exp(t)", "abs(t - 0.3)", "tanh(3t)", "1/(1 + 25t^2)", "acos(t)^2"]
)
def test_an_ordinary_formula_needs_no_extra_pieces(text):
    assert as_kernel(text).splits() == []


@pytest.mark.parametrize(
    ("activation", "cause"),
    [
        ("tanh(x) + exp(-(x-0.3)^2/1e-10)", "too sharp"),
        ("x + sign(x-0.3) - sign(x-0.3000001)", "jumps at x = 0.3"),
        ("x + sqrt((x-0.3)^2)", "kink"),
        ("x + 1e-20/(x-0.3)^2", "no finite real value"),
    ],
)
def test_a_narrow_feature_of_an_activation_is_refused(activation, cause):
    with pytest.raises(InputError, match=cause):
        nngp(Architecture(1, activation))


def test_a_moderate_bump_in_an_activation_counts():
    def square(x):
        return (x + mp.exp(-((x - mp.mpf("0.3")) ** 2) * 100)) ** 2 * mp.npdf(x)

    expected = float(mp.quad(square, [-20, -5, -1, 0, 0.3, 0.6, 1.5, 5, 20]))
    found = nngp(Architecture(1, "x + exp(-100(x-0.3)^2)")).trace
    assert found == pytest.approx(expected, rel=1e-12)
