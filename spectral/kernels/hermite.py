"""Hermite coefficients of a smooth activation, by the trapezoid rule."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import count, islice
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx

from spectral.arrays import Array
from spectral.errors import InputError
from spectral.formulas.formula import Formula
from spectral.formulas.narrow_features import smooth_pieces
from spectral.formulas.support import support_of
from spectral.numerics.arithmetic import (
    BALLS,
    FLOATS,
    Arithmetic,
    Floats,
    Series,
    Symbols,
    precision,
)
from spectral.runtime.heartbeat import beat

REACH = 13.0
"""Past this many standard deviations, no Hermite coefficient changes in float64."""

_PROBES = 2.5 * np.sin(np.arange(1.0, 41))
"""Irregular places, in standard deviations, at which the series must give σ back."""
_PROBE_TOLERANCE = 1e-8
_SETTLED_TAIL = 1e-17
"""The share of E σ'² that the last quarter of a settled series may hold."""
_STEPS_IN_A_PIECE = 4
_FEWEST_TERMS, _MOST_FLOAT_TERMS = 32, 2**16
_MOST_BALL_ENTRIES = 6_000_000
_FLOAT_SERIES_BITS = 60
"""The accuracy of a series that has settled in float64."""
_SERIES_GUARD_BITS = 100
"""The bits of a Taylor series that only absorb rounding, and so call for no more terms."""
_ROUNDING_BITS = 12
"""The bits that the sum for one coefficient may lose."""


class TooManyTerms(InputError):
    """The Hermite series converges too slowly for the precision that was asked for."""


def hermite_energies(formula: Formula, variance: Any, ops: Arithmetic) -> list[Any]:
    """Return a_n², where σ(√variance·z) = Σ a_n He_n(z)/√n!, up to the working precision."""
    if isinstance(ops, Symbols):
        raise InputError("This activation is handled numerically, so its kernel has no formula.")
    in_floats = _float_energies(formula, float(variance))
    if isinstance(ops, Floats):
        return list(in_floats)
    return _ball_energies(formula, variance, in_floats, for_series=isinstance(ops, Series))


def _ball_size(formula: Formula, float_terms: int, *, for_series: bool) -> tuple[int, int, float]:
    """Choose the terms, the nodes on each side and their reach, for the current precision."""
    # With a pole off the axis, a_n falls as exp(-c√n), so the terms grow as the bits squared.
    bits = ctx.prec - _SERIES_GUARD_BITS if for_series else ctx.prec
    needed = float_terms * (bits / _FLOAT_SERIES_BITS) ** 2
    if for_series:
        # A Taylor series needs its own orders, and the ones that a shift of centre brings down.
        needed = max(needed, 1.5 * ctx.cap)
    enough_for_a_polynomial = 2 * max(support_of(formula)) + 4
    terms = _power_of_two(min(needed, enough_for_a_polynomial))
    # The weighted polynomials fall as exp(-z²/4), so here they are below the precision.
    reach = 2 * math.sqrt(ctx.prec * math.log(2)) + 1
    # The step resolves He_n's oscillation, and σ's strip of analyticity as the floats found it.
    frequency = math.sqrt(terms) + reach / 2 + math.sqrt(float_terms) * ctx.prec / 45
    half_count = _power_of_two(reach * frequency / (2 * math.pi))
    if terms * half_count > _MOST_BALL_ENTRIES:
        raise TooManyTerms("The activation's Hermite series is too long at this precision.")
    return terms, half_count, reach


def _power_of_two(size: float) -> int:
    """Round up, so that the layers of a network share one cached rule."""
    return int(2 ** math.ceil(math.log2(size)))


