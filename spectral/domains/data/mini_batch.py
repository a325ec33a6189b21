"""SGD on a data set, with each batch's rows drawn with replacement."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from spectral.arrays import Array
from spectral.domains.data.basis import GramBasis
from spectral.domains.data.dynamics import DataDynamics
from spectral.domains.data.full_batch import FullBatchDynamics
from spectral.domains.data.sampling.moments import SecondMoments
from spectral.domains.data.sampling.stability import ALL_MODES, LEADING_MODES_ERROR, stable_step
from spectral.dynamics.base import Dynamics
from spectral.dynamics.optimiser import sgd
from spectral.dynamics.schedule import Schedule

_BLOCK = 2**16
_CURVES_KEPT = 1024
_LOOK_AHEAD, _SKETCH_MARGIN, _END_RATIO = 1.5, 1.03, 1.08


class MiniBatchDynamics(DataDynamics):
    """The error on the data's own points: exact where that is cheap, and otherwise checked."""

    unresolved = (
        "On this data the mini-batch curve rests on the noise of a few isolated points, which "
        "cannot be resolved. Use a smaller step size, a larger batch, or fewer points."
    )

    def __init__(
        self, basis: GramBasis, batch_size: int, noise: float, momentum: float = 0.0
    ) -> None:
        super().__init__(basis, sgd(batch_size, momentum))
        self.batch_size, self.noise = batch_size, noise
        # Each output has label noise of its own.
        moments = SecondMoments(basis, batch_size, noise * math.sqrt(basis.data.outputs), momentum)
        # A plan asks for the same curves many times.
        self.follow = lru_cache(_CURVES_KEPT)(moments.follow)
        self.settle = lru_cache(_CURVES_KEPT)(moments.floor)
        self._sketch = lru_cache(_CURVES_KEPT)(moments.sketch)

    def __reduce__(self) -> tuple[type[MiniBatchDynamics], tuple[GramBasis, int, float, float]]:
        return MiniBatchDynamics, (self.basis, self.batch_size, self.noise, self.optimiser.momentum)

    def resampled(self, batch_size: int, noise: float) -> Dynamics:
        return MiniBatchDynamics(self.basis, batch_size, noise, self.optimiser.momentum)

    def curve(self, schedule: Schedule, steps: Array) -> Array:
        return self.follow(schedule, int(steps[-1])).curve.at(steps)

    def reached(self, schedule: Schedule, steps: Array, level: float) -> Array:
        """Check the curve no further than needed, since small errors are the dearest to resolve.

        Sampling only ever adds to the full batch's error, so the search starts where that crosses.
        """
        full_batch = FullBatchDynamics(self.basis, self.optimiser.momentum)
        marks = full_batch.reached(schedule, steps, level)
        if not marks.any():
            return marks
        earliest = max(1, steps[marks.argmax()])
        marks = _marks(partial(self.sketch, schedule), steps, level, _LOOK_AHEAD * earliest)
        likely = max(1, steps[marks.argmax()] if marks.any() else steps[-1])
        return _marks(partial(self.curve, schedule), steps, level, _SKETCH_MARGIN * likely)

    def sketch(self, schedule: Schedule, steps: Array) -> Array:
        return self._sketch(schedule, int(steps[-1])).at(steps)

    def _stretch(self, schedule: Schedule, first: int, end: int) -> Iterator[tuple[int, Array]]:
        for low in range(first, end, _BLOCK):
            steps = np.append(np.arange(low, min(low + _BLOCK, end)), end - 1)
            yield low, self.curve(schedule, steps)[:-1]

    def stable_lr(self) -> float:
        return self._stable_lr

    def stable_lr_error(self) -> float:
        exact = self._limit_is_plain or len(self.basis.data.points) <= ALL_MODES
        return 0.0 if exact else LEADING_MODES_ERROR * self._stable_lr

    @property
    def _limit_is_plain(self) -> bool:
        return self.batch_size == 1 and not self.optimiser.momentum

    @cached_property
    def _stable_lr(self) -> float:
        if self._limit_is_plain:
            return 2 / self.basis.kernel.trace
        return stable_step(self.basis, self.batch_size, self.optimiser.momentum)

    def floor(self, lr: float) -> float:
        if self.noise == 0 and self.never_learned() == 0:
            return 0.0
        return self.settle(lr)[0]

    def extremes(self) -> Sequence[Dynamics]:
        return [_Doubted(self)]


def _marks(curve: Callable[[Array], Array], steps: Array, level: float, last: float) -> Array:
    """Mark the steps up to `last` that reach a level, and look further only while none does."""
    marks = np.zeros(len(steps), bool)
    while True:
        near = steps <= last
        # A search closes in on one step. With its end rounded up, one curve serves every round.
        end = _END_RATIO ** math.ceil(math.log(min(last, _SKETCH_MARGIN * steps[-1]), _END_RATIO))
        marks[near] = curve(np.append(steps[near], math.ceil(end)))[:-1] <= level
        if marks.any() or near.all():
            return marks
        last *= _LOOK_AHEAD**2


class _Doubted(MiniBatchDynamics):
    """The same dynamics, with every answer moved up by its own estimated error."""

    def __init__(self, original: MiniBatchDynamics) -> None:
        vars(self).update(vars(original))

    def curve(self, schedule: Schedule, steps: Array) -> Array:
        checked = self.follow(schedule, int(steps[-1]))
        return np.asarray(checked.curve.at(steps) + checked.doubt(steps))

    def floor(self, lr: float) -> float:
        return sum(self.settle(lr)) if super().floor(lr) else 0.0
