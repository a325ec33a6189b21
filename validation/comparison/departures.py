"""Where the runs' error leaves a curve, by a test that rare samples cannot fool.

The spread over runs says nothing about samples that no run has met. So the margin is never less
than the luck that the labels' kurtosis allows. All gaps are logarithms of ratios of errors.
"""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from network import Runs
from spectral import Problem
from spectral.arrays import Array
from validation.comparison.pairing import Twins
from validation.comparison.verdict import ALLOWANCE, ROUNDING
from validation.reporting.statistics import Measured, mean, normal_quantile

_CHANCE = 0.01
"""The chance that sampling alone shows a departure at any of a curve's checkpoints."""
_NEGLIGIBLE = 0.01
"""Errors within this share of each other count as equal."""
_LARGE_GAP = math.log(1.25)
"""An error this far from the curve stands in the way of agreement, even if it is not yet clear."""
_KURTOSIS_POINTS, _KURTOSIS_FLOATS = 20_000, 2**22
_TINY = 1e-150


class BoundStatus(StrEnum):
    """Whether the runs stay below a bound."""

    HOLDS = "holds"
    EXCEEDED = "exceeded"
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class Bound:
    """The outcome for one bound, and the first step at which the runs lie above it."""

    status: BoundStatus
    step: int | None


@dataclass(frozen=True)
class Gaps:
    """An observed error against a curve, with an entry for each checkpoint."""

    observed: Measured
    curve: Array
    luck: Array
    """The variance of the logarithm of one run's squared error, as from `luck_of_draw`."""
    curve_stderr: Array
    """The standard error of a curve that is itself an estimate."""

    @property
    def size(self) -> Array:
        """log(observed/curve)."""
        return _log(np.nan_to_num(self.observed.value)) - _log(self.curve)

    @property
    def slack(self) -> Array:
        """The gap that does not count, however many runs show it."""
        unsure = normal_quantile(self._chance) * self.curve_stderr + ROUNDING
        rate = ALLOWANCE * np.abs(_log(self.curve))
        return np.asarray(rate + _NEGLIGIBLE + np.log1p(unsure / np.exp(_log(self.curve))))

    @property
    def suspect(self) -> Array:
        """+1 above the curve, -1 below it, or 0, if the spread over runs is taken on trust."""
        spread = np.nan_to_num(self.observed.stderr / self.observed.value)
        return self._beyond(normal_quantile(self._chance) * spread)

    @property
    def clear(self) -> Array:
        """As `suspect`, but allowing for few runs and for samples that they have not met."""
        student = self.observed.margin(self._chance) / self.observed.value
        lognormal = np.sqrt(np.expm1(np.minimum(self.luck, 100)) / self.observed.runs) / 2
        unmet = normal_quantile(self._chance) * lognormal
        # By Markov's inequality, no luck lifts a mean square far above its expectation.
        unmet = np.where(self.size > 0, np.minimum(unmet, -np.log(self._chance) / 2), unmet)
        return self._beyond(np.maximum(student, unmet))

    @property
    def has_large_gap(self) -> bool:
        """Whether the runs lie far from the curve, by more than their spread would explain."""
        return bool(np.any((self.suspect != 0) & (np.abs(self.size) > _LARGE_GAP)))

    def with_runs(self, runs: int) -> Gaps:
        """Give the gaps that this many runs would show, if the mean stayed as it is."""
        value, stderr, now = self.observed
        return replace(self, observed=Measured(value, stderr * (now / runs) ** 0.5, runs))

    @property
    def _chance(self) -> float:
        return _CHANCE / len(self.curve)

    def _beyond(self, margin: Array) -> Array:
        return np.asarray(np.sign(self.size) * (np.abs(self.size) > margin + self.slack))


def _log(values: Array) -> Array:
    return np.asarray(np.log(np.maximum(np.abs(values), _TINY)))


