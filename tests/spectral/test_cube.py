"""The cube, against the Gram matrix of all its points and against closed forms."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import product

import mpmath
import numpy as np
import pytest
from scipy.linalg import hadamard

from spectral import (
    Architecture,
    Dataset,
    InputError,
    ListedSpectrum,
    Problem,
    as_kernel,
    as_target,
    nngp,
    ntk,
    plan,
    predict,
    ridge_curve,
    spectrum,
    stable_lr,
)
from spectral.numerics import cube
from tests.oracles import momentum as oracle

KERNELS = {
    "relu": ntk(Architecture()),
    "abs": ntk(Architecture(3, "abs")),
    "gelu": ntk(Architecture(2, "gelu", bias_std=0.3, residual=0.5)),
    "erf": nngp(Architecture(1, "erf")),
    "laplace": as_kernel("laplace(0.5)"),
    "kinked": as_kernel("abs(t)^3 + t"),
    "sampled": as_kernel(lambda t: np.vectorize(math.exp)(t)),
}


def all_points(dim):
    return np.array(list(product([1, -1], repeat=dim))) / math.sqrt(dim)


def degree_of_column(dim):
    """Column s of Hadamard's matrix is the product of the coordinates that the bits of s mark."""
    return np.bitwise_count(np.arange(2**dim))


def on_cube(kernel, dim, max_degree, **options):
    return spectrum(kernel, dim=dim, max_degree=max_degree, domain="cube", **options)


@pytest.mark.filterwarnings("ignore::spectral.AccuracyWarning")
@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("dim", [2, 7])
def test_eigenvalues_are_those_of_the_whole_gram_matrix(name, dim):
    found, points = on_cube(KERNELS[name], dim, 20), np.sign(all_points(dim))
    gram = KERNELS[name](points @ points.T / dim)
    ours = np.sort(np.repeat(np.nan_to_num(found.eigenvalues), found.multiplicities))
    np.testing.assert_allclose(ours, np.linalg.eigvalsh(gram / 2**dim), atol=1e-14)
    cosines = cube.cosines(dim)
    if not np.isnan(found.eigenvalues).any():
        np.testing.assert_allclose(
            found.truncated_kernel(cosines), KERNELS[name](cosines), atol=1e-13
        )


def test_reference_values():
    # These come from a separate implementation of the double sum over binomials.
    expected = [0.05177822435, 0.00613384135, 0.00134411033, 0.00039413880]
    assert on_cube(KERNELS["relu"], 9, 3).eigenvalues == pytest.approx(expected, abs=5e-12)


@pytest.mark.parametrize(("dim", "max_degree"), [(10_000, 60), (61, 61), (100_000, 3)])
def test_twelve_digits_against_a_product_of_closed_forms(dim, max_degree):
    # exp(t) is a product over the coordinates, so β_k = sinh(1/d)^k cosh(1/d)^(d-k).
    degrees, found = np.arange(max_degree + 1), on_cube("exp(t)", dim, max_degree)
    with mpmath.workdps(30):
        step = mpmath.mpf(1) / dim
        exact = [mpmath.sinh(step) ** k * mpmath.cosh(step) ** (dim - k) for k in degrees.tolist()]
    assert found.eigenvalues == pytest.approx(np.array(exact, dtype=float), rel=1e-12, abs=0)
    assert found.relative_errors.max() < 1e-12


def test_many_digits_of_a_rough_kernel_against_the_double_sum():
    dim, found = 40, on_cube("acos(-t)", 40, 39, digits=30)
    with mpmath.workdps(80):
        values = [mpmath.acos(mpmath.mpf(2 * j - dim) / dim) for j in range(dim + 1)]
        for k in (1, 21, 39):
            terms = product(range(k + 1), range(dim - k + 1))
            exact = sum(
                values[i + j] * (-1) ** i * math.comb(k, i) * math.comb(dim - k, j)
                for i, j in terms
            )
            assert abs(found.eigenvalues[k] * 2**dim / exact - 1) < 1e-29


@pytest.mark.parametrize(
    "source",
    [
        "(x1 + 2*x2 - x3 + 1)^4",
        "relu(x1 - x2 + x5)",
        "sign(x1 + x2 + x3 + x4 + x5 + x6)",
        "exp(x1*x2) + sin(3*x3 + x4)",
        lambda x: np.abs(x @ np.arange(6)),
        "linear",
        "quadratic",
        "harmonic(5)",
        "zonal(1, 0, 2, 3)",
        "teacher",
        "parity(3)",
    ],
)
def test_targets_split_as_hadamards_matrix_says(source):
    target, points = as_target(source, dim=6, domain="cube"), all_points(6)
    coefficients = target(points) @ hadamard(64) / 64
    expected = np.bincount(degree_of_column(6), coefficients**2)
    assert list(target.energies) == np.flatnonzero(expected > 1e-25).tolist()
    assert target.split(6).values == pytest.approx(expected, abs=1e-14 * expected.sum())
    for degree, part in target.components(points, target.energies).items():
        own = hadamard(64) @ (coefficients * (degree_of_column(6) == degree))
        np.testing.assert_allclose(part, own, atol=1e-13)


