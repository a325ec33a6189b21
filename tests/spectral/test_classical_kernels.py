"""Matérn and arc-cosine kernels of any order, and kernels with a pole."""

import mpmath as mp
import numpy as np
import pytest
import sympy

from spectral import (
    InputError,
    Problem,
    as_kernel,
    exact_eigenvalues,
    gram_matrix,
    kernel_formula,
    predict,
    spectrum,
)
from tests.oracles import closed_forms as known

pytestmark = pytest.mark.usefixtures("many_digits")


def matern(order, scale, t):
    r = mp.sqrt(2 * order * (2 - 2 * mp.mpf(t))) / scale
    return 2 * (r / 2) ** order * mp.besselk(order, r) / mp.gamma(order) if r else mp.mpf(1)


@pytest.mark.parametrize("order", ["0.2", "0.5", "1", "1.5", "3.7", "49.5", "50"])
def test_matern_matches_its_bessel_form(order):
    cosines = [-1, 0.3, 1 - 1e-12, 1]
    expected = [float(matern(mp.mpf(order), 0.75, t)) for t in cosines]
    np.testing.assert_allclose(as_kernel(f"matern({order}, 0.75)")(cosines), expected, rtol=1e-13)


def test_matern_five_halves_has_the_table_of_its_formula():
    distance = "sqrt(10 - 10t)"
    formula = f"(1 + {distance} + (10 - 10t)/3) * exp(-{distance})"
    named, written = (spectrum(k, dim=9, max_degree=20) for k in ("Matérn", formula))
    np.testing.assert_allclose(named.eigenvalues, written.eigenvalues, rtol=1e-12)
    assert float(kernel_formula("matern(1.3)").subs(sympy.Symbol("t"), 0.5)) == pytest.approx(
        float(matern(mp.mpf("1.3"), 1, 0.5)), rel=1e-13
    )


def test_matern_of_any_order_matches_an_integral():
    """In dim 3 the distance s has the density s/2, and t = 1 - s²/2."""
    with mp.workdps(20):
        expected = {
            k: mp.quad(
                lambda s, k=k: (
                    matern(1.25, 1, 1 - s * s / 2) * mp.legendre(k, 1 - s * s / 2) * s / 2
                ),
                [0, 2],
            )
            for k in (0, 3)
        }
    assert (
        max(known.relative_errors(spectrum("matern(1.25)", dim=3, max_degree=3), expected)) < 1e-12
    )


@pytest.mark.parametrize("order", [0, 0.25, 1, 2, 5, 50])
def test_an_arc_cosine_kernel_has_the_squared_eigenvalues_of_its_ramp(order):
    """By the Funk-Hecke formula, β_k is 2·E|w|^2n·β_k[max(t, 0)^n]²."""
    moment = 2 ** mp.mpf(order) * mp.rf(2, order)
    expected = {k: 2 * moment * known.ramp(mp.mpf(order), k, 4) ** 2 for k in range(13)}
    found = spectrum(f"arc_cosine({order})", dim=4, max_degree=12)
    assert max(known.relative_errors(found, expected)) <= 1e-12


def test_an_arc_cosine_kernel_of_whole_order_has_exact_eigenvalues():
    exact = exact_eigenvalues("arc_cosine(3)", dim=4, max_degree=5)
    found = spectrum("arc_cosine(3)", dim=4, max_degree=5).eigenvalues
    np.testing.assert_allclose(np.array(exact, dtype=float), found, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "dim", "eigenvalue"),
    [
        # These are the Legendre and Chebyshev series of the potentials of a point charge.
        ("1/sqrt(2-2*t)", 3, lambda k: mp.mpf(1) / (2 * k + 1)),
        ("log(1-t)", 3, lambda k: -mp.mpf(1) / (k * (k + 1)) if k else mp.log(2) - 1),
        ("log(1+t)", 2, lambda k: -(mp.mpf(-1) ** k) / k if k else -mp.log(2)),
        ("1/(1-t)", 4, lambda k: mp.mpf(2) / (k + 1)),
        ("(1-t)^(-0.9)", 3, lambda k: 2 ** mp.mpf("-0.9") * mp.rf("0.9", k) / mp.rf("0.1", k + 1)),
        ("abs(t)^(-1/2)", 5, lambda k: 0 if k % 2 else 2 * known.ramp(mp.mpf(-0.5), k, 5)),
    ],
)
def test_an_integrable_pole_has_a_table(text, dim, eigenvalue):
    found = spectrum(text, dim=dim, max_degree=8)
    assert max(known.relative_errors(found, {k: eigenvalue(k) for k in range(9)})) <= 1e-12
    assert set(found.table().columns["trace_share"]) == {None}


def test_the_poles_of_a_product_multiply():
    product = as_kernel("1/sqrt(1-t)") * as_kernel("1/sqrt(1-t)")
    assert spectrum(product, dim=4, max_degree=1).eigenvalues[1] == pytest.approx(1, rel=1e-12)
    with pytest.raises(InputError, match="from dim 4 on, not in dim 3"):
        spectrum(product, dim=3, max_degree=1)


def test_a_pole_does_not_hide_a_narrow_bump():
    plain, bumpy = (
        spectrum(text, dim=3, max_degree=0).eigenvalues[0]
        for text in ("log(1-t)", "log(1-t) + exp(-(t-0.3)^2/1e-8)")
    )
    assert bumpy - plain == pytest.approx(np.sqrt(np.pi) * 1e-4 / 2, rel=1e-10)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: predict(Problem("x1", 3, kernel="1/sqrt(2-2*t)")), "no learning curve"),
        (lambda: predict(Problem("x1", 3, kernel="-log(abs(t))")), "no learning curve"),
        (lambda: gram_matrix("log(1-t)", np.eye(3)), "no Gram matrix"),
        (lambda: spectrum("1/sqrt(2-2*t)", dim=2, max_degree=1), "from dim 3 on"),
        (lambda: spectrum("log(1-t)", dim=3, max_degree=1, method="series"), "has a pole"),
        (lambda: as_kernel("1/abs(t)"), "not integrable"),
        (lambda: as_kernel("matern(51)"), "at most 50"),
        (lambda: as_kernel("arc_cosine(-1)"), "0 or more"),
    ],
)
def test_refusals(build, cause):
    with pytest.raises(InputError, match=cause):
        build()
