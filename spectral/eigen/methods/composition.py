"""β_k from a Taylor series that is composed of Hermite series, whose terms are never negative.

A round is computed twice: in full, and with a quarter of every series left out. The difference
is its error. Rounds grow until that is small.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array
from spectral.eigen.methods.estimate import EPS, Estimate, Request
from spectral.eigen.methods.series_sums import float_sums
from spectral.formulas.support import ABSENT
from spectral.kernels.activations.composing import FULL_ALIAS_BITS, Composing, Expansions, Survey
from spectral.numerics.arithmetic import precision
from spectral.numerics.cosine import Cosine
from spectral.numerics.positive_series import UNDERFLOW, PositiveSeries
from spectral.numerics.unbounded_floats import UnboundedFloats
from spectral.runtime.heartbeat import beat

_KEPT_IN_THE_CHECK, _SAFETY_FACTOR, _GROWTH = 0.75, 3, 1.5
_ROUND_BUDGET = 3e11
"""The work allowed in one round, in length²·√terms for each layer. It takes up to a minute."""
_MOST_TERMS, _MOST_TERMS_WITH_KINKS = 40_000, 1500
_LEAST_BITS, _SPARE_BITS, _MOST_BITS = 92, 72, 580
"""Beyond the most bits, the square of a coefficient would leave float64."""
_LEAST_ALIAS_BITS = 24
"""With these, a rule resolves any oscillation that can hide in one of σ's smooth pieces."""
_LOG_SETTLED = 42
"""A series that settles after T terms is taken to fall as exp(-42·√(n/T))."""
_LOG_NEGLIGIBLE = 34
_NUDGE, _LAYER_ROUNDING = 2.0**-36, 2 * EPS
_MASS_ROUNDING = 1e-13
_LOG_SPOILT = math.log(1e-3)
"""A sum that the check changes by more than this may be far from its limit."""


class _Round(NamedTuple):
    """The lengths of the Taylor and the Hermite series, and how well the second is computed."""

    length: int
    terms: int
    bits: int
    alias_bits: float = FULL_ALIAS_BITS


def composition(request: Request) -> Estimate:
    """Lengthen the series and sharpen their coefficients, until the sums have settled."""
    best, survey = Estimate.nothing(request.max_degree), Survey()
    try:
        with precision(_LEAST_BITS):
            _taylor(request, Composing(survey), 2)
    except TypeError:  # Some part of the kernel has no such series.
        return best
    size = _first_round(request, survey)
    while _affords(request, size, survey):
        beat(f"Hermite series of {size.terms:,} terms at {size.bits} bits")
        with precision(size.bits):
            ops = Composing(Expansions(survey, size.terms, size.alias_bits))
            taylor = _taylor(request, ops, size.length)
            shorter = replace(ops, kept=_KEPT_IN_THE_CHECK, noise_sign=-1)
            check = _taylor(request, shorter, math.ceil(_KEPT_IN_THE_CHECK * size.length))
            nudged = _taylor(request, replace(ops, nudge=1 + _NUDGE), size.length)
        if not np.isfinite(nudged).all():
            break
        found, can_improve = _judge(request, taylor, check, nudged, survey)
        best = best.improved(found)
        if request.is_met(best) or not can_improve[request.short(best)].any():
            break
        size = _next_round(size, taylor, survey)
    return best


def _taylor(request: Request, ops: Composing, length: int) -> Array:
    """Give the kernel's first Taylor coefficients. No gap is needed, so it is given as 0."""
    variable = PositiveSeries(np.eye(1, length, 1)[0])
    return np.asarray(request.kernel.evaluate(Cosine(variable, 1, 0), ops).coefficients)


def _judge(
    request: Request, taylor: Array, check: Array, nudged: Array, survey: Survey
) -> tuple[Estimate, Array]:
    """Sum a round. Say also at which degrees a longer one would lower the error."""
    trace, top, dim = request.kernel.trace, request.max_degree, request.dim
    left_out = taylor - np.pad(check, (0, len(taylor) - len(check)))
    rounding = np.abs(nudged - taylor) * (_LAYER_ROUNDING / _NUDGE) + UNDERFLOW * 1e6 * (1 + trace)
    with precision(64):
        sums, changes, floors = (
            float_sums(UnboundedFloats.of(terms), None, dim, top)
            for terms in (taylor, _SAFETY_FACTOR * np.abs(left_out), rounding)
        )
    change = changes.values.log()
    # The Taylor coefficients add up to h(1), so what they lack of it lies in later terms.
    missing = trace - taylor.sum()
    if missing > _MASS_ROUNDING * request.kernel.hints.cost * trace:
        change = np.logaddexp(
            change, math.log(missing) + _log_largest_weights(request, len(taylor))
        )
    if not survey.has_kinks:
        change = np.where(change > sums.values.log() + _LOG_SPOILT, np.inf, change)
    floor = np.logaddexp(sums.log_errors, floors.values.log())
    can_improve = (change > floor) & (floor < sums.values.log())
    return Estimate(sums.values, np.logaddexp(change, floor), sums.balls), can_improve


