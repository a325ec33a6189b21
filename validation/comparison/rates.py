"""Measure each degree's eigenvalue from how fast its part of the target is learned."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import least_squares

from network import Simulation
from network.probes.error import measured_degrees
from spectral import Problem
from spectral.arrays import Array
from spectral.dynamics.optimiser import Optimiser, Sgd
from spectral.dynamics.schedule import Schedule
from validation.comparison.pairing import Twins, last_paired_step
from validation.comparison.speed import Speed
from validation.comparison.verdict import (
    ALLOWANCE,
    FALSE_AGREEMENT,
    FALSE_ALARM,
    ROUNDING,
    Verdict,
    judge_ratio,
)
from validation.reporting.statistics import Measured, mean

_PLAIN = Sgd(batch_size=None)
_EARLY = 10.0
"""The fit uses steps until Σ η·Φ(1) reaches this, before finite width has had much time to act."""
_BIAS_PER_VARIANCE = 1.5
_BIAS_PER_MOVEMENT = 3.0
_LARGEST_BIAS = 0.5
"""Beyond this relative bias the kernel has changed too much for a rate to say anything."""
_NOISIEST_SHARE = 0.1
"""Over a larger standard error the decay is far from straight, and the fit's error is wrong."""
_LEAST_LUCK = 0.5
"""Twins that learn less of a degree than this, over the mean, have missed its rare samples."""


@dataclass(frozen=True)
class Rate:
    """One degree's measured rate, against the kernel under test and the paper's whole kernel."""

    degree: int
    observed: float
    """NaN where the degree is lost in the noise of the others."""
    margin: float
    """The half-width of the 95% interval. It is NaN where the runs cannot give one."""
    eigenvalue: float
    verdict: Verdict
    paper_eigenvalue: float
    paper_verdict: Verdict


@dataclass(frozen=True)
class _Fit:
    """A fitted rate, and all that limits what it can show."""

    rate: Measured
    tests: int
    elapsed: float
    """The optimiser's `travel` over the fit, which is Σ η without momentum."""
    luck: float
    """What the twins learned of this degree, over the mean for all draws of the samples."""
    bias: float
    """The relative shift that finite width may cause."""
    leak: float
    """The absolute shift that finite width may cause, by way of the other degrees."""

    def judge(self, eigenvalue: float) -> Verdict:
        if self.bias > _LARGEST_BIAS:
            return Verdict.INCONCLUSIVE
        shift = self.bias * eigenvalue + self.leak
        to_differ = self.rate.margin(FALSE_ALARM / self.tests) + shift + ROUNDING / self.elapsed
        to_agree = self.rate.margin(2 * FALSE_AGREEMENT) + shift
        gap = self.rate.value - eigenvalue
        if eigenvalue == 0:
            if abs(gap) > to_differ:
                return Verdict.DISAGREES
            still = abs(gap) + to_agree < ALLOWANCE / self.elapsed
            return Verdict.AGREES if still else Verdict.INCONCLUSIVE
        if abs(gap) > to_differ + ALLOWANCE * eigenvalue:
            return Verdict.DISAGREES
        if self.luck < _LEAST_LUCK:
            return Verdict.INCONCLUSIVE
        # A rival would have opened a gap only in proportion to what the samples taught.
        unit = eigenvalue * min(1.0, self.luck)
        return judge_ratio(1 + gap / unit, to_differ=math.inf, to_agree=to_agree / unit)


def fitting_steps(problem: Problem, simulation: Simulation) -> Array:
    """Choose the paired steps that rates are fitted on. They do not depend on the outcome."""
    reach = _EARLY / problem.whole_kernel.trace
    paired = last_paired_step(problem, simulation)
    candidates = np.arange(1, paired + 1)
    travelled = problem.optimiser.travel(problem.step_sizes, candidates)
    last = candidates[max(0, bisect_left(travelled, reach) - 1)]
    return np.unique(np.ceil(last / np.array([8, 3, 1])).astype(int))