def test_polynomials_split_exactly_in_any_dimension():
    target = as_target("x1^2*x2 + x1*x2*x3", dim=10_000, domain="cube")
    assert target.energies == {1: Fraction(1, 10**12), 3: Fraction(1, 10**12)}


def test_the_majority_of_many_has_the_known_first_degree():
    target = as_target(f"sign({'+'.join(f'x{i}' for i in range(1, 302))})", dim=500, domain="cube")
    # One vote decides if the other 300 are tied.
    assert target.energies[1] == pytest.approx(301 * (math.comb(300, 150) / 2**300) ** 2, rel=1e-13)
    assert target.energy == pytest.approx(1, rel=1e-12)


def test_estimated_energies_cover_the_exact_ones():
    exact = as_target(f"relu({'+'.join(f'x{i}' for i in range(1, 25))})", dim=24, domain="cube")
    found = as_target(lambda points: exact(points), dim=24, domain="cube")
    assert list(found.energies)[:3] == [0, 1, 2]
    for degree, energy in found.energies.items():
        assert abs(energy - exact.energies[degree]) < 4 * found.stderrs[degree] + 1e-12
    ours, truth = (predict(Problem(own, init="mirrored", steps=500)) for own in (found, exact))
    assert np.all(np.abs(ours.error - truth.error) <= 4 * ours.error_stderr)


@pytest.mark.parametrize("init", ["symmetric", "gaussian"])
@pytest.mark.parametrize(("batch_size", "momentum"), [(1, 0), (4, 0.8), (None, 0.5)])
def test_the_curve_is_that_of_all_points_as_data(init, batch_size, momentum):
    options = {"init": init, "batch_size": batch_size, "momentum": momentum, "noise": 0.2}
    problem = Problem("relu(x1 + x2*x3) + x1*x2*x3*x4", 4, domain="cube", steps=60, lr=1, **options)
    points, signs = all_points(4), np.sign(all_points(4))
    labels, cosines = problem.target(points), signs @ signs.T / 4
    start = np.outer(labels, labels) + (problem.start_kernel(cosines) if init == "gaussian" else 0)
    gram = problem.training_kernel(cosines)
    squares = oracle.data_curve(gram, start, [1] * 60, momentum, batch_size, 0.2)
    found = predict(problem, checkpoints=60)
    assert found.error == pytest.approx(np.sqrt(squares / squares[0]), rel=1e-9)
    as_data = Problem(Dataset(points, labels), **options)
    assert stable_lr(problem) == pytest.approx(stable_lr(as_data), rel=1e-6)


@pytest.mark.parametrize("kernel", [KERNELS["relu"], "exp(t) + (1 - 2*acos(t)/pi)^3"], ids=str)
def test_a_cut_in_high_dimension_changes_nothing(kernel):
    found = on_cube(kernel, 200, 200)
    target = as_target(f"sign({'+'.join(f'x{i}' for i in range(1, 42))})", dim=200, domain="cube")
    listed = ListedSpectrum(
        found.eigenvalues,
        multiplicities=found.multiplicities,
        energies=target.split(200).values,
        complete=True,
    )
    ours, whole = (
        Problem(target, kernel=kernel, lr=0.1, steps=10**7),
        Problem(listed, lr=0.1, steps=10**7),
    )
    assert predict(ours).error == pytest.approx(predict(whole).error, rel=1e-6)
    assert plan(ours, error=0.7)["value"] == pytest.approx(plan(whole, error=0.7)["value"], 1e-3)
    sizes = [10, 10**3, 10**6]
    assert ridge_curve(ours, sizes=sizes) == pytest.approx(ridge_curve(whole, sizes=sizes), 1e-5)


@pytest.mark.parametrize(
    ("target", "kernel", "ridge", "noise"),
    [
        ("x1 + 3*x1*x2", KERNELS["relu"], 0, 0),
        ("sign(x1 + x2 + x3 + x4 + x5)", KERNELS["relu"], 0, 0.3),
        ("x1 + 3*x1*x2", KERNELS["relu"], 0.1, 0.2),
        ("x1 + 9*x1*x2*x3", as_kernel("1 + t"), 0, 0.1),
        ("random_labels", KERNELS["laplace"], 0.5, 0),
    ],
    ids=str,
)
@pytest.mark.parametrize("size", [40, 128, 300])
def test_regression_where_samples_repeat_against_real_fits(target, kernel, ridge, noise, size, rng):
    problem = Problem(target, 7, kernel=kernel, noise=noise, domain="cube")
    points, signs = all_points(7), np.sign(all_points(7))
    gram, values, errors = kernel(signs @ signs.T / 7), problem.target(points), []
    for _ in range(40):
        drawn = rng.integers(128, size=size)
        labels = rng.integers(2, size=size) if target == "random_labels" else values[drawn]
        labels = labels + noise * rng.standard_normal(size)
        system = gram[np.ix_(drawn, drawn)] + max(ridge, 1e-7) * np.eye(size)
        fit = gram[:, drawn] @ np.linalg.solve(system, labels)
        chance = problem.target.residual_energy
        errors.append([np.mean((fit - values) ** 2) + chance, np.mean((fit[drawn] - labels) ** 2)])
    found = problem.domain.ridge_estimate(problem.dynamics, size, ridge, noise)
    # Beside the runs' own error, the estimate is one for many points, of which there are 128.
    allowed = 3 * np.std(errors, axis=0) / 40**0.5 + 0.05 * np.mean(errors, axis=0) + 1e-9
    assert np.all(np.abs(found[:2] - np.mean(errors, axis=0)) < allowed)


