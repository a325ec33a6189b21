import math
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from spectral import InputError, as_target, gegenbauer, multiplicity, sample_sphere


def test_exact_splits():
    # On the sphere E x1² = 1/d, E x1⁴ = 3/d(d + 2) and E x1²x2² = 1/d(d + 2).
    assert as_target("x1^2", dim=5).energies == {0: Fraction(1, 25), 2: Fraction(8, 175)}
    constant = as_target("x1^2+x2^2+x3^2", dim=3)
    assert (constant.energies, constant.degree) == ({0: 1}, 0)
    assert as_target("x1*x784", dim=784).energies == {2: Fraction(1, 784 * 786)}


def test_sympy_gives_the_same_target():
    x1, x2, x3 = sympy.symbols("x1:4")
    expected = as_target("x1*x2 + x3^2/3", dim=4).energies
    assert as_target(x1 * x2 + x3**2 / 3, dim=4).energies == expected
    assert as_target(sympy.Poly(x1 * x2 + x3**2 / 3), dim=4).energies == expected


def moment(powers, dim):
    if any(p % 2 for p in powers):
        return 0
    top = math.prod(math.prod(range(1, p, 2)) for p in powers)
    return Fraction(top, math.prod(range(dim, dim + sum(powers), 2)))


terms = st.dictionaries(
    st.tuples(*[st.integers(0, 4)] * 3), st.integers(1, 5), min_size=1, max_size=4
)


def write(polynomial, names=("x1", "x2", "x3")):
    return "+".join(
        f"{c}" + "".join(f"*{n}^{p}" for n, p in zip(names, m, strict=True))
        for m, c in polynomial.items()
    )


@given(terms, st.integers(3, 30))
def test_parseval_and_parts_add_up(polynomial, dim):
    target = as_target(write(polynomial), dim=dim)
    pairs = [
        (np.add(m, n).tolist(), c * e) for m, c in polynomial.items() for n, e in polynomial.items()
    ]
    assert sum(target.energies.values()) == sum(c * moment(powers, dim) for powers, c in pairs)
    points = sample_sphere(5, dim=dim, rng=np.random.default_rng(0))
    np.testing.assert_allclose(
        sum(target.components(points, target.energies).values()), target(points), atol=1e-12
    )


@given(terms, st.integers(3, 30))
def test_energies_are_invariant_under_rotation(polynomial, dim):
    rotated = write(polynomial, ("((3x1+4x3)/5)", "x2", "((4x1-3x3)/5)"))
    assert as_target(rotated, dim=dim).energies == as_target(write(polynomial), dim=dim).energies


@pytest.mark.parametrize(
    "name", ["x1^3*x2 + x3", "linear", "quadratic", "harmonic(3)", "zonal(1, 0, 2)", "teacher"]
)
def test_parts_match_projection_by_monte_carlo(name, rng):
    target = as_target(name, dim=4, seed=3)
    points, probe = sample_sphere(200_000, dim=4, rng=rng), sample_sphere(1, dim=4, rng=rng)
    degrees = [k for k in target.energies if k <= 4]
    for degree, part in target.components(points, degrees).items():
        weighted = (
            target(points)
            * multiplicity(degree, dim=4)
            * gegenbauer(degree, points @ probe[0], dim=4)
        )
        for samples, expected in (
            (weighted, target.components(probe, [degree])[degree][0]),
            (part**2, target.energies[degree]),
        ):
            assert (
                abs(samples.mean() - float(expected))
                < 4 * samples.std() / len(samples) ** 0.5 + 1e-12
            )


@pytest.mark.parametrize("name", ["linear", "quadratic", "harmonic(40)"])
def test_random_targets_have_norm_one(name):
    assert as_target(name, dim=30).energy == pytest.approx(1)


def test_a_function_of_the_wrong_shape_is_refused():
    with pytest.raises(InputError, match="to n values"):
        as_target(lambda x: x[0] * x[1], dim=5)
