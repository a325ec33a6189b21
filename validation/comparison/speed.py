"""How fast the runs start to learn, as a multiple of their twins' speed.

Each run is read at the first step at which it has visibly moved. Its kernel has had no time to
change by then, so the mean speed tests the kernel at any width, for any target.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from network import Runs, Simulation
from spectral import limits
from spectral.arrays import Array
from validation.comparison.pairing import RIVAL_FACTOR, Twins, last_paired_step, weight_count
from validation.comparison.verdict import (
    ALLOWANCE,
    FALSE_AGREEMENT,
    FALSE_ALARM,
    Remedy,
    Verdict,
    judge_ratio,
    runs_needed,
)
from validation.reporting.statistics import Measured, normal_quantile

_BIAS_PER_VARIANCE = 0.25
"""A starting kernel's bias and its variance over runs both fall as 1/width."""
_BIAS_PER_MOVEMENT = 0.5
_TOLERABLE_BIAS = 0.1
"""With more bias than this, a wider network helps more than further runs."""
_TYPICAL_SPREAD, _TYPICAL_RUNS = 1.5, 4
"""Advice assumes this multiple of the least spread, with the weight of this many runs."""
_UNMISTAKABLE = 30
"""A network that moves by this many times its rounding has moved, whatever its twin did."""


@dataclass(frozen=True)
class Speed:
    """The mean speed of the runs that have moved. It is 1 if the kernel is the network's."""

    value: float
    runs: int
    """How many runs have moved. One that has met only labels near 0 is no evidence."""
    spread: float
    """The standard deviation over runs. The samples cancel, so it is all due to finite width."""
    least_spread: float
    """√(depth/width), which stands in where few runs happen to lie close together."""
    movement: float
    """The mean `Twins.movement` when the runs were read."""

    @property
    def relative_variance(self) -> float:
        """How much the starting kernel varies from run to run."""
        # A kernel under test that is too small scales up the speed and its spread alike.
        return float(np.fmax(self.spread / max(1, self.value), self.least_spread) ** 2)

    @property
    def bias(self) -> float:
        """How far finite width may have shifted the mean. More runs do not shrink it."""
        relative = _BIAS_PER_VARIANCE * self.relative_variance + _BIAS_PER_MOVEMENT * self.movement
        return relative * max(1, self.value)

    def margin(self, chance: float = 0.05) -> float:
        """Give the half-width of an interval that misses with this chance, or NaN for one run."""
        if self.runs < 2:
            return math.nan
        student = Measured(self.value, self.spread, self.runs).margin(chance)
        return float(max(student, normal_quantile(chance) * self.least_spread) / self.runs**0.5)

    @property
    def verdict(self) -> Verdict:
        """Whether the speed differs from 1, rules out both rival kernels, or does neither."""
        # Speeds are skewed, so runs that are slow by chance also lie too close together.
        rescaled = replace(self, spread=self.spread / min(max(self.value, 1 / RIVAL_FACTOR), 1))
        return judge_ratio(
            self.value,
            to_differ=rescaled.margin(FALSE_ALARM) + self.bias,
            to_agree=self.margin(2 * FALSE_AGREEMENT) + self.bias + ALLOWANCE,
        )


def measure_speed(runs: Runs, twins: Twins) -> Speed:
    """Place each run between its twins under the kernel and under the two rivals.

    Args:
        runs: The trained networks.
        twins: Their twins, at the steps at which a run may be read.

    Returns:
        The mean over the runs that have moved, which is NaN if none has.
    """
    problem, simulation = runs.problem, runs.simulation
    least_spread = math.sqrt(problem.architecture.depth / simulation.width)
    moved = _has_moved(runs, twins)
    chosen = np.flatnonzero(moved.any(axis=1))
    if not len(chosen):
        return Speed(math.nan, 0, math.nan, least_spread, 0.0)

    first = chosen, moved[chosen].argmax(axis=1)
    gap = twins.network[first] - twins.twin[first]
    up = _share_of_way(gap, twins.faster[first] - twins.twin[first])
    down = _share_of_way(gap, twins.slower[first] - twins.twin[first])
    speeds = np.where(up > down, 1 + up * (RIVAL_FACTOR - 1), 1 - down * (1 - 1 / RIVAL_FACTOR))
    return Speed(
        value=float(speeds.mean()),
        runs=len(speeds),
        spread=float(speeds.std(ddof=1)) if len(speeds) > 1 else math.nan,
        least_spread=least_spread,
        movement=float(twins.movement[first].mean()),
    )


