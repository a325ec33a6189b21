"""Evaluate a formula at points of the cube, where a sum is exactly 0 with a positive chance."""

from collections.abc import Mapping

import numpy as np

from spectral.arrays import Array
from spectral.formulas.formula import Formula
from spectral.numerics.arithmetic import FLOATS

_ROUNDING = 1e-14
"""A sum that is below this share of its terms' sizes is a tie."""


def values_with_ties(formula: Formula, variables: Mapping[str, Array]) -> Array:
    """Give the values, with every sum that cancels to rounding taken as 0.

    Otherwise rounding would decide `sign` at a tie, and with it a share of the target's energy.
    """

    def visit(node: Formula, operands: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        value = node.operate([own for own, _ in operands], variables, FLOATS)
        sizes = [size for _, size in operands]
        if node.kind in ("+", "-"):
            size = sizes[0] + sizes[1]
            is_tie = (np.abs(value) <= _ROUNDING * size) & np.isfinite(size)
            return np.where(is_tie, 0.0, value), np.where(is_tie, 0.0, size)
        if node.kind == "*":
            return value, sizes[0] * sizes[1]
        if node.kind == "/":
            return value, sizes[0] / np.abs(operands[1][0])
        return value, np.abs(value)

    return np.asarray(formula.fold(visit)[0])
