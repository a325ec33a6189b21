"""Hermite coefficients of a smooth activation, by the trapezoid rule."""

import math
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import count, islice
from typing import Any

import numpy as np
from flint import arb, ctx

from spectral.arrays import Array
from spectral.errors import InputError
from spectral.formulas.formula import Formula
from spectral.formulas.narrow_features import smooth_pieces
from spectral.formulas.support import support_of
from spectral.kernels.activations.hermite_rule import HermiteRule
from spectral.numerics.arithmetic import (
    BALLS,
    EXTENDED,
    FLOATS,
    Arithmetic,
    ExtendedFloats,
    Floats,
    Series,
    Symbols,
    precision,
)
from spectral.numerics.unbounded_floats import split_ball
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
_ROWS_IN_A_BLOCK = 1024
"""Polynomials are tabulated this many at a time. A rule with no more is kept for the next layer."""
_MOST_BALL_ENTRIES = 40_000_000
_FLOAT_SERIES_BITS = 60
"""The accuracy of a series that has settled in float64."""
_SERIES_GUARD_BITS = 100
"""The bits of a Taylor series that only absorb rounding, and so call for no more terms."""
_EXTENDED_BITS = 71
_ROUNDING_BITS = 12
"""The bits that the sum for one coefficient may lose."""


class TooManyTerms(InputError):
    """The Hermite series converges too slowly for the precision that was asked for."""


def hermite_energies(formula: Formula, variance: Any, ops: Arithmetic) -> list[Any]:
    """Return a_n², where σ(√variance·z) = Σ a_n He_n(z)/√n!, up to the working precision."""
    if isinstance(ops, Symbols):
        raise InputError("This activation is handled numerically, so its kernel has no formula.")
    in_floats = float_energies(formula, float(variance))
    if isinstance(ops, ExtendedFloats):
        return list(_extended_energies(formula, variance))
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
    terms = _on_ladder(min(needed, enough_for_a_polynomial))
    # The weighted polynomials fall as exp(-z²/4), so here they are below the precision.
    reach = 2 * math.sqrt(ctx.prec * math.log(2)) + 1
    # The step resolves He_n's oscillation, and σ's strip of analyticity as the floats found it.
    frequency = math.sqrt(terms) + reach / 2 + math.sqrt(float_terms) * ctx.prec / 45
    half_count = _on_ladder(reach * frequency / (2 * math.pi))
    if terms * half_count > _MOST_BALL_ENTRIES:
        raise TooManyTerms("The activation's Hermite series is too long at this precision.")
    return terms, half_count, reach


def _on_ladder(size: float) -> int:
    """Round up to a power of √2, so that the layers of a network share few cached rules."""
    return math.ceil(2 ** (math.ceil(2 * math.log2(size)) / 2))


