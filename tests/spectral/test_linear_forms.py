"""A target of one linear form has exact energies, at any degree and dimension."""

import math

import mpmath as mp
import numpy as np
import pytest

from spectral import Architecture, Problem, as_target, multiplicity, ntk, predict, spectrum
from tests.oracles.closed_forms import gaussian, ramp

pytestmark = pytest.mark.usefixtures("many_digits")


def sine(k, dim):
    """|β_k| of sin t, from the plane wave's expansion in Bessel functions."""
    order = mp.mpf(dim) / 2 - 1
    return k % 2 * mp.gamma(order + 1) * 2**order * mp.besselj(k + order, 1)


@pytest.mark.parametrize("dim", [2, 5, 1001])
@pytest.mark.parametrize(
    ("formula", "eigenvalue", "energy"),
    [
        ("sign(x1)", lambda k, d: 2 * ramp(0, k, d) * (k > 0), lambda d: 1),
        ("relu(x1+x2)", lambda k, d: mp.sqrt(2) * ramp(1, k, d), lambda d: 1 / d),
        ("exp(x2)", lambda k, d: mp.e * gaussian(2, k, d), lambda d: mp.hyp0f1(d / 2, 1)),
        ("sin((3x1-4x2)/5)", sine, lambda d: (1 - mp.hyp0f1(d / 2, -1)) / 2),
    ],
    ids=["sign", "relu", "exp", "sin"],
)
def test_energies_match_closed_forms(formula, eigenvalue, energy, dim):
    target = as_target(formula, dim=dim)
    expected = {k: float(eigenvalue(k, dim) ** 2 * multiplicity(k, dim=dim)) for k in range(25)}
    assert target.energies == pytest.approx({k: e for k, e in expected.items() if e}, 1e-11, 0)
    assert target.energy == pytest.approx(float(energy(dim)), rel=1e-12)


def test_a_table_reaches_any_degree():
    table = as_target("sign(x1)", dim=5).table(max_degree=101)
    assert table["degree"][-1] == 101
    assert table["energy"][-1] == pytest.approx(
        float(4 * ramp(0, 101, 5) ** 2 * multiplicity(101, dim=5)), rel=1e-11
    )
    assert f"{1 - table['energy'].sum():.3g} lies in higher degrees" in repr(table)


@pytest.mark.parametrize(
    ("formula", "exact"),
    [
        ("sin(x1 + 2x2) + x1 + 2x2", True),
        ("(x1 - x3)*tanh(pi*(x3 - x1) + 1)", True),
        ("sin(x1 + x2 - x2)", True),
        ("sin(x1) + x2", False),
        ("sin(x1 + x2)*(x1 + 1.0001x2)", False),
        ("sin(x1*x2)", False),
    ],
)
def test_one_linear_form_is_recognised(formula, exact, rng):
    target = as_target(formula, dim=3)
    assert ("stderr" not in target.table().columns) == exact
    if exact:
        points, values = target.draw(20, rng)
        parts = sum(target.components(points, target.energies).values())
        np.testing.assert_allclose(parts, values, atol=1e-3)


def test_the_curve_in_high_dimension_does_not_depend_on_the_seed():
    found = spectrum(ntk(Architecture()), dim=784, max_degree=8)
    energies = np.array([float(sine(k, 784) ** 2 * n) for k, n in enumerate(found.multiplicities)])
    start = energies.sum()
    for _ in range(20_000):
        gathered = found.eigenvalues * found.traces * (energies.sum() + 0.01)
        energies = (1 - 2 * found.eigenvalues) * energies + gathered
    for seed in (0, 1):
        target = as_target("sin(x1)", dim=784, seed=seed)
        error = predict(Problem(target, init="mirrored", lr=1, steps=20_000)).error[-1]
        assert error == pytest.approx(math.sqrt(energies.sum() / start), rel=1e-7)
