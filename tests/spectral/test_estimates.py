"""Estimated energies have standard errors that cover the truth, and reach what is printed."""

from dataclasses import replace
from decimal import Decimal
from functools import cache

import numpy as np
import pytest

from spectral import (
    AccuracyWarning,
    InputError,
    Problem,
    as_target,
    best_lr,
    plan,
    predict,
    ridge_curve,
    steps_to_error,
)

CASES = [
    ("sign(x1)", 2),
    ("sin(30x1)", 3),
    ("relu(x1)", 5),
    ("x1*x2 + x3^2", 5),
    ("x1^4", 30),
    ("x1*x2*x3 + x4/50", 100),
    pytest.param("exp(x1)", 1001, marks=pytest.mark.slow),
]


@cache
def both_ways(formula, dim):
    """Give a target's exact form, and one that hides it behind a term that is always 0."""
    return as_target(formula, dim=dim), as_target(
        f"{formula} + sin(x2) - sin(x2) + 0*sin(x1)", dim=dim
    )


@pytest.mark.parametrize(("formula", "dim"), CASES)
@pytest.mark.slow
def test_errors_cover_the_exact_energies_and_curve(formula, dim):
    exact, estimated = both_ways(formula, dim)
    truth = exact.split(100).values
    assert set(np.flatnonzero(truth > 0.05 * exact.energy)) <= set(estimated.energies)
    for degree, energy in estimated.energies.items():
        assert abs(energy - truth[degree]) < 4 * estimated.stderrs[degree]
    right, found = (predict(Problem(t, init="mirrored", noise=0)) for t in (exact, estimated))
    assert np.all(np.abs(found.error - right.error) <= 4 * found.error_stderr)
    assert 0 < found.error_stderr[-1] < 0.05 * found.error[-1]
    assert not right.error_stderr.any()


def test_degrees_that_rare_circles_decide_are_withheld():
    with pytest.raises(InputError, match="cannot be estimated"):
        both_ways("x1^10", 30)
    exact, estimated = both_ways("exp(6x1)", 30)
    assert 2 <= max(estimated.energies) < 12
    for degree, energy in estimated.energies.items():
        assert abs(energy - exact.energies[degree]) < 4 * estimated.stderrs[degree]


def test_a_python_function_is_estimated_too():
    exact = as_target("teacher", dim=5)
    estimated = as_target(lambda points: exact(points), dim=5)
    assert {0, 1, 3} <= set(estimated.energies)
    truth = exact.split(max(estimated.energies)).values
    for degree, energy in estimated.energies.items():
        assert abs(energy - truth[degree]) < 4 * estimated.stderrs[degree]


def test_only_known_digits_are_printed():
    exact, estimated = (Problem(t, init="mirrored", noise=0) for t in both_ways("x1*x2 + x3^2", 5))
    last = predict(estimated).table().rows()[-1]
    last_place = Decimal(1).scaleb(last["predicted"].as_tuple().exponent)
    assert last["predicted_stderr"] / 10 <= last_place <= last["predicted_stderr"]
    truth = {row["quantity"]: row["value"] for row in plan(exact, error=0.2).rows()}
    for row in plan(estimated, error=0.2).rows()[2:4]:
        assert 0 < row["stderr"] < 0.1 * float(row["value"])
        assert abs(float(row["value"]) - truth[row["quantity"]]) < 4 * row["stderr"]


def test_a_bare_number_says_that_it_is_an_estimate():
    problem = Problem(both_ways("x1*x2 + x3^2", 5)[1], init="mirrored")
    for ask in (best_lr, lambda p: steps_to_error(p, error=0.5), lambda p: ridge_curve(p, sizes=9)):
        with pytest.warns(AccuracyWarning, match="standard error"):
            ask(problem)
    with pytest.raises(InputError, match="degree 500 is not known"):
        predict(replace(problem, steps=10)).error_of_degree(500)


def test_a_pole_is_refused():
    with pytest.raises(InputError, match="cannot be estimated"):
        as_target("1/x1", dim=3)
