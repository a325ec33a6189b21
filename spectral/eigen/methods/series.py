"""β_k from the kernel's Taylor series at 0, with the terms doubled until the sums settle.

Sums can look settled while a narrow peak still hides in terms not yet reached. So a round counts
only if the remainder, the Taylor polynomial's distance from the kernel, is seen to vanish.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from flint import arb

from spectral.arrays import Array
from spectral.eigen.methods.estimate import Estimate, Request, log_distance
from spectral.eigen.methods.series_sums import (
    RICHARDSON_ORDER,
    Factors,
    ball_sums,
    exact_sums,
    float_sums,
)
from spectral.errors import InputError
from spectral.formulas.support import is_polynomial
from spectral.kernels.base import Kernel
from spectral.numerics.arithmetic import BALLS, precision
from spectral.numerics.unbounded_floats import UnboundedFloats
from spectral.runtime.heartbeat import beat

_ROUND_BUDGET = 1e9
"""The work allowed in one round, in series terms times bits times layers."""
_MOST_BALL_TERMS = 2e7
"""The most terms, over all degrees, that one round may add up in balls."""
_MOST_PATIENT_TERMS = 2**17
_SPARE_BITS, _BITS_PER_LAYER = 96, 2
_RICHARDSON_BITS = _RICHARDSON_TERMS = 8 * RICHARDSON_ORDER
_LEAST_EXTRA_TERMS = 32

# Remainders and gains are natural logarithms.
_REMAINDER_MARGIN = 30
"""A negligible remainder is this far below the tolerance."""
_HERMITE_REMAINDER = math.log(1e-12)
"""A kernel that rests on a Hermite series is compared in float64, which sees no further."""
_LEAST_GAIN = 0.1
"""A remainder that falls by this much in a round is a slow tail, and not a hidden peak."""
_LOG_STILL_GROWING = -3
"""A sum that changed by more than this share of itself is far from its limit."""
_SAFETY_FACTOR = 3
"""The error is taken to be this many times the change between two rounds."""
_PROBES, _PROBES_PER_SPLIT = 1025, 129


class _Round(NamedTuple):
    """The plain sums and perhaps their extrapolation, and the log of the relative remainder."""

    sums: list[Estimate]
    remainder: float


@dataclass(frozen=True)
class _Strategy:
    """How one request is summed.

    Attributes:
        request: The kernel, the dimension and the highest degree.
        patient: Whether to wait for a slow tail. Otherwise that is left to quadrature.
    """

    request: Request
    patient: bool

    @property
    def extrapolates(self) -> bool:
        """Whether the tail may fall as a power, which Richardson's method removes."""
        kernel = self.request.kernel
        hints = kernel.hints
        may_be_singular = hints.kinked or hints.branch_offset is not None or not hints.definite
        return self.patient and may_be_singular and not is_polynomial(kernel.support)

    @property
    def in_balls(self) -> bool:
        """Whether the sums need more than float64."""
        return self.extrapolates or self.request.digits is not None

    @property
    def first_bits(self) -> int:
        """The precision of the first round."""
        bits = self.request.bits + _SPARE_BITS + _BITS_PER_LAYER * self.request.kernel.hints.cost
        return bits + _RICHARDSON_BITS if self.extrapolates else bits

    @property
    def first_extra(self) -> int:
        """How many terms the first round takes beyond the highest degree."""
        support, top = self.request.kernel.support, self.request.max_degree
        if is_polynomial(support):
            return max(2, int(max(0, *support)) - top + 1)
        if self.extrapolates:
            return max(_RICHARDSON_TERMS, top)
        return max(_LEAST_EXTRA_TERMS, top // 4)

    @property
    def most_terms(self) -> int:
        """The longest series. Without patience, that is where quadrature becomes quicker."""
        return _MOST_PATIENT_TERMS if self.patient else 16 * self.request.max_degree + 2048

    @property
    def negligible(self) -> float:
        """The remainder below which nothing is left to hide."""
        if self.request.kernel.hints.numerical:
            return _HERMITE_REMAINDER
        return self.request.log_tolerance - _REMAINDER_MARGIN

    def affords(self, extra: int, bits: int) -> bool:
        """Say whether a round with this many extra terms is within the limits on work."""
        top, layers = self.request.max_degree, self.request.kernel.hints.cost
        if self.in_balls and top * extra > _MOST_BALL_TERMS:
            return False
        return top + extra <= self.most_terms and (top + extra) * bits * layers < _ROUND_BUDGET

    def run_round(self, length: int, *, is_first: bool) -> _Round | None:
        """Sum at the current precision. Give None if there is no series of this length."""
        kernel = self.request.kernel
        try:
            coefficients = kernel.taylor_series(length)
        except ValueError, ZeroDivisionError:  # It is too long, or singular at 0.
            return None
        if self.in_balls:
            factors = Factors.of(coefficients, arb(self.request.dim) / 2)
            sums = ball_sums(factors, self.request, extrapolate=self.extrapolates)
        else:
            radii = UnboundedFloats.of_balls(ball.rad() for ball in coefficients)
            middles = UnboundedFloats.of_balls(coefficients)
            sums = [float_sums(middles, radii, self.request.dim, self.request.max_degree)]
        remainder = _log_remainder(kernel, coefficients)
        # The parts cost more to check, so they wait for a round that might count.
        if self.patient or (not is_first and remainder <= self.negligible):
            remainder = max(remainder, _log_remainder_of_ingredients(kernel, length))
        return _Round(sums, remainder)

    def trusts(self, now: _Round, before: _Round) -> bool:
        """Say whether the change between two rounds may stand for the error."""
        is_falling = before.remainder - now.remainder > _LEAST_GAIN
        return now.remainder <= self.negligible or (self.patient and is_falling)

    def cancels_in_floats(self, now: _Round, before: _Round) -> bool:
        """Say whether terms of both signs cancel in float64, which more bits do not cure."""
        if self.in_balls or self.request.kernel.hints.definite or now.remainder > self.negligible:
            return False
        lost = self.request.short(now.sums[0])
        return len(lost) > 0 and np.array_equal(lost, self.request.short(before.sums[0]))

    def lacks_bits(self, now: _Round, length: int, bits: int) -> bool:
        """Say whether rounding alone spoils a sum. No series loses over a few bits a term."""
        most_useful_bits = 4 * (length + self.request.bits + 500)
        return len(self.request.short(now.sums[0])) > 0 and bits < most_useful_bits

    def is_hopeless(self, now: _Round, before: _Round | None, extra: int) -> bool:
        """Say whether the remainder, at its present pace, would outlast the longest series."""
        if self.patient or before is None:
            return False
        gain = max(0, before.remainder - now.remainder)  # The last extra/2 terms gave this.
        return now.remainder > self.negligible + gain * 2 * self.most_terms / extra


def series(request: Request, *, patient: bool = True) -> Estimate:
    """Sum the Taylor series. Only a patient run waits for a slow tail, and extrapolates it."""
    kernel = request.kernel
    _require_smooth(kernel)
    if exact := exact_sums(request):
        return exact
    if not kernel.hints.definite and not is_polynomial(kernel.support) and kernel.splits():
        patient = False  # A narrow feature leaves no regular tail to wait for.
    strategy = _Strategy(request, patient)
    bits, extra = strategy.first_bits, strategy.first_extra
    best = Estimate.nothing(request.max_degree)
    before: _Round | None = None
    while strategy.affords(extra, bits):
        length = request.max_degree + extra
        beat(f"series of {length:,} terms at {bits:,} bits")
        with precision(bits, length):
            now = strategy.run_round(length, is_first=before is None)
            if now is None:
                break
            if before and strategy.trusts(now, before):
                for sums, earlier in zip(now.sums, before.sums, strict=True):
                    best = best.improved(_with_change(sums, earlier))
        if request.is_met(best, thorough=True):
            break
        if before and strategy.cancels_in_floats(now, before):
            break
        if strategy.lacks_bits(now, length, bits):
            bits *= 2
        elif strategy.is_hopeless(now, before, extra):
            break
        before, extra = now, 2 * extra
    return best


def _require_smooth(kernel: Kernel) -> None:
    if kernel.poles:
        raise InputError(f"{kernel} has a pole. Use the method 'auto' or 'quadrature'.")
    with precision(64):
        kinks = kernel.kinks()
    if kinks:
        raise InputError(
            f"The kernel has a kink at t = {float(kinks[0]):.6g}, so its Taylor series does "
            "not describe it. Use the method 'auto' or 'quadrature'."
        )


def _with_change(now: Estimate, before: Estimate) -> Estimate:
    """Add the change since the last round to the error. A sum still growing says nothing."""
    change = log_distance(list(now.balls), list(before.balls)) + math.log(_SAFETY_FACTOR)
    is_growing = change > now.values.log() + _LOG_STILL_GROWING
    errors = np.where(is_growing, np.inf, np.logaddexp(change, now.log_errors))
    return Estimate(now.values, errors, now.balls)


def _log_remainder(kernel: Kernel, coefficients: list[arb]) -> float:
    """Give the log of the Taylor polynomial's largest distance from the kernel, over its size."""
    probes = _probes(kernel)
    if kernel.hints.numerical:
        values = 0 * probes + kernel(probes.astype(float))
    else:
        values = kernel.on_balls(probes)
    misses = UnboundedFloats.of_balls(BALLS.polynomial(coefficients, probes) - values)
    # The first coefficients give a size to a kernel that is 0 at every probe.
    sizes = UnboundedFloats.of_balls([*values, *coefficients[:8]])
    remainder = float(misses.log().max() - sizes.log().max())
    return math.inf if math.isnan(remainder) else remainder


def _probes(kernel: Kernel) -> Array:
    """Place balls wherever the remainder could be largest."""
    if kernel.hints.definite:  # With no negative coefficient, that is at an end.
        return np.array([arb(1), arb(-1)])
    probes = [arb(place) for place in np.cos(np.linspace(0, np.pi, _PROBES))]
    if splits := kernel.splits():
        shares = np.linspace(0, 1, _PROBES_PER_SPLIT).tolist()
        for low, high in pairwise([arb(-1), *sorted(splits), arb(1)]):
            probes += [(low + (high - low) * share).mid() for share in shares]
    return np.array(probes)


def _log_remainder_of_ingredients(kernel: Kernel, length: int) -> float:
    """Judge each part by its own size, since a faint bump still rules the small eigenvalues."""
    remainders = [-math.inf]
    for part in kernel.ingredients():
        try:
            remainders.append(_log_remainder(part, part.taylor_series(length)))
        except ValueError, ZeroDivisionError:
            return math.inf
    return max(remainders)
