"""Step sizes through time, and what they do to one eigenvalue's mode."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from spectral import limits
from spectral.arrays import Array
from spectral.errors import InputError, unknown
from spectral.formulas.conversion import function_of
from spectral.formulas.formula import Formula
from spectral.numerics.arithmetic import FLOATS
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar

type ScheduleLike = str | Callable[[Array], ArrayLike]
"""A name, a formula in the step t, or a function of an array of steps."""
type Checkpoints = int | Iterable[int] | None
"""A count of even strides, a list of steps, or None for about fifteen well-spread steps."""

_NAMED = {"constant": "1", "inverse": "1/(t+1)"}
_RATES_AT_ONCE = 2**13
"""A product over steps takes this many at a time, which keeps its powers in cache."""
_RATES_TO_SCAN = 2**16
_TINY_PULL = 1e-5
"""A pull is η·λ, the share of a mode's error that one step removes."""
_SMALL_PULL = 0.01
_SERIES_TERMS = 8
"""This many terms give log(1 - η λ) to float64's precision, when η λ is below _SMALL_PULL."""


class Schedule:
    """η_t = lr·shape(t) for t = 0, 1, ...

    The shape is "constant", "inverse" for 1/(t+1), a formula in t, or a function of an array.
    """

    def __init__(self, lr: float, shape: ScheduleLike) -> None:
        self.lr = lr
        self.is_constant = shape == "constant"
        self._shape = _read_shape(shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schedule) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> tuple[float, int]:
        return self.lr, 0 if self.is_constant else id(self._shape)

    def _unchecked(self, start: int, stop: int) -> tuple[Array, Array]:
        """Give the step sizes, and the steps at which they are negative or not finite."""
        stop_if_cancelled()
        times = np.arange(start, stop, dtype=float)
        with np.errstate(all="ignore"):
            if isinstance(self._shape, Formula):
                factors = self._shape.evaluate({"t": times}, FLOATS)
            else:
                factors = self._shape(times)
            rates = self.lr * np.broadcast_to(factors, times.shape)
        return rates, start + np.flatnonzero(~(np.isfinite(rates) & (rates >= 0)))

    def rates(self, start: int, stop: int) -> Array:
        """Give η_t for start <= t < stop."""
        rates, faulty = self._unchecked(start, stop)
        if len(faulty):
            raise InputError(
                f"The schedule gives a negative or infinite step size at t = {faulty[0]}."
            )
        return rates

    def length(self, most: int) -> int:
        """Count the valid steps, up to `most`. A linear decay ends where it turns negative."""
        for start in range(0, most, _RATES_TO_SCAN):
            _, faulty = self._unchecked(start, min(start + _RATES_TO_SCAN, most))
            if len(faulty):
                return int(faulty[0])
        return most

    def elapsed(self, steps: ArrayLike) -> Array:
        """Give Σ_(s<t) η_s at each of the increasing steps t."""
        if self.is_constant:
            return self.lr * np.asarray(steps, dtype=float)
        spans = self.spans(steps, _RATES_TO_SCAN)
        return np.cumsum([sum(rates.sum() for rates in span) for span in spans])

    def contraction(self, eigenvalues: ArrayLike, steps: ArrayLike) -> Array:
        """Give Π_(s<t) (1 - η_s λ), with a row for each step and a column for each λ."""
        values = np.atleast_1d(np.asarray(eigenvalues, dtype=float))
        with np.errstate(over="ignore"):
            if self.is_constant:
                return _power(self.lr * values, np.asarray(steps)[:, None])
            product, rows = np.ones_like(values), []
            for span in self.spans(steps, _RATES_AT_ONCE):
                for rates in span:
                    product = product * _product(values, rates)
                rows.append(product)
        return np.array(rows)

    def pieces(self, start: int, stop: int, size: int) -> Iterator[Array]:
        """Yield η_t for start <= t < stop, `size` at a time, and show the progress."""
        with progress_bar(total=stop, initial=start, desc="Following the steps", shown=True) as bar:
            for first in range(start, stop, size):
                rates = self.rates(first, min(first + size, stop))
                yield rates
                bar.update(len(rates))

    def spans(self, steps: ArrayLike, size: int) -> Iterator[Iterator[Array]]:
        """For each step, yield the rates since the one before, in pieces."""
        start = 0
        for stop in np.asarray(steps).tolist():
            yield self.pieces(start, stop, size)
            start = stop


def _read_shape(shape: ScheduleLike) -> Formula | Callable[[Array], ArrayLike]:
    if callable(shape):
        return shape
    if not isinstance(shape, str):
        raise InputError(f"schedule must be a name, a formula in t or a function, not {shape!r}.")
    if shape.isidentifier() and shape not in (*_NAMED, "t"):
        raise unknown("schedule", shape, [*_NAMED, "a formula in t"])
    formula = function_of("t", _NAMED.get(shape, shape))
    assert formula is not None, "Only a Python function can lack a formula."
    return formula


def _power(pulls: Array, steps: Array) -> Array:
    """Give (1 - pull)^steps, also for a pull that would be lost when taken from 1."""
    small = np.abs(pulls) < _TINY_PULL
    through_logarithm = np.exp(steps * np.log1p(-np.where(small, pulls, 0)))
    return np.where(small, through_logarithm, (1 - pulls) ** steps)


def _product(eigenvalues: Array, rates: Array) -> Array:
    """Give Π (1 - η λ) over these steps, for each λ.

    Most modes barely move. Their logarithm is a short series in the sums of the steps' powers,
    which they all share.
    """
    largest = rates.max() or 1.0
    small = np.abs(eigenvalues) * largest < _SMALL_PULL
    product = np.empty_like(eigenvalues)
    product[~small] = [np.prod(1 - eigenvalue * rates) for eigenvalue in eigenvalues[~small]]
    series, powers = [0.0], np.ones_like(rates)
    for order in range(1, _SERIES_TERMS + 1):
        powers *= rates / largest
        series.append(-powers.sum() / order)
    product[small] = np.exp(polyval(eigenvalues[small] * largest, series))
    return product


def checkpoint_steps(steps: int, checkpoints: Checkpoints = None) -> Array:
    """Choose the steps to record: always 0 and the last.

    The default is 1, 2 and 5 times powers of ten, and ten even strides. A count gives that many
    even strides, and a list is used as it is.
    """
    if checkpoints is None:
        rounded = np.outer(10 ** np.arange(19), [1, 2, 5]).ravel()
        early = rounded[(rounded >= steps / 100) & (rounded <= steps / 4)]
        return np.union1d(early, checkpoint_steps(steps, 10))
    if isinstance(checkpoints, Iterable) and not isinstance(checkpoints, str):
        chosen = [limits.require_integer("A checkpoint", step, 0, steps) for step in checkpoints]
        return np.unique([0, *chosen, steps])
    count = limits.require_integer("checkpoints", checkpoints, 1, limits.CHECKPOINTS)
    return np.unique(np.linspace(0, steps, count + 1).round().astype(int))
