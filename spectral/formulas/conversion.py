"""Turn text, a SymPy expression or a Python function into a formula."""

from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any, Protocol

import numpy as np

from spectral.errors import InputError
from spectral.formulas.formula import PI, Formula, apply, as_node, variable
from spectral.formulas.parser import parse
from spectral.numerics.arithmetic import FLOATS, Value


class SympyExpression(Protocol):
    """A SymPy expression, described without importing SymPy."""

    @property
    def free_symbols(self) -> set[object]:
        """The symbols that the expression depends on."""


type FunctionLike = str | SympyExpression | Callable[[Value], Value]
"""A function of one variable, as text, as a SymPy expression or as a Python function."""


def to_formula(source: Any) -> Formula:
    """Read text, a number or a SymPy expression."""
    if isinstance(source, str):
        return parse(source)
    try:
        return _from_sympy(source.as_expr()) if is_sympy(source) else as_node(source)
    except TypeError as error:
        raise InputError(f"This is not a formula: {error}") from None


def is_sympy(source: object) -> bool:
    """Recognise a SymPy object without importing SymPy."""
    return hasattr(source, "free_symbols")


def function_of(name: str, source: FunctionLike) -> Formula | None:
    """Read a function of one variable. Give None for a callable that has no formula."""
    if callable(source) and not is_sympy(source):
        return _trace(source, name)
    formula = to_formula(source)
    if others := formula.variables - {name}:
        raise InputError(f"The formula may use only the variable {name}, not {min(others)}.")
    return formula


def describe(source: object) -> str:
    """Name a user's function in tables and reports."""
    return str(getattr(source, "__name__", source))


def _trace(function: Callable[[Any], Any], name: str) -> Formula | None:
    """Record the function's formula, and keep it only if it gives the function's values."""
    try:
        formula = to_formula(function(variable(name)))
        probes = np.linspace(-0.97, 0.99, 9)
        traced = formula.evaluate({name: probes}, FLOATS)
        direct = np.array([float(function(probe)) for probe in probes])
    except Exception:  # Whatever a user's function raises here, it can still be sampled.
        return None
    return formula if np.all(abs(traced - direct) <= 1e-10 * abs(direct).max()) else None


def _from_sympy(expression: Any) -> Formula:
    if expression.is_Symbol:
        return parse(expression.name)
    if expression.is_Rational:
        return as_node(Fraction(expression.p, expression.q))
    if expression.is_Float:
        return as_node(Fraction(str(expression)))
    name = type(expression).__name__.lower()
    if name in ("pi", "exp1"):
        return PI if name == "pi" else apply("exp", 1)
    operands = [_from_sympy(argument) for argument in expression.args]
    if joiner := {"add": "+", "mul": "*", "pow": "^", "max": "max", "min": "min"}.get(name):
        return reduce(lambda left, right: apply(joiner, left, right), operands)
    return apply(name, *operands)