def _share_of_way(gap: Array, way: Array) -> Array:
    return np.asarray(np.sum(gap * way, axis=1) / np.sum(way * way, axis=1))


def _has_moved(runs: Runs, twins: Twins) -> Array:
    """Mark each run and step at which the rivals differ by more than the weights' rounding."""
    weights = weight_count(runs.problem, runs.simulation)
    rounding = np.finfo(runs.dtype).eps * math.sqrt(weights * runs.problem.training_kernel.trace)
    with np.errstate(all="ignore"):
        apart = np.minimum(_size(twins.faster - twins.twin), _size(twins.slower - twins.twin))
    unmistakable = (_size(twins.network) > _UNMISTAKABLE * rounding) & (apart > 0)
    return np.asarray(np.isfinite(apart) & ((apart > rounding) | unmistakable))


def _size(changes: Array) -> Array:
    return np.asarray(np.sqrt(np.mean(changes**2, axis=2)))


def speed_remedy(speed: Speed, runs: Runs) -> Remedy:
    """Say what would settle an inconclusive speed.

    Args:
        speed: The measurement.
        runs: The runs that it came from.

    Returns:
        More steps or runs where too few runs have moved, a width where finite width may have
        biased the speed, and the runs that would decide.
    """
    problem, simulation = runs.problem, runs.simulation
    if 2 * speed.runs < simulation.runs:
        longer = replace(problem, steps=min(10 * problem.steps, problem.step_sizes.length(10**4)))
        if last_paired_step(longer, simulation) >= 2 * problem.steps:
            return Remedy(steps=last_paired_step(longer, simulation))
    if not speed.runs:
        return Remedy(runs=min(max(10 * simulation.runs, Simulation.runs), limits.RUNS))

    # A speed that is 1 within its error will probably move towards 1 as runs are added.
    value = speed.value if abs(speed.value - 1) > speed.margin() + speed.bias else 1.0
    expected, factor = replace(speed, value=value, spread=_likely_spread(speed)), 1
    while expected.bias > _TOLERABLE_BIAS * max(1, value):
        expected, factor = _twice_as_wide(expected), 2 * factor

    def settles(count: int) -> bool:
        # Half of the runs should already do, since the next mean will be as random as this one.
        useful = count * speed.runs // (2 * simulation.runs)
        return replace(expected, runs=useful).verdict != Verdict.INCONCLUSIVE

    width = factor * simulation.width if factor > 1 else None
    if width and settles(simulation.runs):
        return Remedy(width=width)
    return Remedy(runs=runs_needed(settles, simulation.runs), width=width)


def _likely_spread(speed: Speed) -> float:
    """Pool the measured spread with a typical one, since a few runs measure it poorly."""
    measured = (speed.runs - 1) * np.nan_to_num(speed.spread) ** 2
    typical = _TYPICAL_RUNS * (_TYPICAL_SPREAD * speed.least_spread) ** 2
    return math.sqrt((measured + typical) / (speed.runs - 1 + _TYPICAL_RUNS))


def _twice_as_wide(speed: Speed) -> Speed:
    return replace(
        speed,
        spread=speed.spread / math.sqrt(2),
        least_spread=speed.least_spread / math.sqrt(2),
        movement=speed.movement / math.sqrt(2),
    )
