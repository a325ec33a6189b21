"""Evaluate a formula at points of the cube, where a sum is exactly 0 with a positive chance."""

from collections.abc import Mapping

import numpy as np

from spectral.arrays import Array
from spectral.formulas.formula import Formula
from spectral.numerics.arithmetic import FLOATS

_ROUNDING = 1e-14
"""A sum that is below this share of its terms' sizes is a tie."""
_CAN_CANCEL = ("+", "-", "sin", "cos", "tan", "log")
"""These can be 0 where no operand is, as sin(π) and log(1) are."""


def values_with_ties(formula: Formula, variables: Mapping[str, Array]) -> Array:
    """Give the values, with every one that cancels to rounding taken as 0.

    Otherwise rounding would decide `sign` at a tie, and with it a share of the target's energy.
    """

    def visit(node: Formula, operands: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        value = node.operate([own for own, _ in operands], variables, FLOATS)
        size = _size(node.kind, value, operands)
        if node.kind not in _CAN_CANCEL:
            return value, size
        is_tie = (np.abs(value) <= _ROUNDING * size) & np.isfinite(size)
        return np.where(is_tie, 0.0, value), np.where(is_tie, 0.0, size)

    return np.asarray(formula.fold(visit)[0])


def _size(kind: str, value: Array, operands: list[tuple[Array, Array]]) -> Array:
    """Give the size to which a value's rounding is proportional, from its operands' sizes."""
    sizes = [size for _, size in operands]
    if kind in ("+", "-"):
        return sizes[0] + sizes[1]
    if kind == "*":
        return sizes[0] * sizes[1]
    if kind == "/":
        return sizes[0] / np.abs(operands[1][0])
    if kind in ("abs", "sin", "cos", "tan"):
        return np.maximum(sizes[0], np.abs(value))
    if kind == "log":
        return np.maximum(sizes[0] / np.abs(operands[0][0]), np.abs(value))
    return np.abs(value)