def fit_rate(
    remaining: Array,
    steps: Array,
    schedule: Schedule,
    guess: float = 0,
    optimiser: Optimiser = _PLAIN,
) -> Measured:
    """Fit β in E[remaining] = Π(1 - η_s β), or in its counterpart with momentum.

    Args:
        remaining: The share of one degree that is left, with shape (runs, steps).
        steps: The steps at which it was read.
        schedule: The step sizes η_s.
        guess: Where the search starts. A mode that overshoots can fit a second, smaller β.
        optimiser: What took the steps.

    Returns:
        β and its standard error. Both are NaN where the shares are too noisy to fit.
    """
    unknown, (average, noise, _) = Measured(math.nan, math.nan, len(remaining)), mean(remaining)
    if np.any(noise > _NOISIEST_SHARE):
        return unknown
    unit = 1 / max(optimiser.travel(schedule, steps)[-1], 1e-300)

    def misfit(fall: Array) -> Array:
        return np.asarray(
            optimiser.share_left(schedule, guess + fall * unit, steps)[:, 0] - average
        )

    # The default tolerance would take a learned share below 1e-8 for none at all.
    fit = least_squares(misfit, [0.0], gtol=1e-15)
    slope = fit.jac[:, 0]
    if slope @ slope == 0:
        return unknown
    influence = remaining @ slope / (slope @ slope)
    return Measured(
        float(guess + fit.x[0] * unit), float(mean(influence).stderr * unit), len(remaining)
    )


def measure_rates(theory: Problem, twins: Twins, speed: Speed) -> list[Rate]:
    """Fit the rate of each of the target's main degrees.

    A twin's mean learned share is known. Adding each run's lead over its twin to that mean
    estimates the run's own mean share, without the luck of the draw.

    Args:
        theory: The problem, with the kernel under test.
        twins: The runs and their twins, at the `fitting_steps`.
        speed: The runs' starting speed, whose spread shows how narrow the networks are.

    Returns:
        A record for each degree. Data, and targets whose parts are unknown, have none.
    """
    degrees = measured_degrees(theory)
    if not degrees:
        return []
    own = {degree: theory.dynamics.eigenvalue(degree) for degree in degrees}
    whole = {degree: theory.whole_dynamics.eigenvalue(degree) for degree in degrees}
    optimiser, schedule, steps = theory.optimiser, theory.step_sizes, twins.steps
    elapsed = max(float(optimiser.travel(schedule, steps)[-1]), 1e-300)
    movement = float(twins.movement[:, -1].mean())
    bias = _BIAS_PER_VARIANCE * speed.relative_variance + _BIAS_PER_MOVEMENT * movement
    change = math.sqrt(np.mean(twins.network[:, -1] ** 2))
    network_shares, twin_shares = (
        np.einsum("rdp,rsp->drs", twins.regressions, changes)
        for changes in (twins.network, twins.twin)
    )

    rates = []
    for degree, network, twin in zip(degrees, network_shares, twin_shares, strict=True):
        expected = 1 - optimiser.share_left(schedule, own[degree], steps)[:, 0]
        fit = _Fit(
            rate=fit_rate(1 - expected - (network - twin), steps, schedule, own[degree], optimiser),
            tests=len(degrees),
            elapsed=elapsed,
            luck=twin[:, -1].mean() / expected[-1] if expected[-1] > 0 else 1.0,
            bias=bias,
            leak=movement
            * change
            / math.sqrt(theory.domain.require_degrees().energies[degree])
            / elapsed,
        )
        verdict = fit.judge(own[degree])
        informed = fit.luck >= _LEAST_LUCK or verdict == Verdict.DISAGREES
        rates.append(
            Rate(
                degree=degree,
                observed=fit.rate.value,
                margin=float(fit.rate.margin()) if informed else math.nan,
                eigenvalue=float(own[degree]),
                verdict=verdict,
                paper_eigenvalue=float(whole[degree]),
                paper_verdict=fit.judge(whole[degree]),
            )
        )
    return rates