def _ball_energies(
    formula: Formula, variance: arb, in_floats: Array, *, for_series: bool
) -> list[arb]:
    """Give the energies as balls, whose radii allow for rounding and for the terms left out."""
    terms, half_count, reach = _ball_size(formula, len(in_floats), for_series=for_series)
    rule = trapezoid_rule(terms, half_count, reach, ctx.prec)
    coefficients = _coefficients(formula, split_ball(variance), rule)
    rounding = arb(0, math.sqrt(in_floats.sum())) * arb(2) ** (_ROUNDING_BITS - ctx.prec)
    present = np.flatnonzero(~support_of(formula).zeros(terms - 1))
    energies = [arb(0)] * terms
    for n in present:
        coefficient = coefficients[n] + rounding
        energies[n] = coefficient * coefficient
    # The terms left out are taken to be no larger than the last eighth of those kept.
    energies[present[-1]] += arb(0, 1) * sum(energies[-terms // 8 :])
    return energies


@lru_cache(maxsize=16)
def _coefficients(formula: Formula, variance: tuple[int, int], rule: HermiteRule) -> list[arb]:
    """Serve both averages of a layer, and all layers once their variance has settled."""
    return hermite_coefficients(formula, arb(variance), rule)[0]


@lru_cache(maxsize=4096)
def _extended_energies(formula: Formula, variance: Any) -> Array:
    """Give the energies that count in long doubles."""
    in_floats = float_energies(formula, float(variance))
    with precision(_EXTENDED_BITS):
        balls = _ball_energies(formula, EXTENDED.ball(variance), in_floats, for_series=False)
        energies = EXTENDED.of_balls(balls)
    slopes = np.arange(len(energies)) * energies
    return energies[: 2 + np.flatnonzero(slopes > 2.0**-_EXTENDED_BITS * slopes.sum())[-1]]


def hermite_coefficients(
    formula: Formula, variance: arb, rule: HermiteRule
) -> tuple[list[arb], arb]:
    """Give the rule's a_n, with the zeros that the support proves, and its E σ²."""
    scaled = rule.nodes * BALLS.call("sqrt", variance)
    right, left = (formula.evaluate({"x": side}, BALLS) for side in (scaled, -scaled))
    coefficients = [arb(0)] * rule.terms
    for parity, (top, folded) in enumerate(
        zip(support_of(formula), (right + left, right - left), strict=True)
    ):
        if top > 1:
            found = rule.coefficients(folded, parity)
            for n, coefficient in zip(range(parity, rule.terms, 2), found, strict=True):
                coefficients[n] = coefficient if n <= top else arb(0)
        elif top == parity:  # He_0 is 1, and He_1 is z.
            coefficients[parity] = np.dot(folded * rule.weights, rule.nodes**parity).mid()
    return coefficients, np.dot(right * right + left * left, rule.weights).mid()


@lru_cache(maxsize=8)
def trapezoid_rule(terms: int, half_count: int, reach: float, bits: int) -> HermiteRule:
    """Build the rule at the current precision, for which `bits` keys the cache."""
    step = (arb(reach) / half_count).mid()
    return HermiteRule((np.arange(half_count) + 0.5).astype(object) * step, step, terms)


def _float_series(formula: Formula, deviation: float, terms: int) -> tuple[Array, Array]:
    """Give the a_n in float64, and the sum of their series at the probes."""
    nodes, _ = _float_rule(terms)
    right, left = (formula.evaluate({"x": side * deviation}, FLOATS) for side in (nodes, -nodes))
    blocks: Iterable[Array] = _kept_blocks(terms) if terms <= _ROWS_IN_A_BLOCK else _blocks(terms)
    series, at_probes = [], np.zeros(len(_PROBES))
    for block in blocks:
        weighted, on_probes = block[:, : len(nodes)], block[:, len(nodes) :]
        found = np.empty(len(block))
        found[::2], found[1::2] = weighted[::2] @ (right + left), weighted[1::2] @ (right - left)
        series.append(found)
        at_probes += found @ on_probes
    return np.concatenate(series), at_probes


def _float_rule(terms: int) -> tuple[Array, Array]:
    """Give the positive nodes, which are 1/(√terms + 2) apart, and their weights."""
    half_count = round(REACH * (math.sqrt(terms) + 2))
    spacing = REACH / half_count
    nodes = (np.arange(half_count) + 0.5) * spacing
    return nodes, np.exp(-nodes * nodes / 2) * (spacing / math.sqrt(2 * math.pi))


def _blocks(terms: int) -> Iterator[Array]:
    """Yield rows of He_n/√n!: first at the nodes, times their weights, and then at the probes."""
    nodes, weights = _float_rule(terms)
    rows = _polynomials(np.append(nodes, _PROBES), np.append(weights, np.ones(len(_PROBES))))
    for first in range(0, terms, _ROWS_IN_A_BLOCK):
        yield np.array(list(islice(rows, min(terms - first, _ROWS_IN_A_BLOCK))))


@cache
def _kept_blocks(terms: int) -> list[Array]:
    return list(_blocks(terms))


def _polynomials(nodes: Array, scale: Array) -> Iterator[Array]:
    """Yield scale·He_n/√n! for n = 0, 1, ..., in float64."""
    previous, current = scale * 0, scale
    for n in count(1):
        beat()
        yield current
        previous, current = current, (nodes * current - previous * math.sqrt(n - 1)) / math.sqrt(n)


def longest_step(formula: Formula, deviation: float) -> float:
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
def float_energies(formula: Formula, variance: float) -> Array:
    """Double the terms until the series has settled."""
    terms = _FEWEST_TERMS
    step = longest_step(formula, math.sqrt(variance))
    while math.sqrt(terms) + 2 < 1 / step and terms <= _MOST_FLOAT_TERMS:
        terms *= 2
    while terms <= _MOST_FLOAT_TERMS:
        series, at_probes = _float_series(formula, math.sqrt(variance), terms)
        slopes = np.arange(terms) * series**2
        # A small tail is not enough: a fast oscillation shows only in much later terms.
        misses = at_probes - formula.evaluate({"x": _PROBES * math.sqrt(variance)}, FLOATS)
        settled = slopes[-terms // 4 :].sum() <= _SETTLED_TAIL * slopes.sum()
        if settled and np.abs(misses).max() <= _PROBE_TOLERANCE * np.linalg.norm(series):
            return series**2
        terms *= 2
    raise TooManyTerms(
        f"The activation is too sharp at variance {variance:.3g} for its Hermite series to "
        "converge. Lower weight_std or bias_std."
    )