def _log_weights(orders: Array, degrees: Array | int, dim: int) -> Array:
    """Give log E[t^n P_k(t)], which is the weight of the n-th Taylor coefficient in β_k."""
    log_gamma = np.vectorize(math.lgamma)
    below = log_gamma((orders - degrees) / 2 + 1) + log_gamma((orders + degrees + dim) / 2)
    return np.asarray(log_gamma(orders + 1) - orders * math.log(2) - below + math.lgamma(dim / 2))


def _log_largest_weights(request: Request, length: int) -> Array:
    """Bound each degree's weights from an order on. They rise to one peak, and then fall."""
    degrees, dim = np.arange(request.max_degree + 1), request.dim
    peaks = (2 + (degrees - 2) * (degrees + dim)) / (dim - 1) + 1
    return _log_weights(np.maximum(peaks, length), degrees, dim) + math.log(2)


def _first_round(request: Request, survey: Survey) -> _Round:
    """Guess the least work that will do for the highest degree. `_judge` tells if it did."""
    top = request.max_degree
    if survey.has_kinks:
        length = min(2 * top + 256, _MOST_TERMS_WITH_KINKS)
        return _Round(length, length, _LEAST_BITS)
    orders = top + np.geomspace(8, _MOST_TERMS, 100)
    weights = _log_weights(orders, top, request.dim)
    energies = -_LOG_SETTLED * np.sqrt(orders / survey.settled)
    shares = weights + energies
    last = np.flatnonzero(shares > shares.max() - _LOG_NEGLIGIBLE)[-1]
    terms = length = math.ceil(orders[last] / _KEPT_IN_THE_CHECK)
    if request.kernel.support.even != ABSENT:
        # A layer's cosine is then seldom 0 at t = 0, so high Hermite terms reach low orders.
        leading = orders[shares.argmax()]
        terms = max(length, math.ceil((math.sqrt(leading) + math.sqrt(survey.settled)) ** 2))
    # An error in a_n counts in proportion to weight·a_n. So it must be small beside this
    # energy's root, and the last coefficients, which are far smaller, need fewer digits.
    typical = 2 * (shares.max() - np.max(weights + energies / 2))
    needless_bits = (typical + _LOG_SETTLED * math.sqrt(terms / survey.settled)) / math.log(4)
    alias_bits = np.clip(FULL_ALIAS_BITS - needless_bits, _LEAST_ALIAS_BITS, FULL_ALIAS_BITS)
    return _Round(length, terms, _bits_for(typical), alias_bits)


def _next_round(last: _Round, taylor: Array, survey: Survey) -> _Round:
    """Lengthen both series, and let even their last terms keep every digit."""
    length = math.ceil(_GROWTH * last.length)
    terms = max(length, min(math.ceil(_GROWTH * last.terms), _MOST_TERMS))
    if survey.has_kinks:
        return _Round(length, terms, last.bits)
    with np.errstate(divide="ignore"):
        seen = _GROWTH * np.log(taylor[-2:].max() / taylor.sum())
    expected = -_LOG_SETTLED * math.sqrt(length / survey.settled)
    return _Round(length, terms, max(last.bits, _bits_for(min(seen, expected))))


def _bits_for(log_fall: float) -> int:
    """Choose the precision at which an energy that has fallen this far keeps its digits."""
    return math.ceil(np.clip(_SPARE_BITS - log_fall / math.log(4), _LEAST_BITS, _MOST_BITS))


def _affords(request: Request, size: _Round, survey: Survey) -> bool:
    most = _MOST_TERMS_WITH_KINKS if survey.has_kinks else _MOST_TERMS
    work = request.kernel.hints.cost * size.length**2 * math.sqrt(size.terms)
    reaches = request.max_degree < size.length * _KEPT_IN_THE_CHECK
    return reaches and size.terms <= most and work < _ROUND_BUDGET