@pytest.mark.parametrize(("ridge", "noise"), [(0, 0), (0.3, 0.1)])
def test_that_estimate_joins_the_usual_one_where_repeats_are_rare(ridge, noise):
    problem = Problem("x1 + 30*x1*x2", 30, init="mirrored", noise=noise, domain="cube")
    below, above = ridge_curve(problem, sizes=2**30 * 1e-6 * np.array([1 - 1e-9, 1]), ridge=ridge)
    assert below != above == pytest.approx(below, rel=1e-4)


def test_the_domain_follows_the_target_the_spectrum_and_replace():
    problem = Problem("x1^2 + x2", 4, domain="cube")
    assert list(problem.target.energies) == [0, 1]
    assert replace(problem, dim=6, lr=1).settings()["domain"] == "cube"
    assert replace(problem, target="x3").settings()["domain"] == "cube"
    assert list(replace(problem, domain="sphere").target.energies) == [0, 1, 2]
    assert "domain" not in replace(problem, target=Dataset(np.eye(4), np.ones(4))).settings()
    assert Problem(problem.target).settings()["domain"] == "cube"
    assert Problem("x1", kernel=on_cube("t", 9, 1)).settings()["domain"] == "cube"


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Problem("x1", domain="cub"), "Did you mean 'cube'"),
        (lambda: Problem("parity(2)"), "target on the cube"),
        (lambda: Problem("parity(6)", domain="cube"), "from 0 to 5"),
        (lambda: Problem("harmonic(6)", domain="cube"), "no degree 6"),
        (lambda: Problem("x1^2 - 1/5", domain="cube"), "nothing to learn"),
        (lambda: Problem("1/(x1 + x2)", domain="cube"), "not finite"),
        (lambda: Problem(as_target("x1", dim=5), domain="cube"), "on the sphere"),
        (lambda: Problem(Dataset(np.eye(3), np.ones(3)), domain="cube"), "its own points"),
        (lambda: Problem("x1", kernel=on_cube("t", 5, 1), domain="sphere"), "for the cube"),
        (
            lambda: Problem("x1", kernel=ListedSpectrum([1], dim=5, trace=2), domain="cube"),
            "sphere's",
        ),
        (lambda: on_cube("t", 5, 1, method="series"), "no method"),
        (lambda: on_cube("t", 5, 1).table(measure="surface"), "no surface"),
        (lambda: on_cube("1/sqrt(2 - 2*t)", 5, 1), "finite"),
    ],
)
def test_what_does_not_fit_the_cube_is_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()


@pytest.mark.parametrize(
    ("dim", "formula", "of_signs"),
    [
        (7, "sign(0.1*x1 + 0.2*x2 + 0.3*x3)", lambda s: np.sign(s[:, :3] @ [1, 2, 3])),
        (7, "sign(x1+x2+x3+x4+x5+x6)*sign(x7)", lambda s: np.sign(s[:, :6].sum(1)) * s[:, 6]),
        (4, "sign(sin(pi*(x1+x2+x3+x4))) + 2*x1", lambda s: s[:, 0]),
        (4, "sign(cos(pi*(x1+x2+x3+x4)/2))", lambda s: 1 - abs(s.sum(1)) // 2),
        (7, "sign(log(7*(x1+x2+x3)^2))", lambda s: abs(s[:, :3].sum(1)) // 3),
        (5, "sign(x1*x2 - 1/5)", lambda s: np.sign(s[:, 0] * s[:, 1] - 1)),
        (4, "sign(x1 - x2 + x3 - 1/2)", lambda s: np.sign(s[:, :3] @ [1, -1, 1] - 1)),
        (7, "sign(x1 + 2*x2 + 3*x3 + 1e-18)", lambda s: np.sign(s[:, :3] @ [1, 2, 3] + 0.5)),
    ],
)
def test_rounding_does_not_decide_a_tie(dim, formula, of_signs):
    signs = np.array(list(product([1, -1], repeat=dim)))
    target, values = as_target(formula, dim=dim, domain="cube"), of_signs(signs)
    assert target(signs / math.sqrt(dim)).tolist() == values.tolist()
    energies = np.bincount((signs < 0).sum(axis=1), (hadamard(2**dim) @ values / 2**dim) ** 2)
    found = [target.energies.get(degree, 0) for degree in range(dim + 1)]
    assert found == pytest.approx(energies, abs=1e-14)
