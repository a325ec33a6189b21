"""β_k by quadrature in the angle, at a precision raised to outlast the cancellation.

Each round uses more nodes and more bits than the last, and the change is taken as the error.
Changes are compared as coefficients of the orthonormal polynomials, β_k·√N_k. There one level
of noise serves every degree, so no degree can look converged by accident.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from flint import arb

from spectral.arrays import Array
from spectral.eigen.methods.angle_rule import AngleRule
from spectral.eigen.methods.estimate import Estimate, Request, log_distance
from spectral.formulas.support import is_polynomial
from spectral.kernels.activations.hermite import TooManyTerms
from spectral.kernels.centred import Centred, cancelled_bits
from spectral.numerics.arithmetic import precision
from spectral.numerics.sphere import multiplicities
from spectral.numerics.unbounded_floats import UnboundedFloats

_LOG2 = math.log(2)
_FULL_BUDGET = 1.5e8
"""A minute or two, in the units of `AngleRule.work`."""
_CHEAP_WORK = 1.5e5
"""Until this much is spent, an eigenvalue that looks like 0 is pursued further."""
_MOST_ROUNDS = 12
_CONSTANT_BITS = 160
_SPARE_BITS = 24
_MOST_ADDED_BITS = 4000
"""An eigenvalue that happens to be 0 would otherwise ask for more bits for ever."""
_SAFETY_FACTOR = 4
"""The error is taken to be this many times the change between two rounds."""

# What a round's noise says about the next round. Gains are natural logarithms.
_ROUNDING_BITS = 64
"""Noise within this many bits of the precision is rounding, and not a lack of nodes."""
_FAST_GAIN = 60
"""Noise that fell by this much will reach the level of rounding in the next round."""
_SLOW_GAIN = 10
"""Noise that fell by less than this points to a singularity at the end of a piece."""
_LOG_NO_DIGIT = -2
"""A relative error above this does not tell how small the eigenvalue is."""

_BITS_STEP, _SINGULAR_BITS_STEP = 16, 48
_DENSITY_STEP, _SINGULAR_DENSITY_STEP, _CONVERGED_DENSITY_STEP = 1.3, 1.5, 1.1


class _Levels(NamedTuple):
    """The logs of the largest orthonormal coefficient, and of the error in any of them."""

    signal: float
    noise: float


def quadrature(request: Request, *, budget: float = _FULL_BUDGET) -> Estimate:
    """Refine the rule until the request is met, or until the budget of work is spent."""
    kernel, hints = request.kernel, request.kernel.hints
    is_deep_network = hints.definite and hints.is_deep and not is_polynomial(kernel.support)
    if not is_deep_network or hints.numerical or (extra := cancelled_bits(kernel)) < _SPARE_BITS:
        return _refine(request, budget)
    found = _refine(replace(request, kernel=Centred(kernel, extra)), budget)
    with precision(request.bits + _CONSTANT_BITS):
        [constant] = kernel.on_balls(np.array([arb(0)]))
        balls = [(found.balls[0] + constant.mid()).mid(), *found.balls[1:]]
    rounding = float(constant.mid().log()) - (request.bits + _SPARE_BITS) * _LOG2
    first = np.logaddexp(found.log_errors[0], rounding)
    return Estimate.of_balls(balls, np.append(first, found.log_errors[1:]))


def _refine(request: Request, budget: float) -> Estimate:
    counts = multiplicities(request.max_degree, dim=request.dim)
    log_norms = np.array([math.log(count) / 2 for count in counts])
    rule = AngleRule(request, _first_bits(request, log_norms), singular=bool(request.kernel.poles))
    most_bits = 4 * rule.bits + _MOST_ADDED_BITS
    best = Estimate.nothing(request.max_degree)
    # A first round has no error estimate, so it is of use only if a finer one can follow.
    if 3 * rule.work > budget or (previous := _try_rule(rule)) is None:
        return best
    spent, last_noise = rule.work, math.inf
    rule = _refined(rule, missing_bits=0, singular=False)
    for _ in range(_MOST_ROUNDS - 1):
        spent += rule.work
        if spent > budget or rule.bits > most_bits or (values := _try_rule(rule)) is None:
            break
        levels = _levels(values, previous, log_norms, rule.bits)
        if levels.signal == -math.inf:  # Samples that are all 0 prove nothing.
            break
        best = best.improved(Estimate.of_balls(values, levels.noise - log_norms))
        if request.is_met(best, thorough=spent < _CHEAP_WORK):
            break
        rule = _next_rule(rule, best, levels, last_noise)
        previous, last_noise = values, levels.noise
    return best


def _first_bits(request: Request, log_norms: Array) -> int:
    """Allow for the cancellation that is certain: P_k has size 1/√N_k, and β_k ≤ h(1)/N_k."""
    cancelled = log_norms[-1] / _LOG2
    power_law_decay = 3 * math.log2(len(log_norms))
    return request.bits + _SPARE_BITS + math.ceil(cancelled + power_law_decay)


def _try_rule(rule: AngleRule) -> list[arb] | None:
    try:
        return rule.integrate()
    except TooManyTerms:
        return None


def _levels(values: list[arb], previous: list[arb], log_norms: Array, bits: int) -> _Levels:
    with precision(64):
        change = np.max(log_distance(values, previous) + log_norms)
    signal = np.max(UnboundedFloats.of_balls(values).log() + log_norms)
    return _Levels(signal, max(change + math.log(_SAFETY_FACTOR), signal - bits * _LOG2))


def _next_rule(rule: AngleRule, best: Estimate, levels: _Levels, last_noise: float) -> AngleRule:
    """Decide whether bits, nodes or another kind of rule are lacking."""
    is_rounding = levels.noise < levels.signal - (rule.bits - _ROUNDING_BITS) * _LOG2
    missing_bits = 0.0
    if is_rounding or levels.noise < last_noise - _FAST_GAIN:
        worst = np.max(best.log_relative_errors[rule.request.short(best)])
        if worst > _LOG_NO_DIGIT:
            missing_bits = rule.bits
        else:
            missing_bits = (worst - rule.request.log_tolerance) / _LOG2
    singular = rule.singular or levels.noise > last_noise - _SLOW_GAIN
    return _refined(rule, missing_bits=missing_bits, singular=bool(singular))


def _refined(rule: AngleRule, *, missing_bits: float, singular: bool) -> AngleRule:
    """Raise both bits and nodes, so that the change shows an error of either kind."""
    bits = rule.bits + math.ceil(missing_bits) + (_SINGULAR_BITS_STEP if singular else _BITS_STEP)
    if missing_bits:
        step = _CONVERGED_DENSITY_STEP
    elif singular:
        step = _SINGULAR_DENSITY_STEP
    else:
        step = _DENSITY_STEP
    return replace(rule, bits=bits, density=rule.density * step, singular=singular)
