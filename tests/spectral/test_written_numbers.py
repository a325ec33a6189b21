"""Numbers that are written as formulas."""

import math
import pickle

import mpmath as mp
import pytest
import sympy

from spectral import Architecture, InputError, exact_eigenvalues, nngp, spectrum
from spectral.formulas.constants import read_number


@pytest.mark.parametrize(
    ("text", "value"),
    [("sqrt(2)", math.sqrt(2)), ("1/3", 1 / 3), ("2pi", math.tau), ("10^4", 1e4), ("sin(pi)", 0)],
)
def test_a_formula_is_correctly_rounded(text, value):
    assert read_number("lr", text) == value


@pytest.mark.parametrize(
    "text", ["x1", "sqrt(-1)", "1/0", "1/sin(pi)", "exp(exp(99))", "0,5", "", "open('f', 'w')"]
)
def test_other_text_is_refused(text):
    with pytest.raises(InputError, match="lr takes a number or a formula"):
        read_number("lr", text)


def test_a_scale_keeps_its_formula_at_any_precision(many_digits):
    """A linear network of depth 1 has the NNGP s⁴t, whose eigenvalue is s⁴/dim."""
    network = pickle.loads(pickle.dumps(Architecture(1, "linear", "sqrt(pi)")))
    found = spectrum(nngp(network), dim=3, max_degree=1, digits=40).eigenvalues[1]
    assert abs(found - mp.pi**2 / 3) < 1e-39
    assert exact_eigenvalues(nngp(network), dim=3, max_degree=1)[1] == sympy.pi**2 / 3
    assert type(network.settings()["weight_std"]) is float


def test_the_root_of_two_keeps_a_deep_variance_steady():
    assert nngp(Architecture(1000, weight_std="sqrt(2)")).trace == 2
