"""Recognise a formula that depends on the point only through one linear form ⟨v, x⟩."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array
from spectral.formulas.formula import Formula, apply, as_node, variable
from spectral.numerics.arithmetic import FLOATS, as_typed

Slopes = dict[str, Fraction]
"""A linear form, as the coefficient of each variable that it uses."""


class _Term(NamedTuple):
    """A node's linear part, and whether the node depends on the point at all."""

    slopes: Slopes
    varies: bool


def as_profile(formula: Formula, dim: int) -> tuple[Array, Formula] | None:
    """Write the formula as g(⟨v, x⟩), and give the unit vector v and g as a formula in t.

    Give None unless every linear form that enters a product or a function is parallel.
    """
    forms = [form for form in _linear_forms(formula) if form]
    if not forms or not all(_parallel(form, forms[0]) for form in forms):
        return None
    pivot = max(forms[0], key=lambda name: abs(forms[0][name]))
    slopes = {name: slope / forms[0][pivot] for name, slope in forms[0].items()}
    direction = np.zeros(dim)
    for name, slope in slopes.items():
        direction[int(name[1:]) - 1] = slope
    # The point on the pivot's axis at ‖slopes‖·t has ⟨v, x⟩ = t, so it has the same value.
    square = sum(slope**2 for slope in slopes.values())
    along = variable("t") if square == 1 else apply("sqrt", square) * variable("t")
    return direction / np.linalg.norm(direction), substituted(formula, {pivot: along})


def substituted(formula: Formula, values: dict[str, Formula]) -> Formula:
    """Replace these variables by formulas, and any other by 0."""

    def visit(node: Formula, operands: list[Formula]) -> Formula:
        if node.kind == "variable":
            return values.get(node.value, as_node(0))
        if node.kind in ("+", "-") and operands[1].integer == 0:
            return operands[0]
        if node.kind == "*" and 0 in (operands[0].integer, operands[1].integer):
            return as_node(0)
        return apply(node.kind, *operands) if operands else node

    return formula.fold(visit)


def _linear_forms(formula: Formula) -> list[Slopes]:
    """List the linear part of each argument of a nonlinear operation, and of the whole."""
    forms: list[Slopes] = []

    def visit(node: Formula, terms: list[_Term]) -> _Term:
        if node.kind == "variable":
            return _Term({node.value: Fraction(1)}, varies=True)
        if not any(term.varies for term in terms):
            return _Term({}, varies=False)
        if node.kind in ("+", "-"):
            sign = 1 if node.kind == "+" else -1
            return _Term(_combined(terms[0].slopes, terms[1].slopes, sign), varies=True)
        if node.kind == "*" and not terms[0].varies:
            return _Term(_combined({}, terms[1].slopes, _value(node.operands[0])), varies=True)
        if node.kind in ("*", "/") and not terms[1].varies and (factor := _value(node.operands[1])):
            factor = factor if node.kind == "*" else 1 / factor
            return _Term(_combined({}, terms[0].slopes, factor), varies=True)
        forms.extend(term.slopes for term in terms)
        return _Term({}, varies=True)

    forms.append(formula.fold(visit).slopes)
    return forms


def _value(constant: Formula) -> Fraction:
    """Give a constant exactly, or rounded to float64 if it is irrational."""
    return constant.value if constant.kind == "number" else as_typed(constant.evaluate({}, FLOATS))


def _combined(first: Slopes, second: Slopes, factor: Fraction | int) -> Slopes:
    """Give first + factor·second."""
    total = dict(first)
    for name, slope in second.items():
        total[name] = total.get(name, 0) + factor * slope
        if not total[name]:
            del total[name]
    return total


def _parallel(first: Slopes, second: Slopes) -> bool:
    return first.keys() == second.keys() and len({first[x] / second[x] for x in first}) == 1
