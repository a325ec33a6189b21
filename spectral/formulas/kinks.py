"""Where a formula in one variable is not smooth, and whether it is finite everywhere."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from flint import arb, ctx

from spectral.arrays import Array
from spectral.errors import InputError
from spectral.formulas.enclosures import Allowance, Branch, is_root, middle, sign_of
from spectral.formulas.formula import Formula, apply, as_node
from spectral.formulas.zeros import (
    GUARD_BITS,
    blurred,
    distinct,
    find_zeros,
    resolution,
    vanishing_factors,
)
from spectral.numerics.arithmetic import BALLS, FLOATS, precision

_GRID = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 4097))
_BESIDE_A_POLE = 1e-9
_LEAST_BITS = 256
_MOST_BITS = 2**14


@dataclass(frozen=True)
class _Singularities:
    """The kinks inside a range, the poles in it, and a place where the formula is not real."""

    kinks: list[arb]
    poles: list[arb]
    fault: arb | None = None


def find_kinks(formula: Formula, *, reach: float = 1.0) -> list[arb]:
    """Locate where an abs, a sign, a root or an arc sine is not smooth in (-reach, reach).

    The places are sorted, and good to the current precision at least.
    """
    return list(_singularities(formula, reach, _locating_bits(formula)).kinks)


def find_poles(formula: Formula, *, reach: float = 1.0) -> list[arb]:
    """Locate in the same way where a divisor, or a logarithm's argument, is 0. The ends count."""
    return list(_singularities(formula, reach, _locating_bits(formula)).poles)


def _locating_bits(formula: Formula) -> int:
    return int(max(resolving_bits(formula), 2 ** math.ceil(math.log2(ctx.prec + GUARD_BITS))))


def require_finite(
    formula: Formula, name: str, *, reach: float = 1.0, but_for_poles: bool = False
) -> None:
    """Refuse a formula with a pole, or with no real value, anywhere in [-reach, reach]."""
    found = _singularities(formula, reach, resolving_bits(formula))
    fault = found.fault
    if fault is None and found.poles and not but_for_poles:
        fault = found.poles[0]
    if fault is not None:
        raise InputError(f"The formula has no finite real value near {name} = {float(fault):.3g}.")
    # Both ends come first, since a formula that grows too large usually does so there.
    for places in (reach * _GRID[[0, -1]], reach * _GRID):
        faulty = ~np.isfinite(float_values(formula, name, places))
        for pole in found.poles:
            faulty &= np.abs(places - float(pole)) > _BESIDE_A_POLE
        if faulty.any():
            raise InputError(
                f"The formula has no finite real value in float64 near {name} = "
                f"{places[np.argmax(faulty)]:.3g}."
            )


def float_values(formula: Formula, name: str, places: Array) -> Array:
    """Evaluate in float64, and in balls wherever a part of the formula overflows."""
    overflowed = np.zeros(places.shape, dtype=bool)

    def visit(node: Formula, operands: list[Array]) -> Array:
        value = node.operate(operands, {name: places}, FLOATS)
        np.logical_or(overflowed, ~np.isfinite(value), out=overflowed)
        return np.asarray(value)

    try:
        with np.errstate(over="raise", divide="raise", invalid="raise"):
            return np.broadcast_to(formula.evaluate({name: places}, FLOATS), places.shape)
    except FloatingPointError:
        with np.errstate(all="ignore"):
            values = np.array(np.broadcast_to(formula.fold(visit), places.shape))
    with precision(128), np.errstate(all="ignore"):
        balls = np.array([arb(place) for place in places[overflowed]], dtype=object)
        values[overflowed] = (0 * balls + formula.evaluate({name: balls}, BALLS)).astype(float)
    return values


