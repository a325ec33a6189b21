from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spectral import InputError, as_kernel, as_target
from spectral.formulas.parser import parse
from spectral.numerics.arithmetic import FLOATS

VALUES = {"x1": np.float64(3), "x2": np.float64(5), "x3": np.float64(7)}
"""Each expected value below is its formula worked out at this point."""


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "x1*x2 + x3^2": 64,
        "2x1": 6,
        "x1 x2": 15,
        "x1x2": 15,
        "X1": 3,
        "x_1": 3,
        "x_{1}": 3,
        "x₁": 3,
        "x1²": 9,
        "x1²x2": 45,
        "−x1": -3,
        "0.5*x1": 1.5,
        "1/3*x1": 1,
        "1/3 x1": 1,
        "½x1": 1.5,
        "-x1^2": -9,
        "2^3^2": 512,
        "x1**2": 9,
        "x1^-1": 1 / 3,
        "1e-1x2": 0.5,
        "x1 × x2": 15,
        "(x1+1)(x2-1)": 16,
        "x1-x2-x3": -9,
        "x1/x2/2": 0.3,
        "max(x1, x2)": 5,
    }.items(),
)
def test_reads_what_was_meant(text, value):
    assert parse(text).evaluate(VALUES, FLOATS) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x0", "x1 to x5"),
        ("x7", "x1 to x5"),
        ("y", "x1 to x5"),
        ("0", "nothing to learn"),
        ("x1 - x1", "nothing to learn"),
        ("__import__('os')", "Unknown name"),
        ("x1.__class__", "Unexpected '.'"),
        ("9**9**9", "exponent"),
        ("(9^9999)^9999", "too large"),
        ("1e999999999", "too large"),
        ("(x1+x2+x3)^5000", "degree"),
        ("(x1+x2+x3+x4+x5+1)^100", "terms"),
        ("0,5*x1", "Decimals take a point"),
        ("x1/2x2", "ambiguous"),
        ("x1 2", "Unexpected '2'"),
        ("x1/0", "divides by zero"),
        ("x1/(pi-pi)", "not finite"),
        ("log(x1)", "not finite"),
        ("", "ends too early"),
        pytest.param("(" * 500 + "x1" + ")" * 500, "nests deeper", id="nested"),
        pytest.param("-" * 500 + "x1", "nests deeper", id="signs"),
        pytest.param("x1+" * 50_000 + "1", "longer than", id="long"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        as_target(text, dim=5)


def test_a_long_sum_needs_no_recursion():
    target = as_target("+".join(f"x{i}" for i in range(1, 5001)), dim=5000)
    # A linear form with coefficients c has the mean square |c|²/dim.
    assert target.energies == {1: 1}


PIECES = [
    *"+-*/^()., _²−π{}|e0129",
    "x1",
    "x2",
    "**",
    "1e",
    "sqrt(",
    "abs(",
    "max(",
    "exp(",
    "0.5",
    "zonal(",
    "gaussian(",
]


@settings(max_examples=1500)
@given(st.text(max_size=12) | st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_gives_a_kernel_or_a_refusal(text):
    with suppress(InputError):
        assert np.isfinite(as_kernel(text.replace("x1", "t"))([-1, 0, 1])).all()


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_any_text_gives_a_target_or_a_refusal(text):
    with suppress(InputError):
        assert as_target(text, dim=2).energy > 0


def _join(children):
    return st.tuples(children, st.sampled_from(["+", "-", "*"]), children).flatmap(
        lambda parts: st.sampled_from(["{} {} {}", "({} {} {})", "-({}){}{}", "({}{}{})**2"]).map(
            lambda f: f.format(*parts)
        )
    )


@settings(max_examples=200)
@given(st.recursive(st.sampled_from(["x1", "x2", "2", "0.5"]), _join, max_leaves=8))
def test_precedence_is_pythons(text):
    assert parse(text).evaluate(VALUES, FLOATS) == pytest.approx(eval(text, {}, VALUES))