def _ball_energies(
    formula: Formula, variance: arb, in_floats: Array, *, for_series: bool
) -> list[arb]:
    """Give the energies as balls, whose radii allow for rounding and for the terms left out."""
    terms, half_count, reach = _ball_size(formula, len(in_floats), for_series=for_series)
    nodes, even_rows, odd_rows = _ball_rule(terms, half_count, reach, ctx.prec)
    scaled = nodes * BALLS.call("sqrt", variance)
    right, left = (formula.evaluate({"x": side}, BALLS) for side in (scaled, -scaled))
    even = (even_rows * arb_mat(len(nodes), 1, list(right + left))).entries()
    odd = (odd_rows * arb_mat(len(nodes), 1, list(right - left))).entries()
    coefficients = [a for pair in zip(even, odd, strict=True) for a in pair]
    rounding = arb(0, math.sqrt(in_floats.sum())) * arb(2) ** (_ROUNDING_BITS - ctx.prec)
    present = np.flatnonzero(~support_of(formula).zeros(terms - 1))
    energies = [arb(0)] * terms
    for n in present:
        coefficient = coefficients[n] + rounding
        energies[n] = coefficient * coefficient
    # The terms left out are taken to be no larger than the last eighth of those kept.
    energies[present[-1]] += arb(0, 1) * sum(energies[-terms // 8 :])
    return energies


def _polynomials(nodes: Array, scale: Array, ops: Arithmetic) -> Iterator[Array]:
    """Yield scale·He_n/√n! for n = 0, 1, ..."""
    previous, current, root = scale * 0, scale, ops.number(Fraction(0))
    for n in count(1):
        beat()
        yield current
        lower, root = root, ops.call("sqrt", ops.number(Fraction(n)))
        # FLINT would divide a wide ball at low precision, so multiply instead.
        previous, current = current, (nodes * current - previous * lower) * (1 / root)


def _rule(half_count: int, step: Any, ops: Arithmetic) -> tuple[Array, Iterator[Array]]:
    """Give the positive midpoint nodes, and for each n the weights times He_n/√n!."""
    nodes = np.array([step * (2 * index + 1) / 2 for index in range(half_count)])
    weights = ops.call("exp", -nodes * nodes / 2) * (step / ops.call("sqrt", 2 * ops.pi))
    return nodes, _polynomials(nodes, weights, ops)


@lru_cache(maxsize=4)
def _ball_rule(terms: int, half_count: int, reach: float, bits: int) -> tuple[Array, Any, Any]:
    """Give the nodes, and the matrices of the even and odd rows. `bits` only keys the cache."""
    nodes, rows = _rule(half_count, arb(reach) / half_count, BALLS)
    table = [[entry.mid() for entry in row] for row in islice(rows, terms)]
    return nodes, arb_mat(table[::2]), arb_mat(table[1::2])


def _longest_step(formula: Formula, deviation: float) -> float:
    """Give the longest step, in standard deviations, that cannot jump over a narrow feature."""
    reach = REACH * deviation
    if not 0 < reach < math.inf:
        return math.inf
    # Rounding the range up lets the layers of a network share their work.
    stretches = smooth_pieces(formula, float(math.ceil(max(reach, REACH))))
    with precision(64):
        shortest = min(
            float(high - low)
            for pieces in stretches
            for low, high in pieces
            if low < reach and high > -reach
        )
    return max(shortest / (_STEPS_IN_A_PIECE * deviation), 1e-300)


@lru_cache(maxsize=4096)
def _float_energies(formula: Formula, variance: float) -> Array:
    """Double the terms until the series has settled. The step is 1/(√terms + 2)."""
    terms = _FEWEST_TERMS
    longest_step = _longest_step(formula, math.sqrt(variance))
    while math.sqrt(terms) + 2 < 1 / longest_step and terms <= _MOST_FLOAT_TERMS:
        terms *= 2
    while terms <= _MOST_FLOAT_TERMS:
        half_count = round(REACH * (math.sqrt(terms) + 2))
        nodes, rows = _rule(half_count, REACH / half_count, FLOATS)
        scaled = nodes * math.sqrt(variance)
        right, left = (formula.evaluate({"x": side}, FLOATS) for side in (scaled, -scaled))
        parts = right + left, right - left
        series = np.array([row @ parts[n % 2] for n, row in enumerate(islice(rows, terms))])
        slopes = np.arange(terms) * series**2
        # A small tail is not enough: a fast oscillation shows only in much later terms.
        at_probes = series @ list(islice(_polynomials(_PROBES, _PROBES**0, FLOATS), terms))
        misses = at_probes - formula.evaluate({"x": _PROBES * math.sqrt(variance)}, FLOATS)
        settled = slopes[-terms // 4 :].sum() <= _SETTLED_TAIL * slopes.sum()
        if settled and np.abs(misses).max() <= _PROBE_TOLERANCE * np.linalg.norm(series):
            return series**2
        terms *= 2
    raise TooManyTerms(
        f"The activation is too sharp at variance {variance:.3g} for its Hermite series to "
        "converge. Lower weight_std or bias_std."
    )
