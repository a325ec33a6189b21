"""The error of mini-batch SGD on data, from the second moments of its residual.

The exact recursion, which `grouped_moments` states, costs n³ a step. Where that is too much, the
grouped one is refined until two resolutions in a row agree on the curve that was asked for.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array
from spectral.domains.data.basis import GramBasis
from spectral.domains.data.grouped_moments import GroupedMoments, group_moments
from spectral.domains.data.point_groups import group_points, point_profiles
from spectral.domains.data.strides import strides
from spectral.dynamics.schedule import Schedule
from spectral.errors import InputError
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar


class Resolution(NamedTuple):
    """How finely points are grouped, decay rates are pooled, and steps are followed."""

    groups: int
    pool_ratio: float
    bend: float


_RESOLUTIONS = (
    Resolution(12, 1.3, 1e-3),
    Resolution(32, 1.15, 3e-4),
    Resolution(80, 1.08, 1e-4),
    Resolution(200, 1.05, 4e-5),
)
_SKETCH = _RESOLUTIONS[1]._replace(bend=3e-3)
_AGREEMENT = 0.01
"""Two resolutions must give mean squared errors that differ by less than this share."""
_NEGLIGIBLE = 1e-10
"""They need not agree below this share of the starting mean squared error."""
_LEAST_DOUBT = 2e-3
"""The error that is stated even where two resolutions happen to agree more closely."""
_CHEAP_WORK, _AFFORDABLE_WORK = 2e9, 1e12
"""Limits on n³·steps: up to which the exact recursion comes first, and is the last resort."""
_SMALLEST_STEP_WORK = 80**3
"""Below this size a step's time is Python's own."""
_BLOWN_UP = 1e100


class Curve(NamedTuple):
    """Mean squared errors at some steps, between which their logarithm is nearly straight."""

    steps: Array
    errors: Array

    @classmethod
    def through(cls, knots: Iterable[tuple[int, float]]) -> Curve:
        """Collect pairs of a step and its error."""
        steps, errors = zip(*knots, strict=True)
        return cls(np.array(steps), np.array(errors))

    def at(self, steps: Array) -> Array:
        """Interpolate."""
        logs = np.log(np.maximum(self.errors, np.finfo(float).tiny))
        return np.asarray(np.exp(np.interp(steps, self.steps, logs)))


class Checked(NamedTuple):
    """A curve, and the coarser one that it was checked by. An exact curve has none."""

    curve: Curve
    coarser: Curve | None

    def doubt(self, steps: Array) -> Array:
        """Estimate the curve's own error."""
        if self.coarser is None:
            return np.zeros(len(steps))
        errors = self.curve.at(steps)
        least = _LEAST_DOUBT * errors * (steps > 0)
        return np.asarray(np.maximum(np.abs(errors - self.coarser.at(steps)) * (steps > 0), least))


class SecondMoments:
    """One data set, batch size and label noise, at every resolution that has been needed."""

    def __init__(self, basis: GramBasis, batch_size: int, noise: float) -> None:
        self.basis, self.sampling, self.noise = basis, 1 / batch_size, noise
        self._models: dict[int, GroupedMoments] = {}

    def follow(self, schedule: Schedule, last: int) -> Checked:
        """Give the curve up to a step, or refuse it."""
        work = max(len(self.basis.data.points) ** 3, _SMALLEST_STEP_WORK) * last
        if work > _CHEAP_WORK:
            curves = (self._grouped(resolution, schedule, last) for resolution in _RESOLUTIONS)
            for coarser, finer in pairwise(curves):
                if _agree(coarser, finer, last):
                    return Checked(finer, coarser)
        if work > _AFFORDABLE_WORK:
            raise InputError(
                "The mini-batch curve on this data cannot be predicted to 2% for so many steps. "
                "Use fewer steps, a smaller step size, or the full batch."
            )
        return Checked(Curve.through(self._exact(schedule, last)), None)

    def sketch(self, schedule: Schedule, last: int) -> Curve:
        """Give the curve quickly, with no check."""
        return self._grouped(_SKETCH, schedule, last)

    def floor(self, lr: float) -> tuple[float, float]:
        """Give the error that a constant step settles at, and an estimate of that one's error."""
        floors = (self._model(each).floor(lr, self.sampling, self.noise) for each in _RESOLUTIONS)
        for coarser, finer in pairwise(floors):
            gap = 0.0 if finer == coarser else abs(finer - coarser)
            if gap <= _AGREEMENT * coarser:
                break
        return finer, max(gap, _LEAST_DOUBT * finer)

    def _grouped(self, resolution: Resolution, schedule: Schedule, last: int) -> Curve:
        model = self._model(resolution)
        return Curve.through(
            strides(model, schedule, self.sampling, self.noise, last, resolution.bend)
        )

    def _model(self, resolution: Resolution) -> GroupedMoments:
        if resolution.groups not in self._models:
            groups = group_points(*self._profiles, resolution.groups)
            self._models[resolution.groups] = group_moments(
                *self.basis.eigenpairs, self.basis.start_moments, groups, resolution.pool_ratio
            )
        return self._models[resolution.groups]

    @cached_property
    def _profiles(self) -> tuple[Array, Array]:
        return point_profiles(*self.basis.eigenpairs, self.basis.label_parts)

    def _exact(self, schedule: Schedule, last: int) -> Iterator[tuple[int, float]]:
        values, vectors = self.basis.eigenpairs
        sums, products = np.add.outer(values, values), np.outer(values, values)
        moments = self.basis.start_moments
        yield 0, float(moments.trace())
        rates = progress_bar(schedule.rates(0, last).tolist(), desc="Predicting", shown=True)
        for step, lr in enumerate(rates, start=1):
            stop_if_cancelled()
            squares = len(values) * np.einsum("ia,ia->i", vectors @ moments, vectors)
            drive = (vectors.T * (squares + self.noise**2)) @ vectors
            second = (1 - self.sampling) * moments + self.sampling * drive
            moments = moments * (1 - lr * sums) + lr**2 * products * second
            error = float(moments.trace())
            if not error < _BLOWN_UP * (self.basis.modes.energies.sum() + self.noise**2):
                yield step, math.inf
                return
            yield step, error


def _agree(coarser: Curve, finer: Curve, last: int) -> bool:
    """Compare along the whole way, since two curves can cross at any one step."""
    steps = np.append(finer.steps[finer.steps < last], last)
    errors, others = finer.at(steps), coarser.at(steps)
    if min(errors[-1], others[-1]) > _BLOWN_UP * errors[0]:
        return True
    return bool(np.all(np.abs(errors - others) <= _AGREEMENT * (errors + _NEGLIGIBLE * errors[0])))