def without_idle_kinks(formula: Formula) -> Formula:
    """Write out each abs and sign whose argument keeps one sign on (-1, 1).

    This shows abs(t + 2) to be a polynomial, whose higher eigenvalues are exactly 0.
    """

    def visit(node: Formula, operands: list[Formula]) -> Formula:
        if tuple(operands) != node.operands:
            node = Formula(node.kind, tuple(operands))
        if node.kind not in ("abs", "sign"):
            return node
        with precision(64):
            edges = [arb(-1), *find_kinks(node), arb(1)]
        with precision(resolving_bits(node)):
            signs = {Branch(node, middle(*stretch)).signs[node] for stretch in pairwise(edges)}
        if node.kind == "abs" and not {1, -1} <= signs:
            return apply("*", -1 if -1 in signs else 1, operands[0])
        return as_node(signs.pop()) if len(edges) == 2 else node

    return formula.fold(visit)


@lru_cache(maxsize=256)
def resolving_bits(formula: Formula) -> int:
    """Choose a precision that tells apart any two places that the formula's constants can."""
    constants: dict[Formula, arb] = {}
    bits = 0
    with precision(64):
        for node in formula.nodes:
            if node.kind == "variable" or not all(part in constants for part in node.operands):
                continue
            value = node.operate([constants[part] for part in node.operands], {}, BALLS)
            constants[node] = value = arb(value)
            if node.kind == "number":
                bits = max(bits, node.value.denominator.bit_length())
            if value.is_finite() and sign_of(value):
                bits = max(bits, int(min(abs(float(abs(value).log())) / math.log(2), _MOST_BITS)))
    return min(max(_LEAST_BITS, 128 + 4 * bits), _MOST_BITS)


def critical_arguments(node: Formula) -> list[Formula]:
    """List the formulas at whose zeros a node is not smooth."""
    if node.kind in ("abs", "sign", "log") or is_root(node):
        return [node.operands[0]]
    if node.kind in ("asin", "acos"):
        return [1 - node.operands[0], 1 + node.operands[0]]
    if node.kind == "tan":
        return [Formula("cos", node.operands)]
    return [node.operands[1]] if node.kind == "/" else []


@lru_cache(maxsize=256)
def _singularities(formula: Formula, reach: float, bits: int) -> _Singularities:
    """Visit the nodes from the inside out, so that each argument's own kinks are known."""
    with precision(bits):
        ends, allowance = [arb(-reach), arb(reach)], Allowance()
        kinks_of: dict[Formula, list[arb]] = {}
        poles: list[arb] = []

        def edges_of(part: Formula) -> list[arb]:
            inner = [kink for node in part.nodes for kink in kinks_of.get(node, [])]
            return distinct([*ends, *inner])

        for node in formula.nodes:
            for argument in critical_arguments(node):
                zeros = [
                    zero
                    for factor in vanishing_factors(argument)
                    for low, high in pairwise(edges_of(factor))
                    for zero in find_zeros(Branch(factor, middle(low, high)), low, high, allowance)
                ]
                fault = _fault(node, argument, distinct([*edges_of(argument), *zeros]))
                if fault is not None:
                    return _Singularities([], [], fault)
                poles += [zero for zero in zeros if _is_pole(node, zero)]
                inside = [zero for zero in zeros if reach - abs(zero) > resolution()]
                kinks_of[node] = kinks_of.get(node, []) + inside
        return _Singularities(edges_of(formula)[1:-1], distinct(poles))


def _is_pole(node: Formula, zero: arb) -> bool:
    """Say whether a node is infinite at a zero of its critical argument."""
    if node.kind == "^":
        return bool(Branch(node.operands[1], zero).value(blurred(zero)) < 0)
    return node.kind in ("/", "tan", "log")


def _fault(node: Formula, argument: Formula, edges: list[arb]) -> arb | None:
    """Find a place where a node is not real. Its argument has one sign on each piece."""
    if node.kind in ("abs", "sign", "/", "tan"):
        return None
    for low, high in pairwise(edges):
        centre = middle(low, high)
        if Branch(argument, centre).value(centre) < 0:
            return centre
    return None
