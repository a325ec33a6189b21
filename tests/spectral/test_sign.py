import math
from fractions import Fraction

import numpy as np
import pytest

from spectral import (
    Dataset,
    InputError,
    Problem,
    RobustInterpolant,
    minimax_sign_polynomial,
    sample_sphere,
    sign_polynomial,
    spectrum,
    steps_to_error,
    two_layer_kernel,
    uncompressed_sign_polynomial,
)
from spectral.robust.interpolant import cap_angle
from validation import toy_data


@pytest.mark.parametrize(
    ("gap", "tolerance", "uncompressed", "degree", "error", "same_error", "minimax"),
    [
        (0.5, 0.1, 25, 25, 6.7409e-3, 9, 3),
        (0.2, 0.01, 267, 107, 9.5110e-4, 29, 19),
        (0.1, 0.01, 1061, 229, 1.0898e-3, 57, 37),
        (0.05, 0.001, 6083, 629, 9.5290e-5, 159, 115),
    ],
)
def test_degrees_and_errors(gap, tolerance, uncompressed, degree, error, same_error, minimax):
    # The degrees are 2k + 1 and 2·min(⌊D⌋, k) + 1, by the paper's formulas. The errors and the
    # minimax degrees were measured apart from this library.
    polynomial, plain = (
        sign_polynomial(gap, tolerance),
        uncompressed_sign_polynomial(gap, tolerance),
    )
    assert (polynomial.degree, plain.degree) == (degree, uncompressed)
    assert polynomial.error == pytest.approx(error, rel=1e-3)
    assert plain.error <= tolerance / 2
    assert abs(minimax_sign_polynomial(gap, error).degree - same_error) <= 2
    best = minimax_sign_polynomial(gap, tolerance)
    assert abs(best.degree - minimax) <= 2
    assert np.abs(best(-np.linspace(gap, 1, 9999)) + 1).max() <= tolerance


def test_coefficients_are_random_walk_probabilities():
    weights = [Fraction(math.comb(2 * i, i), 4**i) for i in range(134)]
    expected = [
        float(
            sum(
                weights[i] * Fraction(math.comb(i, (i - j) // 2) * (2 - (j == 0)), 2**i)
                for i in range(j, 134, 2)
            )
        )
        for j in range(54)
    ]
    np.testing.assert_allclose(
        sign_polynomial(0.2, 0.01).coefficients, expected, atol=1e-14, rtol=0
    )


def test_evaluation_is_stable_above_degree_one_thousand():
    polynomial = sign_polynomial(0.025, 0.001)
    assert polynomial.degree > 1000
    for z in (Fraction(1, 32), Fraction(-3, 8), Fraction(1)):
        y, chebyshev = 1 - z * z, [1, 1 - z * z]
        while len(chebyshev) < len(polynomial.coefficients):
            chebyshev.append(2 * y * chebyshev[-1] - chebyshev[-2])
        exact = z * sum(
            Fraction(c) * t for c, t in zip(polynomial.coefficients, chebyshev, strict=True)
        )
        assert abs(polynomial(float(z)) - exact) < 1e-12


@pytest.mark.parametrize(
    ("radius", "degree", "bound"), [(0.1, 257, 1.68e-3), (0.2, 349, 1.72e-3), (0.4, 1127, 1.76e-3)]
)
def test_robust_interpolant_on_the_cube(radius, degree, bound, rng):
    cube = toy_data("cube")
    target = RobustInterpolant(cube, radius=radius, tolerance=0.1)
    assert target.degree == degree
    assert target.error_bound == pytest.approx(bound, rel=0.02)
    points = sample_sphere(60_000, dim=3, rng=rng)
    near, corner = np.nonzero(points @ cube.points.T >= math.cos(cap_angle(radius)))
    assert 0 < np.abs(target(points[near]) - cube.labels[corner]).max() < target.error_bound
    squares = target(points) ** 2
    assert abs(target.energy - squares.mean()) < 4 * squares.std() / len(points) ** 0.5
    np.testing.assert_allclose(
        sum(target.components(points[:9], target.energies).values()), target(points[:9]), atol=1e-9
    )


def test_the_interpolant_is_a_target_like_any_other():
    target = RobustInterpolant(toy_data("cube"), radius=0.2)
    assert min(target.energies) == 3
    problem = Problem(target, kernel=two_layer_kernel(), lr=0.1, noise=0)
    # 1.625789e-3 is β_3 in the table of `test_two_layer_kernel`, the target's fastest degree.
    slowest_possible = -math.log(0.5) / (0.1 * 1.625789e-3)
    assert slowest_possible < steps_to_error(problem, error=0.5) < 2 * slowest_possible


def test_close_points_are_named():
    data = Dataset([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.1, 1, 0]], [1, 1, 1, -1])
    with pytest.raises(InputError, match="Points 2 and 4"):
        RobustInterpolant(data, radius=0.1)


@pytest.mark.parametrize(
    ("dim", "expected"),
    [
        (3, [0.1124820, 0.09991596, 9.940250e-3, 1.625789e-3, 6.753832e-4, 3.394071e-4]),
        (10, [0.09570296, 0.02910946, 1.090505e-3, 6.404473e-5, 1.176780e-5, 2.778579e-6]),
    ],
)
def test_two_layer_kernel(dim, expected):
    # The values are from a 600-node Gauss-Legendre rule in the angle, apart from this library.
    np.testing.assert_allclose(
        spectrum("two_layer", dim=dim, max_degree=5).eigenvalues, expected, rtol=1e-5
    )