def luck_of_draw(runs: Runs, curve: Array) -> Array:
    """Estimate how much one run's error depends on which points it drew.

    With κ the labels' kurtosis, about one point in κ carries the target's energy. So n points
    give a mean square, or a rate of learning, with a relative variance of about κ/n.

    Args:
        runs: The trained networks.
        curve: The predicted error at their checkpoints.

    Returns:
        At each checkpoint, the variance of the logarithm of the squared error over its start.
    """
    problem, outputs = runs.problem, runs.records["outputs"]
    changes = (outputs - outputs[:, :1]).reshape(*outputs.shape[:2], -1)
    moved = np.sqrt(np.mean(changes**2, axis=(0, 2)) / _start_energy(problem))
    # Learning and the noise of SGD can cancel in the curve, but each has its own luck.
    fall = (2 * np.maximum(np.abs(_log(curve)), np.minimum(moved, 0.5))) ** 2
    shares = np.zeros(len(curve))
    if problem.batch_size is not None:
        shares += fall / np.maximum(1.0, runs.steps * float(problem.batch_size))
    if problem.domain.size is None:
        shares += np.minimum(fall, 1) / runs.simulation.test_points
    return _kurtosis(problem) * shares


def _start_energy(problem: Problem) -> float:
    """Give the mean squared error of one output at step 0."""
    start = problem.start_kernel.trace if problem.start_kernel else 0
    return float(problem.target.energy / problem.domain.outputs + start)


def _kurtosis(problem: Problem) -> float:
    """Give E y⁴/(E y²)², exactly on data and from a fixed sample on the sphere."""
    if problem.domain.size is not None:
        labels = problem.domain.everything()[1].reshape(problem.domain.size, -1)
        squares = np.sum(labels**2, axis=1) / problem.target.energy
        return float(np.mean(squares**2))
    size = max(100, min(_KURTOSIS_POINTS, _KURTOSIS_FLOATS // problem.dim))
    squares = problem.domain.draw(size, np.random.default_rng(0))[1] ** 2 / problem.target.energy
    # If this sample has itself missed the energy, κ is large enough to make that a 3σ event.
    missed = size * (1 - squares.mean()) ** 2 / 9
    return float(max(np.mean(squares**2), missed))


def paired_error(problem: Problem, twins: Twins, curve: Array) -> Measured:
    """Estimate the runs' error as the predicted one plus their excess over their twins.

    Args:
        problem: What the runs learned.
        twins: The runs and their twins, at the first checkpoints.
        curve: The twins' mean error over its start, at all checkpoints.

    Returns:
        The error over its start at all checkpoints. Beyond the twins it is the curve, with a
        standard error of NaN.
    """
    network, twin = (
        np.mean((twins.start_errors[:, None] - changes) ** 2, axis=2)
        for changes in (twins.network, twins.twin)
    )
    excess = mean((network - twin) / _start_energy(problem))
    unpaired = (0, len(curve) - len(twins.steps))
    squared = curve**2 + np.pad(excess.value, unpaired)
    # Unlucky twins can lag by more than the whole mean error, which leaves no estimate.
    value = np.sqrt(np.where(squared > 0, squared, curve**2))
    stderr = np.pad(excess.stderr, unpaired, constant_values=np.nan)
    return Measured(value, stderr / (2 * np.maximum(value, _TINY)), excess.runs)


def parting_index(gaps: Gaps) -> int | None:
    """Find the checkpoint at which the first clear gap began, if there is one."""
    clear, suspect = gaps.clear, gaps.suspect
    if not clear.any():
        return None
    index = int(np.abs(clear).argmax())
    side = clear[index]
    while index > 1 and suspect[index - 1] == side:
        index -= 1
    return index


def judge_bound(gaps: Gaps, steps: Array) -> Bound:
    """Say whether the runs stay below the curve of `gaps`, which is a bound at these steps."""
    above = gaps.suspect > 0
    if not above.any():
        return Bound(BoundStatus.HOLDS, None)
    status = BoundStatus.EXCEEDED if (gaps.clear > 0).any() else BoundStatus.UNCLEAR
    return Bound(status, int(steps[above.argmax()]))
