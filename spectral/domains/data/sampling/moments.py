"""The error of mini-batch SGD on data, from the second moments of its residual.

The exact recursion, which `grouped_moments` states, costs n³ a step. Where that is too much, the
grouped one is refined until two resolutions in a row agree on the curve that was asked for.
"""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array
from spectral.domains.data.basis import GramBasis
from spectral.domains.data.sampling.momentum import exact_steps, momentum_strides
from spectral.domains.data.sampling.resolutions import Models, Resolution
from spectral.domains.data.sampling.strides import strides
from spectral.dynamics.optimiser import sgd
from spectral.dynamics.schedule import Schedule
from spectral.errors import InputError
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar

_RESOLUTIONS = (
    Resolution(12, 1.3, 1e-3, 8, shifted=True),
    Resolution(32, 1.15, 3e-4, 16),
    Resolution(80, 1.08, 1e-4, 48, shifted=True),
    Resolution(200, 1.05, 4e-5, 128),
)
_SKETCH = _RESOLUTIONS[1]._replace(bend=3e-3)
_AGREEMENT = 0.01
"""Two resolutions must give mean squared errors that differ by less than this share."""
_NEGLIGIBLE = 1e-10
"""They need not agree below this share of the starting mean squared error."""
_LEAST_DOUBT = 2e-3
"""The error that is stated even where two resolutions happen to agree more closely."""
_UNSETTLED_MARGIN = 2.0
"""Where no resolution passes its checks, their differences fall short of the true error."""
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
    """A curve, and the others that it was checked by. An exact curve has none."""

    curve: Curve
    others: tuple[Curve, ...] = ()
    margin: float = 1.0

    def doubt(self, steps: Array) -> Array:
        """Estimate the curve's own error."""
        errors, total = self.curve.at(steps), np.zeros(len(steps))
        for other in self.others:
            total += np.maximum(np.abs(errors - other.at(steps)), _LEAST_DOUBT * errors)
        return np.asarray(self.margin * total * (steps > 0))


class SecondMoments:
    """One data set, batch size and label noise, at every resolution that has been needed."""

    def __init__(
        self, basis: GramBasis, batch_size: int, noise: float, momentum: float = 0.0
    ) -> None:
        self.momentum, self._optimiser = momentum, sgd(batch_size, momentum)
        self.basis, self.sampling, self.noise = basis, 1 / batch_size, noise
        self._models = Models(basis)

    def follow(self, schedule: Schedule, last: int) -> Checked:
        """Give the curve up to a step, or refuse it."""
        work = max(len(self.basis.data.points) ** 3, _SMALLEST_STEP_WORK) * last
        if work > _CHEAP_WORK or not self.basis.is_whole:
            for coarser, finer in pairwise(_RESOLUTIONS):
                checked = self._checked(coarser, finer, schedule, last)
                if all(_agree(other, checked.curve, last) for other in checked.others):
                    return checked
            if self.basis.diagonalise():
                return self.follow(schedule, last)
            if not self.basis.is_whole:
                return checked._replace(margin=_UNSETTLED_MARGIN)
        if work > _AFFORDABLE_WORK:
            raise InputError(
                "The mini-batch curve on this data cannot be predicted to 2% for so many steps. "
                "Use fewer steps, a smaller step size, or the full batch."
            )
        return Checked(Curve.through(self._exact(schedule, last)))

    def sketch(self, schedule: Schedule, last: int) -> Curve:
        """Give the curve quickly, with no check."""
        return self._grouped(_SKETCH, schedule, last)

    def floor(self, lr: float) -> tuple[float, float]:
        """Give the error that a constant step settles at, and an estimate of that one's error."""
        floors = (
            self._models.get(each, 0.0).floor(lr, self.sampling, self.noise, self.momentum)
            for each in _RESOLUTIONS
        )
        for coarser, finer in pairwise(floors):
            gap = 0.0 if finer == coarser else abs(finer - coarser)
            if gap <= _AGREEMENT * coarser:
                break
        return finer, max(gap, _LEAST_DOUBT * finer)

    def _checked(
        self, coarser: Resolution, finer: Resolution, schedule: Schedule, last: int
    ) -> Checked:
        """Give the finer resolution's curve, beside the coarser one's and other stand-ins' curves.

        A stand-in blurs which points its eigenvectors live on. That shows after several passes
        over the data at a large step, long after their total noise is right.
        """
        follow = partial(self._grouped, schedule=schedule, last=last)
        while True:
            curve = follow(finer)
            if self.basis.is_whole:
                return Checked(curve, (follow(coarser),))
            halved = follow(finer._replace(halved=True))
            if _agree(halved, curve, last) or not self.basis.refine_stand_ins():
                return Checked(curve, (follow(coarser), halved, follow(finer._replace(kept=True))))

    def _grouped(self, resolution: Resolution, schedule: Schedule, last: int) -> Curve:
        model = self._models.get(resolution, self._optimiser.horizon(schedule, last))
        if self.momentum:
            training = self.momentum, self.sampling, self.noise
            return Curve.through(
                momentum_strides(model, schedule, *training, last, resolution.bend)
            )
        return Curve.through(
            strides(model, schedule, self.sampling, self.noise, last, resolution.bend)
        )

    def _exact(self, schedule: Schedule, last: int) -> Iterator[tuple[int, float]]:
        values, vectors = self.basis.whole.values, self.basis.whole.vectors
        sums, products = np.add.outer(values, values), np.outer(values, values)
        moments = self.basis.start_moments

        def gradient_noise(moments: Array) -> Array:
            squares = len(values) * np.einsum("ia,ia->i", vectors @ moments, vectors)
            drive = (vectors.T * (squares + self.noise**2)) @ vectors
            return np.asarray(self.sampling * products * (drive - moments))

        with_momentum = exact_steps(values, moments, self.momentum, gradient_noise)
        yield 0, float(moments.trace())
        rates = progress_bar(schedule.rates(0, last).tolist(), desc="Predicting", shown=True)
        for step, lr in enumerate(rates, start=1):
            stop_if_cancelled()
            if self.momentum:
                moments = with_momentum(lr)
            else:
                kept = 1 - lr * sums + lr**2 * products
                moments = moments * kept + lr**2 * gradient_noise(moments)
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
